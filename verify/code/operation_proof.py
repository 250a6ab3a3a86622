"""The first-order proof of one lifted operation.

docs/methods/code-proof.md gives the argument.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sharesmith import _native
from sharesmith._masked_c.lift.lift_operation import OperationRun, Reveal
from sharesmith._masked_c.lift.words import Op
from sharesmith._verify.budget import Budget
from sharesmith._verify.code.operation_leaks import Suspect, find_leak
from sharesmith._verify.explain.code_findings import CodeFinding

SECONDS_WITHOUT_CUTS = 10
"""With no cuts, all the rounds are one question, which would never end."""


@dataclass(frozen=True)
class Gap:
    """Why a run is not proved. With a `finding`, it leaks; without, there is no decision."""

    cause: str
    finding: CodeFinding | None = None


class OperationProver:
    """Keep one for all the runs of an image: it proves a stretch that recurs only once."""

    def __init__(self, budget: Budget, model: str = "transition") -> None:
        self._budget, self._sees_old_words = budget, model == "transition"
        limits = budget.total
        self._native = _native.StretchProver(
            self._sees_old_words, limits.memory_bytes, limits.thread_count
        )
        self.probes = 0

    @property
    def stretches(self) -> int:
        """The distinct stretches that were proved."""
        return int(self._native.piece_count)

    def gap(self, run: OperationRun, may_reveal: bool = False) -> Gap | None:
        """Return None if no probe depends on a secret, but for the bit that may be revealed."""
        trace, reveal = run.trace, run.reveals[0] if may_reveal and run.reveals else None
        budget = self._budget
        if not run.marks:
            top = run.operation.top
            advice = "build without SHARESMITH_PORTABLE, and keep the file's local symbols"
            budget = budget.capped(SECONDS_WITHOUT_CUTS, f"{advice} {top}_cut*")
        probes, failure = self._native.prove(
            (trace.words, trace.taints, trace.transitions),
            _sharings(run),
            _cuts(run, reveal),
            (int(trace.steps[reveal.steps.start, 2]), reveal.word) if reveal else None,
            budget.seconds_left,
        )
        self.probes += probes
        if failure is not None:
            return (
                Gap(budget.out_of_time) if failure[0] == "time" else self._explained(run, *failure)
            )
        if len(run.reveals) > bool(reveal):
            where = run.describe(run.reveals[-1].steps.start)
            return Gap(f"it reveals a value other than the verdict of a decryption, at {where}")
        for step, place in run.exposed[:1]:
            return Gap(
                f"at {run.describe(step)}, it calls the random source with a share in "
                f"{run.layout.name(place)}, which that may move anywhere; clear it first"
            )
        return None

    def _explained(
        self,
        run: OperationRun,
        kind: str,
        transition: int | None,
        time: int,
        bits: list[tuple[int, int]],
    ) -> Gap:
        if kind == "reveal":
            return Gap(f"{run.operation.top}_reveal returns more than one unmasked bit")
        if transition is None:
            step = min(int(np.searchsorted(run.trace.steps[:, 2], time)), run.steps - 1)
            subject = f"the words that still matter at {run.describe(step)}"
        else:
            step, place = run.trace.transitions[transition, :2].tolist()
            subject = f"the words in {run.layout.name(place)} at {run.describe(step)}"
        if kind == "junk":
            return Gap(
                f"{subject} are a share and what the random source left, or an interrupt has "
                "moved there; clear it first"
            )
        suspect = Suspect(step, transition, bits if transition is not None else [])
        if finding := find_leak(run, suspect, self._sees_old_words):
            return Gap("a probe depends on a secret", finding)
        mebibytes = self._budget.total.memory_bytes / (1 << 20)
        problem = {
            "leak": "would leak if the state could have any value, but a simulation shows no leak",
            "biased": f"are no uniform sharing{_lingering(run, step, bits)}",
            "memory": f"need more than {mebibytes:.4g} MiB; raise --memory",
            "size": "are past the size limits of the exact methods",
        }[kind]
        labels = "" if run.marks else f"; the file has no labels {run.operation.top}_cut*"
        return Gap(f"{subject} {problem}{labels}")


def _sharings(run: OperationRun) -> list[list[int]]:
    """List, for each 32 secret bits, the words of their shares."""
    words = run.trace.words
    leaves = np.flatnonzero(words[:, 0] == Op.INPUT)
    by_column = leaves[np.argsort(words[leaves, 1])]
    return [
        by_column[list(columns)].tolist()
        for name in ("key", "in")
        if not run.operation.is_public(f"{name}0")
        for columns in zip(*run.shares_of(name), strict=True)
    ]


def _cuts(run: OperationRun, reveal: Reveal | None) -> list[int]:
    """Give each cut as the number of words that were computed before it."""
    steps = [*run.marks, *([reveal.steps.start] if reveal else [])]
    return sorted({0, *run.trace.steps[steps, 2].tolist(), len(run.trace.words)})


def _lingering(run: OperationRun, step: int, bits: list[tuple[int, int]]) -> str:
    """Name the last place in which one of the words is replaced by another that is sensitive."""
    trace = run.trace
    later = trace.transitions[np.searchsorted(trace.transitions[:, 0], step) :]
    later = later[np.isin(later[:, 2], [word for word, _ in bits])]
    later = later[trace.taints[later[:, 3]] > 1]
    if not len(later):
        return ""
    until, place = later[-1, :2].tolist()
    return f"; one of them stays in {run.layout.name(place)} until {run.describe(until)}"
