"""Which circuits stand for a netlist: one for each way of driving it that could leak."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.netlist.held_sharings import some_held, some_held_scope
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sequential import timing
from sharesmith._verify.sequential.datapath import out_of_reset
from sharesmith._verify.sequential.unroll import (
    INPUTS,
    InputMode,
    Inputs,
    SomeHeld,
    Unrolling,
    holds_needless_masks,
    meaning,
    unroll,
    unroll_from_start,
)

MAX_DEFAULT_CYCLES = 64
_FIRST_SEARCH_CYCLES = 4
_MAX_SEARCH_WIRES = 100_000
_FROM_START = "starting from a state that holds no secret"
_RENEWED = (
    " The ports ask for these inputs, so a sharing that is held while the masks change is NOT "
    "covered (--inputs held checks it)."
)


@dataclass(frozen=True)
class Scenario:
    """A circuit to decide. `label` says how it is driven, if there is more than one way.

    In a scenario of `one_evaluation`, transitions add nothing to glitches. The cycle before belongs
    to another evaluation, with its own sharing and masks, of which the probes see as many wires.
    """

    circuit: Circuit
    label: str = ""
    one_evaluation: bool = False
    probing_only: bool = False
    cycles: int | None = None


@dataclass(frozen=True)
class Coverage:
    """A notion holds if it does in each scenario, and there is no `shortfall` in what they cover.

    The scenarios of a `search` are ever longer runs. They can show a leak, and never prove.
    """

    scenarios: tuple[Scenario, ...]
    scope: str
    public: tuple[str, ...] = ()
    cycles: int | None = None
    shortfall: str = ""
    search: bool = False


@dataclass(frozen=True)
class DrivenNetlist:
    """A netlist, driven as `inputs` says, or else in each of the `working` modes.

    With `cycles`, only so many from the start are claimed.
    """

    netlist: Netlist
    roles: Roles
    inputs: Inputs | None = None
    cycles: int | None = None
    working: Collection[InputMode] = INPUTS

    def modes_from_start(self) -> list[InputMode]:
        if self.inputs:
            return [self.inputs]
        roles, working = self.roles, self.working
        modes = _distinct(roles, ("held", "fresh", "static", "mixed"), {*working, "fresh"})
        return modes + some_held(self.netlist, roles, working)


def unrolled_coverage(
    driven: DrivenNetlist, *, order: int = 1, transitions: bool = False, probing_only: bool = True
) -> Coverage:
    """Unroll a netlist far enough for `order` probes.

    Fresh inputs count even if they do not work: what is held is replaced at some time.
    """
    netlist, roles, inputs = driven.netlist, driven.roles, driven.inputs
    require_cycles(driven, transitions)
    depth = timing.register_depth(netlist)
    if depth is None or roles.sequence > 1:
        return _bounded(driven, transitions, probing_only)
    schedule = timing.pipeline_cycles(netlist, roles)
    modes = steady_modes(driven, order, transitions)
    sees_time = schedule is None or transitions or order > 1
    # Probes that lie further apart than a span share no register's past, however far it is.
    length = order * (depth + transitions + 1)
    scenarios, is_reset = [], False
    for mode in modes:
        is_single = mode == "fresh" and schedule is not None
        # With fresh inputs, probes that share nothing at all need no trying together.
        run = Unrolling(length - (order - 1) * (mode == "fresh"), mode, transitions=transitions)
        if is_single and schedule:
            # Public inputs may pass through registers before they meet the data.
            only = {net: depth + cycle for net, cycle in schedule.items()}
            run = Unrolling(max(only.values()) + 1, only=only)
        label = mode_label(mode) if len(modes) > 1 else ""
        is_excused = transitions and holds_needless_masks(roles, mode)
        if is_excused and (running := out_of_reset(netlist, roles)) != roles:
            # As from the start: one mask cannot hide both a cleared value and the one after it.
            scenarios.append(Scenario(unroll(netlist, running, run), label, probing_only=True))
            run, is_reset = replace(run, transitions=False), True
        scenarios.append(Scenario(unroll(netlist, roles, run), label, is_single, mode != modes[0]))
    scope = f"The check covers every cycle once the registers have filled, {_listed_modes(modes)}."
    scope += some_held_scope(netlist, roles, modes) * sees_time
    if transitions and not inputs and schedule is None:
        whole = (m for m in modes if m != "fresh" and not isinstance(m, SomeHeld))
        for mode in (m for m in whole if not holds_needless_masks(roles, m)):
            run = Unrolling((order + 1) * (depth + 1), mode, transitions=True, period=depth + 1)
            label = f"as one operation follows another, each with {meaning(mode)}"
            scenarios.append(Scenario(unroll(netlist, roles, run), label, probing_only=True))
        scope += " That includes the change from one held operation to the next."
    elif not inputs and modes == ["fresh"] and roles.is_renewed and roles.random and depth:
        scope += _RENEWED * (transitions or order > 1)
    if is_started := any(flip_flop.initial is not None for flip_flop in netlist.flip_flops):
        for mode in modes:
            circuit = unroll_from_start(netlist, roles, length, mode, transitions)
            label = f"from the initial state, {mode_label(mode)}"
            scenarios.append(Scenario(circuit, label, probing_only=True))
        scope += " The cycles from the initial state on are covered too."
    if is_started or is_reset:
        scope += _held_masks_scope(roles, modes, transitions)
    return Coverage(tuple(scenarios), scope, tuple(roles.public))


def require_cycles(driven: DrivenNetlist, transitions: bool) -> None:
    """Refuse a bound on the cycles that has no effect, or that leaves nothing to check."""
    if driven.cycles is None:
        return
    if not timing.depends_on_history(driven.netlist, driven.roles):
        raise InputError(
            f"--cycles has no effect: {driven.netlist.top} has no feedback, so every cycle is "
            "covered. Leave it out."
        )
    if driven.cycles < (fewest := max(driven.roles.sequence, 1 + transitions)):
        raise InputError(
            f"--cycles {driven.cycles} is too few for a transition or for the values of --public. "
            f"Give at least {fewest}."
        )


def steady_modes(driven: DrivenNetlist, order: int, transitions: bool) -> list[InputMode]:
    """Choose the input modes for a netlist without feedback."""
    netlist, roles, working = driven.netlist, driven.roles, driven.working
    if driven.inputs:
        return [driven.inputs]
    if timing.pipeline_cycles(netlist, roles) is None:
        modes = _distinct(roles, ("static", "mixed", "held", "fresh"), {*working, "fresh"})
    elif transitions or order > 1:
        modes = _pipeline_modes(netlist, roles)
    else:
        return ["fresh"]
    return modes + some_held(netlist, roles, working)


def _pipeline_modes(netlist: Netlist, roles: Roles) -> list[InputMode]:
    """Choose the modes for probes that see two cycles. A pipeline works in all of them or none.

    In one cycle, a wire cannot tell a held sharing from a fresh one. Over two it can, if something
    else changes between them: a select, a register that leaves its initial value, or a mask.
    """
    data = timing.data_nets(netlist, roles)
    started = {flip_flop.q for flip_flop in netlist.flip_flops if flip_flop.initial is not None}
    is_steered = roles.has_chosen_input or not started <= data
    if roles.is_renewed and roles.random and not is_steered:
        return ["fresh"]
    if is_steered or started:
        return _distinct(roles, ("fresh", "held", "static"), INPUTS)
    return ["fresh", "held"] if roles.random else ["fresh"]


def _distinct(
    roles: Roles, modes: Sequence[InputMode], working: Collection[InputMode]
) -> list[InputMode]:
    """With no masks, `static` is `held`."""
    return [mode for mode in modes if mode in working and (roles.random or mode != "static")]


def all_time_coverage(driven: DrivenNetlist, modes: list[InputMode], transitions: bool) -> Coverage:
    """Say what an argument for all time covers. It leaves no scenario to decide."""
    netlist, roles = driven.netlist, driven.roles
    scope = f"The check covers every cycle, {_FROM_START}, {_listed_modes(modes)}."
    scope += some_held_scope(netlist, roles, modes) + _held_masks_scope(roles, modes, transitions)
    return Coverage((), scope, _public_from_start(netlist, roles))


def _bounded(driven: DrivenNetlist, transitions: bool, probing_only: bool) -> Coverage:
    netlist, roles, cycles = driven.netlist, driven.roles, driven.cycles
    modes = [m for m in driven.modes_from_start() if probing_only or not isinstance(m, SomeHeld)]
    fewest = max(roles.sequence, 1 + transitions)
    if cycles is None and probing_only:
        lengths = [max(fewest, _FIRST_SEARCH_CYCLES)]
        most = min(fewest + MAX_DEFAULT_CYCLES, _MAX_SEARCH_WIRES // netlist.nets)
        while 2 * lengths[-1] <= most:
            lengths.append(2 * lengths[-1])
    elif cycles is None:
        # The outputs are those of the last cycle, so the data needs time to get there.
        lengths = [fewest + min(2 * timing.spreading_cycles(netlist) + 2, MAX_DEFAULT_CYCLES)]
    else:
        lengths = [cycles]
    scenarios = tuple(
        Scenario(
            unroll_from_start(netlist, roles, n, mode, transitions), mode_label(mode), cycles=n
        )
        for n in lengths
        for mode in modes
    )
    coverage = bounded_coverage(driven, modes, lengths[-1], transitions)
    return replace(coverage, scenarios=scenarios, search=cycles is None)


def bounded_coverage(
    driven: DrivenNetlist, modes: list[InputMode], cycles: int, transitions: bool
) -> Coverage:
    """Say what a claim about the first cycles covers."""
    netlist, roles = driven.netlist, driven.roles
    scope = (
        f"The check is bounded: it covers at most the first {cycles} cycles (--cycles), "
        f"{_FROM_START}, {_listed_modes(modes)}. "
        "The outputs are those of the last cycle."
    )
    scope += some_held_scope(netlist, roles, modes) + _held_masks_scope(roles, modes, transitions)
    return Coverage((), scope, _public_from_start(netlist, roles), cycles)


def _public_from_start(netlist: Netlist, roles: Roles) -> tuple[str, ...]:
    is_open = any(flip_flop.initial is None for flip_flop in netlist.flip_flops)
    return (*roles.public, *["the initial state"] * is_open)


def _held_masks_scope(roles: Roles, modes: list[InputMode], transitions: bool) -> str:
    return (
        " The circuit works with new masks in every cycle, so give it those. If the masks are held "
        "from the start or from a reset on, transitions are NOT covered (--inputs static checks "
        "them)."
    ) * (transitions and any(holds_needless_masks(roles, mode) for mode in modes))


def mode_label(mode: InputMode) -> str:
    return f"with {meaning(mode)}" + f" (--inputs {mode})" * (mode in INPUTS)


def _listed_modes(modes: list[InputMode]) -> str:
    return "; and ".join(
        f"with {meaning(mode)}" for mode in modes if not isinstance(mode, SomeHeld)
    )
