"""Makes a small shared stage uniform with as few fresh bits as a search can find.

The output is uniform exactly if no sum of its rows (the bits of output shares 1 and up) is
biased for any secret. A fresh bit that is added to some rows cures each sum that holds an odd
number of them. So the search first adds correction terms that leave few biased sums, and then
picks the fewest directions that cure the rest.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._share_gen.circuit import ShareBit, Stage
from sharesmith._share_gen.gf2 import Span, combine, set_bits
from sharesmith._share_gen.threshold.constructions.padding import Addition, with_additions
from sharesmith._share_gen.threshold.constructions.plan import visible_shares
from sharesmith._share_gen.threshold.symbolic import input_shares

_MAX_INPUT_BITS = 20
_MAX_ROWS = 15
_DIRECTION_TRIES = 6
# A correction term costs two XORs, so it must cure at least this part of the biased sums.
_WORTHWHILE = 0.03


def is_enumerable(bits_in: int, bits_out: int, shares: int) -> bool:
    """Say whether all sharings of a stage of this shape can be tabulated quickly."""
    return bits_in * shares <= _MAX_INPUT_BITS and bits_out * (shares - 1) <= _MAX_ROWS


class Spectrum:
    """The rows of a stage for every secret and mask, and which of their sums are biased."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._shares = len(stage.fronts)
        self._rows = (self._shares - 1) * stage.bits_out
        self._additions: list[Addition] = []
        variables = _variables(stage.bits_in * self._shares)
        self._inputs = input_shares(stage, variables.__getitem__)
        outputs = stage.evaluate(self._inputs, [], variables[0] | True)
        # The secret sits above the rows, so one count serves every secret.
        columns = [row for share in outputs[1:] for row in share]
        columns += variables[: stage.bits_in]
        self._table = np.zeros(len(columns[0]), np.int32)
        for position, column in enumerate(columns):
            self._table |= column.astype(np.int32) << position
        self.biased = self._biased_sums(self._table)

    def add_corrections(self, tries: int, rng: random.Random) -> None:
        """Add input share bits to pairs of output shares, wherever that cures enough sums."""
        shares, stage = self._shares, self._stage
        moves = [
            (ShareBit(share, bit), [ShareBit(owner, output) for owner in owners])
            for owners in combinations(range(shares), 2)
            for share in sorted(set.intersection(*(visible_shares(k, shares) for k in owners)))
            for bit, output in product(range(stage.bits_in), range(stage.bits_out))
        ]
        rng.shuffle(moves)
        failures = 0
        for attempt in range(tries):
            if failures == len(moves) or not len(self.biased):
                break
            source, targets = moves[attempt % len(moves)]
            rows = sum(1 << (k - 1) * stage.bits_out + bit for k, bit in targets if k)
            table = self._table ^ self._inputs[source.share][source.bit] * np.int32(rows)
            biased = self._biased_sums(table)
            failures += 1
            if len(biased) < (1 - _WORTHWHILE) * len(self.biased):
                self._table, self.biased, failures = table, biased, 0
                self._additions += [Addition(target, source) for target in targets]

    def uniform_stage(self, rng: random.Random) -> Stage:
        """Return the stage with its corrections, and fresh bits against what is still biased."""
        options = [self._lightest_basis(self._directions(rng)) for _ in range(_DIRECTION_TRIES)]
        best = min(options, key=lambda basis: (len(basis), sum(map(self._weight, basis))))
        fresh = [Addition(t, k) for k, rows in enumerate(best) for t in self._targets(rows)]
        return with_additions(self._stage, [*self._additions, *fresh])

    def _biased_sums(self, table: NDArray[Any]) -> NDArray[np.intp]:
        counts = np.bincount(table, minlength=1 << self._rows + self._stage.bits_in)
        return np.flatnonzero(_walsh(counts, self._rows).any(axis=0))[1:]

    def _directions(self, rng: random.Random) -> list[int]:
        """Greedily add a direction that cures the most sums, or nearly the most."""
        directions, left = [], self.biased
        while len(left):
            agreement = _walsh(np.bincount(left, minlength=1 << self._rows), self._rows)[0]
            best = np.flatnonzero(agreement <= agreement.min() * (1 - 0.3 * rng.random() ** 2))
            sample = [int(best[rng.randrange(len(best))]) for _ in range(16)]
            directions.append(min(sample, key=self._weight))
            parity = np.bitwise_xor.reduce([left >> bit & 1 for bit in set_bits(directions[-1])])
            left = left[parity == 0]
        return directions

    def _lightest_basis(self, directions: Sequence[int]) -> list[int]:
        every = (combine(directions, choice) for choice in range(1, 1 << len(directions)))
        return Span(sorted(every, key=self._weight)).basis

    def _targets(self, rows: int) -> list[ShareBit]:
        """List the bits that a direction flips, with those of share 0 that keep the sum."""
        width = self._stage.bits_out
        flipped, balance = [], 0
        for row in set_bits(rows):
            flipped.append(ShareBit(row // width + 1, row % width))
            balance ^= 1 << row % width
        return [*flipped, *(ShareBit(0, bit) for bit in set_bits(balance))]

    def _weight(self, rows: int) -> int:
        return len(self._targets(rows))


@cache
def _variables(count: int) -> list[NDArray[np.bool_]]:
    cases = np.arange(1 << count)
    return [(cases >> bit & 1).astype(bool) for bit in range(count)]


@cache
def _hadamard(bits: int) -> NDArray[np.float32]:
    if not bits:
        return np.ones((1, 1), np.float32)
    return np.kron(np.array([[1, 1], [1, -1]], np.float32), _hadamard(bits - 1)).astype(np.float32)


def _walsh(counts: NDArray[Any], bits: int) -> NDArray[np.float32]:
    """Transform each run of 2**bits counts. The sums stay below 2**24, so float32 is exact."""
    high, low = bits // 2, bits - bits // 2
    blocks = counts.astype(np.float32).reshape(-1, 1 << high, 1 << low)
    spectrum: NDArray[np.float32] = _hadamard(high) @ blocks @ _hadamard(low)
    return spectrum.reshape(-1, 1 << bits)
