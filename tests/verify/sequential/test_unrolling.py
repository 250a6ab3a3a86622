"""Verdicts on clocked netlists, against plain simulation of every input sequence."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist, Port
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.notions import NotionChecker
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.netlist.roles import assign_roles
from sharesmith._verify.netlist.scenarios import DrivenNetlist, unrolled_coverage
from sharesmith._verify.netlist.tied_enables import without_tied_enables
from sharesmith._verify.sampled.working_modes import sample_function
from sharesmith._verify.sequential.timing import pipeline_cycles, register_depth
from sharesmith._verify.sequential.unroll import INPUTS, Unrolling, unroll
from support.probing.oracle import Oracle

SHARES, RANDOM, CONTROL, FIRST = (2, 3, 4), 5, 6, 7
CYCLES = 3


def random_netlist(rng, shares, feedback):
    """Logic, registers, and logic again. With feedback, a register may be read before its layer."""
    registers = [FIRST, FIRST + 1, FIRST + 2]
    cells = []

    def add_gates(readable, count):
        for _ in range(count):
            net = FIRST + len(registers) + len(cells)
            inputs = tuple(rng.choice(readable, 2, replace=False).tolist())
            cells.append(Cell("", inputs, net, int(rng.choice([6, 6, 8, 4, 14]))))
            readable = [*readable, net]
        return readable

    inputs = [*SHARES[:shares], RANDOM, RANDOM, CONTROL]
    early = add_gates(inputs + registers[:1] * feedback, 2)
    stored = [early[-1], early[-2], int(rng.choice(early))]
    add_gates(registers + inputs * int(rng.random() < 0.3), 2)
    ports = [Port(f"x{k}", "input", (SHARES[k],)) for k in range(shares)]
    ports += [
        Port("rnd", "input", (RANDOM,)),
        Port("c", "input", (CONTROL,), {"SILVER": "control"}),
    ]
    initial = [int(rng.integers(2)) if feedback else None for _ in registers]
    flip_flops = tuple(map(FlipFlop, stored, registers, initial))
    return Netlist("m", cells[-1].output + 1, {p.name: p for p in ports}, tuple(cells), flip_flops)


def simulated_verdict(netlist, shares, inputs, model, order, steady):
    """Enumerate all runs. For each choice of controls, no probes may tell secrets apart."""
    sharings = CYCLES if inputs == "fresh" else 1
    hidden_bits = sharings * (shares - 1) + CYCLES
    index = np.arange(1 << (CYCLES + sharings + hidden_bits))
    bits = [(index >> k & 1).astype(np.uint8) for k in range(CYCLES + sharings + hidden_bits)]
    controls, secrets = [[bits.pop() for _ in range(count)] for count in (CYCLES, sharings)]
    masks = [[bits.pop() for _ in range(shares - 1)] for _ in range(sharings)]
    cones = {net: {net} for net in range(2, netlist.nets)}
    for cell in netlist.cells * (model != "standard"):
        cones[cell.output] = cones[cell.inputs[0]] | cones[cell.inputs[1]]
    runs, state = (
        [],
        {f.q: np.full(len(index), f.initial or 0, np.uint8) for f in netlist.flip_flops},
    )
    for cycle in range(CYCLES):
        own = masks[cycle % sharings]
        values = dict(zip(SHARES, [*own, sum(own, secrets[cycle % sharings]) & 1], strict=False))
        values |= {RANDOM: bits[cycle * (inputs != "static")], CONTROL: controls[cycle], **state}
        for cell in netlist.cells:
            values[cell.output] = (
                cell.truth >> values[cell.inputs[0]] + 2 * values[cell.inputs[1]] & 1
            )
        state = {f.q: values[f.d] for f in netlist.flip_flops}
        runs.append(values)
    probes = {
        frozenset(
            (seen, t)
            for seen in cones[net]
            for t in range(max(steady, cycle - (model == "transition")), cycle + 1)
        )
        for cycle in range(steady, CYCLES)
        for net in runs[0]
    }
    probes = [probe for probe in probes if not any(probe < other for other in probes)]
    for chosen in itertools.combinations_with_replacement(probes, order):
        scenario = sum(
            runs[t][net].astype(int) << k for k, (net, t) in enumerate(set().union(*chosen))
        )
        by_secret = np.sort(scenario.reshape(1 << CYCLES, 1 << sharings, -1))
        if (by_secret != by_secret[:, :1]).any():
            return False
    return True


@pytest.mark.parametrize("feedback", [False, True])
@pytest.mark.parametrize("inputs", ["fresh", "held", "static"])
@pytest.mark.parametrize(
    ("model", "order"), [("standard", 1), ("glitch", 1), ("transition", 1), ("standard", 2)]
)
def test_unrolling_gives_the_verdict_of_simulation(rng, feedback, inputs, model, order):
    # Go on until both verdicts have come up, and without feedback both kinds of circuit.
    verdicts, is_pipeline = [], {False, True} if feedback else set()
    while len(verdicts) < (30 if order == 1 else 5) or len(set(verdicts)) + len(is_pipeline) < 4:
        shares = order + 1
        netlist = random_netlist(rng, shares, feedback)
        roles = assign_roles(netlist, sbox_shares=shares)
        if (register_depth(netlist) is None) != feedback:
            continue
        is_pipeline.add(pipeline_cycles(netlist, roles) is not None)
        driven = DrivenNetlist(netlist, roles, inputs, CYCLES if feedback else None)
        coverage = unrolled_coverage(driven, order=order, transitions=model == "transition")
        holds = (
            NotionChecker(coverage, Budget(Limits(threads=1)), silent)
            .check("probing", model, order)
            .holds
        )
        assert holds == simulated_verdict(netlist, shares, inputs, model, order, int(not feedback))
        verdicts.append(holds)


def default_check(netlist, roles):
    coverage = unrolled_coverage(DrivenNetlist(netlist, roles), transitions=True)
    return NotionChecker(coverage, Budget(Limits(threads=1)), silent).check(
        "probing", "transition", 1
    )


@pytest.mark.parametrize("initial", [None, 1])
def test_the_default_covers_each_way_of_driving_the_inputs(rng, initial):
    verdicts = []
    while len(verdicts) < 60 or len(set(verdicts)) < 2:
        netlist = random_netlist(rng, 2, False)
        started = tuple(replace(flip_flop, initial=initial) for flip_flop in netlist.flip_flops)
        netlist = replace(netlist, flip_flops=started)
        check = default_check(netlist, assign_roles(netlist, sbox_shares=2))
        steady = int(initial is None)
        expected = all(simulated_verdict(netlist, 2, w, "transition", 1, steady) for w in INPUTS)
        # The simulation holds the inputs for good, so it cannot see the change to the next ones.
        assert check.holds == expected or (expected and "follows another" in check.argument)
        verdicts.append(check.holds)


def test_a_tied_enable_gives_the_verdict_of_the_plain_register(rng):
    verdicts = []
    while len(verdicts) < 40 or len(set(verdicts)) < 2:
        plain = random_netlist(rng, 2, False)
        roles = assign_roles(plain, sbox_shares=2)
        holds = [
            Cell("", (f.q, f.d, 1), plain.nets + k, 0xCA) for k, f in enumerate(plain.flip_flops)
        ]
        enabled = replace(
            plain,
            nets=plain.nets + len(holds),
            cells=(*plain.cells, *holds),
            flip_flops=tuple(FlipFlop(hold.output, hold.inputs[0]) for hold in holds),
        )
        verdicts.append(default_check(plain, roles).holds)
        assert default_check(without_tied_enables(enabled, roles), roles).holds == verdicts[-1]


def late_sums(rng):
    """Two output shares, each a share plus masks, that arrive after 0 or 1 cycles."""
    inputs, cells = [*SHARES[:2], RANDOM], []
    late = {net: FIRST + k for k, net in enumerate(inputs)}
    outputs = []
    for share in SHARES[:2]:
        terms = [net for net in (share, RANDOM) if rng.random() < 0.9]
        total = 0
        for net in terms:
            operand = late[net] if rng.random() < 0.4 else net
            cells.append(Cell("", (total, operand), FIRST + len(late) + len(cells), 6))
            total = cells[-1].output
        outputs.append(total)
    ports = [Port(f"x{k}", "input", (SHARES[k],)) for k in range(2)]
    ports += [Port("rnd", "input", (RANDOM,))]
    ports += [Port(f"y{k}", "output", (net,)) for k, net in enumerate(outputs)]
    registers = tuple(FlipFlop(net, q) for net, q in late.items())
    nets = FIRST + len(late) + len(cells)
    return Netlist("m", nets, {port.name: port for port in ports}, tuple(cells), registers)


def test_the_sample_finds_the_ways_in_which_brute_force_finds_a_function(rng):
    def works(mode):
        oracle = Oracle(unroll(netlist, roles, Unrolling(2, mode)))
        table = oracle.first_table()
        return len(set(table)) > 1 and not oracle.wrong_inputs(table)

    seen = []
    while len(seen) < 40 or len(set(seen)) < 4:
        netlist = late_sums(rng)
        roles = assign_roles(netlist, sbox_shares=2)
        seen.append(tuple(mode for mode in INPUTS if works(mode)))
        found = sample_function(netlist, roles, None, None, Budget(Limits()))
        assert (found.modes if found.check.holds else ()) == seen[-1]
        for mode in INPUTS:
            found = sample_function(netlist, roles, mode, None, Budget(Limits()))
            assert bool(found.check.holds) == (mode in seen[-1])
