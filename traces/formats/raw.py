"""Samples and nothing else, one trace after another. The user states their type and number."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import FileRows, file_opener
from sharesmith._traces.sets.source import ReadRequest, Source

SUFFIXES = (".bin", ".raw", ".dat")
BARE_TABLE = True
# C and NumPy give these names different sizes.
_UNSIZED = ("int", "uint", "float", "long", "ulong")


def sample_type(name: DTypeLike | None) -> np.dtype[Any] | None:
    """Return the type that --dtype names. It is little-endian unless it starts with `>`."""
    if name is None:
        return None
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if (
        dtype.kind not in "iuf"
        or dtype.itemsize > 8
        or (isinstance(name, str) and name in _UNSIZED)
    ):
        raise InputError(
            f"--dtype takes a type of integer or float with its size, not {name!r}. Give one such "
            "as int8, uint16 or float32, or '>i2' for big-endian int16."
        )
    return dtype


def read(path: Path, request: ReadRequest) -> Source:
    if request.dtype is None or request.samples is None:
        raise InputError(
            f"{path} does not say what it holds. If it is raw samples, give their type and the "
            "length of a trace, as in --dtype float32 --samples 5000."
        )
    size = path.stat().st_size
    count, rest = divmod(size, request.samples * request.dtype.itemsize)
    if rest:
        raise InputError(
            f"{path} holds {size:,} bytes: {count:,} traces of {request.samples:,} "
            f"{request.dtype.name} samples, and {rest:,} bytes more. Check --dtype and --samples, "
            "and cut off any header."
        )
    shape = (request.samples, count) if request.transpose else (count, request.samples)
    return Source(str(path), FileRows(str(path), file_opener(path), 0, shape, request.dtype))
