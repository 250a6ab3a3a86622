"""Which two words of a routine may follow each other in one place of the core.

They may if one is public, or if both are functions of the state at one cut and together miss a
share of it. Words of a state may be copies or sums of each other, so they must all miss the same
share, and of the latest cut. Only where each word has masks of its own may each miss another
share, at any cut, and there truth tables settle what is left open in a small routine.

This only guides the emitter. The proof is made afresh, on the compiled code.
"""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, reduce

from sharesmith._masked_c.thumb.graph import Routine

PUBLIC = 0
"""The constant zero, which stands for any public word."""
_MAX_TABLE_VARIABLES = 20
_BITWISE: dict[str, Callable[[int, int], int]] = {
    "eor": operator.xor,
    "and": operator.and_,
    "orr": operator.or_,
    "bic": lambda first, second: first & ~second,
}


class Hazards:
    """A support has a bit for each share of each group of words. Groups have independent masks."""

    def __init__(self, routine: Routine) -> None:
        self._routine, graph, shares = routine, routine.graph, routine.shares
        self._supports: dict[int, dict[int, int]] = {}
        """For each value that is not public, what it depends on at each cut where that is known."""
        self._settled: dict[tuple[int, int], bool] = {}
        groups = max((len(words) for cut in graph.cuts for words in cut.stage), default=1)
        self._first_shares = sum(1 << group * shares for group in range(groups))
        members, times = self._members(), [cut.time for cut in graph.cuts]
        every_share = (1 << shares) - 1
        for value, node in enumerate(graph.nodes):
            cut = bisect_right(times, value) - 1
            known = [self._supports[word] for word in node.operands if word in self._supports]
            if node.op == "mask" or known:
                supports = {
                    k: reduce(operator.or_, (one.get(k, every_share) for one in known), 0)
                    for k in range(1 if routine.independent_masks else cut, cut + 1)
                }
                self._supports[value] = supports | members[value]
            elif node.cell and node.cell.area != "p":
                self._supports[value] = members[value]

    def is_public(self, value: int) -> bool:
        return value not in self._supports

    def may_meet(self, first: int, second: int) -> bool:
        pair = (first, second) if first < second else (second, first)
        if pair not in self._settled:
            self._settled[pair] = self._are_independent(*pair)
        return self._settled[pair]

    def _members(self) -> dict[int, dict[int, int]]:
        """For each value and each cut whose state holds it, the shares that it is there."""
        graph, shares = self._routine.graph, self._routine.shares
        members: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for number, cut in enumerate(graph.cuts):
            for cell, value in {**graph.loads, **cut.written}.items():
                if cell.area == "s":
                    members[value][number] |= 1 << cell.place % shares
                elif cell.area == "p" and cell in cut.written:
                    members[value].setdefault(number, 0)  # a guard, which is a mask from here on
            for share, words in enumerate(cut.stage):
                for bit, value in enumerate(words):
                    group = bit if self._routine.independent_masks else 0
                    members[value][number] |= 1 << group * shares + share
        return members

    def _are_independent(self, first: int, second: int) -> bool:
        one, other = self._supports.get(first), self._supports.get(second)
        if one is None or other is None or first == second or self._routine.shares == 1:
            return True
        if any(self._misses_a_share(one[cut] | other[cut]) for cut in one if cut in other):
            return True
        counts = {
            tuple(map(int.bit_count, (table[first], table[second], table[first] & table[second])))
            for table in self._truth_tables
        }
        return len(counts) == 1

    def _misses_a_share(self, support: int) -> bool:
        shifted = (support >> share for share in range(self._routine.shares))
        return not reduce(operator.and_, shifted, self._first_shares)

    @cached_property
    def _truth_tables(self) -> list[list[int]]:
        """For each secret, one lane of every value over all masks; nothing if that is too much."""
        if not self._routine.independent_masks:
            return []
        nodes, inputs = self._routine.graph.nodes, self._routine.graph.cuts[1].stage
        masks = [word for share in inputs[1:] for word in share]
        masks += [value for value, node in enumerate(nodes) if node.op == "mask"]
        if len(inputs[0]) + len(masks) > _MAX_TABLE_VARIABLES:
            return []
        ones, columns = 1, dict[int, int]()
        for mask in masks:
            rows = ones.bit_length()
            columns = {word: column | column << rows for word, column in columns.items()}
            columns[mask] = ones << rows
            ones |= ones << rows
        columns[self._routine.graph.ones] = ones
        tables = []
        for secret in range(1 << len(inputs[0])):
            table = [columns.get(value, 0) for value in range(len(nodes))]
            for bit, (first, *others) in enumerate(zip(*inputs, strict=True)):
                masked = (table[word] for word in others)
                table[first] = reduce(operator.xor, masked, ones * (secret >> bit & 1))
            for value, node in enumerate(nodes):
                if node.operands:
                    table[value] = _BITWISE[node.op](*(table[word] for word in node.operands))
            tables.append(table)
        return tables
