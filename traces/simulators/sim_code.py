"""`sim-m4` and `sim-m0` for a cipher: a window on one operation, instruction by instruction."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.errors import InputError, require_integer
from sharesmith._masked_c.build import compile_function, cortex_m_sources
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift_operation import OperationRun
from sharesmith._masked_c.lift.trace import Trace
from sharesmith._masked_c.lift.words import Op
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment
from sharesmith._traces.campaign.fixed_vs_random import Batch, Campaign, Origin
from sharesmith._traces.simulators.code import DEFAULT_NOISE, block_size_for, describe_model
from sharesmith._traces.simulators.code_window import find_window, follow, require_right_answer
from sharesmith._traces.simulators.wordsim import require_noise, run_program

MAX_SAMPLES = 1 << 19
_MASK_STREAM, _NOISE_STREAM = 1, 2


class CodeSimulator:
    """A `Target`. It computes only the words that the window needs, and draws only their masks."""

    origin: Origin = "simulated"

    def __init__(
        self, experiment: CipherExperiment, *, core: str = "m4", noise: float | None = None
    ) -> None:
        self._experiment, design = experiment, experiment.design
        self._noise = DEFAULT_NOISE if noise is None else require_noise(noise)
        with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
            elf, function = Path(folder) / "cipher.elf", f"{design.top}_{experiment.operation}"
            compile_function(cortex_m_sources(design), function, elf, core=core)
            image = Image(elf)
        run = follow(image, experiment)
        require_right_answer(run, experiment)
        self._window = window = find_window(run, experiment)
        first, self.samples = window.shown.start, len(window.shown)
        if self.samples > MAX_SAMPLES:
            raise InputError(
                f"This window has {self.samples:,} instructions, and the limit is "
                f"{MAX_SAMPLES:,}. Give fewer --rounds, or --vary key and --vary data in turn."
            )
        self.nonlinear_window = range(window.judged.start - first, window.judged.stop - first)
        self._words, self._changes, self._columns = _cut_out(run, window.shown)
        self._shares = {"key": run.shares_of("key"), "message": run.shares_of("in")}
        self.block_size = block_size_for(max(self.samples, 2 * self._columns))
        # All that describing a step needs, and little to send to a cluster.
        empty = np.empty((0, 4), np.uint32)
        steps = run.trace.steps[first : window.shown.stop].copy()
        self._listing = Trace(image, empty, empty.astype(np.uint8), steps, empty)
        code = b"".join(section.data for section in image.sections)
        self.settings: Mapping[str, Any] = {
            "model": describe_model(window.summary),
            "core": core,
            "level": "-O2",
            "noise": self._noise,
            "first_step": first,
            "code_sha256": hashlib.sha256(code).hexdigest(),
        }

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        require_integer("The traces of a block", count, 1, self.block_size)
        experiment = self._experiment
        labels, values = experiment.draw(campaign, block, count)
        if campaign.masks:
            draw = campaign.generator(block, _MASK_STREAM).bit_generator.random_raw
            inputs = draw((count, self._columns // 2)).astype("<u8", copy=False).view("<u4")
        else:
            inputs = np.zeros((count, self._columns), np.uint32)
        request, varied = experiment.request(0), experiment.varied
        for name, (own, *others) in self._shares.items():
            constant = np.frombuffer(getattr(request, name), np.uint8)[None]
            share = inputs[:, own.start : own.stop]
            share[:] = as_words(values[:, varied[name]] if name in varied else constant)
            for span in others:
                share ^= inputs[:, span.start : span.stop]
        seed = int(campaign.generator(block, _NOISE_STREAM).integers(1 << 63))
        traces, _ = run_program(self._program, inputs, self.samples, 0, self._noise, seed)
        return Batch(traces, labels, {"input": values})

    def describe_sample(self, sample: int) -> str:
        sample = require_integer("sample", sample, 0, self.samples - 1)
        return self._listing.describe(sample) + self._window.after(self._window.shown[sample])

    @cached_property
    def _program(self) -> Any:
        return _native.WordsimProgram(self._words, self._changes, [], self._columns, self.samples)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_program"}


def as_words(rows: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Turn rows of bytes into rows of little-endian words, the last filled up with zeros."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).view("<u4")


def _cut_out(run: OperationRun, steps: range) -> tuple[NDArray[np.uint32], NDArray[np.uint32], int]:
    """Return the words and transitions of some steps, numbered anew, and an even column count."""
    first, stop = np.searchsorted(run.trace.transitions[:, 0], [steps.start, steps.stop])
    changes = np.ascontiguousarray(run.trace.transitions[first:stop, [0, 2, 3]])
    kept = np.sort(_native.word_cone(run.trace.words, np.unique(changes[:, 1:]).tolist()))
    words = run.trace.words[kept]
    computed = words[:, 0] > Op.INPUT
    words[computed, 1:] = np.searchsorted(kept, words[computed, 1:])
    changes[:, 0] -= steps.start
    changes[:, 1:] = np.searchsorted(kept, changes[:, 1:])
    last = words[words[:, 0] == Op.INPUT, 1].max(initial=run.inputs["random"].start)
    return words, changes, int(last) // 2 * 2 + 2
