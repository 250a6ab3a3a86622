"""Deciding notions over all the scenarios of a netlist, within one budget."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sharesmith._base.errors import InputError, SharesmithError
from sharesmith._base.progress import Progress
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Outcome
from sharesmith._verify.exact.prover import TABLE_MODELS, Prover
from sharesmith._verify.explain.findings import Check, explain
from sharesmith._verify.netlist.scenarios import Coverage, Scenario

_INDEPENDENT_CYCLES = "successive cycles hold independent sharings, so transitions add nothing"


@dataclass(frozen=True)
class NotionChecker:
    """Answers questions about the scenarios of one netlist."""

    coverage: Coverage
    budget: Budget
    progress: Progress

    def check(self, notion: str, model: str, order: int) -> Check:
        """Decide one notion at `order`."""
        self._require_outputs(notion)
        answers = []
        for scenario in self.coverage.scenarios:
            if notion == "probing" or not scenario.probing_only:
                answers.append((scenario, self._decide(scenario, notion, model, order)))
                holds = answers[-1][1].holds
                if holds is False or (holds is None and self.coverage.search):
                    break
        return self._merged(answers, notion, model, order)

    def table(self, order: int) -> list[Check]:
        """Find the highest order of each notion in each model, and say if it reaches `order`."""
        self._require_outputs("all")
        highest = max(order, self.coverage.scenarios[0].circuit.share_count - 1)
        answers: dict[tuple[str, str | None], list[tuple[Scenario, Outcome]]] = {}
        for scenario in self.coverage.scenarios:
            outcomes: dict[tuple[str, str | None], Outcome]
            if scenario.probing_only:
                outcomes = {
                    ("probing", model): self._decide(scenario, "probing", model, highest)
                    for model in TABLE_MODELS
                }
            else:
                outcomes = Prover(scenario.circuit, self.budget, self._tell).table(highest)
            for key, outcome in outcomes.items():
                answers.setdefault(key, []).append((scenario, outcome))
        return [
            self._merged(found, notion, model or "", order)
            for (notion, model), found in answers.items()
        ]

    def _require_outputs(self, notion: str) -> None:
        if notion not in ("probing", "ni") and not self.coverage.scenarios[0].circuit.outputs:
            raise InputError(
                f"--notion {notion} is about the output shares, and the circuit has none. "
                "Label its outputs, or use --notion probing."
            )

    def _tell(self, label: str, done: int, total: int | None) -> None:
        mebibytes = self.budget.total.memory_bytes / (1 << 20)
        self.progress(f"{label} (in at most {mebibytes:,.0f} MiB)", done, total)

    def _decide(self, scenario: Scenario, notion: str, model: str, order: int) -> Outcome:
        if model == "transition" and scenario.one_evaluation and notion == "probing":
            outcome = self._decide(scenario, notion, "glitch", order)
            if outcome.holds:
                return replace(outcome, argument=f"{outcome.argument}; {_INDEPENDENT_CYCLES}")
            return outcome
        outcome = Prover(scenario.circuit, self.budget, self._tell).decide(notion, model, order)
        if outcome.holds is None and notion != "uniform" and not self.budget.is_spent:
            with suppress(SharesmithError):
                sets = Prover(scenario.circuit).count_probe_sets(notion, model, order)
                return replace(outcome, argument=f"{outcome.argument} ({sets:,} probe sets)")
        return outcome

    def _merged(
        self, answers: Sequence[tuple[Scenario, Outcome]], notion: str, model: str, order: int
    ) -> Check:
        def holds(outcome: Outcome) -> bool | None:
            return True if (outcome.highest_order or 0) >= order else outcome.holds

        def severity(answer: tuple[Scenario, Outcome]) -> tuple[int, int, bool]:
            outcome = answer[1]
            rank = [False, None, True].index(holds(outcome))
            return rank, outcome.highest_order or 0, outcome.holds is True

        scenario, worst = min(answers, key=severity)
        verdict, argument, finding = holds(worst), worst.argument, None
        if verdict:
            arguments = (part for _, outcome in answers for part in outcome.argument.split("; "))
            argument = "; ".join(dict.fromkeys(arguments))
            if worst.holds is None:
                argument = f"no decision on a higher order: {worst.argument}"
        elif scenario.label:
            argument += f"; {scenario.label}"
        shortfall = self.coverage.shortfall
        if self.coverage.search:
            shortfall = _search_shortfall(answers, None if verdict else scenario, argument)
        is_short = bool(shortfall) and verdict is not False
        if is_short:
            verdict, argument = None, shortfall
        if verdict is False and worst.counterexample:
            finding = explain(scenario.circuit, worst.counterexample, notion, model)
        if notion == "uniform":
            return Check(notion, verdict, argument, _finding=finding)
        proved = min(outcome.highest_order or 0 for _, outcome in answers)
        limited = worst.holds is None or is_short
        return Check(notion, verdict, argument, model, 0 if is_short else proved, limited, finding)


def _search_shortfall(
    answers: Sequence[tuple[Scenario, Outcome]], stuck: Scenario | None, why: str
) -> str:
    lengths = [
        scenario.cycles or 0
        for scenario, _ in answers
        if not stuck or scenario.cycles != stuck.cycles
    ]
    if not lengths:
        return why
    beyond = f" (a longer search stopped: {why})" if stuck else ""
    return (
        f"it does not fail in the first {max(lengths)} cycles{beyond}, but no argument covers all "
        "later ones. For a bounded claim, add --cycles with as many as an operation takes, and fix "
        "the control with --public; or draft a set-up with 'sharesmith init' and give it with "
        "--setup"
    )
