"""Concrete runs of a core along a trail. They confirm a failure, and never give a pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith._verify.core.search import Trail
from sharesmith._verify.core.states import out_of_reach
from sharesmith._verify.core.steps import UNKNOWN, WORDS, Change, Steps

RUNS = 64 * WORDS
_SECRET_TRIES = 12
_EFFORTS = ((1, 64), (64, 1024))
"""Batches for each secret that is tried, and at most for each of the two that are then compared."""
_SIGMAS = 6.5
"""Chance gives so large a difference less than once in 10^10 comparisons."""
_ALL = ~np.uint64(0)

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Difference:
    """For two choices of the secrets, in how many of `runs` runs the parity was 1."""

    secrets: tuple[dict[str, int], dict[str, int]]
    ones: tuple[int, int]
    runs: int


@dataclass(frozen=True)
class _Batch:
    before: Words
    after: Words
    secrets: dict[str, int]


class Runs:
    def __init__(self, steps: Steps, trail: Trail) -> None:
        self._steps, self._core, self._trail = steps, steps.core, trail
        self._masks = np.random.default_rng(0)

    def is_real(self) -> bool:
        """Whether the controller takes the trail's way when the inputs ask for it."""
        return self._batch(0) is not None

    def distinguish(self, before: Sequence[int], after: Sequence[int]) -> Difference | None:
        """Find two secrets that bias the sum of some cells differently, around the last move.

        That is how a least leaking set leaks: the sum of any part of it is independent of them.
        """

        def ones(choice: int) -> tuple[int, dict[str, int]]:
            batch = self._batch(choice)
            assert batch is not None
            rows = np.concatenate([batch.before[list(before)], batch.after[list(after)]])
            parity = np.bitwise_xor.reduce(rows, axis=0)
            return int(np.unpackbits(parity.view(np.uint8)).sum()), batch.secrets

        # A cubic stage can leak with a bias under 1%, which a quick look misses.
        for screening, confirming in _EFFORTS:
            if found := _compare(ones, screening, confirming):
                return found
        return None

    def _batch(self, choice: int) -> _Batch | None:
        """Run with one choice of the secrets and new masks. Public data is the same in all."""
        core, trail, budget = self._core, self._trail, self._steps.engine.budget
        values, public = np.random.default_rng([1, choice]), np.random.default_rng(2)
        words = np.zeros((len(core.cells) + len(core.publics), WORDS), np.uint64)
        cells, publics = words[: len(core.cells)], words[len(core.cells) :]
        flops = [core.place[net] for net in core.next_of]
        inputs = [core.place[net] for net in core.nets(core.public_inputs)]
        data = [place for place in inputs if place >= core.steering]
        tracked = [core.place[net] for net in trail.tracked]
        reset, level = core.place[core.nets([core.ports.reset])[0]], core.ports.reset_level
        secrets: dict[str, int] = {}

        def clock(uses_seed: bool) -> None:
            results = core.native.simulate(words.ravel()).reshape(-1, WORDS)
            cells[: core.flop_count], publics[flops] = np.split(results, [core.flop_count])
            if uses_seed:
                cells[core.seed_start :] = self._random(len(cells) - core.seed_start)

        cells[core.seed_start :] = self._random(len(cells) - core.seed_start)
        publics[data] = _spread(public.integers(0, 2, len(data)))
        before, is_running = cells, False
        for action in trail.actions:
            if isinstance(action, Change):
                self._change(cells, action, values, secrets)
                continue
            if budget.is_spent:
                raise out_of_reach(budget.out_of_time)
            publics[[place for place in inputs if place < core.steering]] = 0
            publics[reset] = _ALL * np.uint64(1 - level)
            for place, bit in action.cube:
                is_held = is_running and core.publics[place] in core.next_of
                if is_held and bool(publics[place, 0]) != bit:
                    return None
                publics[place] = _ALL * np.uint64(bit)
            before, is_running = cells.copy(), True
            clock(action.uses_seed)
            pairs = zip(action.control, publics[tracked, 0], strict=True)
            if any(bit not in (UNKNOWN, bool(word)) for bit, word in pairs):
                return None
        return _Batch(before, cells, secrets)

    def _change(
        self, cells: Words, change: Change, values: np.random.Generator, secrets: dict[str, int]
    ) -> None:
        places, shares = self._steps.groups[change.group]
        port = cells[places.start : places.stop]
        port[:] = 0 if change.to_zero else self._random(len(places))
        if shares and not change.to_zero:
            by_share = port.reshape(shares, -1, WORDS)
            bits = values.integers(0, 2, by_share.shape[1])
            by_share[0] = np.bitwise_xor.reduce(by_share[1:], axis=0) ^ _spread(bits)
            name = self._core.ports.shared_inputs[change.group][0].removesuffix("0")
            while name in secrets:
                name += "'"
            secrets[name] = sum(int(bit) << place for place, bit in enumerate(bits))

    def _random(self, rows: int) -> Words:
        return self._masks.integers(0, 1 << 64, (rows, WORDS), np.uint64)


def _compare(
    ones: Callable[[int], tuple[int, dict[str, int]]], screening: int, confirming: int
) -> Difference | None:
    tried: list[tuple[int, int]] = []
    for choice in range(_SECRET_TRIES):
        tried.append((sum(ones(choice)[0] for _ in range(screening)), choice))
        if _differ(min(tried)[0], max(tried)[0], screening * RUNS):
            break
    # Fresh masks, so that choosing the extremes cannot make the difference.
    choices, counts = (min(tried)[1], max(tried)[1]), (0, 0)
    for batches in range(1, confirming + 1):
        (low, first), (high, second) = map(ones, choices)
        counts = counts[0] + low, counts[1] + high
        if _differ(*counts, batches * RUNS):
            return Difference((first, second), counts, batches * RUNS)
    return None


def _spread(bits: NDArray[np.int64]) -> Words:
    return np.outer(bits.astype(np.uint64), np.full(WORDS, _ALL))


def _differ(first: int, second: int, runs: int) -> bool:
    return abs(first - second) > _SIGMAS * math.sqrt(runs / 2)
