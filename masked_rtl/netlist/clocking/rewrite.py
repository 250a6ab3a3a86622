"""Giving every flip-flop and latch the one plain clock, with the same values and the same probes.

A cycle has two halves. It begins at the rising edge, or at the falling one if no flip-flop uses
the other, and the inputs change just after that. docs/reference/netlists.md has the rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sharesmith._masked_rtl.netlist.clocking.tree import (
    ClockTree,
    Pulse,
    fan_in,
    fan_out,
    find_tree,
    trace,
)
from sharesmith._masked_rtl.netlist.draft import Draft
from sharesmith._masked_rtl.netlist.gates import (
    ENABLE,
    HOLD,
    LATCH,
    ONE,
    Cell,
    ClockGate,
    FlipFlop,
)
from sharesmith._masked_rtl.netlist.graph import reached

_SAME, _INVERSE, _BOTH = 0b10, 0b01, 0b1000
_MUX = {0: 0b10101100, 1: 0b11001010}
"""A multiplexer, by the level at which its third input selects the second."""


@dataclass(frozen=True)
class Clocking:
    """The fields of a `Netlist` that say what was rewritten."""

    clock: str | None = None
    steps: int = 1
    gates: tuple[ClockGate, ...] = ()
    late_enables: tuple[int, ...] = ()


def rewrite_clocking(draft: Draft) -> Clocking:
    """Leave the draft with no latch, and with flip-flops that load at the end of every step."""
    tree = find_tree(draft)
    clocking = _Rewriter(draft, tree).rewrite() if tree else Clocking()
    for q, latch in draft.latches.items():
        control, kept = draft.controls[q], draft.new_net()
        draft.flip_flops[kept] = FlipFlop(control.shown, kept, latch.initial, latch.area, LATCH)
        draft.cells[q] = Cell(LATCH, (kept, latch.d, control.clock), q, _MUX[control.level])
        _name_like(draft, kept, control.shown)
    if draft.latches or clocking.gates or clocking.steps > 1:
        draft.sort_cells("A latch does not break one: put a flip-flop in it.")
    return clocking


def _name_like(draft: Draft, net: int, other: int) -> None:
    for labels in (draft.names, draft.sources):
        if other in labels:
            labels[net] = labels[other]


class _Rewriter:
    def __init__(self, draft: Draft, tree: ClockTree) -> None:
        self.draft, self.tree = draft, tree
        self.root = tree.port.nets[0]
        self.free = {net for net, pulse in tree.pulses.items() if pulse and not pulse.gates}
        # The level of the clock from the edge on at which each flip-flop loads.
        self.edges = {q: self.level(q) for q in draft.flip_flops}
        self.first = max(self.edges.values())
        self.late: dict[int, None] = {}
        self.enables: dict[int, int] = {}

    def pulse(self, q: int) -> Pulse:
        pulse = self.tree.pulses[self.draft.controls[q].clock]
        assert pulse is not None
        return pulse

    def level(self, q: int) -> int:
        return self.draft.controls[q].level ^ self.pulse(q).is_inverted

    def rewrite(self) -> Clocking:
        draft = self.draft
        self.refuse_clock_as_data()
        behind: dict[int, list[int]] = defaultdict(list)
        for q in draft.flip_flops:
            if passed := self.pulse(q).gates:
                behind[passed[-1].output].append(q)
        for clocked in behind.values():
            for q in {self.edges[q]: q for q in reversed(clocked)}.values():
                self.require_whole_pulses(q)
        timed = [q for q in draft.latches if draft.controls[q].clock in self.tree.pulses]
        is_whole = len(set(self.edges.values())) == 1 and self.gate_latches.issuperset(timed)
        # When it matters, such a latch shows what its input has settled to in that cycle.
        through = {q: draft.latches[q].d for q in timed if is_whole}
        enables = [self.enable(self.pulse(qs[0]).gates, through) for qs in behind.values()]
        has_gated_latch = any(self.pulse(q).gates for q in through)
        area = 0.0
        if not is_whole:
            self.take_two_steps()
        elif behind or timed:
            for enable, clocked in zip(enables, behind.values(), strict=True):
                self.hold(clocked, enable)
            area = self.remove_gates(timed)
        gates = []
        for net, qs in zip(enables, behind.values(), strict=True):
            is_nested = len(self.pulse(qs[0]).gates) > 1
            gates.append(
                ClockGate(net, tuple(qs), area / len(behind), is_nested and has_gated_latch)
            )
        return Clocking(self.tree.port.name, 2 - is_whole, tuple(gates), tuple(self.late))

    def refuse_clock_as_data(self) -> None:
        draft, pulses = self.draft, self.tree.pulses
        readers = [q for q, part in (draft.flip_flops | draft.latches).items() if part.d in pulses]
        if derived := pulses.keys() - self.free:
            pins = (draft.controls[q].clock for q in (*draft.flip_flops, *draft.latches))
            used = fan_in(draft.cells, pins)
            readers += [net for net, _ in draft.port_nets("output") if net in derived]
            readers += [net for net in sorted(derived) if trace(draft.cells, net)[0] not in used]
        if readers:
            raise draft.error(readers[0], "reads the clock as data. Use the clock only to clock.")

    @cached_property
    def gate_latches(self) -> set[int]:
        """The latches that open in one half of a cycle, and that only clock gates read.

        One on a gated clock may also stay open while that rests, if the gates that read it do too.
        Logic that nothing reads can still be probed, so it counts as a reader, but for buffers.
        """
        draft, pulses = self.draft, self.tree.pulses
        read = {part.d for part in (*draft.flip_flops.values(), *draft.latches.values())}
        read.update(net for net, _ in draft.port_nets("output"))
        read.update(draft.controls[q].clock for q in draft.latches)
        readers = defaultdict(list)
        for net, reader in draft.reads() if draft.latches else ():
            if net not in pulses and reader in draft.cells:
                readers[net].append(reader)
        enabling = fan_in(draft.cells, pulses)

        def only_enables(q: int, own: Pulse) -> bool:
            after = reached([q], readers)
            fed = (pulses[net] for net in after if net in pulses)
            return (
                (not own.gates or self.level(q) == own.rest)
                and all(pulse and pulse.gates[: len(own.gates)] == own.gates for pulse in fed)
                and all(net in pulses or net not in read for net in after)
                and all(net in enabling or trace(draft.cells, net)[0] in enabling for net in after)
            )

        clocks = {q: pulses.get(draft.controls[q].clock) for q in draft.latches}
        return {q for q, pulse in clocks.items() if pulse and only_enables(q, pulse)}

    @cached_property
    def changing(self) -> list[set[int]]:
        """For each level of the clock, the nets that can change or glitch while it is there."""
        draft = self.draft
        starts: list[list[int]] = [[self.root], [self.root]]
        starts[self.first] += (net for net, _ in draft.port_nets("input"))
        for q, level in self.edges.items():
            starts[level].append(q)
        readers = defaultdict(list)
        for net, cell in draft.cells.items():
            for operand in cell.inputs:
                readers[operand].append(net)
        for q, latch in draft.latches.items():
            if (gate := draft.controls[q].clock) in self.free or q in self.gate_latches:
                starts[self.level(q)].append(q)
            else:
                readers[gate].append(q)
                readers[latch.d].append(q)
        return [reached(nets, readers) for nets in starts]

    def require_whole_pulses(self, q: int) -> None:
        """An enable may change only while the clock itself holds its gate shut.

        One that comes straight from a flip-flop cannot glitch. If it only falls, it cuts a pulse
        short, after the edge that began it. If it rises, it gives an edge of its own.
        """
        draft, pulse = self.draft, self.pulse(q)
        passing = int(not pulse.rest)
        for gate in pulse.gates:
            moving = [net for net in gate.inputs if net in self.changing[passing]]
            if not moving:
                continue
            registers = {draft.controls[source].shown: source for source in draft.flip_flops}
            start, is_inverted = trace(draft.cells, moving[0])
            if start not in registers or gate.inputs[1:] or self.edges[q] != passing:
                name = draft.names.get(moving[0]) or draft.names.get(start, "its enable")
                open_at, shut_at = ("low", "high")[passing], ("high", "low")[passing]
                raise draft.error(
                    q,
                    f"has a gated clock, and {name} can change or glitch while "
                    f"{self.tree.port.name} is {open_at} and the gate is open, which would clock "
                    f"it again. Pass the enable through a latch that is open while the clock is "
                    f"{shut_at}.",
                )
            forced = draft.controls[registers[start]].resets.values()
            if self.edges[registers[start]] == passing or any(
                gate.truth >> (value ^ is_inverted) & 1 for value in forced
            ):
                self.late[start] = None

    def add(self, kind: str, inputs: tuple[int, ...], truth: int, like: int) -> int:
        if truth == _SAME and len(inputs) == 1:
            return inputs[0]
        net = self.draft.new_net()
        self.draft.cells[net] = Cell(kind, inputs, net, truth)
        if kind == ENABLE:
            _name_like(self.draft, net, like)
        elif like in self.draft.sources:
            self.draft.sources[net] = self.draft.sources[like]
        return net

    def enable(self, gates: Iterable[Cell], through: dict[int, int]) -> int:
        """Return the net that says whether a pulse gets through. Its cone is the real gate's."""
        net = ONE
        for gate in gates:
            if gate.output not in self.enables:
                inputs, truth = gate.inputs, gate.truth
                if truth in (_SAME, _INVERSE) and len(inputs) == 1:
                    start, is_inverted = trace(self.draft.cells, inputs[0])
                    inputs, truth = (through.get(start, start),), truth ^ 0b11 * is_inverted
                own = self.add(ENABLE, inputs, truth, gate.output)
                both = own if net == ONE else self.add(ENABLE, (net, own), _BOTH, gate.output)
                self.enables[gate.output] = both
            net = self.enables[gate.output]
        return net

    def hold(self, clocked: Iterable[int], enable: int) -> None:
        draft = self.draft
        for q in clocked if enable != ONE else ():
            inputs = draft.controls[q].shown, draft.flip_flops[q].d, enable
            draft.flip_flops[q] = replace(draft.flip_flops[q], d=self.add(HOLD, inputs, _MUX[1], q))

    def remove_gates(self, latches: list[int]) -> float:
        """Take out the gated clocks, and the latches with their buffers. Return their area."""
        draft = self.draft
        area = sum(draft.cells.pop(net).area for net in self.tree.pulses if net not in self.free)
        like = next((f for q, f in draft.flip_flops.items() if self.pulse(q).gates), FlipFlop(0, 0))
        behind = fan_out(draft.cells, latches)
        spare = {net for net in behind if trace(draft.cells, net)[0] in draft.latches}
        for q in latches:
            latch = draft.latches.pop(q)
            draft.cells[q] = Cell(ENABLE, (latch.d,), q, _SAME)
            area += latch.area or like.area
        spare -= fan_in(draft.cells, (net for net, reader in draft.reads() if reader not in spare))
        return area + sum(draft.cells.pop(net).area for net in sorted(spare))

    def take_two_steps(self) -> None:
        """Let a flip-flop that toggles stand for the clock, and load each other one at its edge."""
        draft = self.draft
        second = draft.new_net()
        levels = {1 - self.first: second, self.first: self.add(HOLD, (second,), _INVERSE, second)}
        groups: dict[tuple[int, int], list[int]] = defaultdict(list)
        for q, level in self.edges.items():
            groups[levels[1 - level], self.enable(self.pulse(q).gates, {})].append(q)
        for (before, enable), clocked in groups.items():
            is_due = before if enable == ONE else self.add(HOLD, (before, enable), _BOTH, enable)
            self.hold(clocked, is_due)
        draft.flip_flops[second] = FlipFlop(levels[self.first], second, 0, kind=HOLD)
        draft.names[second] = f"the second half of {self.tree.port.name}"
        for net in self.tree.pulses.keys() - {self.root}:
            cell = draft.cells[net]
            inputs = (levels[1] if operand == self.root else operand for operand in cell.inputs)
            draft.cells[net] = replace(cell, inputs=tuple(inputs))
        for q in draft.latches:
            if draft.controls[q].clock == self.root:
                draft.controls[q] = replace(draft.controls[q], clock=levels[1])
