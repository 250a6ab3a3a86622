"""Which two words of a routine may follow each other in one place of the core.

They may if one is public, or if both are functions of the state at one cut and together miss a
share of it. This only guides the emitter. The proof is made afresh, on the compiled code.
"""

from __future__ import annotations

from bisect import bisect_right

from sharesmith._masked_c.emit.cipher.routines import Routine

PUBLIC = 0
"""The constant zero, which stands for any public word."""


class Hazards:
    def __init__(self, routine: Routine) -> None:
        graph, shares = routine.graph, routine.shares
        self._all = (1 << shares) - 1
        self._times = [cut.time for cut in graph.cuts]
        self._seen: list[dict[int, int] | None] = []
        """For each value and cut, the shares that it depends on; None if it is public."""
        members: dict[int, dict[int, int]] = {}
        for number, cut in enumerate(graph.cuts):
            for cell, value in {**graph.loads, **cut.written}.items():
                if cell.area != "p" or cell in cut.written:
                    share = 0 if cell.area == "p" else 1 << cell.place % shares
                    found = members.setdefault(value, {})
                    found[number] = found.get(number, 0) | share
        for value, node in enumerate(graph.nodes):
            epoch = self.epoch(value)
            operands = [seen for k in node.operands if (seen := self._seen[k]) is not None]
            if node.op == "mask" or operands:
                shares_seen = 0
                for seen in operands:
                    shares_seen |= seen.get(epoch, self._all)
                self._seen.append({epoch: shares_seen, **members.get(value, {})})
            else:
                self._seen.append(members[value] if node.cell and node.cell.area == "s" else None)

    def epoch(self, value: int) -> int:
        """Return the number of the last cut before a value is made."""
        return bisect_right(self._times, value) - 1

    def is_public(self, value: int) -> bool:
        return self._seen[value] is None

    def may_meet(self, first: int, second: int) -> bool:
        one, other = self._seen[first], self._seen[second]
        if one is None or other is None or first == second or self._all == 1:
            return True
        return any(cut in other and seen | other[cut] != self._all for cut, seen in one.items())
