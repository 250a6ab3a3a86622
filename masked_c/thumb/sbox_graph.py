"""A masked circuit as one graph of the bitwise operations that every Cortex-M has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sharesmith._share_gen.circuit import MaskedCircuit
from sharesmith._share_gen.logic import Logic, Op

Kind = Literal["zero", "input", "fresh", "eor", "and", "orr", "bic", "orn", "mvn"]
ZERO = 0
"""The value that is all zeros. It also stands for anything else that is public."""


class Value(NamedTuple):
    """One word. `position` is its place in x or rnd; `share` is the share that it works towards."""

    kind: Kind
    operands: tuple[int, ...] = ()
    stage: int = 0
    share: int = 0
    position: int = 0


@dataclass(frozen=True)
class Graph:
    """`layers[k][share][bit]` enters stage k, maybe complemented. The last layer is y itself."""

    values: tuple[Value, ...]
    layers: tuple[tuple[tuple[int, ...], ...], ...]

    @property
    def shares(self) -> int:
        return len(self.layers[0])


def build_graph(circuit: MaskedCircuit) -> Graph:
    """Lower a circuit. Complements ride along for free, and cost an instruction only at y."""
    builder = _Builder()
    state = [
        [
            builder.add(Value("input", share=share, position=share * circuit.bits_in + bit))
            for bit in range(circuit.bits_in)
        ]
        for share in range(circuit.shares)
    ]
    layers = []
    for number, stage in enumerate(circuit.stages):
        layers.append(state)
        builder.start_stage(number)
        first = circuit.first_random_bit(number)
        fresh = [
            builder.add(Value("fresh", stage=number, position=first + bit))
            for bit in range(stage.random_bits)
        ]
        terms = [builder.lower(front, state[i], i) for i, front in enumerate(stage.fronts)]
        state = [
            builder.lower(
                component.logic,
                [terms[share][bit] for share, bit in component.reads]
                + [fresh[index] for index in component.fresh],
                number,
            )
            for number, component in enumerate(stage.components)
        ]
    layers.append([[builder.plain(word, i) for word in words] for i, words in enumerate(state)])
    return Graph(
        tuple(builder.values),
        tuple(tuple(tuple(word >> 1 for word in words) for words in layer) for layer in layers),
    )


def with_orn(graph: Graph) -> Graph:
    """Drop the complement of an output where turning a bic into an orn does the same.

    Only Thumb-2 has orn. Each value keeps its number, and is at most complemented.
    """
    values = list(graph.values)
    uses = Counter(word for value in values for word in value.operands)
    uses.update(word for words in graph.layers[-1] for word in words)
    replaced = {}
    for number, value in enumerate(graph.values):
        terms = list(value.operands) if value.kind == "mvn" else []
        while terms:
            term = terms.pop()
            kind, operands = values[term].kind, values[term].operands
            if uses[term] == 1 and kind == "bic":
                values[term] = values[term]._replace(kind="orn", operands=operands[::-1])
                replaced[number] = value.operands[0]
                break
            if uses[term] == 1 and kind == "eor":
                terms += operands
    outputs = tuple(tuple(replaced.get(word, word) for word in words) for words in graph.layers[-1])
    return Graph(tuple(values), (*graph.layers[:-1], outputs))


class _Builder:
    """Works on literals: twice a value's number, plus one if it is complemented."""

    def __init__(self) -> None:
        self.values = [Value("zero")]
        self._known: dict[tuple[Kind, tuple[int, ...]], int] = {}
        self._stage = 0
        self._share = 0

    def add(self, value: Value) -> int:
        self.values.append(value)
        return 2 * (len(self.values) - 1)

    def start_stage(self, stage: int) -> None:
        # A term reused across stages would bypass the uniform sharing between them.
        self._known.clear()
        self._stage = stage

    def lower(self, logic: Logic, inputs: Sequence[int], share: int) -> list[int]:
        self._share = share
        signals = list(inputs)
        for op, operands in logic.gates:
            signals.append(self._gate(op, [signals[index] for index in operands]))
        return [signals[index] for index in logic.outputs]

    def plain(self, literal: int, share: int) -> int:
        self._share = share
        return self._operation("mvn", literal >> 1) if literal & 1 else literal

    def _gate(self, op: Op, operands: list[int]) -> int:
        inverted = op in ("one", "not", "nand", "or", "xnor")
        match op:
            case "zero" | "one":
                result = ZERO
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
        if low >> 1 == high >> 1:
            return low ^ high
        if low >> 1 == ZERO:
            return high ^ low
        return self._operation("eor", low >> 1, high >> 1) ^ ((low ^ high) & 1)

    def _and(self, first: int, second: int) -> int:
        low, high = sorted((first, second))
        if low == ZERO or low ^ high == 1:
            return ZERO
        if low in (ZERO ^ 1, high):
            return high
        if low & high & 1:
            return self._operation("orr", low >> 1, high >> 1) ^ 1
        if low & 1:
            return self._operation("bic", high >> 1, low >> 1)
        return self._operation("bic" if high & 1 else "and", low >> 1, high >> 1)

    def _operation(self, kind: Kind, *operands: int) -> int:
        key = (kind, operands)
        if key not in self._known:
            self._known[key] = self.add(Value(kind, operands, self._stage, self._share))
        return self._known[key]
