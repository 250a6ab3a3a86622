"""How data moves through the registers of a netlist: as a pipeline, or with feedback."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import (
    connections,
    operands_of,
    reached,
    readers_of,
    spread_over_time,
)
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.netlist.roles import Roles


def register_depth(netlist: Netlist) -> int | None:
    """Return the most registers on any path, or None if there is feedback."""
    readers = defaultdict(list)
    waiting, depth = [0] * netlist.nets, [0] * netlist.nets
    for net, reader, delay in connections(netlist):
        readers[net].append((reader, delay))
        waiting[reader] += 1
    ready = [net for net in range(netlist.nets) if not waiting[net]]
    for net in ready:
        for reader, delay in readers[net]:
            depth[reader] = max(depth[reader], depth[net] + delay)
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return max(depth, default=0) if len(ready) == netlist.nets else None


def depends_on_history(netlist: Netlist, roles: Roles) -> bool:
    """Say whether one window of time may not stand for all the others."""
    return register_depth(netlist) is None or roles.sequence > 1


def registers_behind(netlist: Netlist, groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """For each group of nets, list by position the flip-flops that can reach it, at any time."""
    sources = operands_of(netlist)
    reaches = [0] * netlist.nets
    for index, group in enumerate(groups):
        for net in group:
            reaches[net] |= 1 << index
    pending = deque(net for group in groups for net in group)
    while pending:
        reader = pending.popleft()
        for net in sources.get(reader, ()):
            if reaches[reader] & ~reaches[net]:
                reaches[net] |= reaches[reader]
                pending.append(net)
    behind: list[list[int]] = [[] for _ in groups]
    for position, flip_flop in enumerate(netlist.flip_flops):
        for index in set_bits(reaches[flip_flop.q]):
            behind[index].append(position)
    return behind


def pipeline_cycles(
    netlist: Netlist, roles: Roles, latency: int | None = None
) -> dict[int, int] | None:
    """Give each net that shares or masks reach the cycle in which it serves one evaluation.

    Return None if there is no such schedule: some gate then mixes two evaluations. With `latency`,
    all secrets must also enter together, and the outputs leave that many cycles later.
    """
    data = data_nets(netlist, roles)
    outputs = [net for shares in roles.outputs for net in shares if net in data]
    groups = [*map(list, roles.secrets), outputs]
    links = [*connections(netlist), *((group[0], net, 0) for group in groups for net in group)]
    if latency is not None:
        first = roles.secrets[0][0]
        links += [(first, shares[0], 0) for shares in roles.secrets]
        links += [(first, net, latency) for net in outputs]
    neighbours = defaultdict(list)
    for earlier, later, delay in links:
        if earlier in data:
            neighbours[earlier].append((later, delay))
            neighbours[later].append((earlier, -delay))

    cycles: dict[int, int] = {}
    for root in sorted(data):
        if root in cycles:
            continue
        part, pending = {root: 0}, [root]
        while pending:
            net = pending.pop()
            for other, delay in neighbours[net]:
                if other not in part:
                    part[other] = part[net] + delay
                    pending.append(other)
                elif part[other] != part[net] + delay:
                    return None
        start = min(part.values())
        cycles.update({net: cycle - start for net, cycle in part.items()})
    return cycles


def spreading_cycles(netlist: Netlist) -> int:
    """Count the cycles until each input and register has reached all the registers it ever will."""
    inputs = [n for port in netlist.ports.values() if port.direction == "input" for n in port.nets]
    reach = [0] * netlist.nets
    for index, net in enumerate([*inputs, *(flip_flop.q for flip_flop in netlist.flip_flops)]):
        reach[net] = 1 << index
    return spread_over_time(netlist, reach)


def data_nets(netlist: Netlist, roles: Roles) -> set[int]:
    """Return the nets that a share or a mask can reach, at any time."""
    return reached(roles.data, readers_of(netlist))
