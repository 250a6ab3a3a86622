"""Collects the statements of a running description, and refuses those that would mislead."""

from __future__ import annotations

import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import xor
from pathlib import Path
from types import CodeType, FrameType
from typing import NoReturn

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen.cipher import program as ir
from sharesmith._share_gen.cipher.language import expressions
from sharesmith._share_gen.cipher.language.bits import ASSIGN, CLOCK, REFUSE, Bit, Bits, Node, Op
from sharesmith._share_gen.cipher.language.declaration import Description
from sharesmith._share_gen.cipher.language.refusal import MeaningError, Place, Unroll
from sharesmith._share_gen.cipher.recording.snapshot import Symbol
from sharesmith._share_gen.cipher.recording.watch import description_frames

MAX_STATE_BITS = 8192
MAX_STATEMENTS = 20_000
MAX_PASSES = 50_000
_ACTIVE: ContextVar[Recorder] = ContextVar("recorder")


@dataclass
class Scope(Symbol):
    """A body being recorded. `known` holds the bits that have a value on every path so far."""

    known: set[Bit]
    place: Place | None = None
    unrolls: bool = False
    statements: list[ir.Statement] = field(default_factory=list)
    after_when: set[Bit] = field(default_factory=set)
    body: ir.Body = ()
    size: int = 0


