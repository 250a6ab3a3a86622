"""Every notion, by every method, against a brute-force reading of its definition."""

import random
from collections import Counter

import pytest

from sharesmith._base.progress import silent
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from support.probing.cases import check_case
from support.probing.circuits import mutant, products_of_sums, threshold_pipeline, without_xors
from support.probing.oracle import Oracle


@pytest.mark.parametrize("batch", range(2))
def test_random_circuits_and_mutants_agree_with_the_definitions(batch):
    cases = 200
    verdicts = sum(map(check_case, range(batch * cases, (batch + 1) * cases)), Counter())
    assert len(verdicts) == 24
    assert min(verdicts.values()) >= cases // 25, verdicts


def test_composition_agrees_on_correlated_inputs_and_feed_forward_paths():
    rng = random.Random(4)
    composed = Counter()
    for case in range(250):
        circuit = threshold_pipeline(rng)
        circuit = mutant(circuit, rng) if case % 3 == 0 else circuit
        circuit = without_xors(circuit, rng) if case % 2 else circuit
        oracle, prover = (
            Oracle(circuit),
            Prover(circuit, Budget(Limits(threads=1)), silent, "reduce"),
        )
        registers = [index for index, node in enumerate(circuit.nodes) if node.kind == "register"]
        wires = rng.sample(registers, rng.randint(2, 5))
        for outcome, expected in [
            (prover.decide("probing", "glitch", 1), oracle.highest_order("probing", "glitch", 1)),
            (prover.uniform(), not oracle.non_uniform_inputs()),
            (prover.independent([wires]), oracle.independent(wires)),
        ]:
            assert outcome.holds == bool(expected), case
            composed[outcome.holds] += "composition" in outcome.argument
    assert min(composed[True], composed[False]) >= 40, composed


def test_terms_are_dropped_only_where_a_sum_of_masks_hides_them():
    """Every mask has several readers here, so only Gaussian elimination can find what it hides."""
    rng = random.Random(5)
    verdicts = Counter()
    for case in range(300):
        circuit = products_of_sums(rng)
        wires = [wire for (wire,) in circuit.outputs]
        oracle = Oracle(circuit)
        outcome = Prover(circuit, Budget(Limits(threads=1)), silent, "reduce").independent([wires])
        assert outcome.holds == oracle.independent(wires), case
        if example := outcome.counterexample:
            (found,) = oracle.distributions(example.leaking)
            one, other = (found[bits[0] + 2 * bits[1]] for bits in example.secrets)
            assert (one != other).any(), case
        verdicts[outcome.holds] += 1
    assert min(verdicts[True], verdicts[False]) >= 60, verdicts
