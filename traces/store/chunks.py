"""One Zarr 3 array, chunked by rows, each chunk followed by its CRC-32C.

The files are handled here and not by zarr-python, which reads a missing chunk as zeros.
"""

from __future__ import annotations

import errno
import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.files import read_text
from sharesmith._traces.sets.rows import Rows, spans

METADATA = "zarr.json"
_DRAFT = "draft"
_SPARE = "flushed"
_CHECKSUM_BYTES = 4
_MAX_METADATA_BYTES = 1 << 24


def read_json(path: Path) -> Any:
    return json.loads(read_text(path, _MAX_METADATA_BYTES))


def write_group(folder: Path, attributes: Mapping[str, Any]) -> None:
    folder.mkdir()
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    replace_durably(folder / METADATA, json.dumps(group, indent=2).encode())


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot
            raise
    finally:
        os.close(descriptor)


def replace_durably(path: Path, content: bytes) -> None:
    """Write a file that a power cut leaves either as it was or as it is meant to be."""
    draft = path.with_name(_DRAFT)
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def _checksum(block: NDArray[Any]) -> bytes:
    return int(google_crc32c.value(block.reshape(-1).view(np.uint8))).to_bytes(4, "little")


def _start_writeback(descriptor: int) -> None:
    """Have the disk work while the capture goes on, so that a flush has little to wait for."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _reserve(descriptor: int, size: int) -> None:
    """Allocate a file's blocks at once, which costs less than the write's doing it one by one."""
    if hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # the write will report a full disk
            os.posix_fallocate(descriptor, 0, size)


class _BadChunk(Exception):
    """Its text completes a sentence that starts with the chunk's name."""


