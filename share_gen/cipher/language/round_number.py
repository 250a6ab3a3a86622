"""The `r` of a loop over rounds: a counter in a recorded loop, an integer in an unrolled one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn, Self

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.bits import Bits, constant, lookup
from sharesmith._share_gen.cipher.recording.snapshot import Symbol


class Round(Symbol):
    """The number of the running round, from 0."""

    count: int
    _counter: Bits

    def pick(self, values: Iterable[int], width: int) -> Bits:
        """Return this round's entry of a list of constants."""
        entries = list(values)
        if len(entries) != self.count:
            raise InputError(f"{self.count} rounds need as many constants, not {len(entries)}.")
        return lookup(entries, self._counter, width)

    def among(self, numbers: Iterable[int]) -> Bits:
        """Return one bit that says whether this round is one of these."""
        chosen = set(numbers)
        return self.pick((int(number in chosen) for number in range(self.count)), 1)

    @property
    def last(self) -> Bits:
        return self.among([self.count - 1])


class KnownRound(int, Round):
    def __new__(cls, number: int, count: int) -> Self:
        made = super().__new__(cls, number)
        made.count, made._counter = count, constant(number, counter_width(count))
        return made


class AnyRound(Round):
    """Stands for every round. Whatever an integer could answer calls `needs_number` instead."""

    def __init__(self, count: int, counter: Bits, needs_number: Callable[[], NoReturn]) -> None:
        self.count, self._counter, self._needs_number = count, counter, needs_number

    def _as_number(self, *arguments: object) -> NoReturn:
        self._needs_number()

    def __getattribute__(self, name: str) -> object:
        # This includes __class__, which isinstance asks for.
        if hasattr(0, name):
            self._needs_number()
        return super().__getattribute__(name)


_OF_ANY_OBJECT = {"__class__", "__doc__", "__getattribute__", "__init__", "__new__", "__setattr__"}
for _name in set(dir(int)) - _OF_ANY_OBJECT:
    if _name.startswith("__") and not _name.startswith(("__init_sub", "__subclass")):
        setattr(AnyRound, _name, AnyRound._as_number)


def counter_width(count: int) -> int:
    return max(1, (count - 1).bit_length())
