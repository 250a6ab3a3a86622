"""Short XOR programs for linear maps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from sharesmith._share_gen.gf2 import set_bits, transpose


class XorProgram(NamedTuple):
    """Step k drives signal inputs + k. An output that is zero has no signal."""

    steps: tuple[tuple[int, int], ...]
    outputs: tuple[int | None, ...]


@lru_cache(maxsize=1024)
def xor_program(targets: tuple[int, ...], inputs: int) -> XorProgram:
    """Compute each target, a mask of the inputs, with the better of two greedy heuristics."""
    wanted = sorted(set(targets) - {0})
    sums = min(_common_pairs(wanted, inputs), _nearest_first(wanted, inputs), key=len)
    signals = {1 << index: index for index in range(inputs)}
    steps: list[tuple[int, int]] = []
    for left, right in sums:
        if left ^ right not in signals:
            signals[left ^ right] = inputs + len(steps)
            steps.append((signals[left], signals[right]))
    return XorProgram(tuple(steps), tuple(signals.get(target) for target in targets))


def _common_pairs(targets: Sequence[int], inputs: int) -> list[tuple[int, int]]:
    """Paar's heuristic: add the two signals that the most targets have in common."""
    users = {1 << bit: used for bit, used in enumerate(transpose(targets, inputs)) if used}
    sums = []
    while shared := [item for item in users.items() if item[1] & item[1] - 1]:
        pairs = (((a[1] & b[1]).bit_count(), a[0], b[0]) for a, b in combinations(shared, 2))
        count, left, right = max(pairs, default=(0, 0, 0))
        if count < 2:
            break
        both = users[left] & users[right]
        users[left] ^= both
        users[right] ^= both
        users[left ^ right] = users.get(left ^ right, 0) | both
        sums.append((left, right))
    for index in range(len(targets)):
        sums += _balanced_sums([value for value, used in users.items() if used >> index & 1])
    return sums


def _nearest_first(targets: Sequence[int], inputs: int) -> list[tuple[int, int]]:
    """Build the cheapest target next, from earlier sums where that is shorter."""
    known = {1 << bit for bit in range(inputs)}
    recipes = {target: [1 << bit for bit in set_bits(target)] for target in targets}
    sums = []
    while recipes:
        for left, right in _balanced_sums(recipes.pop(min(recipes, key=lambda t: len(recipes[t])))):
            sums.append((left, right))
            known.add(new := left ^ right)
            for target, recipe in recipes.items():
                rest = target ^ new
                if rest in known and len(recipe) > 2:
                    recipes[target] = [new, rest]
                elif rest.bit_count() + 1 < len(recipe):
                    recipes[target] = [new, *(1 << bit for bit in set_bits(rest))]
    return sums


def _balanced_sums(values: list[int]) -> list[tuple[int, int]]:
    sums = []
    while len(values) > 1:
        sums.append((values[0], values[1]))
        values = [*values[2:], values[0] ^ values[1]]
    return sums
