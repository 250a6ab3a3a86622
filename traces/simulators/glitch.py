"""The engine of `sim-glitch`: gates with delays, and several samples a cycle."""

from __future__ import annotations

from itertools import pairwise

from sharesmith._base.cache import digest
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty, liberty_names
from sharesmith._masked_rtl.physical import delays
from sharesmith._masked_rtl.physical.activity import TimedSimulator
from sharesmith._masked_rtl.physical.tables import Library
from sharesmith._traces.campaign.cycles import NetlistRuns

_MOST_SLICES, _FEWEST_SLICES = 8, 2
_WANTED_SAMPLES = 4096
"""A long window gets fewer slices, so that a block of traces stays small."""


class TimedToggles:
    """An `Engine`. Only a netlist that Yosys mapped for us gets buffers."""

    def __init__(self, runs: NetlistRuns, liberty: Liberty) -> None:
        circuit, timing = _timed(runs, liberty)
        slices = min(max(_WANTED_SAMPLES // len(runs.shown), _FEWEST_SLICES), _MOST_SLICES)
        self.simulator = simulator = TimedSimulator(circuit, slices)
        self.run = simulator.run
        edges = [round(k * simulator.steps * circuit.step_ps) for k in range(slices + 1)]
        self.moments = [f", {a:,} to {b:,} ps after the clock edge" for a, b in pairwise(edges)]
        netlist = "mapped netlist" if runs.is_mapped else "netlist as written"
        cycle = "cycle" if runs.netlist.steps == 1 else "half cycle"
        self.model = (
            f"A sample is the number of transitions of the gates and flip-flops of the {netlist}, "
            f"glitches included, in one of {slices} equal parts of a {cycle},{{added}} plus "
            "Gaussian noise.",
            f"{timing} It has no wire delays, no clock skew and no coupling, and all transitions "
            "weigh the same. Other delays give other glitches.",
        )
        self.settings = {
            "cell_library": liberty_names(liberty) or None,
            "samples_per_cycle": slices,
            "delays_sha256": digest([repr(circuit.gates), circuit.delays.astype("<u4").tobytes()]),
        }


def _timed(runs: NetlistRuns, liberty: Liberty) -> tuple[delays.TimedCircuit, str]:
    """Return the circuit, and a sentence on where its delays come from."""
    why = "there is no cell library with timing"
    if names := liberty_names(liberty):
        try:
            library = Library(liberty)
            circuit = delays.with_library_delays(runs.netlist, library, buffered=runs.is_mapped)
        except InputError:
            # The files have been read before, so it is their timing that is missing.
            why = f"{names} does not time every cell"
        else:
            buffers = ", with buffers added on heavy nets" * runs.is_mapped
            return circuit, f"The delays are those of {names}{buffers}."
    sentence = f"The delays are nominal, since {why}: {delays.NOMINAL}."
    return delays.with_nominal_delays(runs.netlist), sentence
