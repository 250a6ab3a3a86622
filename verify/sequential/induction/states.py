"""The data states by number, and their two parts: the buffer and the rest.

A buffer has a state for each level of filling. Where the parts share no mask, and a cycle does not
mix them, each is advanced alone, so that a cipher's rounds are not proved once for each level.
Any choice of the buffer's cells is sound.
"""

from __future__ import annotations

from typing import Literal

from sharesmith._verify.exact.uniform_state import DataState, StepFailure
from sharesmith._verify.sequential.induction.split import SplitNetlist

Claim = Literal["glitch", "transition", "state", "output", "limit", "erasure", "release", "verdict"]
_BYTES_PER_CELL = 16


class ProofStopped(Exception):
    """A `claim` fails, or is left open. It says what the members of the `failure` count."""

    def __init__(self, failure: StepFailure, claim: Claim) -> None:
        self.failure, self.claim = failure, claim


def out_of_reach(reason: str) -> ProofStopped:
    return ProofStopped(StepFailure("undecided", reason=reason), "limit")


class StateTable:
    def __init__(self, circuit: SplitNetlist, memory_bytes: int) -> None:
        self._circuit, self._memory_bytes = circuit, memory_bytes
        self._states: list[DataState] = []
        self._numbers: dict[DataState, int] = {}
        flops, buffer = circuit.flop_count, circuit.environment.buffer
        self._in_buffer = [k < flops and net in buffer for k, net in enumerate(circuit.cells)]
        self._has_buffer = any(self._in_buffer)
        self._parts: dict[tuple[int, bool], int] = {}
        self._splits: dict[int, tuple[int, int] | None] = {}
        self._wholes: dict[tuple[int, int], int] = {}
        self._cycles: dict[int, tuple[bool, bool]] = {}

    def __getitem__(self, number: int) -> DataState:
        return self._states[number]

    def number(self, state: DataState) -> int:
        number = self._numbers.setdefault(state, len(self._states))
        if number == len(self._states):
            self._states.append(state)
            if number * len(state) * _BYTES_PER_CELL > self._memory_bytes:
                raise out_of_reach("the states of the circuit do not fit in memory; raise --memory")
        return number

    def part(self, number: int, of_buffer: bool) -> int:
        """The state with zeros in the other part."""
        if (number, of_buffer) not in self._parts:
            zero = len(self._in_buffer)
            order = [k if inside == of_buffer else zero for k, inside in enumerate(self._in_buffer)]
            part = self[number].with_cells([0]).select(order)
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
            self._cycles[cycle] = self._circuit.native.keeps_apart(cycle, self._in_buffer)
        return self._cycles[cycle]
