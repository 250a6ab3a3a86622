"""The prover against published verdicts, and against the circuits on which SILVER is wrong."""

import csv

import pytest

from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.interop.nl import read_nl
from support.probing.circuits import AND, NOT, Builder, dom


def test_every_filled_verdict_of_the_reference_netlists(shared):
    with open(shared / "netlists" / "expected.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    for row in rows:
        circuit = read_nl(shared / "netlists" / row["file"])
        table = Prover(circuit, Budget(Limits(memory=64 << 20))).table()
        assert table.pop(("uniform", None)).holds == (row["uniform"] == "yes"), row["file"]
        assert len(table) == 8
        for (notion, model), outcome in table.items():
            expected = row[f"{notion}_{'robust' if model == 'glitch' else model}"]
            assert outcome.holds is not None
            assert expected in ("", str(outcome.highest_order)), (row["file"], notion, model)


@pytest.mark.parametrize(
    ("name", "notion", "model", "holds"),
    [
        ("missed_leak", "probing", "standard", False),
        ("missed_leak", "probing", "glitch", False),
        ("split_ni", "ni", "glitch", False),
        ("repeated_output", "uniform", "glitch", False),
        ("secret_as_share", "uniform", "glitch", False),
        ("not_a_bijection", "uniform", "glitch", True),
    ],
)
def test_traps_get_their_true_verdict(shared, name, notion, model, holds):
    circuit = read_nl(shared / "netlists" / "traps" / f"{name}.nl")
    assert Prover(circuit).decide(notion, model, 1).holds is holds


@pytest.mark.parametrize("shares", [2, 3, 4, 5])
def test_the_domain_oriented_product_has_its_published_orders(shares):
    table = Prover(dom(shares)).table(min(shares - 1, 3))
    full = min(shares - 1, 3)
    assert table.pop(("uniform", None)).holds
    assert [outcome.highest_order for outcome in table.values()] == [full] * 5 + [0] * 3


def test_as_many_probes_as_shares_reveal_the_secret():
    outcome = Prover(dom(2)).decide("probing", "standard", 5)
    assert (outcome.holds, outcome.highest_order) == (False, 1)
    assert outcome.counterexample.reason == "The distribution of s0_0, s0_1 changes with s0."


def test_a_glitch_shows_what_the_settled_value_hides():
    build = Builder()
    a0, a1 = build.secret(2)
    masked = build.xor(a0, build.random(), a1)
    circuit = build.circuit()
    assert Prover(circuit).decide("probing", "standard", 1).holds
    example = Prover(circuit).decide("probing", "glitch", 1).counterexample
    assert (example.probes, example.observed) == ((masked,), (0, 1, 2))
    assert example.leaking == example.shares == (a0, a1)
    assert example.secrets == ((0,), (1,))


def test_logic_that_feeds_nothing_is_probed():
    build = Builder()
    bit = build.secret(2)
    dangling = build.product(*bit)
    assert Prover(build.circuit(bit)).decide("probing", "glitch", 1).counterexample.probes == (
        dangling,
    )


def test_one_share_overwriting_another_leaks_only_with_transitions():
    build = Builder()
    a0, a1 = build.secret(2)
    second = build.add("register", [a1], before=build.register(a0))
    circuit = build.circuit()
    assert Prover(circuit).decide("probing", "glitch", 1).holds
    assert Prover(circuit).decide("probing", "transition", 1).counterexample.probes == (second,)


def test_a_leak_for_one_public_value_names_that_value():
    build = Builder()
    a0, a1 = build.secret(2)
    enable = build.add("public")
    mask = build.gate(AND, build.random(), build.gate(NOT, enable))
    build.xor(build.register(build.xor(a0, mask)), a1)
    assert Prover(build.circuit()).decide("probing", "glitch", 1).counterexample.inputs == (
        (enable, 1),
    )


def test_a_simulator_may_choose_its_share_by_the_public_value():
    build = Builder()
    build.gate(0xE4, build.add("public"), *build.secret(2))
    assert Prover(build.circuit()).decide("ni", "standard", 1).holds
    assert Prover(build.circuit()).decide("ni", "glitch", 1).counterexample.shares == (1, 2)


def test_pini_sees_all_outputs_of_one_share_index_together():
    build = Builder()
    a0, a1 = build.secret(2)
    mask = build.random()
    padded = build.register(build.xor(a1, mask))
    example = (
        Prover(build.circuit([padded, a1], [mask, a1])).decide("pini", "standard", 1).counterexample
    )
    assert example.output_probes == (padded, mask)
    assert example.shares == (a1,)
    assert Prover(build.circuit([padded, a1], [a0, a1])).decide("pini", "standard", 1).holds


def test_a_uniformity_failure_names_only_the_biased_shares():
    build = Builder()
    a, b, c = (build.secret(3) for _ in range(3))
    product = build.threshold_product(a, b)
    example = Prover(build.circuit(c, product)).decide("uniform", "glitch", 1).counterexample
    assert example.leaking
    assert set(example.leaking) <= set(product)
    assert "are not uniform" in example.reason


def test_probe_sets_are_counted_after_covered_probes_are_dropped():
    # 5 inputs, 4 products, 2 masked products and 2 sums; with glitches, 4 cones and 2 sums.
    assert Prover(dom(2)).count_probe_sets("probing", "standard", 2) == 13 + 78
    assert Prover(dom(2)).count_probe_sets("probing", "glitch", 1) == 6
    assert Prover(dom(2)).count_probe_sets("sni", "glitch", 1) == 8
