"""Values far from all others, which swell a sample's variance and so hide a leak.

Beside the real test runs one in which each far value is replaced by its sample's centre. What is
far is decided without the labels, so that test is as valid as the real one. Values are looked at
only where the moments of a run of traces are too large, so sound traces cost almost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.batches import Floats
from sharesmith._tvla.moments import GROUPS, Moments, groups_of
from sharesmith._tvla.verdict import FALSE_ALARM_RATE, Fault, corrected_threshold
from sharesmith._tvla.welch import statistics

_FENCE = 8.0
_MIN_TRACES, _PILOT_TRACES, _PILOT_SAMPLES = 8, 64, 1 << 24
_EXAMINED_VALUES = 1 << 20
_NAMED = 5
_NORMAL_QUARTILES = 1.349
_TAILS, _NORMAL_TAILS = (0.1, 0.02), (1.645, 2.326)


class OutlierLog:
    """Notes on consecutive traces. The first few give each sample its centre and its scale."""

    def __init__(self, samples: int) -> None:
        self._pilot_size = min(max(_PILOT_SAMPLES // samples, _MIN_TRACES), _PILOT_TRACES)
        self._pilot: list[tuple[NDArray[Any], NDArray[np.uint8], int]] = []
        self._is_settled = False
        self._centre, self._scale = np.zeros((2, samples))
        # Without far values, plain sums about the centre are accurate, and cheaper than moments.
        self._sizes = np.zeros(2, np.int64)
        self._sums, self._squares = np.zeros((2, 2, samples))
        self._merged = Moments.empty(2, 1, samples)
        self._counts = np.zeros(samples, np.int64)
        # The farthest values of each sample, farthest first.
        self._distances = np.zeros((_NAMED, samples))
        self._positions = np.zeros((_NAMED, samples), np.int64)

    def update(
        self, traces: NDArray[Any], labels: NDArray[np.uint8], start: int, run: Moments
    ) -> None:
        """Note checked traces from position `start` on. `run` has their moments, by group."""
        if self._is_settled:
            self._examine(traces, labels, start, run)
            return
        room = self._pilot_size - sum(len(held) for held, _, _ in self._pilot)
        self._pilot.append((traces[:room].copy(), labels[:room].copy(), start))
        if len(traces) >= room:
            self._settle()
        if len(traces) > room:
            self._measure(traces[room:], labels[room:], start + room)

    def merge(self, later: OutlierLog) -> None:
        """Add the notes on the traces that follow these."""
        for piece in later._pilot:
            self._measure(*piece)
        if not later._is_settled:
            return
        if not self._is_settled:
            self._adopt(later._centre.copy(), later._scale.copy())
        self._merged.merge(later._trimmed())
        self._counts += later._counts
        columns = np.flatnonzero(later._counts)
        self._rank(columns, later._distances[:, columns], later._positions[:, columns])

    def faults(
        self,
        classes: Moments,
        specimens: Floats,
        threshold: float | None,
        first_sample: int,
        number: Callable[[int], int],
    ) -> Iterator[Fault]:
        """Describe the worst outliers, if any matter. `specimens` are traces from all over."""
        total = int(classes.counts.sum())
        if total < _MIN_TRACES:
            return
        log = self
        if not self._is_settled:
            log = deepcopy(self)
            log._settle()
        if not log._counts.any():
            return
        without = log._trimmed()
        kept, whole = (moments.tables[:, 2].sum(axis=0) for moments in (without, classes))
        trimmed = statistics(without)[0]
        t = np.abs(trimmed.t) if threshold else trimmed.cautious
        t = np.where(log._counts > 0, t, 0)
        spread = np.maximum(np.sqrt(kept / total), log._scale)
        spread[spread == 0] = np.inf
        few = max(total // 100, min(total // 10, 3), 1)
        dominated = (2 * kept < whole) & (log._counts <= few)
        reach = np.where(dominated, log._distances[0] / spread, 0)

        hides = t.max() > (threshold or corrected_threshold(classes.samples, total - 2))
        if not hides and not reach.any():
            return
        column = int(t.argmax() if hides else reach.argmax())
        distances, count = log._distances[:, column], int(log._counts[column])
        worst = [number(int(p)) for p in log._positions[distances > 0, column]]
        found = (
            f"Outliers: at sample {first_sample + column}, trace {worst[0]} lies "
            f"{distances[0] / spread[column]:.3g} standard deviations out. {count:,} of "
            f"{total:,} traces hold {max(1 - kept[column] / whole[column], 0):.0%} of the variance"
        )
        advice = (
            "Look for a glitch or an overrange, and leave them out with tvla --exclude "
            f"{','.join(map(str, sorted(worst)))}{',...' * (count > len(worst))}."
        )
        if hides:
            hidden = abs(trimmed.t[column])
            yield Fault(f"{found}, and hide a leak: without them |t| is {hidden:.1f}. {advice}")
            return
        varies = np.isfinite(spread)
        sizes = np.abs(specimens - np.median(specimens, axis=0))[:, varies] / spread[varies]
        if reach[column] > _reach_of_noise(sizes, total, count, classes.samples):
            yield Fault(f"{found}, which blinds the test there. {advice}")
        else:
            text = f"{found}. Heavy-tailed noise can do that, and order 1 passes without them too."
            yield Fault(text, blinds=False)

    def _measure(self, traces: NDArray[Any], labels: NDArray[np.uint8], start: int) -> None:
        self.update(traces, labels, start, Moments.of(traces, groups_of(labels, start), GROUPS, 1))

    def _trimmed(self) -> Moments:
        """Return the two classes, with each far value replaced by the centre."""
        means = self._sums / np.maximum(self._sizes, 1)[:, None]
        rows = self._centre + means, 0 * means, np.maximum(self._squares - self._sums * means, 0)
        trimmed = Moments(self._sizes.copy(), np.stack(rows, axis=1))
        trimmed.merge(self._merged)
        return trimmed

    def _settle(self) -> None:
        ranked = np.sort(np.concatenate([traces for traces, _, _ in self._pilot]), axis=0)
        quarter = len(ranked) // 4
        low, centre, high = ranked[[quarter, len(ranked) // 2, -1 - quarter]].astype(np.float64)
        self._adopt(centre, (high - low) / _NORMAL_QUARTILES)

    def _adopt(self, centre: Floats, scale: Floats) -> None:
        self._centre, self._scale, self._is_settled = centre, scale, True
        traces, labels, starts = zip(*self._pilot, strict=True)
        self._pilot = []
        self._measure(np.concatenate(traces), np.concatenate(labels), starts[0])

    def _examine(
        self, traces: NDArray[Any], labels: NDArray[np.uint8], start: int, run: Moments
    ) -> None:
        offsets = run.tables[:, 0] - self._centre + run.tables[:, 1]
        with np.errstate(over="ignore"):
            sums = run.counts[:, None] * offsets
            squares = run.tables[:, 2] + sums * offsets
            sums, squares = sums[:2] + sums[2:], squares[:2] + squares[2:]
            usual = (1.5 * len(traces) + _FENCE**2 / 2) * self._scale**2
        odd = np.flatnonzero(squares[0] + squares[1] > usual)
        step = max(_EXAMINED_VALUES // len(traces), 1)
        for first in range(0, len(odd), step):
            columns = odd[first : first + step]
            values = traces[:, columns].astype(np.float64)
            far = self._find(values, columns, start)
            if (hit := far.any(axis=0)).any():
                near = np.where(far, 0, values - self._centre[columns])[:, hit]
                for label in (0, 1):
                    own = near[labels == label]
                    sums[label, columns[hit]] = own.sum(axis=0)
                    squares[label, columns[hit]] = (own * own).sum(axis=0)
        self._sizes += run.counts[:2] + run.counts[2:]
        self._sums += sums
        self._squares += squares

    def _find(self, values: Floats, columns: NDArray[np.intp], start: int) -> NDArray[np.bool_]:
        """Note and return which values are far, and widen a scale that the others outgrow."""
        distances, scale = np.abs(values - self._centre[columns]), self._scale[columns]
        # A sample that has mostly one value has no quartiles to go by. Its scale is one step.
        if (still := scale == 0).any():
            steps = np.where(distances[:, still] > 0, distances[:, still], np.inf).min(axis=0)
            scale[still] = np.where(np.isfinite(steps), steps, 0)
        far = distances > _FENCE * scale
        near = np.where(far, 0, distances)
        spread = np.sqrt((near * near).sum(axis=0) / max(len(values), _PILOT_TRACES))
        self._scale[columns] = np.maximum(scale, spread)
        self._counts[columns] += far.sum(axis=0)
        hit = far.any(axis=0)
        beyond = (distances - near)[:, hit]
        positions = np.broadcast_to(start + np.arange(len(values))[:, None], beyond.shape)
        self._rank(columns[hit], beyond, positions)
        return np.asarray(far)

    def _rank(self, columns: NDArray[np.intp], distances: Floats, positions: NDArray[Any]) -> None:
        distances = np.concatenate([self._distances[:, columns], distances])
        positions = np.concatenate([self._positions[:, columns], positions])
        order = np.argsort(-distances, axis=0, kind="stable")[:_NAMED]
        self._distances[:, columns] = np.take_along_axis(distances, order, axis=0)
        self._positions[:, columns] = np.take_along_axis(positions, order, axis=0)


def _reach_of_noise(sizes: Floats, traces: int, outliers: int, samples: int) -> float:
    """Return how many standard deviations noise like `sizes` exceeds at the false-alarm rate.

    Its tail is carried on as a power law, which is further than any lighter tail goes.
    """
    inner, outer = np.quantile(sizes, [1 - tail for tail in _TAILS])
    growth = max(outer / inner if inner else 0, _NORMAL_TAILS[1] / _NORMAL_TAILS[0])
    rarity = _TAILS[1] * traces * samples / FALSE_ALARM_RATE
    with np.errstate(over="ignore"):
        tail = np.float64(growth) ** math.log(rarity, _TAILS[0] / _TAILS[1])
    # The standard deviation of a small set can itself be far too low.
    small = 2 * corrected_threshold(traces * samples, traces - outliers - 2)
    return float(max(max(outer, _NORMAL_TAILS[1]) * tail, small))
