"""Which circuits stand for a netlist: one for each way of driving it that could leak."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._verify.circuit import Circuit
from sharesmith._verify.roles import Roles, sbox_roles
from sharesmith._verify.timing import (
    control_state_bits,
    pipeline_cycles,
    register_depth,
    spreading_cycles,
)
from sharesmith._verify.unroll import Inputs, Run, unroll

MAX_DEFAULT_CYCLES = 48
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


@dataclass(frozen=True)
class Plan:
    """A notion holds if it does in each view, and there is no `shortfall` in what they cover."""

    views: tuple[View, ...]
    scope: str
    public: tuple[str, ...] = ()
    cycles: int | None = None
    shortfall: str = ""


def plan_views(
    netlist: Netlist,
    roles: Roles,
    *,
    order: int = 1,
    transitions: bool = False,
    inputs: Inputs | None = None,
    cycles: int | None = None,
) -> Plan:
    """Unroll a netlist far enough for `order` probes. By default, try each kind of `inputs`."""
    depth = register_depth(netlist)
    longest = max(map(len, roles.public.values()), default=1)
    if inputs == "static" and (transitions or depth is None or longest > 1):
        raise InputError(
            "--inputs static has no time, so it cannot take transitions, feedback or a sequence of "
            "public values. Use --inputs held or --inputs fresh."
        )
    if depth is None or longest > 1:
        return _bounded(netlist, roles, transitions, inputs, cycles, longest)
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


def _bounded(
    netlist: Netlist,
    roles: Roles,
    transitions: bool,
    inputs: Inputs | None,
    cycles: int | None,
    sequence: int,
) -> Plan:
    shortfall = ""
    if cycles is None:
        # Time for the control to go through its states, and for data to go round its loops.
        state_bits = control_state_bits(netlist, roles)
        data_cycles = 2 * spreading_cycles(netlist) + sequence + 1
        cycles = data_cycles + (1 << state_bits)
        if cycles > MAX_DEFAULT_CYCLES:
            cycles = min(data_cycles, MAX_DEFAULT_CYCLES)
            shortfall = (
                f"no leak in the first {cycles} cycles, but that is too few for its loops and its "
                f"{state_bits} bits of control state; give --cycles, as many as an operation takes"
            )
    elif cycles < max(sequence, 1 + transitions):
        raise InputError(
            f"--cycles {cycles} is too few for a transition or for the values of --public. "
            f"Give at least {max(sequence, 1 + transitions)}."
        )
    modes: list[Inputs] = [inputs] if inputs else ["held", "fresh"]
    views = tuple(
        View(unroll(netlist, roles, Run(cycles, mode, True, transitions)), _label(mode))
        for mode in modes
    )
    public = tuple(roles.public)
    if any(flip_flop.initial is None for flip_flop in netlist.flip_flops):
        public += ("the initial state",)
    scope = (
        f"The check is bounded: it covers the first {cycles} cycles and no later one (--cycles), "
        f"from a public initial state, {_ways(modes)}. The outputs are those of the last cycle."
    )
    return Plan(views, scope, public, cycles, shortfall)


def _label(mode: Inputs) -> str:
    return f"with {_MEANINGS[mode]} (--inputs {mode})"


def _ways(modes: list[Inputs]) -> str:
    return "; and ".join(f"with {_MEANINGS[mode]}" for mode in modes)
