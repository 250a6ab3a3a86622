"""Turns a masked circuit into the bitwise operations that every Cortex-M has."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._masked_c.thumb.graph import Cell, Graph, Node, Op
from sharesmith._share_gen import logic
from sharesmith._share_gen.circuit import MaskedCircuit

_ZERO = 0


def lower_circuit(circuit: MaskedCircuit) -> Graph:
    """Return a graph from `x` and `rnd` to `y`, with a cut before each stage and after the last.

    A word at an inner cut may be the complement of the circuit's: only `y` pays for a complement.
    """
    graph = Graph()
    gates = _Gates(graph)
    state = [
        [2 * graph.read(Cell("x", share * circuit.bits_in + bit)) for bit in range(circuit.bits_in)]
        for share in range(circuit.shares)
    ]
    for number, stage in enumerate(circuit.stages):
        graph.cut([[literal >> 1 for literal in share] for share in state])
        first = circuit.first_random_bit(number)
        fresh = [2 * graph.read(Cell("rnd", first + k), "mask") for k in range(stage.random_bits)]
        terms = [gates.lower(front, x) for front, x in zip(stage.fronts, state, strict=True)]
        state = [
            gates.lower(
                component.logic,
                [terms[share][bit] for share, bit in component.reads]
                + [fresh[index] for index in component.fresh],
            )
            for component in stage.components
        ]
    outputs = [[gates.value(literal) for literal in share] for share in state]
    for place, value in enumerate(value for share in outputs for value in share):
        graph.written[Cell("y", place)] = value
    graph.cut(outputs)
    return graph


def lower_logic(function: logic.Logic, inputs: Sequence[Cell], area: str) -> Graph:
    """Return a graph that writes the outputs of one function to the start of an area."""
    graph = Graph()
    gates = _Gates(graph)
    for place, literal in enumerate(gates.lower(function, [2 * graph.read(c) for c in inputs])):
        graph.written[Cell(area, place)] = gates.value(literal)
    return graph


class _Gates:
    """Works on literals: twice a value, plus one if it is complemented."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def lower(self, function: logic.Logic, inputs: Sequence[int]) -> list[int]:
        signals = list(inputs)
        for op, operands in function.gates:
            signals.append(self._gate(op, [signals[index] for index in operands]))
        return [signals[index] for index in function.outputs]

    def value(self, literal: int) -> int:
        graph = self._graph
        return graph.apply("eor", literal >> 1, graph.ones if literal & 1 else graph.zero)

    def _gate(self, op: logic.Op, operands: list[int]) -> int:
        inverted = op in ("one", "not", "nand", "or", "xnor")
        match op:
            case "zero" | "one":
                result = _ZERO
            case "not":
                result = operands[0]
            case "and" | "nand":
                result = self._and(*operands)
            case "or" | "nor":
                result = self._and(operands[0] ^ 1, operands[1] ^ 1)
            case "xor" | "xnor":
                result = self._xor(*operands)
            case "mux":
                select, if_zero, if_one = operands
                result = self._xor(if_zero, self._and(select, self._xor(if_zero, if_one)))
        return result ^ inverted

    def _xor(self, first: int, second: int) -> int:
        low, high = sorted((first, second))
        if low >> 1 in (_ZERO, high >> 1):
            return low ^ high
        return self._operation("eor", low, high) ^ ((low ^ high) & 1)

    def _and(self, first: int, second: int) -> int:
        low, high = sorted((first, second))
        if low == _ZERO or low ^ high == 1:
            return _ZERO
        if low in (_ZERO ^ 1, high):
            return high
        if low & high & 1:
            return self._operation("orr", low, high) ^ 1
        if low & 1:
            return self._operation("bic", high, low)
        return self._operation("bic" if high & 1 else "and", low, high)

    def _operation(self, op: Op, first: int, second: int) -> int:
        return 2 * self._graph.add(Node(op, (first >> 1, second >> 1)))
