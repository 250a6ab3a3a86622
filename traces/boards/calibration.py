"""Choosing the gain and the window from pilot traces."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.boards.devices.device import Timeline
from sharesmith._traces.boards.errors import BoardError, Cause
from sharesmith._traces.boards.models import DEFAULT_GAIN_DB, ScopeModel
from sharesmith._traces.boards.options import MAX_SAMPLES, BoardOptions
from sharesmith._traces.boards.rig import Rig
from sharesmith._traces.boards.scope import Window
from sharesmith._traces.campaign.fixed_vs_random import Campaign

_PILOT_SEED = 0
_PILOTS_PER_CAMPAIGN = 4
_ROUNDS = 8
# The pilots' peak, as a part of the way to the rails. The rest is for rarer inputs and noise.
_WANTED_PEAK, _ACCEPTED_PEAKS = 0.5, (0.4, 0.6)
_WEAKEST_PEAK = 0.05
_CLIPPING_STEP_DB = -10.0
_UNTIMED_SAMPLES = 10_000


@dataclass(frozen=True)
class Calibration:
    """`trigger_samples` is the length of the whole operation, of which `window` may be a part."""

    gain: float | None
    window: Window
    trigger_samples: int


def calibrate(rig: Rig, options: BoardOptions, entries: int) -> Calibration:
    """Find settings for masks on and off, and for each of `entries` fixed inputs."""
    length = max(_trigger_samples(rig, first, options) for _, first in _pilots(rig, entries))
    model = rig.scope.model
    rate = model.samples_per_cycle
    timeline = rig.device.timeline(length // rate, emulated=rig.scope.emulated)
    start, stop = timeline.shown
    offset = start * rate if options.offset is None else int(options.offset)
    end = length if stop is None or stop * rate <= offset else stop * rate
    if offset >= length:
        raise InputError(f"offset must be less than the operation's {length:,} samples.")
    window = Window(offset, int(options.samples or end - offset))
    limit = MAX_SAMPLES if model.has_fpga else model.max_samples - offset
    if window.samples > limit:
        raise InputError(
            f"A trace of {window.samples:,} samples is past the limit of {limit:,} on a "
            f"{model.name}. Capture a part, with --samples."
        )
    gain = None if options.gain is None else float(options.gain)
    if gain is not None:
        apply_gain(rig, gain)
        _, tested_peak = _peaks(rig, window, timeline, entries)
        if tested_peak >= 1:
            raise BoardError(f"The pilot traces clip on the {model.name}. {Cause.CLIPPING.advice}")
    elif model.gains is not None:
        gain = _choose_gain(rig, window, timeline, entries, model.gains)
    return Calibration(gain, window, length)


def apply_gain(rig: Rig, gain: float | None) -> None:
    if gain is not None:
        rig.insist(lambda: rig.scope.set_gain(gain), "Setting the gain")


def tested_cycles(timeline: Timeline, campaign: Campaign) -> range:
    """Return the cycles that a campaign is judged on. Only there does clipping stop it."""
    return timeline.active if campaign.masks else timeline.nonlinear


def pieces(window: Window, model: ScopeModel) -> list[Window]:
    """Cut a window into parts that fit the scope's buffer. Each takes one run of the trace."""
    stop = window.offset + window.samples
    starts = range(window.offset, stop, model.max_samples)
    return [Window(start, min(model.max_samples, stop - start)) for start in starts]


def _pilots(rig: Rig, entries: int) -> Iterator[tuple[Campaign, int]]:
    """Load the pilot campaigns in turn, and yield traces of both classes from each.

    With masks off a fixed input makes whole words of ones or zeros, which draw the extremes.
    """
    extremes = sorted({0, entries - 1, 0x55 % entries, 0xAA % entries})
    campaigns = [Campaign(fixed, False, _PILOT_SEED) for fixed in extremes]
    for campaign in (Campaign(0, True, _PILOT_SEED), *campaigns):
        labels, _ = rig.device.load(campaign, 0, 64)
        for label in (0, 1):
            for trace in np.flatnonzero(labels == label)[: _PILOTS_PER_CAMPAIGN // 2].tolist():
                yield campaign, trace


def _trigger_samples(rig: Rig, trace: int, options: BoardOptions) -> int:
    def measure() -> int:
        if not rig.scope.model.has_fpga:
            if (cycles := rig.device.cycles()) is None:
                return int(options.offset or 0) + int(options.samples or _UNTIMED_SAMPLES)
            return cycles * rig.scope.model.samples_per_cycle
        rig.record(Window(0, 1), trace)
        return rig.scope.trigger_samples()

    return rig.insist(measure, "Timing the operation")


def _peaks(rig: Rig, window: Window, timeline: Timeline, entries: int) -> tuple[float, float]:
    """Return how far the pilots go in the active cycles, and in the tested ones. A rail is 1."""
    model = rig.scope.model
    middle, rate = ((1 << model.bits) - 1) / 2, model.samples_per_cycle
    # A window that misses the design has only its own samples to go by.
    has_design = bool(range(window.samples)[window.part(timeline.active, rate)])
    active = tested = 0.0
    for campaign, trace in _pilots(rig, entries):
        for piece in pieces(window, model):
            codes = rig.insist(partial(rig.record, piece, trace), "A pilot trace")
            levels = np.abs(codes[0] - middle) / middle
            busy = levels[piece.part(timeline.active, rate)] if has_design else levels
            active = max(active, float(busy.max(initial=0)))
            judged = levels[piece.part(tested_cycles(timeline, campaign), rate)]
            tested = max(tested, float(judged.max(initial=0)))
            if tested >= 1:
                return active, tested
    return active, tested


def _choose_gain(
    rig: Rig, window: Window, timeline: Timeline, entries: int, gains: tuple[float, float]
) -> float:
    wanted, (low, high) = DEFAULT_GAIN_DB, gains
    for _ in range(_ROUNDS):
        gain = wanted
        apply_gain(rig, gain)
        peak, tested_peak = _peaks(rig, window, timeline, entries)
        step = _CLIPPING_STEP_DB if peak >= 1 else 20 * math.log10(_WANTED_PEAK / peak)
        wanted = min(high, max(low, round(2 * (gain + step)) / 2))
        if _ACCEPTED_PEAKS[0] <= peak <= _ACCEPTED_PEAKS[1] or wanted == gain:
            break
    if tested_peak >= 1:
        raise BoardError(f"The pilot traces clip even at {gain:g} dB. Check the measurement cable.")
    if peak < _WEAKEST_PEAK:
        raise BoardError(
            f"The pilot traces are nearly flat even at {gain:g} dB. Check the measurement cable."
        )
    return gain
