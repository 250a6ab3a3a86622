"""Drives a netlist with plain bits in every cycle, and reads all its outputs."""

from types import SimpleNamespace

import numpy as np

from sharesmith._masked_rtl.simulate.bit_parallel import NetlistSimulator, slice_runs, unslice_runs


def simulate_bits(netlist, inputs):
    """Bits are by run, cycle and bit, in `inputs` and in the result's `outputs`."""
    runs, cycles, _ = next(iter(inputs.values())).shape
    drives = {name: dict(enumerate(slice_runs(bits))) for name, bits in inputs.items()}
    probes = {p.name: range(cycles) for p in netlist.ports.values() if p.direction == "output"}
    result = NetlistSimulator(netlist).run(runs, cycles, drives, probes=probes)
    outputs = {
        name: unslice_runs(np.stack(list(by_cycle.values())), runs)
        for name, by_cycle in result.outputs.items()
    }
    return SimpleNamespace(toggles=result.toggles, outputs=outputs)
