"""Circuits far beyond enumeration: sound ones are proved, and broken ones are caught."""

import random
from dataclasses import replace

import pytest

from sharesmith._base.progress import silent
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.threshold.derive import derive
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Node
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.netlist.design_rtl import pipeline_circuit
from support.designs import catalogue_design
from support.probing.circuits import Builder, from_sharing, without_xors

BITS = 12


def feistel_pipeline(shares, *, registers=True, uniform=True):
    """Four stages of Toffoli gates between linear layers, with no fresh bit, and their table."""
    rng = random.Random(shares)
    build = Builder()
    bits = [build.secret(shares) for _ in range(BITS)]
    plain = [sum((x >> bit & 1) << x for x in range(1 << BITS)) for bit in range(BITS)]
    for stage in range(4):
        bits = build.registers(bits) if stage and registers else bits
        for _ in range(BITS):
            to, source = rng.sample(range(BITS), 2)
            bits[to] = list(map(build.xor, bits[to], bits[source]))
            plain[to] ^= plain[source]
        order = rng.sample(range(BITS), BITS)
        for target in order[:4]:
            controls = rng.sample(order[4:], shares - 1)
            bits[target] = build.toffoli(bits[target], *(bits[bit] for bit in controls))
            plain[target] ^= plain[controls[0]] & plain[controls[1]] & plain[controls[-1]]
        if stage == 0 and not uniform:
            bits[order[0]] = build.threshold_product(*(bits[bit] for bit in order[4:6]))
    table = [sum((plain[bit] >> x & 1) << bit for bit in range(BITS)) for x in range(1 << BITS)]
    return without_xors(build.circuit(*bits), rng), table


@pytest.mark.parametrize("shares", [3, 4])
def test_a_wide_pipeline_is_proved_by_composition(shares):
    circuit, table = feistel_pipeline(shares)
    outcomes = [Prover(circuit).decide("probing", model, 1) for model in ("standard", "glitch")]
    outcomes += [Prover(circuit).decide("uniform", "glitch", 1), Prover(circuit).computes(table)]
    for outcome in outcomes:
        assert outcome.holds
        assert "composition" in outcome.argument
    assert Prover(circuit).decide("probing", "glitch", 2).highest_order == 1


def test_a_wide_pipeline_without_its_registers_leaks():
    circuit, _ = feistel_pipeline(3, registers=False)
    example = Prover(circuit).decide("probing", "glitch", 1).counterexample
    assert [circuit.nodes[wire].share for wire in example.leaking] == [0, 1, 2]


def test_a_non_uniform_stage_is_not_composed():
    circuit, _ = feistel_pipeline(3, uniform=False)
    assert Prover(circuit).decide("uniform", "glitch", 1).holds is False


def test_one_wrong_entry_is_found_among_thousands():
    circuit, table = feistel_pipeline(3)
    table[2741] ^= 1 << 5
    example = Prover(circuit).computes(table).counterexample
    assert example.secrets == (tuple(2741 >> bit & 1 for bit in range(BITS)),)
    assert example.probes == circuit.outputs[5]
    assert len(example.inputs) == 3 * BITS


def test_a_fault_that_no_sample_would_meet_is_found():
    build = Builder()
    a0, a1 = build.secret(2)
    rare = build.product(*(build.random() for _ in range(40)))
    circuit = build.circuit([a0, build.xor(a1, rare)])
    assert Prover(circuit).computes([0, 1]).holds is False
    hidden = build.xor(build.random(), build.xor(build.register(build.product(rare, a0)), a1))
    leak = build.product(build.register(build.product(rare, a0)), a1)
    outcome = Prover(build.circuit()).independent([[hidden], [a0, rare], [leak], [a0, a1]])
    assert outcome.counterexample.observation == 2


