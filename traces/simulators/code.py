"""The targets sim-m4 and sim-m0: a compiled function's transitions, instruction by instruction."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sharesmith._base.errors import require_integer
from sharesmith._masked_c.build import build_elf
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lifter import lift_function
from sharesmith._masked_c.lift.program import WordProgram
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._masked_c.lift.window import nonlinear_window
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.fixed_vs_random import Batch, Campaign, Origin, draw_stimuli
from sharesmith._traces.simulators.wordsim import GAIN, WordSimulator, require_noise, unslice

DEFAULT_NOISE = 1.0
_MAX_BLOCK_TRACES = 1 << 15
_MAX_BLOCK_SAMPLES = 1 << 24
_NOISE_STREAM = 1


def describe_model(trace: str) -> str:
    """`trace` is a sentence on what a trace covers."""
    return (
        "One sample for each instruction: the bits that toggle in the registers, the operand, "
        "shifter and result latches, the memory bus and memory, plus Gaussian noise, at "
        f"{GAIN} counts a toggle. {trace} It has no glitches, coupling, flags, instruction fetches "
        "or pipeline overlap, and is fitted to no chip."
    )


def block_size_for(samples: int) -> int:
    return min(_MAX_BLOCK_TRACES, 1 << max(1, _MAX_BLOCK_SAMPLES // samples).bit_length() - 1)


class CortexSimulator:
    """A `Target`. `noise` is a standard deviation in bit toggles."""

    origin: Origin = "simulated"

    def __init__(
        self, design: Design, *, core: str = "m4", noise: float | None = None, level: str = "-O2"
    ) -> None:
        self._noise = DEFAULT_NOISE if noise is None else require_noise(noise)
        with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
            image = Image(build_elf(design, folder, core=core, level=level))
        self.program: WordProgram = lift_function(image, Signature.of(design))
        self.samples = len(self.program.steps)
        self.block_size = block_size_for(self.samples)
        self.nonlinear_window = nonlinear_window(self.program)
        code = b"".join(section.data for section in image.sections)
        self.settings: Mapping[str, Any] = {
            "model": describe_model("A trace is one call, of 32 S-boxes."),
            "core": core,
            "level": level,
            "noise": self._noise,
            "code_sha256": hashlib.sha256(code).hexdigest(),
        }

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        signature = self.program.signature
        stimuli = draw_stimuli(
            campaign,
            block,
            require_integer("The traces of a block", count, 0, self.block_size),
            shares=signature.shares,
            bits=signature.bits_in,
            random_bits=signature.random_bits,
        )
        seed = int(campaign.generator(block, _NOISE_STREAM).integers(1 << 63))
        traces, _ = self._simulator.run(stimuli.shares, stimuli.fresh, noise=self._noise, seed=seed)
        return Batch(traces, stimuli.labels, {"input": unslice(stimuli.values)})

    def describe_sample(self, sample: int) -> str:
        return self.program.describe(require_integer("sample", sample, 0, self.samples - 1))

    @cached_property
    def _simulator(self) -> WordSimulator:
        return WordSimulator(self.program)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_simulator"}
