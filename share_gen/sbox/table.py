"""An unmasked S-box, and its limits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen import gf2

MAX_BITS = 8


@dataclass(frozen=True)
class SBox:
    """A table of 2**bits_in entries. Bit i of an index or an entry has weight 2**i."""

    name: str
    table: tuple[int, ...]
    bits_out: int

    @property
    def bits_in(self) -> int:
        return len(self.table).bit_length() - 1

    @property
    def degree(self) -> int:
        """The highest algebraic degree of an output bit."""
        return gf2.degree(gf2.normal_forms(self.table, self.bits_out))

    @property
    def is_permutation(self) -> bool:
        return self.bits_in == self.bits_out and len(set(self.table)) == len(self.table)

    @property
    def parity(self) -> str | None:
        """Either "even" or "odd" for a permutation, and None for any other table."""
        if not self.is_permutation:
            return None
        return "odd" if sum(a > b for a, b in combinations(self.table, 2)) % 2 else "even"


def make_sbox(name: str, values: Iterable[Any], bits_out: int | None = None) -> SBox:
    """Check a list of numbers. The output width is that of the largest, unless it is given."""
    table = list(values)
    check_length(len(table))
    width = checked_width(bits_out)
    for index, value in enumerate(table):
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise InputError(f"entry {index} is {value!r}. Entries must be whole numbers.")
        if value < 0:
            raise InputError(f"entry {index} is {value}. Entries must not be negative.")
        if int(value) >> (width or MAX_BITS):
            shown = f"{value} ({int(value):#x})" if value < 1 << 64 else "huge"
            limit = f"--bits-out {width}" if width else f"the limit of {MAX_BITS} output bits"
            raise InputError(
                f"entry {index} is {shown}, which is beyond {limit}. "
                f"Entries must be at most {(1 << (width or MAX_BITS)) - 1}."
            )
    numbers = tuple(int(value) for value in table)
    return SBox(name, numbers, width or max(1, max(numbers).bit_length()))


def checked_width(bits_out: Any) -> int | None:
    return None if bits_out is None else require_integer("--bits-out", bits_out, 1, MAX_BITS)


def check_length(length: int) -> None:
    if length == 0:
        raise InputError("the table is empty. Write its entries, for example: 1 a 4 c 6 f 3 9 ...")
    if length > 1 << MAX_BITS:
        raise InputError(
            f"the table has {length} entries; the limit is {1 << MAX_BITS} ({MAX_BITS} input bits)."
        )
    if length < 2 or length & (length - 1):
        raise InputError(
            f"the table has {length} entries, but it needs a power of two from 2 to "
            f"{1 << MAX_BITS}. Look for an entry that is missing or repeated."
        )
