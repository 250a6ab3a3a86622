"""Bit vectors: wirings of the outputs of nodes. Bit i has weight 2**i."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple, NoReturn, Self

from sharesmith._base.errors import InputError, require_integer

Op = Literal[
    "constant", "register", "input", "counter", "xor", "and", "add", "lookup", "or", "select", "box"
]
CLOCK = count()
"""Orders the making of nodes among the writes to registers."""
ASSIGN: ContextVar[Callable[[Bits, Bits], None]] = ContextVar("assign")
"""Records an assignment, while a description runs."""
REFUSE: ContextVar[Callable[[str], NoReturn]] = ContextVar("refuse")
"""Refuses the running description, even if it catches the error."""


@dataclass(frozen=True, eq=False)
class Node:
    """A named source, or an operation on `operands`.

    `xor` and `and` are bitwise, `add` wraps around, and `lookup` gives `table[operand]`.
    Only a back end makes the rest: `or`; `select`, which is operand 2 where operand 0 is set, else
    operand 1; and `box`, an unmasked S-box on rows of lanes, whose number is the one in `table`.
    """

    op: Op
    width: int
    name: str = ""
    operands: tuple[Bits, ...] = field(default=(), repr=False)
    table: tuple[int, ...] = field(default=(), repr=False)
    born: int = field(default_factory=lambda: next(CLOCK), repr=False)

    @property
    def bits(self) -> Bits:
        return Bits(Bit(self, place) for place in range(self.width))


class Bit(NamedTuple):
    node: Node
    place: int


CONSTANT = Node("constant", 2)
ZERO, ONE = Bit(CONSTANT, 0), Bit(CONSTANT, 1)


class Bits:
    """A value. Any wiring of a state's own bits is a view: it can be assigned, and is never stale.

    An integer operand is a constant of the other operand's width.
    """

    __slots__ = ("_hash", "wires")

    def __init__(self, wires: Iterable[Bit]) -> None:
        self.wires = tuple(wires)
        self._hash = hash(self.wires)

    def __len__(self) -> int:
        return len(self.wires)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Bits):
            _refuse("To compare a value with a number, write value.equals(number).")
        if self.wires == other.wires:
            return True
        # Different wires can carry equal bits, so a description must not take this for an answer.
        if (
            REFUSE.get(None)
            and not sys._getframe(1).f_globals.get("__name__", "").startswith("sharesmith.")
            and any(wire.node is not CONSTANT for wire in self.wires + other.wires)
        ):
            _refuse("Python cannot compare two values of the cipher. Write (a ^ b).equals(0).")
        return False

    def __repr__(self) -> str:
        sources = dict.fromkeys(wire.node.name or wire.node.op for wire in self.wires)
        return f"<{len(self)} bits of {', '.join(sources)}>"

    def __bool__(self) -> bool:
        _refuse(
            "Python cannot branch on a value of the cipher. Write 'with when(bit):' for 'if bit:', "
            "and &, | and ~ for 'and', 'or' and 'not'."
        )

    def __iter__(self) -> Iterator[Bits]:
        return (Bits([wire]) for wire in self.wires)

    def __getitem__(self, index: int | slice) -> Bits:
        if not isinstance(index, int | slice):
            raise InputError("An index is a number or a slice. To index by a value, use lookup().")
        ends = (index.start, index.stop) if isinstance(index, slice) else (index, index + 1)
        if any(end is not None and abs(end) > len(self) for end in ends):
            raise InputError(f"The index {index} is outside a value of {len(self)} bits.")
        return Bits(self.wires[index] if isinstance(index, slice) else [self.wires[index]])

    def __setitem__(self, index: int | slice, value: Bits | int) -> None:
        self[index].set(value)

    def set(self, value: Bits | int) -> None:
        """Assign to a state, or to a view of one. All bits change at once."""
        record = ASSIGN.get(None)
        if record is None:
            raise InputError("A state can be assigned only inside an operation of a cipher.")
        record(self, self._fitted(value))

    def __ixor__(self, other: Bits | int) -> Bits:
        """Change a state in place. On any other value, `a ^= b` only rebinds the name."""
        if not all(wire.node.op == "register" for wire in self.wires):
            return self ^ other
        self.set(self ^ other)
        return self

    def __xor__(self, other: Bits | int) -> Bits:
        return self._combined("xor", other)

    def __and__(self, other: Bits | int) -> Bits:
        return self._combined("and", other)

    def __or__(self, other: Bits | int) -> Bits:
        return ~(~self & ~self._fitted(other))

    def __add__(self, other: Bits | int) -> Bits:
        """Add public numbers, modulo 2**len."""
        return self._combined("add", other)

    __rxor__, __rand__, __ror__ = __xor__, __and__, __or__

    def __invert__(self) -> Bits:
        return self ^ (1 << len(self)) - 1

    def __lshift__(self, places: int) -> Bits:
        return Bits((_zeros(places) + self.wires)[: len(self)])

    def __rshift__(self, places: int) -> Bits:
        return Bits((self.wires + _zeros(places))[places:])

    def _refuse_in_place(self, other: object) -> Self:
        raise InputError("Only ^= changes a state in place. Write state.set(value).")

    __iand__ = __ior__ = __iadd__ = __ilshift__ = __irshift__ = _refuse_in_place

    def ror(self, places: int) -> Bits:
        """Rotate towards bit 0."""
        places %= len(self)
        return Bits(self.wires[places:] + self.wires[:places])

    def rol(self, places: int) -> Bits:
        return self.ror(-places)

    def split(self, width: int) -> list[Bits]:
        """Cut into words of equal width, the least significant first."""
        if width < 1 or len(self) % width:
            raise InputError(f"{len(self)} bits do not split into words of {width}.")
        return [self[start : start + width] for start in range(0, len(self), width)]

    def take(self, sources: Iterable[int], width: int = 1) -> Bits:
        """Make word i of the result the word `sources[i]` of this value."""
        return concat(*(self[k * width : (k + 1) * width] for k in sources))

    def moved(self, places: Iterable[int], width: int = 1) -> Bits:
        """Make word i of this value the word `places[i]` of the result. It undoes `take`."""
        order = list(places)
        if sorted(order) != list(range(len(self.split(width)))):
            raise InputError(f"moved needs each place from 0 to {len(self) // width - 1} once.")
        return self.take(sorted(range(len(order)), key=order.__getitem__), width)

    def each(self, width: int, change: Callable[[Bits], Bits]) -> Bits:
        """Apply a function to each word."""
        return concat(*map(change, self.split(width)))

    def reversed(self, width: int = 1) -> Bits:
        """Reverse the order of the words. With width 8, this turns big- into little-endian."""
        return concat(*self.split(width)[::-1])

    def widened(self, width: int) -> Bits:
        """Fill up with zeros at the top."""
        if width < len(self):
            raise InputError(f"{len(self)} bits cannot be widened to {width}. Slice them instead.")
        return concat(self, constant(0, width - len(self)))

    def repeated(self, times: int) -> Bits:
        return Bits(self.wires * times)

    def equals(self, number: int) -> Bits:
        """Return one bit that says whether a public value is this number."""
        same = ~(self ^ number)
        while half := len(same) // 2:
            same = concat(same[:half] & same[half : 2 * half], same[2 * half :])
        return same

    def _combined(self, op: Op, other: Bits | int) -> Bits:
        return Node(op, len(self), operands=(self, self._fitted(other))).bits

    def _fitted(self, other: Bits | int) -> Bits:
        value = other if isinstance(other, Bits) else constant(other, len(self))
        if len(value) != len(self):
            raise InputError(f"The widths differ: {len(self)} bits against {len(value)}.")
        return value


def _refuse(cause: str) -> NoReturn:
    if refuse := REFUSE.get(None):
        refuse(cause)
    raise InputError(cause)


def _zeros(places: int) -> tuple[Bit, ...]:
    return (ZERO,) * require_integer("A shift", places, 0, 1 << 16)


def constant(value: int | bytes, width: int | None = None) -> Bits:
    """Make a number of `width` bits, or a string of bytes with the first byte lowest."""
    if isinstance(value, bytes):
        width = 8 * len(value) if width is None else width
        value = int.from_bytes(value, "little")
    if not isinstance(value, int) or width is None or width < 0 or not 0 <= value < 1 << width:
        raise InputError(f"{value!r:.60} is not a constant of {width} bits.")
    return Bits(ONE if value >> place & 1 else ZERO for place in range(width))


def concat(*parts: Bits) -> Bits:
    """Join values, the least significant (or the first bytes) first."""
    if not all(isinstance(part, Bits) for part in parts):
        raise InputError("concat takes values, not lists or numbers. Use *words, or constant().")
    return Bits(wire for part in parts for wire in part.wires)


def columns(*rows: Bits) -> list[Bits]:
    """Return bit i of every row as word i. The first row gives the least significant bit."""
    if len({len(row) for row in rows}) != 1:
        raise InputError(f"The rows differ in width: {[len(row) for row in rows]}.")
    return [Bits(column) for column in zip(*(row.wires for row in rows), strict=True)]


def lookup(table: Iterable[int], index: Bits, width: int) -> Bits:
    """Read a table at a public index. Past its end the value is 0."""
    entries = tuple(table)
    for entry in entries:
        constant(entry, width)
    if len(index) > 12 or len(entries) > 1 << len(index):
        raise InputError(
            f"A table of {len(entries)} entries does not fit an index of {len(index)} bits, "
            "or the index has more than 12."
        )
    filled = entries + (0,) * ((1 << len(index)) - len(entries))
    return Node("lookup", width, operands=(index,), table=filled).bits
