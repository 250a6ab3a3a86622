"""The outputs of a shared stage, as exact polynomials in its secrets and masks.

Variable i is bit i of the unmasked input. The masks follow: the bits of input shares 1 and up,
then the fresh bits. Share 0 is the secret plus the other shares, so all masks are independent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import SharesmithError
from sharesmith._share_gen.circuit import Stage
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._share_gen.logic import Word

_MAX_PRODUCT_TERMS = 1 << 24


class SharingError(SharesmithError):
    """A circuit is not a threshold implementation of its table, or cannot be proved to be one."""


@dataclass(frozen=True)
class Polynomial:
    """An algebraic normal form. Each monomial is a bit mask of variables."""

    monomials: frozenset[int]

    @staticmethod
    def variable(index: int) -> Polynomial:
        return Polynomial(frozenset({1 << index}))

    def __xor__(self, other: Polynomial) -> Polynomial:
        return Polynomial(self.monomials ^ other.monomials)

    def __or__(self, other: Polynomial) -> Polynomial:
        return self ^ other ^ (self & other)

    def __and__(self, other: Polynomial) -> Polynomial:
        if len(self.monomials) * len(other.monomials) > _MAX_PRODUCT_TERMS:
            raise SharingError("The sharing cannot be proved: a gate's polynomial is too large.")
        product: set[int] = set()
        for left in self.monomials:
            for right in other.monomials:
                term = left | right
                if term in product:
                    product.remove(term)
                else:
                    product.add(term)
        return Polynomial(frozenset(product))


ONE = Polynomial(frozenset({0}))


def input_shares(stage: Stage, variable: Callable[[int], Word]) -> list[list[Word]]:
    """Return a stage's inputs, with `variable` giving the word for each secret bit and mask."""
    width, shares = stage.bits_in, len(stage.fronts)
    words = [[variable(share * width + bit) for bit in range(width)] for share in range(shares)]
    words[0] = [reduce(xor, column) for column in zip(*words, strict=True)]
    return words


def output_polynomials(stage: Stage) -> list[list[Polynomial]]:
    """Return the polynomial of each output bit, by share and bit."""
    first = len(stage.fronts) * stage.bits_in
    fresh = [Polynomial.variable(first + index) for index in range(stage.random_bits)]
    return stage.evaluate(input_shares(stage, Polynomial.variable), fresh, ONE)


def mask_tables(
    rows: Sequence[Polynomial], masks: Sequence[int], secrets: Iterable[int]
) -> Iterator[NDArray[np.uint32]]:
    """For each secret, tabulate up to 32 rows over all values of the listed mask variables.

    The list must hold every mask that the rows read. Row k is bit k of an entry.
    """
    places = {variable: 1 << position for position, variable in enumerate(masks)}
    every_mask = sum(1 << variable for variable in masks)
    words: dict[int, int] = {}
    for position, row in enumerate(rows):
        for monomial in row.monomials:
            words[monomial] = words.get(monomial, 0) | 1 << position
    indices = np.array([sum(places[v] for v in set_bits(m & every_mask)) for m in words], np.intp)
    values = np.array(list(words.values()), np.uint32)
    secret_parts = [monomial & ~every_mask for monomial in words]
    for secret in secrets:
        alive = np.array([not part & ~secret for part in secret_parts], bool)
        table = np.zeros(1 << len(masks), np.uint32)
        np.bitwise_xor.at(table, indices[alive], values[alive])
        for position in range(len(masks)):
            halves = table.reshape(-1, 2, 1 << position)
            halves[:, 1] ^= halves[:, 0]
        yield table
