"""Other programs' Zarr, in versions 2 and 3: a folder that is one array, or a tree of them."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats._named import named_source, trace_array
from sharesmith._traces.sets.rows import (
    FileRows,
    JoinedRows,
    MemoryRows,
    Rows,
    fields_of,
    file_opener,
    spans,
)
from sharesmith._traces.sets.source import ReadRequest, Source, listed, reading
from sharesmith._traces.store.chunks import METADATA

SUFFIXES = (".zarr",)
_MARKS = (METADATA, ".zgroup", ".zarray")
_MAX_CHUNK_BYTES, _MAX_BAND_BYTES = 1 << 30, 1 << 28


def is_zarr(folder: Path) -> bool:
    return any((folder / mark).is_file() for mark in _MARKS)


def read(path: Path, request: ReadRequest) -> Source:
    if not is_zarr(path):
        raise InputError(f"{path} is not a folder of Zarr arrays. If it is an archive, unpack it.")
    nodes: dict[str, Any] = {}
    arrays: dict[str, Rows] = {}
    unreadable, attributes = [], []
    for name, node in _nodes(path):
        if isinstance(node, str):
            if name in ("", (request.dataset or "traces").strip("/")):
                raise InputError(
                    f"{path / name} is a damaged store, or Zarr that cannot be read ({node}). "
                    "Copy it again, or save it as arrays of numbers."
                )
            unreadable.append(f"{name} ({node})")
            continue
        attributes += [f"{name}/{key}".lstrip("/") for key in node.attrs]
        if hasattr(node, "shape"):
            name = name or "traces"
            rows = _rows(node, f"{path}: {name}")
            for key, field in fields_of(name, rows).items():
                arrays[key], nodes[key] = field, node
    # Zarr reads a chunk that was never written, or was lost, as the fill value.
    chosen = trace_array(str(path), arrays, request.dataset)
    if _lacks_chunks(nodes[chosen]):
        raise InputError(
            f"{path}: chunks of {chosen} are missing, and would read as a constant. Resize it "
            "to the traces that were captured, or copy it again. If they are constant, save it "
            "with write_empty_chunks."
        )
    source = named_source(str(path), arrays, request, unreadable)
    notes = [
        f"{path}: chunks of {name} are not stored, and read as {node.fill_value}."
        for name, node in nodes.items()
        if {name, name.rpartition("/")[2]} & source.data.keys() and _lacks_chunks(node)
    ]
    unread = [f"the attributes {listed(attributes)}"] * bool(attributes)
    return replace(source, warnings=[*source.warnings, *notes], unread=unread)


def _nodes(root: Path) -> Iterator[tuple[str, Any]]:
    """Yield each group and array, or why it cannot be read. One bad array spoils no other."""
    import zarr

    for place, folders, _ in os.walk(root):
        folder = Path(place)
        folders.sort()
        if not is_zarr(folder):
            continue
        name = "/".join(folder.relative_to(root).parts)
        try:
            with warnings.catch_warnings(action="ignore"):
                node = zarr.open(zarr.storage.LocalStore(folder, read_only=True), mode="r")
        except (ValueError, LookupError, TypeError) as error:
            folders.clear()
            yield name, str(error).partition("\n")[0][:120]
            continue
        if isinstance(node, zarr.Array):
            folders.clear()
            layout = {k: v for k, v in node.metadata.to_dict().items() if k != "attributes"}
            if "pickle" in repr(layout).lower():
                yield name, "it is pickled"
                continue
        yield name, node
        for link in (child for child in folders if (folder / child).is_symlink()):
            yield f"{name}/{link}".lstrip("/"), "a link, which is not followed"


def _lacks_chunks(node: Any) -> bool:
    pieces = node.shards or node.chunks
    if not node.shape or not node.size:
        return False
    grid = [-(-size // piece) for size, piece in zip(node.shape, pieces, strict=True)]
    folder, count = Path(node.store.root), math.prod(grid)
    held = sum(len(files) for _, _, files in os.walk(folder))
    if held >= count:  # else the header may claim more chunks than could be looked for
        keys = map(node.metadata.encode_chunk_key, np.ndindex(*grid))
        held = sum((folder / key).is_file() for key in keys)
    return held < count


def _rows(node: Any, name: str) -> Rows:
    if not node.shape:
        return MemoryRows(np.atleast_1d(node[()]))
    # ot-sca's converter makes one plain chunk of a whole campaign, which Zarr would load whole.
    is_plain = node.metadata.zarr_format == 2 and not (node.compressors or node.filters)
    has_whole_rows = node.order == "C" and node.chunks[1:] == node.shape[1:]
    array = _Array(node, name)
    if not (is_plain and has_whole_rows and node.size) or _lacks_chunks(node):
        return array
    chunks = []
    for number, (start, stop) in enumerate(spans(0, len(array), node.chunks[0])):
        key = node.metadata.encode_chunk_key((number, *[0] * (node.ndim - 1)))
        opener = file_opener(Path(node.store.root, key))
        chunks.append(FileRows(name, opener, 0, (stop - start, *array.shape[1:]), array.dtype))
    return _PlainArray(chunks, array)


class _PlainArray(JoinedRows):
    def __init__(self, chunks: list[FileRows], array: Rows) -> None:
        super().__init__(chunks)
        self._array = array

    def transposed(self) -> Rows:
        return self._array.transposed()


class _Array(Rows):
    """It keeps the band of chunks that it read last, since a chunk is only unpacked whole."""

    def __init__(self, node: Any, name: str, *, by_column: bool = False) -> None:
        self._node, self._name, self._by_column = node, name, by_column
        self.shape = tuple(node.shape[::-1] if by_column else node.shape)
        self.dtype = np.dtype(object) if node.dtype.kind == "T" else node.dtype
        self._height = node.chunks[-1 if by_column else 0]
        self._chunk_bytes = math.prod(node.chunks) * self.dtype.itemsize
        self._band: tuple[int, NDArray[Any]] | None = None

    def read(self, start: int, stop: int) -> NDArray[Any]:
        if self._chunk_bytes > _MAX_CHUNK_BYTES:
            raise InputError(
                f"{self._name} has chunks of {self._chunk_bytes:,} bytes; the limit is "
                f"{_MAX_CHUNK_BYTES:,}. Save it in smaller chunks."
            )
        is_large = self._height * self.row_bytes > max(_MAX_BAND_BYTES, self._chunk_bytes)
        if is_large or stop - start >= 4 * self._height:
            return self._unpacked(start, stop)
        block = np.empty((stop - start, *self.shape[1:]), self.dtype)
        for low, high in spans(start, stop, self._height):
            first = low - low % self._height
            if self._band is None or self._band[0] != first:
                self._band = None
                self._band = first, self._unpacked(first, first + self._height)
            block[low - start : high - start] = self._band[1][low - first : high - first]
        return block

    def transposed(self) -> Rows:
        return _Array(self._node, self._name, by_column=not self._by_column)

    def _unpacked(self, start: int, stop: int) -> NDArray[Any]:
        with reading(self._name):
            block = self._node[..., start:stop].T if self._by_column else self._node[start:stop]
        return np.asarray(block, self.dtype)
