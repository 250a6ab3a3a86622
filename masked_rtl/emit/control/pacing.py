"""Spreads wide refreshes over cycles, so that a narrow `seed` port serves them.

The caller renews the whole port after any cycle that reads some of it. One wide load would so
multiply the cost of every later cycle.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sharesmith._masked_rtl.emit.control.cycles import in_order
from sharesmith._masked_rtl.emit.control.graph import Action, State, Vertex, state_before
from sharesmith._share_gen.cipher.language.bits import Bits
from sharesmith._share_gen.cipher.language.expressions import leaves
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.program import (
    Assign,
    Body,
    Compound,
    Refresh,
    SeedGuards,
    Statement,
    When,
    transform,
)

_MOST_PARTS = 16
_SLACK = 1.1
"""No operation may take more cycles or bits than this many times those of the widest port."""


class Draw(NamedTuple):
    """Fresh bits that one step takes. They can be cut into multiples of `unit`."""

    bits: int
    unit: int

    def parts(self, limit: int) -> list[int]:
        """Cut it evenly, into as few parts as fit."""
        units = self.bits // self.unit
        count = -(-units // (limit // self.unit))
        return [(units + k) // count * self.unit for k in range(count)]


Draws = tuple[Draw, ...]


def draws_at(vertices: Iterable[Vertex], masked: MaskedProgram) -> Draws:
    """Return the fresh bits that are drawn on a path."""
    draws = []
    for vertex in vertices:
        if isinstance(vertex, State) and vertex.stage and vertex.stage[0].fresh_bits:
            layer, stage = vertex.stage
            bits = layer.lanes * layer.circuit.stages[stage].random_bits
            draws.append(Draw(bits, bits))
        for step in vertex.steps if isinstance(vertex, Action) else ():
            if isinstance(step, Refresh | SeedGuards):
                bits = masked.fresh_bits(step)
                draws.append(Draw(bits, masked.shares - 1 if isinstance(step, Refresh) else bits))
    return tuple(draw for draw in draws if draw.bits)


def best_limit(operations: Sequence[Sequence[Draws]], every_draw: Draws) -> int | None:
    """Return the width that asks for the fewest bits in these cycles, or None to leave them."""
    counted = [Counter(cycles) for cycles in operations]
    widest = max(sum(draw.bits for draw in draws) for cycles in counted for draws in cycles)
    if not widest:
        return None
    whole = {draw.bits for draw in every_draw if draw.unit == draw.bits}
    parts = {-(-draw.bits // count) for draw in every_draw for count in range(1, _MOST_PARTS + 1)}
    least = max(draw.unit for draw in every_draw)
    limits = {part + extra for part in parts for extra in (0, *whole)} - set(range(least))
    before = [_cost(cycles, widest) for cycles in counted]
    best, found = sum(bits for _, bits in before), None
    for limit in sorted((limit for limit in limits if limit < widest), reverse=True):
        costs = [_cost(cycles, limit) for cycles in counted]
        pairs = (
            pair for both in zip(costs, before, strict=True) for pair in zip(*both, strict=True)
        )
        total = sum(bits for _, bits in costs)
        if total < best and all(new <= _SLACK * old for new, old in pairs):
            best, found = total, limit
    return found


def _cost(cycles: Counter[Draws], limit: int) -> tuple[int, int]:
    """Return an operation's cycles and supplied bits, with a port of this width."""
    length = drawing = 0
    for draws, times in cycles.items():
        count, room = 0, 0
        for part in (part for draw in draws for part in draw.parts(limit)):
            count, room = (count, room - part) if part <= room else (count + 1, limit - part)
        length, drawing = length + times * max(count, 1), drawing + times * count
    return length, drawing * limit


def with_short_refreshes(masked: MaskedProgram, limit: int) -> MaskedProgram:
    """Cut each refresh into parts of at most `limit` fresh bits."""

    def cut(body: Body) -> Body:
        result: list[Statement] = []
        for statement in body:
            if not isinstance(statement, Refresh):
                result.append(statement)
                continue
            draw, wires = Draw(masked.fresh_bits(statement), masked.shares - 1), statement.target
            parts = []
            for bits in draw.parts(limit):
                parts.append(wires[: bits // draw.unit])
                wires = wires[bits // draw.unit :]
            result += (
                replace(part, origin=statement.origin) for part in _in_parts(result.pop(), parts)
            )
        return tuple(result)

    def inside(statement: Statement) -> Body:
        if isinstance(statement, When):
            statement = replace(statement, otherwise=cut(statement.otherwise))
        if isinstance(statement, Compound):
            statement = replace(statement, body=cut(statement.body))
        return (statement,)

    operations = {name: cut(transform(b, inside)) for name, b in masked.program.operations.items()}
    return replace(masked, program=replace(masked.program, operations=operations))


def _in_parts(before: Statement, parts: Sequence[Bits]) -> Iterator[Statement]:
    """Cut a load along with its refresh, which then needs no gate but the load's multiplexer."""
    if not isinstance(before, Assign) or not leaves([before.value]).isdisjoint(before.target.wires):
        yield from (before, *map(Refresh, parts))
        return
    part_of = {wire: number for number, part in enumerate(parts) for wire in part.wires}
    lanes = list(zip(before.target.wires, before.value.wires, strict=True))
    for number, part in enumerate(parts):
        own = (lane for lane in lanes if part_of.get(lane[0], 0) == number)
        yield from (Assign(*map(Bits, zip(*own, strict=True))), Refresh(part))


def separate_draws(start: State, masked: MaskedProgram, limit: int) -> None:
    """Start a new cycle before a draw that may not fit, or before the load that it refreshes.

    Where paths join, do so before the join: a loop must not pay in each pass for its entry.
    """
    vertices = in_order(start)
    own = {vertex: sum(draw.bits for draw in draws_at([vertex], masked)) for vertex in vertices}
    arrivals = Counter(successor for vertex in vertices for successor in vertex.successors)
    rest_of_cycle: dict[Vertex, int] = {}
    for vertex in reversed(vertices):
        onward = (rest_of_cycle[p] for p in vertex.successors if not isinstance(p, State))
        rest_of_cycle[vertex] = own[vertex] + max(onward, default=0)

    def needed(vertex: Vertex) -> int:
        if arrivals[vertex] > 1:
            return rest_of_cycle[vertex]
        is_load = isinstance(vertex, Action) and isinstance(vertex.steps[-1], Assign)
        refresh = vertex.successors[0] if is_load else None
        return own[refresh] if isinstance(refresh, Action) else own[vertex]

    drawn: dict[Vertex, int] = {}
    waits: dict[Vertex, State] = {}
    for vertex in vertices:
        so_far = drawn.get(vertex, 0) + own[vertex]
        for arm, successor in enumerate(vertex.successors):
            if isinstance(successor, State):
                continue
            if so_far and so_far + needed(successor) > limit:
                vertex.successors[arm] = waits.setdefault(successor, state_before(successor))
            else:
                drawn[successor] = max(drawn.get(successor, 0), so_far)
