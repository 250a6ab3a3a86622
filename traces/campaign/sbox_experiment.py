"""An experiment on an S-box, whose input is a plaintext XOR a key."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.firmware.harness import Harness
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.setup.design import code_setup
from sharesmith._masked_c.setup.record import CodeSetup
from sharesmith._masked_rtl.setup.schedule import MaskDraw, Schedule
from sharesmith._masked_rtl.simulate.bit_parallel import slice_runs
from sharesmith._share_gen.cipher.model import Request
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.code_window import SBOX_CALL, CodeWindow, busiest_steps
from sharesmith._traces.campaign.cycles import CycleWindow, NetlistDraws
from sharesmith._traces.campaign.experiment import CodeStimuli, Experiment, TableLookup
from sharesmith._traces.campaign.fixed_vs_random import FIXED, Campaign, draw_stimuli, unslice

_CODE_NOISE_STREAM = 1


@dataclass(frozen=True)
class SboxExperiment(Experiment):
    """A value is the S-box's own input, so no target needs the key."""

    design: Design
    key: int | None = None
    fixed: int | None = None
    operation: None = None

    @property
    def input_count(self) -> int:
        return len(self.design.table)

    @property
    def settings(self) -> dict[str, Any]:
        return {"table": self.design.table, "key": self.default_fixed}

    @property
    def default_fixed(self) -> int:
        return self.key or 0

    @property
    def lookup(self) -> TableLookup:
        return TableLookup(self.design.table, self.key)

    def as_typed(self, value: int) -> int:
        return value ^ self.default_fixed

    def stored_data(self, inputs: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        return {"plaintext": inputs ^ np.uint8(self.key) if self.key else inputs}

    @property
    def varied(self) -> dict[str, slice]:
        return {"message": slice(0, 1)}

    @property
    def marked_request(self) -> Request:
        return Request("apply", b"\1")

    def cycle_window(self, schedule: Schedule) -> CycleWindow:
        """The input passes each stage and the output registers, and the zero behind it does too."""
        entry, stages = schedule.operations[0].start, schedule.duration
        events = [f"the input is in stage {stage + 1}" for stage in range(stages)]
        events += [f"the result {verb} the output registers" for verb in ("enters", "leaves")]
        captions = [f"cycle {cycle}: {event}" for cycle, event in enumerate(events)]
        return CycleWindow(range(entry, schedule.cycles), range(entry, entry + stages), captions)

    def draw_for_netlist(
        self, campaign: Campaign, block: int, shape: tuple[int, int], masks: Sequence[MaskDraw]
    ) -> NetlistDraws:
        count = shape[0]
        labels = campaign.generator(block, 0).integers(2, size=count).astype(np.uint8)
        inputs = campaign.generator(block, 1).integers(self.input_count, size=count)
        values = np.where(labels == FIXED, campaign.fixed, inputs).astype(np.uint8)[:, None]
        size = (count, sum(mask.width for mask in masks))
        rest = slice_runs(campaign.generator(block, 2).integers(2, size=size, dtype=np.uint8))
        drawn = {}
        for mask in sorted(masks, key=lambda mask: mask.cycle):
            drawn[mask], rest = rest[: mask.width], rest[mask.width :]
        noise = campaign.generator(block, 3).standard_normal(shape)
        return NetlistDraws(labels, values, [drawn[mask] for mask in masks], noise)

    @property
    def code_setup(self) -> CodeSetup:
        return code_setup(self.design)

    @property
    def harness(self) -> Harness:
        return Harness(self.code_setup.call, "x")

    def code_window(self, run: LiftedCall) -> CodeWindow:
        return CodeWindow(range(run.steps), busiest_steps(run, run.columns["x"][0]), SBOX_CALL)

    def code_stimuli(
        self,
        campaign: Campaign,
        block: int,
        count: int,
        columns: Mapping[str, list[range]],
        width: int,
    ) -> CodeStimuli:
        shares, bits, fresh = self.design.shares, self.design.bits_in, self.design.random_bits
        drawn = draw_stimuli(campaign, block, count, shares=shares, bits=bits, random_bits=fresh)
        words, end = np.empty((count, width), np.uint32), shares * bits  # no word reads the rest
        words[:, :end], words[:, end : end + fresh] = drawn.shares.reshape(count, end), drawn.fresh
        noise = campaign.generator(block, _CODE_NOISE_STREAM)
        return CodeStimuli(drawn.labels, unslice(drawn.values), words, noise)
