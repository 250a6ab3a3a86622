"""Named wires, and the gates between them, as Verilog."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sharesmith._masked_rtl.emit.core.tables import comparison, equality, table_text
from sharesmith._share_gen.cipher.language.bits import CONSTANT, ONE, ZERO, Bit, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import BITWISE, cone, leaves, nodes, source
from sharesmith._share_gen.cipher.naming import Namespace

STATE_PREFIX = "at_"
_SUFFIXES = {"register": "_q", "counter": "_count", "input": ""}
_OPERATORS = {"xor": "^", "and": "&", "or": "|", "add": "+"}
_COLUMNS = 100
_MAX_DEPTH = 12
_FEW_PIECES = 3


class Wire(NamedTuple):
    """`bits` carry `value`. Where they stand for bits of a register, they have the same numbers.

    If `absorbs` is another wire that only this one reads, the two are written as one expression.
    """

    bits: Bits
    value: Bits
    comments: tuple[str, ...] = ()
    absorbs: Bits | None = None


def signal(name: str, width: int = 1) -> Bits:
    """Return a wire of the Verilog, as a source of the graph."""
    return source("input", name, width)


def wire_name(node: Node) -> str:
    """Name a source. The suffix keeps a description's name from being a keyword or a port."""
    name = node.name + _SUFFIXES[node.op]
    # Tools know the controller's flip-flops by this prefix. A description has no capitals.
    return name.capitalize() if name.startswith(STATE_PREFIX) else name


def vector(width: int, low: int = 0) -> str:
    return f"[{width - 1}:{low}] " if width > 1 else ""


def part(name: str, width: int, start: int, length: int) -> str:
    """Select bits of a wire that was declared with `vector`."""
    if length == width:
        return name
    return f"{name}[{start}]" if length == 1 else f"{name}[{start + length - 1}:{start}]"


def wrapped(statement: str, indent: str = "  ") -> str:
    """Return one line if it fits. Otherwise break at each newline, and then wherever needed."""
    if len(line := indent + statement.replace("\n", " ")) <= _COLUMNS:
        return line
    return "\n".join(
        textwrap.fill(
            piece, _COLUMNS, initial_indent=indent + "    " * bool(number),
            subsequent_indent=indent + "      ", break_long_words=False, break_on_hyphens=False,
        )
        for number, piece in enumerate(statement.split("\n"))
    )  # fmt: skip


def live_wires(wires: Iterable[Wire], outputs: Iterable[Bits]) -> list[Wire]:
    """Keep the wires that some outputs depend on. Each wire must follow those that it reads."""
    read, live = {bit.node for bit in leaves(outputs)}, []
    for wire in reversed(list(wires)):
        if wire.bits.wires[0].node in read:
            live.append(wire)
            read.update(bit.node for bit in leaves([wire.value]))
    return live[::-1]


class _Text(NamedTuple):
    """An expression, and its outermost operator if it needs brackets as an operand."""

    text: str
    op: str = ""
    pieces: tuple[str, ...] = ()

    @staticmethod
    def joined(pieces: Sequence[str]) -> _Text:
        """Concatenate, the lowest piece first."""
        text = pieces[0] if len(pieces) == 1 else f"{{{', '.join(reversed(pieces))}}}"
        return _Text(text.replace("\n", " "), pieces=tuple(pieces))

    @property
    def operand(self) -> str:
        return f"({self.text})".replace("\n", " ") if self.op else self.text


