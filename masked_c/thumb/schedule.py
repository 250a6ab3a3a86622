"""Orders in which to compute a graph, stage by stage and share by share, with few live words."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from sharesmith._masked_c.thumb.sbox_graph import Graph

# The number of orders tried, times the size of the graph, stays near this.
_SEARCH_WORK = 6_000
_MAX_ORDERS = 24
Item = TypeVar("Item")


class Step(NamedTuple):
    """Compute a value, or with `output`, store it in that word of y."""

    value: int
    output: int | None = None


def schedules(graph: Graph, registers: int) -> Iterator[list[Step]]:
    """Yield orders to choose from: many for a small graph, two for a large one."""
    for attempt in range(max(2, min(_MAX_ORDERS, _SEARCH_WORK // len(graph.values)))):
        shuffler = random.Random(attempt) if attempt >= 2 else None
        order: list[int] = []
        done: set[int] = set()
        for layer in graph.layers[1:]:
            for words in _shuffled(layer, shuffler):
                group = _depth_first(graph, _shuffled(words, shuffler), done)
                order += _follow_registers(graph, group, registers) if attempt % 2 else group
        yield _with_stores(graph, order)


def _shuffled(items: Sequence[Item], shuffler: random.Random | None) -> list[Item]:
    # Only random() is promised to give the same numbers in every release of Python.
    return sorted(items, key=lambda _: shuffler.random()) if shuffler else list(items)


def _depth_first(graph: Graph, roots: Sequence[int], done: set[int]) -> list[int]:
    """List the operations that the roots still need, the later operand of each first."""
    order = []
    stack = list(reversed(roots))
    while stack:
        number = stack[-1]
        operands = graph.values[number].operands
        missing = [word for word in operands if word not in done and graph.values[word].operands]
        if missing and number not in done:
            stack.append(max(missing, key=lambda word: (_is_deep(graph, word), word)))
            continue
        stack.pop()
        if operands and number not in done:
            done.add(number)
            order.append(number)
    return order


def _is_deep(graph: Graph, number: int) -> bool:
    """Whether a value continues a sum, whose next term is best computed after it."""
    value = graph.values[number]
    return value.kind == "eor" and any(graph.values[word].operands for word in value.operands)


def _follow_registers(graph: Graph, group: list[int], registers: int) -> list[int]:
    """Reorder: take first what reads only recent words and is the last to read one of them."""
    readers = defaultdict(list)
    for number in group:
        for operand in graph.values[number].operands:
            readers[operand].append(number)
    unread = Counter({word: len(numbers) for word, numbers in readers.items()})
    waiting = dict.fromkeys(group)
    recent: dict[int, None] = {}
    in_order = iter(group)
    order = []

    def is_free(number: int) -> bool:
        operands = graph.values[number].operands
        return number in waiting and all(word in recent for word in operands)

    while waiting:
        last_reads = (
            number
            for word in reversed(recent)
            if unread[word] == 1
            for number in readers[word]
            if is_free(number)
        )
        chosen = next(last_reads, None) or next(n for n in in_order if n in waiting)
        del waiting[chosen]
        order.append(chosen)
        unread.subtract(graph.values[chosen].operands)
        for word in (*graph.values[chosen].operands, chosen):
            recent.pop(word, None)
            if unread[word]:
                recent[word] = None
        while len(recent) > registers:
            del recent[next(iter(recent))]
    return order


def _with_stores(graph: Graph, order: list[int]) -> list[Step]:
    """Store each word of y as soon as the last stage has it."""
    last_stage = len(graph.layers) - 2
    outputs = defaultdict(list)
    for index, word in enumerate(word for share in graph.layers[-1] for word in share):
        outputs[word].append(Step(word, index))
    steps = []
    for number in order:
        steps.append(Step(number))
        if graph.values[number].stage == last_stage:
            steps += outputs.pop(number, [])
    return steps + [step for stores in outputs.values() for step in stores]
