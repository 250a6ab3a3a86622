"""Recognises, from the table alone, a permutation that is a field power map between affine maps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import gcd

import numpy as np

_PRIMITIVE_POLYNOMIALS = {5: 0x25, 6: 0x43, 7: 0x83, 8: 0x11D}
# Bounds the search on a table that only looks like a power map.
_MAX_GUESSES = 200_000

_LinearMap = dict[int, int]


class Field:
    """GF(2**bits), for 5 to 8 bits."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.order = (1 << bits) - 1
        self.powers = [1]
        while len(self.powers) < self.order:
            value = self.powers[-1] << 1
            self.powers.append(value ^ _PRIMITIVE_POLYNOMIALS[bits] * (value >> bits))
        self._logs = {value: log for log, value in enumerate(self.powers)}

    def multiply(self, a: int, b: int) -> int:
        return a and b and self.powers[(self._logs[a] + self._logs[b]) % self.order]

    def power(self, a: int, exponent: int) -> int:
        return a and self.powers[self._logs[a] * exponent % self.order]

    def power_table(self, exponent: int) -> list[int]:
        return [self.power(a, exponent) for a in range(self.order + 1)]

    def representative(self, exponent: int) -> int:
        """Return the least exponent that differs from this one only by squarings."""
        return min((exponent << shift) % self.order for shift in range(self.bits))

    def permutation_exponents(self) -> list[int]:
        coprime = (e for e in range(2, self.order) if gcd(e, self.order) == 1)
        return sorted({self.representative(exponent) for exponent in coprime} - {1})


@dataclass(frozen=True)
class PowerMap:
    """The table is an affine function of `elements[x] ** exponent`; `elements` is affine too."""

    field: Field
    exponent: int
    elements: tuple[int, ...]


def find_power_map(table: Sequence[int]) -> PowerMap | None:
    """Return the power map that a permutation of 5 to 8 bits is affine equivalent to, if any."""
    field = _field(len(table).bit_length() - 1)
    spectrum, profiles = _differential_profile(table)
    for exponent in field.permutation_exponents():
        model = field.power_table(exponent)
        model_spectrum, model_profiles = _differential_profile(model)
        if spectrum != model_spectrum:
            continue
        budget = iter(range(_MAX_GUESSES))
        for origin in (x for x, profile in enumerate(profiles) if profile == model_profiles[0]):
            centred = [table[x ^ origin] ^ table[origin] for x in range(len(table))]
            # Scaling the input only scales the output, so 1 may be taken to map to 1.
            if inner := _extend(centred, model, {0: 0}, {0: 0}, (1, 1), budget):
                elements = tuple(inner[x ^ origin] for x in range(len(table)))
                return PowerMap(field, exponent, elements)
    return None


def power_chain(field: Field, exponent: int, degree: int, longest: int) -> list[int] | None:
    """Return the fewest exponents of at most this degree that compose to the given one."""
    steps = [e for e in field.permutation_exponents() if e.bit_count() <= degree]
    chains: dict[int, list[int]] = {1: []}
    for _ in range(longest):
        for reached, chain in list(chains.items()):
            for step in sorted(steps, key=int.bit_count):
                chains.setdefault(field.representative(reached * step), [*chain, step])
    return chains.get(exponent)


_field = cache(Field)


def _differential_profile(table: Sequence[int]) -> tuple[Counter[int], list[int]]:
    """Return affine invariants: the counts of the difference table, and their sum at each point."""
    size, values = len(table), np.array(table)
    x = np.arange(size)
    cells = x[:, None] * size + (values[x[:, None] ^ x] ^ values)
    counts = np.bincount(cells.ravel(), minlength=size * size)
    return Counter(counts.tolist()), counts[cells].sum(axis=0).tolist()


def _extend(
    table: Sequence[int],
    model: Sequence[int],
    inner: _LinearMap,
    outer: _LinearMap,
    guess: tuple[int, int],
    budget: Iterator[int],
) -> _LinearMap | None:
    """Complete linear maps with outer[table[x]] == model[inner[x]], after one more guess."""
    if next(budget, None) is None:
        return None
    inner, outer = dict(inner), dict(outer)
    pending = [guess]
    while pending:
        new_inputs = _assign(inner, *pending.pop())
        if new_inputs is None:
            return None
        for x in new_inputs:
            new_outputs = _assign(outer, table[x], model[inner[x]])
            if new_outputs is None:
                return None
            pending += [(table.index(y), model.index(outer[y])) for y in new_outputs]
    if len(inner) == len(table):
        return inner
    x = next(x for x in range(len(table)) if x not in inner)
    for image in sorted(set(range(len(table))) - set(inner.values())):
        if whole := _extend(table, model, inner, outer, (x, image), budget):
            return whole
    return None


def _assign(linear: _LinearMap, x: int, image: int) -> list[int] | None:
    """Extend an injective linear map. Return the points that it gains, or None on a conflict."""
    if x in linear:
        return [] if linear[x] == image else None
    if image in linear.values():
        return None
    gained = {known ^ x: value ^ image for known, value in linear.items()}
    linear.update(gained)
    return list(gained)
