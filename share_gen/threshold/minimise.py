"""Small logic for polynomials over GF(2), and what a circuit costs."""

from __future__ import annotations

from collections import Counter
from itertools import chain

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.logic import Logic, Op
from sharesmith._share_gen.threshold.native import improve, minimise

__all__ = ["FLIP_FLOP_AREA", "estimated_area", "improve", "logic_area", "minimise"]

FLIP_FLOP_AREA = 5.67
_JOINT_SAVING = 1.0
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
    return sum(_GATE_AREAS[gate.op] for gate in logic.gates) - _JOINT_SAVING * _joints(logic)


def _joints(logic: Logic) -> int:
    """Count the ANDs and ORs that join their one reader in a NAND3, NOR3, AOI21 or OAI21."""
    ops = dict(enumerate((gate.op for gate in logic.gates), start=logic.inputs))
    plain = {signal for signal, op in ops.items() if op in ("and", "or")}
    if not plain:
        return 0
    readers = Counter(chain(logic.outputs, *(gate.operands for gate in logic.gates)))
    joined: set[int] = set()
    for signal, op in reversed(ops.items()):
        if op in ("and", "or", "nand", "nor") and signal not in joined:
            operands = logic.gates[signal - logic.inputs].operands
            joined.update([k for k in operands if k in plain and readers[k] == 1][:1])
    return len(joined)


def estimated_area(circuit: MaskedCircuit) -> float:
    """Return the area of the gates and the inner registers, in gate equivalents."""
    area = FLIP_FLOP_AREA * circuit.shares * sum(stage.bits_in for stage in circuit.stages[1:])
    for stage in circuit.stages:
        area += sum(map(logic_area, stage.fronts))
        area += sum(logic_area(component.logic) for component in stage.components)
    return round(area, 1)
