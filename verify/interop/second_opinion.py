"""Setting SILVER's verdicts beside ours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.explain.findings import Check, all_hold
from sharesmith._verify.interop.silver import run_silver


@dataclass(frozen=True)
class Comparison:
    """Two verdicts at the order asked for, and the highest order that SILVER found to hold."""

    notion: str
    model: str | None
    native: bool | None
    silver: bool | None
    silver_highest_order: int | None
    agree: bool | None


def require_silver_order(circuit: Circuit, order: int) -> None:
    if order >= circuit.share_count > 1:
        raise InputError(
            f"SILVER stops at order {circuit.share_count - 1} for {circuit.share_count} shares. "
            "Lower --order, or use --engine native."
        )


def ask_silver(
    program: str,
    circuit: Circuit,
    checks: Sequence[Check],
    order: int,
    budget: Budget,
    progress: Progress,
    *,
    whole_table: bool,
) -> tuple[Check, list[Comparison]]:
    """Have SILVER repeat the checks. Its own check holds only if it agrees on every one."""
    questions = [(check.name, check.model) for check in checks]
    verdicts = run_silver([program], circuit, questions, budget.limits, progress).verdicts
    comparisons = []
    for check, question in zip(checks, questions, strict=True):
        found = verdicts.get(question)
        has_order = check.model is not None
        holds = None if found is None else found >= (order if has_order else 1)
        agree = None if holds is None or check.holds is None else holds == check.holds
        if agree and whole_table and has_order and not check.limited:
            agree = found == check.highest_order
        highest = found if has_order else None
        comparisons.append(Comparison(*question, check.holds, holds, highest, agree))
    agreement = all_hold(comparison.agree for comparison in comparisons)
    if agreement:
        return Check("SILVER", True, "it agrees"), comparisons
    if agreement is None:
        is_ours = all(comparison.silver is not None for comparison in comparisons)
        cause = "there is no native verdict to compare" if is_ours else "it ran out of time"
        return Check("SILVER", None, cause), comparisons
    names = ", ".join(dict.fromkeys(c.notion for c in comparisons if c.agree is False))
    return Check("SILVER", None, f"the engines disagree on {names}"), comparisons
