"""Thumb instructions, decoded by Capstone into operands that the lifter can run."""

from __future__ import annotations

import re
from enum import Enum
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sharesmith._masked_c.lift.words import ONES

SP, LR, PC = 13, 14, 15
REGISTER_NAMES = (*(f"r{number}" for number in range(13)), "sp", "lr", "pc")
CONDITIONS = (
    "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al",
)  # fmt: skip
_RELATIVE = {"b", "bl", "cbz", "cbnz", *(f"b{condition}" for condition in CONDITIONS)}
_NUMBERS = {name: number for number, name in enumerate(REGISTER_NAMES)}
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_OPERAND = re.compile(r"\[[^\]]*\]!?|\{[^}]*\}|[^,\s][^,]*")
_SHIFT = re.compile(r"(lsl|lsr|asr|ror) #(\w+)|rrx")


class Register(NamedTuple):
    number: int
    writeback: bool = False


class Immediate(NamedTuple):
    value: int


class Shift(NamedTuple):
    kind: str
    amount: int


class RegisterList(NamedTuple):
    numbers: tuple[int, ...]


class Address(NamedTuple):
    """`[base, #offset]` or `[base, index, lsl #scale]`."""

    base: int
    offset: int = 0
    indexed_by: int | None = None
    scale: int = 0
    writeback: bool = False


class Special(Enum):
    """The special registers that we follow, numbered as in native/src/cortex/interrupts.rs."""

    PRIMASK = 0
    CONTROL = 1
    IPSR = 2


Operand = Register | Immediate | Shift | RegisterList | Address | Special
# The "i" of cpsid and cpsie names PRIMASK.
_SPECIALS = {"i": Special.PRIMASK, **{special.name.lower(): special for special in Special}}
BARRIERS = ("dmb", "dsb", "isb")


class Instruction(NamedTuple):
    """Decoded as if at address 0 and outside an IT block. An unreadable one has no mnemonic."""

    mnemonic: str
    operands: tuple[Operand, ...]
    text: str
    size: int
    encoding: int

    @property
    def registers(self) -> list[int]:
        return [operand.number for operand in self.operands if isinstance(operand, Register)]

    @property
    def immediates(self) -> list[int]:
        return [operand.value for operand in self.operands if isinstance(operand, Immediate)]

    @property
    def conditions(self) -> list[int]:
        """If it opens an IT block, the condition of each instruction there."""
        return _it_conditions(self.encoding) if self.mnemonic == "it" else []

    def target(self, address: int) -> int | None:
        """Return where it branches to from an address, if it is a relative branch."""
        if self.mnemonic in _RELATIVE and isinstance(offset := self.operands[-1], Immediate):
            return address + offset.value & ONES
        return None


def instruction_size(first_halfword: int) -> int:
    return 4 if first_halfword >= 0xE800 else 2


@lru_cache(maxsize=1 << 16)
def decode(code: bytes) -> Instruction:
    """Decode the 2 or 4 bytes of one instruction."""
    encoding = int.from_bytes(code[2:] + code[:2], "little")
    # Capstone would carry the state of an IT block into the next call, so it never sees one.
    if len(code) == 2 and encoding >> 8 == 0xBF and encoding & 0xF:
        return Instruction("it", (), _it_text(encoding), 2, encoding)
    for _, _, mnemonic, operands in _disassembler().disasm_lite(code, 0, 1):
        operands = re.sub(r"\b(sb|sl|fp|ip)\b", lambda alias: _ALIASES[alias[0]], operands)
        text = f"{mnemonic} {operands}".strip()
        if mnemonic in BARRIERS:
            return Instruction(mnemonic, (), text, len(code), encoding)
        try:
            parsed = tuple(_operand(part) for part in _OPERAND.findall(operands))
        except (KeyError, ValueError):
            return Instruction("", (), text, len(code), encoding)
        return Instruction(mnemonic.removesuffix(".w"), parsed, text, len(code), encoding)
    return Instruction("", (), f".inst {encoding:#x}", len(code), encoding)


def _it_conditions(encoding: int) -> list[int]:
    first, mask = encoding >> 4 & 0xF, encoding & 0xF
    count = 5 - (mask & -mask).bit_length()
    return [first, *(first & 0xE | mask >> (3 - index) & 1 for index in range(count - 1))]


def _it_text(encoding: int) -> str:
    first, *others = _it_conditions(encoding)
    pattern = "".join("t" if other == first else "e" for other in others)
    return f"it{pattern} {(*CONDITIONS, 'nv')[first]}"


@cache
def _disassembler() -> Any:
    import capstone

    return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


def _operand(text: str) -> Operand:
    if text.startswith("#"):
        return Immediate(int(text[1:], 0) & ONES)
    if text.startswith("{"):
        return RegisterList(tuple(_NUMBERS[name] for name in text[1:-1].split(", ")))
    if text.startswith("["):
        return _address(text)
    if text in _SPECIALS:
        return _SPECIALS[text]
    if shift := _SHIFT.fullmatch(text):
        return Shift(shift[1], int(shift[2], 0)) if shift[1] else Shift("rrx", 1)
    return Register(_NUMBERS[text.removesuffix("!")], text.endswith("!"))


def _address(text: str) -> Address:
    writeback = text.endswith("!")
    match [_operand(part) for part in text.strip("[]!").split(", ")]:
        case [Register(base)]:
            return Address(base, writeback=writeback)
        case [Register(base), Immediate(offset)]:
            return Address(base, offset, writeback=writeback)
        case [Register(base), Register(index)] if index != PC:
            return Address(base, indexed_by=index)
        case [Register(base), Register(index), Shift("lsl", scale)] if index != PC:
            return Address(base, indexed_by=index, scale=scale)
    raise ValueError(text)
