"""Arguments that a circuit with feedback is probing secure in every cycle, however late.

Each can only prove. docs/guide/verification.md states them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import product

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sequential.datapath import Datapath
from sharesmith._verify.sequential.induction import state_stays_uniform
from sharesmith._verify.sequential.symbols import mask_of, union
from sharesmith._verify.sequential.timing import register_depth
from sharesmith._verify.sequential.unroll import MAX_NODES, Way, run_from_start, unroll

_MAX_CYCLES = 64
_MAX_CASES = 256
_MAX_UNIONS = 1 << 12


def prove_all_time(
    netlist: Netlist,
    roles: Roles,
    modes: Sequence[Way],
    order: int,
    transitions: bool,
    holds: Callable[[Circuit, str], bool],
) -> dict[Way, str]:
    """Return the argument for each of `modes` that has one. `holds` decides a notion exactly."""
    if _misses_a_share(netlist, roles, order):
        return dict.fromkeys(modes, "share domains: the probes never reach every share index")

    def passes(part: Netlist, ports: Roles, cycles: int, mode: Way) -> bool:
        fits = part.nets * cycles < MAX_NODES
        run = run_from_start(ports, cycles, mode, transitions)
        return fits and holds(unroll(part, ports, run), "probing")

    depth = register_depth(netlist)
    if depth is not None:
        cycles = roles.sequence + order * (depth + transitions + 1)
        argument = f"no feedback: {cycles} cycles show all that the public values can do"
        return {mode: argument for mode in modes if passes(netlist, roles, cycles, mode)}

    path = Datapath(netlist, roles)
    cycles = order * _cycles_behind_a_probe(path, transitions)
    if 0 < cycles <= _MAX_CYCLES:
        argument = (
            f"feedback only holds values: {cycles} cycles under any control stand for every run"
        )
        cases = _control_cases(path, cycles) if transitions else [path.roles]
        return {
            mode: argument
            for mode in modes
            if all(passes(path.netlist, case, cycles, mode) for case in cases)
        }
    if order == 1 and "fresh" in modes and state_stays_uniform(path, transitions, holds):
        return {"fresh": "induction: under any control, the state stays a uniform sharing"}
    return {}


def _control_cases(path: Datapath, cycles: int) -> list[Roles]:
    """Fix the selects in each way that stores something else: open ones defeat composition.

    This needs glitches, where a probe sees only inputs and registers, whatever the selects are.
    """
    steps = {tuple(setting.stored.values()): setting.selects for setting in path.settings}
    if len(steps) ** (cycles - 1) > _MAX_CASES:
        return [path.roles]
    cases = []
    for run in product(steps.values(), repeat=cycles - 1):
        fixed = {name: tuple(step[name] for step in run) for name in run[0]}
        cases.append(replace(path.roles, public={**path.roles.public, **fixed}))
    return cases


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


def _cycles_behind_a_probe(path: Datapath, transitions: bool) -> int:
    """Bound the cycles that matter to a wire; return 0 if feedback does more than hold values.

    They are its own, that in which each register that it reads was last loaded, and so on back.
    Dropping any other cycle from a run changes nothing that it sees. Registers that hold under the
    same settings were loaded together. Over a transition, what a wire reads in the later cycle
    follows from what the same registers and their sources held in the earlier one.
    """
    if not path.settings:
        return 0
    registers = mask_of(flip_flop.q for flip_flop in path.netlist.flip_flops)
    sources: dict[int, int] = {}
    banks: dict[tuple[bool, ...], int] = defaultdict(int)
    for net in set_bits(registers):
        stored = [setting.stored[net] for setting in path.settings]
        loaded = (value for value in stored if value != 2 * net)
        sources[net] = registers & union(map(path.symbols.support, loaded))
        banks[tuple(value == 2 * net for value in stored)] |= 1 << net
    try:
        TopologicalSorter({net: list(set_bits(mask)) for net, mask in sources.items()}).prepare()
    except CycleError:
        return 0

    @cache
    def cycles(read: int, depth: int) -> int:
        total = 1
        for bank in banks.values():
            if max(depth, total) > _MAX_CYCLES:
                return _MAX_CYCLES + 1
            if read & bank:
                total += cycles(union(sources[net] for net in set_bits(read & bank)), depth + 1)
        return total

    cones = [1 << net & registers for net in range(path.netlist.nets)]
    _spread(path.netlist, cones)
    if not transitions:
        return max(cycles(cone, 0) for cone in set(cones))
    earlier = {cone: cone | union(sources[net] for net in set_bits(cone)) for cone in set(cones)}
    return max(min(2 * cycles(cone, 0), 1 + cycles(read, 0)) for cone, read in earlier.items())


def _spread(netlist: Netlist, masks: list[int]) -> None:
    for cell in netlist.cells:
        masks[cell.output] = union(masks[net] for net in cell.inputs)
