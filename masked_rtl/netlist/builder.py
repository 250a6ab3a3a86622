"""A netlist as it is being read, and the checks that make it safe to reason about."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.clocking.rewrite import Clocking, rewrite_clocking
from sharesmith._masked_rtl.netlist.clocking.tree import trace
from sharesmith._masked_rtl.netlist.draft import UNDEFINED, Control, Draft
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, FlipFlop, Netlist, Port


class NetlistBuilder(Draft):
    """Takes ports, cells and flip-flops in any order. Logic that nothing reads is kept."""

    def __init__(self, top: str, nets: int, place: str) -> None:
        super().__init__(top, nets, place)
        self._muxes: set[int] = set()
        self._aliases: dict[int, int] = {}

    def add_port(self, port: Port) -> None:
        self.ports[port.name] = port
        if port.direction == "input":
            for net in port.nets:
                self._drive(net, port.source)

    def add_cell(self, cell: Cell, source: str, *, is_mux: bool = False) -> None:
        """Add a gate. A multiplexer reads its two values, then its select."""
        self._drive(cell.output, source)
        self.cells[cell.output] = cell
        if is_mux:
            self._muxes.add(cell.output)

    def add_storage(self, part: FlipFlop, control: Control, source: str, *, is_latch: bool) -> None:
        self._drive(part.q, source)
        (self.latches if is_latch else self.flip_flops)[part.q] = part
        self.controls[part.q] = control

    def tie_constants(self) -> dict[int, int]:
        """Make the gates so far read `ZERO` and `ONE` for constant nets, and return those nets."""
        values = _constant_nets(self.cells.values())
        for net, cell in self.cells.items():
            if any(operand > ONE and operand in values for operand in cell.inputs):
                self.cells[net] = replace(cell, inputs=tuple(values.get(n, n) for n in cell.inputs))
        return values

    def finish(self) -> Netlist:
        """Check the whole, put the cells in order, and number the nets with no gap."""
        self.sort_cells()
        self._resolve_dont_cares()
        self._tidy_latches()
        self._check_drivers()
        self._drop_undefined()
        self._check_resets()
        return self._renumbered(rewrite_clocking(self))

    def _drive(self, net: int, source: str) -> None:
        if net in self.driven:
            raise self.error(net, "has more than one driver. Assign it in one place.", source)
        self.driven.add(net)
        if source:
            self.sources[net] = source

    def _resolve_dont_cares(self) -> None:
        """Give a multiplexer that has x on one side the value of the other, as synthesis may.

        A source in which that side can be selected is refused afterwards.
        It may also keep the select, so the gate still reads that, unless it only feeds a latch.
        """
        before_latches = {latch.d for latch in self.latches.values()}
        for net in reversed(self.cells):
            if net in before_latches and net in self._muxes:
                before_latches.update(self.cells[net].inputs[:2])
        for net, cell in list(self.cells.items()):
            inputs = self._resolved(cell.inputs)
            if net in self._muxes and UNDEFINED in inputs[:2]:
                other = inputs[inputs[0] == UNDEFINED]
                if other != UNDEFINED and net not in before_latches:
                    self.cells[net] = replace(cell, inputs=(other, other, inputs[2]))
                    continue
                self._aliases[net] = other
                if net in self.names and other > ONE:
                    self.names.setdefault(other, self.names[net])
                del self.cells[net]
            elif inputs != cell.inputs:
                self.cells[net] = replace(cell, inputs=inputs)
        for parts in (self.flip_flops, self.latches):
            for q, part in parts.items():
                if part.d in self._aliases:
                    parts[q] = replace(part, d=self._aliases[part.d])
        for name, port in self.ports.items():
            self.ports[name] = replace(port, nets=self._resolved(port.nets))

    def _resolved(self, nets: Iterable[int]) -> tuple[int, ...]:
        return tuple(self._aliases.get(net, net) for net in nets)

    def _tidy_latches(self) -> None:
        """Drop the unread latch that a loop counter in a branch leaves behind.

        Drop too the multiplexer with two equal sides that Yosys puts in front of a latch.
        """
        if not self.latches:
            return
        read = Counter(net for net, _ in (*self.reads(), *self.port_nets("output")))
        read.update(control.clock for control in self.controls.values())
        counts = {ZERO, ONE, UNDEFINED}
        for net, cell in self.cells.items():
            if net in self._muxes and counts.issuperset(cell.inputs[:2]):
                counts.add(net)
        for q, latch in list(self.latches.items()):
            if not read[q] and latch.d in counts:
                del self.latches[q]
            elif latch.d in self._muxes and read[latch.d] == 1:
                first, second, _ = self.cells[latch.d].inputs
                if first == second:
                    del self.cells[latch.d]
                    self.latches[q] = replace(latch, d=first)

    def _reads(self) -> Iterator[tuple[int, int]]:
        """The gate of a latch, unlike a clock, becomes the input of a cell."""
        yield from self.reads()
        yield from ((self.controls[q].clock, q) for q in self.latches)

    def _check_drivers(self) -> None:
        advice = "is read, but nothing drives it. Assign it, or correct its spelling."
        for net, reader in self._reads():
            if net not in self.driven:
                raise self.error(net, advice, self.sources.get(reader, ""))
        for net, port in self.port_nets("output"):
            if net not in self.driven:
                raise self.error(net, advice, port.source)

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
        for net, port in self.port_nets("output"):
            if net == UNDEFINED or net in origin:
                place = self.sources.get(origin.get(net, net), port.source)
                raise _undefined_error(place, f"reaches the output {port.name}")
        silent = {ZERO, ONE, UNDEFINED, *origin}
        for net, cell in self.cells.items():
            if net not in origin and silent.issuperset(cell.inputs):
                silent.add(net)
            elif net in origin and not silent.issuperset(cell.inputs):
                signal = self.names.get(min(set(cell.inputs) - silent), "a signal")
                place = self.sources.get(origin[net]) or self.sources.get(net, self.place)
                raise _undefined_error(place, f"meets {signal} in a gate")
        for q, latch in self.latches.items():
            if q in origin and latch.d not in silent:
                raise _undefined_error(self.sources.get(q, self.place), "opens a latch")
        for net in origin:
            self.cells.pop(net, None)
            self.flip_flops.pop(net, None)
            self.latches.pop(net, None)

    def _check_resets(self) -> None:
        for q in (*self.flip_flops, *self.latches):
            for reset in self.controls[q].resets:
                net = trace(self.cells, reset)[0]
                if net in self.latches or (net in self.cells and self.cells[net].inputs):
                    raise self.error(
                        q,
                        "has an asynchronous reset that comes from logic, where a glitch would "
                        "change the state. Drive it from a port or a register.",
                    )

    def _renumbered(self, clocking: Clocking) -> Netlist:
        inputs = (port for port in self.ports.values() if port.direction == "input")
        order = [ZERO, ONE, *(n for port in inputs for n in port.nets)]
        new = {net: i for i, net in enumerate([*order, *self.flip_flops, *self.cells])}
        return Netlist(
            top=self.top,
            nets=len(new),
            ports={
                name: replace(port, nets=tuple(new[net] for net in port.nets))
                for name, port in self.ports.items()
            },
            cells=tuple(
                Cell(c.kind, tuple(new[net] for net in c.inputs), new[c.output], c.truth, c.area)
                for c in self.cells.values()
            ),
            flip_flops=tuple(
                replace(
                    f,
                    d=new[f.d],
                    q=new[f.q],
                    pins=tuple((pin, new[net]) for pin, net in f.pins if net in new),
                )
                for f in self.flip_flops.values()
            ),
            clock=clocking.clock,
            names={new[net]: name for net, name in self.names.items() if net in new},
            sources={new[net]: place for net, place in self.sources.items() if net in new},
            source=self.place,
            clock_gates=tuple(
                replace(g, enable=new[g.enable], clocked=tuple(new[q] for q in g.clocked))
                for g in clocking.gates
            ),
            steps=clocking.steps,
            late_enables=tuple(new[net] for net in clocking.late_enables),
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
