"""What a function's bytecode says about the place at which one of its frames stands."""

from __future__ import annotations

import dis
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_VARIABLES = {*dis.haslocal, *dis.hasfree}
_GOTOS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_IDLE = ("NOP", "NOT_TAKEN", "EXTENDED_ARG", "POP_TOP", "POP_EXCEPT")
_COLLECTS = ("LIST_APPEND", "SET_ADD", "MAP_ADD")
_READS_ANY_NAME = {"locals", "vars", "globals", "eval", "exec"}


class Flow:
    """The control flow of one function. An `offset` is a frame's `f_lasti`."""

    def __init__(self, code: CodeType) -> None:
        listing = dis.Bytecode(code)
        self._code, self._steps = code, list(listing)
        self._offsets = [step.offset for step in self._steps]
        self._handlers = {
            index: self._index(entry.target)
            for entry in listing.exception_entries  # type: ignore[attr-defined]
            for index in range(self._index(entry.start), self._index(entry.end - 1) + 1)
        }

    def start_of(self, offset: int) -> int:
        """Return the offset of the step. An optimised step reports one further on."""
        return self._offsets[self._index(offset)]

    def operation(self, offset: int) -> str:
        return self._steps[self._index(offset)].opname

    def read_later(self, offset: int) -> set[str]:
        """Return the variables that some path from here reads before it assigns them."""
        code = self._code
        if reads_any_name(code):
            return {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        following = self._successors(self._index(offset))
        return set(code.co_freevars).union(*(self._live[index] for index in following))

    def starts_for(self, offset: int) -> bool:
        """Say whether the iterator that is made here goes straight to a loop."""
        index = self._index(offset)
        following = self._steps[self._settled(index + 1)]
        return self._steps[index].opname == "GET_ITER" and following.opname == "FOR_ITER"

    def is_for_statement(self, offset: int) -> bool:
        """A comprehension is none: it collects its passes where no variable shows them."""
        head = self._index(offset)
        return self._steps[head].opname == "FOR_ITER" and not any(
            step.opname in _COLLECTS and self._settled(index + 1) == head
            for index, step in enumerate(self._steps)
        )

    def yields_in_loop(self, offset: int) -> bool:
        step = self._steps[self._index(offset)]
        return step.opname == "SEND" or (
            step.opname == "FOR_ITER" and self.yields_between(offset, step.argval)
        )

    def yields_between(self, start: int, end: int) -> bool:
        steps = self._steps[self._index(start) : self._index(end)]
        return any(step.opname == "YIELD_VALUE" for step in steps)

    def leaves_with_at_its_end(self, entered: int, left: int) -> bool:
        """Say whether a `with` goes on as it would if its body were skipped.

        The compiler writes that path down, for a manager that swallows an exception.
        """
        handler = self._handlers.get(self._index(entered) + 1)
        if handler is None or self._steps[handler + 1].opname != "WITH_EXCEPT_START":
            return False
        skipped = self._index(next(s.argval for s in self._steps[handler:] if s.opcode in _JUMPS))
        taken = self._index(left) + 1
        # The compiler copies short stretches that end a function, so equal code counts as well.
        while (taken := self._settled(taken)) != (skipped := self._settled(skipped)):
            first, second = self._steps[taken], self._steps[skipped]
            if (first.opname, first.arg) != (second.opname, second.arg) or first.opcode in _JUMPS:
                return False
            if first.opname in _ENDS:
                break
            taken, skipped = taken + 1, skipped + 1
        return True

    @cached_property
    def tested_with_is(self) -> dict[str, int]:
        """The variables in an operand of `is`, with its line. `is None` is left out."""
        found: dict[str, int] = {}
        for index, test in enumerate(self._steps):
            if test.opname == "IS_OP" and self._steps[index - 1].argrepr != "None":
                for step, following in zip(self._steps[:index], self._steps[1:], strict=False):
                    if _within(step, test) and following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                        found |= dict.fromkeys(_accesses(step)[1], _span(test)[0][0])
        return found

    @cached_property
    def _live(self) -> list[set[str]]:
        live: list[set[str]] = [set() for _ in self._steps]
        changed = True
        while changed:
            changed = False
            for index in reversed(range(len(live))):
                assigned, read = _accesses(self._steps[index])
                later = set().union(*(live[k] for k in self._successors(index)))
                found = later.difference(assigned).union(read)
                changed |= found != live[index]
                live[index] = found
        return live

    def _index(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def _successors(self, index: int) -> Iterator[int]:
        step = self._steps[index]
        if step.opname not in _GOTOS + _ENDS and index + 1 < len(self._steps):
            yield index + 1
        if step.opcode in _JUMPS:
            yield self._index(step.argval)
        if index in self._handlers:
            yield self._handlers[index]

    def _settled(self, index: int) -> int:
        """Follow jumps and clean-ups to the next step that does something."""
        seen = set()
        while (step := self._steps[index]).opname in _GOTOS + _IDLE and index not in seen:
            seen.add(index)
            index = self._index(step.argval) if step.opname in _GOTOS else index + 1
        return index


@lru_cache(maxsize=1024)
def flow_of(code: CodeType) -> Flow:
    return Flow(code)


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """Return the globals and attributes that a function names, and those of the ones inside it."""
    inner = (names_in(found) for found in code.co_consts if isinstance(found, CodeType))
    return tuple(sorted(set(code.co_names).union(*inner)))


def reads_any_name(code: CodeType) -> bool:
    return not _READS_ANY_NAME.isdisjoint(names_in(code))


def _accesses(step: dis.Instruction) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the variables that a step assigns, and those that it reads."""
    if step.opcode not in _VARIABLES or step.opname == "MAKE_CELL":
        return (), ()
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    if step.opname == "STORE_FAST_LOAD_FAST":
        return names[:1], tuple(name for name in names[1:] if name != names[0])
    return (names, ()) if step.opname.startswith("STORE") else ((), names)


def _span(step: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last_line, column, last_column = (part or 0 for part in step.positions or [0] * 4)
    return (line, column), (last_line, last_column)


def _within(inner: dis.Instruction, outer: dis.Instruction) -> bool:
    return _span(outer)[0] <= _span(inner)[0] and _span(inner)[1] <= _span(outer)[1]
