"""Which two words of a masked circuit may follow each other in one place of the core.

This only guides the emitter. The proof is made afresh, on the compiled code.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from sharesmith._masked_c.thumb.sbox_graph import ZERO, Graph

# Up to this many input bits, truth tables settle what the supports leave open.
_MAX_TABLE_VARIABLES = 20
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "eor": operator.xor,
    "and": operator.and_,
    "orr": operator.or_,
    "bic": lambda first, second: first & ~second,
}


class Hazards:
    """Two words may meet if, together, they are independent of the S-box's input."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._supports = [_supports(graph, layer) for layer in range(len(graph.layers))]
        self._tables = _truth_tables(graph) if graph.shares > 1 else None
        self._settled: dict[tuple[int, int], bool] = {}

    def may_meet(self, first: int, second: int) -> bool:
        if ZERO in (first, second) or first == second or self._graph.shares == 1:
            return True
        pair = (min(first, second), max(first, second))
        if pair not in self._settled:
            self._settled[pair] = self._miss_a_share(*pair) or self._independent(*pair)
        return self._settled[pair]

    def _miss_a_share(self, first: int, second: int) -> bool:
        """Whether the two miss a share of every bit of some layer, each of which is uniform."""
        for layer, supports in zip(self._graph.layers, self._supports, strict=True):
            one, other = supports[first], supports[second]
            if one is not None and other is not None:
                seen, width = one | other, len(layer[0])
                if not reduce(operator.and_, (seen >> i * width for i in range(len(layer)))):
                    return True
        return False

    def _independent(self, first: int, second: int) -> bool:
        if self._tables is None:
            return False
        counts = {
            tuple(map(int.bit_count, (table[first], table[second], table[first] & table[second])))
            for table in self._tables
        }
        return len(counts) == 1


def _supports(graph: Graph, layer: int) -> list[int | None]:
    """For each value, the words of a layer that it depends on; None if it bypasses the layer."""
    words = (word for share in graph.layers[layer] for word in share)
    own = {word: 1 << position for position, word in enumerate(words)}
    supports: list[int | None] = [0]
    for number, value in enumerate(graph.values[1:], 1):
        support: int | None = None
        if number in own:
            support = own[number]
        elif value.kind == "fresh":
            support = 0 if value.stage >= layer else None
        elif value.operands:
            first, second = supports[value.operands[0]], supports[value.operands[-1]]
            support = None if first is None or second is None else first | second
        supports.append(support)
    return supports


def _truth_tables(graph: Graph) -> list[list[int]] | None:
    """For each secret, every value over all masks; None if there are too many."""
    bits = len(graph.layers[0][0])
    masks = [word for share in graph.layers[0][1:] for word in share]
    masks += [number for number, value in enumerate(graph.values) if value.kind == "fresh"]
    if bits + len(masks) > _MAX_TABLE_VARIABLES:
        return None
    ones, columns = 1, dict[int, int]()
    for mask in masks:
        rows = ones.bit_length()
        columns = {word: column | column << rows for word, column in columns.items()}
        columns[mask] = ones << rows
        ones |= ones << rows
    tables = []
    for secret in range(1 << bits):
        table = [columns.get(number, 0) for number in range(len(graph.values))]
        for bit, (first, *others) in enumerate(zip(*graph.layers[0], strict=True)):
            table[first] = reduce(
                operator.xor, (table[word] for word in others), ones * (secret >> bit & 1)
            )
        for number, value in enumerate(graph.values):
            operands = [table[operand] for operand in value.operands]
            if value.kind == "mvn":
                table[number] = operands[0] ^ ones
            elif operands:
                table[number] = _OPERATIONS[value.kind](*operands)
        tables.append(table)
    return tables
