import random

import numpy as np
import pytest

from sharesmith._share_gen.gf2 import Span, combine, degree, normal_forms
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.constructions.builder import Builder
from sharesmith._share_gen.threshold.constructions.padding import padded_circuit
from sharesmith._share_gen.threshold.constructions.power_map import Field, find_power_map
from sharesmith._share_gen.threshold.constructions.splitting import random_split
from sharesmith._share_gen.threshold.constructions.toffoli import peel
from sharesmith._share_gen.threshold.constructions.tower import Tower
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.wide import wide_candidates
from support.sampling import sampled
from support.sharings import enumerated_verdict, random_permutation, random_table


def checked(sbox, shares):
    candidates = list(wide_candidates(sbox, shares))
    for candidate in candidates:
        check_sharing(candidate.circuit, sbox)
    return candidates


def points(candidates):
    return {(len(each.circuit.stages), each.circuit.random_bits) for each in candidates}


def random_affine(rng, bits):
    span = Span()
    while len(span.basis) < bits:
        span.add(int(rng.integers(1 << bits)))
    offset = int(rng.integers(1 << bits))
    return [combine(span.basis, x) ^ offset for x in range(1 << bits)]


def disguised(rng, table):
    bits = len(table).bit_length() - 1
    inner, outer = random_affine(rng, bits), random_affine(rng, bits)
    return SBox("disguised", tuple(outer[table[x]] for x in inner), bits)


@pytest.mark.parametrize("shares", [3, 4])
@pytest.mark.parametrize(("bits_in", "bits_out"), [(1, 1), (1, 8), (2, 3), (3, 1), (4, 2), (5, 2)])
def test_any_shape_gets_the_fewest_stages(rng, bits_in, bits_out, shares):
    sbox = random_table(rng, bits_in, bits_out)
    stages = min(points(checked(sbox, shares)))[0]
    highest = degree(normal_forms(sbox.table, bits_out))
    assert stages == 1 or (shares - 1) ** (stages - 1) < highest


@pytest.mark.parametrize("shares", [3, 4])
@pytest.mark.parametrize(
    "table",
    [
        (0, 0, 0, 0),
        (5, 5, 5, 5),
        (0, 3, 3, 0),
        (0, 1, 2, 3),
        (4, 4, 4, 7),
        (0, 1, 2, 3, 4, 5, 7, 6),
    ],
    ids=["zero", "constant", "affine", "widening", "dependent", "odd"],
)
def test_degenerate_tables_pass_plain_enumeration(table, shares):
    for candidate in checked(SBox("box", table, 3), shares):
        assert enumerated_verdict(candidate.circuit.stages[0], table) == "sound"


@pytest.mark.parametrize(("shares", "degrees"), [(3, [2, 2, 2]), (4, [2, 2, 2]), (4, [3, 3])])
@pytest.mark.parametrize("bits_in", sampled([6, 7, 8], 6, 7))
def test_splitting_fits_wide_tables(rng, bits_in, shares, degrees):
    sbox = random_table(rng, bits_in, 3)
    plans = random_split(normal_forms(sbox.table, 3), bits_in, degrees, random.Random(0))
    check_sharing(padded_circuit(plans, shares), sbox)


@pytest.mark.parametrize(("bits_in", "bits_out"), [(4, 4), (6, 3), (8, 8)])
def test_a_quadratic_function_needs_no_fresh_bits_on_four_shares(rng, bits_in, bits_out):
    forms = [
        sum(int(rng.integers(2)) << m for m in range(1 << bits_in) if m.bit_count() <= 2)
        for _ in range(bits_out)
    ]
    table = [
        sum(
            (sum(f >> m & 1 for m in range(x + 1) if m & x == m) & 1) << k
            for k, f in enumerate(forms)
        )
        for x in range(1 << bits_in)
    ]
    circuit = padded_circuit(random_split(forms, bits_in, [2], random.Random(0)), 4)
    check_sharing(circuit, SBox("quadratic", tuple(table), bits_out))
    assert circuit.random_bits == 0


