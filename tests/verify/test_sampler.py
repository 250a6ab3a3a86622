"""The statistical probing test, against the exact methods, SciPy and its own stated rates."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sharesmith._base.progress import silent
from sharesmith._base.simd import kernels
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sampled.probing import batches, leak
from sharesmith._verify.sampled.probing.batches import RUNS_PER_TILE, Sampler
from sharesmith._verify.sampled.probing.runs import run_of_circuit, run_of_roles
from sharesmith._verify.sampled.probing.sample import sample_run
from sharesmith._verify.sampled.probing.statistic import surprise
from sharesmith._verify.sequential.unroll import Unrolling, unroll
from support.probing import circuits
from support.probing.circuits import AND, OR, Builder

MAKERS = circuits.gate_soup, circuits.gadget_chain, circuits.threshold_pipeline
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 20))]


def sample(circuit, model="glitch", order=1, runs=1 << 15, limits=None, progress=silent, **more):
    budget = Budget(limits or Limits(threads=1))
    return sample_run(*run_of_circuit(circuit), model, order, runs, budget, progress, **more)


def sampler_of(circuit, threads=1, seed=0):
    netlist, run = run_of_circuit(circuit)
    budget, run = Budget(Limits(threads=threads)), replace(run, classes_only=True)
    return Sampler(netlist, run, ("glitch", 1), {}, budget, ignore, seed)


def ignore(done):
    pass


def wide(width, shares=3, seen=2):
    """One probe sees some shares among many masks, and no probe sees fewer of the masks."""
    build = Builder()
    signals = build.secret(shares)[:seen] + [build.random() for _ in range(width - seen)]
    groups = [build.product(*signals[start::seen]) for start in range(seen)]
    build.product(*groups)
    return build.circuit()


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_exact_verdicts(seed):
    rng, verdicts = random.Random(seed), set()
    for index in range(500):
        if index >= 45 and len(verdicts) == 4:
            break
        circuit = MAKERS[index % 3](rng)
        circuit = circuits.mutant(circuit, rng) if rng.random() < 0.5 else circuit
        model, order = rng.choice(["standard", "glitch"]), rng.choice([1, 1, 2])
        exact = Prover(circuit).decide("probing", model, order).holds
        check = sample(circuit, model, order, runs=1 << 17, seed=index)
        assert check.holds is (None if exact else False), (index, model, order)
        assert exact or 1 <= len(check.finding.probes) <= order
        verdicts.add((order, exact))
    assert len(verdicts) == 4


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_exact_verdicts_on_transitions(seed):
    rng, verdicts = random.Random(seed), set()
    for index in range(15):
        circuit = circuits.mutant(rng.choice(MAKERS[:2])(rng), rng)
        netlist, run = run_of_circuit(circuit)
        nets = {kind: [] for kind in ("share", "random", "public")}
        for net, node in enumerate(circuit.nodes, 2):
            nets.get(node.kind, []).append(net)
        secrets = tuple(
            tuple(net for net in nets["share"] if circuit.nodes[net - 2].secret == bit)
            for bit in range(len(circuit.secret_names))
        )
        roles = Roles(secrets, (), (*nets["random"], *nets["public"]), {})
        flops = tuple(replace(flop, initial=rng.getrandbits(1)) for flop in netlist.flip_flops)
        netlist, mode = replace(netlist, flip_flops=flops), rng.choice(["fresh", "held", "static"])
        unrolled = unroll(netlist, roles, Unrolling(3, mode, from_start=True, transitions=True))
        run = run_of_roles(netlist, roles, mode, range(3))
        for order in (1, 2):
            exact = Prover(unrolled).decide("probing", "transition", order).holds
            check = sample_run(netlist, run, "transition", order, 1 << 17, Budget(Limits()), silent)
            assert check.holds is (None if exact else False), (index, mode, order)
            verdicts.add(exact)
    assert verdicts == {True, False}


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_sets_stand_out_no_more_often_than_stated(seed, monkeypatch):
    """Before the confirmation, which lowers the rate. This fails if the sets are not counted."""
    alarms, build = set(), Builder()
    monkeypatch.setattr(leak.Suspect, "confirm", lambda suspect: alarms.add(trial))
    for masks in [0] * 300 + [1, 4, 11, 15, 21]:
        build.product(build.secret(2)[0], *(build.random() for _ in range(masks)))
    netlist, run = run_of_circuit(build.circuit())
    budget, rate, trials = Budget(Limits(threads=1)), 0.1, 40
    for trial in range(100 * seed, 100 * seed + trials):
        sample_run(netlist, run, "glitch", 1, 1, budget, silent, false_alarm=rate, seed=trial)
    assert len(alarms) <= stats.binom.ppf(0.99, trials, rate)


@pytest.mark.parametrize("width", [2, 6, 11, 15, 20])
def test_p_values_hold_for_dense_and_sparse_tables(width):
    sampler = sampler_of(wide(width))
    signals = sorted({*map(int, sampler.native.signals(0)[[2, 3, *range(5, 3 + width)]])})
    assert len(signals) == width
    for is_parity in (False, True):
        plan, cases = sampler.native.plan_one(signals, is_parity), sampler.cases(1)
        found = np.array([sampler.count(plan, 1, cases, ignore).surprise[0] for _ in range(150)])
        for rate in (0.3, 0.1, 0.01):
            alarms = (found + math.log(2) > -math.log(rate)).sum()
            assert alarms <= stats.binom.ppf(0.999, len(found), rate)


@pytest.mark.parametrize("width", [1, 6, 7, 15, 16, 17, 21, 26])
def test_the_tables_of_uniform_bits_have_the_expected_cells(width):
    sampler, tiles = sampler_of(wide(width + 2)), 32
    signals = sorted(map(int, sampler.native.signals(0)[5 : 5 + width]))
    counts = sampler.count(sampler.native.plan_one(signals, False), tiles, sampler.cases(1), ignore)
    load = stats.poisson(tiles * RUNS_PER_TILE / 2**width)
    cells, repeats = 2**width * load.sf(1), 2**width * (load.mean() - load.sf(0))
    assert counts.cells[0] == pytest.approx(cells, abs=5 * cells**0.5)
    assert counts.repeats[0] == pytest.approx(repeats, abs=5 * repeats**0.5)


def test_the_bound_is_never_below_the_chi_square_tail():
    for cells in (1, 2, 50, 10_000):
        values = cells + np.linspace(0, 12, 25) * (2 * cells) ** 0.5
        bound, exact = surprise(values, np.full(25, cells)), -stats.chi2.logsf(values, cells)
        assert (bound <= exact).all()
        assert (bound >= exact - 4).all()


def test_kernels_and_threads_count_alike(monkeypatch):
    found = []
    for threads, kernel in enumerate(kernels(), 1):
        monkeypatch.setenv("SHARESMITH_SIMD", kernel)
        sampler = sampler_of(wide(70, shares=2), threads)
        ((_, plan),) = sampler.plans()
        counts = sampler.count(plan, 16, sampler.cases(1), ignore)
        found.append([*counts.surprise, *counts.cells, *counts.repeats])
    assert all(each == pytest.approx(found[0]) for each in found)


@pytest.mark.parametrize(("width", "shares"), [(10, 2), (18, 2), (60, 2), (100, 5)])
def test_a_leak_in_a_wide_set_is_found_and_narrowed_to_its_shares(width, shares):
    finding = sample(wide(width, shares, seen=shares)).finding
    names = [f"s0_{share}@0" for share in range(shares)]
    assert finding.reason.startswith(f"The distribution of {', '.join(names)} differs")
    assert sorted(finding.probes[0].shares) == names
    assert sorted(bit for secret in finding.secrets for bit in secret.values()) == [0, 1]


def noisy(masks, others):
    """A register holds the secret, if none of some masks is set, among other signals."""
    build = Builder()
    first, second = build.secret(2)
    noise = build.product(*(build.random() for _ in range(masks)))
    mask = build.random()
    hidden = [build.register(build.xor(first, mask)), second]
    # The wires in between are not probed: only the last register and what follows it are.
    total = build.gate(AND, build.xor(build.register(build.xor(*hidden)), mask), noise)
    start = build.register(build.gate(OR, total, build.gate(AND, build.random(), build.random())))
    build.product(start, *(build.random() for _ in range(others)))
    netlist, run = run_of_circuit(build.circuit())
    return netlist, replace(run, excluded=frozenset(range(start + 2)), classes_only=True)


def test_a_small_leak_does_not_drown_in_the_wide_set_around_it():
    check = sample_run(*noisy(4, 40), "glitch", 1, 1 << 18, Budget(Limits()), silent)
    assert check.is_leak
    assert len(check.finding.probes[0].sees) <= 6
    assert check.finding.tree.count("<- leaks") == 1


def test_the_stated_effect_parts_what_is_found_from_what_is_missed():
    def effect(masks):
        ones = np.array([1 / 4 + 3 / 8 / 2**masks, 1 / 4])
        table = np.array([ones, 1 - ones]) / 2
        return math.sqrt(stats.chi2_contingency(table, correction=False).statistic)

    def check(masks, seed):
        budget = Budget(Limits(threads=1))
        return sample_run(*noisy(masks, 0), "glitch", 1, 6 * 4096, budget, silent, seed=seed)

    stated = float(check(10, 0).argument.split("(Cohen's w) of ")[1].split()[0])
    assert stated < effect(3) < 1.2 * stated
    assert sum(check(3, seed).is_leak for seed in range(20)) >= 18
    assert not any(check(6, seed).is_leak for seed in range(5))


def test_a_set_that_is_too_wide_is_said_to_be():
    check = sample(wide(60))
    assert check.found_no_leak
    assert "The widest set has 60 signals. In " in check.argument
    assert "too few values repeat to show any effect" in check.argument


def test_a_leak_needs_the_public_bit_beside_it():
    build = Builder()
    first, second = build.secret(2)
    build.xor(build.xor(first, build.add("public", name="p")), second)
    finding = sample(build.circuit(), "standard").finding
    assert list(finding.public) == ["p@0"]


def test_cleared_probes_are_skipped_at_order_1_only():
    circuit = wide(2, shares=2)
    skip = {0: [len(circuit.nodes) + 1]}
    assert sample(circuit, skip=skip).found_no_leak
    assert sample(circuit, order=2, skip=skip).is_leak


def test_probes_keep_their_distance():
    build = Builder()
    build.register(build.secret(2)[0])
    netlist, run = run_of_circuit(build.circuit())
    early, late = run.changes[0][2], run.changes[0][3]
    idle = type(early)()
    changes = ({2: early, 3: idle}, {2: idle}, {}, {3: late})
    run = replace(run, changes=changes, probed_cycles=frozenset(range(4)))
    for distance, holds in ((0, None), (1, None), (2, False), (None, False)):
        limited = replace(run, probe_distance=distance)
        assert sample_run(netlist, limited, "glitch", 2, 1, Budget(Limits()), silent).holds is holds


def test_little_memory_means_batches_and_too_little_no_decision():
    small = Limits(memory=1 << 20, threads=1)
    assert sample(wide(10, shares=2), limits=small).is_leak
    check = sample(circuits.dom(3), order=2, runs=1 << 18, limits=small)
    assert not check.limited
    assert "262,144 simulations" in check.argument
    check = sample(wide(10), limits=Limits(memory=1000))
    assert check.limited
    assert not check.found_no_leak
    assert "raise --memory" in check.argument


def test_batches_add_up_to_a_leak_that_none_of_them_shows(monkeypatch):
    def leaks(tiles):
        budget = Budget(Limits(threads=1))
        return sample_run(*noisy(3, 0), "glitch", 1, tiles * RUNS_PER_TILE, budget, silent).is_leak

    monkeypatch.setattr(batches, "_MOST_TILES", 1)
    assert not leaks(1)
    assert leaks(15)


def test_a_second_order_leak_needs_both_probes():
    assert sample(circuits.dom(2)).found_no_leak
    assert len(sample(circuits.dom(2), order=2).finding.probes) == 2


def test_the_time_limit_and_an_interrupt_stop_it():
    check = sample(wide(20), runs=10**11, limits=Limits(timeout=0.1))
    assert check.limited
    assert "the time limit of 0.1 s ran out" in check.argument

    def interrupt(label, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sample(wide(20), runs=10**11, progress=interrupt)
