"""The `sim-rtl` target: the switching activity of the mapped netlist, one sample a cycle."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._masked_rtl.netlist.gates import FlipFlop, Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._masked_rtl.setup.schedule import Change, WrongProtocolError
from sharesmith._masked_rtl.simulate import bit_parallel
from sharesmith._masked_rtl.simulate.bit_parallel import Sliced, slice_bytes, unslice_runs
from sharesmith._traces.campaign.cycles import BLOCK_RUNS
from sharesmith._traces.campaign.experiment import Experiment
from sharesmith._traces.campaign.fixed_vs_random import Batch, Campaign, Origin

DEFAULT_NOISE = 1.0


class RtlSimulator:
    """A `Target`. It schedules one request, whose varied inputs each run then replaces."""

    origin: Origin = "simulated"
    block_size = BLOCK_RUNS

    def __init__(
        self, experiment: Experiment, *, noise: float | None = None, liberty: Liberty = None
    ) -> None:
        design = experiment.design
        if not design.verilog:
            raise InputError(f"{design.directory} has no Verilog. Choose a target that runs C.")
        setup, request = netlist_setup(design), experiment.marked_request
        netlist = synthesize(design.verilog, design.top, liberty=liberty)
        self._experiment, self._function = experiment, setup.protocol.function
        try:
            schedule = setup.schedule(netlist, [request])
        except WrongProtocolError as error:
            raise self._wrong_function(str(error)) from None
        if wrong := schedule.find_wrong_output(netlist):
            raise self._wrong_function(wrong)

        self._window = window = experiment.cycle_window(schedule)
        self.samples, first = len(window.shown), window.shown.start
        # A design that only permutes wires has nothing but its output registers to show.
        judged = window.judged if netlist.cells else window.shown
        self.nonlinear_window = range(judged.start - first, judged.stop - first)
        self._marks = {n: int.from_bytes(getattr(request, n), "little") for n in experiment.varied}
        self._schedule = replace(
            schedule,
            changes=[change._replace(cycle=self._arrival(change)) for change in schedule.changes],
            states=schedule.states[: window.shown.stop],
        )
        self._masks = self._schedule.mask_draws(netlist)
        self._widths = {name: len(port.nets) for name, port in netlist.ports.items()}

        # A caller takes in every cycle those outputs that nothing marks as valid.
        registered = [port for output in setup.outputs if not output.valid for port in output.ports]
        self._simulator = bit_parallel.NetlistSimulator(_with_registers(netlist, registered))
        self._noise = DEFAULT_NOISE if noise is None else noise
        sentences = [
            experiment.summary,
            window.remark,
            "A sample is the number of gates and flip-flops of the mapped netlist that switch in "
            + ("one clock cycle," + " the caller's output registers included," * bool(registered))
            + " plus Gaussian noise.",
            "The core starts from reset and never stalls." * bool(setup.reset),
            "It has no glitches, no wire loads and no coupling.",
        ]
        model = " ".join(filter(None, sentences))
        self.settings: dict[str, Any] = {"model": model, "noise": self._noise}
        if setup.reset:
            self.settings["first_cycle"] = first

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        require_integer("The traces of a block", count, 1, self.block_size)
        experiment, shown = self._experiment, self._window.shown
        masks = self._masks if campaign.masks else []
        drawn = experiment.draw_for_netlist(campaign, block, (count, self.samples), masks)
        varied = {n: slice_bytes(drawn.values[:, part]) for n, part in experiment.varied.items()}

        def by_run(change: Change) -> Sliced | None:
            width = self._widths[change.ports[0]]
            return varied[change.name][:width] if self._is_varied(change) else None

        drives = self._schedule.drives(zip(masks, drawn.masks, strict=True), by_run)
        answers = self._schedule.outputs if experiment.lookup else []
        # One idle cycle comes first, so that the inputs of cycle 0 toggle too.
        result = self._simulator.run(
            count,
            shown.stop + 1,
            {port: {c + 1: v for c, v in by_cycle.items()} for port, by_cycle in drives.items()},
            record=range(shown.start + 1, shown.stop + 1),
            probes={port: [answer.cycle + 1] for answer in answers for port in answer.ports},
            seed=drawn.seed,
        )
        for cycle, ports, _ in answers:
            total = np.bitwise_xor.reduce([result.outputs[port][cycle + 1] for port in ports])
            self._check_lookups(drawn.values, total)
        traces = drawn.noise
        traces *= self._noise
        traces += result.toggles
        return Batch(traces.astype(np.float32, copy=False), drawn.labels, {"input": drawn.values})

    def describe_sample(self, sample: int) -> str:
        return self._window.captions[require_integer("sample", sample, 0, self.samples - 1)]

    def _is_varied(self, change: Change) -> bool:
        return change.value == self._marks.get(change.name)

    def _arrival(self, change: Change) -> int:
        if self._window.holds_back_message and change.name == "message" and self._is_varied(change):
            return max(change.cycle, self._window.shown.start)
        return change.cycle

    def _check_lookups(self, values: NDArray[np.uint8], answers: Sliced) -> None:
        """Where a table has the answer to every run, it costs little to check them all."""
        assert self._experiment.lookup
        found = np.packbits(unslice_runs(answers, len(values)), axis=1, bitorder="little")
        if np.any(found != np.array(self._experiment.lookup.table)[values]):
            raise self._wrong_function("It gives a wrong answer in some sharings.")

    def _wrong_function(self, detail: str) -> InputError:
        design = self._experiment.design
        return InputError(
            f"{design.top} does not compute {self._function}, so its traces would mean nothing. "
            f"{detail} Run 'sharesmith verify' on {design.directory}."
        )


def _with_registers(netlist: Netlist, ports: list[str]) -> Netlist:
    nets = [net for name in ports for net in netlist.ports[name].nets]
    registers = tuple(FlipFlop(net, netlist.nets + index) for index, net in enumerate(nets))
    return replace(
        netlist, nets=netlist.nets + len(registers), flip_flops=netlist.flip_flops + registers
    )
