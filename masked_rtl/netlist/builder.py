"""A netlist as it is being read, and the checks that make it safe to reason about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.clocks import Latch, match_clock_gate, trace, with_repeaters
from sharesmith._masked_rtl.netlist.gates import (
    HOLD,
    ONE,
    ZERO,
    Cell,
    ClockGate,
    FlipFlop,
    Netlist,
    Port,
)

UNDEFINED = -1
"""The net of an x value, or of a pin that is not connected."""
_SECOND_IF_THIRD = 0b11001010


class NetlistBuilder:
    """Takes ports, cells and flip-flops in any order. Logic that nothing reads is kept."""

    def __init__(self, top: str, nets: int, place: str) -> None:
        self.top = top
        self.place = place
        self.names: dict[int, str] = {}
        self.sources: dict[int, str] = {}
        self._nets = nets
        self._driven = {ZERO, ONE, UNDEFINED}
        self._ports: dict[str, Port] = {}
        self._cells: dict[int, Cell] = {}
        self._muxes: set[int] = set()
        self._latches: dict[int, Latch] = {}
        self._clock_gates: list[ClockGate] = []
        self._flip_flops: dict[int, FlipFlop] = {}
        self._clocks: dict[int, int] = {}
        self._resets: dict[int, Sequence[int]] = {}
        self._aliases: dict[int, int] = {}

    def new_net(self) -> int:
        self._nets += 1
        return self._nets - 1

    def is_driven(self, net: int) -> bool:
        return net in self._driven

    def add_port(self, port: Port) -> None:
        self._ports[port.name] = port
        if port.direction == "input":
            for net in port.nets:
                self._drive(net, port.source)

    def add_cell(self, cell: Cell, source: str, *, is_mux: bool = False) -> None:
        """Add a gate. A multiplexer reads its two values, then its select."""
        self._drive(cell.output, source)
        self._cells[cell.output] = cell
        if is_mux:
            self._muxes.add(cell.output)

    def add_latch(self, latch: Latch, q: int, source: str) -> None:
        self._drive(q, source)
        self._latches[q] = latch

    def add_flip_flop(
        self, flip_flop: FlipFlop, clock: int, resets: Sequence[int], source: str
    ) -> None:
        self._drive(flip_flop.q, source)
        self._flip_flops[flip_flop.q] = flip_flop
        self._clocks[flip_flop.q] = clock
        self._resets[flip_flop.q] = resets

    def tie_constants(self) -> dict[int, int]:
        """Make the gates so far read `ZERO` and `ONE` for constant nets, and return those nets."""
        values = _constant_nets(self._cells.values())
        for net, cell in self._cells.items():
            if any(operand > ONE and operand in values for operand in cell.inputs):
                self._cells[net] = replace(
                    cell, inputs=tuple(values.get(n, n) for n in cell.inputs)
                )
        return values

    def finish(self) -> Netlist:
        """Check the whole, put the cells in order, and number the nets with no gap."""
        self._sort_cells()
        self._resolve_dont_cares()
        self._replace_clock_gates()
        self._check_latches()
        self._check_drivers()
        self._drop_undefined()
        self._check_resets()
        return self._renumbered(self._find_clock())

    def _error(self, net: int, message: str, place: str = "") -> InputError:
        name = self.names.get(net, "a wire")
        return InputError(f"{place or self.sources.get(net, self.place)}: {name} {message}")

    def _drive(self, net: int, source: str) -> None:
        if net in self._driven:
            raise self._error(net, "has more than one driver. Assign it in one place.", source)
        self._driven.add(net)
        if source:
            self.sources[net] = source

    def _sort_cells(self) -> None:
        ordered: dict[int, Cell] = {}
        for root in self._cells:
            if root in ordered:
                continue
            path: dict[int, Iterator[int]] = {root: iter(self._cells[root].inputs)}
            while path:
                net = next(reversed(path))
                operand = next(
                    (n for n in path[net] if n in self._cells and n not in ordered), None
                )
                if operand is None:
                    ordered[net] = self._cells[net]
                    del path[net]
                elif operand in path:
                    loop = list(path)[list(path).index(operand) :]
                    named = next((n for n in loop if n in self.names), operand)
                    raise self._error(named, "is in a combinational loop. Put a register in it.")
                else:
                    path[operand] = iter(self._cells[operand].inputs)
        self._cells = ordered

    def _resolve_dont_cares(self) -> None:
        """Give a multiplexer that has x on one side the value of the other, as synthesis may.

        A source in which that side can be selected is refused afterwards.
        It may also keep the select, so the gate still reads that, unless it only feeds a latch.
        """
        before_latches = {latch.d for latch in self._latches.values()}
        for net in reversed(self._cells):
            if net in before_latches and net in self._muxes:
                before_latches.update(self._cells[net].inputs[:2])
        for net, cell in list(self._cells.items()):
            inputs = self._resolved(cell.inputs)
            if net in self._muxes and UNDEFINED in inputs[:2]:
                other = inputs[inputs[0] == UNDEFINED]
                if other != UNDEFINED and net not in before_latches:
                    self._cells[net] = replace(cell, inputs=(other, other, inputs[2]))
                    continue
                self._aliases[net] = other
                if net in self.names and other > ONE:
                    self.names.setdefault(other, self.names[net])
                del self._cells[net]
            elif inputs != cell.inputs:
                self._cells[net] = replace(cell, inputs=inputs)
        for q, flip_flop in self._flip_flops.items():
            self._flip_flops[q] = replace(flip_flop, d=self._aliases.get(flip_flop.d, flip_flop.d))
        for name, port in self._ports.items():
            self._ports[name] = replace(port, nets=self._resolved(port.nets))

    def _resolved(self, nets: Iterable[int]) -> tuple[int, ...]:
        return tuple(self._aliases.get(net, net) for net in nets)

    def _reads(self) -> Iterator[tuple[int, int]]:
        """Yield each net that is read, with the net that its reader drives."""
        yield from ((net, out) for out, cell in self._cells.items() for net in cell.inputs)
        yield from ((flip_flop.d, q) for q, flip_flop in self._flip_flops.items())

    def _output_nets(self) -> Iterator[tuple[int, Port]]:
        outputs = (port for port in self._ports.values() if port.direction == "output")
        return ((net, port) for port in outputs for net in port.nets)

    def _replace_clock_gates(self) -> None:
        """Give enables to the flip-flops behind each clock gate, and take the gate away.

        A gate that anything else reads stays, so its latch is refused.
        """
        if not self._latches:
            return
        behind: dict[tuple[int, int], list[int]] = defaultdict(list)
        for q, clock in self._clocks.items():
            if gate := match_clock_gate(self._cells, self._latches, trace(self._cells, clock)):
                behind[gate].append(q)
        for (clock, held), clocked in behind.items():
            gates = {trace(self._cells, self._clocks[q])[0] for q in clocked}
            inside = with_repeaters(self._cells, {held, *gates})
            read = {net for net, reader in self._reads() if reader not in inside}
            read.update(net for net, _ in self._output_nets())
            read.update(net for resets in self._resets.values() for net in resets)
            others = (latch for q, latch in self._latches.items() if q != held)
            read.update(net for latch in others for net in (latch.d, latch.gate))
            read.update(self._clocks[q] for q in self._clocks.keys() - clocked)
            if not inside.isdisjoint(read | set(self._resolved([self._latches[held].d]))):
                continue
            enable = self._enable(self._latches.pop(held), read)
            area = sum(self._cells.pop(net).area for net in sorted(inside - {held}))
            area += self._flip_flops[clocked[0]].area
            self._clock_gates.append(ClockGate(enable, tuple(clocked), area))
            for q in clocked:
                if self._resets[q]:
                    raise self._error(
                        q, "has a gated clock and an asynchronous reset. Use a synchronous reset."
                    )
                flip_flop, net = self._flip_flops[q], self.new_net()
                hold = Cell(HOLD, (q, flip_flop.d, enable), net, _SECOND_IF_THIRD)
                self.add_cell(hold, self.sources.get(q, ""))
                self._flip_flops[q], self._clocks[q] = replace(flip_flop, d=net), clock

    def _enable(self, latch: Latch, read: set[int]) -> int:
        """Return a latch's input. Yosys puts a multiplexer with two equal sides in front of it."""
        (net,) = self._resolved([latch.d])
        if net in self._muxes and net not in read and len(set(self._cells[net].inputs[:2])) == 1:
            return self._cells.pop(net).inputs[0]
        return net

    def _check_latches(self) -> None:
        """Refuse a latch, except the unread one that a loop counter in a branch leaves behind."""
        read = {net for net, _ in self._reads()} | {net for net, _ in self._output_nets()}
        read |= set(self._clocks.values())
        counts = {ZERO, ONE, UNDEFINED}
        for net, cell in self._cells.items():
            if net in self._muxes and counts.issuperset(cell.inputs[:2]):
                counts.add(net)
        for q, latch in self._latches.items():
            if q in read or self._aliases.get(latch.d, latch.d) not in counts:
                raise self._error(
                    q, "is a latch. Assign it on every path, or make it a clocked register."
                )

    def _check_drivers(self) -> None:
        advice = "is read, but nothing drives it. Assign it, or correct its spelling."
        for net, reader in self._reads():
            if net not in self._driven:
                raise self._error(net, advice, self.sources.get(reader, ""))
        for net, port in self._output_nets():
            if net not in self._driven:
                raise self._error(net, advice, port.source)

    def _drop_undefined(self) -> None:
        """Refuse an x that meets a signal or reaches an output.

        What reads nothing but x and constants holds no signal, like a spare cell, and is left out.
        """
        readers = defaultdict(list)
        if any(net == UNDEFINED for net, _ in self._reads()):
            for net, reader in self._reads():
                readers[net].append(reader)
        origin = {reader: reader for reader in readers[UNDEFINED]}
        pending = list(origin)
        while pending:
            net = pending.pop()
            fresh = [reader for reader in readers[net] if reader not in origin]
            origin.update(dict.fromkeys(fresh, origin[net]))
            pending += fresh
        for net, port in self._output_nets():
            if net == UNDEFINED or net in origin:
                place = self.sources.get(origin.get(net, net), port.source)
                raise _undefined_error(place, f"reaches the output {port.name}")
        silent = {ZERO, ONE, UNDEFINED, *origin}
        for net, cell in self._cells.items():
            if net not in origin and silent.issuperset(cell.inputs):
                silent.add(net)
            elif net in origin and not silent.issuperset(cell.inputs):
                signal = self.names.get(min(set(cell.inputs) - silent), "a signal")
                place = self.sources.get(origin[net]) or self.sources.get(net, self.place)
                raise _undefined_error(place, f"meets {signal} in a gate")
        for net in origin:
            self._cells.pop(net, None)
            self._flip_flops.pop(net, None)

    def _check_resets(self) -> None:
        for q in self._flip_flops:
            for reset in self._resets[q]:
                start = self._cells.get(trace(self._cells, reset)[0])
                if start and start.inputs:
                    raise self._error(
                        q,
                        "has an asynchronous reset that comes from logic, where a glitch would "
                        "change the state. Drive it from a port or a register.",
                    )

    def _find_clock(self) -> str | None:
        pins = {
            port.nets[0]: port.name
            for port in self._ports.values()
            if port.direction == "input" and len(port.nets) == 1
        }
        first = None
        for q in self._flip_flops:
            edge = trace(self._cells, self._clocks[q])
            if edge[0] not in pins:
                raise self._error(
                    q, "has a gated or derived clock. Clock it from a one-bit port, with an enable."
                )
            first = first or edge
            if edge != first:
                raise self._error(
                    q, "has another clock or edge than other registers. Use one edge of one clock."
                )
        if first is None:
            return None
        tree = with_repeaters(self._cells, [first[0]])
        for net, reader in self._reads():
            if net in tree and reader not in tree:
                raise self._error(reader, "reads the clock as data. Use the clock only to clock.")
        return pins[first[0]]

    def _renumbered(self, clock: str | None) -> Netlist:
        inputs = (port for port in self._ports.values() if port.direction == "input")
        order = [ZERO, ONE, *(n for port in inputs for n in port.nets)]
        new = {net: i for i, net in enumerate([*order, *self._flip_flops, *self._cells])}
        return Netlist(
            top=self.top,
            nets=len(new),
            ports={
                name: replace(port, nets=tuple(new[net] for net in port.nets))
                for name, port in self._ports.items()
            },
            cells=tuple(
                Cell(c.kind, tuple(new[net] for net in c.inputs), new[c.output], c.truth, c.area)
                for c in self._cells.values()
            ),
            flip_flops=tuple(
                replace(
                    f,
                    d=new[f.d],
                    q=new[f.q],
                    pins=tuple((pin, new[net]) for pin, net in f.pins if net in new),
                )
                for f in self._flip_flops.values()
            ),
            clock=clock,
            names={new[net]: name for net, name in self.names.items() if net in new},
            sources={new[net]: place for net, place in self.sources.items() if net in new},
            source=self.place,
            clock_gates=tuple(
                ClockGate(new[g.enable], tuple(new[q] for q in g.clocked if q in new), g.area)
                for g in self._clock_gates
                if g.enable in new
            ),
        )


def _constant_nets(cells: Collection[Cell]) -> dict[int, int]:
    """Find tie cells, and gates that read only such nets. One that reads a signal may glitch."""
    values = {ZERO: ZERO, ONE: ONE}
    pending = [cell for cell in cells if all(net in values for net in cell.inputs)]
    readers = defaultdict(list)
    for cell in cells if pending else ():
        for net in cell.inputs:
            readers[net].append(cell)
    while pending:
        cell = pending.pop()
        if cell.output not in values and all(net in values for net in cell.inputs):
            row = sum(values[net] << k for k, net in enumerate(cell.inputs))
            values[cell.output] = cell.truth >> row & 1
            pending += readers[cell.output]
    return values


def _undefined_error(place: str, effect: str) -> InputError:
    return InputError(
        f"{place}: an undefined value (x, an index out of range, or an open pin) {effect}. "
        "Give it a value."
    )
