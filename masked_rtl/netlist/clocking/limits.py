"""Where a rewritten clocking is exact, and what a verdict on it assumes."""

from __future__ import annotations

from collections.abc import Iterable

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import LATCH, Netlist
from sharesmith._masked_rtl.netlist.graph import reached, readers_of

_REGISTER = "Assign it on every path, or make it a clocked register."


def require_plain_clocking(netlist: Netlist) -> Netlist:
    """For a design that is mapped, timed or built: one edge, and latches only in clock gates."""
    if latches := _latches(netlist):
        raise _error(netlist, latches[0], f"is a latch. {_REGISTER}")
    refuse_late_edges(netlist)
    if netlist.steps > 1:
        raise InputError(
            f"{netlist.source}: {netlist.top} has registers on both edges of its clock. Use one "
            "edge here; verify takes both, if you give it the source files."
        )
    return netlist


def require_public_latches(netlist: Netlist, data: Iterable[int]) -> None:
    """A latch stops glitches only while it is shut, which a cone of gates cannot express."""
    latches = _latches(netlist)
    nested = [gate.enable for gate in netlist.clock_gates if gate.has_gated_latch]
    masked = reached(data, readers_of(netlist)) if latches or nested else ()
    for net in nested:
        if net in masked:
            raise _error(
                netlist,
                net,
                "is a nested clock gate whose latch is on a gated clock, and shares or masks can "
                "reach its enables. That cannot be modelled. Open the latch with the free clock.",
            )
    for net in latches:
        if net in masked:
            raise _error(
                netlist,
                net,
                "is a latch that shares or masks can reach, and only latches in public control "
                f"can be modelled. {_REGISTER}",
            )


def refuse_late_edges(netlist: Netlist) -> None:
    for net in netlist.late_enables:
        raise _error(
            netlist,
            net,
            "can open a clock gate in mid-pulse. The gated clock then has a late edge, which races "
            "with the data. Pass it through a latch that is open only while the gate is shut. "
            "Under a configuration of PROLEAD, that edge is left out, as PROLEAD does.",
        )


def clocking_scope(netlist: Netlist) -> list[str]:
    """Return the sentences that a verdict needs."""
    scope = []
    if netlist.steps > 1:
        scope.append(
            "Each half of a cycle is probed on its own, and a transition joins two successive "
            "halves. The inputs change as a cycle begins."
        )
    if netlist.clock_gates:
        scope.append("The enable of each clock gate is taken to settle before the gate opens.")
    if netlist.late_enables:
        scope.append(
            f"{_listed(netlist, netlist.late_enables)} can open a clock gate in mid-pulse. As in "
            "PROLEAD, the late edge that this gives the real circuit is NOT covered."
        )
    if latches := _latches(netlist):
        scope.append(
            f"The latches of the public control ({_listed(netlist, latches)}) keep settled values. "
            "A glitch that opens one is NOT covered."
        )
    return scope


def _latches(netlist: Netlist) -> list[int]:
    return [cell.output for cell in netlist.cells if cell.kind == LATCH]


def _listed(netlist: Netlist, nets: Iterable[int]) -> str:
    names = [netlist.names.get(net, "a wire") for net in nets]
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _error(netlist: Netlist, net: int, message: str) -> InputError:
    place = netlist.sources.get(net, netlist.source)
    return InputError(f"{place}: {netlist.names.get(net, 'a wire')} {message}")
