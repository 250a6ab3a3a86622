"""Constant propagation through gates: what each net still depends on, once some are fixed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell

Literal = int
"""Twice the number of a symbol, plus 1 if it is inverted. The constants are 0 and 1."""


class Symbols:
    """Nets with equal literals are equal. Symbols below `nets` stand for those nets themselves."""

    def __init__(self, nets: int) -> None:
        self._nets = nets
        self._gates: dict[tuple[tuple[int, ...], int], int] = {}
        self._supports: list[int] = []

    def propagate(self, cells: Iterable[Cell], fixed: dict[int, Literal]) -> list[Literal]:
        """Return the literal of each net. An input or register that is not `fixed` is free."""
        values = [fixed.get(net, 2 * net) for net in range(self._nets)]
        values[ZERO], values[ONE] = 0, 1
        for cell in cells:
            values[cell.output] = self.gate(cell.truth, [values[net] for net in cell.inputs])
        return values

    def gate(self, truth: int, operands: Sequence[Literal]) -> Literal:
        symbols = sorted({0, *(operand >> 1 for operand in operands)})
        local = tuple(2 * symbols.index(operand >> 1) + (operand & 1) for operand in operands)
        kept, table, inverted = _reduced(truth, local)
        used = tuple(symbols[index] for index in kept)
        if len(used) < 2:
            return 2 * sum(used) + inverted
        if (used, table) not in self._gates:
            self._gates[used, table] = self._nets + len(self._supports)
            self._supports.append(union(self.support(2 * symbol) for symbol in used))
        return 2 * self._gates[used, table] + inverted

    def support(self, literal: Literal) -> int:
        """Return a mask with every free net that the literal may depend on."""
        symbol = literal >> 1
        return self._supports[symbol - self._nets] if symbol >= self._nets else 1 << symbol & ~1


def union(masks: Iterable[int]) -> int:
    joined = 0
    for mask in masks:
        joined |= mask
    return joined


def mask_of(nets: Iterable[int]) -> int:
    return union(1 << net for net in nets)


@lru_cache(maxsize=1 << 16)
def _reduced(truth: int, operands: tuple[Literal, ...]) -> tuple[tuple[int, ...], int, int]:
    """Return the symbols that matter, a table over them that is 0 at 0, and if it is inverted."""

    def value(point: int) -> int:
        bits = ((point >> (operand >> 1) ^ operand) & 1 for operand in operands)
        return truth >> sum(bit << position for position, bit in enumerate(bits)) & 1

    count = 1 + max(operands, default=0) // 2
    points = range(0, 1 << count, 2)
    kept = tuple(k for k in range(1, count) if any(value(p) != value(p ^ 1 << k) for p in points))
    table = [value(point) ^ value(0) for point in points if not point & ~mask_of(kept)]
    return kept, sum(bit << row for row, bit in enumerate(table)), value(0)
