"""Following a clock back through its buffers, and recognising the one gate that may stop it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell

Edge = tuple[int, bool]
"""A net, and whether it is seen inverted."""


@dataclass(frozen=True)
class Latch:
    """It follows `d` while `gate` is at `level`."""

    d: int
    gate: int
    level: int


def trace(cells: Mapping[int, Cell], net: int) -> Edge:
    """Follow buffers and inverters back; return where they start, and whether they invert."""
    inverted = False
    while (cell := cells.get(net)) and (edge := _repeated(cell)):
        net, inverted = edge[0], inverted ^ edge[1]
    return net, inverted


def with_repeaters(cells: Mapping[int, Cell], roots: Iterable[int]) -> set[int]:
    """Return some nets and all that buffers and inverters make of them. Cells are in order."""
    tree = set(roots)
    for net, cell in cells.items():
        if not tree.isdisjoint(cell.inputs) and _repeated(cell):
            tree.add(net)
    return tree


def _repeated(cell: Cell) -> Edge | None:
    """Return what a buffer or an inverter shows. A gate with its other inputs tied may be one."""
    free = [k for k, net in enumerate(cell.inputs) if net not in (ZERO, ONE)]
    if len(free) != 1:
        return None
    tied = sum(1 << k for k, net in enumerate(cell.inputs) if net == ONE)
    low, high = (cell.truth >> (tied | value << free[0]) & 1 for value in (0, 1))
    return (cell.inputs[free[0]], bool(low)) if low != high else None


def match_clock_gate(
    cells: Mapping[int, Cell], latches: Mapping[int, Latch], gated: Edge
) -> tuple[int, int] | None:
    """If `gated` is a clock AND a latch that is open while it is low, return those two nets.

    Only then does it pulse once, with no glitch, at each rising edge where the latch's input is 1.
    """
    cell = cells.get(gated[0])
    if cell is None or len(cell.inputs) != 2:
        return None
    first, second = (trace(cells, net) for net in cell.inputs)
    both_high = (not first[1]) + 2 * (not second[1])
    if cell.truth ^ (0b1111 * gated[1]) != 1 << both_high:
        return None
    for clock, held in ((first[0], second[0]), (second[0], first[0])):
        latch = latches.get(held)
        if latch and trace(cells, latch.gate) == (clock, bool(latch.level)):
            return clock, held
    return None
