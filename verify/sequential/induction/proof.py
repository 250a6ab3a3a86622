"""First-order probing security in every cycle, from a netlist and its environment alone.

docs/methods/feedback-proofs.md has the argument.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.uniform_state import StateEngine
from sharesmith._verify.explain.findings import Check, Finding
from sharesmith._verify.sequential.induction.environment import Environment
from sharesmith._verify.sequential.induction.findings import confirm, describe
from sharesmith._verify.sequential.induction.obligations import ObligationChecker
from sharesmith._verify.sequential.induction.search import FailurePath, StateSearch
from sharesmith._verify.sequential.induction.simulation import PathSimulation
from sharesmith._verify.sequential.induction.split import SplitNetlist
from sharesmith._verify.sequential.induction.states import Claim, ProofStopped
from sharesmith._verify.sequential.induction.stepper import Stepper

_UNFINISHED = "the search did not finish"
_ONE_VERDICT = "the proof allows only one unmasked bit, the verdict"
_PROVED = {
    "probing": "proof that no probe on any wire, in any cycle, learns anything of a secret",
    "uniform": "proof that the state stays uniformly masked, and that each output is a uniform "
    "sharing when it is valid",
    "erasure": "proof that after a reset or an operation, no flip-flop depends on a secret or a "
    "mask until the next operation starts",
    "release": "proof that a decryption unmasks at most one bit, its verdict, and sends no data "
    "unless that bit is 1",
}


class InductionProver:
    """One circuit in one environment. Its proofs in several models share their steps."""

    def __init__(
        self, netlist: Netlist, environment: Environment, budget: Budget, progress: Progress
    ) -> None:
        self.circuit = SplitNetlist(netlist, environment)
        self._stepper = Stepper(self.circuit, StateEngine(budget))
        self._progress = progress

    def check_control(self) -> Check:
        """With shared outputs or obligations, this must hold before `prove` is asked."""
        circuit, verdict = self.circuit, self.circuit.verdict
        outputs = circuit.public_outputs()
        if verdict is not None and not circuit.verdict_shares:
            name = circuit.name(verdict)
            reason = f"{name} must take the XOR of flip-flops that hold shares alone."
        elif names := [name for name, nets in outputs.items() if circuit.data.intersection(nets)]:
            reason = f"A path leads from a share or a mask to {', '.join(names)}."
        else:
            argument = "proof that no share or mask reaches a public output"
            but = "" if verdict is None else f", except through {circuit.name(verdict)}"
            return Check("control", True, argument + but)
        return Check("control", False, "paths traced", _finding=Finding(reason))

    def try_probing(self, model: str, max_pairs: int) -> bool:
        """Try to prove probing security within so many states, and explain no failure."""
        with suppress(ProofStopped):
            for search in self._searches(model, ()):
                path = search.run(self._progress, max_pairs)
                if path is None or path.stop.claim == "limit":
                    return path is None
        return False

    def prove(self, model: str, budget: Budget | None = None) -> tuple[Check, ...]:
        """Decide probing security, uniformity, and then the obligations, within `budget` if given.

        An obligation that does not hold is left out of a new search.
        """
        self._stepper.engine.budget = budget or self._stepper.engine.budget
        owed, claims = self.circuit.environment.obligations, list[Claim]()
        if owed and owed.erases:
            claims.append("erasure")
        if self.circuit.verdict is not None:
            claims.append("release")
        failed: dict[str, Check] = {}
        while True:
            watched = [claim for claim in claims if claim not in failed]
            found = {check.name: check for check in self._decide(model, watched)}
            if "probing" in found:
                checks = {name: Check(name, None, _UNFINISHED) for name in ("uniform", *claims)}
                checks |= found | failed
                return tuple(checks[name] for name in ("probing", "uniform", *claims))
            failed |= found

    def _decide(self, model: str, watched: Sequence[Claim]) -> list[Check]:
        budget, open_reason, doubt = self._stepper.engine.budget, "", None
        try:
            for search in self._searches(model, watched):
                path = search.run(self._progress)
                if path is None:
                    argument = f"{_PROVED['probing']}, by induction over {search.summary}"
                    others = (Check(name, True, _PROVED[name]) for name in ("uniform", *watched))
                    return [Check("probing", True, argument, model, 1), *others]
                # A later search follows more, so its doubt says more, unless it is only a limit.
                if doubt is None or path.stop.claim != "limit":
                    open_reason, doubt = self._why_open(path), path.stop.claim
                if budget.is_spent or (path.stop.claim == "limit" and path.followed):
                    break
                exact = search.replay(path)
                is_decided = exact and exact.stop.failure.kind != "undecided"
                if exact and is_decided and (finding := confirm(self._stepper, exact)):
                    return _failure(exact, finding, model)
        except ProofStopped as stop:
            open_reason, doubt = stop.failure.reason, None
        if budget.is_spent:
            open_reason = budget.out_of_time
        elif doubt in ("erasure", "release"):
            return [Check(doubt, None, open_reason, limited=True)]
        elif doubt == "verdict":
            return [_open(_ONE_VERDICT, model), Check("release", None, open_reason, limited=True)]
        return [_open(open_reason, model)]

    def _searches(self, model: str, watched: Sequence[Claim]) -> Iterator[StateSearch]:
        """Each gives a sound pass. A later one follows more, and so finds fewer false failures."""
        circuit, stepper = self.circuit, self._stepper
        owed, controller = circuit.environment.obligations, circuit.environment.controller
        needs_phases = watched or circuit.verdict_shares
        checker = ObligationChecker(stepper, owed, watched) if owed and needs_phases else None
        steering = set(circuit.steering_flops())
        first = {*(steering if controller is None else controller), circuit.verdict}
        first = first.intersection(circuit.next_of)
        handshake = first.union(circuit.handshake_flops())
        choices = [(first, True)] * (0 < len(first) < len(handshake))
        for followed, joins in (*choices, (handshake, True), (handshake | steering, False)):
            nets = sorted(net for net in circuit.next_of if net in followed)
            yield StateSearch(stepper, checker, model, nets, joins)

    def _why_open(self, path: FailurePath) -> str:
        failure = path.stop.failure
        if failure.kind == "undecided" and path.stop.claim == "limit":
            return failure.reason
        text = describe(self.circuit, path, PathSimulation(self._stepper, path).is_real())
        text = text[0].lower() + text[1:]
        if failure.kind == "undecided":
            return f"{failure.reason} ({text})"
        return f"the proof cannot rule this out, and no simulated run showed it: {text}"


def _open(reason: str, model: str) -> Check:
    return Check("probing", None, reason, model, 0, limited=True)


def _failure(path: FailurePath, finding: Finding, model: str) -> list[Check]:
    claim, reached = path.stop.claim, "in a cycle that a simulated run reaches"
    if path.stop.failure.kind == "leak":
        argument = f"a {claim} leak, confirmed by a simulated run"
        return [
            Check("probing", False, argument, model, 0, _finding=finding),
            Check("uniform", None, "the search stopped at the leak"),
        ]
    if claim in ("erasure", "release"):
        return [Check(claim, False, reached, _finding=finding)]
    if claim == "verdict":
        return [_open(_ONE_VERDICT, model), Check("release", False, reached, _finding=finding)]
    return [
        _open("the proof needs a uniformly masked state", model),
        Check("uniform", False, f"an exact count, {reached}", _finding=finding),
    ]
