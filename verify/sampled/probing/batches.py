"""Simulates the runs of a sample in batches that fit in memory, and adds their statistics up."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.simd import chosen_kernel
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.run import RunSetup, SecretClass
from sharesmith._verify.budget import Budget
from sharesmith._verify.sampled.probing.statistic import Floats, surprise

RUNS_PER_TILE = 4096
_MOST_TILES = 4096
"""In a batch. That keeps counts within 32 bits, and one test within a second."""
_PUBLIC_DRAWS = 64
_PUBLIC_ODDS = (0, 1 / 16, 1 / 2, 1 / 2, 15 / 16, 1)
"""The chances of a 1. A reset or an enable has to keep its level for long to let data through."""

Plan = Any
"""The crate's list of tests, with the gates that they need."""
Tell = Callable[[float], None]
"""Is given the part of the work that is done."""


class OutOfTimeError(Exception):
    """The budget is spent."""


class Case(NamedTuple):
    """What all runs of a batch have in common: the two classes, and the public bits."""

    classes: tuple[SecretClass, SecretClass]
    public: bytes


@dataclass
class Counts:
    """For each test of a plan. `best` is the position of the case that gave its best batch."""

    cells: Floats
    repeats: Floats
    surprise: Floats
    best: NDArray[np.intp]
    parities: dict[int, list[int]] = field(default_factory=dict)
    """The positions of the signals that a test of a parity chose in that batch."""


