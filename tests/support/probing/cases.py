"""One seeded case of the property test: every notion, by every method, against the oracle."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache
from math import comb

from sharesmith._base.progress import silent
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.derive import derive
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import MODELS, NOTIONS, Limits
from sharesmith._verify.exact.prover import Prover
from support.probing import circuits
from support.probing.oracle import Oracle

METHODS = ("auto", "reduce", "algebra", "enumerate", "bdd")
_QUESTIONS = [
    (notion, model)
    for notion in NOTIONS[:-1]
    for model in MODELS
    if notion == "probing" or model != "transition"
]
_GENERATED = [
    ((0, 1, 2, 3, 4, 5, 7, 6), 3, 3),
    ((0, 3, 6, 1, 5, 4, 2, 7), 3, 3),
    ((0, 0, 0, 1), 1, 3),
    ((1, 2, 2, 0), 2, 3),
    ((0, 1, 1, 1), 1, 4),
]
_MAX_INPUTS = 12
_MAX_WORK = 500_000
"""Keeps the oracle quick: probe sets times their cost, in cases."""


@cache
def _generated():
    found = []
    for table, bits_out, shares in _GENERATED:
        sbox = SBox("tiny", table, bits_out)
        sharing = derive(sbox, shares).circuit
        if sharing.bits_in * shares + sharing.random_bits <= _MAX_INPUTS:
            found.append(circuits.from_sharing(sharing))
    return found


def random_circuit(rng):
    families = [circuits.gate_soup, circuits.gadget_chain, circuits.threshold_pipeline]
    families.append(lambda rng: rng.choice(_generated()))
    circuit = rng.choices(families, weights=[9, 6, 4, 1])[0](rng)
    if len(circuit.nodes) < 40 and rng.random() < 0.2:
        circuit = circuits.without_xors(circuit, rng)
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        circuit = circuits.mutant(circuit, rng)
    circuit = circuits.with_history(circuit, rng)
    if len(circuit.nodes) % 5 == 0:
        probed = frozenset(at for at in range(len(circuit.nodes)) if rng.random() < 0.7)
        circuit = replace(circuit, probed=probed)
    return circuit


def check_case(seed, methods=METHODS):
    """Assert that the prover agrees with the oracle, and count the verdicts by question."""
    rng = random.Random(seed)
    circuit = random_circuit(rng)
    oracle = Oracle(circuit)
    size = len(circuit.nodes)
    affordable = [t for t in (2, 3) if comb(size, t) * (len(oracle.secret) + 512) < _MAX_WORK]
    order = rng.choice([1, *affordable[: max(1, circuit.share_count - 1)]])
    observations = [rng.sample(range(size), rng.randint(1, 3)) for _ in range(3)]
    table = oracle.first_table()
    highest = {question: oracle.highest_order(*question, order) for question in _QUESTIONS}
    leaking = [index for index, wires in enumerate(observations) if not oracle.independent(wires)]
    non_uniform, wrong = oracle.non_uniform_inputs(), oracle.wrong_inputs(table)

    for method in methods:
        prover = Prover(circuit, Budget(Limits(threads=1)), silent, method)
        where = f"seed {seed}, method {method}"
        outcomes = {}
        for (notion, model), expected in highest.items():
            outcome = outcomes[f"{notion} {model}"] = prover.decide(notion, model, order)
            found = outcome.holds, outcome.highest_order
            assert found == (expected == order, expected), f"{where}: {notion} {model}"
            if not outcome.holds:
                _check_probes(oracle, notion, model, outcome, where)
        outcome = outcomes["observations"] = prover.independent(observations)
        assert outcome.holds == (not leaking), where
        if leaking:
            assert outcome.counterexample.observation == leaking[0], where
            _check_leak(oracle, outcome.counterexample, where)
        outcomes |= {"uniform": prover.uniform(), "function": prover.computes(table)}
        for question, failing in ("uniform", non_uniform), ("function", wrong):
            example = outcomes[question].counterexample
            assert outcomes[question].holds == (not failing), f"{where}: {question}"
            if failing:
                assert (_public(oracle, example), _number(example.secrets[0])) in failing, where
    return Counter(f"{name}: {outcome.holds}" for name, outcome in outcomes.items())


def _number(bits):
    return sum(bit << place for place, bit in enumerate(bits))


def _public(oracle, example):
    return _number(dict(example.inputs)[wire] for wire in oracle.publics)


def _check_leak(oracle, example, where):
    assert set(example.leaking) <= set(example.observed), where
    found = oracle.distributions(example.leaking)[_public(oracle, example)]
    one, other = (found[_number(bits)] for bits in example.secrets)
    assert (one != other).any(), f"{where}: the two secrets look alike"


def _check_probes(oracle, notion, model, outcome, where):
    example = outcome.counterexample
    seen = frozenset().union(*(oracle.view(wire, model) for wire in example.probes))
    assert seen == set(example.observed), where
    internal = len(example.probes) - len(example.output_probes)
    assert internal <= outcome.highest_order + 1, where
    if notion == "probing":
        _check_leak(oracle, example, where)
    elif notion != "pini" or not example.output_probes:
        assert not oracle.allowed(notion, frozenset(example.leaking), internal), where