class Recorder(Symbol):
    """`unrolled` holds the loops to write out, each with the reason.

    If it is `checked`, the Python state is watched, from `roots` and the running functions.
    """

    def __init__(
        self,
        registers: dict[str, ir.Register],
        inputs: Iterable[Bits],
        roots: list[tuple[str, object]],
        unrolled: Mapping[Place, str],
        checked: bool,
    ) -> None:
        self.registers, self.roots = registers, roots
        self.unrolled, self.checked = unrolled, checked
        self.loop_depth = 0
        self.block_loop: Place | None = None
        self.block_flags: list[Bits] = []
        self.cached_code: set[CodeType] = set()
        self.failure: BaseException | None = None
        self._scopes = [Scope({wire for value in inputs for wire in value.wires})]
        self._written: dict[Bit, int] = {}
        self._uses: list[tuple[Bit, int]] = []
        self._readable: dict[Node, bool] = {}
        self._count = self._passes = 0

    @staticmethod
    def active() -> Recorder:
        recorder = _ACTIVE.get(None)
        if recorder is None:
            raise InputError("This belongs inside a function that describes an operation.")
        return recorder

    @property
    def scope(self) -> Scope:
        return self._scopes[-1]

    def record(self, description: Description, op: object) -> ir.Body:
        self._base = sys._getframe()
        tokens = _ACTIVE.set(self), ASSIGN.set(self._assign), REFUSE.set(self.refuse)
        try:
            description(op)
            self._require_innermost(self._scopes[0])
        except Exception as error:
            # It may come from a value of the round before, which an unrolled loop can read.
            loops = [scope.place for scope in self._scopes if scope.unrolls and scope.place]
            if loops and not self.failure:
                self.failure = Unroll(loops[-1], f"fails as one recorded round ({error})")
            if not self.failure:
                raise
        finally:
            _ACTIVE.reset(tokens[0])
            ASSIGN.reset(tokens[1])
            REFUSE.reset(tokens[2])
        if self.failure:
            raise self.failure
        return tuple(self.scope.statements)

    def fail(self, failure: BaseException) -> NoReturn:
        """Stop recording. `record` raises the failure even if the description catches it."""
        self.failure = self.failure or failure
        raise self.failure

    def frames(self) -> list[FrameType]:
        return description_frames(self._base)

    def place(self) -> Place:
        return Place.of(next(iter(self.frames()), self._base))

    def fresh(self, op: Op, name: str, width: int) -> Bits:
        """Return a source under a new identity, which is readable until it expires.

        So a value that Python keeps from an earlier pass is never taken for this pass's.
        """
        node = Node(op, width, name)
        self._readable[node] = True
        return node.bits

    def expire(self, values: Iterable[Bits]) -> None:
        self._readable.update({value.wires[0].node: False for value in values})

    def register(self, name: str, width: int, schedule: bool = False) -> Bits:
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
            raise InputError(f"Name a state with lower-case letters, digits and _, not {name!r}.")
        require_integer(f"The width of {name}", width, 1, MAX_STATE_BITS)
        found = self.registers.setdefault(name, ir.Register(name, width, schedule))
        if found.width != width:
            raise InputError(f"The state {name} has {found.width} bits, not {width}.")
        if sum(register.width for register in self.registers.values()) > MAX_STATE_BITS:
            raise InputError(f"All states together may have at most {MAX_STATE_BITS:,} bits.")
        return expressions.source("register", name, width)

    def read(self, value: Bits) -> Bits:
        """Check that a value can be used here, and return it in the program's form."""
        if not isinstance(value, Bits):
            raise InputError(f"A value of the cipher is needed here, not {value!r:.40}.")
        behind = expressions.cone([value])
        uses = [
            (operand, wire.node.born)
            for wire in behind
            for operand in expressions.operands_of(wire)
            if operand.node.op == "register"
        ]
        self._uses += uses
        self._refuse_stale(uses)
        if not all(self._readable.get(wire.node, True) for wire in behind):
            raise _outside_its_pass()
        folded = canonical(value)
        for wire in expressions.cone([folded]):
            if wire.node.name and wire not in self.scope.known:
                raise _unknown(wire)
        return folded

    def add(self, statement: ir.Statement) -> None:
        self._count += 1
        if self._count > MAX_STATEMENTS:
            self._refuse_size(f"An operation may have {MAX_STATEMENTS:,} statements.")
        if self.cached_code and any(frame.f_code in self.cached_code for frame in self.frames()):
            self.refuse(
                "A cached function skips its statements when it is called again. Remove the cache."
            )
        wires = [wire for target in ir.written_by(statement) for wire in target.wires]
        self._require_writable(wires)
        self._written.update(dict.fromkeys(wires, next(CLOCK)))
        self.scope.known.update(wires)
        self.scope.statements.append(replace(statement, origin=self._origin()))

    def _origin(self) -> ir.Origin | None:
        if not (frames := self.frames()):
            return None
        code, line = frames[0].f_code, frames[0].f_lineno
        text = linecache.getline(code.co_filename, line).strip()
        return ir.Origin(Path(code.co_filename).name, line, code.co_name, text)

    @contextmanager
    def nested(self, place: Place, local: Iterable[Bits] = ()) -> Iterator[Scope]:
        """Record an inner body, in which the `local` inputs can be read."""
        own = {wire for value in local for wire in canonical(value).wires}
        inner = Scope(self.scope.known | own, place)
        self._scopes.append(inner)
        yield inner
        self._require_innermost(inner)
        self._scopes.pop()
        inner.known -= own
        inner.body = tuple(inner.statements)

    @contextmanager
    def another_pass(
        self, recorded: list[Scope], place: Place, local: Iterable[Bits], *, unrolls: bool = False
    ) -> Iterator[None]:
        """Record a pass of a loop. `recorded` keeps the first and the latest."""
        self.count_pass()
        start, first_use, count = next(CLOCK), len(self._uses), self._count
        if recorded:
            self._count -= recorded[0].size
        with self.nested(place, local) as inner:
            inner.unrolls = unrolls
            yield
        self._refuse_stale(use for use in self._uses[first_use:] if use[1] < start)
        self.expire(local)
        if recorded:
            del self._uses[first_use:]
        inner.size = self._count - count
        recorded[1:] = [inner]

    def count_pass(self) -> None:
        self._passes += 1
        if self._passes > MAX_PASSES:
            self._refuse_size(f"Python may run {MAX_PASSES:,} passes of an operation's loops.")

    def add_otherwise(self, inner: Scope) -> None:
        statements = self.scope.statements
        if not statements or not isinstance(statements[-1], ir.When) or statements[-1].otherwise:
            raise InputError("'with otherwise():' must directly follow a 'with when(...):'.")
        statements[-1] = replace(statements[-1], otherwise=inner.body)
        self.scope.known |= self.scope.after_when & inner.known

    def _assign(self, target: Bits, value: Bits) -> None:
        if target == value:
            return
        self._require_writable(target.wires)
        terms = _top_terms(value)
        products = [term for term in terms if _is_product_of_others(term, target)]
        if products and target in terms:
            self.read(value)
            rest = [term for term in terms if term not in products]
            self._assign(target, reduce(xor, sorted(rest, key=lambda term: term != target)))
            for product in products:
                self.add(ir.AndInto(target, *map(canonical, product.wires[0].node.operands)))
            return
        pairs = zip(target.wires, self.read(value).wires, strict=True)
        changed = [(own, new) for own, new in pairs if own != new]
        if changed:
            self.add(ir.Assign(*map(Bits, zip(*changed, strict=True))))

    def _refuse_stale(self, uses: Iterable[tuple[Bit, int]]) -> None:
        for wire, born in uses:
            if self._written.get(wire, -1) > born:
                raise InputError(
                    f"A value was computed from the state {wire.node.name}, which has changed "
                    "since. Keep that value in a state of its own, or assign all at once."
                )

    def _require_writable(self, wires: Sequence[Bit]) -> None:
        nodes = {wire.node for wire in wires}
        foreign = any(node.op != "register" or node in self._readable for node in nodes)
        if foreign or len(set(wires)) < len(wires):
            raise InputError(
                "Only distinct bits of a state can be written. 'x = x ^ y' makes x a computed "
                "value: write 'x ^= y' or 'x.set(...)'."
            )

    def _require_innermost(self, scope: Scope) -> None:
        left = self.scope
        if left is not scope and left.place:
            if left.unrolls:
                self.fail(Unroll(left.place, "is left before its end"))
            cause = (
                "'break' and 'return' cannot leave this loop or branch of the cipher, nor can an "
                "exception. Put what they would skip under when()."
            )
            self.fail(MeaningError(left.place, cause))

    def refuse(self, cause: str) -> NoReturn:
        self.fail(MeaningError(self.place(), cause))

    def _refuse_size(self, limit: str) -> NoReturn:
        for place, reason in reversed(list(self.unrolled.items())):
            cause = (
                f"This loop {reason}, and is too long to unroll. {limit} Tell its rounds "
                "apart with r.pick() and when(r.among()), and keep what changes in a state()."
            )
            self.fail(MeaningError(place, cause))
        self.refuse(f"{limit} Use rounds() for its loops, and change no Python variable in them.")


def canonical(value: Bits) -> Bits:
    """Return a value in the program's form, in which a name stands for one source."""
    sources: dict[Node, Node] = {}

    def leaf(wire: Bit) -> Bit:
        node = wire.node
        if not node.name:
            return wire
        if node not in sources:
            sources[node] = expressions.source_node(node.op, node.name, node.width)
        return wire if sources[node] is node else Bit(sources[node], wire.place)

    return expressions.rewrite(value, leaf)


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
    return _outside_its_pass()


def _outside_its_pass() -> InputError:
    return InputError(
        "A block or a round's number is read outside its loop, or in a later pass. Keep what you "
        "need in a state."
    )
