"""Following compiled code on symbolic words, from one stop to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from sharesmith import _native
from sharesmith._masked_c.core import REFUSALS
from sharesmith._masked_c.decode import LR, PC, SP
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.places import FLAGS
from sharesmith._masked_c.program import Executed, LiftError, describe_instruction
from sharesmith._masked_c.recipes import recipe
from sharesmith._masked_c.signature import STACK_BYTES
from sharesmith._masked_c.trace import Trace, it_condition
from sharesmith._masked_c.words import ONES, Op, Source

SENSITIVE = Source.SHARE | Source.RANDOM | Source.JUNK
_CODE: WeakKeyDictionary[Image, Any] = WeakKeyDictionary()


class Follower:
    """One call. Read-only sections are constants; whatever else is not set is public.

    `stray` says what is wrong with an address outside all memory, and `advice` what to do about a
    branch or an address that depends on a public word.
    """

    def __init__(
        self, image: Image, function: str, stack: int, stray: Callable[[int], str], advice: str
    ) -> None:
        self._image, self._function, self._stack = image, function, stack
        self._stray, self._advice = stray, advice
        self._code = _CODE.setdefault(image, _native.CortexCode())
        self.machine: Any = _native.CortexMachine()
        machine = self.machine
        machine.address = image.entry(function)
        for section in image.sections:
            machine.map_section(section.address, section.data, section.writable)
        machine.map_buffer(stack - STACK_BYTES, STACK_BYTES)
        for register in range(PC):
            machine.set(register, machine.leaf(Op.PUBLIC, 0, Source.PUBLIC))
        self.scramble_flags(Source.PUBLIC)
        self.set_register(SP, stack)

    def scramble_flags(self, source: Source) -> None:
        machine = self.machine
        for flag in range(len(FLAGS)):
            word = machine.leaf(Op.PUBLIC, 0, source)
            machine.set_flag(flag, machine.apply(Op.AND, word, machine.constant(1)))

    def set_register(self, register: int, value: int) -> None:
        self.machine.set(register, self.machine.constant(value))

    def start(self, caller: int, *arguments: int) -> None:
        """Call this once the arguments are in memory. The function stops at `caller`."""
        for register, value in [*enumerate(arguments), (LR, caller | 1)]:
            self.set_register(register, value)
        self.machine.stop_at(caller)
        self.machine.forget_writes()

    def register(self, register: int, use: str) -> int:
        """Return the value of a register that decides a "branch" or an "address"."""
        word = self.machine.get(register)
        if (value := self.machine.known(word)) is None:
            raise self._dependence(word, use)
        return int(value)

    def run(self, max_steps: int) -> int:
        """Go on to the next stop, and return its address."""
        machine = self.machine
        while True:
            event, number = machine.run(self._code, max_steps)
            if event == "stop":
                return int(number)
            if event != "no recipe" or not (code := self._image.instruction(machine.address)):
                raise self._fault(event, number, max_steps)
            self._code.define(machine.address, number, recipe(code, it_condition(number)))

    @property
    def stack_bytes(self) -> int:
        return max(0, self._stack - int(self.machine.lowest_stack))

    def residue(self) -> tuple[list[int], list[str]]:
        """Return the places that hold a share or a mask, and the names of the flags that do."""
        machine, sources = self.machine, Source.SHARE | Source.RANDOM
        flags = [
            f"flag {name}"
            for flag, name in enumerate(FLAGS)
            if machine.source(machine.flag(flag)) & sources
        ]
        return machine.holding(sources, 0, ONES), flags

    def finish(self) -> Trace:
        return Trace(self._image, *self.machine.finish())

    def refusal(self, cause: str) -> LiftError:
        """End the run, and blame its last instruction."""
        return self._located(LiftError(cause), self.finish())

    def _fault(self, event: str, number: int, max_steps: int) -> LiftError:
        match event:
            case "address" | "branch":
                return self._dependence(number, event)
            case "limit":
                cause = f"it has not returned after the limit of {max_steps:,} steps"
            case "refused":
                cause = REFUSALS[number]
            case "stray":
                cause = self._stray(number)
            case "read-only":
                cause = f"it writes to read-only memory at {number:#x}"
            case _:
                cause = f"it runs into {self.machine.address:#x}, where the file has no code"
        return self.refusal(cause)

    def _dependence(self, word: int, use: str) -> LiftError:
        trace = self.finish()
        source, what = Source(int(trace.sources[word])), f"the {use} depends on"
        if Source.SHARE in source:
            is_share = (trace.words[:, 0] == Op.INPUT) & (trace.sources == Source.SHARE)
            shares = set(trace.words[is_share, 1].tolist())
            reaching = [index for index in trace.inputs_reaching([word]) if index in shares]
            error = LiftError(f"{what} a share", use, reaching)
        elif source & SENSITIVE:
            error = LiftError(f"{what} a random word, so the function is not constant time")
        else:
            cause = f"{what} a variable or a register that the function did not set. {self._advice}"
            error = LiftError(cause, inputs=trace.inputs_reaching([word]))
        return self._located(error, trace)

    def _located(self, error: LiftError, trace: Trace) -> LiftError:
        entry = Executed(self._image.entry(self._function), "?")
        error.at = trace.executed(-1) if len(trace.steps) else entry
        error.source = self._image.source(error.at.address)
        where = describe_instruction(error.at, error.source)
        error.args = (f"Cannot follow {self._function} at {where}: {error}.",)
        return error
