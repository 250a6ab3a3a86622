import random
from collections import Counter
from dataclasses import replace

from sharesmith._base.progress import silent
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.sequential.induction.proof import InductionProver
from support.rtl.core_oracle import environment, leaking_models, random_core


def test_no_core_is_passed_that_brute_force_finds_leaking():
    seen = Counter()
    for seed in range(70):
        rng = random.Random(seed)
        netlist = random_core(rng)
        prover = InductionProver(netlist, environment(netlist), Budget(Limits(threads=1)), silent)
        leaks = set().union(*(leaking_models(netlist, rng) for _ in range(6)))
        for model in ("glitch", "transition"):
            holds = prover.prove(model)[0].holds
            assert not (holds and model in leaks), (seed, model)
            seen[model, holds, model in leaks] += 1
    for model in ("glitch", "transition"):
        assert min(seen[model, True, False], seen[model, False, True]) >= 20
        # A few short runs miss some leaks, but an oracle that missed most would check little.
        assert seen[model, False, True] > 2 * seen[model, False, False]


def test_no_choice_of_a_buffer_changes_what_is_proved():
    """The parts are proved apart where they can be, whichever flip-flops are called a buffer."""
    passed = 0
    for seed in range(100, 160):
        rng = random.Random(seed)
        netlist = random_core(rng)
        chosen = rng.sample(netlist.flip_flops[1:], rng.randint(1, 3))
        plain = environment(netlist)
        buffered = replace(plain, buffer=frozenset(flop.q for flop in chosen))
        for model in ("glitch", "transition"):
            whole, apart = (
                InductionProver(netlist, each, Budget(Limits(threads=1)), silent)
                .prove(model)[0]
                .holds
                for each in (plain, buffered)
            )
            assert bool(whole) == bool(apart), (seed, model)
            passed += bool(apart)
    assert 20 <= passed <= 100