class Sampler:
    """An eighth of the memory is for a plan, a quarter for the signals, and half for a batch."""

    def __init__(
        self,
        netlist: Netlist,
        run: RunSetup,
        question: tuple[str, int],
        skip: Mapping[int, Collection[int]],
        budget: Budget,
        tell: Tell,
        seed: int,
    ) -> None:
        self.netlist, self.run, (self.model, order) = netlist, run, question
        self._budget, self._memory = budget, budget.total.memory_bytes
        self.rng = np.random.default_rng(seed)
        self.pairs = _pairs(run, self.rng)
        if netlist.nets * run.cycles * 4 > self._memory // 4:
            raise MemoryError
        cells = [
            (c.inputs, c.output, bytes(c.truth >> row & 1 for row in range(1 << len(c.inputs))))
            for c in netlist.cells
        ]
        flip_flops = [(flop.d, flop.q, bool(flop.initial)) for flop in netlist.flip_flops]
        distance = run.probe_distance if order > 1 else None
        self.native = _native.SampledRun(
            (netlist.nets, cells, flip_flops),
            list(zip(self._changes(), self._probed(skip if order == 1 else {}), strict=True)),
            (self.model != "standard", self.model == "transition", order, distance),
            self._memory // 4,
            self._poll(tell, 0, 1 / run.cycles),
        )

    def _changes(self) -> Iterator[list[tuple[Any, ...]]]:
        """A bit on which all classes agree tells none apart, so it is passed as a constant."""
        patterns = zip(*(each.secret for pair in self.pairs for each in pair), strict=True)
        common = {k: bits[0] for k, bits in enumerate(patterns) if {*bits} in ({0}, {1})}
        for changed in self.run.changes:
            yield [
                (
                    net,
                    bit.constant != (common.get(bit.secret) or 0 if bit.secret is not None else 0),
                    None if bit.secret in common else bit.secret,
                    bit.masks,
                    bit.public,
                    bit.is_fresh,
                )
                for net, bit in changed.items()
            ]

    def _probed(self, skip: Mapping[int, Collection[int]]) -> Iterator[bytes]:
        nothing = bytes(self.netlist.nets)
        for cycle in range(self.run.cycles):
            flags = np.ones(self.netlist.nets, np.uint8)
            flags[[*self.run.excluded, *skip.get(cycle, ())]] = 0
            yield flags.tobytes() if cycle in self.run.probed_cycles else nothing

    def _poll(self, tell: Tell, start: float, step: float) -> Callable[[int], None]:
        def poll(done: int) -> None:
            if self._budget.is_spent:
                raise OutOfTimeError
            tell(start + step * done)

        return poll

    def plans(self) -> Iterator[tuple[range, Plan]]:
        """Part the choices of sets, so that the tests of each part and a tile of runs fit."""
        start, memory = 0, self._memory // 8
        while start < self.native.choices:
            plan, end = self.native.plan(start, memory)
            if self._tiles_that_fit(plan) or end == start + 1:
                yield range(start, end), plan
                start = end
            else:
                memory //= 2

    def _tiles_that_fit(self, plan: Plan) -> int:
        fixed, by_tile = plan.bytes(self._budget.total.thread_count)
        return int(min(max(0, self._memory // 2 - fixed) // by_tile, _MOST_TILES))

    def cases(self, tiles: int) -> list[Case]:
        """The attacker knows the public bits, so a table must not mix two values of them."""
        names, count = self.run.public_bits, len(self.pairs)
        wires, wire_of = np.unique([name.partition("@")[0] for name in names], return_inverse=True)
        cases = []
        for index in range(min(tiles, max(count, _PUBLIC_DRAWS * bool(names)))):
            odds = self.rng.choice(_PUBLIC_ODDS, len(wires))[wire_of]
            cases.append(Case(self.pairs[index % count], bytes(self.rng.random(len(names)) < odds)))
        return cases

    def count(
        self,
        plan: Plan,
        tiles: int,
        cases: Sequence[Case],
        tell: Tell,
        wanted: NDArray[np.bool_] | None = None,
        seed: int | None = None,
    ) -> Counts:
        """Spread the tiles over the cases. The runs are new, unless a `seed` is given again."""
        most, threads = self._tiles_that_fit(plan), self._budget.total.thread_count
        if not most:
            raise MemoryError
        batches = min(tiles, len(cases) * math.ceil(math.ceil(tiles / len(cases)) / most))
        rng = self.rng if seed is None else np.random.default_rng(seed)
        tests = len(plan.shapes()) // 3
        flags = bytes([1]) * tests if wanted is None else wanted.tobytes()
        total, strongest, best = np.zeros((3, tests)), np.zeros(tests), np.zeros(tests, np.intp)
        parities: dict[int, list[int]] = {}
        for batch in range(batches):
            classes, public = cases[batch % len(cases)]
            patterns = [bytes(2 if bit is None else bit for bit in c.secret) for c in classes]
            size = tiles // batches + (batch < tiles % batches)
            poll = self._poll(tell, batch / batches, 1 / batches / max(tests, 1))
            poll(0)
            draw = size, patterns, public, int(rng.integers(1 << 63))
            figures, chosen = plan.run(draw, flags, chosen_kernel(), threads, poll)
            figures = figures.reshape(tests, 3).T
            total += figures
            alone = surprise(figures[0], figures[1])
            is_better = alone > strongest
            strongest[is_better], best[is_better] = alone[is_better], batch % len(cases)
            parities |= {test: signals for test, signals in chosen.items() if is_better[test]}
        # A leak may be in all batches or in a single case. Each of the two views costs a half.
        either = np.maximum(surprise(total[0], total[1]), strongest - math.log(batches))
        return Counts(total[1], total[2], either - math.log(2), best, parities)


def _pairs(run: RunSetup, rng: np.random.Generator) -> list[tuple[SecretClass, SecretClass]]:
    """Compare the first class with each other one.

    If any two secrets must look alike, add fixed ones: one alone may happen to look like the mean.
    """
    classes, width = list(run.classes), len(run.secret_bits)
    if not run.classes_only:
        drawn = tuple(map(int, rng.integers(2, size=width)))
        classes = [
            SecretClass("random secrets", (None,) * width),
            *classes,
            SecretClass("the secret of all zeros", (0,) * width),
            SecretClass("the secret of all ones", (1,) * width),
            SecretClass("a secret that was drawn once", drawn),
        ]
    distinct: dict[object, SecretClass] = {}
    for each in classes:
        distinct.setdefault(each.secret, each)
    first, *others = distinct.values()
    return [(first, other) for other in others or [first]]
