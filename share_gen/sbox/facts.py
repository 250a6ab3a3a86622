"""What a table says about how it can be shared."""

from __future__ import annotations

from itertools import combinations

from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.constructions import normal_form


def degree(sbox: SBox) -> int:
    """Return the highest algebraic degree of an output bit."""
    return normal_form.degree(normal_form.normal_forms(sbox.table, sbox.bits_out))


def parity(sbox: SBox) -> str | None:
    """Return "even" or "odd" for a permutation, and None for any other table."""
    if sbox.bits_in != sbox.bits_out or len(set(sbox.table)) < len(sbox.table):
        return None
    return "odd" if sum(a > b for a, b in combinations(sbox.table, 2)) % 2 else "even"
