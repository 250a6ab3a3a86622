"""The calls that must return an error: after try_random fails, and from unprivileged code."""

from __future__ import annotations

import numpy as np

from sharesmith._masked_c.lift.lift_operation import OperationRun
from sharesmith._masked_c.lift.operation import NO_RANDOMNESS, WRONG_TAG
from sharesmith._masked_c.lift.words import ONES, Op, Taint
from sharesmith._verify.code.operation_answers import keeps_key

ENOUGH_INSTRUCTIONS = 750_000
"""For each operation, a failure is proved at further draws up to this many instructions."""


def draws_to_fail(run: OperationRun) -> list[int]:
    """Choose the first draw, the last, and those that follow code that has not run before."""
    if not run.draws:
        return []
    firsts = np.unique(run.trace.addresses, return_index=True)[1]
    after_new_code = np.unique(np.searchsorted(run.draws, firsts, side="right")).tolist()
    chosen = {0, len(run.draws) - 1}
    for draw in after_new_code:
        spent = sum(run.draws[other] for other in chosen)
        if draw < len(run.draws) and spent + run.draws[draw] <= ENOUGH_INSTRUCTIONS:
            chosen.add(draw)
    return sorted(chosen)


def wrong_failure(run: OperationRun, generator: np.random.Generator) -> str:
    """Say what a call does wrong once its random source has failed, or return nothing."""
    if _status(run) != NO_RANDOMNESS & ONES:
        return f"does not return {NO_RANDOMNESS}"
    secret = Taint.SHARE | Taint.RANDOM | Taint.JUNK
    for name, words in run.outputs.items():
        if not name.startswith("key") and (run.trace.taints[words] & secret).any():
            return f"leaves a share or a mask in {name[:-1]}"
    return "" if keeps_key(run, generator) else "changes the key"


def wrong_refusal(run: OperationRun) -> str:
    """Say what a call does wrong that can take no lock, or return nothing."""
    if _status(run) in (None, 0, WRONG_TAG & ONES, NO_RANDOMNESS & ONES):
        return "does not return an error of its own"
    return ""


def _status(run: OperationRun) -> int | None:
    assert run.status is not None
    op, value, _ = run.trace.words[run.status].tolist()
    return int(value) if op == Op.CONSTANT else None
