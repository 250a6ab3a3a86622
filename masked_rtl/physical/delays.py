"""A netlist with a delay on every arc: from its library's tables, or else nominal ones."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.netlist.gates import HOLD, LATCH, Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached
from sharesmith._masked_rtl.physical.arcs import find_arcs
from sharesmith._masked_rtl.physical.buffers import GATE_FAN_OUT, MAX_INPUTS, add_buffers
from sharesmith._masked_rtl.physical.energy import time_step, time_steps
from sharesmith._masked_rtl.physical.tables import Library, UnmeasurableError

_STEP_PS, _PIN_PS, _FLIP_FLOP_PS = 5, 10, 80
NOMINAL = (
    f"a gate takes {_PIN_PS} ps and {_PIN_PS} ps more for each input, or twice that if it is not "
    f"unate, like an XOR; a flip-flop takes {_FLIP_FLOP_PS} ps; and each pin on a net, up to "
    f"{GATE_FAN_OUT}, adds {_STEP_PS} ps"
)


class Gate(NamedTuple):
    inputs: tuple[int, ...]
    output: int
    truth: int


@dataclass(frozen=True)
class TimedCircuit:
    """`netlist` gives the settled values of the `sources`, from which the `gates` start.

    The first `inputs` sources draw no power here. `delays` is shaped as `Arcs`, in steps.
    """

    netlist: Netlist
    nets: int
    sources: list[int]
    inputs: int
    gates: list[Gate]
    delays: NDArray[np.uint32]
    step_ps: float

    def longest_path(self) -> int:
        """The last step in which a net can change."""
        slowest = iter(self.delays.max(axis=1).tolist())
        arrivals = {net: next(slowest) for net in self.sources}
        for gate in self.gates:
            times = [arrivals.get(net, 0) + next(slowest) for net in gate.inputs]
            arrivals[gate.output] = max(times, default=0)
        return int(max(arrivals.values(), default=0))


def with_library_delays(netlist: Netlist, library: Library, *, buffered: bool) -> TimedCircuit:
    """A flip-flop of no kind is a caller's: it loads nothing, and is as slow as a typical arc."""
    own = tuple(flop for flop in netlist.flip_flops if flop.kind)
    added = tuple(flop for flop in netlist.flip_flops if not flop.kind)
    circuit = add_buffers(replace(netlist, flip_flops=own), library, as_written=not buffered)
    arcs = find_arcs(circuit, with_energy=False)
    steps, end = time_steps(arcs), len(arcs.sources)
    typical = np.full((len(added), 2), np.median(steps[steps > 0]) if steps.any() else 1, np.uint32)
    nets = len(circuit.loads)
    return TimedCircuit(
        replace(netlist, nets=nets, flip_flops=(*circuit.flip_flops, *added)),
        nets,
        [*arcs.sources, *(flop.q for flop in added)],
        len(circuit.nets("input")),
        [Gate(tuple(p.inputs.values()), min(p.outputs.values()), p.truth) for p in circuit.gates],
        np.concatenate([steps[:end], typical, steps[end:]]),
        time_step(arcs) * 1000,
    )


def with_nominal_delays(netlist: Netlist) -> TimedCircuit:
    """Take each cell as it stands, with the delays that `NOMINAL` states."""
    read = reached((c.output for c in netlist.cells if c.kind != HOLD), operands_of(netlist, False))
    cells = [cell for cell in netlist.cells if cell.output in read]
    if wide := next((cell for cell in cells if len(cell.inputs) > MAX_INPUTS), None):
        raise UnmeasurableError(
            f"{netlist.top} has a cell {wide.kind} with {len(wide.inputs)} inputs, and the event "
            f"simulator takes at most {MAX_INPUTS}. Use smaller cells, or --target sim-rtl."
        )
    pins = Counter(net for cell in cells for net in cell.inputs)
    pins.update(flop.d for flop in netlist.flip_flops)

    def steps(net: int, picoseconds: int) -> int:
        return picoseconds // _STEP_PS + min(pins[net], GATE_FAN_OUT)

    ports = (port for port in netlist.ports.values() if port.direction == "input")
    sources = {net: steps(net, 0) for port in ports for net in port.nets}
    # What a latch keeps, and the level of the clock, are no flip-flops in the hardware.
    sources |= {flop.q: 0 for flop in netlist.flip_flops if flop.kind in (HOLD, LATCH)}
    inputs = len(sources)
    for flop in netlist.flip_flops:
        sources.setdefault(flop.q, steps(flop.q, _FLIP_FLOP_PS))
    delays = list(sources.values())
    for cell in cells:
        width = len(cell.inputs)
        own = _PIN_PS * (1 + width) * (1 if _is_unate(cell.truth, width) else 2)
        delays += [steps(cell.output, own)] * width
    gates = [Gate(cell.inputs, cell.output, cell.truth) for cell in cells]
    by_edge = np.repeat(np.array(delays, np.uint32)[:, None], 2, axis=1)
    return TimedCircuit(netlist, netlist.nets, list(sources), inputs, gates, by_edge, _STEP_PS)


@cache
def _is_unate(truth: int, width: int) -> bool:
    """Whether no input can make the output both rise and fall by rising."""
    rows = range(1 << width)
    return not any(
        {1, -1} <= {(truth >> (row | 1 << pin) & 1) - (truth >> row & 1) for row in rows}
        for pin in range(width)
    )
