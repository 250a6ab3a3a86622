"""Boolean functions as integers: bit m is the coefficient of the monomial whose variables are m."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sharesmith._share_gen.gf2 import set_bits, transpose


def normal_forms(table: Sequence[int], bits_out: int) -> list[int]:
    """Return the algebraic normal form of each output bit."""
    words = list(table)
    for bit in range(len(table).bit_length() - 1):
        for x in range(len(table)):
            if x >> bit & 1:
                words[x] ^= words[x ^ 1 << bit]
    return transpose(words, bits_out)


def degree(functions: Iterable[int]) -> int:
    return max((m.bit_count() for function in functions for m in set_bits(function)), default=0)


def fewest_stages(functions: Iterable[int], shares: int) -> int:
    """Return the bound from the degree: each stage multiplies it by at most shares - 1."""
    highest = degree(functions)
    return next(stages for stages in range(1, 9) if (shares - 1) ** stages >= highest)
