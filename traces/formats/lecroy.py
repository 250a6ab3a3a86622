"""LeCroy's .trc: one trace, or a sequence whose segments are the traces."""

from __future__ import annotations

import math
import struct
from pathlib import Path

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import FileRows, file_opener
from sharesmith._traces.sets.source import ReadRequest, Source, require_bytes

SUFFIXES = (".trc",)
_MAX_PREFIX_BYTES, _LINE_END_BYTES = 64, 2
# Offsets from the word WAVEDESC.
_SAMPLE_TYPE, _BYTE_ORDER, _BLOCK_LENGTHS, _VALUES, _SEGMENTS, _GAIN = 32, 34, 36, 116, 144, 156


def read(path: Path, request: ReadRequest) -> Source:
    with path.open("rb") as file:
        head = file.read(512)
    start = head.find(b"WAVEDESC", 0, _MAX_PREFIX_BYTES)
    if start < 0:
        raise InputError(f"{path} is not a LeCroy waveform. Save it in the scope's binary format.")
    order = "<" if any(head[start + _BYTE_ORDER : start + _BYTE_ORDER + 2]) else ">"
    (sample_type,) = struct.unpack_from(f"{order}H", head, start + _SAMPLE_TYPE)
    *blocks, data_bytes = struct.unpack_from(f"{order}7I", head, start + _BLOCK_LENGTHS)
    (values,) = struct.unpack_from(f"{order}I", head, start + _VALUES)
    segments = max(1, *struct.unpack_from(f"{order}I", head, start + _SEGMENTS))
    gain, offset = struct.unpack_from(f"{order}2f", head, start + _GAIN)
    dtype = np.dtype(f"{order}i{2 if sample_type else 1}")
    if sample_type > 1 or values * dtype.itemsize != data_bytes or not math.isfinite(gain + offset):
        raise ValueError("its descriptor contradicts itself")
    if values % segments:
        raise InputError(
            f"{path} is ragged: {values:,} samples do not make {segments:,} equal segments. "
            "Save the whole sequence again."
        )
    shape, first = (segments, values // segments), start + sum(blocks)
    require_bytes(path, shape, shape[1] * dtype.itemsize, path.stat().st_size - first)
    rows = FileRows(str(path), file_opener(path), first, shape, dtype)
    warnings = []
    if (rest := path.stat().st_size - first - data_bytes) > _LINE_END_BYTES:
        warnings.append(
            f"{path}: the {rest:,} bytes after its first array are left out. They may be a second "
            "array or channel; save that in a file of its own."
        )
    unread = ["the scope's settings, time base and trigger times"]
    return Source(
        str(path), rows, origin="measured", warnings=warnings, scale=(gain, -offset), unread=unread
    )
