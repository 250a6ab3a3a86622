"""Shows that a probe which could not be proved does leak, by simulating the whole call.

Induction lets the state have any value, so its failures alone convict nobody. This never passes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.call import Role
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.values import Evaluator
from sharesmith._masked_c.lift.words import Taint
from sharesmith._verify.explain.code_findings import CodeFinding, leak_finding

THRESHOLD = 8.0
"""By Hoeffding's bound, a parity that does not leak is this far out with a chance below 1e-13."""
_SECRETS = 6
_CALLS = (1 << 10, 1 << 15)
_MAX_WORK = 1 << 35  # words computed
_NEIGHBOURS = 2048
_MAX_JOINT_BITS = 12


class Suspect(NamedTuple):
    """Where the proof ended, and the bits, by word and position, that it blames."""

    step: int
    transition: int | None
    bits: Sequence[tuple[int, int]]


def find_leak(run: LiftedCall, suspect: Suspect, sees_old_words: bool) -> CodeFinding | None:
    """Test the suspect's own probe, and then lane by lane those around it."""
    changes = run.trace.transitions
    pairs = changes[:, [2 if sees_old_words else 3, 3]]
    if suspect.transition is not None:
        words = pairs[suspect.transition].tolist()
        blamed = [32 * words.index(word) + bit for word, bit in suspect.bits]
        affordable = _MAX_WORK // (_SECRETS * max(words) + 1)
        for calls in (count for count in _CALLS if count <= max(affordable, _CALLS[0])):
            values = simulate(run, words, calls)
            distance = _distance(np.array([_parities(rows, blamed) for rows in values]), calls)
            if distance.max() > THRESHOLD:
                alone = _distance(np.array([_parities(rows[:, 1:], []) for rows in values]), calls)
                by_value = not sees_old_words or alone.max() > THRESHOLD
                return _finding(run, suspect.transition, by_value, distance.max(), calls)

    start = max((mark for mark in run.marks if mark < suspect.step), default=0)
    first = int(np.searchsorted(changes[:, 0], max(start, suspect.step - _NEIGHBOURS // 4)))
    taints = np.bitwise_or.reduce(run.trace.taints[pairs[first:]], axis=1)
    following = first + np.flatnonzero(taints & (Taint.SHARE | Taint.JUNK) == Taint.SHARE)
    following = following[: 8 * _NEIGHBOURS]
    distinct = np.unique(pairs[following], axis=0, return_index=True)[1]
    following = following[np.sort(distinct)[:_NEIGHBOURS]]
    if not len(following):
        return None
    values = simulate(run, pairs[following].ravel().tolist(), _CALLS[0])
    old, new = values[..., 0::2], values[..., 1::2]
    alone, together = (_distance(_lanes(seen), _CALLS[0]).max(axis=0) for seen in (new, old ^ new))
    for at in np.flatnonzero(np.maximum(alone, together) > THRESHOLD)[:1]:
        distance = max(alone[at], together[at])
        return _finding(run, int(following[at]), alone[at] > THRESHOLD, distance, _CALLS[0])
    return None


def simulate(run: LiftedCall, words: Sequence[int], calls: int) -> NDArray[np.uint32]:
    """Return values by secret, call and word. All calls have the same public inputs."""
    generator, call = np.random.default_rng(0), run.call
    public = {b.name: generator.bytes(b.size) for b in call.inputs if b.role is Role.PUBLIC}
    choices = [bytes, lambda size: b"\xff" * size, *[generator.bytes] * (_SECRETS - 2)]
    inputs = [public | {b.name: choose(b.size) for b in call.secrets} for choose in choices]
    return Evaluator(run, words, generator).values(inputs, calls).reshape(_SECRETS, calls, -1)


def _parities(rows: NDArray[np.uint32], blamed: Sequence[int]) -> NDArray[np.float64]:
    """The mean sign of each bit, of each pair of bits, and of each sum of the blamed ones."""
    bits = np.unpackbits(rows.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    signs = np.hstack([np.ones((len(bits), 1)), 1.0 - 2.0 * bits])
    joint = bits[:, list(blamed[:_MAX_JOINT_BITS])].astype(np.int64)
    width = joint.shape[1]
    spectrum = np.bincount(joint @ (1 << np.arange(width)), minlength=1 << width)
    for _ in range(width):
        even, odd = spectrum[0::2], spectrum[1::2]
        spectrum = np.concatenate([even + odd, even - odd])
    whole = signs[:, 1:][:, list(blamed)].prod(axis=1).sum()
    sums: NDArray[np.float64] = np.concatenate([(signs.T @ signs).ravel(), spectrum, [whole]])
    return sums / len(rows)


def _lanes(values: NDArray[np.uint32]) -> NDArray[np.float64]:
    """The mean sign of each bit, by secret, lane and word."""
    return np.stack([1 - 2 * (values >> lane & 1).mean(axis=1) for lane in range(32)], axis=1)


def _distance(means: NDArray[np.float64], calls: int) -> NDArray[np.float64]:
    """The widest gap between two secrets, in standard deviations of a fair sign."""
    distance: NDArray[np.float64] = np.ptp(means, axis=0) * (calls / 2) ** 0.5
    return distance


def _finding(
    run: LiftedCall, transition: int, by_value: bool, distance: float, calls: int
) -> CodeFinding:
    evidence = (
        f"In {calls:,} simulated calls each, two secrets are {distance:.0f} standard deviations "
        "apart."
    )
    return leak_finding(run, transition, by_value, evidence)
