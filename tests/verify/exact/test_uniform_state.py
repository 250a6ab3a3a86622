import random
from collections import Counter
from functools import reduce

import pytest

from sharesmith._base.errors import InputError
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.uniform_state import (
    MASKED,
    ONE,
    PUBLIC,
    SECRET,
    ZERO,
    DataState,
    GateStep,
    StateEngine,
    StepFailure,
)
from support.probing.coset_oracle import Gates, Table


def engine(**limits):
    return StateEngine(Budget(Limits(threads=1, **limits)))


def random_step(rng, cells):
    """Mostly invertible updates, which keep a state uniform; some are not."""
    gates = Gates(cells)
    now = list(gates.cells)
    for _ in range(rng.randint(1, 6)):
        target, a, b = (rng.randrange(cells) for _ in range(3))
        kind = rng.random()
        if kind < 0.5:
            now[target] = gates.sum(now[target], now[a] ^ rng.getrandbits(1))
        elif kind < 0.9:
            now[target] = gates.sum(now[target], gates.product(now[a], now[b] ^ rng.getrandbits(1)))
        else:
            now[target] = rng.choice([now[a], gates.product(now[a], now[b]), 1])
    signals = range(2 * (1 + cells + len(gates.rows)))
    probes = [rng.sample(signals, rng.randint(1, 5)) for _ in range(rng.randint(0, 2))]
    return gates, rng.sample(now, rng.randint(max(1, cells - 4), cells)), probes


def test_random_steps_agree_with_brute_force():
    rng, prover, seen = random.Random(1), engine(), Counter()
    for _ in range(2500):
        publics, masks = rng.randint(0, 1), rng.randint(0, 2)
        bits, shares = rng.randint(1, 3), rng.randint(2, 3)
        state = (
            DataState()
            .with_cells([PUBLIC] * publics + [MASKED] * masks)
            .with_sharings(bits, shares)
        )
        table = Table.start(publics, masks, bits, shares)
        for turn in range(3):
            gates, outputs, probes = random_step(rng, len(state))
            result = prover.advance(state, GateStep(len(state), gates.rows, outputs, probes))
            leaks = [table.through(gates, probe).leaks() for probe in probes]
            after = table.through(gates, outputs)
            failure = result if isinstance(result, StepFailure) else None
            seen[failure.kind if failure else "pass", turn > 0] += 1
            if failure is None:
                assert not any(leaks)
                assert after.mask_rank() == result.rank(range(len(outputs)))
            elif turn:
                # Only the first state is exact: later ones free the secrets that they compute.
                break
            elif failure.kind == "leak":
                assert failure.probe == leaks.index(True)
                assert table.through(
                    gates, [probes[failure.probe][m] for m in failure.members]
                ).leaks()
                break
            else:
                assert (failure.kind, any(leaks), after.mask_rank()) == ("biased", False, None)
                part = table.through(gates, [outputs[member] for member in failure.members])
                assert part.mask_rank() != len(failure.members)
                break
            state, table = result, after
    assert min(seen[kind, later] for kind in ("pass", "leak", "biased") for later in (0, 1)) > 100


def chi_layer(boxes, unguarded=None):
    """Keccak's chi on 3 shares, which is not uniform without its chain of guards."""
    bits = 5 * boxes
    gates = Gates(10 + 3 * bits)
    guards = [gates.cells[:5], gates.cells[5:10]]
    outputs = [[], [], []]
    for box in range(boxes):
        x = [gates.cells[10 + share * bits + 5 * box :][:5] for share in range(3)]
        for bit in range(5):
            one, two = guards[0][bit], guards[1][bit]
            pads = (0, 0, 0) if box == unguarded else (gates.sum(one, two), two, one)
            for share in range(3):
                a, b = x[(share + 1) % 3], x[(share + 2) % 3]
                j, k = (bit + 1) % 5, (bit + 2) % 5
                terms = [
                    gates.product(u, v) for u, v in ((a[j] ^ 1, a[k]), (a[j], b[k]), (b[j], a[k]))
                ]
                outputs[share].append(gates.sum(a[bit], pads[share], *terms))
        guards = x[1:]
    cells = [*guards[0], *guards[1], *outputs[0], *outputs[1], *outputs[2]]
    return DataState().with_cells([MASKED] * 10).with_sharings(bits, 3), GateStep(
        gates.count, gates.rows, cells
    )


def test_a_chain_of_guards_gives_a_uniform_state_again():
    state, step = chi_layer(64)
    assert engine().advance(state, step) == state


def test_a_box_without_its_guard_is_found_in_a_long_chain():
    failure = engine().advance(*chi_layer(64, unguarded=40))
    assert failure.kind == "biased"
    assert {(member - 10) % 320 // 5 for member in failure.members} == {40}


def test_equal_distributions_are_equal_states():
    state = DataState().with_sharings(2, 3)
    assert state.select([5, 4, 1, 0, 3, 2]) == state
    assert state.select([0, 1, 2, 3]) == DataState().with_cells([MASKED] * 4)
    assert state.select([0, 0]) != DataState().with_cells([MASKED] * 2)
    cells = DataState().with_cells([0, 1, PUBLIC, MASKED, SECRET])
    assert cells.kinds() == bytes([ZERO, ONE, PUBLIC, MASKED, SECRET])


def test_a_join_allows_both_states_and_keeps_what_they_share():
    twice = DataState().with_cells([MASKED]).select([0, 0])
    sharing = DataState().with_sharings(1, 2)
    assert twice.shape == sharing.shape
    assert twice.join(sharing) == sharing.join(twice) == sharing
    assert twice.join(twice) == twice
    joined = DataState().with_cells([0, 1, 1]).join(DataState().with_cells([1, 0, 1]))
    assert joined.kinds() == bytes([PUBLIC, PUBLIC, ONE])
    with pytest.raises(ValueError, match="one shape"):
        twice.join(DataState().with_cells([MASKED] * 2))


@pytest.mark.parametrize(
    ("limit", "advice"), [({"timeout": 1e-6}, "--timeout"), ({"memory": 4096}, "--memory")]
)
def test_a_limit_gives_no_decision(limit, advice):
    result = engine(**limit).advance(*chi_layer(8))
    assert result.kind == "undecided"
    assert advice in result.reason


def test_what_does_not_fit_is_refused():
    with pytest.raises(InputError, match="at most 65,000"):
        DataState().with_cells([MASKED] * 70_000)
    with pytest.raises(ValueError, match="earlier nodes"):
        GateStep(1, [(0, 2, 4)], [])
    with pytest.raises(ValueError, match="reads 1 cells"):
        engine().advance(DataState(), GateStep(1, [], []))


def test_a_gate_may_have_a_higher_degree_than_the_step():
    state, gates = DataState().with_cells([MASKED] * 10).with_sharings(1, 2), Gates(12)
    *masks, first, second = gates.cells
    high, same = (reduce(gates.product, order) for order in (masks, masks[::-1]))
    masked = gates.sum(gates.sum(first, high), same)
    secret = gates.sum(masked, second)
    after = engine().advance(state, GateStep(12, gates.rows, [*masks, masked, secret]))
    assert after == engine().advance(state, GateStep(12, gates.rows, [*masks, first, secret]))
    assert list(after.kinds()[-2:]) == [MASKED, SECRET]
    assert engine().advance(state, GateStep(12, gates.rows, [], [[secret]])).kind == "leak"
    assert engine().advance(state, GateStep(12, gates.rows, [high])).kind == "undecided"
