import itertools
from functools import reduce
from operator import and_, xor

import pytest

from sharesmith._base.errors import InputError
from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.logic import Gate, Logic
from sharesmith._share_gen.threshold.native import improve, minimise
from sharesmith._share_gen.threshold.tradeoff import estimated_area, logic_area

ARITIES = {"zero": 0, "one": 0, "not": 1, "mux": 3}
OPS = [*ARITIES, "and", "nand", "or", "nor", "xor", "xnor"]


def columns_of(points, inputs):
    columns = [sum((x >> bit & 1) << k for k, x in enumerate(points)) for bit in range(inputs)]
    return columns, (1 << len(points)) - 1


def masks_up_to(degree, inputs):
    subsets = (s for size in range(degree + 1) for s in itertools.combinations(range(inputs), size))
    return [sum(1 << bit for bit in subset) for subset in subsets]


def assert_computes(logic, polynomials, points):
    columns, ones = columns_of(points, logic.inputs)

    def monomial(mask):
        return reduce(and_, (c for bit, c in enumerate(columns) if mask >> bit & 1), ones)

    wanted = [reduce(xor, map(monomial, polynomial), 0) for polynomial in polynomials]
    assert logic.evaluate(columns, ones) == wanted


def drawn(rng, masks, density):
    return {mask for mask in masks if rng.random() < density}


@pytest.mark.parametrize("effort", range(4))
@pytest.mark.parametrize("inputs", [0, 1, 2, 3, 4, 6])
def test_random_polynomials_keep_their_function(rng, inputs, effort):
    polynomials = [drawn(rng, range(1 << inputs), density) for density in (0.1, 0.3, 0.5, 0.9)]
    assert_computes(minimise(polynomials, inputs, effort), polynomials, range(1 << inputs))


@pytest.mark.parametrize(("inputs", "degree"), [(12, 3), (13, 3), (13, 13)])
def test_both_sides_of_the_limit_of_exhaustive_patterns(rng, inputs, degree):
    masks = masks_up_to(degree, inputs)
    polynomials = [drawn(rng, masks, 40 / len(masks)) for _ in range(3)]
    assert_computes(minimise(polynomials, inputs, 2), polynomials, range(1 << inputs))


def test_a_product_that_a_sample_would_take_for_zero_survives():
    polynomials = [{(1 << 40) - 1, 1}, {1}]
    points = [(1 << 40) - 1, *((1 << 40) - 1 ^ 1 << bit for bit in range(40))]
    assert_computes(minimise(polynomials, 40, 2), polynomials, points)


def test_monomials_may_be_wider_than_a_machine_word(rng):
    masks = masks_up_to(2, 140)
    polynomials = [drawn(rng, masks, 0.01) for _ in range(2)]
    points = masks + [int.from_bytes(rng.bytes(17)) for _ in range(500)]
    assert_computes(minimise(polynomials, 140), polynomials, points)


def test_constant_repeated_and_passed_outputs_need_no_logic():
    polynomials = [set(), {0}, {2}, {2}, {0, 2}]
    logic = minimise(polynomials, 2)
    assert_computes(logic, polynomials, range(4))
    assert sorted(gate.op for gate in logic.gates) == ["not", "one", "zero"]


@pytest.mark.parametrize(
    ("polynomial", "ops"),
    [
        ({0, 3}, ["nand"]),
        ({0, 1, 2, 3}, ["nor"]),
        ({1, 2, 3}, ["or"]),
        ({0, 1, 2}, ["xnor"]),
        ({2, 3, 5}, ["mux"]),
        ({0, 3, 5}, ["xor", "nand"]),
    ],
)
def test_the_cheapest_gates_are_found(polynomial, ops):
    assert [gate.op for gate in minimise([polynomial], 3, 2).gates] == ops


def test_outputs_share_their_sums():
    prefixes = [{1 << bit for bit in range(end)} for end in range(2, 21)]
    assert logic_area(minimise(prefixes, 20, 0)) == 19 * 2


def test_a_product_of_sums_is_recovered_from_its_512_monomials():
    groups = [[1 << bit for bit in range(start, start + 8)] for start in (0, 8, 16)]
    logic = minimise([set(map(sum, itertools.product(*groups)))], 24, 0)
    assert len(logic.gates) == 3 * 7 + 2


@pytest.mark.parametrize("effort", range(3))
def test_improve_keeps_the_function_of_any_gates(rng, effort):
    columns, ones = columns_of(range(32), 5)
    for _ in range(40):
        ops = rng.choice(OPS, 25).tolist()
        gates = [
            Gate(op, tuple(rng.integers(signal, size=ARITIES.get(op, 2)).tolist()))
            for signal, op in enumerate(ops, start=5)
        ]
        logic = Logic(5, tuple(gates), tuple(rng.integers(30, size=6).tolist()))
        assert improve(logic, effort).evaluate(columns, ones) == logic.evaluate(columns, ones)


def test_more_effort_gives_less_area_and_the_same_effort_the_same_gates(rng):
    polynomials = [drawn(rng, masks_up_to(3, 6), 0.5) for _ in range(3)]
    assert logic_area(minimise(polynomials, 6, 2)) < logic_area(minimise(polynomials, 6, 0))
    assert minimise(polynomials, 6, 1) == minimise([sorted(p)[::-1] for p in polynomials], 6, 1)


def test_the_estimate_counts_inner_registers_only():
    component = Component((ShareBit(0, 0), ShareBit(0, 1)), (), minimise([{1, 2}, {2}], 2))
    stage = Stage((Logic.identity(2),), (component,))
    assert estimated_area(MaskedCircuit((stage,))) == 2
    assert estimated_area(MaskedCircuit((stage, stage))) == pytest.approx(4 + 2 * 5.67, abs=0.05)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="monomial 0x8 is not a mask of 3 inputs"):
        minimise([{8}], 3)
    with pytest.raises(ValueError, match="monomial -0x1 is not a mask"):
        minimise([{-1}], 3)
    with pytest.raises(InputError, match="effort must be a whole number from 0 to 3, not 4"):
        minimise([{1}], 3, effort=4)
    with pytest.raises(ValueError, match="reads a signal that does not come before it"):
        improve(Logic(1, (Gate("xor", (0, 1)),), (1,)))
