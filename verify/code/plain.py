"""What a claim leaves out: plain secrets on their way in and out, and steps outside a window.

Only moves and sums of plain secrets are left out. A product of two is the very thing that should
have been masked, so it stays, and fails.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.call import Role
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.values import Evaluator
from sharesmith._masked_c.lift.words import Op, Taint
from sharesmith._verify.code.affine import nonlinear_words

_SECRETS, _SHARINGS = 16, 8
_Flags = NDArray[np.bool_]


def plain_words(run: LiftedCall) -> _Flags:
    """Mark the words of a secret that is not yet masked, or is unmasked for good."""
    trace, call = run.trace, run.call
    columns = {c for s in call.secrets if s.shares == 1 for c in run.columns[s.name][0]}
    results = [w for out in call.outputs if out.shares == 1 for w in run.outputs[out.name][0]]
    if not (columns or results) or (call.surroundings and call.surroundings.window):
        return np.zeros(len(trace.words), bool)
    words, public = trace.words.tolist(), (trace.taints <= Taint.PUBLIC).tolist()
    nonlinear = nonlinear_words(trace).tolist()

    def spread(marked: list[bool]) -> list[bool]:
        for word, (op, first, second) in enumerate(words):
            if op > Op.INPUT and not (public[word] or nonlinear[word] or marked[word]):
                marked[word] = all(marked[each] or public[each] for each in (first, second))
        return marked

    before = spread([op == Op.INPUT and first in columns for op, first, _ in words])
    # From the outputs back to the sums in which the last masks cancel.
    reaching = [word for word in trace.cone(results)[0].tolist() if not public[word]]
    free, after = _free_of_masks(run, reaching), [False] * len(words)
    wanted = set(results)
    for word in reversed(reaching):
        if word in wanted and word in free and not nonlinear[word]:
            after[word] = True
            wanted.update(words[word][1:] if words[word][0] > Op.INPUT else ())
    plain = spread([one or other for one, other in zip(before, after, strict=True)])
    # A word that is computed with again, other than on its way out, was recombined in between.
    for word in reversed(range(len(words))):
        op, first, second = words[word]
        if op > Op.INPUT and not plain[word]:
            plain[first], plain[second] = before[first], before[second]
    return np.array(plain)


def _free_of_masks(run: LiftedCall, words: list[int]) -> set[int]:
    """A sample will do: a wrong answer puts an instruction on the list that a verdict shows."""
    generator, free = np.random.default_rng(0), set()
    inputs = [buffer for buffer in run.call.inputs if buffer.role is not Role.RANDOM]
    calls = [{each.name: generator.bytes(each.size) for each in inputs} for _ in range(_SECRETS)]
    for first in range(0, len(words), 1 << 16):
        some = words[first : first + (1 << 16)]
        values = Evaluator(run, some, generator).values(calls, _SHARINGS)
        values = values.reshape(_SECRETS, _SHARINGS, -1)
        free.update(np.array(some)[(values == values[:, :1]).all(axis=(0, 1))].tolist())
    return free


def within_claim(run: LiftedCall, plain: _Flags) -> tuple[LiftedCall, list[int]]:
    """Return the run with only the probes that are claimed, and the steps that show a plain word.

    The other word of a pair keeps its probe.
    """
    trace, changes = run.trace, run.trace.transitions
    if window := run.call.surroundings and run.call.surroundings.window:
        steps = changes[:, 0].astype(np.int64) - (run.window_start or 0)
        inside = [(span.start <= steps) & (steps < span.stop) for span in window.probed]
        changes = changes[np.any(inside, axis=0)]
    shown = plain[changes[:, 2:]]
    # The instruction that masks a word may do so over the mask: it shows the plain word anyway.
    op, first, second = trace.words[changes[:, 3]].T
    masks = np.zeros(len(changes), bool)
    own = (op > Op.INPUT) & (trace.steps_of(changes[:, 3].astype(np.int64)) == changes[:, 0])
    masks[own] = plain[first[own]] | plain[second[own]]
    outside = np.unique(changes[shown.any(axis=1) | masks, 0]).tolist()
    shown[:, 0] |= masks
    return without_words(run, changes, shown), outside


def without_words(run: LiftedCall, changes: NDArray[np.uint32], hidden: _Flags) -> LiftedCall:
    """Put a constant for each `hidden` old or new word of some transitions."""
    trace, changes = run.trace, changes.copy()
    changes[:, 2:][hidden] = np.flatnonzero(trace.words[:, 0] == Op.CONSTANT)[0]
    return replace(run, trace=replace(trace, transitions=changes))
