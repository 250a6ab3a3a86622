from dataclasses import dataclass, replace
from functools import reduce
from itertools import count, product
from operator import or_, xor

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.derive import derive
from sharesmith._share_gen.threshold.guards import (
    guard_reach,
    guard_sources,
    guarded_sharing,
    require_guardable,
)
from sharesmith._share_gen.threshold.tradeoff import Candidate
from support.guarded_layers import guarded, run_layer
from support.sharings import bit_columns, is_flat, packed


def is_uniform_by_enumeration(candidate, count_of_boxes, secrets, *, ring=False):
    """Run a layer on every value of its masks and its guard state."""
    circuit, guards = candidate.circuit, len(candidate.guards)
    width, masked = circuit.bits_in, circuit.shares - 1
    total = count_of_boxes * masked * width + guard_reach(candidate) * guards
    columns = iter(bit_columns(np.arange(1 << total), total))
    ones = np.ones(1 << total, bool)
    masks = [
        [[next(columns) for _ in range(width)] for _ in range(masked)]
        for _ in range(count_of_boxes)
    ]
    state = [[next(columns) for _ in range(guards)] for _ in range(guard_reach(candidate))]
    for values in secrets:
        boxes = [
            [
                [
                    reduce(xor, bits) ^ bool(x >> k & 1)
                    for k, bits in enumerate(zip(*own, strict=True))
                ],
                *own,
            ]
            for x, own in zip(values, masks, strict=True)
        ]
        if ring:
            state = run_layer(candidate, boxes, state, ones)[1]
        outputs, after = run_layer(candidate, boxes, state, ones)
        rows = [bit for box in outputs for share in box[1:] for bit in share]
        rows += [] if ring else [bit for box in after for bit in box]
        if not is_flat(packed(rows), len(rows)):
            return False
    return True


@dataclass(frozen=True)
class Dependence:
    """The masks that a signal adds, and those that it may depend on in any other way."""

    added: int = 0
    other: int = 0

    def __xor__(self, rhs):
        return Dependence(self.added ^ rhs.added, self.other | rhs.other)

    def __and__(self, rhs):
        return Dependence(0, self.added | rhs.added | self.other | rhs.other)

    __or__ = __and__


def is_uniform_by_pads(candidate, count_of_boxes):
    """Prove a layer uniform for all secrets: find each bit a pad that the bits left only add."""
    circuit, numbers = candidate.circuit, count()

    def masks(width):
        return [Dependence(1 << next(numbers)) for _ in range(width)]

    boxes = []
    for _ in range(count_of_boxes):
        own = [masks(circuit.bits_in) for _ in range(circuit.shares - 1)]
        boxes.append([[reduce(xor, bits) for bits in zip(*own, strict=True)], *own])
    state = [masks(len(candidate.guards)) for _ in range(guard_reach(candidate))]
    outputs, after = run_layer(candidate, boxes, state, Dependence())
    rows = [bit for box in outputs for share in box[1:] for bit in share]
    rows += [bit for box in after for bit in box]
    while rows:
        pads = reduce(or_, (row.added for row in rows)) & ~reduce(or_, (row.other for row in rows))
        if not pads:
            return False
        pad = pads & -pads
        pivot = rows.pop(next(k for k, row in enumerate(rows) if row.added & pad))
        rows = [row ^ pivot if row.added & pad else row for row in rows]
    return True


def test_a_whole_layer_is_uniform_for_every_secret_and_a_ring_is_not():
    candidate = guarded("pyjamask3", 3, "latency")
    secrets = list(product(range(8), repeat=2))
    assert candidate.guards
    assert is_uniform_by_enumeration(candidate, 2, secrets)
    assert not is_uniform_by_enumeration(candidate, 2, secrets, ring=True)


def test_a_layer_of_and_gates_is_uniform():
    and3 = SBox("and3", (0, 0, 0, 0, 0, 0, 0, 1), 1)
    candidate = guarded_sharing(and3, derive(and3, 3, optimize="latency"))
    assert candidate.circuit.latency == 1
    assert is_uniform_by_enumeration(candidate, 2, product(range(8), repeat=2))


@pytest.mark.parametrize(("name", "shares"), [("chi5", 3), ("ascon", 3), ("gift", 4)])
def test_a_box_and_its_guards_are_jointly_uniform(name, shares):
    """This is the step of the induction over a layer of any length."""
    candidate = guarded(name, shares, "latency")
    assert guard_reach(candidate) == 1
    assert is_uniform_by_enumeration(candidate, 1, product(range(len(lookup(name).table))))


@pytest.mark.parametrize("optimize", ["random", "latency"])
@pytest.mark.parametrize("shares", [3, 4])
@pytest.mark.parametrize("name", ["aes", "speedy", "des1"])
def test_sixteen_wide_boxes_are_proved_uniform(name, shares, optimize):
    candidate = guarded(name, shares, optimize)
    assert all(guard.share for guard in candidate.guards)
    assert len(set(guard_sources(candidate))) == candidate.circuit.random_bits
    assert is_uniform_by_pads(candidate, 16)


def test_the_proof_fails_when_a_guard_is_used_twice():
    candidate = guarded("aes", 3, "random")
    repeated = (candidate.guards[1], *candidate.guards[1:])
    assert not is_uniform_by_pads(replace(candidate, guards=repeated), 16)


def test_a_box_with_no_fresh_bits_has_no_guards():
    candidate = guarded("gift", 3, "random")
    assert (candidate.guards, guard_reach(candidate)) == ((), 0)


def test_refusals_give_the_reason():
    with pytest.raises(InputError, match="2 input bits and 3 output bits cannot be guarded"):
        require_guardable(SBox("wider", (0, 1, 2, 7), 3), 3)
    with pytest.raises(InputError, match="for a guarded layer, must be one of 3, 4, not 1"):
        require_guardable(lookup("gift"), 1)
    with pytest.raises(ValueError, match="not made for a layer"):
        guard_sources(Candidate(guarded("chi5", 3, "latency").circuit, "plain"))
