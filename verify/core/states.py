"""The data states of a core by number, and their two parts: the plaintext's buffer and the rest.

The buffer has a state for each level of filling. Where the parts share no mask, and a cycle does
not mix them, each goes its own way, so that the cipher's rounds are not proved once for each level.
Any choice of the buffer's cells is sound.
"""

from __future__ import annotations

from typing import Literal

from sharesmith._verify.core.netlist import CoreNetlist
from sharesmith._verify.exact.uniform_state import Fault, State

Where = Literal["glitch", "transition", "state", "output", "limit", "erasure", "release", "verdict"]
BUFFER_PREFIX = "held_"
_BYTES_PER_CELL = 16


class Stopped(Exception):
    """A step has a fault. `where` says what its members count."""

    def __init__(self, fault: Fault, where: Where) -> None:
        self.fault, self.where = fault, where


def out_of_reach(reason: str) -> Stopped:
    return Stopped(Fault("undecided", reason=reason), "limit")


class States:
    def __init__(self, core: CoreNetlist, memory_bytes: int) -> None:
        self._core, self._memory_bytes = core, memory_bytes
        self._states: list[State] = []
        self._numbers: dict[State, int] = {}
        names = (core.name(net).rpartition(".")[2] for net in core.cells[: core.flop_count])
        self._in_buffer = [name.startswith(BUFFER_PREFIX) for name in names]
        self._in_buffer += [False] * (len(core.cells) - core.flop_count)
        self._has_buffer = any(self._in_buffer)
        self._parts: dict[tuple[int, bool], int] = {}
        self._splits: dict[int, tuple[int, int] | None] = {}
        self._wholes: dict[tuple[int, int], int] = {}
        self._cycles: dict[int, tuple[bool, bool]] = {}

    def __getitem__(self, number: int) -> State:
        return self._states[number]

    def number(self, state: State) -> int:
        number = self._numbers.setdefault(state, len(self._states))
        if number == len(self._states):
            self._states.append(state)
            if number * len(state) * _BYTES_PER_CELL > self._memory_bytes:
                raise out_of_reach("the states of the core do not fit in memory; raise --memory")
        return number

    def part(self, number: int, of_buffer: bool) -> int:
        """The state with zeros in the other part."""
        if (number, of_buffer) not in self._parts:
            zero = len(self._in_buffer)
            order = [k if inside == of_buffer else zero for k, inside in enumerate(self._in_buffer)]
            part = self[number].with_constants([0]).select(order)
            self._parts[number, of_buffer] = self.number(part)
        return self._parts[number, of_buffer]

    def split(self, number: int) -> tuple[int, int] | None:
        """The rest and the buffer, if they are independent for every value of the secrets."""
        if self._has_buffer and number not in self._splits:
            parts = self.part(number, False), self.part(number, True)
            whole, *ranks = (self[k].rank(range(len(self._in_buffer))) for k in (number, *parts))
            self._splits[number] = parts if whole == sum(ranks) else None
        return self._splits.get(number)

    def whole(self, rest: int, buffer: int) -> int:
        """Put two parts together. How their secrets were related is lost, which allows more."""
        if (rest, buffer) not in self._wholes:
            number = self._wholes[rest, buffer] = self.number(self[rest].overlay(self[buffer]))
            self._splits[number] = rest, buffer
        return self._wholes[rest, buffer]

    def keeps_apart(self, cycle: int) -> tuple[bool, bool]:
        """Whether neither part's next values read the other, and whether the buffer stays."""
        if cycle not in self._cycles:
            self._cycles[cycle] = self._core.native.keeps_apart(cycle, self._in_buffer)
        return self._cycles[cycle]
