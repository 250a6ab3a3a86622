"""Splits a permutation into stages of low degree, by moving Toffoli gates between the stages.

The search starts with all the work in the last stage. A move inserts a gate twice at a register
layer, once on each side, which keeps the composition. Tabu search then drives the monomials of
too high a degree out of the normal forms, and thins out the others. This peels the layers off a
box that was built from Toffoli or Feistel steps, and it also finds where a bit can be borrowed
to hold a product for a stage.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.uint8]
Stages = tuple[tuple[int, ...], ...]

_ONES = np.array([value.bit_count() for value in range(256)], np.float32)
_TABU_STEPS = (4, 12)
# A box with no such structure keeps most of its cost, and is given up early.
_PROBATION_STEPS = 12
_PROBATION_PART = 0.6


def peel(
    table: Sequence[int], degrees: Sequence[int], steps: int, rng: random.Random
) -> list[Stages]:
    """Return the splits met in `steps` moves whose stages have the given degrees, best first."""
    bits = len(table).bit_length() - 1
    gates = _gates(bits)
    identity = np.arange(len(table), dtype=np.uint8)
    stages = [*[identity] * (len(degrees) - 1), np.array(table, np.uint8)]
    monomial_degrees = _ONES[: len(table)]
    weights = [_weights(monomial_degrees, limit) for limit in degrees]
    costs = [float(_costs(stage[:, None], w)[0]) for stage, w in zip(stages, weights, strict=True)]
    # What each stage would cost with each gate after it, and with each gate before it.
    after = np.zeros((len(stages) - 1, gates.shape[1]), np.float32)
    before, frozen_until = after.copy(), after.copy()
    noise = np.random.default_rng(rng.getrandbits(64))
    found: dict[Stages, float] = {}
    first = best = sum(costs)
    changed = range(len(stages))
    for step in range(steps):
        if step == _PROBATION_STEPS and best > _PROBATION_PART * first and not found:
            break
        for k in changed:
            if k < len(after):
                after[k] = _costs(gates[stages[k]], weights[k]) - costs[k]
            if k:
                before[k - 1] = _costs(stages[k][gates], weights[k]) - costs[k]
        gains = after + before
        allowed = (frozen_until <= step) | (sum(costs) + gains < best)
        scores = np.where(allowed, gains + 4 * noise.random(gains.shape), np.inf)
        k, move = divmod(int(scores.argmin()), gates.shape[1])
        frozen_until[k, move] = step + rng.randint(*_TABU_STEPS)
        stages[k], stages[k + 1] = gates[stages[k], move], stages[k + 1][gates[:, move]]
        costs[k] += float(after[k, move])
        costs[k + 1] += float(before[k, move])
        changed = range(k, k + 2)
        best = min(best, sum(costs))
        if all(
            not _normal_forms(stage[:, None])[monomial_degrees > limit].any()
            for stage, limit in zip(stages, degrees, strict=True)
        ):
            found[tuple(tuple(stage.tolist()) for stage in stages)] = sum(costs)
    return sorted(found, key=found.__getitem__)


def _weights(degrees: NDArray[np.float32], limit: int) -> NDArray[np.float32]:
    """Price a monomial by its degree. The prices are whole, so that sums of them are exact."""
    allowed = np.array([0, 1, 4, 10])[np.minimum(degrees, 3).astype(int)]
    return np.where(degrees > limit, 12 + 4 * (degrees - limit), allowed).astype(np.float32)


def _costs(tables: Table, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    costs: NDArray[np.float32] = weights @ _ONES.take(_normal_forms(tables))
    return costs


def _normal_forms(tables: Table) -> Table:
    """Apply the Moebius transform to each column."""
    forms = tables.copy()
    for bit in range(len(tables).bit_length() - 1):
        halves = forms.reshape(-1, 2, tables.shape[1] << bit)
        halves[:, 1] ^= halves[:, 0]
    return forms


@cache
def _gates(bits: int) -> Table:
    """Tabulate, one to a column, the gates that flip a bit when up to two others match."""
    x = np.arange(1 << bits)
    columns = [
        x ^ (x & controls == pattern) << target
        for target in range(bits)
        for count in range(3)
        for chosen in combinations([1 << bit for bit in range(bits) if bit != target], count)
        for controls in [sum(chosen)]
        for pattern in range(controls + 1)
        if not pattern & ~controls
    ]
    return np.ascontiguousarray(np.array(columns, np.uint8).T)
