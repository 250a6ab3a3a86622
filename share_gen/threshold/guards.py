"""Changing of the guards: a layer of boxes that needs no fresh bits.

In place of its fresh bits, each box reads input share bits of the boxes before it, its guards.
They never include share 0, so they are uniform and independent of every secret: each box sees
exactly what it would see with fresh bits. The first boxes read separate guard state, and the
guards of the last boxes are the next state. The guards that come from furthest away pad a box's
output, and no later box reads them. So, box by box from the first, the outputs and the next state
are jointly uniform. A ring would give the first box no such pad.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product

from sharesmith._base.errors import InputError, require_choice
from sharesmith._share_gen.circuit import MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold import symbolic
from sharesmith._share_gen.threshold.constructions.builder import ZERO, Builder
from sharesmith._share_gen.threshold.constructions.padding import both_ends, with_additions
from sharesmith._share_gen.threshold.derive import Derivation
from sharesmith._share_gen.threshold.native import improve
from sharesmith._share_gen.threshold.properties import check_sharing, check_uniform
from sharesmith._share_gen.threshold.tradeoff import Candidate

_GUARD_CHOICES = 256
_MAX_SEARCHED_BITS = 16


def require_guardable(sbox: SBox, shares: int) -> None:
    """Refuse what no layer can be made of. It needs no sharing, so it can precede the search."""
    require_choice("shares, for a guarded layer,", shares, (3, 4))
    if sbox.bits_out > sbox.bits_in:
        raise InputError(
            f"A box with {sbox.bits_in} input bits and {sbox.bits_out} output bits cannot be "
            "guarded: its outputs need more masks than its inputs bring. Use fresh bits."
        )


def guarded_sharing(sbox: SBox, derived: Derivation, seed: int = 0) -> Candidate:
    """Fit a sharing for a layer. If it needs no fresh bits, it has no guards."""
    circuit, method = derived.circuit, derived.method
    require_guardable(sbox, circuit.shares)
    if not circuit.random_bits:
        return Candidate(circuit, method, ())
    masks = _masks(circuit.shares, sbox.bits_in)
    if guards := _few_guards(circuit, masks, random.Random(seed)):
        return Candidate(circuit, method, guards)
    last = remasked(circuit.stages[-1], _masks(circuit.shares, circuit.bits_out))
    circuit = MaskedCircuit((*circuit.stages[:-1], last))
    check_sharing(circuit, sbox)
    method += "; every output bit re-masked, for guards"
    return Candidate(circuit, method, tuple(masks[: circuit.random_bits]))


def guard_sources(candidate: Candidate) -> list[tuple[int, int]]:
    """For each random bit of a box: how many boxes back it comes from, and which guard it is.

    The highest bits, which pad the output, come from furthest back.
    """
    guards, bits = _guards(candidate), candidate.circuit.random_bits
    unused = -bits % len(guards) if guards else 0
    places = (divmod(unused + bit, len(guards)) for bit in range(bits))
    return [(slot + 1, guard) for slot, guard in places]


def guard_reach(candidate: Candidate) -> int:
    """Return how many boxes back a box reads. The guard state stands in for that many."""
    return max((distance for distance, _ in guard_sources(candidate)), default=0)


def _guards(candidate: Candidate) -> tuple[ShareBit, ...]:
    if candidate.guards is None:
        raise ValueError("This sharing was not made for a layer: get one from guarded_sharing.")
    return candidate.guards


def _masks(shares: int, width: int) -> list[ShareBit]:
    return [ShareBit(share, bit) for share, bit in product(range(1, shares), range(width))]


def _few_guards(
    circuit: MaskedCircuit, masks: list[ShareBit], rng: random.Random
) -> tuple[ShareBit, ...] | None:
    """For one stage, find a guard for each fresh bit that is jointly uniform with the output."""
    count = circuit.random_bits
    if circuit.latency or count > len(masks) or not is_searchable(circuit.stages[0]):
        return None
    choices = list(combinations(masks, count))
    return uniform_guards(circuit.stages[0], rng.sample(choices, min(len(choices), _GUARD_CHOICES)))


def is_searchable(stage: Stage) -> bool:
    return len(stage.fronts) * stage.bits_in <= _MAX_SEARCHED_BITS


def uniform_guards(
    stage: Stage, choices: Iterable[tuple[ShareBit, ...]]
) -> tuple[ShareBit, ...] | None:
    """Return the first choice of input share bits that is jointly uniform with the output."""
    width = stage.bits_in
    inputs = symbolic.input_shares(stage, symbolic.Polynomial.variable)
    rows = [row for share in symbolic.output_polynomials(stage)[1:] for row in share]
    for guards in choices:
        handed_on = [inputs[share][bit] for share, bit in guards]
        with suppress(symbolic.SharingError):
            check_uniform("The box with its guards", [*rows, *handed_on], range(1 << width), width)
            return guards
    return None


def remasked(stage: Stage, rows: Sequence[ShareBit]) -> Stage:
    """Replace a stage's fresh bits by one for each of some output bits, which share 0 takes too."""
    components = []
    for part in stage.components:
        builder = Builder()
        wires = [*map(builder.input, part.reads), *[ZERO] * len(part.fresh)]
        bare = builder.component(builder.embed(part.logic, wires))
        components.append(replace(bare, logic=improve(bare.logic, 1)))
    additions = [end for index, row in enumerate(rows) for end in both_ends(row, index)]
    return with_additions(Stage(stage.fronts, tuple(components)), additions)
