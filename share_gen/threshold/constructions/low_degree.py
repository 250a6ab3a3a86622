"""Plans for a function of degree at most 3, with few products."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.gf2 import Span, combine, degree, set_bits
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.threshold.constructions.plan import Factor, PlainStage, share_plan
from sharesmith._share_gen.threshold.native import minimise
from sharesmith._share_gen.threshold.tradeoff import estimated_area

_Product = tuple[Factor, Factor]


def smallest_plans(
    functions: Sequence[int], inputs: int, shares: int, tries: int, rng: random.Random
) -> list[PlainStage]:
    """Draw plans for the normal forms, and return the distinct ones, smallest sharing first."""
    ranks = {
        mask: _rank(combine(functions, mask), inputs, rng) for mask in range(1, 1 << len(functions))
    }
    plans = []
    for attempt in range(tries):
        if attempt % 4 == 0:
            basis = Span(1 << bit for bit in range(len(functions)))
        else:
            costs = {mask: (ranks[mask], mask.bit_count() + 2 * rng.random()) for mask in ranks}
            basis = Span(sorted(costs, key=costs.__getitem__))
        plans.append(plan_in_basis(functions, inputs, basis, rng, whole=rng.random() < 0.5))
    return sorted(
        dict.fromkeys(plans),
        key=lambda plan: estimated_area(MaskedCircuit((share_plan(plan, shares),))),
    )


def plan_in_basis(
    functions: Sequence[int], inputs: int, basis: Span, rng: random.Random, *, whole: bool
) -> PlainStage:
    """Compute the sums of outputs that `basis` lists, and the outputs from those.

    With `whole`, the linear terms of a cubic function go into the cubic logic too. That may be
    smaller, but it hides them from the search for pads.
    """
    linear = sum(1 << (1 << bit) for bit in range(inputs))
    parts: list[tuple[int, list[_Product], int]] = []
    constants = []
    for function in (combine(functions, mask) for mask in basis.basis):
        cubic = function & ~(1 if whole else linear | 1) if degree([function]) == 3 else 0
        products, rest = _as_products(function ^ cubic, inputs, rng)
        parts.append((rest.mask, products, cubic))
        constants.append(int(rest.negated))
    sums = tuple(dict.fromkeys(mask for mask, _, _ in parts if mask))
    pairs = tuple(dict.fromkeys(pair for _, products, _ in parts for pair in products))
    cubics = tuple(dict.fromkeys(cubic for _, _, cubic in parts if cubic))
    terms = [
        (1 << sums.index(mask) if mask else 0)
        ^ sum(1 << len(sums) + pairs.index(pair) for pair in products)
        ^ (1 << len(sums) + len(pairs) + cubics.index(cubic) if cubic else 0)
        for mask, products, cubic in parts
    ]
    choices = [basis.coordinates(1 << bit) for bit in range(len(functions))]
    return PlainStage(
        inputs,
        sums,
        pairs,
        tuple(combine(terms, choice) for choice in choices),
        sum(combine(constants, choice) << bit for bit, choice in enumerate(choices)),
        _small_logic(cubics, inputs) if cubics else None,
        tuple(1 << bit for bit in range(inputs)) if cubics else (),
    )


@lru_cache(maxsize=256)
def _small_logic(functions: tuple[int, ...], inputs: int) -> Logic:
    polynomials = [set(set_bits(function)) for function in functions]
    return minimise(polynomials, inputs, effort=2 if inputs <= 4 else 1)


def _rank(function: int, inputs: int, rng: random.Random) -> int:
    """Count the products of a quadratic function. A cubic one ranks after all of those."""
    if degree([function]) == 3:
        return inputs
    return len(_as_products(function, inputs, rng)[0])


def _as_products(function: int, inputs: int, rng: random.Random) -> tuple[list[_Product], Factor]:
    """Write a quadratic function as the fewest products, and an affine rest (Dickson's form)."""
    pairs = []
    while quadratic := [m for m in set_bits(function) if m.bit_count() == 2]:
        pivot = rng.choice(quadratic)
        a, b = (sum(m ^ 1 << bit for m in quadratic if m >> bit & 1) for bit in set_bits(pivot))
        # Any two of these three give the same product, up to linear terms.
        a, b, _ = sorted((a, b, a ^ b), key=lambda mask: mask.bit_count() + 1.5 * rng.random())
        pairs.append((a, b))
        for i, j in product(set_bits(a), set_bits(b)):
            function ^= 1 << (1 << i | 1 << j)
    mask, constant = sum(set_bits(function)), function & 1
    products = []
    for a, b in pairs:
        # Negating one factor adds the other, which can cancel linear terms.
        not_a, not_b = min(
            product((False, True), repeat=2),
            key=lambda flips: (mask ^ flips[0] * b ^ flips[1] * a).bit_count() + 1.2 * rng.random(),
        )
        mask ^= not_a * b ^ not_b * a
        constant ^= not_a and not_b
        products.append((Factor(a, not_a), Factor(b, not_b)))
    return products, Factor(mask, bool(constant))
