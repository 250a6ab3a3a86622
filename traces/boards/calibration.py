"""Choosing the gain and the window from pilot traces."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from sharesmith._base.errors import InputError, require_integer
from sharesmith._traces.boards.errors import BoardError, Cause
from sharesmith._traces.boards.models import DEFAULT_GAIN_DB, ScopeModel
from sharesmith._traces.boards.rig import Rig
from sharesmith._traces.boards.scope import Window
from sharesmith._traces.campaign import Campaign

MAX_SAMPLES = 4_000_000
_PILOT_SEED = 0
_PILOTS_PER_CAMPAIGN = 4
_ROUNDS = 8
# The pilots' peak, as a part of the way to the rails. The rest is for rarer inputs and noise.
_WANTED_PEAK, _ACCEPTED_PEAKS = 0.5, (0.4, 0.6)
_WEAKEST_PEAK = 0.05
_CLIPPING_STEP_DB = -10.0


@dataclass(frozen=True)
class Request:
    """What the user has set. None leaves a choice to the pilot traces."""

    gain: float | None = None
    samples: int | None = None
    offset: int | None = None

    def __post_init__(self) -> None:
        gain: object = self.gain
        if gain is not None and (isinstance(gain, bool) or not isinstance(gain, Real)):
            raise InputError(f"gain must be a number of decibels, not {gain!r}.")
        if self.samples is not None:
            require_integer("samples", self.samples, 1, MAX_SAMPLES)
        if self.offset is not None:
            require_integer("offset", self.offset, 0, MAX_SAMPLES)

    def check_against(self, model: ScopeModel) -> None:
        if self.gain is None:
            return
        if model.gains is None:
            raise InputError(f"The ChipWhisperer {model.name} has a fixed gain. Leave --gain out.")
        low, high = model.gains
        if not low <= self.gain <= high:
            raise InputError(
                f"gain must be from {low:g} to {high:g} dB on a {model.name}, not {self.gain:g}."
            )


@dataclass(frozen=True)
class Calibration:
    """`trigger_samples` is the length of the whole operation, of which `window` may be a part."""

    gain: float | None
    window: Window
    trigger_samples: int


def calibrate(rig: Rig, request: Request, entries: int) -> Calibration:
    """Find settings for masks on and off, and for each of `entries` fixed inputs."""
    length = max(_trigger_samples(rig, first) for first in _pilots(rig, entries))
    model = rig.scope.model
    rate = model.samples_per_cycle
    start, stop = rig.device.timeline(length // rate, emulated=rig.scope.emulated).shown
    offset = start * rate if request.offset is None else int(request.offset)
    end = length if stop is None or stop * rate <= offset else stop * rate
    if offset >= length:
        raise InputError(f"offset must be less than the operation's {length:,} samples.")
    window = Window(offset, int(request.samples or end - offset))
    limit = MAX_SAMPLES if model.has_fpga else model.max_samples - offset
    if window.samples > limit:
        raise InputError(
            f"A trace of {window.samples:,} samples is past the limit of {limit:,} on a "
            f"{model.name}. Capture a part, with --samples."
        )
    if request.gain is not None or model.gains is None:
        gain = None if request.gain is None else float(request.gain)
        apply_gain(rig, gain)
        if _peak(rig, window, entries) >= 1:
            advice = Cause.CLIPPING.advice if gain is not None else "Its gain is fixed."
            raise BoardError(f"The pilot traces clip on the {model.name}. {advice}")
    else:
        gain = _choose_gain(rig, window, entries, *model.gains)
    return Calibration(gain, window, length)


def apply_gain(rig: Rig, gain: float | None) -> None:
    if gain is not None:
        rig.insist(lambda: rig.scope.set_gain(gain), "Setting the gain")


def pieces(window: Window, model: ScopeModel) -> list[Window]:
    """Cut a window into parts that fit the scope's buffer. Each takes one run of the trace."""
    stop = window.offset + window.samples
    starts = range(window.offset, stop, model.max_samples)
    return [Window(start, min(model.max_samples, stop - start)) for start in starts]


def _pilots(rig: Rig, entries: int) -> Iterator[int]:
    """Load the pilot campaigns in turn, and yield traces of both classes from each.

    With masks off a fixed input makes whole words of ones or zeros, which draw the extremes.
    """
    extremes = sorted({0, entries - 1, 0x55 % entries, 0xAA % entries})
    campaigns = [Campaign(fixed, False, _PILOT_SEED) for fixed in extremes]
    for campaign in (Campaign(0, True, _PILOT_SEED), *campaigns):
        labels = rig.device.load(campaign, 0, 64).labels
        for label in (0, 1):
            yield from np.flatnonzero(labels == label)[: _PILOTS_PER_CAMPAIGN // 2].tolist()


def _trigger_samples(rig: Rig, trace: int) -> int:
    def measure() -> int:
        if not rig.scope.model.has_fpga:
            return rig.device.cycles() * rig.scope.model.samples_per_cycle
        rig.record(Window(0, 1), trace)
        return rig.scope.trigger_samples()

    return rig.insist(measure, "Timing the operation")


def _peak(rig: Rig, window: Window, entries: int) -> float:
    """Return how far the pilots go from the middle: 1 is a rail."""
    middle = ((1 << rig.scope.model.bits) - 1) / 2
    peak = 0.0
    for trace in _pilots(rig, entries):
        for piece in pieces(window, rig.scope.model):
            codes = rig.insist(partial(rig.record, piece, trace), "A pilot trace")
            peak = max(peak, float(np.abs(codes - middle).max()) / middle)
            if peak >= 1:
                return peak
    return peak


def _choose_gain(rig: Rig, window: Window, entries: int, low: float, high: float) -> float:
    wanted = DEFAULT_GAIN_DB
    for _ in range(_ROUNDS):
        gain = wanted
        apply_gain(rig, gain)
        peak = _peak(rig, window, entries)
        step = _CLIPPING_STEP_DB if peak >= 1 else 20 * math.log10(_WANTED_PEAK / peak)
        wanted = min(high, max(low, round(2 * (gain + step)) / 2))
        if _ACCEPTED_PEAKS[0] <= peak <= _ACCEPTED_PEAKS[1] or wanted == gain:
            break
    if peak >= 1:
        raise BoardError(f"The pilot traces clip even at {gain:g} dB. Check the measurement cable.")
    if peak < _WEAKEST_PEAK:
        raise BoardError(
            f"The pilot traces are nearly flat even at {gain:g} dB. Check the measurement cable."
        )
    return gain
