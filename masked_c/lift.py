"""Lifting a compiled function: run it once, on symbolic shares, and keep what it did."""

from __future__ import annotations

from sharesmith._base.files import PathLike
from sharesmith._masked_c.alu import DATA_PROCESSING, UNKNOWN
from sharesmith._masked_c.core import Core
from sharesmith._masked_c.decode import (
    CONDITIONS,
    PC,
    Immediate,
    Instruction,
    Register,
    decode,
    instruction_size,
    it_conditions,
)
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.program import Executed, LiftError, WordProgram, describe_instruction
from sharesmith._masked_c.signature import Signature
from sharesmith._masked_c.transfers import TRANSFERS
from sharesmith._masked_c.words import ONES, Source

__all__ = ["LiftError", "Signature", "WordProgram", "lift_function"]

MAX_STEPS = 1_000_000
_HANDLERS = DATA_PROCESSING | TRANSFERS
_THUMB1_NOP = 0x46C0  # mov r8, r8
_RELATIVE = {"b", "bl", "cbz", "cbnz", *(f"b{condition}" for condition in CONDITIONS)}


def lift_function(elf: PathLike | Image, signature: Signature) -> WordProgram:
    """Follow one call through its loops and callees. Raises `LiftError` where that is not possible.

    Control flow and addresses must be the same for all inputs, so one run covers every input.
    """
    image = elf if isinstance(elf, Image) else Image(elf)
    core = Core(image, signature)
    steps: list[Executed] = []
    conditions: list[int] = []
    try:
        while core.next_address != core.frame.caller:
            if len(steps) == MAX_STEPS:
                raise LiftError(f"it has not returned after the limit of {MAX_STEPS:,} steps")
            core.address, core.step = core.next_address, len(steps)
            instruction = _fetch(core)
            condition = conditions.pop(0) if conditions else None
            steps.append(Executed(core.address, _text(instruction, core.address, condition)))
            core.next_address = core.address + instruction.size
            if instruction.mnemonic == "it" and condition is None:
                conditions = it_conditions(instruction.encoding)
            elif condition is None:
                execute(core, instruction)
            elif core.passes(condition):
                execute(core, _inside_it_block(instruction))
    except LiftError as error:
        error.at = steps[-1] if steps else Executed(core.address, "?")
        error.source = image.source(error.at.address)
        where = describe_instruction(error.at, error.source)
        error.args = (f"Cannot follow {signature.function} at {where}: {error}.",)
        raise
    cells = [core.frame.y + 4 * index for index in range(signature.shares * signature.bits_out)]
    outputs = tuple(core.memory.read(cell, 4) for cell in cells)
    residue = tuple(core.residue())
    return WordProgram(
        signature=signature,
        words=tuple(core.words.words),
        sources=tuple(core.words.sources),
        steps=tuple(steps),
        transitions=tuple(core.transitions),
        outputs=outputs,
        unwritten=len(set(cells) - core.memory.written),
        residue=residue,
        stack_bytes=core.frame.stack - core.lowest_stack,
        source_line=image.source,
    )


def _fetch(core: Core) -> Instruction:
    code = core.memory.code(core.address)
    if instruction_size(int.from_bytes(code, "little")) == 4:
        code += core.memory.code(core.address + 2)
    return decode(code)


def execute(core: Core, instruction: Instruction) -> None:
    """Run one instruction at `core.address`, unconditionally."""
    name = instruction.mnemonic
    if name not in _HANDLERS:
        raise LiftError(UNKNOWN)
    wide_with_pc = instruction.size == 4 and any(
        isinstance(operand, Register) and operand.number == PC for operand in instruction.operands
    )
    if name in DATA_PROCESSING and wide_with_pc and name not in ("addw", "subw"):
        raise LiftError(UNKNOWN)
    # Like any nop, this one is not trusted to clear a latch.
    if instruction.encoding != _THUMB1_NOP or core.words.sources[core.read(8)] > Source.PUBLIC:
        _HANDLERS[name](core, instruction)


def _inside_it_block(instruction: Instruction) -> Instruction:
    """There, 16-bit instructions other than comparisons leave the flags alone."""
    name = instruction.mnemonic
    if instruction.size == 2 and name in DATA_PROCESSING:
        return instruction._replace(mnemonic=name.removesuffix("s"))
    return instruction


def _text(instruction: Instruction, address: int, condition: int | None) -> str:
    text = instruction.text
    if instruction.mnemonic in _RELATIVE and isinstance(
        offset := instruction.operands[-1], Immediate
    ):
        text = f"{text.rpartition('#')[0]}{address + offset.value & ONES:#x}"
    if condition is not None and condition < len(CONDITIONS) and instruction.mnemonic:
        operands = text.partition(" ")[2]
        text = f"{_inside_it_block(instruction).mnemonic}{CONDITIONS[condition]} {operands}"
    return text
