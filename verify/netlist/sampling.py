"""When the statistical test runs, and on what: alone, or where the exact methods stop."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.run import RunSetup
from sharesmith._verify.explain.findings import Check
from sharesmith._verify.netlist.scenarios import (
    MAX_DEFAULT_CYCLES,
    DrivenNetlist,
    mode_label,
    steady_modes,
)
from sharesmith._verify.sampled.probing.batches import RUNS_PER_TILE
from sharesmith._verify.sampled.probing.runs import run_of_roles
from sharesmith._verify.sampled.probing.sample import EFFORT, FALSE_ALARM, MAX_ORDER, sample_run
from sharesmith._verify.sequential import timing
from sharesmith._verify.sequential.unroll import SomeHeld, holds_needless_masks
from sharesmith._verify.session import Session

_GLANCE = 1 << 30
"""The effort where nobody asked for a sample or wrote a set-up: a few seconds."""
_PLAIN_LEAK_WIRES, _PLAIN_LEAK_SECONDS = 100_000, 60


@dataclass(frozen=True)
class SampledRun:
    """`label` says how it is driven. `cleared` has, by cycle, the nets whose probe is proved."""

    netlist: Netlist
    run: RunSetup
    label: str = ""
    has_transitions: bool = True
    cleared: Mapping[int, Collection[int]] | None = None

    def model_under(self, asked: str) -> str:
        return "glitch" if asked == "transition" and not self.has_transitions else asked


def as_sentences(first: str, *rest: str) -> str:
    """Join arguments. The first goes on from the check's name, so it keeps its case."""
    return ". ".join([first, *(text[0].upper() + text[1:] for text in rest)])


def takes_over(session: Session, exact: Check) -> bool:
    is_open = exact.holds is None and exact.name == "probing" and session.notion == "probing"
    has_means = session.order <= MAX_ORDER and not session.budget.is_spent
    return is_open and has_means and not session.silver


def take_over(session: Session, runs: Callable[[], Iterable[SampledRun]]) -> None:
    """Add a sample to the session's check of probing, if that is still open."""
    for position, check in enumerate(session.checks):
        if takes_over(session, check):
            session.checks[position] = sampled(session, list(runs()), check)


def plain_leak(session: Session, netlist: Netlist, run: RunSetup) -> Check | None:
    """Look at a long run with the smallest sample: the exact methods can take minutes to fail."""
    if netlist.nets * run.cycles <= _PLAIN_LEAK_WIRES:
        return None
    budget = session.next_budget().half(_PLAIN_LEAK_SECONDS, "raise --timeout")
    check = sample_run(netlist, run, session.model, 1, RUNS_PER_TILE, budget, session.progress)
    if check.holds is not False:
        return None
    session.scope.append(_leak_scope(netlist, run))
    return check


def sampled(
    session: Session, runs: Sequence[SampledRun], exact: Check | None = None, has_file: bool = False
) -> Check:
    """Sample each run, until one leaks. What the `exact` methods left open stays open otherwise."""
    effort, checks = EFFORT if has_file or not exact else _GLANCE, []
    for each in runs:
        model = each.model_under(session.model)
        check = sample_run(
            each.netlist,
            each.run,
            model,
            session.order,
            session.simulations,
            session.next_budget(),
            session.progress,
            each.cleared,
            effort=effort // len(runs),
            false_alarm=FALSE_ALARM / len(runs),
        )
        label = each.label + ", without transitions" * (model != session.model)
        argument = f"{label}, {check.argument}" if label else check.argument
        checks.append(replace(check, argument=argument, model=session.model))
        if check.holds is False:
            session.scope.append(_leak_scope(each.netlist, each.run))
            return replace(checks[-1], highest_order=exact.highest_order if exact else 0)
    is_complete = not any(check.limited for check in checks)
    has_sample = any(check.found_no_leak for check in checks)
    if has_sample:
        session.scope.append(_scope(runs))
    # Without a sample, each run gives much the same excuse.
    told = ([exact] if exact else []) + checks[: None if has_sample else 1]
    return replace(
        exact or checks[0],
        argument=as_sentences(*(check.argument for check in told)),
        limited=bool(exact) or not is_complete,
        evidence="sample" if has_sample else "proof",
    )


def _leak_scope(netlist: Netlist, run: RunSetup) -> str:
    return f"The leak is from a sample of runs that end in cycle {run.cycles // netlist.steps - 1}."


def _scope(runs: Sequence[SampledRun]) -> str:
    first = min(min(each.run.probed_cycles, default=0) for each in runs)
    last = max(max(each.run.probed_cycles, default=0) for each in runs)
    netlist = runs[0].netlist
    is_open = any(flip_flop.initial is None for flip_flop in netlist.flip_flops)
    return (
        f"The sample has probes from cycle {netlist.moment(first)} to {netlist.moment(last)}"
        + ", and its flip-flops start at 0 unless they have an initial value" * is_open
        + ". It can miss a leak that is smaller than it states, or that needs other secrets or "
        "public inputs than it drew."
    )


def driven_runs(driven: DrivenNetlist, order: int, transitions: bool) -> Iterator[SampledRun]:
    """Drive a netlist in the ways that a proof would cover, and in no others."""
    netlist, roles = driven.netlist, driven.roles
    depth, first = timing.register_depth(netlist), 0
    if depth is None or roles.sequence > 1:
        modes, depth = driven.modes_from_start(), None
        cycles = driven.cycles or roles.sequence + MAX_DEFAULT_CYCLES
    else:
        modes = steady_modes(driven, order, transitions)
        cycles = order * (depth + transitions + 1)
        if all(flip_flop.initial is None for flip_flop in netlist.flip_flops):
            first = depth + transitions
    for mode in modes:
        is_excused = holds_needless_masks(roles, mode)
        run = run_of_roles(netlist, roles, mode, range(first, cycles))
        yield SampledRun(netlist, run, mode_label(mode), not is_excused)
        is_whole = mode != "fresh" and not isinstance(mode, SomeHeld) and not is_excused
        is_replaced = transitions and is_whole and not driven.inputs
        if depth is not None and is_replaced and timing.pipeline_cycles(netlist, roles) is None:
            probed = range(depth + 1, (order + 1) * (depth + 1))
            run = run_of_roles(netlist, roles, mode, probed, period=depth + 1)
            yield SampledRun(netlist, run, f"as one operation follows another, {mode_label(mode)}")
