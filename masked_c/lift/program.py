"""A compiled function as a straight line of word operations, with the places where it leaks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._masked_c.lift.interrupts import InterruptRecord
from sharesmith._masked_c.lift.places import Effect as Effect
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._masked_c.lift.words import ARITHMETIC, Op, Source, Word


class Transition(NamedTuple):
    """At one step, word `new` replaces word `old` in a place, such as "r3"."""

    step: int
    effect: Effect
    place: str
    old: int
    new: int


class Executed(NamedTuple):
    """One step: an instruction, each time that it runs."""

    address: int
    text: str


class LiftError(InputError):
    """A function is not one straight line that we can follow.

    `dependence` is "branch" or "address" where that depends on a share, which is a leak; `inputs`
    are then the shares that reach it. Otherwise nothing is decided.
    """

    def __init__(self, cause: str, dependence: str = "", inputs: Sequence[int] = ()) -> None:
        super().__init__(cause)
        self.dependence = dependence
        self.inputs = tuple(inputs)
        self.at = Executed(0, "")
        self.source = ""
        self.interrupts = InterruptRecord()

    @property
    def is_fault(self) -> bool:
        """Whether the code has stopped itself, at an instruction that is meant to be undefined."""
        return self.at.text.startswith("udf")


class PrimaskNeeded(LiftError):
    """The code computes with the caller's PRIMASK, so each value needs a run of its own."""


@dataclass(frozen=True)
class WordProgram:
    """One call. The check and the simulator both read `transitions`, which are in step order.

    `outputs` holds the words of y by share and bit, and `unwritten` counts those that the
    function never stores. `residue` names the places that hold a share or a mask on return.
    """

    signature: Signature
    words: tuple[Word, ...]
    sources: tuple[int, ...]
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
        return self.sources[word] > Source.PUBLIC.value

    def is_share_input(self, word: int) -> bool:
        """Whether a word is one of x itself."""
        return self.words[word].op == Op.INPUT and self.sources[word] == Source.SHARE.value


def evaluate(words: Sequence[Word], inputs: Sequence[int]) -> list[int]:
    """Return the value of every word, given those of x and then of rnd."""
    values: list[int] = []
    for op, first, second in words:
        if op > Op.INPUT:
            values.append(ARITHMETIC[op](values[first], values[second]))
        else:
            values.append(inputs[first] if op == Op.INPUT else first)
    return values


def describe_instruction(executed: Executed, source: str) -> str:
    text = f"{executed.address:#010x}: {executed.text}"
    return f"{text} ({source})" if source else text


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
