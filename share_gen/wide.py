"""Sharings for any table of up to 8 bits, from several constructions."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

from sharesmith._base.progress import Progress, silent
from sharesmith._share_gen.candidate import Candidate
from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.constructions.normal_form import fewest_stages, normal_forms
from sharesmith._share_gen.constructions.padding import padded_circuit
from sharesmith._share_gen.constructions.plan import share_plan
from sharesmith._share_gen.constructions.splitting import random_split
from sharesmith._share_gen.minimise import estimated_area
from sharesmith._share_gen.sbox import SBox

_SPLITS = 24
_SPLITS_PADDED = 4


def wide_candidates(
    sbox: SBox, shares: int, seed: int = 0, progress: Progress = silent
) -> Iterator[Candidate]:
    """Yield uniform sharings. At least one has the fewest stages that the degree allows."""
    functions = normal_forms(sbox.table, sbox.bits_out)
    rng = random.Random(seed)
    quadratic = fewest_stages(functions, 3)
    schedules = [[2] * quadratic]
    if fewest_stages(functions, shares) < quadratic:
        schedules += [[3]] if quadratic == 2 else [[3, 2], [2, 3], [3, 3]]
    for degrees in schedules:
        yield from _splits(functions, sbox.bits_in, shares, degrees, rng)


def _splits(
    functions: Sequence[int], bits_in: int, shares: int, degrees: list[int], rng: random.Random
) -> Iterator[Candidate]:
    from math import prod

    from sharesmith._share_gen.constructions.normal_form import degree

    if prod(degrees) < degree(functions):
        return
    splits = dict.fromkeys(
        tuple(random_split(functions, bits_in, degrees, rng)) for _ in range(_SPLITS)
    )
    ranked = sorted(
        splits,
        key=lambda plans: estimated_area(
            MaskedCircuit(tuple(share_plan(p, shares) for p in plans))
        ),
    )
    for plans in ranked[:_SPLITS_PADDED]:
        yield Candidate(padded_circuit(plans, shares), "products of intermediate values")
