"""An experiment on somebody's netlist, which its set-up file drives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.cache import digest
from sharesmith._base.errors import InputError, require_integer
from sharesmith._masked_rtl.netlist.clocking.cycles import whole_cycles
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.setup.steps import in_steps
from sharesmith._masked_rtl.setup.user_netlist import UserNetlist
from sharesmith._masked_rtl.simulate.bit_parallel import Sliced, slice_runs
from sharesmith._masked_rtl.simulate.function import require_function
from sharesmith._masked_rtl.simulate.runs import RunSimulator
from sharesmith._traces.campaign.cycles import BLOCK_RUNS, DrivenBlock, NetlistRuns
from sharesmith._traces.campaign.experiment import Experiment, ExperimentOptions
from sharesmith._traces.campaign.fixed_vs_random import FIXED, Campaign

MAX_CYCLES = 1 << 14


class NetlistExperiment(Experiment):
    """A value has those bits of the secret that vary, the first of them lowest.

    All bits vary, unless the set-up asks only about its classes, and those agree on some.
    """

    design: UserNetlist
    operation = None

    def __init__(self, design: UserNetlist, options: ExperimentOptions) -> None:
        self.design, run = design, design.run
        for name in options.given().keys() - {"fixed"}:
            raise InputError(f"--{name} is for a design. The set-up drives this netlist: drop it.")
        by_bit = [set(bits) for bits in zip(*(each.secret for each in run.classes), strict=True)]
        is_varied = [not run.classes_only or bits not in ({0}, {1}) for bits in by_bit]
        self.varied = [bit for bit, varies in enumerate(is_varied) if varies]
        whole = [each.secret for each in run.classes if None not in each.secret]
        self._base = sum(
            (bit or 0) << k for k, bit in enumerate([*whole, run.classes[0].secret][0])
        )
        secret = self._base if options.fixed is None else self._number(options.fixed)
        self.fixed = sum((secret >> bit & 1) << k for k, bit in enumerate(self.varied))
        if self.secret(self.fixed) != secret:
            raise InputError(
                f"--fixed changes bits of the secret that are the same in every class of "
                f"{run.source}. Keep those as in {self.as_typed(0)}."
            )

    @property
    def input_count(self) -> int:
        return 1 << len(self.varied)

    @property
    def settings(self) -> dict[str, Any]:
        # The sources' own hash does not cover macros and included files.
        netlist = self.design.netlist
        return {"netlist_sha256": digest(map(repr, (*netlist.cells, *netlist.flip_flops)))}

    @property
    def summary(self) -> str:
        run = self.design.run
        return (
            f"{len(self.varied):,} of the {len(run.secret_bits):,} secret bits are fixed or "
            "random, and a trace has the cycles that the set-up probes. The control is judged on "
            "all of them, since nothing says where the nonlinear layer is."
            + " Wires that the set-up leaves unprobed switch in it too."
            * bool(run.excluded)
        )

    def secret(self, value: int) -> int:
        """Return the whole secret for a value."""
        constant = self._base & ~sum(1 << bit for bit in self.varied)
        return constant | sum((value >> k & 1) << bit for k, bit in enumerate(self.varied))

    def as_typed(self, value: int) -> str:
        return f"{self.secret(value):0{-(-len(self.design.run.secret_bits) // 4)}x}"

    def stored_data(self, inputs: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        return {"secret": inputs}

    def netlist_runs(self, liberty: Liberty) -> NetlistRuns:
        return _SetupRuns(self)

    def _number(self, typed: object) -> int:
        if isinstance(typed, str):
            if not re.fullmatch("(0x)?[0-9a-f]+", digits := typed.strip().lower().replace("_", "")):
                raise InputError(f"--fixed is the secret as a number in hex, not {typed!r:.60}.")
            typed = int(digits, 16)
        return require_integer("--fixed", typed, 0, (1 << len(self.design.run.secret_bits)) - 1)


class _SetupRuns(NetlistRuns):
    is_mapped = False

    def __init__(self, experiment: NetlistExperiment) -> None:
        netlist = experiment.design.netlist
        run = in_steps(netlist, experiment.design.run)
        cycles = sorted(run.probed_cycles)
        if cycles[-1] - cycles[0] >= MAX_CYCLES:
            most = MAX_CYCLES // netlist.steps
            raise InputError(f"A trace may span {most:,} cycles. Probe fewer in {run.source}.")
        require_function(whole_cycles(netlist), experiment.design.run)
        self._experiment, self._simulator = experiment, RunSimulator(netlist, run)
        # Only with no flip-flop can an idle cycle come first, to make the first inputs toggle.
        self._idle = int(not netlist.flip_flops)
        self.netlist, self.shown = self._simulator.netlist, [c + self._idle for c in cycles]
        self.judged = range(len(cycles))
        self.captions = [f"cycle {netlist.moment(step)}" for step in cycles]
        self.remarks, self.settings, self.probes = (experiment.summary, "", ""), {}, {}

    def draw(self, campaign: Campaign, block: int, shape: tuple[int, int]) -> DrivenBlock:
        """A whole block is drawn, so that fewer traces are the first of more."""
        experiment, count, generator = self._experiment, shape[0], campaign.generator(block)
        labels = generator.integers(2, size=BLOCK_RUNS, dtype=np.uint8)
        fixed = experiment.secret(campaign.fixed)
        bits = [fixed >> bit & 1 for bit in range(len(experiment.design.run.secret_bits))]
        secrets = np.tile(np.array(bits, np.uint8), (BLOCK_RUNS, 1))
        drawn = generator.integers(2, size=(BLOCK_RUNS, len(experiment.varied)), dtype=np.uint8)
        secrets[np.ix_(labels != FIXED, experiment.varied)] = drawn[labels != FIXED]
        whole = self._simulator.drives(slice_runs(secrets), generator, campaign.masks)
        words, last = -(-count // 64), self.shown[-1]
        drives = {
            port: {
                cycle + self._idle: drive[:, :words] if isinstance(drive, np.ndarray) else drive
                for cycle, drive in by_cycle.items()
                if cycle + self._idle <= last
            }
            for port, by_cycle in whole.items()
        }
        values = np.packbits(secrets[:count], axis=1, bitorder="little")
        noise = campaign.generator(block, 1).standard_normal(shape, np.float32)
        return DrivenBlock(labels[:count], values, drives, noise, int(generator.integers(1 << 63)))

    def check(self, block: DrivenBlock, outputs: Mapping[str, Mapping[int, Sliced]]) -> None:
        """The function was tested before the first block, on runs of its own."""
