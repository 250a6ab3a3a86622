"""A mapped netlist as it would be built: real cells only, and buffers on heavy wires.

A buffer repeats one wire, so none can bring two shares together.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import ceil, inf

import numpy as np

from sharesmith._masked_rtl.netlist.area import smallest_nand
from sharesmith._masked_rtl.netlist.gates import HOLD, ONE, Cell, FlipFlop, Netlist
from sharesmith._masked_rtl.physical.tables import FALL, RISE, Floats, Library, UnmeasurableError

GATE_FAN_OUT, BUFFER_FAN_OUT = 12, 32
"""The most that a gate and a buffer drive, in inputs of the smallest NAND."""
MAX_INPUTS = 6
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Buffer:
    """The library's buffer with the least area times delay at `limit`, its heaviest load.

    `slew` is its output's at that load. Inputs and the clock arrive with it.
    """

    kind: str
    pin: str
    output: str
    limit: float
    slew: float

    def needed(self, load: float, pins: int) -> int:
        """How many drive a load. Each takes two pins or more, so that a tree comes to an end."""
        return min(ceil(load / self.limit - _ROUNDING), pins // 2)


@dataclass
class Part:
    """A cell, with the net at each pin. A flip-flop's clock pin is left out."""

    kind: str
    inputs: dict[str, int]
    outputs: dict[str, int]
    truth: int = 0


@dataclass(frozen=True)
class Buffered:
    """The netlist's nets keep their numbers. Each gate comes after those that it reads.

    `flip_flops` and `storage` are the same flip-flops, as they behave and as they are wired. The
    last ones stand for the latches of the clock gates. `loads` is by net.
    """

    netlist: Netlist
    library: Library
    buffer: Buffer
    gates: list[Part]
    flip_flops: list[FlipFlop]
    storage: list[Part]
    loads: Floats

    def nets(self, direction: str) -> list[int]:
        """The nets of the input or output ports, without the clock."""
        ports = (port for port in self.netlist.ports.values() if port.name != self.netlist.clock)
        return [net for port in ports if port.direction == direction for net in port.nets]


def clock_pin(library: Library, kind: str) -> str:
    storage = library.cells[kind].storage
    assert storage is not None
    return storage.clock.variables[0]


def add_buffers(netlist: Netlist, library: Library, *, as_written: bool = False) -> Buffered:
    """A netlist that must stay `as_written` only has its loads added up."""
    nand = smallest_nand(library.files)
    unit = library.capacitance(nand, next(iter(library.cells[nand].outputs.values())).variables[0])
    buffer = _choose_buffer(library, BUFFER_FAN_OUT * unit)
    heaviest = inf if as_written else (GATE_FAN_OUT + _ROUNDING) * unit
    gates = [part for cell in netlist.cells if (part := _gate(cell, library))]
    flip_flops, nets = list(netlist.flip_flops), netlist.nets
    storage = [_storage(flip_flop, library) for flip_flop in flip_flops]
    by_q = {flip_flop.q: part for flip_flop, part in zip(flip_flops, storage, strict=True)}
    for gate in netlist.clock_gates:
        like = by_q[gate.clocked[0]]
        flip_flops.append(FlipFlop(gate.enable, nets))
        inputs = {pin: gate.enable if net > ONE else net for pin, net in like.inputs.items()}
        storage.append(Part(like.kind, inputs, {next(iter(like.outputs)): nets}))
        nets += 1

    capacitance = cache(library.capacitance)
    sinks = defaultdict(list)
    for part in (*gates, *storage):
        for pin, net in part.inputs.items():
            sinks[net].append((capacitance(part.kind, pin), part, pin))
    loads = [0.0] * nets
    trees: dict[int, list[Part]] = defaultdict(list)
    for net, level in sinks.items():
        while net > ONE and len(level) > 1 and sum(s[0] for s in level) > heaviest:
            count = buffer.needed(sum(sink[0] for sink in level), len(level))
            ends = [len(level) * k // count for k in range(count + 1)]
            groups = [level[start:end] for start, end in pairwise(ends)]
            level = []
            for group in groups:
                repeater = Part(buffer.kind, {buffer.pin: net}, {buffer.output: len(loads)}, 0b10)
                for _, part, pin in group:
                    part.inputs[pin] = len(loads)
                loads.append(sum(sink[0] for sink in group))
                level.append((capacitance(buffer.kind, buffer.pin), repeater, buffer.pin))
                trees[net].insert(0, repeater)
        loads[net] = sum(sink[0] for sink in level)

    driven = []
    for part in gates:
        driven += [part, *trees.pop(next(iter(part.outputs.values())), ())]
    ordered = [repeater for tree in trees.values() for repeater in tree] + driven
    return Buffered(netlist, library, buffer, ordered, flip_flops, storage, np.array(loads))


def _gate(cell: Cell, library: Library) -> Part | None:
    """Return None for a cell that only models a stopped clock, or the inside of a flip-flop."""
    model = library.cells.get(cell.kind)
    if cell.kind == HOLD or (model and model.storage):
        return None
    if model is None or len(model.outputs) != 1 or len(cell.inputs) > MAX_INPUTS:
        raise UnmeasurableError(
            f"The design has a cell {cell.kind}. Delay and energy need gates of {library.name} "
            f"with one output and at most {MAX_INPUTS} inputs. Leave the mapping to Yosys."
        )
    ((output, formula),) = model.outputs.items()
    if len(cell.inputs) != len(formula.variables):
        raise UnmeasurableError(
            f"The design has a cell {cell.kind} with a signal on a pin that its function does not "
            "read, so the pin has no delay. Tie that pin to a constant."
        )
    inputs = dict(zip(formula.variables, cell.inputs, strict=True))
    return Part(cell.kind, inputs, {output: cell.output}, cell.truth)


def _storage(flip_flop: FlipFlop, library: Library) -> Part:
    model = library.cells.get(flip_flop.kind)
    if model is None:
        raise UnmeasurableError(f"{library.name} has no flip-flop like {flip_flop.kind}. Add one.")
    inputs = {pin: net for pin, net in flip_flop.pins if pin not in model.outputs}
    outputs = {pin: net for pin, net in flip_flop.pins if pin in model.outputs}
    return Part(flip_flop.kind, inputs, outputs)


def _choose_buffer(library: Library, limit: float) -> Buffer:
    candidates = []
    for kind, cell in library.cells.items():
        shapes = [(len(formula.variables), formula.truth) for formula in cell.outputs.values()]
        if shapes != [(1, 0b10)] or cell.storage or cell.area <= 0 or not library.is_usable(kind):
            continue
        ((output, formula),) = cell.outputs.items()
        with suppress(UnmeasurableError):
            arcs = [library.arcs(kind, formula.variables[0], output, e)[0] for e in (FALL, RISE)]
            slew = 0.0
            # A chain of such buffers reaches its own slew within a few links.
            for _ in range(4):
                slew = max(float(arc.slew(limit, slew)) for arc in arcs)
            delay = max(float(arc.delay(limit, slew)) for arc in arcs)
            buffer = Buffer(kind, formula.variables[0], output, limit, slew)
            candidates.append((cell.area * delay, buffer))
    if not candidates or limit <= 0:
        raise UnmeasurableError(
            f"{library.name} has no buffer with delay tables, or its pins have no capacitance. "
            "Give a whole standard-cell library."
        )
    return min(candidates, key=lambda candidate: candidate[0])[1]
