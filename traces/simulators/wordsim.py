"""The switching activity of a lifted function, for many calls at once."""

from __future__ import annotations

from functools import lru_cache
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._base.simd import chosen_kernel
from sharesmith._masked_c.lift.program import WordProgram

GAIN = 8
"""Counts for each toggled bit in a noisy sample, so that noise below one toggle survives."""
MAX_NOISE = 500.0  # with the busiest instruction, this still fits int16
_QUANTILES = 1 << 13


class WordSimulator:
    """Sums, for each step, the bits that toggle in all of the program's transitions."""

    def __init__(self, program: WordProgram) -> None:
        self._signature = program.signature
        self._steps = len(program.steps)
        transitions = [(change.step, change.old, change.new) for change in program.transitions]
        self.compiled = _native.WordsimProgram(
            np.array(program.words, dtype=np.uint32),
            np.array(transitions, dtype=np.uint32).reshape(-1, 3),
            list(program.outputs),
            program.input_count,
            self._steps,
        )

    def run(
        self,
        shares: NDArray[np.uint32],
        fresh: NDArray[np.uint32],
        *,
        noise: float | None = None,
        seed: int = 0,
    ) -> tuple[NDArray[np.int16], NDArray[np.uint32]]:
        """Return samples (call by step) and y (call, share, bit) for x and rnd, a row a call.

        Without `noise`, a sample is a count of toggles. With it, a sample is `GAIN` times the sum
        of that count and Gaussian noise of that standard deviation.
        """
        signature, calls = self._signature, len(shares)
        expected = (calls, signature.shares, signature.bits_in), (calls, signature.random_bits)
        if (shares.shape, fresh.shape) != expected:
            raise InputError(
                f"x and rnd must have the shapes {expected[0]} and {expected[1]}, "
                f"not {shares.shape} and {fresh.shape}."
            )
        flat = shares.reshape(calls, signature.shares * signature.bits_in)
        inputs = np.ascontiguousarray(np.concatenate([flat, fresh], axis=1), dtype=np.uint32)
        words = signature.shares * signature.bits_out
        samples, outputs = run_program(self.compiled, inputs, self._steps, words, noise, seed)
        return samples, outputs.reshape(calls, signature.shares, signature.bits_out)


def run_program(
    compiled: Any,
    inputs: NDArray[np.uint32],
    steps: int,
    words: int,
    noise: float | None = None,
    seed: int = 0,
) -> tuple[NDArray[np.int16], NDArray[np.uint32]]:
    """Return a `WordsimProgram`'s samples and output words for each row of inputs."""
    samples = np.empty((len(inputs), steps), dtype=np.int16)
    outputs = np.empty((len(inputs), words), dtype=np.uint32)
    table = _noise_table(require_noise(noise)) if noise else None
    gain = 1 if noise is None else GAIN
    compiled.run(inputs, samples, outputs, gain, table, seed, chosen_kernel())
    return samples, outputs


def unslice(words: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Turn bitsliced words, by call and bit, into the values of each call's 32 S-boxes."""
    values = np.empty((len(words), 32), dtype=np.uint8)
    _native.wordsim_unslice(np.ascontiguousarray(words, dtype=np.uint32), values)
    return values


def require_noise(noise: object) -> float:
    if isinstance(noise, bool) or not isinstance(noise, Real) or not 0 <= float(noise) <= MAX_NOISE:
        raise InputError(
            f"noise is a standard deviation in bit toggles, from 0 to {MAX_NOISE:g}, not {noise!r}."
        )
    return float(noise)


@lru_cache(maxsize=8)
def _noise_table(noise: float) -> NDArray[np.int16]:
    """Equally likely quantiles of the normal distribution: they reach 3.8 standard deviations."""
    normal = NormalDist(0, noise * GAIN)
    quantiles = [normal.inv_cdf((index + 0.5) / _QUANTILES) for index in range(_QUANTILES)]
    return np.rint(quantiles).astype(np.int16)
