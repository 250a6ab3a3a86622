"""The ways in which some sharings stay while the others are new, as a key does under its data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from itertools import combinations

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sequential.unroll import InputMode, SomeHeld

MAX_GROUPS = 4
_MAX_LONE_BITS = 2
"""The two operands of a gadget often lie in one port. A wider port is taken as one word."""


def some_held(netlist: Netlist, roles: Roles, working: Collection[InputMode]) -> list[InputMode]:
    """Hold each choice of groups. Past the limit, hold the first few alone, and all but them."""
    if roles.is_renewed or "held" not in working:
        return []
    groups = _groups(netlist, roles)
    if len(groups) <= MAX_GROUPS:
        choices = [c for size in range(1, len(groups)) for c in combinations(groups, size)]
    else:
        widest = sorted(groups, key=lambda name: -len(groups[name]))[:MAX_GROUPS]
        choices = [(name,) for name in widest]
        choices += [tuple(other for other in groups if other != name) for name in widest]
    return [
        SomeHeld(frozenset(shares for name in names for shares in groups[name]), ", ".join(names))
        for names in choices
    ]


def some_held_scope(netlist: Netlist, roles: Roles, modes: Collection[InputMode]) -> str:
    """Say which of these choices `modes` has, and which are left out."""
    if len(roles.secrets) == 1:
        return ""
    tried = [mode for mode in modes if isinstance(mode, SomeHeld)]
    if not tried:
        return " Some sharings held while others are new are NOT covered." * (not roles.is_renewed)
    groups = _groups(netlist, roles)
    if len(groups) > MAX_GROUPS:
        alone = ", ".join(mode.names for mode in tried[:MAX_GROUPS])
        return (
            f" With new masks, each of {alone} may be the only sharing that stays, or the only one "
            f"that is new. With over {MAX_GROUPS} ports, other choices are NOT covered."
        )
    return f" With new masks, any of {', '.join(groups)} may stay while the others are new." + (
        " Bits of one port that change at different times are NOT covered."
        * (len(groups) < len(roles.secrets))
    )


def _groups(netlist: Netlist, roles: Roles) -> dict[str, list[tuple[int, ...]]]:
    """Name the sharings that change together: each bit if they are few, else those of a port."""
    ports = [port for port in netlist.ports.values() if port.direction == "input"]
    is_few = len(roles.secrets) <= _MAX_LONE_BITS
    names = {
        net: netlist.names.get(net, f"{port.name}[{at}]") if is_few else port.name
        for port in ports
        for at, net in enumerate(port.nets)
    }
    groups = defaultdict(list)
    for shares in roles.secrets:
        groups["^".join(dict.fromkeys(names[net] for net in shares))].append(shares)
    return groups
