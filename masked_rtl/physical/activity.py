"""When the nets of a timed circuit switch, glitches included, in many runs side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sharesmith import _native
from sharesmith._base.simd import chosen_kernel
from sharesmith._base.tools import usable_cores
from sharesmith._masked_rtl.netlist.gates import Port
from sharesmith._masked_rtl.physical.delays import TimedCircuit
from sharesmith._masked_rtl.simulate.bit_parallel import Drive, NetlistSimulator, Simulation

_SOURCES = "sources of events"
_SETTLED_BYTES = 64 << 20


class TimedSimulator:
    """Cuts the longest path into `slices` equal times, of `steps` each."""

    def __init__(self, circuit: TimedCircuit, slices: int) -> None:
        self.circuit, self.slices = circuit, slices
        self.steps = circuit.longest_path() // slices + 1
        watched = Port(_SOURCES, "output", tuple(circuit.sources))
        ports = {**circuit.netlist.ports, _SOURCES: watched}
        self._settled = NetlistSimulator(replace(circuit.netlist, ports=ports))

    def run(
        self,
        runs: int,
        cycles: int,
        drives: Mapping[str, Mapping[int, Drive]],
        *,
        record: range | None = None,
        probes: Mapping[str, Sequence[int]] | None = None,
        seed: int = 0,
    ) -> Simulation:
        """As `NetlistSimulator.run`, with the same random bits, and a count for each slice."""
        record, circuit, slices = (
            range(cycles) if record is None else record,
            self.circuit,
            self.slices,
        )
        events = _native.EventSimulator(
            circuit.nets, circuit.sources, circuit.gates, circuit.delays.ravel()
        )
        toggles = np.zeros((runs, len(record), slices), np.uint32)
        # A long window is taken in stretches. Settling again from power-up is the lesser cost.
        length = max(8 * _SETTLED_BYTES // (max(runs, 512) * len(circuit.sources)), 1)
        outputs = {}
        for first in range(max(record.start, 1), record.stop, length) or [record.stop]:
            stop = min(first + length, record.stop)
            end, wanted = (cycles, probes or {}) if stop == record.stop else (stop, {})
            so_far = {p: {c: v for c, v in by.items() if c < end} for p, by in drives.items()}
            watched = {**wanted, _SOURCES: range(first - 1, stop)}
            settled = self._settled.run(
                runs, end, so_far, record=range(0), probes=watched, seed=seed
            )
            outputs = dict(settled.outputs)
            values = np.stack(list(outputs.pop(_SOURCES).values()))
            if first < stop:
                counts = events.trace(
                    values,
                    runs,
                    circuit.inputs,
                    slices,
                    self.steps,
                    chosen_kernel(),
                    usable_cores(),
                )
                rows = slice(first - record.start, stop - record.start)
                toggles[:, rows] = counts.reshape(runs, -1, slices)
        return Simulation(toggles.reshape(runs, -1), outputs)
