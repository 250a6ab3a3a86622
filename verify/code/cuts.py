"""Finds, in bitwise code, the moments at which all that is live looks like one sharing.

These are only hints of where to cut a proof. The prover shows or refutes what they suggest.
"""

from __future__ import annotations

import random
from collections.abc import Iterable
from functools import reduce
from operator import xor

from sharesmith._masked_c.lift.words import ARITHMETIC, Op
from sharesmith._share_gen.gf2 import rank
from sharesmith._verify.code.cone import WordCone

_TRIALS = 4096
_ALL_TRIALS = (1 << _TRIALS) - 1


def find_cuts(cone: WordCone, lane: int) -> dict[int, list[int]]:
    """Map each word after which there is a cut to the words that are live across it.

    At a cut, the live words fall into sets of shares in whose sum the masks cancel.
    """
    shares, changes = len(cone.sharings[0]), _changes_under_new_masks(cone, lane)
    last_reader = {word: len(cone.words) for each in cone.outputs for word in each}
    useful: dict[int, set[int]] = {}
    for word, (op, *operands) in reversed(list(enumerate(cone.words))):
        if word in last_reader and cone.is_sensitive(word):
            useful[word] = set(filter(cone.is_sensitive, operands if op > Op.INPUT else ()))
            for operand in useful[word]:
                last_reader.setdefault(operand, word)
    # The input shares are live from the start, and a random word only from its first use.
    live = set(filter(cone.is_share_input, useful))
    total = _sum(changes[word] for word in live)
    cuts = {}
    for word, read in reversed(useful.items()):
        if not read:
            continue
        toggled = {word} | {o for o in read if (o in live) == (last_reader[o] == word)}
        live ^= toggled
        total ^= _sum(changes[member] for member in toggled)
        if shares > 1 and not total and not len(live) % shares:
            free = len(live) // shares * (shares - 1)
            if rank(changes[member] for member in live) == free:
                cuts[word] = sorted(live)
    return cuts


def _changes_under_new_masks(cone: WordCone, lane: int) -> list[int]:
    """For each word, the trials in which it changes when the same secret is shared anew."""
    generator = random.Random(0)
    secrets = [generator.getrandbits(_TRIALS) for _ in cone.sharings]
    runs = []
    for _ in range(2):
        inputs: dict[int, int] = {}
        for secret, (first, *others) in zip(secrets, cone.sharings, strict=True):
            inputs |= {column: generator.getrandbits(_TRIALS) for column in others}
            inputs[first] = secret ^ _sum(inputs[column] for column in others)
        values: list[int] = []
        for op, first, second in cone.words:
            if op > Op.INPUT:
                values.append(ARITHMETIC[Op(op)](values[first], values[second]))
            elif op == Op.INPUT:
                values.append(inputs.get(first, generator.getrandbits(_TRIALS)))
            else:
                values.append(_ALL_TRIALS * (first >> lane & 1))
        runs.append(values)
    return list(map(xor, *runs))


def _sum(vectors: Iterable[int]) -> int:
    return reduce(xor, vectors, 0)
