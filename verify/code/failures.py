"""The calls that must fail safely: after the random source fails, and from unprivileged code."""

from __future__ import annotations

import numpy as np

from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.values import answers
from sharesmith._masked_c.lift.words import ONES, Op, Taint
from sharesmith._masked_c.setup.cipher import NO_RANDOMNESS, WRONG_TAG

ENOUGH_INSTRUCTIONS = 750_000
"""For each function, a failure is proved at further draws up to this many instructions."""
NO_FAULT = "neither does its work nor stops at a udf"


def draws_to_fail(run: LiftedCall) -> list[int]:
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


def has_failed(run: LiftedCall) -> bool:
    """Whether the random source has failed in this run."""
    callback = run.call.callback
    return callback is not None and callback.failing_draw in range(len(run.draws))


def wrong_failure(run: LiftedCall, generator: np.random.Generator) -> str:
    """Say what a call does wrong once its random source has failed, or return nothing."""
    if _status(run) != NO_RANDOMNESS & ONES:
        return f"does not return {NO_RANDOMNESS}"
    call = run.call
    for output in call.results:
        if any((run.trace.taints[s] > Taint.PUBLIC).any() for s in run.outputs[output.name]):
            return f"leaves a share or a mask in {output.name}"
    for kept in (buffer for buffer in call.inputs if buffer in call.outputs):
        value = call.fixed.get(kept.name, generator.bytes(kept.size))
        if answers(run, [{kept.name: value}], generator)[0].outputs[kept.name] != value:
            return f"changes the {kept.name}"
    return ""


def wrong_refusal(run: LiftedCall) -> str:
    """Say what a call does wrong that returns although it can take no lock, or return nothing."""
    if not run.call.returns_status:
        return NO_FAULT
    if _status(run) in (None, 0, WRONG_TAG & ONES, NO_RANDOMNESS & ONES):
        return "does not return an error of its own"
    return ""


def _status(run: LiftedCall) -> int | None:
    op, value, _ = run.trace.words[run.status].tolist()
    return int(value) if op == Op.CONSTANT else None
