"""What a buffered netlist spends on given inputs: an event simulation, and the clock beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.progress import Progress, silent
from sharesmith._base.tools import usable_cores
from sharesmith._masked_rtl.physical.arcs import Arcs, find_arcs
from sharesmith._masked_rtl.physical.buffers import Buffered, Part, clock_pin
from sharesmith._masked_rtl.physical.tables import FALL, RISE, Floats, total
from sharesmith._masked_rtl.simulate.bit_parallel import Bits

STEPS_PER_GATE = 16
"""Time advances in steps of this fraction of the median gate delay."""
_RUNS_PER_WORD = 64

Counts = NDArray[np.uint64]


@dataclass(frozen=True)
class Stimulus:
    """Input ports' bits by cycle and bit, from power-up. A port that is left out stays 0.

    The cycles before `first` (at least 1) only bring the circuit into its state.
    """

    inputs: Mapping[str, Bits]
    first: int = 1

    @property
    def end(self) -> int:
        return len(next(iter(self.inputs.values())))


@dataclass(frozen=True)
class Activity:
    """One run's transitions, shaped as `Arcs`, and the pulses of each clock gate.

    `settled` is how many transitions the gates would make without glitches.
    """

    transitions: Counts
    settled: int
    pulses: Counts


@dataclass(frozen=True)
class Energy:
    """Picojoules by run. `glitch_share` is of all the transitions of gates."""

    switching: Floats
    internal: Floats
    clock: Floats
    glitch_share: float
    leakage_watts: float


def measure_energy(
    circuit: Buffered, runs: Sequence[Stimulus], progress: Progress = silent
) -> Energy:
    arcs = find_arcs(circuit)
    free_running, gated = _clock_pulses(circuit)
    rows, made, needed = [], 0, 0
    for run, activity in zip(runs, simulate(circuit, arcs, time_steps(arcs), runs), strict=True):
        counts = activity.transitions
        clock = free_running * (run.end - run.first) + (gated * activity.pulses).sum()
        rows.append(((counts * arcs.switching).sum(), (counts * arcs.internal).sum(), clock))
        made, needed = made + int(counts[len(arcs.sources) :].sum()), needed + activity.settled
        progress("Simulating events", len(rows), len(runs))
    kinds = Counter(part.kind for part in (*circuit.gates, *circuit.storage))
    leakage = sum(count * circuit.library.leakage_watts(kind) for kind, count in kinds.items())
    switching, internal, clocks = np.array(rows).T
    return Energy(switching, internal, clocks, 1 - needed / made if made else 0.0, leakage)


def time_step(arcs: Arcs) -> float:
    positive = arcs.delays[arcs.delays > 0]
    return float(np.median(positive)) / STEPS_PER_GATE if positive.size else 1.0


def time_steps(arcs: Arcs) -> NDArray[np.uint32]:
    """Round the delays. Changes that fall in one step are simulated together, which is faster."""
    steps = np.clip(np.rint(arcs.delays / time_step(arcs)), 0, 1 << 16).astype(np.uint32)
    steps[len(arcs.sources) :] = np.maximum(steps[len(arcs.sources) :], 1)
    return steps


def simulate(
    circuit: Buffered, arcs: Arcs, delays: NDArray[np.uint32], runs: Sequence[Stimulus]
) -> Iterator[Activity]:
    """Yield what each run does, with the given delay for each arc."""
    netlist, nets = circuit.netlist, len(circuit.loads)
    gates = [(list(p.inputs.values()), *p.outputs.values(), p.truth) for p in circuit.gates]
    events = _native.EventSimulator(nets, arcs.sources, gates, delays.ravel())
    cells = [(cell.inputs, cell.output, cell.truth) for cell in netlist.cells]
    flip_flops = [(flop.d, flop.q, bool(flop.initial)) for flop in circuit.flip_flops]
    inputs = circuit.nets("input")
    # The latch of a clock gate shows, in each cycle, whether the edge that began it got through.
    latches = slice(len(arcs.sources) - len(netlist.clock_gates), None)
    for start in range(0, len(runs), _RUNS_PER_WORD):
        group = runs[start : start + _RUNS_PER_WORD]
        stimulus = _stimulus(circuit, group)
        values = _native.settle_runs(nets, cells, flip_flops, inputs, arcs.sources, stimulus)
        values = values.reshape(len(stimulus), -1)
        for lane, run in enumerate(group):
            counts, settled = events.count(values[run.first - 1 : run.end], lane, usable_cores())
            pulses = values[run.first : run.end, latches] >> np.uint64(lane) & np.uint64(1)
            yield Activity(counts.reshape(-1, 2), settled, pulses.sum(axis=0))


def _stimulus(circuit: Buffered, runs: Sequence[Stimulus]) -> Counts:
    columns = {net: column for column, net in enumerate(circuit.nets("input"))}
    words = np.zeros((max(run.end for run in runs), len(columns)), np.uint64)
    for lane, run in enumerate(runs):
        for name, bits in run.inputs.items():
            nets = circuit.netlist.ports[name].nets
            port = slice(columns[nets[0]], columns[nets[-1]] + 1)
            words[: run.end, port] |= bits.astype(np.uint64) << np.uint64(lane)
    return words


def _clock_pulses(circuit: Buffered) -> tuple[float, Floats]:
    """Return the energy of one pulse of the free-running clock, and of each gated one."""
    parts = {flop.q: part for flop, part in zip(circuit.flip_flops, circuit.storage, strict=True)}
    gates = circuit.netlist.clock_gates
    gated = [_clock_tree(circuit, [parts.pop(q) for q in gate.clocked], 0) for gate in gates]
    return _clock_tree(circuit, list(parts.values()), len(gates)), np.array(gated)


def _clock_tree(circuit: Buffered, flip_flops: list[Part], gates: int) -> float:
    """Price a pulse through a tree of buffers to some clock pins, and to other trees.

    The buffer at the root of a gated tree stands for the gate's AND.
    """
    library, buffer = circuit.library, circuit.buffer
    buffer_load = library.capacitance(buffer.kind, buffer.pin)
    load, energy = gates * buffer_load, 0.0
    for kind, count in Counter(part.kind for part in flip_flops).items():
        pin = clock_pin(library, kind)
        load += count * library.capacitance(kind, pin)
        tables = library.input_energy(kind, pin, FALL) + library.input_energy(kind, pin, RISE)
        energy += count * float(total(tables, 0, buffer.slew))
    inside = [
        table
        for edge in (FALL, RISE)
        for table in library.output_energy(buffer.kind, buffer.pin, buffer.output, edge)
    ]
    count = max(buffer.needed(load, len(flip_flops) + gates), int(load > 0))
    while count:
        energy += load * library.volts**2 + count * float(total(inside, load / count, buffer.slew))
        load = count * buffer_load
        count = buffer.needed(load, count)
    return energy
