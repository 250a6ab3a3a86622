"""Arrays that are read a few rows at a time, wherever they lie."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sharesmith._base.errors import InputError

BATCH_BYTES = 8 << 20
Opener = Callable[[], AbstractContextManager[IO[bytes]]]
Conversion = Callable[[NDArray[Any]], NDArray[Any]]


class Rows(ABC):
    """An array with one row for each trace."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_field = False
    """Whether it is one field of a table."""
    seeks_cheaply = True

    @abstractmethod
    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Return rows `start` to `stop`, where 0 <= start < stop <= len(self)."""

    def transposed(self) -> Rows:
        """Return the same two-dimensional array with its axes exchanged."""
        raise InputError("This format always holds one trace a row. Leave out --transpose.")

    def between(self, start: int, stop: int) -> Rows:
        """Leave out the rows before `start` and from `stop` on."""
        shape = (stop - start, *self.shape[1:])
        return ComputedRows(shape, self.dtype, lambda a, b: self.read(start + a, start + b))

    def first(self, count: int) -> Rows:
        return self.between(0, count)

    def mapped(
        self, convert: Conversion, dtype: DTypeLike, row_shape: tuple[int, ...] | None = None
    ) -> Rows:
        """Return the array that `convert` makes of this one, block by block."""
        shape = self.shape if row_shape is None else (len(self), *row_shape)
        return ComputedRows(shape, np.dtype(dtype), lambda a, b: convert(self.read(a, b)))

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def batch_rows(self) -> int:
        """How many rows to read at a time."""
        return max(1, BATCH_BYTES // max(self.row_bytes, 64))


def spans(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """Cut a range at the multiples of `step`."""
    while start < stop:
        end = min(stop, start - start % step + step)
        yield start, end
        start = end


def take(rows: Rows, numbers: NDArray[np.intp], columns: Any = ...) -> NDArray[Any]:
    """Return the rows of these numbers, in any order. Near neighbours are read together."""
    row_shape = np.empty((0, *rows.shape[1:]))[:, columns].shape[1:]
    block = np.empty((len(numbers), *row_shape), rows.dtype)
    order = np.argsort(numbers, kind="stable")
    cuts = np.flatnonzero(np.diff(numbers[order] // rows.batch_rows)) + 1
    for places in np.split(order, cuts) if len(numbers) else ():
        wanted = numbers[places]
        first = int(wanted[0])
        block[places] = rows.read(first, int(wanted[-1]) + 1)[wanted - first][:, columns]
    return block


class MemoryRows(Rows):
    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def read(self, start: int, stop: int) -> NDArray[Any]:
        # A copy would take as long as a t-test. The array may be the user's, so it is locked.
        block = np.ascontiguousarray(self.array[start:stop])
        block.flags.writeable = False
        return block

    def transposed(self) -> Rows:
        return MemoryRows(self.array.T)


@dataclass
class ComputedRows(Rows):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    compute: Callable[[int, int], NDArray[Any]]

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return self.compute(start, stop)


def fields_of(name: str, rows: Rows) -> dict[str, Rows]:
    """Return each field of a table under `name`/FIELD, or any other array under `name`."""

    def field(key: str) -> Rows:
        element = rows.dtype[key]
        shape = (*rows.shape, *element.shape)
        return _Field(shape, element.base, lambda start, stop: rows.read(start, stop)[key])

    return {f"{name}/{key}": field(key) for key in rows.dtype.names or ()} or {name: rows}


class _Field(ComputedRows):
    is_field = True

    def transposed(self) -> Rows:
        return MemoryRows(self.read(0, len(self)).T)


def file_opener(path: Path) -> Opener:
    """Open a file anew for each read: a folder may hold more files than a process may open."""
    absolute = path.absolute()
    return lambda: absolute.open("rb")


@dataclass
class FileRows(Rows):
    """An array at an offset in a file. It is read, not mapped: mapped pages count as memory."""

    name: str
    opener: Opener
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_column: bool = False

    def read(self, start: int, stop: int) -> NDArray[Any]:
        with self.opener() as file:
            if not self.by_column:
                block = np.empty((stop - start, *self.shape[1:]), self.dtype)
                self._fill(file, start * self.row_bytes, block, stop)
                return block
            block = np.empty((*self.shape[:0:-1], stop - start), self.dtype)
            for index, column in enumerate(block.reshape(-1, stop - start)):
                self._fill(file, (index * len(self) + start) * self.dtype.itemsize, column, stop)
            return block.T

    def transposed(self) -> FileRows:
        return replace(self, shape=self.shape[::-1], by_column=not self.by_column)

    def _fill(self, file: Any, position: int, block: NDArray[Any], stop: int) -> None:
        file.seek(self.offset + position)
        if file.readinto(block.reshape(-1).view(np.uint8)) != block.nbytes:
            raise InputError(
                f"{self.name} is truncated: it ends before trace {stop - 1:,} does. Copy it again."
            )


@dataclass
class Spool:
    """A temporary file of samples parsed from text. One serves all the files of a folder."""

    file: IO[bytes]

    def end(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    def append(self, samples: NDArray[np.float64]) -> None:
        """Write after `end`, with no read in between."""
        self.file.write(samples.tobytes())

    def rows(self, name: str, offset: int, shape: tuple[int, int]) -> FileRows:
        return FileRows(name, lambda: nullcontext(self.file), offset, shape, np.dtype(np.float64))


class JoinedRows(Rows):
    """Arrays of one row shape, one after another."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = parts
        self.starts = [0, *accumulate(len(part) for part in parts)]
        self.shape = (self.starts[-1], *parts[0].shape[1:])
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def read(self, start: int, stop: int) -> NDArray[Any]:
        blocks = []
        while start < stop:
            index = bisect_right(self.starts, start) - 1
            first, end = self.starts[index], min(stop, self.starts[index + 1])
            blocks.append(self.parts[index].read(start - first, end - first))
            start = end
        joined = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return joined.astype(self.dtype, copy=False)


class InterleavedRows(Rows):
    """Two arrays, spread evenly through each other, each in its own order."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self._first, self._second = parts
        self.shape = (len(self._first) + len(self._second), *self._first.shape[1:])
        self.dtype = np.result_type(self._first.dtype, self._second.dtype)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        seconds_before, carry = divmod(start * len(self._second), len(self))
        steps = carry + np.arange(stop - start + 1, dtype=np.int64) * len(self._second)
        is_second = np.diff(steps // len(self)).astype(bool)
        block = np.empty((stop - start, *self.shape[1:]), self.dtype)
        for part, chosen, skipped in (
            (self._first, ~is_second, start - seconds_before),
            (self._second, is_second, seconds_before),
        ):
            if count := int(chosen.sum()):
                block[chosen] = part.read(skipped, skipped + count)
        return block