class Printer:
    """Collects the declarations of one module in `lines`.

    `boxes` has the modules of unmasked S-boxes. `tables` are the wires that hold a look-up.
    """

    def __init__(
        self, names: Namespace, boxes: Sequence[str] = (), tables: Collection[Node] = ()
    ) -> None:
        self.lines: list[str] = []
        self._names, self._boxes, self._tables = names, boxes, tables
        self._named: dict[Bit, Bit] = {}
        self._instead: dict[Bits, Bits] = {}
        self._whole: dict[str, str] = {}
        self._owner = ""

    def declare(self, wires: Sequence[Wire], outputs: Iterable[Bits]) -> None:
        """Write live wires, each under the comment of its statement."""
        values = [*(wire.value for wire in wires), *outputs]
        readers = Counter(node for value in values for node in {b.node for b in leaves([value])})
        absorbable = {wire.absorbs for wire in wires}
        held: Mapping[Bits | None, Wire] = {
            wire.bits: wire
            for wire in wires
            if wire.bits in absorbable and readers[wire.bits.wires[0].node] == 1
        }
        self._instead.update((wire.bits, wire.value) for wire in held.values())
        heading: list[str] = []
        for wire in (wire for wire in wires if wire.bits not in held):
            chain = [wire]
            while chain[0].absorbs in held:
                chain.insert(0, held[chain[0].absorbs])
            comments = list(dict.fromkeys(line for link in chain for line in link.comments))
            if comments and comments != heading:
                heading = comments
                self.lines += ["", *(f"  // {line}" for line in comments)]
            node, low = wire.bits.wires[0]
            self._whole[part(node.name, node.width, low, len(wire.bits))] = node.name
            self._name_terms(node.name, [link.value for link in chain])
            text = self._expression(wire.value).text
            self.lines.append(wrapped(f"wire {vector(node.width, low)}{node.name} =\n{text};"))

    def text(self, value: Bits, owner: str) -> str:
        """Return an expression. Any wire that it needs is declared, and named after `owner`."""
        self._name_terms(owner, [value])
        return self._expression(value).text

    def condition(self, bit: Bits, owner: str) -> tuple[str, str]:
        """Return operands that say that a bit is 0, and that it is 1. A long one gets a wire."""
        self._name_terms(owner, [bit])
        if len(self._expression(bit).text) > _COLUMNS // 2:
            self._term(bit)
        return self._expression(bit, inverted=True).operand, self._expression(bit).operand

    def _name_terms(self, owner: str, values: Sequence[Bits]) -> None:
        """Give a wire to each gate that is read twice, which would otherwise be written twice."""
        self._owner, self._named = owner, {}
        order = nodes(values)
        self._position = {node: index for index, node in enumerate(order)}
        places, reads = defaultdict[Node, list[int]](list), Counter[Bit]()
        for node, place in cone(values):
            places[node].append(place)
        for value in [*values, *(read for n in places for read in _operands(n, places[n]))]:
            reads.update(value.wires if len(set(value.wires)) > 1 else value.wires[:1])
        depth: dict[Node, int] = defaultdict(int)
        for node in (node for node in order if node.operands and node in places):
            bits = Bits(Bit(node, place) for place in sorted(places[node]))
            depth[node] = 1 + max(depth[bit.node] for read in node.operands for bit in read.wires)
            is_trivial = depth[node] == 1 and node.op == "xor" and _is_ones(node.operands[1])
            is_shared = not is_trivial and any(reads[bit] > 1 for bit in bits.wires)
            if is_shared or depth[node] > _MAX_DEPTH or node.op == "box":
                self._term(bits if node.op in (*BITWISE, "lookup") else node.bits)
                depth[node] = 0

    def _term(self, value: Bits) -> Bits:
        """Return a value as plain wiring, with a wire of its own if it has gates."""
        if not any(map(self._is_gate, value.wires)):
            return value
        node, width = value.wires[0].node, len(value)
        is_box = node.op == "box" and value == node.bits
        name = self._names.claim(f"{self._owner}_{'rows' if is_box else 'term'}")
        if is_box:
            count = len(node.operands[0])
            rows = [self._expression(row).text for row in node.operands]
            rows += [part(name, width, at, count) for at in range(0, width, count)]
            self.lines += [
                f"  wire {vector(width)}{name};",
                f"  {self._boxes[node.table[0]]} `SHARESMITH_LANES({name}_box, {count}) (",
                *(wrapped(f"{row},", "    ") for row in rows[:-1]),
                wrapped(f"{rows[-1]});", "    "),
            ]
        else:
            text = self._expression(value).text
            self.lines.append(wrapped(f"wire {vector(width)}{name} =\n{text};"))
        lanes = zip(value.wires, signal(name, width).wires, strict=True)
        self._named |= {gate: bit for gate, bit in lanes if self._is_gate(gate)}
        return value

    def _is_gate(self, bit: Bit) -> bool:
        return bool(bit.node.operands) and bit not in self._named

    def _expression(self, value: Bits, inverted: bool = False) -> _Text:
        value = self._instead.get(value, value)
        gates = [bit.node for bit in value.wires if self._is_gate(bit)]
        if len(value) > 1 and len(set(value.wires)) == 1 and value.wires[0].node is not CONSTANT:
            return _Text(f"{{{len(value)}{{{self._expression(value[0], inverted).text}}}}}")
        last = max(gates, key=self._position.__getitem__, default=None)
        if last is None:
            found = self._wiring(value)
        elif last.op == "lookup" and value == _own_bits(value, last):
            return self._lookup(value, inverted)
        elif last.op == "add" and value == last.bits:
            found = _Text(" + ".join(self._expression(x).operand for x in last.operands), "add")
        elif last.op == "and" and len(value) == 1 and (test := equality(value.wires[0])):
            sign = "!=" if inverted else "=="
            return _Text(f"{wire_name(test[0])} {sign} {test[0].width}'d{test[1]}", "compare")
        elif last.op in BITWISE:
            return self._bitwise(value, last, inverted)
        else:
            self._term(last.bits if last.op == "add" else _own_bits(value, last))
            return self._expression(value, inverted)
        return _Text(f"~{found.operand}") if inverted else found

    def _lookup(self, value: Bits, inverted: bool) -> _Text:
        """A table of several bits is always the whole value of a wire, and so never inverted."""
        node = value.wires[0].node
        (index,) = node.operands
        text = self._wiring(self._term(index)).text
        if len(value) > 1:
            return _Text(table_text(text, node, [bit.place for bit in value.wires]), "select")
        rows = [(entry >> value.wires[0].place & 1) != inverted for entry in node.table]
        low_bits = [self._wiring(index[: k + 1]).text for k in range(len(index))]
        return _Text(comparison(low_bits, rows), "compare" * (len(index) > 1))

    def _bitwise(self, value: Bits, last: Node, inverted: bool) -> _Text:
        """Write all gates of one kind as one operator. Other bits meet its neutral element."""
        op, neutral = last.op, ONE if last.op == "and" else ZERO
        is_like = [self._is_gate(bit) and bit.node.op == op for bit in value.wires]
        ends = [k for k in range(1, len(value)) if is_like[k] != is_like[k - 1]]
        if 0 < len(ends) < _FEW_PIECES:
            spans = zip([0, *ends], [*ends, len(value)], strict=True)
            parts = [self._expression(value[a:b], inverted) for a, b in spans]
            return _Text.joined([piece for one in parts for piece in one.pieces or [one.text]])
        lanes = (
            [read.wires[bit.place] for read in bit.node.operands] if like else (bit, neutral)
            for bit, like in zip(value.wires, is_like, strict=True)
        )
        first, second, *third = map(Bits, zip(*lanes, strict=True))
        if third:
            chooser, if_set = (self._expression(x).operand for x in (first[0], third[0]))
            otherwise = self._expression(second)
            rest = otherwise.text if otherwise.op == "select" else otherwise.operand
            gap = " " if otherwise.op == "select" or not if_set.count(" ") else "\n"
            return _Text(f"{chooser}{gap}? {if_set}\n: {rest}", op)
        if op == "xor" and _is_ones(second):
            return self._expression(first, not inverted)
        if op == "xor" and len(value) == 1:
            # Older releases of Verilator lose inversions inside a one-bit tree of XORs.
            first, second = (self._term(self._instead.get(x, x)) for x in (first, second))
        # A description's a | b arrives as ~(~a & ~b).
        is_or = inverted and op == "and"
        op = "or" if is_or else op
        left, right = (self._expression(operand, is_or) for operand in (first, second))
        start = left.text if left.op == op else left.operand
        found = _Text(f"{start}\n{_OPERATORS[op]} {right.operand}", op)
        return _Text(f"~{found.operand}") if inverted and not is_or else found

    def _wiring(self, value: Bits) -> _Text:
        bits = [self._named.get(bit, bit) for bit in value.wires]
        pieces = [self._whole.get(piece, piece) for piece in _pieces(bits)]
        found = _Text.joined(pieces)
        table, *others = {bit.node for bit in bits} - {CONSTANT} or {CONSTANT}
        if others or table not in self._tables or len(pieces) <= _FEW_PIECES:
            return found
        # A mask or a padding is spread over the block once, and not in every statement.
        name = self._names.claim(f"{table.name}_spread")
        self.lines.append(wrapped(f"wire {vector(len(value))}{name} =\n{found.text};"))
        self._instead[value] = signal(name, len(value))
        return _Text(name)


