"""Exact verdicts on a run, against a simulation of every value of its secrets and masks."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, product

import numpy as np
import pytest

from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.gates import HOLD, ZERO, Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup, SecretClass
from sharesmith._masked_rtl.setup.steps import in_steps
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import MODELS, Limits
from sharesmith._verify.netlist.run_circuit import CLASSES_ONLY, decide_run

AND, XOR, NOT, SELECT = 0b1000, 0b0110, 0b01, 0b1100_1010
FRESH = InputBit(is_fresh=True)


class Wiring:
    def __init__(self):
        self.nets, self.inputs, self.cells, self.flip_flops = 2, [], [], []

    def net(self):
        self.nets += 1
        return self.nets - 1

    def input(self):
        self.inputs.append(self.net())
        return self.inputs[-1]

    def gate(self, truth, *operands):
        self.cells.append(Cell("gate", operands, self.net(), truth))
        return self.nets - 1

    def register(self, d):
        self.flip_flops.append(FlipFlop(d, self.net(), 0))
        return self.nets - 1

    def netlist(self):
        ports = {"x": Port("x", "input", tuple(self.inputs))}
        names = {net: f"n{net}" for net in range(self.nets)}
        parts = tuple(self.cells), tuple(self.flip_flops)
        return Netlist("top", self.nets, ports, *parts, names=names)


def setup_of(changes, secrets, masks, probed):
    classes = SecretClass("any", (None,) * secrets), SecretClass("zero", (0,) * secrets)
    names = (tuple(f"{n}{i}" for i in range(count)) for n, count in (("s", secrets), ("m", masks)))
    return RunSetup("test", tuple(changes), *names, ("p",), classes, (), frozenset(probed), ())


def decide(netlist, run, model="glitch", order=1):
    budget = Budget(Limits(threads=1))
    return decide_run(netlist, in_steps(netlist, run), model, order, budget, silent)


def on_both_edges(netlist, falling):
    """In two steps a cycle, as the reader gives a design whose `falling` registers load midway."""
    second, first = netlist.nets, netlist.nets + 1
    cells, flops = [Cell(HOLD, (second,), first, NOT)], [FlipFlop(first, second, 0, kind=HOLD)]
    for net, flop in enumerate(netlist.flip_flops, first + 1):
        is_due = first if flop.q in falling else second
        cells.append(Cell(HOLD, (flop.q, flop.d, is_due), net, SELECT))
        flops.append(replace(flop, d=net))
    parts = {"cells": (*netlist.cells, *cells), "flip_flops": tuple(flops)}
    return replace(netlist, nets=first + len(cells), steps=2, **parts)


def random_run(rng):
    wiring = Wiring()
    nets = [wiring.input() for _ in range(3)]
    for _ in range(rng.randint(1, 4)):
        gate = wiring.gate(rng.choice([AND, XOR, XOR]), *rng.sample(nets, 2))
        nets.append(wiring.register(rng.choice([gate, *nets])) if rng.random() < 0.6 else gate)

    def bit():
        if rng.random() < 0.15:
            return FRESH
        secret = rng.choice([None, None, 0, 1])
        masks = rng.sample(range(4), rng.choice([1, 1, 1, 1, 2, 2, 3, 0]))
        return InputBit(rng.random() < 0.2, secret, tuple(masks), rng.choice([None] * 5 + [0]))

    changes = [
        {net: bit() for net in wiring.inputs if not cycle or rng.random() < 0.3}
        for cycle in range(3)
    ]
    # Classes that agree on a bit let a leak of that bit pass.
    choices = rng.sample([[0, 0, 1, None], rng.choice([[0], [1], [0, 0, 1, None]])], 2)
    patterns = (tuple(map(rng.choice, choices)) for _ in range(rng.choice([2, 2, 3])))
    return wiring.netlist(), replace(
        setup_of(changes, 2, 4, rng.sample(range(3), rng.randint(1, 3))),
        classes=tuple(SecretClass("class", pattern) for pattern in patterns),
        classes_only=rng.random() < 0.7,
        excluded=frozenset(net for net in range(2, wiring.nets) if rng.random() < 0.2),
        probe_distance=rng.choice([None, 0, 1]),
    )


def simulated(netlist, run, steps, falling):
    """The value of each (net, step), by public bit, secret and masks."""
    fresh = sum(bit.is_fresh for inputs in run.inputs() for bit in inputs.values())
    public, secret, masks = np.indices((2, 4, 16 << fresh))
    values, used = {}, 4
    for step, (inputs, half) in enumerate(product(run.inputs(), range(steps))):
        for net, bit in inputs.items():
            if half:
                values[net, step] = values[net, step - 1]
                continue
            terms = [masks >> mask for mask in ((used,) if bit.is_fresh else bit.masks)]
            terms += [] if bit.secret is None else [secret >> bit.secret]
            terms += [] if bit.public is None else [public]
            values[net, step] = sum((term & 1 for term in terms), 0 * masks + bit.constant) & 1
            used += bit.is_fresh
        for flop in netlist.flip_flops:
            source = flop.d if half == (flop.q in falling) else flop.q
            values[flop.q, step] = values[source, step - 1] if step else 0 * masks
        for cell in netlist.cells:
            a, b = (values[net, step] for net in cell.inputs)
            values[cell.output, step] = cell.truth >> (a + 2 * b) & 1
    return values


def told_apart(netlist, run, model, order, steps, falling):
    """The pairs of secrets that some probes tell apart."""
    values = simulated(netlist, run, steps, falling)
    feeds = {cell.output: cell.inputs for cell in netlist.cells if model != "standard"}

    def cone(net):
        return {net} if net not in feeds else set().union(*map(cone, feeds[net]))

    probes = {
        (step, frozenset(product(cone(net), {step, max(0, step - (model == "transition"))})))
        for net, step in values
        if step // steps in run.probed_cycles and net not in run.excluded
    }
    cycles = run.cycles if run.probe_distance is None else run.probe_distance + 1
    pairs = set()
    for chosen in (found for size in range(order) for found in combinations(probes, size + 1)):
        if np.ptp([step for step, _ in chosen]) < cycles * steps:
            seen = frozenset().union(*(view for _, view in chosen))
            joint = np.sort(sum(values[signal] << place for place, signal in enumerate(seen)))
            pairs |= {(a, b) for a, b in np.ndindex(4, 4) if (joint[:, a] != joint[:, b]).any()}
    return pairs


@pytest.mark.parametrize("steps", [1, 2])
def test_random_runs_agree_with_a_simulation_of_every_case(steps):
    rng, verdicts = random.Random(1), Counter()
    for case in range(240 // steps):
        netlist, run = random_run(rng)
        model, order = rng.choice(MODELS), rng.choice([1, 1, 2])
        patterns = [group.secret for group in run.classes] if run.classes_only else [(None, None)]
        allowed = {
            secret
            for secret, pattern in product(range(4), patterns)
            if all(fixed in (None, secret >> at & 1) for at, fixed in enumerate(pattern))
        }
        falling = {flop.q for flop in netlist.flip_flops if steps == 2 and rng.random() < 0.5}
        pairs = told_apart(netlist, run, model, order, steps, falling)
        leaks = {pair for pair in pairs if allowed >= set(pair)}
        stepped = on_both_edges(netlist, falling) if steps == 2 else netlist
        check = decide(stepped, run, model, order)
        assert check.holds == (not leaks), case
        if leaks:
            assert tuple(s["s0"] + 2 * s["s1"] for s in check.finding.secrets) in leaks, case
        verdicts[check.holds, CLASSES_ONLY in check.argument] += 1
    assert len(verdicts) == 3
    assert min(verdicts.values()) >= 5, verdicts


def test_a_leak_on_both_edges_is_found_in_the_cycles_that_have_it():
    """A mask passes some registers, and for one cycle only it meets the share that it hides."""
    rng, verdicts = random.Random(2), Counter()
    for case in range(40):
        wiring = Wiring()
        share, late = wiring.input(), (mask := wiring.input())
        for _ in range(rng.randint(1, 3)):
            late = wiring.register(late)
        wiring.gate(XOR, share, late)
        netlist = wiring.netlist()
        falling = {flop.q for flop in netlist.flip_flops if rng.random() < 0.5}
        start = {share: InputBit(0, 0, (0,)), mask: InputBit(masks=(0,))}
        changes = [start, {mask: InputBit(masks=(1,))}, {}, {}]
        run, model = setup_of(changes, 2, 4, {rng.randrange(4)}), rng.choice(MODELS)
        check = decide(on_both_edges(netlist, falling), run, model)
        assert check.holds == (not told_apart(netlist, run, model, 1, 2, falling)), case
        verdicts[check.holds] += 1
    assert min(verdicts[True], verdicts[False]) >= 10, verdicts


def dom_chain(used=(0, 1, 2), width=1):
    """Two multipliers of three shares in a row, with held shares and new masks in each cycle.

    `used` gives the mask of each pair of domains, or None for no mask. The words are polynomials
    modulo x^width + 1.
    """
    wiring, driven = Wiring(), {}

    def new(bit):
        driven[net := wiring.input()] = bit
        return net

    def sharing(secret):
        masks = 2 * secret, 2 * secret + 1
        return [new(InputBit(0, secret, masks)), *(new(InputBit(masks=(m,))) for m in masks)]

    def word(number):
        return list(zip(*(sharing(number * width + bit) for bit in range(width)), strict=True))

    def total(nets):
        return reduce(partial(wiring.gate, XOR), nets)

    def output_bit(a, b, i, bit, masks):
        for j in range(3):
            term = total(wiring.gate(AND, a[i][k], b[j][bit - k]) for k in range(width))
            yield wiring.register(term if i == j else total([term, masks[i + j - 1][bit]]))

    def multiply(a, b):
        fresh = [[new(FRESH) for _ in range(width)] for _ in range(3)]
        masks = [[ZERO] * width if mask is None else fresh[mask] for mask in used]
        return [[total(output_bit(a, b, i, k, masks)) for k in range(width)] for i in range(3)]

    for share in multiply(multiply(word(0), word(1)), word(2)):
        total(share)
    return wiring.netlist(), setup_of([driven, {}, {}], 3 * width, 6 * width, {2})


@pytest.mark.parametrize(("used", "highest"), [((0, 1, 2), 2), ((0, 1, None), 1), ((0, 0, 2), 0)])
def test_a_dom_circuit_needs_all_its_masks_for_the_second_order(used, highest):
    """A mask that is used twice cancels in domain 0, whose output is then a0 & b."""
    check = decide(*dom_chain(used), order=2)
    assert (check.holds, check.highest_order) == (highest == 2, highest)
    assert check.holds or len(check.finding.probes) == highest + 1


def test_two_probes_on_whole_output_shares_are_decided_over_the_layer_before():
    """Over their own layer, this takes minutes."""
    budget = Budget(Limits(threads=1, timeout=120))
    assert decide_run(*dom_chain(width=3), "glitch", 2, budget, silent).holds


def test_a_register_on_the_falling_edge_is_probed_in_the_second_half_of_its_cycle():
    wiring = Wiring()
    share, mask, enable = (wiring.input() for _ in range(3))
    late = wiring.register(wiring.gate(AND, mask, enable))
    wiring.gate(XOR, share, late)
    netlist = on_both_edges(wiring.netlist(), {late})
    start = {share: InputBit(0, 0, (0,)), mask: InputBit(masks=(0,)), enable: InputBit()}
    changes = [start, {}, {enable: InputBit(1)}]
    assert decide(netlist, setup_of(changes, 1, 1, {0, 1})).holds
    (probe,) = decide(netlist, setup_of(changes, 1, 1, {2})).finding.probes
    assert probe.wire.endswith("@2.5")


def test_a_long_run_is_not_unrolled():
    netlist, run = dom_chain()
    long = replace(run, changes=run.changes + ({},) * 10_000, probed_cycles=frozenset({10_000}))
    check = decide(netlist, long)
    assert check.holds is None
    assert "the limit is 200,000" in check.argument