class ChunkedArray(Rows):
    """Rows past `shape[0]` do not count, so `write` changes nothing until `commit`."""

    def __init__(
        self, folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], chunk_rows: int
    ) -> None:
        self.folder, self.shape, self.chunk_rows = folder.absolute(), shape, chunk_rows
        self.dtype = dtype.newbyteorder("<")
        self.attributes: dict[str, Any] = {}
        self._latest: tuple[int, NDArray[Any]] | None = None
        self._from_spare: int | None = None

    @classmethod
    def empty(
        cls, folder: Path, row_shape: tuple[int, ...], dtype: np.dtype[Any], chunk_bytes: int
    ) -> ChunkedArray:
        rows = max(1, chunk_bytes // (math.prod(row_shape) * dtype.itemsize))
        return cls(folder, (0, *row_shape), dtype, 1 << rows.bit_length() - 1)

    @classmethod
    def open(cls, folder: Path, stored: Any) -> ChunkedArray:
        """Open an array by its metadata, which must be what `commit` writes."""
        try:
            chunk_rows = stored["chunk_grid"]["configuration"]["chunk_shape"][0]
            array = cls(folder, tuple(stored["shape"]), np.dtype(stored["data_type"]), chunk_rows)
            array.attributes = dict(stored["attributes"])
            sound = (
                all(type(size) is int and size >= 0 for size in (*array.shape, chunk_rows))
                and array.dtype.kind in "biuf"
                and chunk_rows * array.row_bytes > 0
                and all(stored[key] == value for key, value in array.metadata(len(array)).items())
            )
        except (LookupError, TypeError):
            sound = False
        if not sound:
            raise InputError(f"{folder / METADATA} is damaged, or another program has changed it.")
        return array

    def read(self, start: int, stop: int) -> NDArray[Any]:
        block = np.empty((stop - start, *self.shape[1:]), self.dtype)
        for low, high in spans(start, stop, self.chunk_rows):
            index, skipped = divmod(low, self.chunk_rows)
            target = block[low - start : high - start]
            if high - low == self.chunk_rows:
                self._load(index, target)
            else:
                target[:] = self._chunk(index)[skipped : skipped + high - low]
        return block

    def write(self, block: NDArray[Any]) -> dict[str, str]:
        """Put rows after the committed ones. Return the checksum of each chunk's rows in use."""
        start, checksums = len(self), {}
        block = np.ascontiguousarray(block, self.dtype)
        for low, high in spans(start, start + len(block), self.chunk_rows):
            index, kept = divmod(low, self.chunk_rows)
            chunk = rows = block[low - start : high - start]
            if len(rows) < self.chunk_rows:
                chunk = self._chunk(index) if kept else self._blank()
                chunk[kept : kept + len(rows)] = rows
            used, checksum = kept + len(rows), _checksum(chunk)
            is_full = used == self.chunk_rows
            self._replace(self._path(index), chunk.data, checksum, is_final=is_full)
            self._latest = None if chunk is rows else (index, chunk)
            checksums[str(index)] = (checksum if is_full else _checksum(chunk[:used])).hex()
        return checksums

    def commit(self, count: int) -> None:
        """Make the first `count` rows the array."""
        self._replace(self.folder / METADATA, json.dumps(self.metadata(count)).encode())
        self.shape = (count, *self.shape[1:])

    def flush_rows(self, start: int, *, spare: bool) -> None:
        """Put the rows from `start` on the disk, and perhaps a spare of a chunk that is not full.

        The next write replaces that chunk, so a power cut could take its flushed rows too.
        """
        self.folder.mkdir(exist_ok=True)
        if self._from_spare is not None:
            index, self._from_spare = self._from_spare, None
            replace_durably(self._path(index), self._spare(index).read_bytes())
        for low, _ in spans(start, len(self), self.chunk_rows):
            sync(self._path(low // self.chunk_rows))
        sync(self.folder)
        index, used = divmod(len(self), self.chunk_rows)
        if used and spare:
            replace_durably(self._spare(index), self._path(index).read_bytes())

    def flush_metadata(self) -> None:
        replace_durably(self.folder / METADATA, json.dumps(self.metadata(len(self))).encode())

    def remove_spares(self, *, keep_last: bool) -> None:
        for file in self.folder.glob(f"{_SPARE}.[0-9]*"):
            if not (keep_last and file == self._spare(len(self) // self.chunk_rows)):
                file.unlink()

    def files_from(self, row: int) -> list[Path]:
        """Return the chunks and spares that hold this row or a later one, committed or not."""
        files = [*self.folder.glob("c.[0-9]*"), *self.folder.glob(f"{_SPARE}.[0-9]*")]
        numbers = ((file, file.name.split(".")[1]) for file in files)
        return [file for file, n in numbers if n.isdecimal() and int(n) >= row // self.chunk_rows]

    def whole_rows(self, flushed: int, checksums: Mapping[str, str]) -> tuple[int, str | None]:
        """Count the rows before any damage at the end, and say what the first fault there is.

        Past `flushed`, chunks reach the disk in any order, so the first bad one ends the array.
        Before it, only an unbroken run of bad chunks up to there counts as the end.
        """
        first, end = flushed // self.chunk_rows, -(-len(self) // self.chunk_rows)
        stop, fault = first, None
        while stop < end and not (fault := self._problem(stop, checksums.get(str(stop)))):
            stop += 1
        if stop == first:
            if fault and flushed % self.chunk_rows:
                self._from_spare = first
                if not self._problem(first):
                    return flushed, f"{fault}, and its spare is read"
                self._from_spare = None
            while stop and (earlier := self._problem(stop - 1)):
                stop, fault = stop - 1, earlier
        return min(len(self), stop * self.chunk_rows), fault

    def metadata(self, count: int) -> dict[str, Any]:
        chunk_shape = [self.chunk_rows, *self.shape[1:]]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [count, *self.shape[1:]],
            "data_type": self.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": self.dtype.type(0).item(),
            "codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "crc32c"},
            ],
            "attributes": self.attributes,
        }

    def _replace(self, path: Path, *pieces: bytes | memoryview, is_final: bool = False) -> None:
        draft = self.folder / _DRAFT
        self.folder.mkdir(exist_ok=True)
        try:
            with draft.open("wb") as file:
                # Not for a replacement: ext4 would no longer flush it ahead of the rename.
                if not path.exists():
                    _reserve(file.fileno(), sum(memoryview(piece).nbytes for piece in pieces))
                file.writelines(pieces)
                if is_final:
                    file.flush()
                    _start_writeback(file.fileno())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def _path(self, index: int) -> Path:
        return self.folder / f"c.{index}{'.0' * (len(self.shape) - 1)}"

    def _spare(self, index: int) -> Path:
        return self.folder / f"{_SPARE}.{index}"

    def _blank(self) -> NDArray[Any]:
        return np.zeros((self.chunk_rows, *self.shape[1:]), self.dtype)

    def _chunk(self, index: int) -> NDArray[Any]:
        latest = self._latest
        if latest is None or latest[0] != index:
            self._latest = latest = index, self._load(index)
        return latest[1]

    def _fill(self, index: int, target: NDArray[Any] | None = None) -> NDArray[Any]:
        """Read a chunk. Its size is checked first, as the metadata may claim any."""
        path = self._spare(index) if index == self._from_spare else self._path(index)
        if not path.is_file():
            raise _BadChunk("is missing")
        if path.stat().st_size != self.chunk_rows * self.row_bytes + _CHECKSUM_BYTES:
            raise _BadChunk("has the wrong size")
        target = self._blank() if target is None else target
        with path.open("rb") as file:
            file.readinto(target.reshape(-1).view(np.uint8).data)
            if file.read() != _checksum(target):
                raise _BadChunk("fails its checksum")
        return target

    def _problem(self, index: int, checksum: str | None = None) -> str | None:
        name = f"{self.folder.name}/{self._path(index).name}"
        try:
            used = self._fill(index)[: len(self) - index * self.chunk_rows]
        except _BadChunk as fault:
            return f"{name} {fault}"
        # An older version of a chunk is sound in itself, but has zeros for the newer rows.
        return f"{name} is out of date" if checksum and _checksum(used).hex() != checksum else None

    def _load(self, index: int, target: NDArray[Any] | None = None) -> NDArray[Any]:
        try:
            return self._fill(index, target)
        except _BadChunk as fault:
            first = index * self.chunk_rows
            stop = min(first + self.chunk_rows, len(self))
            raise InputError(
                f"The store is damaged: {self._path(index)}, for traces {first:,} to {stop - 1:,}, "
                f"{fault}. Copy the store again, or test or convert the other traces with "
                f"--exclude {first}:{stop}."
            ) from None
