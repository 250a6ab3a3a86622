"""Small logic for polynomials over GF(2), and what a circuit costs."""

from __future__ import annotations

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.logic import Logic, Op
from sharesmith._share_gen.native import improve, minimise

__all__ = ["FLIP_FLOP_AREA", "estimated_area", "improve", "logic_area", "minimise"]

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