def _pieces(bits: Sequence[Bit]) -> list[str]:
    """Cut some wiring into constants, repeated bits and part selects, the lowest first."""
    spans: list[list[Bit]] = []
    pieces: list[str] = []
    for bit, same in groupby(bits):
        copies, before = list(same), spans[-1] if spans else []
        ascends = copies == [bit] and before and before[0] == (bit.node, bit.place - len(before))
        if (ascends and before[1:2] != before[:1]) or (
            before and before[0].node is bit.node is CONSTANT
        ):
            before += copies
        else:
            spans.append(copies)
    for span in spans:
        node, start = span[0]
        if node is CONSTANT:
            pieces.append(f"{len(span)}'h{sum(bit.place << k for k, bit in enumerate(span)):x}")
        elif span[1:2] == span[:1]:
            pieces.append(f"{{{len(span)}{{{part(wire_name(node), node.width, start, 1)}}}}}")
        else:
            pieces.append(part(wire_name(node), node.width, start, len(span)))
    counted = ((piece, len(list(same))) for piece, same in groupby(pieces))
    return [piece if times == 1 else f"{{{times}{{{piece}}}}}" for piece, times in counted]


def _operands(node: Node, places: Sequence[int]) -> Iterable[Bits]:
    if node.op not in BITWISE:
        return node.operands
    return (Bits(operand.wires[place] for place in places) for operand in node.operands)


def _own_bits(value: Bits, node: Node) -> Bits:
    return Bits(dict.fromkeys(bit for bit in value.wires if bit.node is node))


def _is_ones(value: Bits) -> bool:
    return set(value.wires) == {ONE}
