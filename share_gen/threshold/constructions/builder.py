"""Builds logic gate by gate. Equal gates are merged, and inversions move into their neighbours."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from sharesmith._share_gen.circuit import Component, ShareBit
from sharesmith._share_gen.logic import Gate, Logic, Op
from sharesmith._share_gen.threshold.constructions.xor_program import xor_program

_OPPOSITES: dict[Op, Op] = {"zero": "one", "and": "nand", "or": "nor", "xor": "xnor"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


class Wire(NamedTuple):
    """A node of a builder, or its complement. Node 0 is the constant zero."""

    node: int
    inverted: bool = False

    def flipped(self, flip: int = 1) -> Wire:
        return Wire(self.node, self.inverted != bool(flip))


ZERO = Wire(0)


class Builder:
    """Inputs are named by any key, and come into being when they are first asked for."""

    def __init__(self) -> None:
        self._gates: dict[int, Gate] = {0: Gate("zero")}
        self._nodes: dict[Gate, int] = {Gate("zero"): 0}
        self._inputs: dict[Hashable, int] = {}
        self._read: set[int] = set()

    def input(self, key: Hashable) -> Wire:
        return Wire(self._inputs.setdefault(key, len(self._gates) + len(self._inputs)))

    def add(self, wires: Iterable[Wire]) -> Wire:
        return reduce(self._xor, wires, ZERO)

    def multiply(self, left: Wire, right: Wire) -> Wire:
        if left.node == 0 or right.node == 0:
            constant, other = sorted((left, right))
            return other if constant.inverted else ZERO
        if left.inverted != right.inverted:
            if self._is_free_to_invert(left.node):
                left = self._with_polarity(left, right.inverted)
            else:
                right = self._with_polarity(right, left.inverted)
        operands = sorted((left.node, right.node))
        return Wire(self._gate("nor" if left.inverted else "nand", *operands), not left.inverted)

    def linear(self, wires: Sequence[Wire], masks: Sequence[int]) -> list[Wire]:
        """Return, for each mask, the sum of the wires that it picks."""
        present = sum(1 << index for index, wire in enumerate(wires) if wire != ZERO)
        program = xor_program(tuple(mask & present for mask in masks), len(wires))
        signals = list(wires)
        for left, right in program.steps:
            signals.append(self._xor(signals[left], signals[right]))
        return [ZERO if signal is None else signals[signal] for signal in program.outputs]

    def embed(self, logic: Logic, wires: Sequence[Wire]) -> list[Wire]:
        """Copy finished logic, gate for gate."""
        nodes = [self._with_polarity(wire, False).node for wire in wires]
        for op, operands in logic.gates:
            nodes.append(self._gate(op, *(nodes[operand] for operand in operands)))
        return [Wire(nodes[signal]) for signal in logic.outputs]

    def logic(self, keys: Sequence[Hashable], outputs: Sequence[Wire]) -> Logic:
        """Return the gates that the outputs need, with the inputs in the order of `keys`."""
        nodes = [self._with_polarity(wire, False).node for wire in outputs]
        signals = {self.input(key).node: index for index, key in enumerate(keys)}
        gates: list[Gate] = []
        for node in sorted(self._cone(nodes) & self._gates.keys()):
            op, operands = self._gates[node]
            signals[node] = len(keys) + len(gates)
            gates.append(Gate(op, tuple(signals[operand] for operand in operands)))
        return Logic(len(keys), tuple(gates), tuple(signals[node] for node in nodes))

    def component(self, outputs: Sequence[Wire]) -> Component:
        """Finish a component whose keys are share bits, and numbers for fresh bits."""
        cone = self._cone(wire.node for wire in outputs)
        keys = [key for key, node in self._inputs.items() if node in cone]
        reads = sorted(key for key in keys if isinstance(key, ShareBit))
        fresh = sorted(key for key in keys if isinstance(key, int))
        return Component(tuple(reads), tuple(fresh), self.logic([*reads, *fresh], outputs))

    def _cone(self, nodes: Iterable[int]) -> set[int]:
        cone = set(nodes)
        for node, gate in reversed(self._gates.items()):
            if node in cone:
                cone.update(gate.operands)
        return cone

    def _xor(self, left: Wire, right: Wire) -> Wire:
        low, high = sorted((left.node, right.node))
        node = 0 if low == high else self._gate("xor", low, high) if low else high
        return Wire(node, left.inverted != right.inverted)

    def _is_free_to_invert(self, node: int) -> bool:
        return node in self._gates and self._gates[node].op in _OPPOSITES and node not in self._read

    def _with_polarity(self, wire: Wire, inverted: bool) -> Wire:
        if wire.inverted == inverted:
            return wire
        if self._is_free_to_invert(wire.node):
            op, operands = self._gates[wire.node]
            return Wire(self._gate(_OPPOSITES[op], *operands), inverted)
        return Wire(self._gate("not", wire.node), inverted)

    def _gate(self, op: Op, *operands: int) -> int:
        gate = Gate(op, operands)
        if gate not in self._nodes:
            node = self._nodes[gate] = len(self._gates) + len(self._inputs)
            self._gates[node] = gate
            self._read.update(operands)
        return self._nodes[gate]
