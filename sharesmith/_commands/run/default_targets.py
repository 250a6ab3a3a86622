"""The targets of `run`, and whether it has the time to add sim-glitch to its default ones."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._base.errors import InputError
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.user_firmware import UserFirmware
from sharesmith._traces.targets import GLITCH, SETTLED

MOST_GATES = 5000
"""Mapping a larger design again, to cells with delays, takes too long."""
MOST_GATE_CYCLES = 10**9
"""In one campaign. All six then take about half a minute of CPU time, in the deepest logic."""


def target_names(target: str | Sequence[str] | None, design: Design | None) -> list[str]:
    if target is None and isinstance(design, UserFirmware):
        raise InputError(
            "A firmware runs on a board. Name it with --target; 'sharesmith list' shows them, and "
            "--emulate needs no hardware."
        )
    if target is None:
        has_rtl = design is None or design.verilog
        has_c = design is None or design.has_c
        names = [name for name, runs in ((SETTLED, has_rtl), ("sim-m4", has_c)) if runs]
    else:
        given = [target] if isinstance(target, str) else target
        names = [name.strip() for item in given for name in str(item).split(",")]
    if not names:
        raise InputError("There is no target to test on. Give --target, and a design with sources.")
    return list(dict.fromkeys(names))


def why_no_glitches(gates: int, cycles: int, traces: int, *, needs_mapping: bool) -> str:
    """Return a sentence for the scope, or nothing if there is time. No clock is asked."""
    if needs_mapping and gates > MOST_GATES:
        size = f"{gates:,} gates are more than {MOST_GATES:,}"
    elif gates * cycles * traces > MOST_GATE_CYCLES:
        size = (
            f"{gates:,} gates times {cycles:,} cycles times {traces:,} traces is more than "
            f"{MOST_GATE_CYCLES:,}"
        )
    else:
        return ""
    return (
        f"No trace has glitches: {GLITCH} was left out to save time, as {size}. "
        f"--target {GLITCH} runs it."
    )