def test_a_wrong_function_comes_with_a_failing_sharing():
    build = Builder()
    a, b = build.secret(2), build.secret(2)
    circuit = build.circuit(list(map(build.product, a, b)))
    example = Prover(circuit).computes([0, 0, 0, 1]).counterexample
    a0, a1, b0, b1 = (bit for _, bit in example.inputs)
    assert example.secrets == ((a0 ^ a1, b0 ^ b1),)
    assert a0 & b0 ^ a1 & b1 != (a0 ^ a1) & (b0 ^ b1)


def test_a_stage_that_is_right_only_on_the_values_that_reach_it():
    build = Builder()
    bits = [build.secret(3) for _ in range(8)]
    for _ in range(4):
        twins = build.registers([build.refreshed(bit) for bit in bits])
        bits = build.registers([build.refreshed(bit) for bit in bits])
        # Both sharings hold one value, so a0 * (a + a') adds nothing to the sum.
        zeros = [list(map(build.xor, bit, twin)) for bit, twin in zip(bits, twins, strict=True)]
        noise = [
            [build.product(bit[0], share) for share in zero]
            for bit, zero in zip(bits[::-1], zeros, strict=True)
        ]
        bits = [list(map(build.xor, bit, extra)) for bit, extra in zip(bits, noise, strict=True)]
    assert Prover(build.circuit(*bits)).computes(range(256)).holds


def test_words_of_32_lanes_split_into_their_lanes():
    build = Builder()
    lanes = []
    for _ in range(32):
        a, b, c = (build.secret(3) for _ in range(3))
        first = build.registers([build.toffoli(a, b, c), b, c])
        lanes.append([*first[0], *build.toffoli(first[1], first[0], first[2])])
    words = [list(word) for word in zip(*lanes, strict=True)]
    sound = [words[0] + words[1], words[3] + words[5], words[2]]
    assert Prover(build.circuit()).independent(sound).holds
    outcome = Prover(build.circuit()).independent([*sound, words[3] + words[4] + [lanes[17][5]]])
    assert outcome.counterexample.observation == 3
    assert outcome.counterexample.leaking == tuple(lanes[17][3:])


@pytest.mark.parametrize("question", ["probing", "ni", "uniform"])
def test_threads_share_a_long_count(question):
    rng = random.Random(7)
    build = Builder()
    bit, masks = build.secret(2), [build.random() for _ in range(17)]
    soup = [build.gate(rng.getrandbits(16), *rng.sample(masks + bit, 4)) for _ in range(12)]
    circuit = build.circuit(*zip(soup[::2], soup[1::2], strict=True))
    found = []
    for method, threads in ("enumerate", 1), ("enumerate", 3), ("bdd", 1), ("auto", 3):
        prover = Prover(circuit, Budget(Limits(threads=threads)), silent, method)
        outcome = (
            prover.uniform() if question == "uniform" else prover.decide(question, "glitch", 1)
        )
        found.append(replace(outcome, argument=""))
    assert found[0] == found[1]
    assert len({(outcome.holds, outcome.highest_order) for outcome in found}) == 1


def test_aes_with_a_fresh_bit_missing_gets_a_verdict():
    circuit = from_sharing(derive(lookup("aes"), 3).circuit)
    verdicts = set()
    for index, node in enumerate(circuit.nodes):
        if node.kind == "random" and False not in verdicts:
            nodes = (*circuit.nodes[:index], Node("gate"), *circuit.nodes[index + 1 :])
            verdicts.add(Prover(replace(circuit, nodes=nodes)).decide("probing", "glitch", 1).holds)
    assert False in verdicts
    assert None not in verdicts


@pytest.mark.parametrize(("name", "shares"), [("aes", 3), ("speedy", 4)])
def test_the_widest_catalogue_designs_are_proved_after_synthesis(name, shares):
    circuit = pipeline_circuit(catalogue_design(name, shares))
    assert Prover(circuit).computes(lookup(name).table).holds
    assert Prover(circuit).decide("probing", "glitch", 1).holds
    assert Prover(circuit).decide("uniform", "glitch", 1).holds
