"""HDF5, and eShard's .ets, which is HDF5 with `/traces` and `/metadata/NAME`."""

from __future__ import annotations

import math
import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.files import atomic_path
from sharesmith._base.progress import Progress
from sharesmith._traces.formats._named import named_source
from sharesmith._traces.sets import export
from sharesmith._traces.sets.rows import MemoryRows, Rows
from sharesmith._traces.sets.source import ORIGINS, UNSCALED, ReadRequest, Source, listed
from sharesmith._traces.sets.trace_set import TraceSet

SUFFIXES = (".ets", ".h5", ".hdf5", ".hdf")
WRITES = ".ets"
NAMED_ARRAYS = True
_OWN_ATTRIBUTES = ("metadata/origin", "metadata/scale", "metadata/sharesmith")
_CHUNK_CACHE_BYTES = 64 << 20


def read(path: Path, request: ReadRequest) -> Source:
    if request.in_folder:
        raise InputError(
            f"{path} is not from a Keysight scope, and other HDF5 files are not read by the "
            "folder. Name the trace file."
        )
    file = open_file(path, request)
    arrays, unreadable, attributes = contents_of(file)
    source = named_source(str(path), arrays, request, unreadable)
    headers = file["metadata"].attrs if "metadata" in own_members(file) else {}
    if (origin := str(headers.get("origin"))) in ORIGINS:
        gain, offset = headers.get("scale", UNSCALED)
        source = replace(source, origin=origin, scale=(float(gain), float(offset)))
        if "sharesmith" in headers:
            source = export.with_note(source, headers["sharesmith"])
        attributes = [name for name in attributes if name not in _OWN_ATTRIBUTES]
    return replace(source, unread=[f"the attributes {listed(attributes)}"] * bool(attributes))


def open_file(path: Path, request: ReadRequest) -> Any:
    import h5py

    file = h5py.File(path, "r", rdcc_nbytes=_CHUNK_CACHE_BYTES, rdcc_nslots=10007)
    return request.resources.enter_context(file)


def contents_of(file: Any) -> tuple[dict[str, Rows], list[str], list[str]]:
    """Return each dataset and each field of a table; the links to elsewhere; the attributes."""
    import h5py

    arrays: dict[str, Rows] = {}
    links: list[str] = []
    attributes: list[str] = []

    def add(path: str, node: Any) -> None:
        attributes.extend(posixpath.join(path, name) for name in node.attrs)
        if isinstance(node, h5py.Group):
            links.extend(
                f"{posixpath.join(path, name)} (a link to another file)"
                for name in node
                if isinstance(node.get(name, getlink=True), h5py.ExternalLink)
            )
        elif isinstance(node, h5py.Dataset) and node.shape:
            fields = {f"{path}/{name}": _Dataset(node, name) for name in node.dtype.names or ()}
            arrays.update(fields or {path: _Dataset(node)})
        elif isinstance(node, h5py.Dataset) and node.shape == () and not node.external:
            arrays[path] = MemoryRows(np.array(node[()], node.dtype, ndmin=1))

    add("", file)
    file.visititems(add)
    return arrays, links, attributes


def own_members(file: Any) -> list[str]:
    import h5py

    return [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]


class _Dataset(Rows):
    def __init__(self, node: Any, field: str | None = None, *, by_column: bool = False) -> None:
        self._node, self._field, self._by_column = node, field, by_column
        element = node.dtype if field is None else node.dtype[field]
        shape = (*node.shape, *element.shape)
        self.shape, self.dtype = shape[::-1] if by_column else shape, element.base
        self.is_field, self._is_whole = field is not None, False

    def read(self, start: int, stop: int) -> NDArray[Any]:
        if not self._is_whole:
            require_written(self._node)
            self._is_whole = True
        view = self._node if self._field is None else self._node.fields(self._field)
        return np.asarray(view[..., start:stop].T if self._by_column else view[start:stop])

    def transposed(self) -> Rows:
        return _Dataset(self._node, self._field, by_column=not self._by_column)


def require_written(node: Any) -> None:
    """Refuse a dataset with parts that were never written: HDF5 would read them as zeros."""
    name = f"{node.file.filename}: {node.name}"
    if node.is_virtual or node.external:
        raise InputError(f"{name} lies in other files, which are not followed. Name those.")
    if node.chunks:
        held = node.id.get_num_chunks()
        claimed = math.prod(-(-a // b) for a, b in zip(node.shape, node.chunks, strict=True))
    else:
        held, claimed = node.id.get_storage_size(), math.prod(node.shape) * node.dtype.itemsize
    if held < claimed:
        raise InputError(
            f"{name} claims the shape {node.shape}, but only {held / claimed:.0%} of it was "
            "ever written. Resize it to the traces that were captured."
        )


def write(traces: TraceSet, path: Path, progress: Progress) -> list[str]:
    import h5py

    arrays = {"traces": traces.source.traces}
    arrays |= {f"metadata/{name}": rows for name, rows in export.data_of(traces).items()}
    # Through a Python file, a full disk is one OSError and not a cascade of HDF5's own errors.
    with atomic_path(path) as draft, draft.open("w+b") as raw, h5py.File(raw, "w") as file:
        metadata = file.create_group("metadata")
        metadata.attrs.update(origin=traces.origin, scale=traces.source.scale)
        if traces.settings:
            metadata.attrs["sharesmith"] = export.note_of(traces.source)
        pairs = [(file.create_dataset(n, r.shape, r.dtype), r) for n, r in arrays.items()]
        for start, stop in export.spans_of(traces, progress):
            for dataset, rows in pairs:
                dataset[start:stop] = rows.read(start, stop)
    return []
