"""Values far from all others, which swell a sample's variance and so hide a leak.

Beside the real test runs one in which each far value is replaced by its sample's centre. What is
far is decided without the labels, so that test is as valid as the real one. Values are looked at
only where the moments of a run of traces are too large, so sound traces cost almost nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.batches import Floats
from sharesmith._tvla.moments import Moments, Taken, Watch, ranked
from sharesmith._tvla.verdict import FALSE_ALARM_RATE, SetupFault, corrected_threshold
from sharesmith._tvla.welch import statistics

_FENCE = 8.0
# The squares that noise may give a batch, in squared scales: so much a trace, and so much more.
_USUAL = (1.5, _FENCE**2 / 2)
_MIN_TRACES, _PILOT_TRACES, _PILOT_SAMPLES = 8, 64, 1 << 24
_EXAMINED_VALUES = 1 << 20
_NAMED = 5
_NORMAL_QUARTILES = 1.349
_TAILS, _NORMAL_TAILS = (0.1, 0.02), (1.645, 2.326)


class _FarValues:
    """How many far values each sample has, and the farthest. Samples with none take no row."""

    def __init__(self, samples: int) -> None:
        self._rows = np.full(samples, -1, np.int32)
        self._counts = np.zeros(0, np.int64)
        # Farthest first.
        self._distances = np.zeros((0, _NAMED))
        self._positions = np.zeros((0, _NAMED), np.int64)

    def add(
        self,
        columns: NDArray[np.intp],
        counts: NDArray[np.int64],
        distances: Floats,
        positions: NDArray[np.int64],
    ) -> None:
        """Note values, in one row for each of `columns`. Those that are not far have distance 0."""
        if len(new := columns[self._rows[columns] < 0]):
            self._rows[new] = len(self._counts) + np.arange(len(new))
            self._counts = np.concatenate([self._counts, np.zeros(len(new), np.int64)])
            blank = np.zeros((len(new), _NAMED), np.int64)
            self._distances = np.concatenate([self._distances, blank])
            self._positions = np.concatenate([self._positions, blank])
        rows = self._rows[columns]
        self._counts[rows] += counts
        distances = np.hstack([self._distances[rows], distances])
        positions = np.hstack([self._positions[rows], positions])
        order = np.argsort(-distances, axis=1, kind="stable")[:, :_NAMED]
        self._distances[rows] = np.take_along_axis(distances, order, axis=1)
        self._positions[rows] = np.take_along_axis(positions, order, axis=1)

    def noted(self) -> tuple[NDArray[np.intp], NDArray[np.int64], Floats, NDArray[np.int64]]:
        """Return all that is noted, as `add` takes it, in the order of the samples."""
        columns = np.flatnonzero(self._rows >= 0)
        rows = self._rows[columns]
        return columns, self._counts[rows], self._distances[rows], self._positions[rows]


class OutlierLog:
    """Notes on consecutive traces. The first few give each sample its centre and its scale."""

    def __init__(self, samples: int) -> None:
        self._pilot_size = min(max(_PILOT_SAMPLES // samples, _MIN_TRACES), _PILOT_TRACES)
        self._pilot: list[tuple[NDArray[Any], NDArray[np.uint8], int]] = []
        self._is_settled = False
        self._centre, self._scale = np.zeros((2, samples))
        # Without far values, plain sums about the centre are accurate, and cheaper than moments.
        self._sizes = np.zeros(2, np.int64)
        self._sums = np.zeros((2, 2, samples))  # class, power, sample
        self._merged: Moments | None = None
        self._far = _FarValues(samples)

    def watch(self) -> Watch | None:
        """Return what to add the next traces to, once the centre is known."""
        if not self._is_settled:
            return None
        return Watch(self._centre, self._scale, _USUAL, np.empty(self._sums.shape), self._sums)

    def examine(
        self,
        traces: NDArray[Any],
        labels: NDArray[np.uint8],
        start: int,
        watch: Watch,
        taken: Taken,
    ) -> None:
        """Note the traces from position `start` on that were taken under `watch`."""
        self._sizes += np.bincount(labels[: taken.batch.stop], minlength=2)
        if not len(taken.odd):
            return
        traces, labels, start = traces[taken.batch], labels[taken.batch], start + taken.batch.start
        step = max(_EXAMINED_VALUES // len(traces), 1)
        for first in range(0, len(taken.odd), step):
            columns = taken.odd[first : first + step]
            values = traces[:, columns].astype(np.float64)
            far = self._find(values, columns, start)
            if (hit := far.any(axis=0)).any():
                near = np.where(far, 0, values - self._centre[columns])[:, hit]
                for label in (0, 1):
                    own = near[labels == label]
                    watch.batch[label, 0, columns[hit]] = own.sum(axis=0)
                    watch.batch[label, 1, columns[hit]] = (own * own).sum(axis=0)
        self._sums += watch.batch

    def update(self, traces: NDArray[Any], labels: NDArray[np.uint8], start: int) -> None:
        """Note a checked native piece from position `start` on, which was under no watch."""
        if watch := self.watch():
            taken = Moments.empty(2, 1, traces.shape[1]).add(traces, labels, [len(traces)], watch)
            self.examine(traces, labels, start, watch, taken)
            return
        room = self._pilot_size - sum(len(held) for held, _, _ in self._pilot)
        self._pilot.append((traces[:room].copy(), labels[:room].copy(), start))
        if len(traces) >= room:
            self._settle()
        if len(traces) > room:
            self.update(traces[room:], labels[room:], start + room)

    def merge(self, later: OutlierLog) -> None:
        """Add the notes on the traces that follow these."""
        for piece in later._pilot:
            self.update(*piece)
        if not later._is_settled:
            return
        if not self._is_settled:
            self._adopt(later._centre.copy(), later._scale.copy())
        self._merged = self._merged or Moments.empty(2, 1, len(self._centre))
        self._merged.merge(later._trimmed(slice(None)))
        self._far.add(*later._far.noted())

    def faults(
        self,
        classes: Moments,
        specimens: Sequence[NDArray[Any]],
        threshold: float | None,
        first_sample: int,
        number: Callable[[int], int],
    ) -> Iterator[SetupFault]:
        """Describe the worst outliers, if any matter. `specimens` are traces from all over."""
        total = int(classes.counts.sum())
        if total < _MIN_TRACES:
            return
        log = self
        if not self._is_settled:
            log = deepcopy(self)
            log._settle()
        columns, counts, distances, positions = log._far.noted()
        if not len(columns):
            return
        without = log._trimmed(columns)
        kept, whole = without.tables[:, 2].sum(axis=0), classes.tables[:, 2, columns].sum(axis=0)
        trimmed = statistics(without)[0]
        t = np.abs(trimmed.t) if threshold else trimmed.cautious
        spread = _spread(kept / total, log._scale[columns])
        few = max(total // 100, min(total // 10, 3), 1)
        dominated = (2 * kept < whole) & (counts <= few)
        reach = np.where(dominated, distances[:, 0] / spread, 0)

        hides = t.max() > (threshold or corrected_threshold(classes.samples, total - 2))
        if not hides and not reach.any():
            return
        at = int(t.argmax() if hides else reach.argmax())
        count = int(counts[at])
        worst = [number(int(position)) for position in positions[at, distances[at] > 0]]
        found = (
            f"Outliers: at sample {first_sample + columns[at]}, trace {worst[0]} lies "
            f"{distances[at, 0] / spread[at]:.3g} standard deviations out. {count:,} of "
            f"{total:,} traces hold {max(1 - kept[at] / whole[at], 0):.0%} of the variance"
        )
        advice = (
            "Look for a glitch or an overrange, and leave them out with tvla --exclude "
            f"{','.join(map(str, sorted(worst)))}{',...' * (count > len(worst))}."
        )
        if hides:
            hidden = f"without them |t| is {abs(trimmed.t[at]):.1f}"
            yield SetupFault(f"{found}, and hide a leak: {hidden}. {advice}")
            return
        if reach[at] > _reach_of_noise(log._noise(specimens, total), total, count, classes.samples):
            yield SetupFault(f"{found}, which blinds the test there. {advice}")
        else:
            text = f"{found}. Heavy-tailed noise can do that, and order 1 passes without them too."
            yield SetupFault(text, blinds=False)

    def _noise(self, specimens: Sequence[NDArray[Any]], total: int) -> Floats:
        """Return how far out each value of the specimens is, in the samples that vary."""
        samples, step = len(self._centre), max(_EXAMINED_VALUES // len(specimens), 1)
        sizes, filled = np.empty(len(specimens) * samples), 0
        for first in range(0, samples, step):
            strip = slice(first, first + step)
            variances = self._trimmed(strip).tables[:, 2].sum(axis=0) / total
            spread = _spread(variances, self._scale[strip])
            values = np.array([trace[strip] for trace in specimens], np.float64)
            found = (np.abs(values - np.median(values, axis=0)) / spread)[:, np.isfinite(spread)]
            sizes[filled : filled + found.size] = found.ravel()
            filled += found.size
        return sizes[:filled]

    def _trimmed(self, columns: NDArray[np.intp] | slice) -> Moments:
        """Return the two classes at some samples, with each far value replaced by the centre."""
        sums, squares = self._sums[:, 0, columns], self._sums[:, 1, columns]
        means = sums / np.maximum(self._sizes, 1)[:, None]
        trimmed = Moments(self._sizes.copy(), np.zeros((2, 3, means.shape[1])))
        trimmed.tables[:, 0] = self._centre[columns] + means
        trimmed.tables[:, 2] = np.maximum(squares - sums * means, 0)
        if self._merged:
            tables = np.ascontiguousarray(self._merged.tables[:, :, columns])
            trimmed.merge(Moments(self._merged.counts, tables))
        return trimmed

    def _settle(self) -> None:
        traces = np.concatenate([traces for traces, _, _ in self._pilot])
        quarter = len(traces) // 4
        low, centre, high = ranked(traces, [quarter, len(traces) // 2, len(traces) - 1 - quarter])
        self._adopt(centre.copy(), (high - low) / _NORMAL_QUARTILES)

    def _adopt(self, centre: Floats, scale: Floats) -> None:
        self._centre, self._scale, self._is_settled = centre, scale, True
        traces = np.concatenate([traces for traces, _, _ in self._pilot])
        labels = np.concatenate([labels for _, labels, _ in self._pilot])
        start, self._pilot = self._pilot[0][2], []
        self.update(traces, labels, start)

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
        if (hit := far.any(axis=0)).any():
            beyond = (distances - near)[:, hit].T
            positions = np.broadcast_to(start + np.arange(len(values)), beyond.shape)
            self._far.add(columns[hit], far.sum(axis=0)[hit], beyond, positions)
        return np.asarray(far)


def _spread(variances: Floats, scale: Floats) -> Floats:
    """Return each sample's standard deviation, or infinity if it is constant."""
    spread = np.maximum(np.sqrt(variances), scale)
    return np.where(spread == 0, np.inf, spread)


def _reach_of_noise(sizes: Floats, traces: int, outliers: int, samples: int) -> float:
    """Return how many standard deviations noise like `sizes` exceeds at the false-alarm rate.

    Its tail is carried on as a power law, which is further than any lighter tail goes.
    """
    inner, outer = np.quantile(sizes, [1 - tail for tail in _TAILS], overwrite_input=True)
    growth = max(outer / inner if inner else 0, _NORMAL_TAILS[1] / _NORMAL_TAILS[0])
    rarity = _TAILS[1] * traces * samples / FALSE_ALARM_RATE
    with np.errstate(over="ignore"):
        tail = np.float64(growth) ** math.log(rarity, _TAILS[0] / _TAILS[1])
    # The standard deviation of a small set can itself be far too low.
    small = 2 * corrected_threshold(traces * samples, traces - outliers - 2)
    return float(max(max(outer, _NORMAL_TAILS[1]) * tail, small))
