"""MATLAB's .mat: version 7.3 is HDF5 and streams; versions 5 to 7 are read whole, by SciPy."""

from __future__ import annotations

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.formats._folders import MAX_DEFLATE_RATIO
from sharesmith._traces.formats._named import named_source
from sharesmith._traces.formats.hdf5 import contents_of, open_file
from sharesmith._traces.sets.rows import MemoryRows, Rows
from sharesmith._traces.sets.source import ReadRequest, Source

SUFFIXES = (".mat",)
NAMED_ARRAYS = True
MAX_VERSION_5_BYTES = 2 << 30
_HEADER_BYTES = 128
_VERSION_7_3 = 0x0200
_ITEM_BYTES = {"double": 8, "single": 4, "logical": 1} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read(path: Path, request: ReadRequest) -> Source:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    order = {b"IM": "<", b"MI": ">"}.get(header[126:])
    if order is None:
        raise InputError(f"{path} is no MATLAB file of version 5 or later. Save it with -v7.")
    if struct.unpack_from(f"{order}H", header, 124)[0] == _VERSION_7_3:
        # MATLAB is column-major, so HDF5 shows its axes reversed.
        file = open_file(path, request)
        stored, others, _ = contents_of(file)
        arrays = {
            name: _variable(rows.transposed(), file.get(name))
            for name, rows in stored.items()
            if name[0] != "#"
        }
    else:
        _require_whole(path, order)
        arrays, others = _load(path)
    return named_source(str(path), arrays, request, others)


def _variable(rows: Rows, node: Any) -> Rows:
    """Version 7.3 stores each character of a text as a number."""
    if node is None or node.attrs.get("MATLAB_class") != b"char" or len(rows.shape) != 2:
        return rows
    codes = np.ascontiguousarray(rows.read(0, len(rows)), np.uint32)
    return MemoryRows(codes.view(f"U{rows.shape[1]}")[:, 0])


def _require_whole(path: Path, order: str) -> None:
    size, position = path.stat().st_size, _HEADER_BYTES
    with path.open("rb") as file:
        while position < size:
            file.seek(position + 4)
            position += 8 + struct.unpack(f"{order}I", file.read(4))[0]
    if position > size:
        raise InputError(
            f"{path} is truncated: it claims {position:,} bytes, and has {size:,}. Copy it again."
        )


def _load(path: Path) -> tuple[dict[str, Rows], list[str]]:
    """Return the numbers and the texts, and name the other variables."""
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        variables = whosmat(path)
        numeric = [variable for variable in variables if variable[2] in (*_ITEM_BYTES, "char")]
        values = sum(math.prod(shape) for _, shape, _ in numeric)
        if values > path.stat().st_size * MAX_DEFLATE_RATIO:
            raise ValueError(f"it claims {values:,} values, more than it can hold")
        needed = sum(math.prod(shape) * _ITEM_BYTES.get(kind, 0) for _, shape, kind in numeric)
        if needed > MAX_VERSION_5_BYTES:
            raise InputError(
                f"{path} would need {needed:,} bytes of memory, and the limit for its version is "
                f"{MAX_VERSION_5_BYTES:,}. Save it with -v7.3, which is streamed."
            )
        names = [name for name, _, _ in numeric]
        loaded = loadmat(path, variable_names=names)
    except (MatReadError, TypeError, IndexError) as error:
        raise ValueError(error) from None
    arrays: dict[str, Rows] = {
        n: MemoryRows(loaded[n]) for n in names if hasattr(loaded[n], "flat")
    }
    return arrays, [f"{name} (a {kind})" for name, _, kind in variables if name not in arrays]
