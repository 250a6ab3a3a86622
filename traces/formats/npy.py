"""NumPy's .npy: one array, traces by samples."""

from __future__ import annotations

import math
from pathlib import Path
from tokenize import TokenError

from numpy.lib import format as npy_format

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import FileRows, Opener, file_opener
from sharesmith._traces.sets.source import ReadRequest, Source, reading, require_bytes

SUFFIXES = (".npy",)
BARE_TABLE = True


class PickleError(InputError):
    """An array of Python objects, which only unpickling could read."""


def read(path: Path, request: ReadRequest) -> Source:
    return Source(str(path), file_rows(path))


def file_rows(path: Path) -> FileRows:
    with reading(path):
        return npy_rows(str(path), file_opener(path), path.stat().st_size)


def npy_rows(name: str, opener: Opener, size: int) -> FileRows:
    """Read the header of a .npy of `size` bytes, and check it against that size."""
    with reading(name), opener() as file:
        file.seek(0)
        start = file.read(12)
        if not start.startswith(npy_format.MAGIC_PREFIX):
            raise InputError(f"{name} is not a .npy file. Save the array with numpy.save.")
        file.seek(0)
        is_first_version = npy_format.read_magic(file) == (1, 0)
        if int.from_bytes(start[8 : 10 if is_first_version else 12], "little") > size:
            raise ValueError("its header is longer than the file")
        try:
            if is_first_version:
                shape, by_column, dtype = npy_format.read_array_header_1_0(file)
            else:
                shape, by_column, dtype = npy_format.read_array_header_2_0(file)
        except (TokenError, SyntaxError, TypeError):
            raise ValueError("its header cannot be parsed") from None
        offset = file.tell()
    if dtype.hasobject:
        raise PickleError(
            f"{name} holds pickled objects, as a ragged array does, and sharesmith never "
            "unpickles. Save a numeric array whose rows all have one length."
        )
    shape = shape or (1,)
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    require_bytes(name, shape, row_bytes, size - offset)
    if extra := size - offset - shape[0] * row_bytes:
        raise InputError(
            f"{name} holds {extra:,} bytes after its array of shape {shape}, as when further "
            "arrays are appended to one file. Join them with numpy.concatenate, and save that."
        )
    return FileRows(name, opener, offset, shape, dtype, by_column)
