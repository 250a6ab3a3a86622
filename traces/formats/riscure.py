"""Riscure's .trs: a tag-length-value header, then each trace's title, data and samples.

The records are read in bulk here; trsfile maps the whole file and builds an object a trace.
"""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.files import atomic_path
from sharesmith._base.progress import Progress
from sharesmith._traces.sets import export
from sharesmith._traces.sets.rows import ComputedRows, FileRows, Rows, file_opener, spans
from sharesmith._traces.sets.source import (
    ReadRequest,
    Source,
    listed,
    require_bytes,
    role_of,
)
from sharesmith._traces.sets.trace_set import TraceSet

SUFFIXES = (".trs",)
WRITES = ".trs"
_TRACES, _SAMPLES, _CODING, _DATA_BYTES, _TITLE_BYTES = range(0x41, 0x46)
_DESCRIPTION, _Y_SCALE, _VERSION, _END, _PARAMETERS = 0x47, 0x4C, 0x4F, 0x5F, 0x77
_LEGACY_FIELDS = {"plaintext": (0x6B, 0x6E), "ciphertext": (0x6C, 0x6F), "key": (0x6D, 0x70)}
_CODINGS = {0x01: "i1", 0x02: "<i2", 0x04: "<i4", 0x14: "<f4"}
_PARAMETER_TYPES = {**_CODINGS, 0x01: "u1", 0x08: "<i8", 0x18: "<f8", 0x31: "u1"}
_TEXT, _SET_PARAMETERS = 0x20, 0x76
# The start of a set's parameters if there is one, our note: a length and the text follow.
_NOTE_PARAMETER = struct.pack("<HH10sB", 1, 10, b"SHARESMITH", _TEXT)
_CARRIED = (*range(_TRACES, _TITLE_BYTES + 1), _Y_SCALE, _VERSION, _END, _PARAMETERS)
_STANDARD_NAMES = {"plaintext": "INPUT", "ciphertext": "OUTPUT", "key": "KEY", "labels": "LABELS"}
_MAX_DATA_BYTES = 0x7FFF
_MAX_TAGS = 1024


def read(path: Path, request: ReadRequest) -> Source:
    size = path.stat().st_size
    with path.open("rb") as file:
        tags = _read_tags(path, file, size)
        start = file.tell()
    count, samples, coding, data_bytes, title_bytes = (
        _number(tags, tag) for tag in (_TRACES, _SAMPLES, _CODING, _DATA_BYTES, _TITLE_BYTES)
    )
    if not count:
        raise InputError(f"{path} is empty: it holds no traces.")
    if coding not in _CODINGS:
        raise ValueError(f"its sample coding is {coding:#x}")
    dtype = np.dtype(_CODINGS[coding])
    width = title_bytes + data_bytes + samples * dtype.itemsize
    require_bytes(path, (count, samples), width, size - start)
    if size - start > count * width:
        raise InputError(
            f"{path} holds {size - start - count * width:,} bytes after its last trace, "
            f"{count - 1:,}: it is ragged, or was not closed. Save it again."
        )
    records = FileRows(str(path), file_opener(path), start, (count, width), np.dtype(np.uint8))
    data: dict[str, Rows] = {}
    warnings: list[str] = []
    is_named = np.zeros(data_bytes, bool)
    for name, offset, length, kind in _fields(path, tags, warnings):
        if offset + length * kind.itemsize > data_bytes:
            raise ValueError(f"its parameter {name} lies outside each trace's data")
        is_named[offset : offset + length * kind.itemsize] = True
        if length:
            key = export.unused_name(name, data)
            data[key] = _field(records, title_bytes + offset, length, kind)
    if not is_named.all():
        warnings.append(
            f"{path}: {data_bytes - is_named.sum():,} bytes of each trace's data belong to no "
            "parameter of a known type, and are left out."
        )
    (gain,) = struct.unpack("<f", tags.get(_Y_SCALE) or struct.pack("<f", 1))
    description = tags.get(_DESCRIPTION, b"").decode(errors="replace")
    source = Source(
        str(path),
        _field(records, title_bytes + data_bytes, samples, dtype),
        data,
        export.origin_in(description),
        warnings=warnings,
        scale=(gain if gain and math.isfinite(gain) else 1.0, 0.0),
    )
    read_tags = {*_CARRIED, *(tag for pair in _LEGACY_FIELDS.values() for tag in pair)}
    if description == export.origin_note(source.origin):
        read_tags.add(_DESCRIPTION)
    if tags.get(_SET_PARAMETERS, b"").startswith(_NOTE_PARAMETER):
        source = export.with_note(source, tags[_SET_PARAMETERS][len(_NOTE_PARAMETER) + 2 :])
        read_tags.add(_SET_PARAMETERS)
    others = [f"{tag:#x}" for tag, value in tags.items() if tag not in read_tags and any(value)]
    unread = [f"the header tags {listed(others)}"] * bool(others)
    return replace(source, unread=unread + ["the traces' titles"] * bool(title_bytes))


