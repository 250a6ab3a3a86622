"""Graphs of gates as Verilog: one vector wire for each node, with only the bits that are read."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from sharesmith._share_gen.cipher.language.bits import CONSTANT, Bit, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import BITWISE, nodes, operands_of, runs

_SUFFIXES = {"register": "_q", "counter": "_count", "input": ""}
_OPERATORS = {"xor": "^", "and": "&", "or": "|", "add": "+"}


def wire_name(node: Node) -> str:
    """Name a source. The suffixes keep a description's names from clashing with any other."""
    return node.name + _SUFFIXES[node.op]


def vector(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def part(name: str, width: int, start: int, length: int) -> str:
    """Select bits of a wire that was declared with `vector`."""
    if length == width:
        return name
    return f"{name}[{start}]" if length == 1 else f"{name}[{start + length - 1}:{start}]"


def wrapped(statement: str, indent: str = "  ") -> str:
    return textwrap.fill(
        statement, 100, initial_indent=indent, subsequent_indent=indent + "    ",
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


class Printer:
    """Declares the logic behind some values. A bit that is not `own` comes in through a port.

    `lines` has the declarations, and `ports` the name of each port with the bits that it takes.
    """

    def __init__(
        self,
        values: Collection[Bits],
        box_modules: Sequence[str] = (),
        own: Callable[[Bit], bool] = lambda wire: True,
    ) -> None:
        self._box_modules = box_modules
        inside: dict[Node, set[int]] = defaultdict(set)
        outside: dict[Node, set[int]] = defaultdict(set)
        pending = [wire for value in values for wire in value.wires]
        while pending:
            wire = pending.pop()
            places = (inside if own(wire) else outside)[wire.node]
            if wire.node is not CONSTANT and wire.place not in places:
                if own(wire) and (wire.node.op in BITWISE or not places):
                    pending += operands_of(wire)
                places.add(wire.place)
        order = nodes(values)
        self._local: dict[Bit, Bit] = {}
        self.ports: dict[str, Bits] = {}
        self.lines: list[str] = []
        self.sources = [node for node in order if node in inside and node.name]
        for node in (node for node in order if node in outside and node is not CONSTANT):
            name = wire_name(node) if node.name else f"public{len(self.ports)}"
            self.ports[name] = self._name(name, node, sorted(outside[node]))
        for number, node in enumerate(node for node in order if node in inside and node.operands):
            whole = node.op in ("add", "box")
            self._declare(f"n{number}", node, range(node.width) if whole else sorted(inside[node]))

    def text(self, value: Bits) -> str:
        """Return a value that was given at the start, or part of one, as an expression."""
        pieces = []
        wires = [self._local.get(wire, wire) for wire in value.wires]
        for is_constant, group in groupby(wires, lambda wire: wire.node is CONSTANT):
            stretch = list(group)
            if is_constant:
                number = sum(wire.place << k for k, wire in enumerate(stretch))
                pieces.append(f"{len(stretch)}'h{number:x}")
                continue
            for (node, start, length), same in groupby(runs(stretch)):
                piece, times = part(wire_name(node), node.width, start, length), len(list(same))
                pieces.append(piece if times == 1 else f"{{{times}{{{piece}}}}}")
        return pieces[0] if len(pieces) == 1 else f"{{{', '.join(reversed(pieces))}}}"

    def _name(self, name: str, node: Node, places: Sequence[int]) -> Bits:
        bits = Bits(Bit(node, place) for place in places)
        self._local.update(zip(bits.wires, Node("input", len(bits), name).bits.wires, strict=True))
        return bits

    def _declare(self, name: str, node: Node, places: Sequence[int]) -> None:
        operands = [
            Bits(operand.wires[place] for place in places) if node.op in BITWISE else operand
            for operand in node.operands
        ]
        texts = list(map(self.text, operands))
        self._name(name, node, places)
        if node.op == "lookup":
            self.lines += _table(name, texts[0], len(operands[0]), node.table, places)
            return
        if node.op == "box":
            lanes, module = len(operands[0]), self._box_modules[node.table[0]]
            rows = [part(name, node.width, at, lanes) for at in range(0, node.width, lanes)]
            self.lines += [
                f"  wire {vector(node.width)}{name};",
                f"  {module} `SHARESMITH_LANES({name}_box, {lanes}) (",
                wrapped(", ".join(texts + rows) + ");", "    "),
            ]
            return
        if node.op == "select":
            expression = f"{self.text(operands[0][0])} ? {texts[2]} : {texts[1]}"
        else:
            expression = f" {_OPERATORS[node.op]} ".join(texts)
        self.lines.append(wrapped(f"wire {vector(len(places))}{name} = {expression};"))


def _table(
    name: str, index: str, index_width: int, table: Sequence[int], places: Sequence[int]
) -> list[str]:
    """A chain of choices, not a `case`: synthesis would make that a memory."""
    entries = [sum((entry >> p & 1) << k for k, p in enumerate(places)) for entry in table]
    usual = max(sorted(set(entries)), key=entries.count)
    width = len(places)
    terms = [
        f"{index} == {index_width}'d{row} ? {width}'h{entry:x} :"
        for row, entry in enumerate(entries)
        if entry != usual
    ]
    return [wrapped(f"wire {vector(width)}{name} = {' '.join(terms)} {width}'h{usual:x};")]
