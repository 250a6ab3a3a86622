"""Finds, in a lifted function, the moments at which all that is live looks like one sharing.

These are only hints of where to cut a proof. The prover shows or refutes what they suggest.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence

from sharesmith._masked_c.lift.program import WordProgram
from sharesmith._masked_c.lift.words import ARITHMETIC, Op
from sharesmith._share_gen.gf2 import rank

_TRIALS = 4096
_ALL_TRIALS = (1 << _TRIALS) - 1


def find_cuts(program: WordProgram, needed: Sequence[int], lane: int) -> dict[int, list[int]]:
    """Map each word after which there is a cut to the words that are live across it.

    The `needed` words must be bitwise, so that one lane stands alone. At a cut, the live words
    fall into sets of `shares` in whose sum the masks cancel.
    """
    shares = program.signature.shares
    changes = _changes_under_new_masks(program, needed, lane)
    last_reader = dict.fromkeys(program.outputs, len(program.words))
    useful = []
    for word in reversed(needed):
        if word in last_reader and program.is_sensitive(word):
            useful.append(word)
            for operand in program.words[word].operands:
                last_reader.setdefault(operand, word)
    # The shares of x are live from the start, and a random word only from its first use.
    live = {word for word in useful if program.is_share_input(word)}
    total = _sum(changes[word] for word in live)
    cuts = {}
    for word in reversed(useful):
        operands = set(filter(program.is_sensitive, program.words[word].operands))
        if not operands:
            continue
        toggled = {word} | {o for o in operands if (o in live) == (last_reader[o] == word)}
        live ^= toggled
        total ^= _sum(changes[member] for member in toggled)
        if shares > 1 and not total and not len(live) % shares:
            free = len(live) // shares * (shares - 1)
            if rank(changes[member] for member in live) == free:
                cuts[word] = sorted(live)
    return cuts


def _changes_under_new_masks(
    program: WordProgram, needed: Sequence[int], lane: int
) -> dict[int, int]:
    """For each word, the trials in which it changes when the same secret is shared anew."""
    generator, signature = random.Random(0), program.signature
    secrets = [generator.getrandbits(_TRIALS) for _ in range(signature.bits_in)]
    runs = []
    for _ in range(2):
        inputs = [generator.getrandbits(_TRIALS) for _ in range(program.input_count)]
        for bit, secret in enumerate(secrets):
            inputs[bit] ^= secret ^ _sum(inputs[bit :: signature.bits_in][: signature.shares])
        values: dict[int, int] = {}
        for word in needed:
            op, first, second = program.words[word]
            if op > Op.INPUT:
                values[word] = ARITHMETIC[op](values[first], values[second])
            else:
                values[word] = (
                    inputs[first] if op == Op.INPUT else _ALL_TRIALS * (first >> lane & 1)
                )
        runs.append(values)
    return {word: runs[0][word] ^ runs[1][word] for word in needed}


def _sum(vectors: Iterable[int]) -> int:
    total = 0
    for vector in vectors:
        total ^= vector
    return total
