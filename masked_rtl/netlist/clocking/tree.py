"""Which port is the clock, and what its buffers, inverters and gates make of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sharesmith._masked_rtl.netlist.draft import Draft
from sharesmith._masked_rtl.netlist.gates import ENABLE, ONE, ZERO, Cell, Port
from sharesmith._masked_rtl.netlist.graph import reached

_CLOCK_NAME = re.compile("(clk|clock)(_i)?", re.IGNORECASE)
_DERIVED = (
    "has a gated or derived clock that cannot be modelled. Clock it from a one-bit port, through "
    "buffers, inverters and clock gates that all stop it at the same level."
)


@dataclass(frozen=True)
class Pulse:
    """A net that follows the clock while all its `gates` are enabled.

    Otherwise it stays as it is when the clock is at the level `rest`. Each gate is given as the
    cell that computes its enable, from the other inputs of the real gate.
    """

    is_inverted: bool = False
    rest: int | None = None
    gates: tuple[Cell, ...] = ()


@dataclass(frozen=True)
class ClockTree:
    """`pulses` has each net that gates compute from the clock, with None if it is no pulse."""

    port: Port
    pulses: Mapping[int, Pulse | None]


def find_tree(draft: Draft) -> ClockTree | None:
    """Return the one clock of all flip-flops, or None if there are none."""
    pins = {net: port for net, port in draft.port_nets("input") if len(port.nets) == 1}
    clocked = {draft.controls[q].clock: q for q in reversed(draft.flip_flops)}
    if not clocked:
        return None
    starts = {trace(draft.cells, net)[0]: q for net, q in clocked.items()}
    roots = sorted(starts.keys() & pins, key=lambda net: starts[net])
    if roots[1:]:
        raise draft.error(starts[roots[1]], "has another clock than other registers. Use one.")
    roots = roots or sorted(fan_in(draft.cells, clocked) & pins.keys())
    marked = [net for net in roots if pins[net].attributes.get("SILVER") == "clock"]
    named = [net for net in roots if _CLOCK_NAME.fullmatch(pins[net].name)]
    trees = [ClockTree(pins[net], _pulses(draft.cells, net)) for net in marked or named or roots]
    fitting = [tree for tree in trees if all(map(tree.pulses.get, clocked))]
    if not fitting:
        lost = (q for net, q in clocked.items() if not (trees and trees[0].pulses.get(net)))
        raise draft.error(next(lost), _DERIVED)
    tree, *others = fitting
    if others:
        raise draft.error(
            next(iter(draft.flip_flops)),
            f"has a gated clock, and both {tree.port.name} and {others[0].port.name} could be the "
            'clock. Mark that port with (* SILVER = "clock" *).',
        )
    return tree


def fan_in(cells: Mapping[int, Cell], nets: Iterable[int]) -> set[int]:
    return reached(nets, {net: cell.inputs for net, cell in cells.items()})


def fan_out(cells: Mapping[int, Cell], nets: Iterable[int]) -> set[int]:
    """Return some nets and all that gates compute from them. The cells are in order."""
    found = set(nets)
    for net, cell in cells.items():
        if not found.isdisjoint(cell.inputs):
            found.add(net)
    return found


def trace(cells: Mapping[int, Cell], net: int) -> tuple[int, bool]:
    """Follow buffers and inverters back; return where they start, and whether they invert."""
    inverted = False
    while (cell := cells.get(net)) and len(free := _signals(cell)) == 1:
        truth = _table(cell, free, {})
        if truth not in (0b01, 0b10):
            break
        net, inverted = free[0], inverted ^ (truth == 0b01)
    return net, inverted


def _signals(cell: Cell) -> list[int]:
    return [net for net in dict.fromkeys(cell.inputs) if net not in (ZERO, ONE)]


def _table(cell: Cell, free: Sequence[int], fixed: Mapping[int, int]) -> int:
    """Return a cell's truth table over some of its inputs, with the others fixed."""
    truth = 0
    for row in range(1 << len(free)):
        values = {ZERO: 0, ONE: 1, **fixed} | {net: row >> k & 1 for k, net in enumerate(free)}
        whole = sum(values[net] << k for k, net in enumerate(cell.inputs))
        truth |= (cell.truth >> whole & 1) << row
    return truth


def _pulses(cells: Mapping[int, Cell], root: int) -> dict[int, Pulse | None]:
    pulses: dict[int, Pulse | None] = {root: Pulse()}
    for net, cell in cells.items():
        if not pulses.keys().isdisjoint(cell.inputs):
            clock, *others = pulses.keys() & cell.inputs
            before = None if others else pulses[clock]
            pulses[net] = before and _through(cell, clock, before)
    return pulses


def _through(cell: Cell, clock: int, pulse: Pulse) -> Pulse | None:
    """A cell is a clock gate if one level of the clock fixes its output, as in an AND or an OR."""
    sides = [net for net in _signals(cell) if net != clock]
    tables = [_table(cell, sides, {clock: level}) for level in (0, 1)]
    ones = (1 << (1 << len(sides))) - 1
    for level, table in enumerate(tables):
        if table in (0, ones) and (enable := table ^ tables[1 - level]):
            after = replace(pulse, is_inverted=pulse.is_inverted ^ (table & 1 != level))
            if not sides:
                return after
            rest = level ^ pulse.is_inverted
            if pulse.rest in (None, rest):
                gate = Cell(ENABLE, tuple(sides), cell.output, enable)
                return replace(after, rest=rest, gates=(*pulse.gates, gate))
    return None
