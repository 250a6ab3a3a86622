"""Orders in which to compute an S-box, stage by stage and share by share, with few live words."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from sharesmith._masked_c.thumb.graph import Graph

# The number of orders tried, times the size of the graph, stays near this.
_SEARCH_WORK = 6_000
_MAX_ORDERS = 24
_Item = TypeVar("_Item")
_Operands = Sequence[tuple[int, ...]]


def schedules(graph: Graph, registers: int) -> Iterator[list[int]]:
    """Yield orders of the operations to choose from: many for a small graph, two for a large."""
    operands = _operands(graph)
    # The next term of a sum is best computed after the sum so far.
    continues_sum = [
        node.op == "eor" and any(operands[word] for word in node.operands) for node in graph.nodes
    ]
    for attempt in range(max(2, min(_MAX_ORDERS, _SEARCH_WORK // len(graph.nodes)))):
        shuffler = random.Random(attempt) if attempt >= 2 else None
        order: list[int] = []
        done: set[int] = set()
        for cut in graph.cuts[2:]:
            for words in _shuffled(cut.stage, shuffler):
                group = _depth_first(operands, continues_sum, _shuffled(words, shuffler), done)
                order += _follow_registers(operands, group, registers) if attempt % 2 else group
        yield order


def likely_best(graph: Graph, registers: int) -> list[int]:
    """Return the order with the fewest loads, if registers kept the words that were used last."""
    operands = _operands(graph)

    def loads(order: list[int]) -> int:
        last_use = {word: value for value in order for word in operands[value]}
        recent: dict[int, None] = {}
        misses = 0
        for value in order:
            for word in operands[value]:
                misses += word not in recent
                recent.pop(word, None)
                if last_use[word] != value:
                    recent[word] = None
            recent[value] = None
            while len(recent) > registers:
                del recent[next(iter(recent))]
        return misses

    return min(schedules(graph, registers), key=loads)


def _operands(graph: Graph) -> _Operands:
    """Leave out the constant of a complement, which takes no register."""
    return [tuple(word for word in node.operands if word != graph.ones) for node in graph.nodes]


def _shuffled(items: Sequence[_Item], shuffler: random.Random | None) -> list[_Item]:
    # Only random() is promised to give the same numbers in every release of Python.
    return sorted(items, key=lambda _: shuffler.random()) if shuffler else list(items)


def _depth_first(
    operands: _Operands, goes_first: Sequence[bool], roots: Sequence[int], done: set[int]
) -> list[int]:
    """List the operations that the roots still need, by default the later operand of each first."""
    order = []
    stack = list(reversed(roots))
    while stack:
        value = stack[-1]
        missing = [word for word in operands[value] if word not in done and operands[word]]
        if missing and value not in done:
            stack.append(max(missing, key=lambda word: (goes_first[word], word)))
            continue
        stack.pop()
        if operands[value] and value not in done:
            done.add(value)
            order.append(value)
    return order


def _follow_registers(operands: _Operands, group: list[int], registers: int) -> list[int]:
    """Reorder: take first what reads only recent words and is the last to read one of them."""
    readers = defaultdict(list)
    for value in group:
        for operand in operands[value]:
            readers[operand].append(value)
    unread = Counter({word: len(values) for word, values in readers.items()})
    waiting = dict.fromkeys(group)
    recent: dict[int, None] = {}
    in_order = iter(group)
    order = []
    while waiting:
        last_reads = (
            value
            for word in reversed(recent)
            if unread[word] == 1
            for value in readers[word]
            if value in waiting and all(operand in recent for operand in operands[value])
        )
        chosen = next(last_reads, None) or next(value for value in in_order if value in waiting)
        del waiting[chosen]
        order.append(chosen)
        unread.subtract(operands[chosen])
        for word in (*operands[chosen], chosen):
            recent.pop(word, None)
            if unread[word]:
                recent[word] = None
        while len(recent) > registers:
            del recent[next(iter(recent))]
    return order
