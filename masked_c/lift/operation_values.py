"""The words of a lifted operation on given inputs, under random masks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.simd import chosen_kernel
from sharesmith._masked_c.lift.lift_operation import OperationRun

_BATCH_WORDS = 1 << 22


class Evaluator:
    """Computes some words of a run, for many calls at once."""

    def __init__(self, run: OperationRun, words: Sequence[int], generator: np.random.Generator):
        self._run, self._width, self._generator = run, len(words), generator
        self._program = run.simulation(range(1), words)

    def values(self, calls: Sequence[Mapping[str, bytes]], repeats: int = 1) -> NDArray[np.uint32]:
        """Return a row of words for each repeat of each call, each with masks of its own.

        A call gives unshared values by name: "key", "in", "nonce", "ad" and "expected_tag".
        """
        columns = {
            name: np.array([_words(call[name]) for call in calls], dtype=np.uint32)
            for name in calls[0]
        }
        outputs = np.empty((len(calls) * repeats, self._width), dtype=np.uint32)
        size = max(64, _BATCH_WORDS // max(1, self._run.input_count))
        for first in range(0, len(outputs), size):
            batch = outputs[first : first + size]
            rows = np.arange(first, first + len(batch)) // repeats
            inputs = self._generator.integers(
                1 << 32, size=(len(batch), self._run.input_count), dtype=np.uint32
            )
            for name, words in columns.items():
                own, *others = (
                    inputs[:, span.start : span.stop] for span in self._run.shares_of(name)
                )
                own[:] = np.bitwise_xor.reduce([words[rows], *others])
            samples = np.empty((len(batch), 1), dtype=np.int16)
            self._program.run(inputs, samples, batch, 1, None, 0, chosen_kernel())
        return outputs


def _words(data: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(data + bytes(-len(data) % 4), "<u4")
