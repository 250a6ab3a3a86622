"""Where the cycles of an unprotected core end, with any number of rounds in each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from sharesmith._share_gen.cipher.language.bits import Bits, constant, lookup
from sharesmith._share_gen.cipher.language.expressions import operation, rewrite, source
from sharesmith._share_gen.cipher.program import (
    Assign,
    Body,
    Call,
    Layer,
    Release,
    Rounds,
    Send,
    Statement,
    When,
    While,
    transform,
    walk,
)


@dataclass(frozen=True)
class NewCycle(Release):
    """Ends a clock cycle. Like a `Release`, it reads and writes nothing."""


def with_cycle_ends(body: Body, unroll: int) -> Body:
    """Start a cycle at each nonlinear layer or, inside the primitive, at every `unroll` rounds."""

    def mark(statement: Statement) -> Iterator[Statement]:
        if isinstance(statement, Layer):
            yield NewCycle(origin=statement.origin)
        if isinstance(statement, Call):
            inner = transform(statement.body, lambda found: _unrolled(found, unroll))
            if not any(isinstance(found, Rounds) and _is_nonlinear(found) for found in walk(inner)):
                inner = (NewCycle(origin=statement.origin), *_without_cycle_ends(inner))
            statement = replace(statement, body=inner)
        yield statement

    return transform(body, mark)


def _unrolled(loop: Statement, unroll: int) -> Body:
    if not isinstance(loop, Rounds) or not _is_nonlinear(loop):
        return (loop,)
    if any(isinstance(inner, Rounds) and _is_nonlinear(inner) for inner in walk(loop.body)):
        return (loop,)
    plain = _without_cycle_ends(loop.body)
    if unroll >= loop.count:
        return tuple(
            s for j in range(loop.count) for s in _round(plain, loop, j, 0, constant(0, 1))
        )
    passes = -(-loop.count // unroll)
    counter = source("counter", loop.counter, (passes - 1).bit_length())
    copies = [_round(plain, loop, j, unroll, counter) for j in range(unroll)]
    first = next(k for k, s in enumerate(copies[0]) if _is_nonlinear(s))
    whole = loop.count - unroll * (passes - 1)
    body = [*copies[0][:first], NewCycle(origin=loop.origin), *copies[0][first:]]
    body += [s for copy in copies[1:whole] for s in copy]
    if spare := tuple(s for copy in copies[whole:] for s in copy):
        body.append(
            When(rewrite(lookup([1] * (passes - 1), counter, 1)), spare, origin=loop.origin)
        )
    return (Rounds(passes, loop.counter, tuple(body), origin=loop.origin),)


def _round(body: Body, loop: Rounds, offset: int, step: int, counter: Bits) -> Body:
    """Return the body for round `offset + step * counter`."""

    def renumbered(value: Bits) -> Bits:
        node = next((wire.node for wire in value.wires if wire.node.operands), None)
        index = node and node.operands[0].wires[0].node
        if not node or not index or (index.op, index.name) != ("counter", loop.counter):
            return value
        rows = (min(offset + step * k, loop.count - 1) for k in range(1 << len(counter)))
        table = tuple(node.table[row] for row in rows)
        return operation("lookup", counter, width=node.width, table=table)

    change = partial(rewrite, looked_up=renumbered)
    return transform(body, lambda statement: _with_values(statement, change))


def _with_values(statement: Statement, change: Callable[[Bits], Bits]) -> Body:
    if isinstance(statement, Assign | Send):
        return (replace(statement, value=change(statement.value)),)
    if isinstance(statement, When | While):
        statement = replace(statement, condition=change(statement.condition))
    if isinstance(statement, When) and not statement.condition.wires[0].node.operands:
        for number, taken in enumerate((statement.otherwise, statement.body)):
            if statement.condition == constant(number, 1):
                return taken
    return (statement,)


def _is_nonlinear(statement: Statement) -> bool:
    return any(isinstance(inner, Layer) for inner in walk([statement]))


def _without_cycle_ends(body: Body) -> Body:
    return transform(body, lambda found: () if isinstance(found, NewCycle) else (found,))
