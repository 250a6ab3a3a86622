"""Combinational logic as a straight line of gates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

Op = Literal["zero", "one", "not", "and", "nand", "or", "nor", "xor", "xnor", "mux"]
Word = TypeVar("Word")

_OPERATIONS: dict[Op, Callable[..., Any]] = {
    "zero": lambda ones: ones ^ ones,
    "one": lambda ones: ones,
    "not": lambda ones, a: a ^ ones,
    "and": lambda ones, a, b: a & b,
    "nand": lambda ones, a, b: (a & b) ^ ones,
    "or": lambda ones, a, b: a | b,
    "nor": lambda ones, a, b: (a | b) ^ ones,
    "xor": lambda ones, a, b: a ^ b,
    "xnor": lambda ones, a, b: a ^ b ^ ones,
    "mux": lambda ones, select, if_zero, if_one: if_zero ^ (select & (if_zero ^ if_one)),
}


class Gate(NamedTuple):
    """An operation on earlier signals. A mux reads its select, then the values for 0 and 1."""

    op: Op
    operands: tuple[int, ...] = ()


@dataclass(frozen=True)
class Logic:
    """Signals 0 to inputs - 1 are the inputs, and gate k drives signal inputs + k."""

    inputs: int
    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]

    @classmethod
    def identity(cls, width: int) -> Logic:
        return cls(width, (), tuple(range(width)))

    def evaluate(self, words: Sequence[Word], ones: Word) -> list[Word]:
        """Run on bitsliced words: integers or arrays, with `ones` the word of all ones."""
        signals = list(words)
        for op, operands in self.gates:
            signals.append(_OPERATIONS[op](ones, *(signals[index] for index in operands)))
        return [signals[index] for index in self.outputs]
