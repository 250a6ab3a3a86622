"""First-order probing security of a whole cipher core, in every cycle, from its netlist alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._verify.budget import Budget
from sharesmith._verify.core_findings import confirm, describe
from sharesmith._verify.core_netlist import CoreNetlist, CorePorts
from sharesmith._verify.core_search import Search, Trail
from sharesmith._verify.core_steps import Steps, Stopped
from sharesmith._verify.findings import Check, Finding
from sharesmith._verify.uniform_state import Engine

TOKEN_PREFIX = "at_"
ASIDE_SECONDS = 120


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
        if names := self.core.tainted_outputs():
            reason = f"A path leads from a share or the seed to {', '.join(names)}."
            return Check("control", False, "paths traced", _finding=Finding(reason))
        return Check("control", True, "no share or seed bit reaches a public output")

    def prove(self, model: str) -> tuple[Check, Check]:
        """Decide probing security in the model `glitch` or `transition`, and uniformity."""
        open_reason = ""
        try:
            for tracked, joins in self._precisions():
                search = Search(self._steps, tracked, model == "transition", joins)
                trail = search.run(self._progress)
                if trail is None:
                    argument = f"induction over {search.summary}"
                    return (
                        Check("probing", True, argument, model, 1),
                        Check("uniform", True, "every state, and every output that is sent"),
                    )
                open_reason = open_reason or self._why_open(trail)
                if self._steps.engine.budget.is_spent or (trail.stop.where == "limit" and tracked):
                    break
                exact = search.replay(trail) if joins else trail
                is_fault = exact and exact.stop.fault.kind != "undecided"
                if exact and is_fault and (finding := confirm(self._steps, exact)):
                    return _failure(exact, finding, model)
        except Stopped as stop:
            open_reason = stop.fault.reason
        if self._steps.engine.budget.is_spent:
            open_reason = self._steps.engine.budget.out_of_time
        return (
            Check("probing", None, open_reason, model, 0, limited=True),
            Check("uniform", None, "the search did not finish"),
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
        tokens = [net for net in core.next_of if _is_token(core.name(net))]
        handshake = sorted({*tokens, *core.handshake_flops()})
        if tokens and len(tokens) < len(handshake):
            yield tokens, True
        yield handshake, True
        yield sorted({*handshake, *core.steering_flops()}), False

    def _why_open(self, trail: Trail) -> str:
        fault, text = trail.stop.fault, describe(self.core, trail)
        text = text[0].lower() + text[1:]
        if fault.kind == "undecided":
            return fault.reason if trail.stop.where == "limit" else f"{fault.reason} ({text})"
        return f"a fault could be neither ruled out nor shown by a run: {text}"


def _is_token(name: str) -> bool:
    return name.rpartition(".")[2].startswith(TOKEN_PREFIX)


def _failure(trail: Trail, finding: Finding, model: str) -> tuple[Check, Check]:
    if trail.stop.fault.kind == "leak":
        argument = f"a {trail.stop.where} leak, confirmed by a simulated run"
        return (
            Check("probing", False, argument, model, 0, _finding=finding),
            Check("uniform", None, "the search stopped at the leak"),
        )
    return (
        Check("probing", None, "the proof needs uniform states", model, 0, limited=True),
        Check("uniform", False, "an exact count, in a cycle that a run reaches", _finding=finding),
    )
