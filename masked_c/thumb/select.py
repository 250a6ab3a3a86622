"""Chooses the instructions of a routine, and when each result is stored."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from sharesmith._masked_c.thumb.graph import COMMUTATIVE, ONES, SHIFTS, Cell, Graph


class Operation(NamedTuple):
    """The last source passes through `shift`, if there is one. An immediate follows the sources."""

    name: str
    result: int
    sources: tuple[int, ...]
    shift: tuple[str, int] | None = None
    immediate: int | None = None


class Store(NamedTuple):
    cell: Cell
    sources: tuple[int]


class Mark(NamedTuple):
    """The place of a cut."""

    sources: tuple[()] = ()


Item = Operation | Store | Mark


def is_immediate(number: int) -> bool:
    """Whether a Thumb-2 data-processing instruction can hold a constant."""
    low, second = number & 0xFF, number & 0xFF00
    if number in (low, low * 0x0001_0001, low * 0x0101_0101, second * 0x0001_0001):
        return True
    return number // (number & -number) < 0x100


def select(graph: Graph, wide: bool) -> list[Item]:
    """With `wide`, for Thumb-2, which folds a shift or a constant into another instruction."""
    stores = graph.stores()
    wanted = set(stores.values())
    operations = []
    for value in reversed(range(len(graph.nodes))):
        if value in wanted and graph.nodes[value].operands:
            operations.append(_wide(graph, value, wanted) if wide else _narrow(graph, value))
            wanted.update(operations[-1].sources)
    operations.reverse()
    last_read = {source: op.result for op in operations for source in op.sources}
    after: dict[int, list[Item]] = defaultdict(list)
    for cut in graph.cuts[1:]:
        after[cut.time - 1].append(Mark())
    for cell, value in reversed(stores.items()):
        # A cell is overwritten only when no operation needs its old word any more.
        old = graph.loads.get(cell, value)
        after[max(value, last_read.get(old, old))].insert(0, Store(cell, (value,)))
    for operation in operations:
        after[operation.result].insert(0, operation)
    return [item for value in sorted(after) for item in after[value]]


def _wide(graph: Graph, value: int, wanted: set[int]) -> Operation:
    name, operands, distance, *_ = graph.nodes[value]
    if len(operands) == 1:
        return Operation(name, value, operands, (name, distance) if distance else None)
    first, second = operands
    if graph.nodes[second].op == "constant":
        number = graph.nodes[second].number
        if name == "eor" and number == ONES:
            return Operation("mvn", value, (first,))
        if is_immediate(number):
            return Operation(name, value, (first,), immediate=number)
        if name == "and" and is_immediate(number ^ ONES):
            return Operation("bic", value, (first,), immediate=number ^ ONES)

    def folds(operand: int) -> bool:
        node = graph.nodes[operand]
        # The word that is shifted must not have to outlive a cut.
        recent = not any(operand < cut.time <= value for cut in graph.cuts)
        return node.op in SHIFTS and operand not in wanted and recent

    if name in COMMUTATIVE and folds(first) and not folds(second):
        first, second = second, first
    if folds(second):
        shifted = graph.nodes[second]
        return Operation(name, value, (first, *shifted.operands), (shifted.op, shifted.number))
    return Operation(name, value, (first, second))


def _narrow(graph: Graph, value: int) -> Operation:
    name, operands, distance, *_ = graph.nodes[value]
    if name == "ror":
        return Operation(name, value, (*operands, graph.constant(distance)))
    if name == "eor" and operands[1] == graph.ones:
        return Operation("mvn", value, operands[:1])
    return Operation(name, value, operands, (name, distance) if distance else None)
