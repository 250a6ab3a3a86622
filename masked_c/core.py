"""A Cortex-M core over symbolic words. It records each word that replaces another in a place."""

from __future__ import annotations

from collections.abc import Callable

from sharesmith._masked_c.decode import LR, PC, REGISTER_NAMES, SP
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.memory import Memory
from sharesmith._masked_c.program import Effect, LiftError, Transition, inputs_reaching
from sharesmith._masked_c.signature import Signature
from sharesmith._masked_c.words import ONES, Op, Source, Words

Flag = Callable[[], int]
"""Builds the word, 0 or 1, of a flag. Few flags are ever read, so they are built on demand."""

_LATCHES = {
    "operand A": Effect.OPERAND,
    "operand B": Effect.OPERAND,
    "operand C": Effect.OPERAND,
    "the shifter": Effect.SHIFTER,
    "the result": Effect.RESULT,
    "the bus": Effect.BUS,
    "the load buffer": Effect.BUS,
    "the store buffer": Effect.BUS,
}


class Core:
    """A latch keeps its word until an instruction puts another there, however much later."""

    def __init__(self, image: Image, signature: Signature) -> None:
        self.words = words = Words()
        self.frame = frame = image.frame(signature)
        self.memory = Memory(words, image, signature, frame)
        self.transitions: list[Transition] = []
        self.step = 0
        self.address = self.next_address = image.entry(signature.function)
        self.lowest_stack = frame.stack
        self.registers = [words.public() for _ in range(PC)]
        arguments = {0: frame.y, 1: frame.x, 2: frame.rnd, SP: frame.stack, LR: frame.caller | 1}
        for register, value in arguments.items():
            self.registers[register] = words.constant(value)
        self.flags: dict[str, Flag] = {}
        for name in "NZCV":
            self.set_flag(name, words.mask(words.public(), 1))
        self._latches = dict.fromkeys(_LATCHES, words.zero)
        self._share_words = signature.shares * signature.bits_in

    def read(self, register: int) -> int:
        return self.words.constant(self.address + 4) if register == PC else self.registers[register]

    def write(self, register: int, word: int) -> None:
        if register == PC:
            self.next_address = self.require_known(word, "branch") & ~1
            return
        if register == SP:
            self.lowest_stack = min(self.lowest_stack, self.require_known(word, "address"))
        self._record(Effect.REGISTER, REGISTER_NAMES[register], self.registers[register], word)
        self.registers[register] = word

    def latch(self, name: str, word: int) -> int:
        """Pass a word through a latch."""
        self._record(_LATCHES[name], name, self._latches[name], word)
        self._latches[name] = word
        return word

    def load(self, address: int, size: int) -> int:
        """Read memory. The bus moves each whole word that the access touches."""
        for cell in _cells(address, size):
            self.latch("the load buffer", self.latch("the bus", self.memory.read(cell, 4)))
        return self.memory.read(address, size)

    def store(self, address: int, size: int, word: int) -> None:
        self.latch("operand B", word)
        before = {cell: self.memory.read(cell, 4) for cell in _cells(address, size)}
        self.memory.write(address, size, word)
        for cell, old in before.items():
            new = self.latch("the store buffer", self.latch("the bus", self.memory.read(cell, 4)))
            self._record(Effect.MEMORY, self.memory.name(cell), old, new)

    def set_flag(self, name: str, word: int) -> None:
        self.flags[name] = lambda: word

    def set_sign_and_zero(self, word: int) -> None:
        self.flags["N"] = lambda: self.words.shift(Op.SHR, word, 31)
        self.flags["Z"] = lambda: self.words.is_zero(word)

    def passes(self, condition: int) -> bool:
        """Decide a condition code, which must not depend on any input."""
        if condition >= 14:
            return True
        names = ("Z", "C", "N", "V", "CZ", "NV", "NVZ")[condition >> 1]
        flags = [self.flags[name]() for name in names]
        for flag in sorted(flags, key=self.words.sources.__getitem__, reverse=True):
            self.require_known(flag, "branch")
        match [self.words.known(flag) for flag in flags], names:
            case [carry, zero], "CZ":
                holds = bool(carry and not zero)
            case [negative, overflow, *zeros], _:
                holds = negative == overflow and not any(zeros)
            case values, _:
                holds = bool(values[0])
        return holds != bool(condition & 1)

    def require_known(self, word: int, use: str) -> int:
        """Return the value of a word that decides a branch or an address."""
        value = self.words.known(word)
        if value is not None:
            return value
        source, what = Source(self.words.sources[word]), f"the {use} depends on"
        if Source.SHARE in source:
            reaching = inputs_reaching(self.words.words, [word])
            raise LiftError(f"{what} a share", use, [i for i in reaching if i < self._share_words])
        if Source.RANDOM in source:
            raise LiftError(f"{what} a random word, so the function is not constant time")
        raise LiftError(
            f"{what} a variable or a register that the function did not set. "
            "Declare tables const, and pass nothing but y, x and rnd"
        )

    def residue(self) -> list[str]:
        """Name the places, other than y, that hold a share or a mask."""
        signature_cells = range(self.frame.x, self.frame.rnd)
        held = {
            **dict(zip(REGISTER_NAMES, self.registers, strict=False)),
            **self._latches,
            **{f"flag {name}": flag() for name, flag in self.flags.items()},
            **{
                self.memory.name(cell): self.memory.read(cell, 4)
                for cell in sorted(self.memory.written)
                if cell not in signature_cells
            },
        }
        return [name for name, word in held.items() if self.words.sources[word] > Source.PUBLIC]

    def _record(self, effect: Effect, place: str, old: int, new: int) -> None:
        if old != new:
            self.transitions.append(Transition(self.step, effect, place, old, new))


def _cells(address: int, size: int) -> list[int]:
    return [cell & ONES for cell in range(address & ~3, address + size, 4)]
