"""The construction that fits any table: products of intermediate values, from the output back.

Each monomial of a stage's outputs is cut into factors of low enough degree for the stages before
to compute. Terms with a factor in common are merged, so that a stage needs few products.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import or_

from sharesmith._share_gen.gf2 import Span, set_bits
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.threshold.constructions.builder import Builder
from sharesmith._share_gen.threshold.constructions.plan import Factor, PlainStage

# For each output: the monomial factors of a product, and the function that they multiply.
_Products = dict[tuple[int, ...], int]


def random_split(
    functions: Sequence[int], bits_in: int, degrees: Sequence[int], rng: random.Random
) -> list[PlainStage]:
    """Plan one stage for each of `degrees`, cutting monomials along a random order of the inputs.

    The functions are normal forms, of a degree no higher than the product of `degrees`.
    """
    groups = [rng.sample(range(bits_in), bits_in)]
    plans: list[PlainStage] = []
    for index in reversed(range(len(degrees))):
        limit = prod(degrees[:index])
        groups = [part for group in groups for part in _divided(group, limit, rng)]
        outputs = [_factored(function, groups, limit, degrees[index]) for function in functions]
        state = _state(outputs, rng) if index else Span(1 << (1 << k) for k in range(bits_in))
        plans.insert(0, _plan(outputs, state, [function & 1 for function in functions]))
        functions = state.basis
    return plans


def _divided(group: list[int], limit: int, rng: random.Random) -> list[list[int]]:
    """Divide inputs into few groups of at most `limit`: full ones first, or of equal sizes."""
    count = -(-len(group) // limit)
    size = rng.choice((limit, -(-len(group) // count)))
    return [group[start : start + size] for start in range(0, len(group), size)]


def _factored(function: int, groups: Sequence[list[int]], limit: int, parts: int) -> _Products:
    """Write a function as products of at most `parts` factors of degree at most `limit`.

    The key () holds what only passes through the stage.
    """
    products: _Products = defaultdict(int)
    for monomial in set_bits(function & ~1):
        pieces = [[1 << bit for bit in group if monomial >> bit & 1] for group in groups]
        if sum(map(bool, pieces)) > parts:
            bits = [bit for piece in pieces for bit in piece]
            pieces = [bits[start : start + limit] for start in range(0, len(bits), limit)]
        first, *others = [sum(piece) for piece in pieces if piece]
        products[tuple(others)] ^= 1 << first
    return products


def _state(outputs: Sequence[_Products], rng: random.Random) -> Span:
    """Choose the registers before a stage: single monomials, or a basis of what it reads."""
    monomials = {factor for products in outputs for key in products for factor in key}
    sums = sorted({function for products in outputs for function in products.values()})
    plain = sorted(monomials.union(set_bits(reduce(or_, sums, 0))))
    if rng.random() < 0.5:
        return Span(1 << monomial for monomial in plain)
    needed = Span([*(1 << monomial for monomial in monomials), *sums])
    simple = [1 << monomial for monomial in plain if 1 << monomial in needed]
    return Span([*simple, *sorted(sums, key=int.bit_count)])


def _plan(outputs: Sequence[_Products], state: Span, constants: Sequence[int]) -> PlainStage:
    sums: dict[int, None] = {}
    pairs: dict[tuple[Factor, Factor], None] = {}
    picks = []
    triples: list[_Products] = []
    for products in outputs:
        passed = state.coordinates(products.get((), 0))
        own: dict[tuple[Factor, Factor], None] = {}
        triples.append({key: products[key] for key in products if len(key) == 2})
        for key, function in products.items():
            if len(key) == 1:
                # x * f + x is x times the complement of f, which saves an XOR.
                single = state.coordinates(1 << key[0])
                negated = passed & single == single
                passed ^= single if negated else 0
                own[Factor(state.coordinates(function), negated), Factor(single)] = None
        sums.update({passed: None} if passed else {})
        pairs.update(own)
        picks.append((passed, own))
    places: dict[object, int] = {term: 1 << k for k, term in enumerate([*sums, *pairs])}
    masks = [places.get(passed, 0) + sum(places[pair] for pair in own) for passed, own in picks]
    cubic = [bit for bit, products in enumerate(triples) if products]
    for position, bit in enumerate(cubic, start=len(places)):
        masks[bit] |= 1 << position
    return PlainStage(
        len(state.basis),
        tuple(sums),
        tuple(pairs),
        tuple(masks),
        sum(constant << bit for bit, constant in enumerate(constants)),
        _cubic_logic([triples[bit] for bit in cubic], state) if cubic else None,
        tuple(1 << bit for bit in range(len(state.basis))) if cubic else (),
    )


def _cubic_logic(outputs: Sequence[_Products], state: Span) -> Logic:
    """Build each sum of f * g * h by Horner's rule in h."""
    builder = Builder()
    inputs = [builder.input(bit) for bit in range(len(state.basis))]
    functions = sorted(
        {f for products in outputs for f in products.values()}
        | {1 << monomial for products in outputs for key in products for monomial in key}
    )
    masks = [state.coordinates(function) for function in functions]
    wires = dict(zip(functions, builder.linear(inputs, masks), strict=True))
    results = []
    for products in outputs:
        inner = defaultdict(list)
        for (g, h), f in products.items():
            inner[h].append(builder.multiply(wires[f], wires[1 << g]))
        terms = (builder.multiply(builder.add(own), wires[1 << h]) for h, own in inner.items())
        results.append(builder.add(terms))
    return builder.logic(range(len(inputs)), results)
