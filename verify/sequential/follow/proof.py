"""First-order probing security of one run, by following its state from cycle to cycle.

docs/methods/feedback-proofs.md has the argument.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import reached, readers_of
from sharesmith._masked_rtl.setup.run import RunSetup
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.uniform_state import StateEngine
from sharesmith._verify.explain.findings import Check, Finding
from sharesmith._verify.sequential.follow.replay import replay
from sharesmith._verify.sequential.induction.split import native_core
from sharesmith._verify.sequential.unroll import net_labels

MAX_REPLAYS = 6
"""Seeming leaks that no simulation shows are left open, and the next ones are likely the same."""
_SECONDS = 600
"""Without --timeout. Other engines need the rest."""
_LOOK_AHEAD = 32
"""With no outputs, these further cycles show which values still matter in the last ones."""

_Input = tuple[int, bool, list[list[int]]]


class ClearedNets(Mapping[int, list[int]]):
    """By cycle, the nets whose probe is proved to learn nothing. Each takes one bit."""

    def __init__(self) -> None:
        self._packed: dict[int, NDArray[np.uint8]] = {}

    def add(self, cycle: int, is_cleared: NDArray[np.bool_]) -> None:
        self._packed[cycle] = np.packbits(is_cleared)

    def __getitem__(self, cycle: int) -> list[int]:
        return list(np.flatnonzero(np.unpackbits(self._packed[cycle])).tolist())

    def __iter__(self) -> Iterator[int]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


@dataclass(frozen=True)
class FollowedRun:
    check: Check
    cleared: ClearedNets


def follow_run(
    netlist: Netlist, run: RunSetup, model: str, budget: Budget, progress: Progress
) -> FollowedRun:
    """Decide whether one probe tells any two secrets apart. A leak is one that a replay shows."""
    engine = StateEngine(budget.half(budget.seconds_left or _SECONDS, "raise --timeout"))
    cycles = min(run.cycles, max(run.probed_cycles, default=-1) + 1)
    # The outputs say which values matter most, even if they come after the last probe.
    results = [(net, bit.cycle) for bit in run.outputs for net in bit.nets]
    ends = [cycle + 1 for _, cycle in results] or [cycles + min(cycles, _LOOK_AHEAD)]
    inputs = list(_inputs(run, max(cycles, *ends)))
    cleared = ClearedNets()

    def verdict(
        argument: str, holds: bool | None = None, leak: Finding | None = None
    ) -> FollowedRun:
        check = Check("probing", holds, argument, model, int(bool(holds)), holds is None, leak)
        return FollowedRun(check, cleared)

    sources = {net for changed in inputs for net, _, (_, *data) in changed if any(data)}
    data = reached(sources, readers_of(netlist))
    leaves = [*{*run.changes[0], *sources}, *(flop.q for flop in netlist.flip_flops)]
    cells, publics = sorted(data.intersection(leaves)), sorted(set(leaves) - data)
    start = 0 if run.starts_at_zero else None
    flops = [(f.d, f.q, start if f.initial is None else f.initial) for f in netlist.flip_flops]
    follower, failure = engine.ask(
        _native.CosetRun.start,
        engine.native,
        native_core(netlist, [cells, [], [], publics, []]),
        [(d, q, None if bit is None else bool(bit)) for d, q, bit in flops],
        inputs,
        results,
        [model != "standard", model == "transition"],
        sorted(run.excluded),
    )
    if failure:
        return verdict(f"the state could not be followed: {failure.reason}")
    is_probed = np.zeros(netlist.nets, bool)
    is_probed[sorted(data - run.excluded)] = True
    first_open, opened, replays = "", 0, 0
    for cycle in range(cycles):
        when = f"cycle {netlist.moment(cycle)}"
        progress("following the state: cycles", cycle, cycles)
        found, failure = engine.ask(follower.advance, engine.native)
        if not failure and cycle in run.probed_cycles:
            found, failure = engine.ask(follower.check, engine.native)
        if failure:
            return verdict(f"the state was followed up to {when}, where {failure.reason}")
        if cycle not in run.probed_cycles:
            continue
        is_cleared, suspects = found
        cleared.add(cycle, is_cleared)
        if suspects and replays < MAX_REPLAYS:
            replays += 1
            if finding := replay(netlist, run, model, cycle, suspects):
                argument = f"the state was followed to a leak in {when}, which a replay shows"
                return verdict(argument, False, finding)
        left = np.flatnonzero(is_probed & ~is_cleared)
        opened += len(left)
        if len(left) and not first_open:
            first_open = f"{net_labels(netlist)[int(left[0])][0]} in {when}"
    probes = int(is_probed.sum()) * len(cleared)
    followed = f"the state was followed through {-(-cycles // netlist.steps):,} cycles"
    if opened:
        return verdict(
            f"{followed}, which clears {probes - opened:,} of {probes:,} probes; "
            f"the first that stays open is on {first_open}"
        )
    return verdict(f"{followed}, and none of {probes:,} probes depends on a secret", True)


def _inputs(run: RunSetup, cycles: int) -> Iterator[list[_Input]]:
    """For each cycle, the nets that change: a constant, and public bits, secret bits and masks."""
    fresh: set[int] = set()
    new_masks = count(len(run.mask_bits))
    for changed in (*run.changes[:cycles], *[{}] * (cycles - run.cycles)):
        fresh = (fresh - changed.keys()) | {net for net, bit in changed.items() if bit.is_fresh}
        inputs: list[_Input] = [(net, False, [[], [], [next(new_masks)]]) for net in sorted(fresh)]
        for net, bit in changed.items():
            if not bit.is_fresh:
                terms = [[] if k is None else [k] for k in (bit.public, bit.secret)]
                inputs.append((net, bool(bit.constant), [*terms, list(bit.masks)]))
        yield inputs