def _read_tags(path: Path, file: IO[bytes], size: int) -> dict[int, bytes]:
    tags: dict[int, bytes] = {}
    for _ in range(_MAX_TAGS):
        tag, length = struct.unpack("BB", file.read(2))
        if length & 0x80:
            length = int.from_bytes(file.read(length & 0x7F), "little")
        if length > size - file.tell():
            raise ValueError("its header is longer than the file")
        tags[tag] = file.read(length)
        if tag == _END:
            break
    if not tags.keys() >= {_TRACES, _SAMPLES, _CODING, _END}:
        raise InputError(f"{path} is not a Riscure trace set: its header lacks a required tag.")
    return tags


def _number(tags: Mapping[int, bytes], tag: int) -> int:
    return int.from_bytes(tags.get(tag, b"")[:8], "little")


def _fields(
    path: Path, tags: Mapping[int, bytes], warnings: list[str]
) -> Iterator[tuple[str, int, int, np.dtype[Any]]]:
    """Yield the name, offset, length and type of each part of a trace's data."""
    definitions = io.BytesIO(tags.get(_PARAMETERS, b""))
    count = int.from_bytes(definitions.read(2), "little")
    roles = {name: role for role, name in _STANDARD_NAMES.items()} | {"LEGACY_DATA": "data"}
    named = set()
    for _ in range(count):
        name = definitions.read(*struct.unpack("<H", definitions.read(2))).decode(errors="replace")
        kind, length, offset = struct.unpack("<BHH", definitions.read(5))
        kind = 0x01 if kind == _TEXT else kind
        if kind in _PARAMETER_TYPES:
            named.add(role_of(name))
            yield roles.get(name, name), offset, length, np.dtype(_PARAMETER_TYPES[kind])
    if not count:
        yield "data", 0, _number(tags, _DATA_BYTES), np.dtype(np.uint8)
    # Version 2 keeps these tags beside the one parameter that holds all of an older set's data.
    for name, (offset_tag, length_tag) in _LEGACY_FIELDS.items():
        offset, length = _number(tags, offset_tag), _number(tags, length_tag)
        if name in named or not length:
            continue
        if offset + length <= _number(tags, _DATA_BYTES):
            yield name, offset, length, np.dtype(np.uint8)
        else:
            warnings.append(f"{path}: its header puts {name} outside each trace's data; left out.")


def _field(records: Rows, offset: int, length: int, dtype: np.dtype[Any]) -> Rows:
    def read(start: int, stop: int) -> NDArray[Any]:
        block = np.empty((stop - start, length * dtype.itemsize), np.uint8)
        for low, high in spans(start, stop, records.batch_rows):
            whole = records.read(low, high)
            block[low - start : high - start] = whole[:, offset : offset + block.shape[1]]
        return block.view(dtype)

    return ComputedRows((len(records), length), dtype, read)


