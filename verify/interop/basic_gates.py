"""Rewriting any gate with the seven that SILVER and PROLEAD both know."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

GATES = {
    "not": (1, 0b01),
    "and": (2, 0b1000),
    "nand": (2, 0b0111),
    "or": (2, 0b1110),
    "nor": (2, 0b0001),
    "xor": (2, 0b0110),
    "xnor": (2, 0b1001),
}
"""Each gate's number of operands and its truth table."""
Wire = TypeVar("Wire")
GATE_NAMES = {shape: name for name, shape in GATES.items()}


def lower_gate(
    truth: int,
    operands: Sequence[Wire],
    gate: Callable[[str, Sequence[Wire]], Wire],
    constant: Callable[[int], Wire],
) -> Wire:
    """Build a truth table through `gate(name, operands)`, and return its output."""

    def build(table: list[int], wires: list[Wire]) -> Wire:
        if len(set(table)) == 1:
            return constant(table[0])
        if table == [0, 1]:
            return wires[0]
        shape = len(wires), sum(bit << row for row, bit in enumerate(table))
        if shape in GATE_NAMES:
            return gate(GATE_NAMES[shape], wires)
        splits = [
            (wire, wires[:index] + wires[index + 1 :], *_cofactors(table, index))
            for index, wire in enumerate(wires)
        ]
        for wire, rest, low, high in splits:
            if low == high:
                return build(low, rest)
            if high == _inverted(low):
                return gate("xor", [wire, build(low, rest)])
        for wire, rest, low, high in splits:
            if len(set(low)) == 1:
                inner = build(_inverted(high) if low[0] else high, rest)
                return gate("nand" if low[0] else "and", [wire, inner])
            if len(set(high)) == 1:
                inner = build(low if high[0] else _inverted(low), rest)
                return gate("or" if high[0] else "nor", [wire, inner])
        wire, rest, low, high = splits[-1]
        if_zero = gate("and", [gate("not", [wire]), build(low, rest)])
        return gate("or", [if_zero, gate("and", [wire, build(high, rest)])])

    return build([truth >> row & 1 for row in range(1 << len(operands))], list(operands))


def _cofactors(table: list[int], index: int) -> tuple[list[int], list[int]]:
    low = [bit for row, bit in enumerate(table) if not row >> index & 1]
    return low, [bit for row, bit in enumerate(table) if row >> index & 1]


def _inverted(table: list[int]) -> list[int]:
    return [1 - bit for bit in table]
