"""The textbook correlation attack on a cipher's first layer of S-boxes, by scared.

For each byte, guess g scores the correlation between the traces and the Hamming weight of
table[plaintext xor g]. The attack learns nothing from the key, which only judges its result.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.scared_extra import import_scared

MODEL = "the Hamming weight of each S-box output of the first round"
# By chance, so many of 16 bytes are right less than once in a million attacks.
_TELLING_BYTES = 4
_FEWEST_TRACES = 20
_SAMPLES_AT_ONCE = 2048


@dataclass(frozen=True)
class KeyAttack:
    """`found` has the best guess for each byte, and `ranks` the place of the right one, from 1."""

    key: str
    found: str
    ranks: list[int]
    correlations: list[float]
    recovered: bool
    traces: int
    model: str = MODEL

    @property
    def finding(self) -> str | None:
        """What it has shown, if that is more than chance."""
        right = self.ranks.count(1)
        what = f"the key {self.found}" if self.recovered else f"{right} bytes of the key"
        told = f"scared recovered {what} from {self.traces:,} traces"
        told += ", and a larger -n may give the rest" * (not self.recovered)
        return told if right >= _TELLING_BYTES else None


def attack_key(
    traces: NDArray[Any], plaintexts: NDArray[np.uint8], table: Sequence[int], key: bytes
) -> KeyAttack:
    """The plaintexts must be random, and have a column for each byte of the key."""
    if len(traces) < _FEWEST_TRACES:
        raise InputError(f"The attack needs {_FEWEST_TRACES} traces, not {len(traces)}.")
    scared = import_scared("The correlation attack")
    weights = np.array([output.bit_count() for output in table], np.float32)
    guesses = np.arange(len(table), dtype=np.uint8)
    # Both sides are centred, so that single precision is enough.
    expected = (weights - weights.mean())[plaintexts[:, :, None] ^ guesses]
    scores = np.zeros(expected.shape[1:])
    for start in range(0, traces.shape[1], _SAMPLES_AT_ONCE):
        part = traces[:, start : start + _SAMPLES_AT_ONCE].astype(np.float32)
        cpa = scared.CPADistinguisher(precision="float32")
        cpa.update(part - part.mean(axis=0), expected)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.fmax(scores, np.fmax.reduce(np.abs(cpa.compute()), axis=2))
    of_key = scores[np.arange(len(key)), list(key)]
    ranks = (scores >= of_key[:, None]).sum(axis=1).tolist()
    found = bytes(scores.argmax(axis=1).tolist()).hex()
    return KeyAttack(key.hex(), found, ranks, of_key.tolist(), max(ranks) == 1, len(traces))
