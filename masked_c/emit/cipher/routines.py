"""Builds routines from steps, and keeps one of each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import cast

from sharesmith._masked_c.emit.cipher.layout import Word
from sharesmith._masked_c.emit.cipher.linear import Builder
from sharesmith._masked_c.emit.cipher.steps import Box, Linear
from sharesmith._masked_c.thumb.graph import Cell, Graph, Op
from sharesmith._masked_c.thumb.sbox_graph import Graph as BoxGraph
from sharesmith._masked_c.thumb.sbox_graph import build_graph
from sharesmith._masked_c.thumb.schedule import schedules
from sharesmith._share_gen.circuit import MaskedCircuit

_REGISTERS = 10


@dataclass(frozen=True)
class Routine:
    """Its pointer `s` stands at cell `base`. With `shares` 1, no two of its words can leak."""

    graph: Graph
    shares: int
    base: int

    def offset(self, cell: Cell) -> int:
        return cell.place - self.base * (cell.area == "s")

    def identity(self) -> tuple[object, ...]:
        """Return what is equal for two routines if one can stand for the other."""
        graph = self.graph
        numbers = {value: number for number, value in enumerate(graph.needed())}
        nodes = tuple(
            node._replace(
                operands=tuple(numbers[operand] for operand in node.operands),
                cell=node.cell and Cell(node.cell.area, self.offset(node.cell)),
            )
            for node in map(graph.nodes.__getitem__, numbers)
        )
        stores = tuple((c.area, self.offset(c), numbers[v]) for c, v in graph.stores().items())
        return self.shares, nodes, stores


def share_wise(steps: Sequence[Linear], shares: int) -> Routine:
    """Build a routine for any one share. The first word of `p` says whether that is share 0."""
    graph = Graph()
    gate = graph.read(Cell("p", 0)) if shares > 1 else graph.ones
    _linear(graph, steps, Builder(graph, shares, 0, gate))
    return Routine(graph, 1, _base(graph, shares))


def joint(steps: Sequence[Linear | Box], shares: int) -> Routine:
    """Build a routine for all shares. Fresh words, and then the mask of the lanes, start `p`."""
    graph = Graph()
    builders = [Builder(graph, shares, k, graph.zero if k else graph.ones) for k in range(shares)]
    for is_linear, run in groupby(steps, key=lambda step: isinstance(step, Linear)):
        if is_linear:
            linear = cast("list[Linear]", list(run))
            for builder in builders:
                _linear(graph, linear, builder)
        else:
            for box in cast("Iterable[Box]", run):
                _box(graph, box, builders)
    return Routine(graph, shares, _base(graph, shares))


def refresh(word: Word, mask: int, shares: int) -> Routine:
    """Build a routine that adds a sharing of zero, made of the first words of `p`."""
    graph = Graph()
    total = graph.zero
    for share in reversed(range(shares)):
        addend = total
        if share:
            addend = graph.read(Cell("p", share - 1), "mask")
            addend = graph.apply("and", addend, graph.constant(mask))
            total = graph.apply("eor", total, addend)
        cell = Cell("s", word.place * shares + share)
        graph.written[cell] = graph.apply("eor", graph.read(cell), addend)
    return Routine(graph, shares, word.place * shares)


def size(step: Linear | Box, shares: int) -> int:
    """Count the operations of a step, but for the shifts, which are mostly free."""
    if isinstance(step, Box):
        return len(_scheduled(step.circuit)[1])
    graph = Graph()
    _linear(graph, [step], Builder(graph, 1, 0, graph.ones))
    return shares * sum(graph.nodes[value].op in ("eor", "and", "rev") for value in graph.needed())


def _base(graph: Graph, shares: int) -> int:
    loads = (graph.nodes[value].cell for value in graph.needed())
    places = (cell.place for cell in (*graph.stores(), *loads) if cell and cell.area == "s")
    return min(places, default=0) // shares * shares


def _linear(graph: Graph, steps: Sequence[Linear], builder: Builder) -> None:
    for step in steps:
        values = builder.build([total for _, total in step.writes])
        for (word, _), value in zip(step.writes, values, strict=True):
            graph.written[builder.cell(word)] = value


def _box(graph: Graph, box: Box, builders: Sequence[Builder]) -> None:
    source, order = _scheduled(box.circuit)
    inputs = [builder.build(box.inputs) for builder in builders]
    values = {0: graph.zero}
    for numbers, words in zip(source.layers[0], inputs, strict=True):
        values.update(zip(numbers, words, strict=True))
    fresh = 0 if box.guards else box.circuit.random_bits
    lanes = graph.read(Cell("p", fresh)) if fresh else graph.constant(box.lanes)

    def value_of(number: int) -> int:
        if number not in values:
            position = source.values[number].position
            cell = Cell("p", box.guards[position][0].place if box.guards else position)
            values[number] = graph.apply("and", graph.read(cell, "mask"), lanes)
        return values[number]

    for stage, layer in enumerate(source.layers[1:]):
        for number in (number for number in order if source.values[number].stage == stage):
            kind, operands = source.values[number].kind, source.values[number].operands
            words = [value_of(operand) for operand in operands]
            if kind == "mvn":
                values[number] = graph.apply("eor", words[0], lanes)
            else:
                values[number] = graph.apply(cast("Op", kind), *words)
        results = [[value_of(number) for number in numbers] for numbers in layer]
        _set_stage(graph, box, builders, results, last=stage == box.circuit.latency)
        for word, (share, bit) in box.guards:
            graph.written[Cell("p", word.place)] = inputs[share][bit]
        graph.cut()


def _set_stage(
    graph: Graph, box: Box, builders: Sequence[Builder], results: list[list[int]], last: bool
) -> None:
    """Let a stage's outputs replace its inputs in the state that the next cut sees."""
    graph.written = {cell: value for cell, value in graph.written.items() if cell.area != "stage"}
    for share, (builder, words) in enumerate(zip(builders, results, strict=True)):
        for bit, word in enumerate(box.outputs):
            graph.written[builder.cell(word)] = (
                words[bit] if last and bit < len(words) else graph.zero
            )
        for bit, value in enumerate(() if last else words):
            graph.written[Cell("stage", bit * len(builders) + share)] = value


@lru_cache(maxsize=64)
def _scheduled(circuit: MaskedCircuit) -> tuple[BoxGraph, list[int]]:
    graph = build_graph(circuit)
    orders = (
        [step.value for step in steps if step.output is None]
        for steps in schedules(graph, _REGISTERS)
    )
    return graph, min(orders, key=lambda order: _misses(graph, order))


def _misses(graph: BoxGraph, order: list[int]) -> int:
    """Estimate an order's loads, as if registers kept the words that were used last."""
    last_use = {word: number for number in order for word in graph.values[number].operands}
    recent: dict[int, None] = {}
    misses = 0
    for number in order:
        for word in graph.values[number].operands:
            misses += word not in recent
            recent.pop(word, None)
            if last_use[word] != number:
                recent[word] = None
        recent[number] = None
        while len(recent) > _REGISTERS:
            del recent[next(iter(recent))]
    return misses
