"""Compiles one statement of an unmasked program to arithmetic on Python's integers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import getitem

from sharesmith._share_gen.cipher import program as ir
from sharesmith._share_gen.cipher.language.bits import CONSTANT, Bits, Node, concat
from sharesmith._share_gen.cipher.language.expressions import nodes

Evaluator = Callable[[dict[str, int]], int]
"""Updates the registers, and returns the statement's value."""
_OPERATORS = {"xor": "{0} ^ {1}", "and": "{0} & {1}", "add": "{0} + {1}"}


def compile_statement(statement: ir.Statement) -> Evaluator:
    """The source holds only numbers and checked names, never a user's text."""
    target, extra = Bits([]), []
    scope: dict[str, object] = {"getitem": getitem}
    match statement:
        case ir.Assign(target, value):
            pass
        case ir.AndInto(target, first, second):
            value = target ^ (first & second)
        case ir.Substitute(table, cells):
            target = value = concat(*cells)
            width, scope["box"] = len(cells[0]), table
            places = range(0, len(value), width)
            extra = [f"y = sum([box[y >> k & {len(table) - 1}] << k for k in {places}])"]
        case ir.Send(_, value) | ir.When(value) | ir.While(value):
            pass
        case _:
            raise TypeError(statement)
    names: dict[Node, str] = {CONSTANT: "2"}

    def gathered(bits: Bits) -> str:
        return _joined([_moved(names[n], moves, scope) for n, moves in _by_node(bits).items()])

    lines = []
    for node in nodes([value]):
        if node is not CONSTANT:
            name = names[node] = f"n{len(names)}"
            scope[f"t{name}"] = node.table
            if node.name:
                lines.append(f"{name} = v['{node.op} {node.name}']")
            else:
                form = _OPERATORS.get(node.op, f"t{name}[{{0}}]")
                lines.append(f"{name} = {form.format(*map(gathered, node.operands))}")
    lines += [f"y = {gathered(value)}", *extra]
    for node, moves in _by_node(target).items():
        written = sum(1 << place for place, _ in moves)
        name, back = f"v['register {node.name}']", [(end, start) for start, end in moves]
        lines.append(f"{name} = {name} & ~{written:#x} | {_moved('y', back, scope)}")
    exec("\n  ".join(["def run(v):", *lines, "return y"]), scope)
    return scope["run"]  # type: ignore[return-value]


def _by_node(bits: Bits) -> dict[Node, list[tuple[int, int]]]:
    """Pair each wire's place in its node with its position in `bits`."""
    groups: dict[Node, list[tuple[int, int]]] = defaultdict(list)
    for position, wire in enumerate(bits.wires):
        groups[wire.node].append((wire.place, position))
    return groups


def _moved(source: str, moves: list[tuple[int, int]], scope: dict[str, object]) -> str:
    """Copy bits from places to positions: by shifts, or by a table for each byte if fewer."""
    masks: dict[int, int] = defaultdict(int)
    for place, position in moves:
        masks[position - place] |= 1 << position
    size = max(moves)[0] // 8 + 1
    if len(masks) > size + 2:
        name = f"wiring{len(scope)}"
        scope[name] = _byte_tables(moves, size)
        octets = f"({source} & {(1 << 8 * size) - 1:#x}).to_bytes({size}, 'little')"
        return f"sum(map(getitem, {name}, {octets}))"
    terms = [
        f"{source} {'<<' if distance > 0 else '>>'} {abs(distance)} & {mask:#x}"
        for distance, mask in masks.items()
    ]
    return _joined(terms)


def _joined(terms: list[str]) -> str:
    """A long chain of operators would overflow the stack of Python's compiler."""
    return f"({' | '.join(terms)})" if 0 < len(terms) <= 8 else f"sum([{', '.join(terms)}])"


def _byte_tables(moves: Iterable[tuple[int, int]], size: int) -> list[list[int]]:
    images = [0] * (8 * size)
    for place, position in moves:
        images[place] |= 1 << position
    tables = [[0] for _ in range(size)]
    for place, image in enumerate(images):
        tables[place // 8] += [entry | image for entry in tables[place // 8]]
    return tables
