"""Turns sums into rotations, shifts, masks and swap-moves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from sharesmith._masked_c.emit.cipher import sums
from sharesmith._masked_c.emit.cipher.sums import Source, Sum
from sharesmith._masked_c.emit.cipher.workspace import Word
from sharesmith._masked_c.thumb.graph import ONES, Cell, Graph, Node, rotated

_Use = tuple[int, int, int]
"""The number of a sum, and the rotation and mask with which it takes a source."""
_Edges = list[tuple[int, int, int]]
"""For each bit that is taken: 32 times the number of its sum, its position there, and its own."""
# In masked rotations.
_SWAP_COST, _REVERSAL_COST = 1.75, 0.5


class _Swap(NamedTuple):
    """Exchanges the bits under a mask with those `distance` above. Distance 0 reverses bytes."""

    distance: int
    mask: int
    moves: tuple[int, ...]


_Taken = tuple[Source, tuple[_Swap, ...], int, int]
"""A source, and the swaps, the rotation and the mask with which a sum takes it."""


def _swap(distance: int, axes: int, pattern: int) -> _Swap:
    low = [k for k in range(32) if k & axes == pattern]
    moves = {k: k + distance for k in low} | {k + distance: k for k in low}
    return _Swap(distance, sum(1 << k for k in low), tuple(moves.get(k, k) for k in range(32)))


_AXES = (1, 2, 4, 8, 16)
_SWAPS = (
    _Swap(0, 0, tuple(k ^ 24 for k in range(32))),
    *(_swap(high - low, high | low, low) for low, high in combinations(_AXES, 2)),
    *(_swap(high + low, high | low, 0) for low, high in combinations(_AXES, 2)),
    *(_swap(axis, axis, 0) for axis in _AXES),
)


class Builder:
    """Builds one share of sums. `first` is a value: all ones for share 0, and else zero."""

    def __init__(
        self, graph: Graph, offset: Callable[[Word], int], shares: int, share: int, first: int
    ) -> None:
        self._graph, self._offset = graph, offset
        self._shares, self._share, self._first = shares, share, first

    def cell(self, word: Word) -> Cell:
        if word.area == "p":
            return Cell("p", self._offset(word))
        return Cell("s", self._offset(word) * self._shares + self._share)

    def build(self, totals: Sequence[Sum]) -> list[int]:
        uses: dict[Source, list[_Use]] = defaultdict(list)
        for number, total in enumerate(totals):
            for source, rotation, mask in total.parts:
                uses[source].append((number, rotation, mask))
        taken: list[list[_Taken]] = [[] for _ in totals]
        for source, found in uses.items():
            whole = [use for use in found if rotated(source.live, use[1]) == use[2]]
            swaps, rest = _untangled(tuple(use for use in found if use not in whole))
            for number, rotation, mask in whole:
                taken[number].append((source, (), rotation, mask))
            for number, rotation, mask in rest:
                taken[number].append((source, swaps, rotation, mask))
        return [self._sum(parts, total.addend) for parts, total in zip(taken, totals, strict=True)]

    def _sum(self, parts: list[_Taken], addend: int | Word) -> int:
        graph = self._graph
        total = graph.zero
        masked = defaultdict(list)
        for source, swaps, rotation, mask in sorted(parts, key=lambda part: part[2] != 0):
            value, live = self._swapped(self._source(source), source.live, swaps)
            seen, low = rotated(live, rotation), ONES >> rotation
            if seen == mask:
                term = graph.shift("ror", value, rotation)
            elif seen & low == mask:
                term = graph.shift("lsr", value, rotation)
            elif seen & ~low == mask:
                term = graph.shift("lsl", value, 32 - rotation)
            else:
                masked[mask].append((value, rotation))
                continue
            total = graph.apply("eor", total, term)
        for mask, ((inner, turn), *others) in masked.items():
            for value, rotation in others:
                inner = graph.apply("eor", inner, graph.shift("ror", value, rotation - turn))
            inner = graph.apply("and", inner, graph.constant(rotated(mask, -turn)))
            total = graph.apply("eor", total, graph.shift("ror", inner, turn))
        if self._first == graph.zero:
            return total
        word = graph.constant(addend) if isinstance(addend, int) else graph.read(self.cell(addend))
        return graph.apply("eor", total, graph.apply("and", self._first, word))

    def _swapped(self, value: int, live: int, swaps: tuple[_Swap, ...]) -> tuple[int, int]:
        graph = self._graph
        for distance, mask, moves in swaps:
            live = sum(1 << moves[k] for k in range(32) if live >> k & 1)
            if not distance:
                value = graph.add(Node("rev", (value,)))
                continue
            change = graph.apply("eor", value, graph.shift("lsr", value, distance))
            change = graph.apply("and", change, graph.constant(mask))
            value = graph.apply("eor", value, change)
            value = graph.apply("eor", value, graph.shift("lsl", change, distance))
        return value, live

    def _source(self, source: Source) -> int:
        graph = self._graph
        public = Builder(graph, self._offset, 1, 0, graph.ones)
        match source:
            case sums.Stored(word):
                return graph.read(self.cell(word))
            case sums.Product(first, second):
                return graph.apply("and", *self.build([first]), *public.build([second]))
            case sums.Lookup(index, table):
                return graph.add(Node("lookup", tuple(public.build([index])), table=table))
            case sums.Spread(inner, position):
                bit = graph.shift("lsr", self._source(inner), position)
                return graph.apply("sub", graph.zero, graph.apply("and", bit, graph.constant(1)))
            case sums.Total(first, second):
                carry = total = graph.zero
                for one, other in zip(public.build(first), public.build(second), strict=True):
                    partial = graph.apply("add", one, other)
                    total = graph.apply("add", partial, carry) if carry != graph.zero else partial
                    carries = (
                        graph.apply("below", *pair)
                        for pair in ((partial, one), (total, partial))
                        if pair[0] != pair[1]
                    )
                    carry = graph.apply("orr", next(carries), next(carries, graph.zero))
                return total


@lru_cache(maxsize=4096)
def _untangled(uses: tuple[_Use, ...]) -> tuple[tuple[_Swap, ...], tuple[_Use, ...]]:
    """Swap bits within a source, for as long as that saves enough rotations of it."""
    if len(uses) <= len({number for number, _, _ in uses}) + _SWAP_COST:
        return (), uses
    edges = [
        (32 * number, k, (k + rotation) % 32)
        for number, rotation, mask in uses
        for k in range(32)
        if mask >> k & 1
    ]
    swaps, edges = min(
        (_descend(edges, start) for start in ((), _SWAPS[:1])),
        key=lambda found: _cost(found[0]) + _rotations(found[1], range(32)),
    )
    masks: dict[tuple[int, int], int] = defaultdict(int)
    for base, end, start in edges:
        masks[base // 32, (start - end) % 32] |= 1 << end
    return swaps, tuple((*key, mask) for key, mask in masks.items())


def _descend(edges: _Edges, start: tuple[_Swap, ...]) -> tuple[tuple[_Swap, ...], _Edges]:
    """After some swaps, take the best one for as long as it pays."""
    taken: tuple[_Swap, ...] = ()
    while True:
        for swap in start:
            edges = [(base, end, swap.moves[place]) for base, end, place in edges]
        taken += start
        costs = [_rotations(edges, swap.moves) + _cost([swap]) for swap in _SWAPS]
        if min(costs) > _rotations(edges, range(32)):
            return taken, edges
        start = (_SWAPS[costs.index(min(costs))],)


def _rotations(edges: _Edges, moves: Sequence[int]) -> int:
    return len({base + (moves[start] - end) % 32 for base, end, start in edges})


def _cost(swaps: Sequence[_Swap]) -> float:
    return sum(_SWAP_COST if swap.distance else _REVERSAL_COST for swap in swaps)
