"""Following a run clears no probe that brute force sees leak, and proves whole operations."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from sharesmith._base.progress import silent
from sharesmith._masked_rtl.setup.run import InputBit, SecretClass
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import MODELS, Limits
from sharesmith._verify.sequential.follow.proof import follow_run
from support.probing.run_oracle import AND, MUX, NAND, XOR, Builder, leaking_probes

ONE, ZERO = InputBit(1), InputBit()


def follow(netlist, run, model="transition", **limits):
    return follow_run(netlist, run, model, Budget(Limits(threads=1, **limits)), silent)


def random_core(rng):
    """Shared registers that load, hold, move, add and multiply, with some gates miswired."""
    build, shares = Builder(rng.randint(4, 7)), rng.choice([2, 3, 3])
    cycles = len(build.changes)
    extra = [
        build.input({0: InputBit(masks=(build.new("mask"),))}),
        build.input({1: InputBit(public=build.new("public"))}),
        build.input({2: InputBit(is_fresh=True), 4: ZERO}),
    ]
    ports, end = [], rng.choice([1, 1, 2, cycles])
    for _ in range(rng.randint(2, 3)):
        again = rng.choice([3, cycles, cycles])
        ports.append([build.input({0: b, end: ZERO, again: b}) for b in build.sharing(shares)])
    load = build.input({0: ONE, 1: ZERO})
    state = [[next(build.nets) for _ in range(shares)] for _ in range(len(ports) + 1)]
    for bit, own in enumerate(state):
        a, b, c = rng.sample(state, 3)
        select = build.input({k: InputBit(rng.getrandbits(1)) for k in range(cycles)})
        select = extra[1] if rng.random() < 0.1 else select
        kind, pad = rng.choice(["move", "move", "add", "toffoli", "and"]), rng.choice(extra)
        is_padded, holds = rng.random() < 0.4, rng.random() < 0.3
        for share, q in enumerate(own):
            d = c[share]
            if kind == "add":
                d = build.sum(d, a[share])
            elif kind != "move":
                is_shared = shares == 3
                part = (
                    build.product_share(a, b, share) if is_shared else build.gate(AND, a[0], b[0])
                )
                d = part if kind == "and" else build.sum(d, part)
            if is_padded and share < 2:
                d = build.sum(d, pad)
            if rng.random() < 0.04:
                d = build.gate(rng.choice([XOR, NAND]), d, rng.choice(rng.choice(state)))
            if holds:
                d = build.gate(MUX, d, q, select)
            if bit < len(ports):
                d = build.gate(MUX, d, ports[bit][share], load)
            build.flop(d, q, None if (bit, share) == (len(ports), 0) else rng.getrandbits(1))
    excluded = frozenset(cell.output for cell in build.cells if rng.random() < 0.1)
    return build.done(excluded=excluded)


def random_two_share_core(rng):
    """Products whose terms are stored apart and then summed, with some masks and sums miswired."""
    build = Builder(rng.randint(4, 5))
    cycles, held = len(build.changes), (build.new("mask"),)
    pads = [
        *[build.input({1: InputBit(is_fresh=True), 4: ZERO})] * 3,
        build.input({0: InputBit(masks=held)}),
        build.input({0: InputBit(1, masks=held), 3: InputBit(masks=held)}),
        build.input({0: InputBit(masks=(build.new("mask"),))}),
    ]
    chosen = build.input({rng.randrange(3): InputBit(public=build.new("public"))})
    bits = [
        [build.input({0: share._replace(constant=rng.getrandbits(1))}) for share in sharing]
        for sharing in (build.sharing(2) for _ in range(3))
    ]
    a, b, c = ([build.flop(net) for net in bit] for bit in bits)
    for _ in range(2):
        pad, result = rng.choice(pads), []
        select = build.input({k: InputBit(int(k > 1)) for k in range(cycles)})
        select = rng.choice([None, None, None, select, select, chosen])
        for share in range(2):
            terms = [build.gate(AND, a[share], b[other]) for other in (share, 1 - share)]
            terms[1] = build.sum(terms[1], pad) if rng.random() < 0.95 else terms[1]
            stored = [next(build.nets) for _ in terms]
            for d, q in zip(terms, stored, strict=True):
                initial = None if rng.random() < 0.05 else 0
                build.flop(build.gate(MUX, d, q, select) if select else d, q, initial)
            total = build.sum(*stored)
            result.append(build.gate(rng.choice([XOR] * 9 + [NAND]), *stored))
            if rng.random() < 0.3:
                kept = build.flop(total)
                build.flop(build.gate(rng.choice([XOR, AND]), kept, total))
            if rng.random() < 0.2:
                build.flop(build.gate(AND, rng.choice(stored), rng.choice(c)))
        a, b, c = result, c if rng.random() < 0.8 else a, b
    build.sum(*(build.flop(net) for net in [a[0], rng.choice([*a, *b, *c])]))
    excluded = frozenset(cell.output for cell in build.cells if rng.random() < 0.1)
    return build.done(excluded=excluded)


@pytest.mark.parametrize("make", [random_core, random_two_share_core])
@pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 900), marks=pytest.mark.long)])
def test_random_cores_agree_with_brute_force(make, seeds, monkeypatch):
    verdicts, probes = Counter(), Counter()
    for seed in seeds:
        netlist, run = make(random.Random(seed))
        run, model = replace(run, classes_only=seed % 4 == 0), MODELS[seed % 3]
        leaks = leaking_probes(netlist, run, model)
        asked = leaking_probes(netlist, run, model, from_zero=True) if run.classes_only else leaks
        is_secure = all(net in run.excluded for net, _ in asked)
        holds = follow(netlist, run, model).check.holds
        assert holds in (None, is_secure), seed
        verdicts[is_secure, holds] += 1
        # Without replays a leak stops nothing, so the cycles after it are compared too.
        with monkeypatch.context() as patch:
            patch.setattr("sharesmith._verify.sequential.follow.proof.MAX_REPLAYS", 0)
            cleared = follow(netlist, run, model).cleared
        found = {(net, cycle) for cycle, nets in cleared.items() for net in nets}
        assert not found & leaks, seed
        safe = {
            (n, c) for n in range(netlist.nets) if n not in run.excluded for c in cleared
        } - leaks
        probes.update(safe=len(safe), cleared=len(safe & found))
    assert min(verdicts[True, True], verdicts[False, False]) > len(seeds) / 8
    assert probes["cleared"] > 0.97 * probes["safe"]


def serial_core(cycles, *, is_uniform=True, meets_in=None, is_held=False, **more):
    """Nine bits go round through a Toffoli gate, whose old inputs stay in a further register."""
    build = Builder(cycles)
    load = build.input({0: ONE, 1: ZERO})
    words = [[[next(build.nets) for _ in range(3)] for _ in range(3)] for _ in range(3)]
    a, b, c = words[0]
    product = [build.product_share(a, b, share) for share in range(3)]
    result = [build.sum(c[k], product[k]) for k in range(3)] if is_uniform else product
    stage = [[build.flop(net) for net in bit] for bit in (b, result, a)]
    for word, before in zip(words, [*words[1:], stage], strict=True):
        for bit, source in zip(word, before, strict=True):
            for q, d, share in zip(bit, source, build.sharing(3), strict=True):
                port = build.input({0: share, 1: share if is_held else ZERO})
                build.flop(build.gate(MUX, d, port, load), q)
    for net in c:
        build.flop(build.flop(net))
    if meets_in:
        now = build.input({meets_in - 1: ONE, meets_in: ZERO})
        build.sum(*(build.flop(build.gate(AND, net, now)) for net in a))
    return build.done(**more)


def test_a_long_run_is_proved_beside_stale_values():
    assert follow(*serial_core(300)).check.holds


def two_share_loop(cycles, meets_in=None):
    """A shift register that is fed by a product, whose four terms are stored apart."""
    build = Builder(cycles)
    load = build.input({0: ONE, 1: ZERO})
    pad = build.input({0: InputBit(is_fresh=True)})
    state = [[next(build.nets) for _ in range(2)] for _ in range(6)]
    a, b, c = state[0], state[2], state[5]
    result = []
    for k in range(2):
        inner = build.sum(build.gate(AND, a[k], b[k]), c[k])
        cross = build.sum(build.gate(AND, a[k], b[1 - k]), pad)
        result.append(build.sum(build.flop(inner), build.flop(cross)))
    for bit, source in zip(state, [result, *state[:-1]], strict=True):
        for q, d, share in zip(bit, source, build.sharing(2), strict=True):
            build.flop(build.gate(MUX, d, build.input({0: share, 1: ZERO}), load), q)
    if meets_in:
        now = build.input({meets_in - 1: ONE})
        build.sum(build.flop(build.gate(AND, result[0], now)), a[1])
    return build.done()


def test_terms_that_are_stored_apart_are_followed_by_their_sum():
    assert follow(*two_share_loop(80), "glitch").check.holds
    check = follow(*two_share_loop(80, meets_in=70), "glitch").check
    assert check.is_leak and "cycle 70" in check.argument


def test_a_late_leak_is_replayed_and_explained():
    check = follow(*serial_core(120, meets_in=102)).check
    assert check.is_leak and "cycle 102" in check.argument
    (probe,), (first, second) = check.finding.probes, check.finding.secrets
    assert len(probe.shares) == 3 and first != second and "<- leaks" in check.finding.tree


def test_a_leak_outside_the_probed_cycles_does_not_count():
    netlist, run = serial_core(30, meets_in=22)
    assert follow(netlist, run).check.is_leak
    assert follow(netlist, replace(run, probed_cycles=run.probed_cycles - {22, 23})).check.holds


@pytest.mark.parametrize("fault", [{"is_uniform": False}, {"is_held": True}])
def test_a_lost_state_is_no_proof_and_keeps_what_was_cleared(fault):
    netlist, run = serial_core(200, **fault)
    followed = follow(netlist, run, "glitch")
    assert not followed.check.holds and len(followed.cleared[1]) == netlist.nets


def test_a_leak_between_secrets_that_no_class_has_is_left_open():
    build = Builder(2)
    build.sharing(2)
    build.sum(*(build.input({0: share}) for share in build.sharing(2)))
    netlist, run = build.done(classes=(SecretClass("a", (0, 1)), SecretClass("b", (1, 1))))
    assert follow(netlist, run).check.holds is False
    assert follow(netlist, replace(run, classes_only=True)).check.holds is None


@pytest.mark.parametrize("starts_at_zero", [False, True])
def test_a_flip_flop_with_no_initial_value_may_start_at_any(starts_at_zero):
    build = Builder(3)
    mode = next(build.nets)
    build.flop(mode, mode, None)
    shares = (build.input({0: share}) for share in build.sharing(2))
    build.sum(*(build.flop(build.gate(AND, net, mode)) for net in shares))
    assert follow(*build.done(starts_at_zero=starts_at_zero)).check.holds is starts_at_zero


@pytest.mark.parametrize(
    ("limits", "flag"), [({"memory": 20_000}, "--memory"), ({"timeout": 1e-6}, "--timeout")]
)
def test_a_limit_is_no_decision(limits, flag):
    check = follow(*serial_core(300), **limits).check
    assert check.holds is None and flag in check.argument
