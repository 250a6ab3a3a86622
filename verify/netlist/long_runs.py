"""A claim about the first N cycles, where the run is too long to unroll at ease."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from sharesmith._verify.explain.findings import Check
from sharesmith._verify.netlist.sampling import SampledRun, as_sentences
from sharesmith._verify.sequential.follow.proof import follow_run
from sharesmith._verify.session import Session

LONG_RUN_WIRES = 10_000
"""Nets times cycles."""
UNROLLED_SECONDS = 120
"""Without --timeout. What is too deep to follow is mostly too deep to unroll as well."""
_ADVICE = (
    "If the inputs are driven otherwise, draft a set-up with 'sharesmith init' and give it with "
    "--setup. For a statistical verdict, give --engine sample"
)


def follow_runs(session: Session, runs: Iterable[SampledRun]) -> tuple[Check, list[SampledRun]]:
    """Return the verdict on all the runs, and those that are open, with their cleared probes."""
    proved, unproved, left = list[Check](), list[Check](), []
    for each in runs:
        model = each.model_under(session.model)
        followed = follow_run(each.netlist, each.run, model, session.budget, session.progress)
        argument = f"{each.label}, {followed.check.argument}"
        check = replace(followed.check, argument=argument, model=session.model)
        if check.holds is False:
            return check, []
        (proved if check.holds else unproved).append(check)
        left += [] if check.holds else [replace(each, cleared=followed.cleared)]
    if not unproved:
        return replace(proved[0], argument="; ".join(check.argument for check in proved)), []
    argument = as_sentences(*(check.argument for check in (*unproved, *proved)), _ADVICE)
    return replace(unproved[0], argument=argument), left
