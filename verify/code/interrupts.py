"""What compiled code must do about interrupts. docs/methods/code-proof.md gives the rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from sharesmith._masked_c.lift.errors import PrimaskNeeded
from sharesmith._masked_c.lift.interrupts import HELD_OFF, LOCK, UNLOCK, Breach, Entry
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.trace import Trace
from sharesmith._verify.explain.code_findings import CodeFinding, finding_at

UNSAFE = "it is not safe from interrupts"
_REASONS = {
    Breach.EXPOSED: "an interrupt may come while {place} holds a share or a mask, and its handler "
    "may move that anywhere. Hold interrupts off before the first share moves, and clear every "
    "register, latch and freed stack word before they come on again.",
    Breach.ENABLED: "it turns interrupts on, which its caller may have held off. Put back the "
    "PRIMASK that it found.",
    Breach.NOT_RESTORED: "it returns with PRIMASK or the lock not as its caller had them.",
    Breach.SPLIT: "it uses the key in a second critical section, so another task can come "
    "between its copy and its refresh.",
}


def under_each_primask(lift: Callable[..., LiftedCall], holds_off: bool) -> Iterator[LiftedCall]:
    """One run stands for both values, unless the code tells them apart.

    Code that does not hold interrupts off itself is called with PRIMASK set.
    """
    try:
        lifted = lift(entry=Entry(None) if holds_off else HELD_OFF)
    except PrimaskNeeded:
        yield from (lift(entry=Entry(primask)) for primask in (0, 1))
    else:
        yield lifted


def violation(trace: Trace, holds_off: bool, can_hold: bool) -> CodeFinding | None:
    """Code that claims nothing of interrupts can still fail, by turning them on over a share."""
    for found in trace.interrupts.violations:
        event = _REASONS[found.breach].format(place=found.place)
        finding = finding_at(trace.executed(found.step), event, "interrupt")
        reason = "Unprivileged code cannot set PRIMASK. " * (not can_hold) + finding.reason
        if found.breach is Breach.EXPOSED:
            return replace(finding, reason=reason, place=found.place, step=found.step)
        if holds_off:
            return CodeFinding(reason)
    return None


def claim(holds_off: bool, reads_mode: bool, takes_lock: bool) -> str:
    """Say what a pass has proved of interrupts, and what it has assumed."""
    text = "It is ASSUMED that the caller holds interrupts off"
    if holds_off:
        text = "No interrupt but NMI can find a share or a mask, and PRIMASK is restored"
    if takes_lock:
        text += f"; it is ASSUMED that none comes between {LOCK} and {UNLOCK}"
    if reads_mode:
        text += (
            "; the code reads CONTROL or IPSR, and is proved only in thread mode on the main stack"
        )
    return text
