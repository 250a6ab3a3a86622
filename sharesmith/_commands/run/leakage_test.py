"""The campaigns of `run` on one target: several fixed inputs, each with its masks-off control."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._commands.capture.recording import Recording, short_hex
from sharesmith._commands.common.bars import show_status
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign.experiment import Experiment, Subject, input_count
from sharesmith._traces.campaign.fixed_vs_random import RANDOM, Batch, Campaign, Target
from sharesmith._tvla import cpa
from sharesmith._tvla.assessment import Assessment, Assessor, OrderVerdict

FIXED_INPUTS = 3
_FEWEST_FIXED_INPUTS = 2
_MOST_TRIES = 6
_LARGEST_TABLE = 256
_DIGITS_IN_NAME = 32
_HIGHEST_ORDER = 3
_ATTACK_TRACES = 20_000
_ATTACK_BYTES = 256 << 20


@dataclass(frozen=True)
class Plan:
    """`fixed` is a plaintext to try first. With a `folder`, each campaign keeps its store there."""

    traces: int
    seed: int
    fixed: int | None
    key: int | None
    folder: Path | None
    scheduler: str | None
    liberty: tuple[Path, ...] = ()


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


@dataclass(frozen=True)
class KeyRecovery:
    """The same correlation attack on the traces of both campaigns."""

    key: int
    masks_off: cpa.Attack
    masks_on: cpa.Attack


@dataclass(frozen=True)
class TargetOutcome:
    """`passed` is None if nothing leaked, but the traces do not support a pass."""

    target: str
    origin: str
    samples: int
    passed: bool | None
    reason: str
    settings: dict[str, Any]
    campaigns: tuple[CampaignOutcome, ...]
    controls: tuple[CampaignOutcome, ...]
    cpa: KeyRecovery | None
    cpa_left_out: str | None
    warnings: tuple[str, ...]


def assess_target(
    subject: Subject, name: str, target: Target, plan: Plan, progress: Progress
) -> TargetOutcome:
    """Test fixed inputs until enough of them have a control that leaks.

    The two classes' means can coincide for one input, and then its clean result says nothing.
    """
    size, key = input_count(subject), plan.key or 0
    controls: list[CampaignOutcome] = []
    campaigns: list[CampaignOutcome] = []
    kept = {masks: _RandomClass() for masks in (False, True)}
    for value in _inputs_to_try(size, plan):
        for masks, outcomes in ((False, controls), (True, campaigns)):
            campaign = Campaign(value, masks, plan.seed)
            recording = Recording(subject, name, target, campaign, key, plan.traces, plan.liberty)
            outcomes.append(_run_campaign(recording, plan, kept[masks], progress))
        seen = sum(control.leaks is True for control in controls)
        if seen == FIXED_INPUTS or (not seen and len(controls) == FIXED_INPUTS):
            break

    progress(f"{name}, key recovery", 0, None)
    recovery, left_out = _recover_key(subject, plan, kept[False], kept[True])
    passed, reason = _judge(campaigns, controls, recovery)
    warnings = list(getattr(target, "warnings", ()))
    warnings += [
        f"Fixed input {short_hex(campaign.fixed)}: {warning}"
        for campaign in campaigns
        for warning in campaign.warnings
    ]
    return TargetOutcome(
        target=name,
        origin=target.origin,
        samples=target.samples,
        passed=passed,
        reason=reason,
        settings=dict(target.settings),
        campaigns=tuple(campaigns),
        controls=tuple(controls),
        cpa=recovery,
        cpa_left_out=left_out,
        warnings=tuple(warnings),
    )


def _inputs_to_try(size: int, plan: Plan) -> Iterator[int]:
    """The user's, then the two extremes of weight, then others at random."""
    chosen = [] if plan.fixed is None else [plan.fixed ^ (plan.key or 0)]
    generator = np.random.default_rng(plan.seed)
    if size <= _LARGEST_TABLE:
        others = generator.permutation(size).tolist()
    else:
        length = size.bit_length() // 8
        others = [int.from_bytes(generator.bytes(length)) for _ in range(_MOST_TRIES)]
    yield from list(dict.fromkeys([*chosen, 0, size - 1, *others]))[:_MOST_TRIES]


