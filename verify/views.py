"""Which circuits stand for a netlist: one for each way of driving it that could leak."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._verify.circuit import Circuit
from sharesmith._verify.roles import Roles, sbox_roles
from sharesmith._verify.timing import pipeline_cycles, register_depth, spreading_cycles
from sharesmith._verify.unroll import Inputs, Run, unroll

MAX_DEFAULT_CYCLES = 64
_FIRST_SEARCH_CYCLES = 4
_MAX_SEARCH_WIRES = 100_000
_TIMELESS = (
    "--inputs static has no time, so it cannot take transitions, feedback or a sequence of "
    "public values. Use --inputs held or --inputs fresh."
)
_MEANINGS = {
    "fresh": "a new sharing and new masks in every cycle",
    "held": "the sharing held and new masks in every cycle",
    "static": "all inputs held, masks too, as SILVER reads a circuit",
}


@dataclass(frozen=True)
class View:
    """A circuit to decide. `label` says how it is driven, if there is more than one way.

    In a view of `one_evaluation`, transitions add nothing to glitches: the cycle before belongs to
    another evaluation, with its own sharing and masks, of which the probes see just as many wires.
    """

    circuit: Circuit
    label: str = ""
    one_evaluation: bool = False
    probing_only: bool = False
    cycles: int | None = None


@dataclass(frozen=True)
class Plan:
    """A notion holds if it does in each view, and there is no `shortfall` in what they cover.

    The views of a `search` are ever longer runs. They can show a leak, and never prove.
    """

    views: tuple[View, ...]
    scope: str
    public: tuple[str, ...] = ()
    cycles: int | None = None
    shortfall: str = ""
    search: bool = False


def plan_views(
    netlist: Netlist,
    roles: Roles,
    *,
    order: int = 1,
    transitions: bool = False,
    inputs: Inputs | None = None,
    cycles: int | None = None,
    probing_only: bool = True,
) -> Plan:
    """Unroll a netlist far enough for `order` probes. By default, try each kind of `inputs`."""
    depth = register_depth(netlist)
    if depth is None or _sequence(roles) > 1:
        return _bounded(netlist, roles, transitions, timed_modes(inputs), cycles, probing_only)
    if inputs == "static" and transitions:
        raise InputError(_TIMELESS)
    if cycles is not None:
        raise InputError(
            f"--cycles has no effect: {netlist.top} has no feedback, so every cycle is covered. "
            "Leave it out."
        )
    schedule = pipeline_cycles(netlist, roles)
    modes = [inputs] if inputs else _default_modes(netlist, roles, schedule, order, transitions)
    # Probes that lie further apart than a span share no register's past, however far it is.
    length = order * (depth + transitions + 1)
    views = []
    for mode in modes:
        is_single = mode == "fresh" and schedule is not None
        # With fresh inputs, probes that share nothing at all need no trying together.
        run = Run(length - (order - 1) * (mode == "fresh"), mode, transitions=transitions)
        if is_single and schedule:
            # Public inputs may pass through registers before they meet the data.
            only = {net: depth + cycle for net, cycle in schedule.items()}
            run = Run(max(only.values()) + 1, only=only)
        label = _label(mode) if len(modes) > 1 else ""
        views.append(View(unroll(netlist, roles, run), label, is_single, mode != modes[0]))
    scope = f"It covers every cycle once the registers have filled, {_ways(modes)}."
    if inputs != "static" and any(f.initial is not None for f in netlist.flip_flops):
        for mode in (mode for mode in modes if mode != "static"):
            circuit = unroll(netlist, roles, Run(length, mode, True, transitions))
            views.append(View(circuit, f"from the initial state, {_label(mode)}", False, True))
        scope += " The cycles from the initial state on are covered too."
    return Plan(tuple(views), scope, tuple(roles.public))


def _default_modes(
    netlist: Netlist, roles: Roles, schedule: object, order: int, transitions: bool
) -> list[Inputs]:
    if schedule is None:
        return ["static", "held", "fresh"]
    # In one cycle, a wire of a pipeline cannot tell a held sharing from a fresh one. Over two it
    # can, if a select changes between them. The S-box ports promise a new sharing in each cycle.
    is_steered = any(values == (None,) for values in roles.public.values())
    is_sbox = sbox_roles(netlist).keys() == netlist.ports.keys()
    if transitions and roles.random and not is_sbox:
        return ["fresh", "held"]
    return ["fresh", "held"] if is_steered and (transitions or order > 1) else ["fresh"]


def depends_on_history(netlist: Netlist, roles: Roles) -> bool:
    """Say whether one window of time may not stand for all the others."""
    return register_depth(netlist) is None or _sequence(roles) > 1


def timed_modes(inputs: Inputs | None) -> list[Inputs]:
    if inputs == "static":
        raise InputError(_TIMELESS)
    return [inputs] if inputs else ["held", "fresh"]


def plan_all_time(netlist: Netlist, roles: Roles, modes: list[Inputs]) -> Plan:
    """Say what an argument for all time covers. It leaves no view to decide."""
    scope = f"It covers every cycle, from a public initial state, {_ways(modes)}."
    return Plan((), scope, _public_from_start(netlist, roles))


def _bounded(
    netlist: Netlist,
    roles: Roles,
    transitions: bool,
    modes: list[Inputs],
    cycles: int | None,
    probing_only: bool,
) -> Plan:
    fewest = max(_sequence(roles), 1 + transitions)
    if cycles is None and probing_only:
        lengths = [max(fewest, _FIRST_SEARCH_CYCLES)]
        while 2 * lengths[-1] <= min(
            fewest + MAX_DEFAULT_CYCLES, _MAX_SEARCH_WIRES // netlist.nets
        ):
            lengths.append(2 * lengths[-1])
    elif cycles is None:
        # The outputs are those of the last cycle, so the data needs time to get there.
        lengths = [fewest + min(2 * spreading_cycles(netlist) + 2, MAX_DEFAULT_CYCLES)]
    elif cycles < fewest:
        raise InputError(
            f"--cycles {cycles} is too few for a transition or for the values of --public. "
            f"Give at least {fewest}."
        )
    else:
        lengths = [cycles]
    views = tuple(
        View(unroll(netlist, roles, Run(n, mode, True, transitions)), _label(mode), cycles=n)
        for n in lengths
        for mode in modes
    )
    scope = (
        f"The check is bounded: it covers at most the first {lengths[-1]} cycles (--cycles), "
        f"from a public initial state, {_ways(modes)}. The outputs are those of the last cycle."
    )
    public = _public_from_start(netlist, roles)
    return Plan(views, scope, public, lengths[-1], search=cycles is None)


def _sequence(roles: Roles) -> int:
    return max(map(len, roles.public.values()), default=1)


def _public_from_start(netlist: Netlist, roles: Roles) -> tuple[str, ...]:
    is_open = any(flip_flop.initial is None for flip_flop in netlist.flip_flops)
    return (*roles.public, *["the initial state"] * is_open)


def _label(mode: Inputs) -> str:
    return f"with {_MEANINGS[mode]} (--inputs {mode})"


def _ways(modes: list[Inputs]) -> str:
    return "; and ".join(f"with {_MEANINGS[mode]}" for mode in modes)
