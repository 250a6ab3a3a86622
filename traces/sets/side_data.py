"""Data that a file stores as bytes, text or objects, as the numbers that everything else takes."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import ComputedRows, MemoryRows, Rows
from sharesmith._traces.sets.source import ROLES, role_of
from sharesmith._traces.sets.spelt_bytes import Base, SpeltBytes

_WORDS = {"fixed": 0, "random": 1, "false": 0, "true": 1}
_SURVEYED = 256
# A shorter constant, such as b"0123456789abcdef", is more likely a key than its spelling.
_MIN_SPELT_CONSTANT = 32
_RAGGED = "its entries differ in length, or some are missing"


class _Unusable(Exception):
    """Its text says why."""


@lru_cache(256)
def label_value(cell: str) -> int | None:
    word = cell.strip().strip("[]'").strip().lower()
    try:
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")))
    except ValueError:
        return _WORDS.get(word)


def as_numbers(title: str, name: str, rows: Rows, warnings: list[str]) -> Rows | None:
    """Return the data `name` of the file `title` as numbers, or add a warning that says why not."""
    kind, role = rows.dtype.kind, role_of(name)
    if kind in "biuf":
        return rows
    try:
        if kind not in "SUOV" or rows.dtype.names or not len(rows) * rows.row_bytes:
            raise _Unusable(f"it holds {rows.dtype} values")
        if kind == "V" or (kind == "S" and not _is_spelt(role, rows)):
            return _raw_bytes(rows)
        values = _values(role, rows.read(0, len(rows)).reshape(len(rows), -1))
    except InputError as error:  # damage in data that may never be used
        warnings.append(f"{title}: {name} is left out. {error}")
        return None
    except _Unusable as reason:
        if kind == "S" and rows.row_bytes:
            return _raw_bytes(rows)
        warnings.append(f"{title}: {name} is left out, because {reason}.")
        return None
    if kind == "S" and role != "labels":
        warnings.append(
            f"{title}: {name} is read as hexadecimal text or decimal numbers, not as raw bytes."
        )
    return MemoryRows(values)


def repeated(row: NDArray[Any], count: int) -> Rows:
    """Give every trace the one value that a file has for all of them."""
    return MemoryRows(np.broadcast_to(row.reshape(-1), (count, row.size)))


def _raw_bytes(rows: Rows) -> Rows:
    """Take the stored bytes, since NumPy strips the zeros off the end of each value."""

    def read(start: int, stop: int) -> NDArray[np.uint8]:
        return np.ascontiguousarray(rows.read(start, stop)).reshape(stop - start, -1).view(np.uint8)

    return ComputedRows((len(rows), rows.row_bytes), np.dtype(np.uint8), read)


def _is_spelt(role: str, rows: Rows) -> bool:
    """Tell whether byte strings spell their values out as text."""
    cells = set(rows.read(0, min(len(rows), _SURVEYED)).ravel().tolist())
    is_telling = role == "labels" or len(cells) > 1 or rows.row_bytes >= _MIN_SPELT_CONSTANT
    return is_telling and _parsed(role, list(cells)) is not None


def _parsed(role: str, cells: list[bytes]) -> NDArray[np.uint8] | None:
    """Return what all the cells spell, with a row for each."""
    texts = [cell.decode(errors="replace") for cell in cells]
    if role == "labels":
        labels = list(map(label_value, texts))
        return None if None in labels else np.array(labels, np.uint8)
    if role not in ROLES:
        return None
    rows = SpeltBytes(Base.HEXADECIMAL)
    try:
        for text in texts:
            rows.add([text])
    except ValueError:
        return None
    return rows.array()


def _values(role: str, cells: NDArray[Any]) -> NDArray[Any]:
    entries: list[Any] = [
        cell.encode() if isinstance(cell, str) else cell for cell in cells.ravel().tolist()
    ]
    lists = [item for item in entries if isinstance(item, np.ndarray) and item.dtype.kind in "biuf"]
    if len(lists) == len(entries):
        if len({entry.size for entry in lists}) > 1 or not lists[0].size:
            raise _Unusable(_RAGGED)
        return np.array([entry.ravel() for entry in lists]).reshape(len(cells), -1)
    if not all(isinstance(entry, bytes) for entry in entries):
        raise _Unusable("it holds objects that are neither numbers nor text")
    if (parsed := _parsed(role, entries)) is not None:
        return parsed.reshape(len(cells), -1)
    # Zeros after a name do no harm, but they would make another plaintext of a short one.
    if role in ROLES and role != "labels" and len(set(map(len, entries))) > 1:
        raise _Unusable(_RAGGED)
    return np.array(entries, "S").view(np.uint8).reshape(len(cells), -1)
