"""An unmasked S-box."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SBox:
    """A table of 2**bits_in entries. Bit i of an index or an entry has weight 2**i."""

    name: str
    table: tuple[int, ...]
    bits_out: int

    @property
    def bits_in(self) -> int:
        return len(self.table).bit_length() - 1
