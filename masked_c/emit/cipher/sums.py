"""Words as sums of rotated and masked words, made from the bit expressions of a program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from sharesmith._masked_c.emit.cipher.workspace import BitPlaces, Word
from sharesmith._masked_c.thumb.graph import ONES
from sharesmith._share_gen.cipher.language.bits import ONE, Bit, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import leaves, nodes, xor_terms
from sharesmith._share_gen.cipher.naming import bits_name
from sharesmith._share_gen.cipher.secrecy import Secrecy

Terms = Mapping[int, frozenset[Bit]]
"""For some positions of a word, the bits whose sum stands there."""
_MAX_FANOUT = 3


@dataclass(frozen=True)
class Stored:
    """A word of memory. Its bits outside `live` are zero."""

    word: Word
    live: int = ONES


@dataclass(frozen=True)
class Product:
    """A bitwise AND, whose second factor is public."""

    first: Sum
    second: Sum
    live: int


@dataclass(frozen=True)
class Lookup:
    index: Sum
    table: tuple[int, ...]
    live: int


@dataclass(frozen=True)
class Total:
    """The top word of the arithmetic sum of two public numbers, given lowest word first."""

    first: tuple[Sum, ...]
    second: tuple[Sum, ...]
    live: int = ONES


@dataclass(frozen=True)
class Spread:
    """One public bit, in every position."""

    source: Source
    position: int
    live: int = ONES


Source = Stored | Product | Lookup | Total | Spread


class Part(NamedTuple):
    """A source, rotated towards bit 0 and then masked."""

    source: Source
    rotation: int
    mask: int


@dataclass(frozen=True)
class Sum:
    """The XOR of some parts and of a public addend, which only share 0 takes."""

    parts: tuple[Part, ...] = ()
    addend: int | Word = 0


def copy_of(word: Word, live: int = ONES) -> Sum:
    return Sum((Part(Stored(word, live), 0, live),))


class Summer:
    """`to_operand` arranges that a public sum is computed, and returns the word that holds it.

    `on_table` is told of each lookup table, and of what its index is made from.
    """

    def __init__(
        self,
        secrecy: Secrecy,
        to_operand: Callable[[Sum], Word],
        on_table: Callable[[tuple[int, ...], str], None],
    ) -> None:
        self._to_operand, self._on_table = to_operand, on_table
        self._flags = cache(lambda node: secrecy.of(node.bits))
        self._ranks: dict[Node, int] = {}
        self.terms = cache(self._terms)

    def is_secret(self, bit: Bit) -> bool:
        return bool(self._flags(bit.node)[bit.place])

    def secret(self, terms: Terms, layout: BitPlaces) -> Sum:
        own = {k: frozenset(filter(self.is_secret, bits)) for k, bits in terms.items()}
        addend = self.public({k: bits - own[k] for k, bits in terms.items()}, layout)
        parts = _Parts()
        for node, places in self._by_node(own):
            if node.name:
                parts.add_stored(node, places, layout)
                continue
            for row in _rows(places):
                first, second = (self._operand(node, k, row) for k in (0, 1))
                for k, place in row.items():
                    if self.is_secret(node.operands[1].wires[place]):
                        first[k], second[k] = second[k], first[k]
                factor = self.public(second, layout)
                factor = copy_of(self._to_operand(factor)) if factor.parts else factor
                parts.add_whole(Product(self.secret(first, layout), factor, _mask(row)))
        return Sum(parts.listed(), self._to_operand(addend) if addend.parts else addend.addend)

    def public(self, terms: Terms, layout: BitPlaces) -> Sum:
        parts = _Parts()
        tables: dict[Bits, list[int]] = {}
        for node, places in self._by_node(terms):
            if node.name:
                parts.add_stored(node, places, layout, spread=True)
            elif node.op == "lookup":
                table = tables.setdefault(node.operands[0], [0] * len(node.table))
                for index, entry in enumerate(node.table):
                    table[index] ^= sum(
                        (sum(entry >> place for place in found) & 1) << k
                        for k, found in places.items()
                    )
            elif node.op == "add":
                self._add_totals(parts, node, places, layout)
            elif self._has_products(node):
                self._add_nested(parts, node, places, layout)
            elif node.op != "constant":
                for row in _rows(places):
                    for product in self._products(node, row, layout):
                        parts.add_whole(product)
        for operand, table in tables.items():
            live = _mask({k: 0 for k in terms if any(entry >> k & 1 for entry in table)})
            self._on_table(tuple(table), bits_name(leaves([operand])))
            parts.add_whole(Lookup(self._natural(operand, layout)[0], tuple(table), live))
        return Sum(parts.listed(), sum(1 << k for k, bits in terms.items() if ONE in bits))

    def _terms(self, value: Bits) -> list[frozenset[Bit]]:
        for node in nodes([value]):
            self._ranks.setdefault(node, len(self._ranks))
        return xor_terms(value)

    def _by_node(self, terms: Terms) -> list[tuple[Node, dict[int, list[int]]]]:
        """Group terms by node and position, in an order that is the same in every run."""
        found: dict[Node, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position in sorted(terms):
            for node, place in sorted(terms[position], key=lambda bit: bit.place):
                found[node][position].append(place)
        order = sorted(found, key=lambda node: (node.op, node.name, self._ranks.get(node, 0)))
        return [(node, found[node]) for node in order]

    def _add_totals(
        self, parts: _Parts, node: Node, places: Mapping[int, list[int]], layout: BitPlaces
    ) -> None:
        first, second = (self._natural(operand, layout) for operand in node.operands)
        for position, found in places.items():
            for place in found:
                end = place // 32 + 1
                parts.add(Total(first[:end], second[:end]), place % 32, position)

    def _has_products(self, node: Node) -> bool:
        terms = (bits for operand in node.operands for bits in self.terms(operand))
        return any(bit.node.op in ("and", "select") for bits in terms for bit in bits)

    def _add_nested(
        self, parts: _Parts, node: Node, places: Mapping[int, list[int]], layout: BitPlaces
    ) -> None:
        """Compute a tree of products word by word, and only then move its bits."""

        @cache
        def word(start: int) -> list[Product]:
            row = dict(enumerate(range(start, min(start + 32, node.width))))
            return list(self._products(node, row, layout))

        for position, found in places.items():
            for place in found:
                for product in word(place // 32 * 32):
                    parts.add(product, place % 32, position)

    def _products(self, node: Node, row: dict[int, int], layout: BitPlaces) -> Iterator[Product]:
        first, *others = (self._operand(node, k, row) for k in range(len(node.operands)))
        pairs = [(first, others[-1])]
        if node.op == "select":
            pairs.append(({k: bits ^ {ONE} for k, bits in first.items()}, others[0]))
        for one, other in pairs:
            factors = self.public(one, layout), self.public(other, layout)
            yield Product(*factors, _mask(row))

    def _operand(self, node: Node, which: int, row: dict[int, int]) -> dict[int, frozenset[Bit]]:
        terms = self.terms(node.operands[which])
        return {position: terms[place] for position, place in row.items()}

    def _natural(self, value: Bits, layout: BitPlaces) -> tuple[Sum, ...]:
        terms = self.terms(value)
        chunks = (terms[start : start + 32] for start in range(0, len(terms), 32))
        return tuple(self.public(dict(enumerate(chunk)), layout) for chunk in chunks)


class _Parts:
    def __init__(self) -> None:
        self._masks: dict[tuple[Source, int], int] = defaultdict(int)

    def add(self, source: Source, start: int, position: int) -> None:
        self._masks[source, (start - position) % 32] ^= 1 << position

    def add_whole(self, source: Source) -> None:
        self._masks[source, 0] ^= source.live

    def add_stored(
        self, node: Node, places: Mapping[int, list[int]], layout: BitPlaces, spread: bool = False
    ) -> None:
        readers = defaultdict(list)
        for position, found in places.items():
            for place in found:
                readers[place].append(position)
        for place, positions in readers.items():
            word, start, live = layout.find(Bit(node, place))
            source = Stored(word, live)
            for position in positions:
                if spread and len(positions) > _MAX_FANOUT:
                    self.add(Spread(source, start), position, position)
                else:
                    self.add(source, start, position)

    def listed(self) -> tuple[Part, ...]:
        return tuple(Part(*key, mask) for key, mask in self._masks.items() if mask)


def _rows(places: Mapping[int, list[int]]) -> list[dict[int, int]]:
    """Split the terms of one node into words with one term in each position."""
    depth = max(map(len, places.values()))
    return [{k: found[n] for k, found in places.items() if n < len(found)} for n in range(depth)]


def _mask(row: Mapping[int, int]) -> int:
    return sum(1 << position for position in row)
