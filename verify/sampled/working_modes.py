"""Whether a circuit works, and in which ways of driving it. A sample shows that; it proves nothing.

An output bit is valid in a cycle if, with all inputs held, it unshares to a value that changes with
the secrets and not with the masks, after data has reached the registers behind it. A way of driving
the inputs works if it gives each such value too. No run may end in outputs that depend on masks.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.budget import Budget
from sharesmith._verify.explain.findings import Check, Finding
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sampled.endings import spoiled_outputs
from sharesmith._verify.sampled.mask_trials import Flags, MaskTrials
from sharesmith._verify.sequential import timing
from sharesmith._verify.sequential.unroll import INPUTS, MEANINGS, InputMode, Inputs, held_masks

_sampled = partial(Check, "function", evidence="sample")
_CHOSEN_CYCLES, _FIXED_CYCLES, _LONGER = 64, 256, 16
_MAX_WORK = 1 << 23
"""Nets times cycles, and an eighth of it with schedules to try: no longer sample is taken."""


@dataclass(frozen=True)
class WorkingModes:
    """`modes` must be proved. The mode `mixed` holds the masks in `held`, and renews the others.

    If the circuit has no outputs, or no mode is seen to work, any of them may be how it is used.
    """

    check: Check | None = None
    held: tuple[int, ...] | None = None
    modes: tuple[InputMode, ...] = INPUTS


def sample_function(
    netlist: Netlist, roles: Roles, inputs: Inputs | None, cycles: int | None, budget: Budget
) -> WorkingModes:
    """Check that the circuit works under `inputs`, or by default in some way."""
    if not roles.outputs:
        return WorkingModes()
    for length in _lengths(netlist, roles, cycles):
        sample = _Sample(netlist, roles, length)
        if not (fault := sample.fault()) or budget.is_spent:
            break
    if fault:
        return WorkingModes(fault)
    doubt = _doubt(netlist, roles, sample, cycles, budget)
    if inputs:
        check = sample.check(inputs)
        return WorkingModes(doubt if doubt and check.holds else check)
    modes: list[InputMode] = [mode for mode in INPUTS if sample.ever_works(mode)]
    freest = next(mode for mode in INPUTS if sample.works(mode))
    held = sample.masks_to_hold(budget) if freest == "static" else ()
    if 0 < len(held) < len(roles.random):
        modes.append("mixed")
    return WorkingModes(doubt or sample.check(freest), held, tuple(modes))


def _doubt(
    netlist: Netlist, roles: Roles, sample: _Sample, cycles: int | None, budget: Budget
) -> Check | None:
    """See how runs end, however few `cycles` are claimed, unless they end at the result."""
    if cycles and not roles.has_chosen_input and sample.cycles == cycles and sample.ends_valid():
        return None
    doubt = None
    for length in (n for n in _lengths(netlist, roles, None) if n >= sample.cycles):
        whole = sample if length == sample.cycles else _Sample(netlist, roles, length)
        if not (doubt := whole.doubt()) or budget.is_spent:
            break
    return doubt


def _lengths(netlist: Netlist, roles: Roles, cycles: int | None) -> list[int]:
    if not timing.depends_on_history(netlist, roles):
        return [(timing.register_depth(netlist) or 0) + 1 + 8 * roles.has_chosen_input]
    first = roles.sequence + (_CHOSEN_CYCLES if roles.has_chosen_input else _FIXED_CYCLES)
    affordable = _MAX_WORK // netlist.nets // (8 if roles.has_chosen_input else 1)
    longer = max(first, min(_LONGER * first, affordable))
    return sorted({min(length, cycles or length) for length in (first, longer)})


class _Sample:
    """Arrays are by cycle, schedule and output bit."""

    def __init__(self, netlist: Netlist, roles: Roles, cycles: int) -> None:
        self._netlist, self._roles, self.cycles = netlist, roles, cycles
        self._trials = MaskTrials(netlist, roles, cycles)
        self._static, self._values = self._trials.unshared(False, roles.random)
        self._settled = {(False, frozenset(roles.random)): self._static}
        self._filled = self._find_filled()
        self._valid = self._static & self._filled & (self._values != 0)

    def _find_filled(self) -> Flags:
        """Mark where data has reached as many registers behind a bit as it ever does.

        Before that, as in reset, a mask that would spoil the value may just not have arrived.
        """
        netlist, masked = self._netlist, self._trials.masked_registers()
        behind = np.zeros((len(netlist.flip_flops), len(self._roles.outputs)), np.float32)
        for bit, registers in enumerate(timing.registers_behind(netlist, self._roles.outputs)):
            behind[registers, bit] = 1
        masked &= behind.any(axis=1)
        reached, counts = np.zeros_like(masked[0]), []
        for now in masked:
            reached = now | reached & now.any(axis=1, keepdims=True)
            counts.append(reached @ behind)
        filled: Flags = np.array(counts) == np.max(counts, axis=(0, 1))
        if not timing.depends_on_history(netlist, self._roles):
            filled[: timing.register_depth(netlist)] = False
        return filled

    def _settled_under(self, is_fresh: bool, held: Collection[int]) -> Flags:
        key = is_fresh, frozenset(held)
        if key not in self._settled:
            self._settled[key] = self._trials.unshared(*key)[0]
        return self._settled[key]

    def _kept(self, mode: InputMode) -> Flags:
        settled = self._settled_under(mode == "fresh", held_masks(self._roles, mode))
        kept: Flags = self._valid & settled
        return kept

    def _lost_bits(self, kept: Flags) -> list[int]:
        lost = self._valid & ~np.isin(self._values, self._values[kept])
        return [int(bit) for bit in np.flatnonzero(lost.any(axis=(0, 1)))]

    def works(self, mode: InputMode) -> bool:
        return not self._lost_bits(self._kept(mode))

    def ever_works(self, mode: InputMode) -> bool:
        """Say whether some output is right under some control: then someone may rely on it."""
        return bool(self._kept(mode).any())

    def masks_to_hold(self, budget: Budget) -> tuple[int, ...]:
        """Let go of masks for as long as the circuit works, in ever smaller groups."""
        held = set(self._roles.random)
        groups: list[Sequence[int]] = [self._roles.random]
        while groups and not budget.is_spent:
            group = groups.pop()
            if not self._lost_bits(self._valid & self._settled_under(False, held - set(group))):
                held -= set(group)
            elif half := len(group) // 2:
                groups += [group[:half], group[half:]]
        return tuple(sorted(held))

    def fault(self) -> Check | None:
        """Say why the circuit works in no way. A constant bit may stand beside valid ones."""
        beside = self._valid.any(axis=2)
        is_constant = self._static[beside if beside.any() else self._filled.all(axis=2)].all(axis=0)
        wrong = np.flatnonzero(~(self._valid.any(axis=(0, 1)) | is_constant))
        if beside.any() and not len(wrong):
            return None
        found = (
            f"{self._name(wrong[0])} depends on the masks, even with all inputs held"
            if len(wrong)
            else "no output unshares to a value that changes with the secrets"
        )
        advice = "Check that the ports have the right roles"
        if timing.depends_on_history(self._netlist, self._roles) or self._roles.has_chosen_input:
            return _sampled(
                None,
                f"the outputs are never valid in {self._trials.cycles} sampled cycles: {found}. "
                f"{advice}, and give the control of one operation with --public PORT=V,V,...",
            )
        if not len(wrong):
            return _sampled(None, f"{found}, so the circuit is idle. {advice}")
        return _failure(f"{found}, so its shares are no sharing of a result. {advice}.")

    def ends_valid(self) -> bool:
        return bool(self._static[-1].all() and self._valid[-1].any())

    def doubt(self) -> Check | None:
        """Name an output that is left with no result. Only the user knows if it is read then."""
        sequence, depth = self._roles.sequence, timing.register_depth(self._netlist)
        spoiled = spoiled_outputs(self._trials, self._static, self._values, sequence, depth)
        if not spoiled.any():
            return None
        cycle, schedule, bit = map(int, np.argwhere(spoiled)[0])
        control = iter(self._trials.control(cycle, schedule))
        widths = {name: len(self._netlist.ports[name].nets) for name in self._roles.public}
        levels = ", ".join(
            f"{name}={sum(int(next(control)) << at for at in range(width))}"
            for name, width in widths.items()
        )
        advice = ["give the control of one operation with --public PORT=V,V,..."]
        advice *= self._roles.has_chosen_input
        if timing.depends_on_history(self._netlist, self._roles):
            advice.append("end the claim at the cycle of the result with --cycles N")
        return _sampled(
            None,
            f"{f'while {levels} stays, ' * bool(levels)}{self._name(bit)} depends on the masks in "
            f"cycle {cycle}, and no result follows in {self.cycles} sampled cycles. If it is read "
            f"then, the circuit or its roles are wrong. If not, {', or '.join(advice)}",
        )

    def check(self, mode: Inputs) -> Check:
        if lost := self._lost_bits(self._kept(mode)):
            control = ", or give its control with --public" * self._roles.has_chosen_input
            return _failure(
                f"With {MEANINGS[mode]} (--inputs {mode}), {self._name(lost[0])} depends on the "
                f"masks: the circuit does not work that way. Leave --inputs out{control}."
            )
        return _sampled(
            True,
            f"sampled, not proved: with {MEANINGS[mode]}, the valid outputs unshare to values "
            "that do not depend on the masks",
        )

    def _name(self, bit: int) -> str:
        names = []
        ports = [port for port in self._netlist.ports.values() if port.direction == "output"]
        for net in self._roles.outputs[bit]:
            port = next(port for port in ports if net in port.nets)
            names.append(port.name + f"[{port.nets.index(net)}]" * (len(port.nets) > 1))
        return f"output bit {bit} ({' ^ '.join(names)})"


def _failure(reason: str) -> Check:
    finding = Finding(reason[0].upper() + reason[1:], is_wrong_function=True)
    return _sampled(False, "a sample shows it", _finding=finding)
