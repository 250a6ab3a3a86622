"""From the bytes of an instruction to what it does, and to its text."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from sharesmith._masked_c.lift.errors import LiftError
from sharesmith._masked_c.lift.instructions.alu import DATA_PROCESSING
from sharesmith._masked_c.lift.instructions.decode import (
    CONDITIONS,
    PC,
    Immediate,
    Instruction,
    Register,
    decode,
    it_conditions,
)
from sharesmith._masked_c.lift.instructions.recorder import UNKNOWN, Core
from sharesmith._masked_c.lift.instructions.system import SYSTEM
from sharesmith._masked_c.lift.instructions.transfers import TRANSFERS
from sharesmith._masked_c.lift.words import ONES

_HANDLERS = DATA_PROCESSING | TRANSFERS | SYSTEM
_THUMB1_NOP = 0x46C0  # mov r8, r8
_RELATIVE = {"b", "bl", "cbz", "cbnz", *(f"b{condition}" for condition in CONDITIONS)}


@lru_cache(maxsize=1 << 16)
def translate(code: bytes, condition: int | None = None) -> Any:
    """`condition` is the one that an IT block puts on the instruction."""
    instruction = decode(code)
    try:
        core = _started(instruction, condition)
        if condition is not None:
            _execute(core, _inside_it_block(instruction))
        elif instruction.mnemonic == "it":
            core.predicate(it_conditions(instruction.encoding))
        else:
            _execute(core, instruction)
    except LiftError:
        core = _started(instruction, condition)
        core.refuse_if(core.words.one, UNKNOWN)
    return core.compiled()


def instruction_text(code: bytes, address: int, condition: int | None) -> str:
    instruction = decode(code)
    text = instruction.text
    if instruction.mnemonic in _RELATIVE and isinstance(
        offset := instruction.operands[-1], Immediate
    ):
        text = f"{text.rpartition('#')[0]}{address + offset.value & ONES:#x}"
    if condition is not None and condition < len(CONDITIONS) and instruction.mnemonic:
        operands = text.partition(" ")[2]
        text = f"{_inside_it_block(instruction).mnemonic}{CONDITIONS[condition]} {operands}"
    return text


def _started(instruction: Instruction, condition: int | None) -> Core:
    core = Core(instruction.size)
    if condition is not None:
        core.end_unless_condition(condition)
    return core


def _execute(core: Core, instruction: Instruction) -> None:
    name = instruction.mnemonic
    if name not in _HANDLERS:
        raise LiftError(UNKNOWN)
    wide_with_pc = instruction.size == 4 and any(
        isinstance(operand, Register) and operand.number == PC for operand in instruction.operands
    )
    if name in DATA_PROCESSING and wide_with_pc and name not in ("addw", "subw"):
        raise LiftError(UNKNOWN)
    # Like any nop, this one is not trusted to clear a latch.
    if instruction.encoding == _THUMB1_NOP:
        core.end_unless_sensitive(core.read(8))
    _HANDLERS[name](core, instruction)


def _inside_it_block(instruction: Instruction) -> Instruction:
    """There, 16-bit instructions other than comparisons leave the flags alone."""
    name = instruction.mnemonic
    if instruction.size == 2 and name in DATA_PROCESSING:
        return instruction._replace(mnemonic=name.removesuffix("s"))
    return instruction
