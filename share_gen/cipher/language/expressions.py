"""Walks and rewrites the graphs behind bit vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from weakref import WeakValueDictionary

from sharesmith._share_gen.cipher.language.bits import CONSTANT, ONE, ZERO, Bit, Bits, Node, Op

BITWISE = ("xor", "and", "or", "select")
_interned: WeakValueDictionary[object, Node] = WeakValueDictionary()


def source(op: Op, name: str, width: int) -> Bits:
    """Return the bits of a register, an input or a counter. Equal arguments give equal bits."""
    return source_node(op, name, width).bits


def source_node(op: Op, name: str, width: int) -> Node:
    return _node(op, width, name=name)


def operation(op: Op, *operands: Bits, width: int = 0, table: tuple[int, ...] = ()) -> Bits:
    """Apply an operation with constants folded. Equal arguments give equal bits."""
    if op not in BITWISE:
        if op == "lookup" and all(wire.node is CONSTANT for wire in operands[0].wires):
            entry = table[sum(wire.place << k for k, wire in enumerate(operands[0].wires))]
            return Bits(ONE if entry >> place & 1 else ZERO for place in range(width))
        whole = _node(op, width or len(operands[0]), operands=operands, table=table).bits
        return _without_fixed_columns(whole, table) if op == "lookup" else whole
    lanes = list(zip(*(operand.wires for operand in operands), strict=True))
    folded = [_folded(op, *lane) for lane in lanes]
    left = list(dict.fromkeys(lane for lane, wire in zip(lanes, folded, strict=True) if not wire))
    if left:
        node = _node(op, len(left), operands=tuple(map(Bits, zip(*left, strict=True))))
        made = dict(zip(left, node.bits.wires, strict=True))
    return Bits(wire or made[lane] for lane, wire in zip(lanes, folded, strict=True))


def rewrite(
    value: Bits,
    leaf: Callable[[Bit], Bit] = lambda wire: wire,
    looked_up: Callable[[Bits], Bits] = lambda bits: bits,
) -> Bits:
    """Rebuild a value with `operation`, after `leaf` has replaced each bit of a source.

    `looked_up` replaces the result of each lookup.
    """
    rebuilt: dict[Node, Sequence[Bit]] = {}

    def wired(bits: Bits) -> Bits:
        return Bits(
            rebuilt[wire.node][wire.place] if wire.node.operands else leaf(wire)
            for wire in bits.wires
        )

    for node in nodes([value]):
        if node.operands:
            operands = map(wired, node.operands)
            made = operation(node.op, *operands, width=node.width, table=node.table)
            rebuilt[node] = (looked_up(made) if node.op == "lookup" else made).wires
    return wired(value)


def nodes(values: Iterable[Bits]) -> list[Node]:
    """List the nodes behind some values, each after those that it reads, in a repeatable order."""

    def behind(operands: Iterable[Bits]) -> Iterator[Node]:
        return iter(dict.fromkeys(wire.node for value in operands for wire in value.wires))

    listed: dict[Node, None] = {}
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, behind(values))]
    while stack:
        if unlisted := next((node for node in stack[-1][1] if node not in listed), None):
            stack.append((unlisted, behind(unlisted.operands)))
        elif finished := stack.pop()[0]:
            listed[finished] = None
    return list(listed)


def cone(values: Iterable[Bits]) -> set[Bit]:
    """Return the bits of some values, and every bit that they are computed from."""
    pending = [wire for value in values for wire in value.wires]
    seen: set[Bit] = set()
    while pending:
        wire = pending.pop()
        if wire not in seen:
            seen.add(wire)
            pending += operands_of(wire)
    return seen


def operands_of(wire: Bit) -> list[Bit]:
    if wire.node.op in BITWISE:
        return [operand.wires[wire.place] for operand in wire.node.operands]
    return [read for operand in wire.node.operands for read in operand.wires]


def leaves(values: Iterable[Bits]) -> set[Bit]:
    """Return the bits of registers, inputs and counters that some values read."""
    return {wire for wire in cone(values) if wire.node.name}


def xor_terms(value: Bits) -> list[frozenset[Bit]]:
    """Give each bit as a sum. A term is `ONE`, or a bit of any node but an XOR."""
    sums: dict[Node, list[frozenset[Bit]]] = {}

    def terms(wire: Bit) -> frozenset[Bit]:
        if wire.node.op == "xor":
            return sums[wire.node][wire.place]
        return frozenset() if wire == ZERO else frozenset({wire})

    for node in nodes([value]):
        if node.op == "xor":
            pairs = zip(*(operand.wires for operand in node.operands), strict=True)
            sums[node] = [terms(first) ^ terms(second) for first, second in pairs]
    return [terms(wire) for wire in value.wires]


def addend(target: Bits, value: Bits) -> Bits | None:
    """If a value is written as `target ^ a ^ b ...`, return what it adds."""
    chains = []
    for own, wire in zip(target.wires, value.wires, strict=True):
        chain = []
        while wire != own:
            if wire.node.op != "xor":
                return None
            wire, term = operands_of(wire)
            chain.append(term)
        chains.append(chain)
    depth = max(map(len, chains))
    rows = zip(*(chain + [ZERO] * (depth - len(chain)) for chain in chains), strict=True)
    return reduce(lambda a, b: operation("xor", a, b), map(Bits, rows))


def runs(wires: Sequence[Bit]) -> Iterator[tuple[Node, int, int]]:
    """Yield node, first place and length of each stretch of consecutive bits, lowest first."""
    keys = ((wire.node, wire.place - index) for index, wire in enumerate(wires))
    index = 0
    for (node, offset), group in groupby(keys):
        length = sum(1 for _ in group)
        yield node, index + offset, length
        index += length


def _node(
    op: Op, width: int, name: str = "", operands: tuple[Bits, ...] = (), table: tuple[int, ...] = ()
) -> Node:
    key = (op, width, name, operands, table)
    node = _interned.get(key)
    if node is None:
        node = _interned[key] = Node(*key)
    return node


def _without_fixed_columns(value: Bits, table: tuple[int, ...]) -> Bits:
    varying = reduce(int.__or__, (entry ^ table[0] for entry in table))
    return Bits(
        wire if varying >> place & 1 else Bit(CONSTANT, table[0] >> place & 1)
        for place, wire in enumerate(value.wires)
    )


def _folded(op: Op, *lane: Bit) -> Bit | None:
    if op == "select":
        chooser, if_clear, if_set = lane
        if chooser == ONE or if_clear == if_set:
            return if_set
        return if_clear if chooser == ZERO else None
    first, second = lane
    neutral = ONE if op == "and" else ZERO
    if neutral in lane:
        return second if first == neutral else first
    if first == second:
        return ZERO if op == "xor" else first
    return ZERO if op == "and" and ZERO in lane else None