def _run_campaign(
    recording: Recording, plan: Plan, kept: _RandomClass, progress: Progress
) -> CampaignOutcome:
    target, masks = recording.target, recording.campaign.masks
    window = range(target.samples) if masks else target.nonlinear_window
    assessor = Assessor(_HIGHEST_ORDER if masks else 1, first_sample=window.start)
    fixed, state = recording.fixed, "on" if masks else "off"
    digits = f"{fixed:x}" if isinstance(fixed, int) else fixed[:_DIGITS_IN_NAME]
    store = plan.folder and plan.folder / f"{recording.target_name}-fixed-{digits}-masks-{state}"
    if store and store.exists():  # two long inputs can start alike
        store = store.with_name(f"{store.name}-2")
    is_attacked = not isinstance(recording.subject, Experiment)
    # Time on a board is dear, as are a cipher's traces. Only the first control feeds the attack.
    may_stop = not masks and (not is_attacked or (target.origin != "simulated" and kept.traces > 0))
    with closing(recording.batches(progress, store=store, scheduler=plan.scheduler)) as batches:
        for batch in batches:
            assessor.update(batch.traces[:, window.start : window.stop], batch.labels)
            if is_attacked:
                kept.add(batch, recording.key)
            for verdict in assessor.peek()[:1] if target.origin != "simulated" else ():
                show_status(progress, f"max |t| {verdict.max_abs_t:.1f}")
            if may_stop and any(verdict.confirmed for verdict in assessor.peek()):
                break
    assessment = assessor.result(doubts=recording.doubts)
    return CampaignOutcome(
        fixed=fixed,
        masks=state,
        traces=assessment.traces,
        leaks=assessment.orders[0].leaks,
        orders=assessment.orders,
        peaks_at=tuple(target.describe_sample(order.at_sample) for order in assessment.orders),
        warnings=assessment.warnings,
        store=store,
        _assessment=assessment,
    )


def _judge(
    campaigns: list[CampaignOutcome], controls: list[CampaignOutcome], recovery: KeyRecovery | None
) -> tuple[bool | None, str]:
    if leaking := [campaign for campaign in campaigns if campaign.leaks]:
        worst = max(leaking, key=lambda campaign: campaign.orders[0].max_abs_t)
        return False, (
            f"first-order leak with masks on: |t| = {worst.orders[0].max_abs_t:.1f} for the fixed "
            f"input {short_hex(worst.fixed)}, at {worst.peaks_at[0]}"
        )
    if recovery and recovery.masks_on.recovered:
        return False, "a first-order attack recovered the key with masks on"
    if any(campaign.leaks is None for campaign in campaigns):
        return None, "the traces with masks on support no verdict; see the warnings"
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


class _RandomClass:
    """The first traces of the random class, as many as the attack needs and memory allows."""

    def __init__(self) -> None:
        self.traces = 0
        self.parts: list[tuple[NDArray[Any], NDArray[Any]]] = []

    def add(self, batch: Batch, key: int) -> None:
        room = min(_ATTACK_TRACES, _ATTACK_BYTES // batch.traces[0].nbytes) - self.traces
        rows = np.flatnonzero(batch.labels == RANDOM)[:room]
        if len(rows):
            self.parts.append((batch.traces[rows], batch.data["plaintext"][rows, 0] ^ key))
            self.traces += len(rows)

    def attack(self, design: Design, key: int) -> cpa.Attack:
        traces, inputs = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        return cpa.attack(traces, inputs ^ key, design.table, key)


def _recover_key(
    design: Subject, plan: Plan, masks_off: _RandomClass, masks_on: _RandomClass
) -> tuple[KeyRecovery | None, str | None]:
    if isinstance(design, Experiment):
        return None, "It attacks one S-box under one key, and has no model of a whole cipher."
    if not cpa.scared_available():
        return None, "It needs scared: install the extra, with pip install '.[scared]'."
    # The random class has uniform plaintexts under any key, so one can be named after the fact.
    drawn = int(np.random.default_rng(plan.seed).integers(1, len(design.table)))
    key = drawn if plan.key is None else plan.key
    try:
        return KeyRecovery(key, masks_off.attack(design, key), masks_on.attack(design, key)), None
    except InputError as error:
        return None, str(error)
