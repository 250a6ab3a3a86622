"""The verdict on one target: several fixed inputs, each with a control that must leak.

A control is the same campaign with its masks off. The two classes' means can coincide for one
fixed input, and then a clean result with masks on says nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sharesmith._base.typed_numbers import short_hex
from sharesmith._tvla.assessment import Assessment, OrderVerdict
from sharesmith._tvla.cpa import KeyRecovery
from sharesmith._tvla.whole_key import KeyAttack

FIXED_INPUTS = 3
_FEWEST_FIXED_INPUTS = 2
_MOST_TRIES = 6
_LARGEST_TABLE = 256


@dataclass(frozen=True)
class CampaignOutcome:
    """`leaks` is of order 1, or None for no decision. A control covers the nonlinear layer only."""

    fixed: int | str
    masks: str
    traces: int
    leaks: bool | None
    orders: tuple[OrderVerdict, ...]
    peaks_at: tuple[str, ...]
    warnings: tuple[str, ...]
    store: Path | None
    _assessment: Assessment

    @property
    def assessment(self) -> Assessment:
        return self._assessment


def inputs_to_try(size: int, first: int | None, seed: int) -> list[int]:
    """Of `size` values: the user's, then the two extremes of weight, then others at random."""
    generator = np.random.default_rng(seed)
    if size <= _LARGEST_TABLE:
        others = generator.permutation(size).tolist()
    else:
        length = size.bit_length() // 8
        others = [int.from_bytes(generator.bytes(length)) % size for _ in range(_MOST_TRIES)]
    chosen = [] if first is None else [first]
    return list(dict.fromkeys([*chosen, 0, size - 1, *others]))[:_MOST_TRIES]


def has_tried_enough(controls: Sequence[CampaignOutcome]) -> bool:
    """Whether enough controls leak, or so many do not that the next would not either."""
    leaking = sum(control.leaks is True for control in controls)
    return leaking == FIXED_INPUTS or (not leaking and len(controls) == FIXED_INPUTS)


def judge(
    campaigns: Sequence[CampaignOutcome],
    controls: Sequence[CampaignOutcome],
    recovery: KeyRecovery | None,
    key_attack: KeyAttack | None = None,
) -> tuple[bool | None, str]:
    """Return whether the target passes, or None for no decision, and why."""
    finding = key_attack.finding if key_attack else None
    if leaking := [campaign for campaign in campaigns if campaign.leaks]:
        worst = max(leaking, key=lambda campaign: campaign.orders[0].max_abs_t)
        return False, (
            f"first-order leak{' with masks on' * bool(controls)}: "
            f"|t| = {worst.orders[0].max_abs_t:.1f} for the fixed input {short_hex(worst.fixed)}, "
            f"at {worst.peaks_at[0]}{f'; {finding}' * bool(finding)}"
        )
    if finding:
        return False, finding
    if recovery and recovery.masks_on.recovered:
        return False, "a first-order attack recovered the key with masks on"
    if any(campaign.leaks is None for campaign in campaigns):
        return None, "the traces with masks on support no verdict; see the warnings"
    if not controls:
        return None, (
            "no leak was found, but the set-up has no masks to turn off, so no control shows "
            "that one could be seen; give a field shares, the role 'random' or an 'off' value"
        )
    onsets = [control.orders[0].first_leak_at or 0 for control in controls if control.leaks]
    if len(onsets) < _FEWEST_FIXED_INPUTS:
        return None, (
            f"with masks off, only {len(onsets)} of {len(controls)} fixed inputs leaked in the "
            "nonlinear layer, so this set-up could miss a leak; raise -n, or lower the noise"
        )
    return True, (
        f"no first-order leak in {campaigns[0].traces:,} traces for each of {len(onsets)} fixed "
        f"inputs; with masks off, each leaks within {max(onsets):,}"
    )
