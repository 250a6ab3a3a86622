"""Arguments that a circuit with feedback is probing secure in every cycle, however late.

The first three hold at any order, and are cheap. The induction comes last. Each can only prove.
docs/methods/feedback-proofs.md states them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import product

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.clocking.cycles import whole_cycles
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import spread, spread_over_time
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.exact.uniform_state import MAX_CELLS
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.netlist.setups import environment_under
from sharesmith._verify.sequential import unroll
from sharesmith._verify.sequential.datapath import Datapath
from sharesmith._verify.sequential.induction.proof import InductionProver
from sharesmith._verify.sequential.symbols import mask_of, union
from sharesmith._verify.sequential.timing import register_depth
from sharesmith._verify.sequential.unroll import InputMode

_MAX_CYCLES = 64
_MAX_CASES = 256
_MAX_UNIONS = 1 << 12
_MAX_INDUCTION_STATES = 2048
_SPARE_SECONDS = 120


def prove_all_time(
    netlist: Netlist,
    roles: Roles,
    modes: Sequence[InputMode],
    order: int,
    model: str,
    budget: Budget,
    progress: Progress,
) -> dict[InputMode, str]:
    """Return the argument for each of `modes` that is proved."""
    if _misses_a_share(netlist, roles, order):
        return dict.fromkeys(modes, "share domains: in no cycle can the probes reach all shares")
    transitions = model == "transition"

    def passes(part: Netlist, ports: Roles, cycles: int, mode: InputMode) -> bool:
        if part.nets * part.steps * cycles >= unroll.MAX_NODES:
            return False
        circuit = unroll.unroll_from_start(part, ports, cycles, mode, transitions)
        return Prover(circuit, budget, progress).decide("probing", model, order).holds is True

    depth = register_depth(whole_cycles(netlist))
    if depth is not None:
        cycles = roles.sequence + order * (depth + transitions + 1)
        argument = f"no feedback: every later cycle repeats one of the first {cycles}"
        return {mode: argument for mode in modes if passes(netlist, roles, cycles, mode)}

    if netlist.steps > 1:
        # The arguments below let the inputs change in every step.
        return {}
    path = Datapath(netlist, roles)
    cycles = order * _cycles_behind_a_probe(path, transitions)
    if 0 < cycles <= _MAX_CYCLES:
        argument = f"feedback only holds values, so {cycles} cycles under any control cover all"
        cases = _control_cases(path, cycles) if transitions else [path.roles]
        return {
            mode: argument
            for mode in modes
            if all(passes(path.netlist, case, cycles, mode) for case in cases)
        }
    if order > 1 or len(netlist.flip_flops) + len(roles.data) > MAX_CELLS // 2:
        return {}
    return dict(_by_induction(netlist, roles, path, modes, model, budget, progress))


def _by_induction(
    netlist: Netlist,
    roles: Roles,
    path: Datapath,
    modes: Sequence[InputMode],
    model: str,
    budget: Budget,
    progress: Progress,
) -> Iterator[tuple[InputMode, str]]:
    """Go through the modes until one is not proved.

    A search for a leak follows a failure, and must not wait long for it. So the control is either
    a few free selects, or fixed; and all but the first attempt share a time limit.
    """
    attempts = {"any control": (path.netlist, path.roles)} if path.settings else {}
    if not roles.has_chosen_input:
        attempts["the given control"] = netlist, roles
    spare = None

    def proves(part: Netlist, ports: Roles, mode: InputMode) -> bool:
        nonlocal spare
        if mode != "fresh" or part is netlist:
            spare = spare or budget.half(_SPARE_SECONDS, "")
        environment = environment_under(ports, mode)
        if part is path.netlist:
            environment = replace(environment, addends=path.addends)
        prover = InductionProver(part, environment, spare or budget, progress)
        is_excused = model == "transition" and unroll.holds_needless_masks(roles, mode)
        max_pairs = _MAX_INDUCTION_STATES + ports.sequence
        return prover.try_probing("glitch" if is_excused else model, max_pairs)

    for mode in sorted(modes, key=lambda mode: mode != "fresh"):
        control = next((name for name in attempts if proves(*attempts[name], mode)), None)
        if control is None:
            return
        yield mode, f"induction: under {control}, the state stays uniformly masked in every cycle"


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
    spread_over_time(netlist, reach)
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
    spread(path.netlist, cones)
    if not transitions:
        return max(cycles(cone, 0) for cone in set(cones))
    earlier = {cone: cone | union(sources[net] for net in set_bits(cone)) for cone in set(cones)}
    return max(min(2 * cycles(cone, 0), 1 + cycles(read, 0)) for cone, read in earlier.items())
