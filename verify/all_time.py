"""Arguments that a circuit with feedback is probing secure in every cycle, however late.

Each can only prove. docs/verification.md states them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter

from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._verify.circuit import Circuit
from sharesmith._verify.datapath import Datapath
from sharesmith._verify.induction import state_stays_uniform
from sharesmith._verify.roles import Roles
from sharesmith._verify.symbols import mask_of, members, union
from sharesmith._verify.timing import register_depth
from sharesmith._verify.unroll import MAX_NODES, Inputs, Run, unroll

_MAX_CYCLES = 64
_MAX_UNIONS = 1 << 12


def prove_all_time(
    netlist: Netlist,
    roles: Roles,
    modes: Sequence[Inputs],
    order: int,
    transitions: bool,
    holds: Callable[[Circuit, str], bool],
) -> dict[Inputs, str]:
    """Return the argument for each of `modes` that has one. `holds` decides a notion exactly."""
    if _misses_a_share(netlist, roles, order):
        return dict.fromkeys(modes, "share domains: the probes never reach every share index")

    def passes(part: Netlist, ports: Roles, cycles: int, mode: Inputs) -> bool:
        fits = part.nets * cycles < MAX_NODES
        run = Run(cycles, mode, True, transitions)
        return fits and holds(unroll(part, ports, run), "probing")

    depth = register_depth(netlist)
    if depth is not None:
        cycles = max(map(len, roles.public.values()), default=1) + order * (depth + transitions + 1)
        argument = f"no feedback: {cycles} cycles show all that the public values can do"
        return {mode: argument for mode in modes if passes(netlist, roles, cycles, mode)}

    path = Datapath(netlist, roles)
    cycles = order * (1 + transitions) * _cycles_behind_a_probe(path)
    if 0 < cycles <= _MAX_CYCLES:
        argument = (
            f"feedback only holds values: {cycles} cycles under any control stand for every run"
        )
        return {mode: argument for mode in modes if passes(path.netlist, path.roles, cycles, mode)}
    if order == 1 and "fresh" in modes and state_stays_uniform(path, transitions, holds):
        return {"fresh": "induction: under any control, the state stays a uniform sharing"}
    return {}


def _misses_a_share(netlist: Netlist, roles: Roles, order: int) -> bool:
    """Say whether any `order` wires, over all time, are out of reach of some share index."""
    reach = [0] * netlist.nets
    for sharing in roles.secrets:
        for index, net in enumerate(sharing):
            reach[net] = 1 << index
    while True:
        _spread(netlist, reach)
        grown = [f for f in netlist.flip_flops if reach[f.d] & ~reach[f.q]]
        if not grown:
            break
        for flip_flop in grown:
            reach[flip_flop.q] |= reach[flip_flop.d]
    domains, seen = set(reach), {0}
    for _ in range(order):
        seen = {first | second for first in seen for second in domains}
        if len(seen) > _MAX_UNIONS:
            return False
    return (1 << len(roles.secrets[0])) - 1 not in seen


def _cycles_behind_a_probe(path: Datapath) -> int:
    """Bound the cycles that matter to a wire; return 0 if feedback does more than hold values.

    They are its own, that in which each register that it reads was last loaded, and so on back.
    Dropping any other cycle from a run changes nothing that it sees. Registers that hold under the
    same settings were loaded together.
    """
    if not path.settings:
        return 0
    registers = mask_of(flip_flop.q for flip_flop in path.netlist.flip_flops)
    sources: dict[int, int] = {}
    banks: dict[tuple[bool, ...], int] = defaultdict(int)
    for net in members(registers):
        stored = [setting.stored[net] for setting in path.settings]
        loaded = (value for value in stored if value != 2 * net)
        sources[net] = registers & union(map(path.symbols.support, loaded))
        banks[tuple(value == 2 * net for value in stored)] |= 1 << net
    try:
        TopologicalSorter({net: list(members(mask)) for net, mask in sources.items()}).prepare()
    except CycleError:
        return 0

    @cache
    def cycles(read: int, depth: int) -> int:
        total = 1
        for bank in banks.values():
            if max(depth, total) > _MAX_CYCLES:
                return _MAX_CYCLES + 1
            if read & bank:
                total += cycles(union(sources[net] for net in members(read & bank)), depth + 1)
        return total

    cones = [1 << net & registers for net in range(path.netlist.nets)]
    _spread(path.netlist, cones)
    return max(cycles(cone, 0) for cone in set(cones))


def _spread(netlist: Netlist, masks: list[int]) -> None:
    for cell in netlist.cells:
        masks[cell.output] = union(masks[net] for net in cell.inputs)
