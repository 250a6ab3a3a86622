import re

import pytest

from sharesmith._share_gen.sbox import catalogue
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold import native
from sharesmith._share_gen.threshold.decompose import decomposed_candidates
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.tradeoff import estimated_area
from support.sharings import enumerated_verdict, random_permutation


def from_hex(digits):
    return SBox("box", tuple(int(digit, 16) for digit in digits), len(digits).bit_length() - 1)


def shapes(sbox, shares):
    candidates = decomposed_candidates(sbox, shares, 0)
    for candidate in candidates:
        check_sharing(candidate.circuit, sbox)
    return {(len(c.circuit.stages), c.circuit.random_bits) for c in candidates}


@pytest.mark.parametrize("shares", [3, 4])
@pytest.mark.parametrize(
    "digits",
    [
        "10",
        "2031",
        "01234576",
        "fedcba9876543210",
        "0123456789abdcfe",
        "0123456789cdefab",
        "0123457689cdefba",
        "0123456789baefdc",
        "012345678aceb9fd",
    ],
    ids=["1 bit", "2 bits", "Toffoli", "affine", "Q4", "Q12", "Q293", "Q294", "Q299"],
)
def test_classes_that_take_one_stage(digits, shares):
    sbox = from_hex(digits)
    candidates = decomposed_candidates(sbox, shares, 0)
    assert candidates
    for candidate in candidates:
        (stage,) = candidate.circuit.stages
        assert stage.random_bits == 0
        assert enumerated_verdict(stage, sbox.table) == "sound"


def test_the_class_of_chi_takes_two_stages():
    assert shapes(from_hex("0123458967cdefab"), 3) == {(2, 0)}


def test_a_cubic_toffoli_gate_takes_a_fourth_share_or_an_ancilla():
    gate = from_hex("0123456789abcdfe")
    assert shapes(gate, 4) == {(1, 0)}
    assert shapes(gate, 3) == {(2, 2)}


def test_a_five_bit_feistel_round_needs_no_fresh_bits():
    table = tuple(x ^ (x & x >> 1 & 3) << 3 for x in range(32))
    assert shapes(SBox("round", table, 5), 3) == {(1, 0)}


@pytest.mark.parametrize("shares", [3, 4])
@pytest.mark.parametrize("wanted", ["even", "odd"])
def test_only_odd_permutations_at_three_shares_need_fresh_bits(rng, wanted, shares):
    sbox = next(s for s in iter(lambda: random_permutation(rng, 4), None) if s.parity == wanted)
    needed = 2 if (wanted, shares) == ("odd", 3) else 0
    assert {bits for _, bits in shapes(sbox, shares)} == {needed}


def test_a_fresh_search_beats_the_published_gift_and_names_its_stages():
    gift = catalogue.lookup("gift")
    best = min(decomposed_candidates(gift, 3, 7), key=lambda c: estimated_area(c.circuit))
    assert estimated_area(best.circuit) < 209.4
    first, second = (from_hex(text).table for text in re.findall("[0-9a-f]{16}", best.method))
    assert tuple(second[y] for y in first) == gift.table


def test_the_seed_decides_the_result():
    sbox = catalogue.lookup("pyjamask3")
    once, again, other = (decomposed_candidates(sbox, 3, seed) for seed in (1, 1, 2))
    assert once == again != other


def test_other_tables_are_left_to_other_methods():
    assert decomposed_candidates(from_hex("00112233"), 3, 0) == []
    assert decomposed_candidates(catalogue.lookup("speedy"), 3, 0) == []
    with pytest.raises(ValueError, match="must be a permutation of 1 to 5 bits"):
        native.search([0, 0], 3, 0)
