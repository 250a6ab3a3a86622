"""What the instructions that hold interrupts off do. None is trusted to clear a latch."""

from __future__ import annotations

from functools import partial

from sharesmith._masked_c.lift.errors import LiftError
from sharesmith._masked_c.lift.instructions.alu import Handler
from sharesmith._masked_c.lift.instructions.decode import (
    BARRIERS,
    PC,
    SP,
    Instruction,
    Register,
    Special,
)
from sharesmith._masked_c.lift.instructions.recorder import UNKNOWN, Core


def _read(core: Core, instruction: Instruction) -> None:
    match instruction.operands:
        case [Register(into), Special() as special] if into not in (SP, PC):
            core.write(into, core.read_special(special))
        case _:
            raise LiftError(UNKNOWN)


def _write(core: Core, instruction: Instruction) -> None:
    """A write to CONTROL could change the stack or the privilege, so it is not followed."""
    match instruction.operands:
        case [Special.PRIMASK, Register(source)] if source not in (SP, PC):
            core.set_primask(core.read(source))
        case _:
            raise LiftError(UNKNOWN)


def _change_state(primask: int, core: Core, instruction: Instruction) -> None:
    if instruction.operands != (Special.PRIMASK,) or instruction.size != 2:
        raise LiftError(UNKNOWN)
    core.set_primask(core.words.constant(primask))


def _barrier(core: Core, instruction: Instruction) -> None:
    """One core sees its own accesses in order, so a barrier only takes a step."""


SYSTEM: dict[str, Handler] = {
    "mrs": _read,
    "msr": _write,
    "cpsid": partial(_change_state, 1),
    "cpsie": partial(_change_state, 0),
    **dict.fromkeys(BARRIERS, _barrier),
}
