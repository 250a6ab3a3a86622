"""An unmasked stage of degree at most 3, and its correct and non-complete sharing.

Output share i may see every input share but i - 1. The sharing is lopsided: the nonlinear part
of output share 2 is the function itself on the sum of the shares that it sees, which is the
secret plus share 1. That takes fewer gates than the cyclic sharing, and it leaves share 2 (and,
for products on four shares, every share) free to act as a pad for its own output share.
"""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from sharesmith._share_gen.circuit import Component, ShareBit, Stage
from sharesmith._share_gen.gf2 import combine
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.threshold.constructions.builder import Builder, Wire

Shares = tuple[int, ...]

# For each output share, products of (sum of shares of a) and (sum of shares of b).
_ProductTerms = tuple[tuple[tuple[Shares, Shares], ...], ...]
_PRODUCT_TERMS: dict[int, _ProductTerms] = {
    3: (
        (((0,), (1,)), ((1,), (0,))),
        (((1,), (1, 2)), ((2,), (1,))),
        (((0, 2), (0, 2)),),
    ),
    4: (
        (((1,), (2,)), ((2,), (1,))),
        (),
        (((0, 3, 2), (0, 3, 2)),),
        (((1,), (0, 3, 1)), ((0, 3), (1,))),
    ),
}
# The shares that are inverted to negate a factor: an odd number of them.
_NEGATED_SHARES = frozenset({0, 1, 2})

# A cubic function on four shares is the sum of its values on all 15 proper subsets of the shares.
_SUBSETS = tuple(subset for size in (1, 2, 3) for subset in combinations(range(4), size))


def visible_shares(owner: int, shares: int) -> set[int]:
    """Return the input shares that an output share may read."""
    return set(range(shares)) - {(owner - 1) % shares}


def _possible_owners(subset: Shares) -> list[int]:
    """Return the output shares, of four, that may read all of these input shares."""
    return [owner for owner in (0, 1, 3, 2) if set(subset) <= visible_shares(owner, 4)]


_LOPSIDED_OWNERS = {subset: _possible_owners(subset)[0] for subset in _SUBSETS}


class ShareAssignment(NamedTuple):
    """Which output share takes which terms of a product, and which subsets of the cubic part."""

    products: _ProductTerms
    owners: Mapping[Shares, int] = _LOPSIDED_OWNERS


def random_layout(shares: int, rng: random.Random) -> ShareAssignment:
    """Draw a layout, for a search that tabulates the bias. On three shares it may be cyclic."""
    if shares == 4:
        owners = {subset: rng.choice(_possible_owners(subset)) for subset in _SUBSETS}
        return ShareAssignment(_PRODUCT_TERMS[4], owners)
    pairs = [(k, (k + 1) % 3) for k in range(3)]
    forward = tuple((((i,), (i, j)), ((j,), (i,))) for i, j in pairs)
    backward = tuple((((j,), (i, j)), ((i,), (j,))) for i, j in pairs)
    return ShareAssignment(rng.choice((forward, backward, _PRODUCT_TERMS[3])))


class Factor(NamedTuple):
    """The sum of the inputs in `mask`, or its complement."""

    mask: int
    negated: bool = False


@dataclass(frozen=True)
class PlainStage:
    """Each output is a mask that picks terms to add up; `constant` is added last.

    The terms are the `sums` of inputs, then the `products`, then the outputs of `cubic`, which
    is logic of degree at most 3 on the sums `cubic_inputs`. A product's second factor costs
    more to share, so it should be the one that recurs.
    """

    inputs: int
    sums: tuple[int, ...]
    products: tuple[tuple[Factor, Factor], ...]
    outputs: tuple[int, ...]
    constant: int = 0
    cubic: Logic | None = None
    cubic_inputs: tuple[int, ...] = ()


def share_plan(plan: PlainStage, shares: int, layout: ShareAssignment | None = None) -> Stage:
    """Share a plan, without regard to uniformity. The fronts' first outputs are their inputs."""
    layout = layout or ShareAssignment(_PRODUCT_TERMS[shares])
    units = [1 << bit for bit in range(plan.inputs)]
    factors = [factor.mask for product in plan.products for factor in product]
    masks = list(dict.fromkeys([*units, *plan.sums, *factors, *plan.cubic_inputs]))
    builder = Builder()
    inputs = range(plan.inputs)
    front = builder.logic(inputs, builder.linear([builder.input(bit) for bit in inputs], masks))
    components = (_component(plan, masks, layout, owner) for owner in range(shares))
    return Stage((front,) * shares, tuple(components))


def _component(
    plan: PlainStage, masks: Sequence[int], layout: ShareAssignment, owner: int
) -> Component:
    builder = Builder()

    def summed(factor: Factor, subset: Shares) -> Wire:
        position = masks.index(factor.mask)
        wire = builder.add(builder.input(ShareBit(share, position)) for share in subset)
        return wire.flipped(factor.negated and len(_NEGATED_SHARES.intersection(subset)) % 2)

    terms = [summed(Factor(mask), (owner,)) for mask in plan.sums]
    for a, b in plan.products:
        parts = layout.products[owner]
        terms.append(builder.add(builder.multiply(summed(a, i), summed(b, j)) for i, j in parts))
    constant = plan.constant
    if plan.cubic is not None:
        values = [
            builder.embed(plan.cubic, [summed(Factor(mask), subset) for mask in plan.cubic_inputs])
            for subset in _own_subsets(layout.owners, owner)
        ]
        at_zero = plan.cubic.evaluate([0] * plan.cubic.inputs, 1)
        for bit, mask in enumerate(plan.outputs):
            constant ^= combine(at_zero, mask >> len(terms)) << bit
        terms += [builder.add(column) for column in zip(*values, strict=True)]
    outputs = builder.linear(terms, plan.outputs)
    if owner == 0:
        outputs = [wire.flipped(constant >> bit & 1) for bit, wire in enumerate(outputs)]
    return builder.component(outputs)


def _own_subsets(owners: Mapping[Shares, int], owner: int) -> list[Shares]:
    """List an owner's subsets, with its triple ordered so that it extends one of its pairs."""
    *smaller, triple = [subset for subset in _SUBSETS if owners[subset] == owner]
    start = smaller[-1] if smaller else ()
    return [*smaller, (*start, *(share for share in triple if share not in start))]