@pytest.mark.parametrize(("name", "shares", "limit"), [("prince", 4, 5), ("pyjamask3", 3, 2)])
def test_one_stage_needs_few_fresh_bits(name, shares, limit):
    stages, bits = min(points(checked(lookup(name), shares)))
    assert stages == 1
    assert bits <= limit


def test_a_seed_fixes_the_result():
    first, second = (list(wide_candidates(lookup("pyjamask3"), 3, seed=5)) for _ in range(2))
    assert first == second


def test_toffoli_layers_are_found_in_a_table():
    table = []
    for x in range(64):
        for _ in range(2):
            x ^= (x >> 1 & x >> 2 & 1) | (~x >> 4 & x >> 5 & 1) << 3
            x = (x << 2 | x >> 4) & 63
        table.append(x)
    assert degree(normal_forms(table, 6)) > 2
    assert (2, 0) in points(checked(SBox("feistel", tuple(table), 6), 3))


def test_skinny_splits_into_three_quadratic_stages():
    table = lookup("skinny8").table
    walks = (peel(table, [2, 2, 2], 300, random.Random(seed)) for seed in range(20))
    first, second, third = next(stages for walk in walks for stages in walk)
    assert tuple(third[second[x]] for x in first) == table
    assert [degree(normal_forms(stage, 8)) for stage in (first, second, third)] == [2, 2, 2]


def test_a_random_permutation_has_no_structure_to_find(rng):
    table = random_permutation(rng, 8).table
    assert not list(peel(table, [2, 2, 2], 10**9, random.Random(0)))
    assert find_power_map(table) is None


@pytest.mark.parametrize(("bits", "exponent"), [(5, 15), (6, 31), (7, 7), (8, 7), (8, 127)])
def test_a_power_map_is_recognised_in_disguise(rng, bits, exponent):
    field = Field(bits)
    table = disguised(rng, field.power_table(exponent)).table
    found = find_power_map(table)
    assert found.exponent == exponent
    outer = {field.power(x, exponent): y for x, y in zip(found.elements, table, strict=True)}
    for affine in (found.elements, [outer[x] for x in range(len(table))]):
        assert degree(normal_forms(affine, bits)) == 1


def test_a_power_map_with_two_entries_swapped_is_not_one():
    table = list(lookup("aes").table)
    table[3], table[200] = table[200], table[3]
    assert find_power_map(table) is None


def test_inversion_in_five_bits_becomes_two_quadratic_power_maps(rng):
    candidates = checked(disguised(rng, Field(5).power_table(15)), 4)
    (chain,) = [each for each in candidates if "x^3, then x^5" in each.method]
    assert points([chain]) == {(2, 0)}


def test_every_tower_computes_a_disguised_inversion(rng):
    sbox = disguised(rng, lookup("aes").table)
    tower = Tower(find_power_map(sbox.table), sbox.table, random.Random(0))
    for plans, shares, most_bits in [
        (tower.four_quadratic_stages(), 3, 36),
        (tower.three_quadratic_stages(), 3, 36),
        (tower.three_quadratic_stages(), 4, 16),
        (tower.two_cubic_stages(), 4, 48),
    ]:
        circuit = padded_circuit(plans, shares)
        check_sharing(circuit, sbox)
        assert circuit.random_bits <= most_bits


@pytest.mark.parametrize("inputs", [1, 4, 9, 40])
def test_linear_layers_compute_their_masks(rng, inputs):
    masks = [0, *map(int, rng.integers(1 << inputs, size=24))]
    flips = int(rng.integers(1 << inputs))
    builder = Builder()
    wires = [builder.input(bit).flipped(flips >> bit & 1) for bit in range(inputs)]
    logic = builder.logic(range(inputs), builder.linear(wires, masks))
    for x in map(int, rng.integers(1 << inputs, size=32)):
        outputs = logic.evaluate([x >> bit & 1 for bit in range(inputs)], 1)
        assert np.array_equal(outputs, [((x ^ flips) & mask).bit_count() % 2 for mask in masks])
