"""Splits a permutation into stages of low degree, by moving Toffoli gates between the stages.

The search starts with all the work in the last stage. A move inserts a gate twice at a register
layer, once on each side, which keeps the composition. A descent thins out the normal forms, and
where it sticks, a few random moves shake it loose. This peels the layers off a box that was
built from Toffoli or Feistel steps, and it also finds where a bit can be borrowed to hold a
product for a stage.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Stages = tuple[tuple[int, ...], ...]
_Tables = NDArray[np.uint8]
_Numbers = NDArray[np.float32]

_ONES = np.array([value.bit_count() for value in range(256)], np.float32)
# Prices of a monomial, by degree. They are whole, so that sums of them are exact in any order.
_PRICES = np.array([0, 1, 4, 10])
_EXCESS_PRICE = 80
_FEEDBACK_PRICE = 12
_KICKS = 2
_TEMPERATURE = 0.5
_TILT_CHANCE = 0.1
# A box with no such structure keeps many monomials of too high a degree, and is given up early.
_PROBATION_STEPS = 32
_PROBATION_EXCESS = 12


def peel(
    table: Sequence[int], degrees: Sequence[int], steps: int, rng: random.Random
) -> Iterator[Stages]:
    """Yield the distinct splits, into stages of these degrees, that a walk of `steps` meets."""
    walk = _Walk(table, degrees, rng)
    seen: set[Stages] = set()
    for step in range(steps):
        if step == _PROBATION_STEPS and not seen and walk.excess() > _PROBATION_EXCESS:
            return
        if walk.descend():
            continue
        stages = tuple(tuple(stage.tolist()) for stage in walk.stages)
        if not walk.excess() and stages not in seen:
            seen.add(stages)
            yield stages
        if rng.random() < _TILT_CHANCE:
            walk.tilt()
        for _ in range(rng.randint(1, _KICKS)):
            walk.kick()
        walk.leap()


class _Walk:
    """The tables of the stages, and the price of each monomial in each of them."""

    def __init__(self, table: Sequence[int], degrees: Sequence[int], rng: random.Random) -> None:
        identity = np.arange(len(table), dtype=np.uint8)
        self.stages = [*[identity] * (len(degrees) - 1), np.array(table, np.uint8)]
        self._gates, self._controls = _gates(len(table).bit_length() - 1)
        self._is_affine = _ONES[self._controls] < 2
        own = _ONES[: len(table)].astype(int)
        above = own - np.array(degrees)[:, None]
        self._excess = (above > 0).astype(np.float32)
        self._base = np.where(above > 0, _EXCESS_PRICE + 4 * above, _PRICES[own.clip(max=3)])
        # The constant monomial is free, so its place counts feedback instead: monomials of top
        # degree in an output bit that they also read, which then cannot be its own pad. The last
        # stage also moves the bits to their places, so there none of them is a bit's own.
        self._top_monomials = [identity[row == 0] for row in above[:-1]] + [identity[:0]]
        self._excess[:, 0] = np.array(degrees) == 3
        self._base[:, 0] = np.where(self._excess[:, 0], _EXCESS_PRICE, _FEEDBACK_PRICE)
        self._prices = self._base.astype(np.float32)
        self._noise = np.random.default_rng(rng.getrandbits(64))
        # How often each monomial would count, with each gate after or before a stage.
        self._after: dict[int, _Numbers] = {}
        self._before: dict[int, _Numbers] = {}
        self._counts = np.array([self._own_counts(k) for k in range(len(degrees))])

    def excess(self) -> int:
        """Count the monomials that a solution may not have."""
        return int((self._excess * self._counts).sum())

    def descend(self) -> bool:
        """Make the move that gains most, if any gains."""
        changes = self._changes(self._prices)
        if changes.min() >= 0:
            return False
        self._move_to_least(changes + self._noise.random(changes.shape))
        return True

    def leap(self) -> None:
        """Make two moves that only gain together, if there are any.

        The first keeps the degrees down. The second multiplies two bits of a monomial of too high
        a degree, as it must to cancel that.
        """
        offending = np.argwhere(self._excess[1:, 1:] * self._counts[1:, 1:])
        if not len(offending):
            return
        layer, monomial = offending[self._noise.integers(len(offending))].tolist()
        earlier, later = layer, layer + 1
        first = np.flatnonzero((self._changes(self._excess)[layer] <= 0) & ~self._is_affine)
        inside = ~self._is_affine & (self._controls & ~(monomial + 1) == 0)
        # One of the four patterns of the controls is enough: the others differ by affine gates.
        second = np.flatnonzero(inside)[self._noise.integers(4) :: 4]
        second = second[self._gates[monomial + 1, second | 3] > monomial + 1]
        pairs = np.array([np.tile(first, len(second)), second.repeat(len(first))])
        undone = self.stages[later].take(self._gates[:, first])[self._gates[:, second].T]
        counts = self._count(
            later, undone.transpose(1, 0, 2).reshape(len(self._gates), pairs.shape[1])
        )
        better = self._excess[later] @ counts < self._excess[later] @ self._counts[later]
        if not better.any():
            return
        pairs = pairs[:, better]
        done = self._gates[self._gates[self.stages[earlier]][:, pairs[0]], pairs[1]]
        costs = self._excess[earlier] @ self._count(earlier, done)
        costs += self._excess[later] @ counts[:, better]
        if costs.min() < (self._excess * self._counts)[earlier : later + 1].sum():
            for gate in pairs[:, costs.argmin()]:
                self._move(layer, gate)

    def tilt(self) -> None:
        """Make some stages dearer than others, so that gates drift from one to another."""
        factors = self._noise.integers(1, 4, (len(self.stages), 1))
        self._prices = (self._base * np.where(self._excess, 2, factors)).astype(np.float32)

    def kick(self) -> None:
        """Make a random move, most likely a nonlinear one that keeps the degrees down."""
        changes = self._changes(self._excess) + self._is_affine
        self._move_to_least(changes - _TEMPERATURE * self._noise.gumbel(size=changes.shape))

    def _changes(self, prices: _Numbers) -> _Numbers:
        """Return what each gate at each register layer would add to the cost."""
        costs = (prices * self._counts).sum(axis=1)
        changes = []
        for k in range(len(self.stages) - 1):
            if k not in self._after:
                self._after[k] = self._count(k, self._gates[self.stages[k]])
            if k + 1 not in self._before:
                self._before[k + 1] = self._count(k + 1, self.stages[k + 1].take(self._gates))
            moved = prices[k] @ self._after[k] + prices[k + 1] @ self._before[k + 1]
            changes.append(moved - costs[k] - costs[k + 1])
        return np.array(changes)

    def _move_to_least(self, scores: NDArray[Any]) -> None:
        self._move(*divmod(int(scores.argmin()), scores.shape[1]))

    def _move(self, layer: int, gate: int) -> None:
        table = self._gates[:, gate]
        self.stages[layer] = table[self.stages[layer]]
        self.stages[layer + 1] = self.stages[layer + 1][table]
        for k in (layer, layer + 1):
            self._after.pop(k, None)
            self._before.pop(k, None)
            self._counts[k] = self._own_counts(k)

    def _own_counts(self, stage: int) -> _Numbers:
        return self._count(stage, self.stages[stage][:, None])[:, 0]

    def _count(self, stage: int, tables: _Tables) -> _Numbers:
        """For each column, count the output bits whose normal form has each monomial."""
        forms = tables.copy()
        for bit in range(len(tables).bit_length() - 1):
            halves = forms.reshape(len(tables) >> bit + 1, 2, tables.shape[1] << bit)
            halves[:, 1] ^= halves[:, 0]
        counts: _Numbers = _ONES.take(forms)
        top = self._top_monomials[stage]
        counts[0] = _ONES.take(forms[top] & top[:, None]).sum(axis=0)
        return counts


@cache
def _gates(bits: int) -> tuple[_Tables, NDArray[np.intp]]:
    """Tabulate the gates that flip a bit when up to two others match, and list their controls.

    Those with two controls come first, four at a time, ending with the pattern of both ones.
    """
    x = np.arange(1 << bits)
    units = [1 << bit for bit in range(bits)]
    gates = [
        (x ^ (x & controls == pattern) * target, controls)
        for controls in (*map(sum, combinations(units, 2)), *units, 0)
        for target in units
        if not target & controls
        for pattern in sorted(set((x & controls).tolist()))
    ]
    tables, controls = zip(*gates, strict=True)
    return np.ascontiguousarray(np.array(tables, np.uint8).T), np.array(controls)