def write(traces: TraceSet, path: Path, progress: Progress) -> list[str]:
    data = export.data_of(traces)
    types = {name: _fitting(rows.dtype, _PARAMETER_TYPES, 0x18) for name, rows in data.items()}
    coding = _fitting(traces.dtype, _CODINGS, 0x14 if traces.dtype.kind == "f" else 0x04)
    rounding = 0.0
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(_header(traces, coding, data, types))
        for start, stop in export.spans_of(traces, progress):
            exact = traces.read(start, stop)
            with np.errstate(over="ignore"):
                samples = exact.astype(_CODINGS[coding])
            error = 0.0 if np.array_equal(samples, exact) else np.abs(samples - exact).max()
            if error and (exact.dtype.kind != "f" or np.isinf(error)):
                raise InputError(f"{traces.path} has samples past the 32 bits of .trs. Use .ets.")
            rounding = max(rounding, error)
            parts = [_exactly(n, data[n].read(start, stop), types[n]) for n in data]
            flat = [np.ascontiguousarray(p).reshape(stop - start, -1) for p in (*parts, samples)]
            file.write(np.hstack([part.view(np.uint8) for part in flat]).data)
    warnings = [
        f"A .trs has no shapes, so each {name} of {rows.shape[1:]} is written as one row."
        for name, rows in data.items()
        if len(rows.shape) > 2
    ]
    if rounding:
        warnings.append(
            f"The samples were rounded to float32, by up to {rounding:.2g}. An .ets is exact."
        )
    return warnings


def _exactly(name: str, block: NDArray[Any], kind: int) -> NDArray[Any]:
    stored = block.astype(_PARAMETER_TYPES[kind])
    with np.errstate(invalid="ignore"):
        if not np.array_equal(stored.astype(block.dtype), block, equal_nan=True):
            raise InputError(f"No type of a .trs holds the values of {name} exactly. Use .ets.")
    return stored


def _fitting(dtype: np.dtype[Any], types: Mapping[int, str], otherwise: int) -> int:
    """Return the code of the smallest type that holds every value of `dtype`."""
    fitting = [code for code, kind in types.items() if np.can_cast(dtype, kind)]
    return min(fitting, key=lambda code: np.dtype(types[code]).itemsize, default=otherwise)


def _header(
    traces: TraceSet, coding: int, data: Mapping[str, Rows], types: Mapping[str, int]
) -> bytes:
    definitions, data_bytes = struct.pack("<H", len(data)), 0
    for name, rows in data.items():
        encoded, length = _STANDARD_NAMES.get(name, name).encode(), math.prod(rows.shape[1:])
        offset = data_bytes
        data_bytes += length * np.dtype(_PARAMETER_TYPES[types[name]]).itemsize
        if data_bytes > _MAX_DATA_BYTES:
            raise InputError(f"A .trs holds {_MAX_DATA_BYTES:,} bytes of data a trace. Use .ets.")
        definitions += struct.pack("<H", len(encoded)) + encoded
        definitions += struct.pack("<BHH", types[name], length, offset)
    if traces.traces >= 1 << 31:
        raise InputError("A .trs holds fewer than 2^31 traces. Use .ets.")
    tags = {
        _TRACES: struct.pack("<I", traces.traces),
        _SAMPLES: struct.pack("<I", traces.samples),
        _CODING: bytes([coding]),
        _DATA_BYTES: struct.pack("<H", data_bytes),
        _TITLE_BYTES: b"\0",
        _DESCRIPTION: export.origin_note(traces.origin).encode(),
        _Y_SCALE: struct.pack("<f", traces.source.scale[0]),
        _VERSION: b"\2",
        _PARAMETERS: definitions,
    }
    if export.needs_note(traces.source):
        note = export.note_of(traces.source).encode()
        if len(note) > _MAX_DATA_BYTES:
            raise InputError(f"A .trs holds {_MAX_DATA_BYTES:,} bytes of settings. Use .ets.")
        tags[_SET_PARAMETERS] = _NOTE_PARAMETER + struct.pack("<H", len(note)) + note
    tags[_END] = b""
    return b"".join(bytes([tag]) + _length(len(value)) + value for tag, value in tags.items())


def _length(length: int) -> bytes:
    return bytes([length]) if length < 0x80 else struct.pack("<BI", 0x84, length)
