"""Algebra over GF(2). A vector is an integer, and its bit k is its coordinate k."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence


def set_bits(mask: int) -> Iterator[int]:
    """Yield the positions of the ones, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def combine(vectors: Sequence[int], choice: int) -> int:
    """Add up the vectors that the bits of `choice` pick."""
    total = 0
    for index in set_bits(choice):
        total ^= vectors[index]
    return total


def transpose(vectors: Sequence[int], width: int) -> list[int]:
    return [sum((v >> bit & 1) << k for k, v in enumerate(vectors)) for bit in range(width)]


class Span:
    """A growing basis. `basis` keeps the independent vectors as they were given."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self.basis: list[int] = []
        self._echelon: dict[int, tuple[int, int]] = {}
        for vector in vectors:
            self.add(vector)

    def add(self, vector: int) -> bool:
        """Extend the basis, and return whether the vector was new."""
        rest, choice = self.reduce(vector)
        if rest:
            self._echelon[rest.bit_length()] = (rest, choice | 1 << len(self.basis))
            self.basis.append(vector)
        return bool(rest)

    def coordinates(self, vector: int) -> int:
        """Return which basis vectors add up to a vector of the span."""
        rest, choice = self.reduce(vector)
        if rest:
            raise ValueError("the vector is outside the span")
        return choice

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)[0]

    def reduce(self, vector: int) -> tuple[int, int]:
        """Clear leading bits with basis vectors. Return what is left, and which were added."""
        choice = 0
        while row := self._echelon.get(vector.bit_length()):
            vector, choice = vector ^ row[0], choice ^ row[1]
        return vector, choice


def rank(vectors: Iterable[int]) -> int:
    return len(Span(vectors).basis)


def normal_forms(table: Sequence[int], bits_out: int) -> list[int]:
    """Return the algebraic normal form of each output bit.

    Bit m of a form is the coefficient of the monomial whose variables are the bits of m.
    """
    words = list(table)
    for bit in range(len(table).bit_length() - 1):
        for x in range(len(table)):
            if x >> bit & 1:
                words[x] ^= words[x ^ 1 << bit]
    return transpose(words, bits_out)


def degree(functions: Iterable[int]) -> int:
    return max((m.bit_count() for function in functions for m in set_bits(function)), default=0)
