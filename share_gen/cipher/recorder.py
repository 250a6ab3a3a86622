"""Collects the statements of a running description, and refuses those that would mislead."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import xor

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen.cipher.bits import ASSIGN, CLOCK, Bit, Bits
from sharesmith._share_gen.cipher.expressions import cone, operands_of, rewrite, source
from sharesmith._share_gen.cipher.program import (
    AndInto,
    Assign,
    Body,
    Register,
    Statement,
    When,
    written_by,
)

MAX_STATE_BITS = 8192
MAX_STATEMENTS = 20_000
_ACTIVE: ContextVar[Recorder] = ContextVar("recorder")


@dataclass
class Scope:
    """A body being recorded. `known` holds the bits that have a value on every path so far."""

    known: set[Bit]
    statements: list[Statement] = field(default_factory=list)
    after_when: set[Bit] = field(default_factory=set)
    body: Body = ()


class Recorder:
    def __init__(self, registers: dict[str, Register], inputs: Iterable[Bits]) -> None:
        self.registers = registers
        self.loop_depth = 0
        self._scopes = [Scope({wire for value in inputs for wire in value.wires})]
        self._written: dict[Bit, int] = {}
        self._uses: list[tuple[Bit, int]] = []
        self._count = 0

    @staticmethod
    def active() -> Recorder:
        recorder = _ACTIVE.get(None)
        if recorder is None:
            raise InputError("This belongs inside a function that describes an operation.")
        return recorder

    @property
    def scope(self) -> Scope:
        return self._scopes[-1]

    @contextmanager
    def recording(self) -> Iterator[None]:
        tokens = _ACTIVE.set(self), ASSIGN.set(self._assign)
        try:
            yield
        finally:
            _ACTIVE.reset(tokens[0])
            ASSIGN.reset(tokens[1])

    def finish(self) -> Body:
        if len(self._scopes) != 1:
            raise _left_early()
        return tuple(self.scope.statements)

    def register(self, name: str, width: int, schedule: bool = False) -> Bits:
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
            raise InputError(f"Name a state with lower-case letters, digits and _, not {name!r}.")
        require_integer(f"The width of {name}", width, 1, MAX_STATE_BITS)
        found = self.registers.setdefault(name, Register(name, width, schedule))
        if found.width != width:
            raise InputError(f"The state {name} has {found.width} bits, not {width}.")
        if sum(register.width for register in self.registers.values()) > MAX_STATE_BITS:
            raise InputError(f"All states together may have at most {MAX_STATE_BITS:,} bits.")
        return source("register", name, width)

    def read(self, value: Bits) -> Bits:
        """Check that a value can be used here, and return it in the program's form."""
        if not isinstance(value, Bits):
            raise InputError(f"A value of the cipher is needed here, not {value!r:.40}.")
        uses = [
            (operand, wire.node.born)
            for wire in cone([value])
            for operand in operands_of(wire)
            if operand.node.op == "register"
        ]
        self._uses += uses
        self._refuse_stale(uses)
        folded = rewrite(value)
        for wire in cone([folded]):
            if wire.node.name and wire not in self.scope.known:
                raise _unknown(wire)
        return folded

    def add(self, statement: Statement) -> None:
        self._count += 1
        if self._count > MAX_STATEMENTS:
            raise InputError(
                f"An operation may have {MAX_STATEMENTS:,} statements. Use rounds() for its loops."
            )
        wires = [wire for target in written_by(statement) for wire in target.wires]
        _require_writable(wires)
        self._written.update(dict.fromkeys(wires, next(CLOCK)))
        self.scope.known.update(wires)
        self.scope.statements.append(statement)

    @contextmanager
    def nested(self, *, loop: bool = False, local: Iterable[Bits] = ()) -> Iterator[Scope]:
        """Record an inner body, in which the `local` inputs can be read."""
        own = {wire for value in local for wire in value.wires}
        inner = Scope(self.scope.known | own)
        start, first_use = next(CLOCK), len(self._uses)
        self._scopes.append(inner)
        yield inner
        if self._scopes.pop() is not inner:
            raise _left_early()
        if loop:
            self._refuse_stale(use for use in self._uses[first_use:] if use[1] < start)
        inner.known -= own
        inner.body = tuple(inner.statements)

    def add_otherwise(self, inner: Scope) -> None:
        statements = self.scope.statements
        if not statements or not isinstance(statements[-1], When) or statements[-1].otherwise:
            raise InputError("'with otherwise():' must directly follow a 'with when(...):'.")
        statements[-1] = replace(statements[-1], otherwise=inner.body)
        self.scope.known |= self.scope.after_when & inner.known

    def _assign(self, target: Bits, value: Bits) -> None:
        if target == value:
            return
        _require_writable(target.wires)
        terms = _top_terms(value)
        products = [term for term in terms if _is_product_of_others(term, target)]
        if products and target in terms:
            self.read(value)
            rest = [term for term in terms if term not in products]
            self._assign(target, reduce(xor, sorted(rest, key=lambda term: term != target)))
            for product in products:
                self.add(AndInto(target, *product.wires[0].node.operands))
            return
        pairs = zip(target.wires, self.read(value).wires, strict=True)
        changed = [(own, new) for own, new in pairs if own != new]
        if changed:
            self.add(Assign(*map(Bits, zip(*changed, strict=True))))

    def _refuse_stale(self, uses: Iterable[tuple[Bit, int]]) -> None:
        for wire, born in uses:
            if self._written.get(wire, -1) > born:
                raise InputError(
                    f"A value was computed from the state {wire.node.name}, which has changed "
                    "since. Keep that value in a state of its own, or assign all at once."
                )


def _require_writable(wires: Sequence[Bit]) -> None:
    if any(wire.node.op != "register" for wire in wires) or len(set(wires)) < len(wires):
        raise InputError(
            "Only distinct bits of a state can be written. 'x = x ^ y' makes x a computed "
            "value: write 'x ^= y' or 'x.set(...)'."
        )


def _top_terms(value: Bits) -> list[Bits]:
    node = value.wires[0].node
    if node.op == "xor" and value == node.bits:
        return [term for operand in node.operands for term in _top_terms(operand)]
    return [value]


def _is_product_of_others(term: Bits, target: Bits) -> bool:
    node = term.wires[0].node
    factors = {wire for operand in node.operands for wire in operand.wires}
    return (
        node.op == "and"
        and term == node.bits
        and all(wire.node.op == "register" for wire in factors)
        and factors.isdisjoint(target.wires)
    )


def _unknown(wire: Bit) -> InputError:
    if wire.node.op == "register":
        return InputError(
            f"Bit {wire.place} of the state {wire.node.name} is read before it is set on every "
            "path. Set it first."
        )
    return InputError(
        "A block or a round's number is read outside its loop. Keep what you need in a state."
    )


def _left_early() -> InputError:
    return InputError("'break' and 'return' cannot leave a loop of the cipher. Use when().")
