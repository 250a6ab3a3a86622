"""Correlation power analysis of one S-box, by scared, with a learned leakage model.

A shared or bitsliced S-box does not leak the Hamming weight of its output even with its masks
off, and that model often ranks a wrong key first. So half of the traces, with the key known, give
the mean leakage m(x) of each S-box input x. On the other half, guess g scores the correlation
between the traces and m(plaintext xor g). Only means are learned: this is a first-order attack.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.scared_extra import import_scared, scared_available

__all__ = ["Attack", "attack", "scared_available"]

FALSE_ALARM_RATE = 1e-5
MODEL = "the mean leakage of each S-box input, learned from other traces with the key known"
_POINTS, _DIRECTIONS = 64, 15
_MIN_TRACES_PER_INPUT = 8
_BLOCK_VALUES = 1 << 21
_KEPT_TRACES = 20_000
_KEPT_BYTES = 256 << 20


@dataclass(frozen=True)
class Attack:
    """`rank` is 1 for the best guess. Noise alone stays below `threshold` for every guess."""

    correlations: list[float]
    best_guess: int
    rank: int
    threshold: float
    recovered: bool
    traces: int
    model: str = MODEL


def attack(
    traces: NDArray[Any], plaintexts: NDArray[Any], table: Sequence[int], key: int
) -> Attack:
    """Attack the S-box whose input is plaintext xor key. The plaintexts must be random."""
    scared = import_scared("The correlation attack")
    size = len(table)
    key = require_integer("The key", key, 0, size - 1)
    plaintexts = np.asarray(plaintexts).astype(np.intp)
    _check(traces, plaintexts, size)
    half = len(traces) // 2
    points, centre, projection, model = _learn(traces[:half], plaintexts[:half] ^ key, size)
    guesses = np.arange(size)
    correlations, observations = np.zeros(size), (len(traces) - half) * model.shape[1]
    if observations:
        # The directions are uncorrelated, so each counts as one more observation of one sample.
        cpa = scared.CPADistinguisher(precision="float64")
        step = max(1, _BLOCK_VALUES // model.size)
        for start in range(half, len(traces), step):
            seen = (traces[start : start + step, points] - centre) @ projection
            expected = model[plaintexts[start : start + step, None] ^ guesses]
            cpa.update(seen.reshape(-1, 1), expected.transpose(0, 2, 1).reshape(-1, size))
        with np.errstate(divide="ignore", invalid="ignore"):
            correlations = np.nan_to_num(cpa.compute()[:, 0])
    normal_tail = -NormalDist().inv_cdf(FALSE_ALARM_RATE / size)
    threshold = float(np.tanh(normal_tail / np.sqrt(max(observations - 3, 1))))
    is_key = _equivalent_guesses(table, key)
    score = correlations[is_key].max()
    rank = 1 + int((correlations[~is_key] >= score).sum())
    recovered = bool(rank == 1 and score > threshold and not is_key.all())
    best = int(correlations.argmax())
    return Attack(correlations.tolist(), best, rank, threshold, recovered, len(traces) - half)


def _check(traces: NDArray[Any], plaintexts: NDArray[np.intp], size: int) -> None:
    if traces.ndim != 2 or plaintexts.shape != traces.shape[:1]:
        raise InputError(
            f"The attack needs one plaintext a trace, not {plaintexts.shape} for {traces.shape}."
        )
    if len(traces) < _MIN_TRACES_PER_INPUT * size:
        raise InputError(
            f"The attack needs at least {_MIN_TRACES_PER_INPUT * size:,} traces, "
            f"not {len(traces):,}."
        )
    if plaintexts.min() < 0 or plaintexts.max() >= size:
        raise InputError(f"Each plaintext must be from 0 to {size - 1}.")
    if plaintexts.min() == plaintexts.max():
        raise InputError("Every trace has the same plaintext. Attack the random class.")


def _learn(
    traces: NDArray[Any], inputs: NDArray[np.intp], size: int
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the samples to use, their mean, a projection of them, and its mean for each input."""
    centre = traces.mean(axis=0, dtype=np.float64)
    if not np.isfinite(centre).all():
        raise InputError("The traces hold NaN or infinite samples.")
    means, total = np.zeros((size, traces.shape[1])), np.zeros(traces.shape[1])
    counts = np.bincount(inputs, minlength=size)
    for value in np.flatnonzero(counts):
        group = traces[inputs == value] - centre
        means[value] = group.mean(axis=0)
        total += np.square(group).sum(axis=0)
    varying = np.flatnonzero(traces.max(axis=0) > traces.min(axis=0))
    explained = (counts @ np.square(means[:, varying])) / total[varying]
    points = varying[np.argsort(-explained, kind="stable")[:_POINTS]]
    spread = np.sqrt(total[points] / len(traces))
    standard = (traces[:, points] - centre[points]) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(traces))
    kept = variances > 1e-9
    whitening = axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
    white_means = means[:, points] @ whitening
    directions = np.linalg.eigh(white_means.T @ white_means)[1][:, ::-1]
    projection = whitening @ directions[:, : min(_DIRECTIONS, size - 1)]
    return points, centre[points], projection, means[:, points] @ projection


def _equivalent_guesses(table: Sequence[int], key: int) -> NDArray[np.bool_]:
    """Mark the guesses whose outputs have the key's Hamming weight, for every plaintext."""
    weights = np.array([int(output).bit_count() for output in table])
    inputs = np.arange(len(table))
    return np.asarray((weights[inputs[:, None] ^ inputs] == weights[inputs ^ key]).all(axis=1))


@dataclass(frozen=True)
class KeyRecovery:
    """The same correlation attack on the traces of both campaigns."""

    key: int
    masks_off: Attack
    masks_on: Attack


class KeptTraces:
    """The first traces of random inputs, as many as the attack needs and memory allows."""

    def __init__(self) -> None:
        self.count, self.is_full = 0, False
        self._parts: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def add(self, traces: NDArray[Any], inputs: NDArray[Any], is_random: NDArray[np.bool_]) -> None:
        """`inputs` are the table's own, after the key."""
        room = min(_KEPT_TRACES, _KEPT_BYTES // traces[0].nbytes) - self.count
        if len(rows := np.flatnonzero(is_random)[:room]):
            self._parts.append((traces[rows], inputs[rows]))
            self.count += len(rows)
        self.is_full = len(rows) == room

    def arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        traces, inputs = (np.concatenate(column) for column in zip(*self._parts, strict=True))
        return traces, inputs

    def attack(self, table: Sequence[int], key: int) -> Attack:
        """The inputs are uniform under any key, so one can be named after the fact."""
        traces, inputs = self.arrays()
        return attack(traces, inputs ^ key, table, key)
