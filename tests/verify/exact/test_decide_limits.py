"""Budgets, progress, interruption, and circuits that cannot be decided as given."""

import random
import signal
from dataclasses import replace

import pytest

from sharesmith._base.errors import InputError
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit, Node
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from support.probing.circuits import Builder, dom


def tangle():
    """A wire that no reduction simplifies, in 70 variables."""
    rng = random.Random(0)
    build = Builder()
    wires = build.secret(2) + [build.random() for _ in range(68)]
    for _ in range(600):
        a, b, c = rng.sample(wires[-70:], 3)
        wires.append(build.xor(wires[-70], build.product(a, b), c))
    return build.circuit(), wires[-1]


def test_running_out_of_time_is_no_decision_and_keeps_the_orders_proved():
    outcome = Prover(dom(9), Budget(Limits(timeout=1))).decide("probing", "standard", 8)
    assert outcome.holds is None
    assert outcome.argument == "the time limit of 1 s ran out; raise --timeout"
    assert outcome.highest_order < 8
    assert outcome.counterexample is None


def test_one_time_limit_covers_the_whole_table():
    table = Prover(dom(3), Budget(Limits(timeout=1e-9))).table()
    assert {outcome.holds for outcome in table.values()} == {None}


def test_running_out_of_memory_is_no_decision():
    circuit, wire = tangle()
    outcome = Prover(circuit, Budget(Limits(memory=1 << 20))).independent([[wire]])
    assert outcome.holds is None
    assert outcome.argument == "the exact method needs more than 1 MiB; raise --memory"
    assert Prover(dom(3), Budget(Limits(memory=100))).decide("probing", "glitch", 1).holds is None


def test_a_leak_is_reported_although_another_observation_is_out_of_reach():
    circuit, wire = tangle()
    outcome = Prover(circuit, Budget(Limits(memory=1 << 20))).independent([[wire], [0, 1]])
    assert outcome.counterexample.observation == 1


def test_random_bits_that_reach_no_probe_cost_nothing():
    circuit = dom(3)
    crowded = replace(circuit, nodes=circuit.nodes + (Node("random"),) * 5000)
    assert Prover(crowded, Budget(Limits(memory=4 << 20))).decide("probing", "glitch", 1).holds


@pytest.mark.parametrize("long", ["many sets", "one hard set"])
def test_ctrl_c_stops_a_run_that_would_not_end(long):
    def press_ctrl_c(label, done, total):
        signal.raise_signal(signal.SIGINT)

    circuit, wire = tangle()
    with pytest.raises(KeyboardInterrupt):
        if long == "many sets":
            Prover(dom(12), progress=press_ctrl_c).decide("probing", "standard", 11)
        else:
            Prover(circuit, progress=press_ctrl_c).independent([[wire]])


def test_progress_ends_at_the_number_of_probe_sets_that_was_announced():
    steps = []
    Prover(dom(4), progress=lambda *step: steps.append(step)).decide("sni", "standard", 3)
    total = Prover(dom(4)).count_probe_sets("sni", "standard", 3)
    assert steps[-1] == ("SNI, standard: probe sets", total, total)


def test_the_outcome_does_not_depend_on_the_threads():
    tables = [Prover(dom(3), Budget(Limits(threads=threads))).table(3) for threads in (1, 2, 7)]
    assert tables[0] == tables[1] == tables[2]


SHARES = Node("share"), Node("share", share=1)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("gate", (0, 2), 6), "Node 2 reads a node that does not come before it"),
        (Node("gate", (-1,), 1, name="w", source="a.v:3"), "a.v:3: w reads a node"),
        (Node("gate", (0,), 4), "truth table that does not fit 1 operands"),
        (Node("gate", (0,), -1), "truth table that does not fit"),
        (Node("gate", (0,) * 17), "17 operands, and a gate takes at most 16"),
        (Node("register"), "is a register with 0 operands"),
        (Node("latch"), "unknown kind 'latch'"),
        (Node("random", before=9), "earlier value that is no node"),
        (Node("share", secret=1), "share of secret 1, which has no name"),
        (Node("share", share=1), r"shares of a must be numbered .* not \[0, 1, 1\]"),
        (Node("share", share=3), r"not \[0, 1, 3\]"),
    ],
)
def test_a_malformed_circuit_is_refused(node, message):
    with pytest.raises(InputError, match=message):
        Prover(Circuit((*SHARES, node), (), ("a",))).decide("probing", "glitch", 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: Prover(c).decide("snl", "glitch", 1), "Did you mean 'sni'"),
        (lambda c: Prover(c).decide("probing", "robust", 1), "model must be one of"),
        (lambda c: Prover(c).decide("probing", "glitch", 0), "order must be a whole number from 1"),
        (lambda c: Prover(c).decide("ni", "transition", 1), "ni is not defined with transitions"),
        (lambda c: Prover(replace(c, outputs=())).decide("uniform", "glitch", 1), "has none"),
        (
            lambda c: Prover(replace(c, outputs=((),))).decide("sni", "glitch", 1),
            "bit 0 has no shares",
        ),
        (
            lambda c: Prover(replace(c, outputs=((0,) * 65,))).decide("pini", "glitch", 1),
            "at most 64",
        ),
        (lambda c: Prover(Circuit((), (), ())).decide("probing", "glitch", 1), "has no secret"),
        (lambda c: Prover(c).independent([[0], [99]]), "Observation 1 names a node outside"),
        (lambda c: Prover(c).computes([0, 1]), "needs 4 entries, not 2"),
        (
            lambda c: Prover(c).computes([0, 1, 2, 0]),
            "Entry 2 of the table, 2, does not fit 1 output",
        ),
        (lambda c: Prover(c).computes([0, 1], secrets=[2]), "distinct secrets below 2"),
        (lambda c: Limits(timeout=0), "timeout must be a positive number"),
        (lambda c: Limits(timeout=float("nan")), "timeout must be a positive number"),
        (lambda c: Limits(memory=-1), "memory, in bytes, must be a whole number"),
        (lambda c: Limits(threads=0), "threads must be a whole number"),
    ],
)
def test_a_bad_argument_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(dom(2))


def test_a_table_may_name_its_input_bits():
    assert Prover(dom(2)).computes([0, 0, 0, 1], secrets=[1, 0]).holds
    assert Prover(dom(2)).computes([0, 1], secrets=[1]).holds is False
