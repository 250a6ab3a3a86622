"""A compiled function as a straight line of word operations, with the places where it leaks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._masked_c.lift.errors import Executed as Executed
from sharesmith._masked_c.lift.errors import LiftError as LiftError
from sharesmith._masked_c.lift.errors import PrimaskNeeded as PrimaskNeeded
from sharesmith._masked_c.lift.errors import describe_instruction as describe_instruction
from sharesmith._masked_c.lift.interrupts import InterruptRecord
from sharesmith._masked_c.lift.places import Effect as Effect
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._masked_c.lift.words import ARITHMETIC, Op, Taint, Word


class Transition(NamedTuple):
    """At one step, word `new` replaces word `old` in a place, such as "r3"."""

    step: int
    effect: Effect
    place: str
    old: int
    new: int


@dataclass(frozen=True)
class WordProgram:
    """One call. The check and the simulator both read `transitions`, which are in step order.

    `outputs` holds the words of y by share and bit, and `unwritten` counts those that the
    function never stores. `residue` names the places that hold a share or a mask on return.
    """

    signature: Signature
    words: tuple[Word, ...]
    taints: tuple[int, ...]
    steps: tuple[Executed, ...]
    transitions: tuple[Transition, ...]
    outputs: tuple[int, ...]
    unwritten: int
    residue: tuple[str, ...]
    stack_bytes: int
    interrupts: InterruptRecord
    source_line: Callable[[int], str] = field(compare=False, repr=False)

    @property
    def input_count(self) -> int:
        return self.signature.shares * self.signature.bits_in + self.signature.random_bits

    def describe(self, step: int) -> str:
        """Give a step's address, instruction and source line."""
        return describe_instruction(self.steps[step], self.source_line(self.steps[step].address))

    def is_sensitive(self, word: int) -> bool:
        """Whether a word is computed from a share or from a random word."""
        return self.taints[word] > Taint.PUBLIC.value

    def is_share_input(self, word: int) -> bool:
        """Whether a word is one of x itself."""
        return self.words[word].op == Op.INPUT and self.taints[word] == Taint.SHARE.value


def evaluate(words: Sequence[Word], inputs: Sequence[int]) -> list[int]:
    """Return the value of every word, given those of x and then of rnd."""
    values: list[int] = []
    for op, first, second in words:
        if op > Op.INPUT:
            values.append(ARITHMETIC[op](values[first], values[second]))
        else:
            values.append(inputs[first] if op == Op.INPUT else first)
    return values


def cone(words: Sequence[Word], roots: Sequence[int]) -> list[int]:
    """List, in order, the roots and every word that they are computed from."""
    needed = set(roots)
    stack = list(needed)
    while stack:
        for operand in words[stack.pop()].operands:
            if operand not in needed:
                needed.add(operand)
                stack.append(operand)
    return sorted(needed)


def inputs_reaching(words: Sequence[Word], roots: Sequence[int]) -> list[int]:
    return sorted(words[i].first for i in cone(words, roots) if words[i].op == Op.INPUT)
