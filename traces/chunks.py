"""One Zarr 3 array, chunked by rows, each chunk followed by its CRC-32C.

The files are handled here and not by zarr-python, which reads a missing chunk as zeros.
"""

from __future__ import annotations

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
from sharesmith._traces.rows import Rows, spans

METADATA = "zarr.json"
DRAFT = "draft"
_CHECKSUM_BYTES = 4
_MAX_METADATA_BYTES = 1 << 24


def read_metadata(folder: Path) -> Any:
    return json.loads(read_text(folder / METADATA, _MAX_METADATA_BYTES))


def write_group(folder: Path, attributes: Mapping[str, Any]) -> None:
    folder.mkdir()
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    (folder / METADATA).write_text(json.dumps(group, indent=2))


def _checksum(block: NDArray[Any]) -> bytes:
    return int(google_crc32c.value(block.reshape(-1).view(np.uint8))).to_bytes(4, "little")


def _reserve(descriptor: int, size: int) -> None:
    """Allocate a file's blocks at once, which costs less than the write's doing it one by one."""
    if hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # the write will report a full disk
            os.posix_fallocate(descriptor, 0, size)


class ChunkedArray(Rows):
    """Rows past `shape[0]` do not count, so `write` changes nothing until `commit`."""

    def __init__(
        self, folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], chunk_rows: int
    ) -> None:
        self.folder, self.shape, self.chunk_rows = folder.absolute(), shape, chunk_rows
        self.dtype = dtype.newbyteorder("<")
        self.attributes: dict[str, Any] = {}
        self._latest: tuple[int, NDArray[Any]] | None = None

    @classmethod
    def empty(
        cls, folder: Path, row_shape: tuple[int, ...], dtype: np.dtype[Any], chunk_bytes: int
    ) -> ChunkedArray:
        rows = max(1, chunk_bytes // (math.prod(row_shape) * dtype.itemsize))
        return cls(folder, (0, *row_shape), dtype, 1 << rows.bit_length() - 1)

    @classmethod
    def open(cls, folder: Path) -> ChunkedArray:
        """Open an array, and check that it can hold what it claims before anything is read."""
        stored = read_metadata(folder)
        try:
            chunk_rows = stored["chunk_grid"]["configuration"]["chunk_shape"][0]
            array = cls(folder, tuple(stored["shape"]), np.dtype(stored["data_type"]), chunk_rows)
            array.attributes = dict(stored["attributes"])
            sound = (
                all(type(size) is int and size >= 0 for size in (*array.shape, chunk_rows))
                and array.dtype.kind in "biuf"
                and chunk_rows * array.row_bytes > 0
                and all(stored[key] == value for key, value in array._metadata(len(array)).items())
            )
        except (LookupError, TypeError):
            sound = False
        if not sound:
            raise InputError(f"{folder / METADATA} is damaged, or another program has changed it.")
        if len(array):
            array._whole_chunk((len(array) - 1) // chunk_rows)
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

    def write(self, block: NDArray[Any]) -> None:
        """Put rows after the committed ones."""
        start = len(self)
        block = np.ascontiguousarray(block, self.dtype)
        for low, high in spans(start, start + len(block), self.chunk_rows):
            index, kept = divmod(low, self.chunk_rows)
            chunk = rows = block[low - start : high - start]
            if len(rows) < self.chunk_rows:
                chunk = self._chunk(index) if kept else self._blank()
                chunk[kept : kept + len(rows)] = rows
            self._replace(self._path(index), chunk.data, _checksum(chunk))
            self._latest = None if chunk is rows else (index, chunk)

    def commit(self, count: int) -> None:
        """Make the first `count` rows the array."""
        self._replace(self.folder / METADATA, json.dumps(self._metadata(count)).encode())
        self.shape = (count, *self.shape[1:])

    def _metadata(self, count: int) -> dict[str, Any]:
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

    def _replace(self, path: Path, *pieces: bytes | memoryview) -> None:
        draft = self.folder / DRAFT
        self.folder.mkdir(exist_ok=True)
        try:
            with draft.open("wb") as file:
                # Not for a replacement: ext4 would no longer flush it ahead of the rename.
                if not path.exists():
                    _reserve(file.fileno(), sum(memoryview(piece).nbytes for piece in pieces))
                file.writelines(pieces)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def _path(self, index: int) -> Path:
        return self.folder / f"c.{index}{'.0' * (len(self.shape) - 1)}"

    def _blank(self) -> NDArray[Any]:
        return np.zeros((self.chunk_rows, *self.shape[1:]), self.dtype)

    def _chunk(self, index: int) -> NDArray[Any]:
        latest = self._latest
        if latest is None or latest[0] != index:
            latest = index, self._blank()
            self._load(*latest)
            self._latest = latest
        return latest[1]

    def _whole_chunk(self, index: int) -> Path:
        path = self._path(index)
        if not path.is_file():
            raise self._fault(index, "is missing")
        if path.stat().st_size != self.chunk_rows * self.row_bytes + _CHECKSUM_BYTES:
            raise self._fault(index, "has the wrong size")
        return path

    def _load(self, index: int, target: NDArray[Any]) -> None:
        with self._whole_chunk(index).open("rb") as file:
            file.readinto(target.reshape(-1).view(np.uint8).data)
            if file.read() != _checksum(target):
                raise self._fault(index, "fails its checksum")

    def _fault(self, index: int, what: str) -> InputError:
        first = index * self.chunk_rows
        last = min(first + self.chunk_rows, len(self)) - 1
        return InputError(
            f"The store is damaged: {self._path(index)}, for traces {first:,} to {last:,}, "
            f"{what}. Copy the store again, or capture it again."
        )
