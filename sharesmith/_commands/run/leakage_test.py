"""The campaigns of `run` on one target: several fixed inputs, each with its masks-off control."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._base.typed_numbers import short_hex
from sharesmith._commands.common.bars import show_status
from sharesmith._traces.campaign.experiment import Experiment, TableLookup
from sharesmith._traces.campaign.fixed_vs_random import RANDOM, Campaign, Target
from sharesmith._traces.campaign.recording import Recording
from sharesmith._tvla import cpa
from sharesmith._tvla.assessment import Assessor
from sharesmith._tvla.campaign import CampaignOutcome, has_tried_enough, inputs_to_try, judge
from sharesmith._tvla.cpa import KeptTraces, KeyRecovery

_DIGITS_IN_NAME = 32
_HIGHEST_ORDER = 3


@dataclass(frozen=True)
class CampaignSettings:
    """With a `folder`, each campaign keeps its store there."""

    traces: int
    seed: int
    folder: Path | None = None
    scheduler: str | None = None
    liberty: tuple[Path, ...] = ()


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
    experiment: Experiment,
    name: str,
    target: Target,
    settings: CampaignSettings,
    progress: Progress,
) -> TargetOutcome:
    """Test fixed inputs until enough of them have a control that leaks."""
    controls: list[CampaignOutcome] = []
    campaigns: list[CampaignOutcome] = []
    kept = {masks: KeptTraces() for masks in (False, True)}
    for value in inputs_to_try(experiment.input_count, experiment.fixed, settings.seed):
        for masks, outcomes in ((False, controls), (True, campaigns)):
            campaign = Campaign(value, masks, settings.seed)
            recording = Recording(
                experiment, name, target, campaign, settings.traces, settings.liberty
            )
            outcomes.append(_run_campaign(recording, settings, kept[masks], progress))
        if has_tried_enough(controls):
            break

    progress(f"{name}, key recovery", 0, None)
    recovery, left_out = _recover_key(experiment.lookup, settings.seed, kept[False], kept[True])
    passed, reason = judge(campaigns, controls, recovery)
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


def _run_campaign(
    recording: Recording, settings: CampaignSettings, kept: KeptTraces, progress: Progress
) -> CampaignOutcome:
    target, masks = recording.target, recording.campaign.masks
    window = range(target.samples) if masks else target.nonlinear_window
    assessor = Assessor(_HIGHEST_ORDER if masks else 1, first_sample=window.start)
    fixed, state, lookup = recording.fixed, recording.masks, recording.experiment.lookup
    digits = f"{fixed:x}" if isinstance(fixed, int) else fixed[:_DIGITS_IN_NAME]
    store = (
        settings.folder
        and settings.folder / f"{recording.target_name}-fixed-{digits}-masks-{state}"
    )
    if store and store.exists():  # two long inputs can start alike
        store = store.with_name(f"{store.name}-2")
    # Time on a board is dear, as are a cipher's traces. Only the first control feeds the attack.
    may_stop = not masks and (not lookup or (target.origin != "simulated" and kept.count > 0))
    with closing(recording.batches(progress, store=store, scheduler=settings.scheduler)) as batches:
        for batch in batches:
            assessor.update(batch.traces[:, window.start : window.stop], batch.labels)
            if lookup:
                inputs = batch.data["plaintext"][:, 0] ^ (lookup.key or 0)
                kept.add(batch.traces, inputs, batch.labels == RANDOM)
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


def _recover_key(
    lookup: TableLookup | None, seed: int, masks_off: KeptTraces, masks_on: KeptTraces
) -> tuple[KeyRecovery | None, str | None]:
    if lookup is None:
        return None, "It attacks one S-box under one key, and has no model of a whole cipher."
    if not cpa.scared_available():
        return None, "It needs scared: install the extra, with pip install '.[scared]'."
    table, key = lookup.table, lookup.key
    if key is None:
        key = int(np.random.default_rng(seed).integers(1, len(table)))
    try:
        return KeyRecovery(key, masks_off.attack(table, key), masks_on.attack(table, key)), None
    except InputError as error:
        return None, str(error)
