"""Bytes that are spelt out as text: one hexadecimal string, or a number for each byte."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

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
