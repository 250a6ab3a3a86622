"""Small logic for polynomials over GF(2), and what a circuit costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.logic import Gate, Logic, Op

FLIP_FLOP_AREA = 5.67
_GATE_AREAS: dict[Op, float] = {
    "zero": 0.0,
    "one": 0.0,
    "not": 0.67,
    "and": 1.33,
    "nand": 1.0,
    "or": 1.33,
    "nor": 1.0,
    "xor": 2.0,
    "xnor": 2.0,
    "mux": 2.33,
}


def minimise(polynomials: Sequence[Collection[int]], inputs: int, effort: int = 1) -> Logic:
    """Return logic for polynomials, each a set of monomials given as bit masks of the inputs.

    `effort` runs from 0, one quick pass to rank candidates by, to 3, for a final result.
    """
    gates: list[Gate] = []

    @cache
    def gate(op: Op, *operands: int) -> int:
        gates.append(Gate(op, operands))
        return inputs + len(gates) - 1

    def build(monomials: frozenset[int]) -> int:
        if monomials <= {0}:
            return gate("one" if monomials else "zero")
        if 0 in monomials:
            return gate("not", build(monomials - {0}))
        counts = Counter(i for m in sorted(monomials) for i in range(inputs) if m >> i & 1)
        variable = counts.most_common(1)[0][0]
        quotient = frozenset(m ^ 1 << variable for m in monomials if m >> variable & 1)
        rest = frozenset(m for m in monomials if not m >> variable & 1)
        term = variable if quotient == {0} else gate("and", variable, build(quotient))
        return gate("xor", term, build(rest)) if rest else term

    outputs = tuple(build(frozenset(polynomial)) for polynomial in polynomials)
    return Logic(inputs, tuple(gates), outputs)


def logic_area(logic: Logic) -> float:
    """Return the area of the gates, in gate equivalents."""
    return sum(_GATE_AREAS[gate.op] for gate in logic.gates)


def estimated_area(circuit: MaskedCircuit) -> float:
    """Return the area of the gates and the inner registers, in gate equivalents."""
    area = FLIP_FLOP_AREA * circuit.shares * sum(stage.bits_in for stage in circuit.stages[1:])
    for stage in circuit.stages:
        area += sum(map(logic_area, stage.fronts))
        area += sum(logic_area(component.logic) for component in stage.components)
    return round(area, 1)
