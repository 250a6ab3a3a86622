"""First-order probing security of a whole cipher core, in every cycle, from its netlist alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.budget import Budget
from sharesmith._verify.core.duties import Duties
from sharesmith._verify.core.findings import confirm, describe
from sharesmith._verify.core.netlist import CoreNetlist, CorePorts
from sharesmith._verify.core.run import Runs
from sharesmith._verify.core.search import Search, Trail
from sharesmith._verify.core.states import Stopped, Where
from sharesmith._verify.core.steps import Steps
from sharesmith._verify.exact.uniform_state import Engine
from sharesmith._verify.explain.findings import Check, Finding

TOKEN_PREFIX = "at_"
ASIDE_SECONDS = 120
_UNFINISHED = "the search did not finish"
_PROVED = {
    "probing": "proof for every wire of the core in every cycle",
    "uniform": "proof for every state of the core, and every output that it sends",
    "erasure": "proof that no flip-flop depends on a secret or a mask from a reset, or an "
    "operation's end, until the next operation",
    "release": "proof that a decryption unmasks at most one bit, and that the outputs carry no "
    "data until that bit is 1, and nothing at all if it is 0",
}


class CoreProver:
    """One core. Its proofs in both models share their steps."""

    def __init__(
        self, netlist: Netlist, ports: CorePorts, budget: Budget, progress: Progress
    ) -> None:
        self.core = CoreNetlist(netlist, ports)
        self._steps = Steps(self.core, Engine(budget))
        self._progress = progress

    def check_control(self) -> Check:
        """This must hold before `prove` is asked."""
        core, verdict = self.core, self.core.ports.verdict
        if verdict is not None and not core.verdict_shares:
            reason = f"{core.name(verdict)} must take the XOR of flip-flops that hold shares alone."
        elif names := core.tainted_outputs():
            reason = f"A path leads from a share or the seed to {', '.join(names)}."
        else:
            argument = "proof that no share or seed bit reaches a public output"
            but = "" if verdict is None else f", but through {core.name(verdict)}"
            return Check("control", True, argument + but)
        return Check("control", False, "paths traced", _finding=Finding(reason))

    def prove(self, model: str) -> tuple[Check, ...]:
        """Decide probing security in the model `glitch` or `transition`, and uniformity.

        The checks of the core's duties follow. One that does not hold is left out of a new search.
        """
        ports = self.core.ports
        duties: list[Where] = []
        if ports.erases:
            duties.append("erasure")
        if ports.verdict is not None:
            duties.append("release")
        failed: dict[str, Check] = {}
        while True:
            found = self._search(model, Duties(self._steps, set(duties).difference(failed)))
            if "probing" in found:
                unfinished = {duty: Check(duty, None, _UNFINISHED) for duty in duties}
                checks = unfinished | found | failed
                return tuple(checks[name] for name in ("probing", "uniform", *duties))
            failed |= found

    def _search(self, model: str, duties: Duties) -> dict[str, Check]:
        open_reason, doubt = "", None
        try:
            for tracked, joins in self._precisions():
                search = Search(self._steps, duties, tracked, model == "transition", joins)
                trail = search.run(self._progress)
                if trail is None:
                    argument = f"{_PROVED['probing']}, by induction over {search.summary}"
                    others = (Check(n, True, _PROVED[n]) for n in ("uniform", *duties.watched))
                    return _by_name(Check("probing", True, argument, model, 1), *others)
                # A later search follows more, so its doubt says more, unless it is only a limit.
                if doubt is None or trail.stop.where != "limit":
                    open_reason, doubt = self._why_open(trail), trail.stop.where
                if self._steps.engine.budget.is_spent or (trail.stop.where == "limit" and tracked):
                    break
                exact = search.replay(trail) if joins else trail
                is_fault = exact and exact.stop.fault.kind != "undecided"
                if exact and is_fault and (finding := confirm(self._steps, exact)):
                    return _failure(exact, finding, model)
        except Stopped as stop:
            open_reason, doubt = stop.fault.reason, None
        if self._steps.engine.budget.is_spent:
            open_reason = self._steps.engine.budget.out_of_time
        elif doubt in ("erasure", "release"):
            return _by_name(Check(doubt, None, open_reason, limited=True))
        elif doubt == "verdict":
            return _without_one_verdict(Check("release", None, open_reason, limited=True), model)
        return _by_name(
            Check("probing", None, open_reason, model, 0, limited=True),
            Check("uniform", None, _UNFINISHED),
        )

    def prove_aside(self, model: str) -> Check:
        """Decide probing security in a model that is not claimed, and leave time for what is."""
        engine, whole = self._steps.engine, self._steps.engine.budget
        seconds = min(ASIDE_SECONDS, (whole.seconds_left or math.inf) / 2)
        engine.budget = whole.capped(float(f"{seconds:.3g}"), f"ask with --model {model}")
        try:
            return self.prove(model)[0]
        finally:
            engine.budget = whole

    def _precisions(self) -> Iterator[tuple[list[int], bool]]:
        """Each gives a sound pass. A later one follows more, and so finds fewer false faults."""
        core = self.core
        tokens = [
            net for net in core.next_of if _is_token(core.name(net)) or net == core.ports.verdict
        ]
        handshake = sorted({*tokens, *core.handshake_flops()})
        if tokens and len(tokens) < len(handshake):
            yield tokens, True
        yield handshake, True
        yield sorted({*handshake, *core.steering_flops()}), False

    def _why_open(self, trail: Trail) -> str:
        fault = trail.stop.fault
        if fault.kind == "undecided" and trail.stop.where == "limit":
            return fault.reason
        text = describe(self.core, trail, Runs(self._steps, trail).is_real())
        text = text[0].lower() + text[1:]
        if fault.kind == "undecided":
            return f"{fault.reason} ({text})"
        return f"a fault could be neither ruled out nor shown by a run: {text}"


def _is_token(name: str) -> bool:
    return name.rpartition(".")[2].startswith(TOKEN_PREFIX)


def _by_name(*checks: Check) -> dict[str, Check]:
    return {check.name: check for check in checks}


def _without_one_verdict(release: Check, model: str) -> dict[str, Check]:
    return _by_name(
        Check("probing", None, "the proof allows one verdict alone", model, 0, limited=True),
        Check("uniform", None, _UNFINISHED),
        release,
    )


def _failure(trail: Trail, finding: Finding, model: str) -> dict[str, Check]:
    where, reached = trail.stop.where, "in a cycle that a run reaches"
    if trail.stop.fault.kind == "leak":
        argument = f"a {where} leak, confirmed by a simulated run"
        return _by_name(
            Check("probing", False, argument, model, 0, _finding=finding),
            Check("uniform", None, "the search stopped at the leak"),
        )
    if where in ("erasure", "release"):
        return _by_name(Check(where, False, reached, _finding=finding))
    if where == "verdict":
        return _without_one_verdict(Check("release", False, reached, _finding=finding), model)
    return _by_name(
        Check("probing", None, "the proof needs uniform states", model, 0, limited=True),
        Check("uniform", False, f"an exact count, {reached}", _finding=finding),
    )
