"""A lifted call on concrete values, for many calls at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.simd import chosen_kernel
from sharesmith._masked_c.lift.call import CallResult
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.sharing import Words, as_words, complete_sharing, unshared

_BATCH_WORDS = 1 << 22


class WordMachine:
    """Computes the `outputs` among some words, and the bits that toggle in each of some steps.

    `words` and `transitions` are rows as a `Trace` has them, and `inputs` counts the columns.
    """

    def __init__(
        self, words: Words, transitions: Words, steps: range, outputs: Sequence[int], inputs: int
    ) -> None:
        first, stop = np.searchsorted(transitions[:, 0], [steps.start, steps.stop])
        changes = np.ascontiguousarray(transitions[first:stop, [0, 2, 3]])
        changes[:, 0] -= steps.start
        self._steps, self._outputs = len(steps), len(outputs)
        self._native = _native.WordsimProgram(words, changes, list(outputs), inputs, len(steps))

    @classmethod
    def of(cls, run: LiftedCall, steps: range, outputs: Sequence[int] = ()) -> WordMachine:
        return cls(run.trace.words, run.trace.transitions, steps, outputs, run.input_count)

    def run(
        self, inputs: Words, gain: int = 1, noise: NDArray[np.int16] | None = None, seed: int = 0
    ) -> tuple[NDArray[np.int16], Words]:
        """Return a row of samples and a row of outputs for each row of inputs.

        A sample is `gain` times the toggles of its step, plus a random entry of `noise`.
        """
        samples = np.empty((len(inputs), self._steps), dtype=np.int16)
        outputs = np.empty((len(inputs), self._outputs), dtype=np.uint32)
        self._native.run(inputs, samples, outputs, gain, noise, seed, chosen_kernel())
        return samples, outputs


class Evaluator:
    """Computes some words of a run from unshared inputs, under random masks."""

    def __init__(self, run: LiftedCall, words: Sequence[int], generator: np.random.Generator):
        self._run, self._width, self._generator = run, len(words), generator
        self._machine = WordMachine.of(run, range(1), words)

    def values(self, calls: Sequence[Mapping[str, bytes]], repeats: int = 1) -> Words:
        """Return a row of words for each repeat of each call, each with masks of its own.

        A call gives values by the names of input buffers. Those that it leaves out are random.
        """
        values = {name: np.array([as_words(call[name]) for call in calls]) for name in calls[0]}
        outputs = np.empty((len(calls) * repeats, self._width), dtype=np.uint32)
        size = max(64, _BATCH_WORDS // max(1, self._run.input_count))
        for first in range(0, len(outputs), size):
            rows = np.arange(first, min(first + size, len(outputs))) // repeats
            inputs = self._generator.integers(
                1 << 32, size=(len(rows), self._run.input_count), dtype=np.uint32
            )
            for name, words in values.items():
                complete_sharing(inputs, self._run.columns[name], words[rows])
            outputs[first : first + size] = self._machine.run(inputs)[1]
        return outputs


def bit_vectors(values: Words) -> list[list[int]]:
    """For each column, return its 32 bits, each as a number with one bit for each row."""
    columns = np.ascontiguousarray(values.T)
    planes = [np.packbits((columns >> lane & 1).astype(np.uint8), axis=1) for lane in range(32)]
    return [[int.from_bytes(plane[at].tobytes()) for plane in planes] for at in range(len(columns))]


def answers(
    run: LiftedCall, calls: Sequence[Mapping[str, bytes]], generator: np.random.Generator
) -> list[CallResult]:
    """Evaluate and unshare all that a run gives, for each call."""
    heads = [run.status, *(reveal.word for reveal in run.reveals)]
    words = [word for shares in run.outputs.values() for share in shares for word in share]
    results = []
    for row in Evaluator(run, [*heads, *words], generator).values(calls).tolist():
        rest = iter(row[len(heads) :])
        outputs = {
            buffer.name: unshared(list(islice(rest, buffer.shares * buffer.words)), buffer)
            for buffer in run.call.outputs
        }
        results.append(CallResult(outputs, row[0], tuple(row[1 : len(heads)])))
    return results
