"""The `sim-rtl` target: the switching activity of the mapped netlist, one sample a cycle."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import FlipFlop, Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.simulate.bit_parallel import NetlistSimulator
from sharesmith._masked_rtl.simulate.sbox_ports import (
    check_ports,
    drive_shares,
    mask_bits,
    output_widths,
    unmask_output,
)
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.fixed_vs_random import FIXED, Batch, Campaign, Origin

DEFAULT_NOISE = 1.0
_MODEL = (
    "A sample is the number of gates and flip-flops of the mapped netlist that switch in one "
    "clock cycle, the caller's output registers included, plus Gaussian noise. It has no "
    "glitches, no wire loads and no coupling."
)


class RtlSimulator:
    """Sends one input down a pipeline that otherwise carries fresh sharings of zero."""

    origin: Origin = "simulated"
    block_size = 8192

    def __init__(
        self, design: Design, *, noise: float | None = None, liberty: Liberty = None
    ) -> None:
        if not design.verilog:
            raise InputError(f"{design.directory} has no Verilog. Choose a target that runs C.")
        netlist = synthesize(design.verilog, design.top, liberty=liberty)
        check_ports(netlist, design)
        self._design = design
        self._noise = DEFAULT_NOISE if noise is None else noise
        self._simulator = NetlistSimulator(_with_output_registers(netlist, design))
        # The input passes each stage and the output registers, and the zero behind it does too.
        self.samples = design.latency + 3
        # A design that only permutes wires has nothing but its output registers to show.
        self.nonlinear_window = range(design.latency + 1 if netlist.cells else self.samples)
        self.settings: dict[str, Any] = {"model": _MODEL, "noise": self._noise}

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        design = self._design
        # Zeros first, until they have replaced the state at power-up.
        entry = design.latency + 2
        cycles = entry + self.samples
        labels = campaign.generator(block, 0).integers(2, size=count).astype(np.uint8)
        random_inputs = campaign.generator(block, 1).integers(len(design.table), size=count)
        values = np.zeros((count, cycles), np.uint8)
        values[:, entry] = np.where(labels == FIXED, campaign.fixed, random_inputs)
        masks = np.zeros((count, cycles, mask_bits(design)), np.uint8)
        if campaign.masks:
            masks = campaign.generator(block, 2).integers(2, size=masks.shape, dtype=np.uint8)
        simulation = self._simulator.simulate(drive_shares(design, values, masks))

        answers = unmask_output(design, simulation.outputs)[:, entry + design.latency]
        if np.any(answers != np.array(design.table)[values[:, entry]]):
            raise InputError(
                f"{design.top} does not compute its table after {design.latency} cycle(s), so its "
                f"traces would mean nothing. Run 'sharesmith verify' on {design.directory}."
            )
        noise = campaign.generator(block, 3).normal(0, self._noise, (count, self.samples))
        traces = (simulation.toggles[:, entry:] + noise).astype(np.float32)
        return Batch(traces, labels, {"input": values[:, entry, None]})

    def describe_sample(self, sample: int) -> str:
        stages = self._design.latency + 1
        if sample < stages:
            return f"cycle {sample}: the input is in stage {sample + 1}"
        verb = "enters" if sample == stages else "leaves"
        return f"cycle {sample}: the result {verb} the output registers"


def _with_output_registers(netlist: Netlist, design: Design) -> Netlist:
    outputs = [net for name in output_widths(design) for net in netlist.ports[name].nets]
    registers = tuple(FlipFlop(net, netlist.nets + index) for index, net in enumerate(outputs))
    return replace(
        netlist, nets=netlist.nets + len(registers), flip_flops=netlist.flip_flops + registers
    )
