"""Boolean functions as Liberty writes them, as truth tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

MAX_VARIABLES = 10
_NAME = r"[A-Za-z_][\w\[\].]*"
_MAX_TOKENS = 4000
_MAX_DEPTH = 100


@dataclass(frozen=True)
class Formula:
    """Bit k of `truth` is the value when variable i has the value of bit i of k."""

    variables: tuple[str, ...]
    truth: int

    def with_constants(self, values: Mapping[str, int]) -> Formula:
        """Return the function of the other variables, once some are fixed."""
        free = [k for k, name in enumerate(self.variables) if name not in values]
        fixed = sum(values.get(name, 0) << k for k, name in enumerate(self.variables))
        truth = 0
        for row in range(1 << len(free)):
            whole = fixed + sum((row >> i & 1) << k for i, k in enumerate(free))
            truth |= (self.truth >> whole & 1) << row
        return Formula(tuple(self.variables[k] for k in free), truth)

    def also_reading(self, names: Iterable[str]) -> Formula:
        """Return the same function with more variables, which leave its value alone."""
        variables, truth = self.variables, self.truth
        for name in names:
            if name not in variables:
                truth |= truth << (1 << len(variables))
                variables += (name,)
        return Formula(variables, truth)


@cache
def parse_formula(text: str) -> Formula:
    """Parse a function, or raise ValueError. From tight to loose: `!` `'`, `^`, `&` `*`, `|` `+`.

    Two terms side by side are an AND.
    """
    tokens = re.findall(rf"{_NAME}|\S", text)
    variables = tuple(sorted(set(re.findall(_NAME, text))))
    if len(variables) > MAX_VARIABLES or len(tokens) > _MAX_TOKENS:
        raise ValueError(f"its function is too long, or reads more than {MAX_VARIABLES} pins")
    parser = _Parser(text, tokens, variables)
    truth = parser.either(0)
    parser.expect("")
    return Formula(variables, truth)


@lru_cache(maxsize=4096)
def support(formula: Formula) -> frozenset[str]:
    """Return the variables that can change the function's value."""
    return frozenset(
        name
        for name in formula.variables
        if formula.with_constants({name: 0}) != formula.with_constants({name: 1})
    )


def reduced(formula: Formula) -> Formula:
    """Return the same function without the variables that cannot change it."""
    return formula.with_constants(dict.fromkeys(set(formula.variables) - support(formula), 0))


class _Parser:
    def __init__(self, text: str, tokens: list[str], variables: tuple[str, ...]) -> None:
        self.text = text
        self.pending = ["", *reversed(tokens)]
        rows = range(1 << len(variables))
        self.ones = (1 << len(rows)) - 1
        self.values = {"0": 0, "1": self.ones} | {
            name: sum(1 << row for row in rows if row >> k & 1) for k, name in enumerate(variables)
        }

    def accept(self, *tokens: str) -> bool:
        found = self.pending[-1] in tokens
        if found:
            self.pending.pop()
        return found

    def malformed(self) -> ValueError:
        return ValueError(f"its function {self.text!r} cannot be read")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.malformed()

    def either(self, depth: int) -> int:
        value = self.both(depth)
        while self.accept("|", "+"):
            value |= self.both(depth)
        return value

    def both(self, depth: int) -> int:
        value = self.parity(depth)
        while self.accept("&", "*") or self.pending[-1] in ("(", "!", *self.values):
            value &= self.parity(depth)
        return value

    def parity(self, depth: int) -> int:
        value = self.term(depth)
        while self.accept("^"):
            value ^= self.term(depth)
        return value

    def term(self, depth: int) -> int:
        if depth > _MAX_DEPTH:
            raise self.malformed()
        if self.accept("!"):
            return self.term(depth + 1) ^ self.ones
        if self.pending[-1] in self.values:
            value = self.values[self.pending.pop()]
        else:
            self.expect("(")
            value = self.either(depth + 1)
            self.expect(")")
        while self.accept("'"):
            value ^= self.ones
        return value
