"""Concrete runs along a path to a failure. They confirm it, and never give a pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith._verify.sequential.induction.search import FailurePath
from sharesmith._verify.sequential.induction.split import WORDS, Words
from sharesmith._verify.sequential.induction.states import out_of_reach
from sharesmith._verify.sequential.induction.stepper import UNKNOWN, InputChange, Stepper

RUNS = 64 * WORDS
_SECRET_TRIES = 12
_EFFORTS = ((1, 64), (64, 1024))
"""Batches for each secret that is tried, and at most for each of the two that are then compared."""
_SIGMAS = 6.5
"""Chance gives so large a difference less than once in 10^10 comparisons."""
_ALL = ~np.uint64(0)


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


class PathSimulation:
    def __init__(self, stepper: Stepper, path: FailurePath) -> None:
        self._stepper, self._circuit, self._path = stepper, stepper.circuit, path
        self._masks = np.random.default_rng(0)

    def is_real(self) -> bool:
        """Whether the controller takes the path when the inputs ask for it."""
        return self._batch(0) is not None

    def distinguish(self, before: Sequence[int], after: Sequence[int]) -> Difference | None:
        """Find two secrets that bias the sum of some cells differently, around the last cycle.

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
        circuit, budget = self._circuit, self._stepper.engine.budget
        values, public = np.random.default_rng([1, choice]), np.random.default_rng(2)
        words = np.zeros((len(circuit.cells) + len(circuit.publics), WORDS), np.uint64)
        cells, publics = np.split(words, [len(circuit.cells)])
        masks = cells[circuit.mask_start :]
        flops = [circuit.place[net] for net in circuit.next_of]
        inputs = [circuit.place[net] for nets in circuit.public_inputs.values() for net in nets]
        data = [place for place in inputs if place >= circuit.steering]
        followed = [circuit.place[net] for net in self._path.followed]
        secrets: dict[str, int] = {}

        def change(*changes: InputChange) -> None:
            for each in changes:
                self._change(cells, each, values, secrets)

        words[[circuit.initial.get(net) == 1 for net in (*circuit.cells, *circuit.publics)]] = _ALL
        masks[:] = self._random(len(masks))
        publics[data] = _spread(public.integers(0, 2, len(data)))
        change(*self._stepper.required_changes(0))
        before, is_running = cells, False
        for action in self._path.actions:
            if isinstance(action, InputChange):
                change(action)
                continue
            if budget.is_spent:
                raise out_of_reach(budget.out_of_time)
            publics[[place for place in inputs if place < circuit.steering]] = 0
            if reset := circuit.reset:
                publics[circuit.place[reset[0]]] = _ALL * np.uint64(not reset[1])
            for place, bit in action.cube:
                net = circuit.publics[place]
                is_set = net in circuit.next_of and (is_running or net in circuit.initial)
                if is_set and bool(publics[place, 0]) != bit:
                    return None
                publics[place] = _ALL * np.uint64(bit)
            before, is_running = cells.copy(), True
            cells[: circuit.flop_count], publics[flops] = circuit.simulate(words)
            if action.uses_masks:
                masks[:] = self._random(len(masks))
            change(*action.changes)
            pairs = zip(action.control, publics[followed, 0], strict=True)
            if any(bit not in (UNKNOWN, bool(word)) for bit, word in pairs):
                return None
        return _Batch(before, cells, secrets)

    def _change(
        self,
        cells: Words,
        change: InputChange,
        values: np.random.Generator,
        secrets: dict[str, int],
    ) -> None:
        places, source = self._stepper.input_cells[change.index], self._circuit.inputs[change.index]
        port = cells[places.start : places.stop]
        port[:] = 0 if change.clears else self._random(len(places))
        if source.shares and not change.clears:
            by_share = port.reshape(source.shares, -1, WORDS)
            bits = values.integers(0, 2, by_share.shape[1])
            by_share[0] = np.bitwise_xor.reduce(by_share[1:], axis=0) ^ _spread(bits)
            name = source.name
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
