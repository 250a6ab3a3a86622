"""Data that a file stores as bytes, text or objects, as the numbers that everything else takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import MemoryRows, Rows
from sharesmith._traces.sets.source import ROLES, role_of

_WORDS = {"fixed": 0, "random": 1, "false": 0, "true": 1}
_SURVEYED = 256
# A shorter constant, such as b"0123456789abcdef", is more likely a key than its spelling.
_MIN_SPELT_CONSTANT = 32
_RAGGED = "its entries differ in length, or some are missing"
_SEPARATORS = re.compile(r"[\s,;:\[\](){}']+|(?<=[0-9a-fA-F]{2})-(?=[0-9a-fA-F]{2})")
_HEX = re.compile(r"(?:0[xX])?((?:[0-9a-fA-F]{2})+|[0-9a-fA-F])")
# numpy.savetxt writes 12 as 1.2e+01.
_DECIMAL = re.compile(r"[0-9]{1,3}(\.0*)?|[0-9]\.[0-9]+[eE]\+0[0-2]")
# Longer groups are more likely a plaintext and a ciphertext than parts of one value.
_MAX_GROUP_BYTES = 4


class Base(Enum):
    HEXADECIMAL = 16
    DECIMAL = 10


def words_in(cells: Sequence[str]) -> list[str]:
    return [word for word in _SEPARATORS.split(" ".join(cells)) if word]


def spelt(words: Sequence[str], base: Base) -> bytes | None:
    """Return the bytes that the words are in this base, if they are any."""
    if base is Base.DECIMAL:
        values = [float(word) if _DECIMAL.fullmatch(word) else -1.0 for word in words]
        are_bytes = all(0 <= value < 256 and value.is_integer() for value in values)
        return bytes(map(int, values)) if words and are_bytes else None
    groups = [bytes.fromhex(found[1].zfill(2)) for found in map(_HEX.fullmatch, words) if found]
    sizes = set(map(len, groups))
    is_even = len(sizes) == 1 and (len(groups) == 1 or max(sizes) <= _MAX_GROUP_BYTES)
    return b"".join(groups) if len(groups) == len(words) and is_even else None


class SpeltBytes:
    """Rows of one length. They are read in both bases, until a row rules one out."""

    def __init__(self, promised: Base | None = None) -> None:
        """`promised` is the base to take if both fit."""
        self._promised, self._count, self._are_strings = promised, 0, True
        self._readings = {base: bytearray() for base in Base}

    def add(self, cells: Sequence[str]) -> None:
        words = words_in(cells)
        self._are_strings &= len(words) == 1 and len(words[0]) > 1
        for base, data in list(self._readings.items()):
            value = spelt(words, base)
            if value is None or len(value) * self._count != len(data):
                del self._readings[base]
            else:
                data += value
        if not self._readings:
            raise ValueError(
                "must be one hexadecimal string, or a hexadecimal or decimal number for each "
                "byte, in one base and of one length throughout"
            )
        self._count += 1

    def array(self) -> NDArray[np.uint8]:
        promised = Base.HEXADECIMAL if self._are_strings else self._promised
        data, *others = self._readings.values()
        if others and others[0] != data:
            if promised is None:
                raise ValueError(
                    "may be hexadecimal or decimal. Put 0x before hexadecimal bytes, or write "
                    "decimal ones with three digits, as in 012"
                )
            data = self._readings[promised]
        return np.frombuffer(data, np.uint8).reshape(self._count, len(data) // max(self._count, 1))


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


def repeated(value: Rows, count: int) -> Rows:
    """Give every trace the one value that a file has for all of them."""
    row = value.read(0, len(value)).reshape(-1)
    return MemoryRows(np.broadcast_to(row, (count, row.size)))


def _raw_bytes(rows: Rows) -> Rows:
    """Take the stored bytes, since NumPy strips the zeros off the end of each value."""

    def stored(block: NDArray[Any]) -> NDArray[np.uint8]:
        return np.ascontiguousarray(block).reshape(len(block), -1).view(np.uint8)

    return rows.mapped(stored, np.uint8, (rows.row_bytes,))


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
