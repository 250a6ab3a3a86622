"""What compiled code must do about interrupts.

docs/methods/code-proof.md gives the rules.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from sharesmith._masked_c.lift.interrupts import (
    HELD_OFF,
    LOCK,
    UNLOCK,
    UNPRIVILEGED,
    Breach,
    Entry,
    InterruptRecord,
    Violation,
)
from sharesmith._masked_c.lift.program import (
    Executed,
    LiftError,
    PrimaskNeeded,
    WordProgram,
    describe_instruction,
)
from sharesmith._verify.explain.code_findings import CodeFinding

UNSAFE = "it is not safe from interrupts"
_Lifted = TypeVar("_Lifted")
_REASONS = {
    Breach.EXPOSED: "an interrupt may come while {place} holds a share or a mask, and its handler "
    "may move that anywhere. Hold interrupts off before the first share moves, and clear every "
    "register, latch and freed stack word before they come on again",
    Breach.ENABLED: "it turns interrupts on, which its caller may have held off. Put back the "
    "PRIMASK that it found",
    Breach.NOT_RESTORED: "it returns with PRIMASK or the lock not as its caller had them",
    Breach.SPLIT: "it uses the key in a second critical section, so another task can come "
    "between its copy and its refresh",
}


def under_each_primask(lift: Callable[[Entry], _Lifted], holds_off: bool) -> Iterator[_Lifted]:
    """One run stands for both values, unless the code tells them apart.

    Code that does not hold interrupts off itself is called with PRIMASK set.
    """
    try:
        lifted = lift(Entry(None) if holds_off else HELD_OFF)
    except PrimaskNeeded:
        yield from (lift(Entry(primask)) for primask in (0, 1))
    else:
        yield lifted


def interrupt_finding(record: InterruptRecord, holds_off: bool) -> CodeFinding | None:
    """Code that claims nothing of interrupts can still fail, by turning them on over a share."""
    faults = (fault for fault in record.violations if holds_off or fault.breach is Breach.EXPOSED)
    return next(map(_finding, faults), None)


def unprivileged_finding(lift: Callable[[Entry], WordProgram]) -> CodeFinding | None:
    """An S-box function cannot return an error, so without a lock it must stop at a fault."""
    try:
        record, stops = lift(UNPRIVILEGED).interrupts, False
    except LiftError as error:
        record, stops = error.interrupts, error.is_fault
    if finding := interrupt_finding(record, False):
        return replace(finding, reason=f"Unprivileged code cannot set PRIMASK. {finding.reason}")
    reason = "Called by unprivileged code, it neither does its work nor stops at a udf."
    return None if stops else CodeFinding(reason, "function")


def interrupt_claim(holds_off: bool, reads_mode: bool, takes_lock: bool) -> str:
    """Say what a pass has proved of interrupts, and what it has assumed."""
    claim = "It is ASSUMED that the caller holds interrupts off"
    if holds_off:
        claim = (
            "No interrupt but NMI can find a share or a mask, and PRIMASK is restored to either "
            "value"
        )
    if takes_lock:
        claim += f"; it is ASSUMED that none comes between {LOCK} and {UNLOCK}"
    if reads_mode:
        claim += "; it reads CONTROL or IPSR, and is proved only in thread mode on the main stack"
    return claim


def _finding(fault: Violation) -> CodeFinding:
    where = describe_instruction(Executed(fault.address, fault.instruction), fault.source)
    reason = f"At {where}, {_REASONS[fault.breach].format(place=fault.place)}."
    if fault.breach is not Breach.EXPOSED:
        return CodeFinding(reason, "function")
    return CodeFinding(
        reason, "interrupt", fault.address, fault.instruction, fault.source, fault.place, fault.step
    )
