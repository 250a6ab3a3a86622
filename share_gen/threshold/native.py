"""The typed face of the Rust search and minimiser."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sharesmith import _native
from sharesmith._base.errors import require_integer
from sharesmith._share_gen.circuit import Component, ShareBit, Stage
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._share_gen.logic import Gate, Logic, Op

MAX_EFFORT = 3
MAX_SEARCH_BITS = 5

_Gates = tuple[list[tuple[Op, list[int]]], list[int]]


class FoundStage(NamedTuple):
    """A stage whose components list every front output and fresh bit, read or not."""

    stage: Stage
    products: int


def search(table: Sequence[int], shares: int, seed: int) -> list[list[FoundStage]]:
    """Return a few uniform sharings of a small permutation, or none if it has no decomposition."""
    sizes = [2 << bits for bits in range(MAX_SEARCH_BITS)]
    if len(table) not in sizes or sorted(table) != list(range(len(table))):
        raise ValueError(f"The table must be a permutation of 1 to {MAX_SEARCH_BITS} bits.")
    require_integer("shares", shares, 3, 4)
    found = _native.sharing_search(list(table), shares, seed)
    return [[_found_stage(*stage) for stage in stages] for stages in found]


def minimise(polynomials: Sequence[Collection[int]], inputs: int, effort: int = 1) -> Logic:
    """Return small logic for polynomials, each a set of monomials given as bit masks of inputs.

    Effort 0 only factors, which is enough to rank candidates. Efforts 1 to 3 then anneal the
    gates, each for about ten times as long as the one before.
    """
    require_integer("effort", effort, 0, MAX_EFFORT)
    terms = [[_bits(mask, inputs) for mask in sorted(set(masks))] for masks in polynomials]
    return _logic(inputs, _native.sharing_minimise(terms, inputs, effort))


def improve(logic: Logic, effort: int = 1) -> Logic:
    """Return logic of the same function, annealed from the given gates.

    Effort 0 only drops unused gates and chooses polarities.
    """
    require_integer("effort", effort, 0, MAX_EFFORT)
    gates = [(op, operands) for op, operands in logic.gates]
    improved = _native.sharing_improve((gates, logic.outputs), logic.inputs, effort)
    return _logic(logic.inputs, improved)


def _found_stage(
    bits: int, random_bits: int, products: int, fronts: list[_Gates], components: list[_Gates]
) -> FoundStage:
    reads = tuple(
        ShareBit(share, bit)
        for share, (_, outputs) in enumerate(fronts)
        for bit in range(len(outputs))
    )
    fresh = tuple(range(random_bits))
    parts = (Component(reads, fresh, _logic(len(reads) + random_bits, c)) for c in components)
    stage = Stage(tuple(_logic(bits, front) for front in fronts), tuple(parts), random_bits)
    return FoundStage(stage, products)


def _bits(mask: int, inputs: int) -> list[int]:
    if mask >> inputs:
        raise ValueError(f"The monomial {mask:#x} is not a mask of {inputs} inputs.")
    return list(set_bits(mask))[::-1]


def _logic(inputs: int, native: _Gates) -> Logic:
    gates, outputs = native
    return Logic(inputs, tuple(Gate(op, tuple(reads)) for op, reads in gates), tuple(outputs))
