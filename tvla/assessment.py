"""A t-test with its verdict, its history and its warnings."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._tvla.batches import Floats, as_labels, as_traces, require_two_classes
from sharesmith._tvla.moments import GROUPS, HALVES, Moments, groups_of, native_pieces
from sharesmith._tvla.outliers import OutlierLog
from sharesmith._tvla.setup_faults import label_order_faults, setup_faults
from sharesmith._tvla.setup_log import SetupLog
from sharesmith._tvla.ttest import MAX_ORDER
from sharesmith._tvla.verdict import (
    CLASSIC_THRESHOLD,
    Peak,
    SetupFault,
    checked_threshold,
    corrected_threshold,
    find_peak,
    is_confirmed,
)
from sharesmith._tvla.welch import Statistic, statistics

_STEPS_IN_A_DECADE = (10, 12, 16, 20, 25, 32, 40, 50, 63, 80)
_STEPS: list[int] = [step * 10**decade for decade in range(19) for step in _STEPS_IN_A_DECADE]
_SUSPICIOUS = 0.01
# In fewer traces, a quantised sample can be constant in each class by chance, and t infinite.
_FEWEST_TRACES_TO_DOUBT = 100


@dataclass(frozen=True)
class OrderVerdict:
    """One order's verdict, over all the traces: `leaks` is `max_abs_t > threshold`."""

    order: int
    max_abs_t: float
    at_sample: int
    threshold: float
    leaks: bool | None
    """None for no decision: a fault could hide a leak, or missed outliers explain the peak."""
    confirmed: bool
    """Whether two independent halves each show the leak too."""
    p_value: float
    """A bound on the chance that noise gives as strong a result at any sample."""
    first_leak_at: int | None
    """The first step of the history from which on it leaks."""
    detectable_effect: float | None
    """For a pass: the gap, in standard deviations, that would have shown nine times in ten.
    It is infinite if the classes are too small for any gap to show."""


@dataclass(frozen=True)
class History:
    """The verdict as the traces came in, at ten steps a decade and at the end."""

    traces: NDArray[np.int64]
    max_abs_t: Floats  # order, step
    threshold: Floats  # order, step


@dataclass(frozen=True)
class Assessment:
    """All that the t-tests say of a set. Column 0 of `t` is sample `first_sample`."""

    traces: int
    samples: int
    first_sample: int
    class_sizes: tuple[int, int]
    t: Floats  # order, sample
    orders: tuple[OrderVerdict, ...]
    history: History
    warnings: tuple[str, ...]

    @property
    def leaks(self) -> bool:
        return any(verdict.leaks for verdict in self.orders)

    @property
    def undecided(self) -> bool:
        """Whether it is no pass, although nothing leaks. The warnings say why."""
        return not self.leaks and self.orders[0].leaks is None


class Assessor:
    """Tests orders 1 to `order` on a stream of traces, in bounded memory. It can be pickled.

    To spread a set, give each consecutive part an assessor with its `start` (the position of its
    first trace), and `merge` them in order into one that starts at 0. The result, with its
    halves, history and warnings, does not depend on the parts or the batches, except for which
    values on the edge of the noise count as outliers.
    """

    def __init__(
        self,
        order: int = 1,
        *,
        threshold: float | None = None,
        start: int = 0,
        first_sample: int = 0,
    ) -> None:
        self._order = require_integer("The order", order, 1, MAX_ORDER)
        self._threshold = checked_threshold(threshold)
        self._start = self._stop = start
        self._first_sample = first_sample
        # Moments of consecutive runs of traces. From position 0 on, there is just one. A later
        # part keeps one for each step of the history, which only the whole can compute.
        self._runs: list[Moments] = []
        self._history: dict[int, list[Peak]] = {}
        self._log: SetupLog | None = None
        self._outliers: OutlierLog | None = None

    @property
    def traces(self) -> int:
        """How many traces it has taken."""
        return self._stop - self._start

    def update(self, traces: ArrayLike, labels: ArrayLike, batch: int | None = None) -> None:
        """Add the next traces (n by samples) and their labels, 0 or 1.

        With `batch`, the result is that of one call for each so many traces, but comes sooner.
        """
        array = as_traces(traces, self._runs[0].samples if self._runs else None)
        classes = as_labels(labels, len(array), self._stop)
        for first, piece in native_pieces(array):
            rows, start = slice(first, first + len(piece)), self._stop
            self._log = self._log or SetupLog(piece.shape[1])
            prints = self._add(piece, classes[rows], batch or len(piece))
            self._log.update(array[rows], classes[rows], start, prints)

    def merge(self, later: Assessor) -> None:
        """Add the part that starts where this one stops."""
        if later._start != self._stop:
            raise InputError(
                f"A part that starts at trace {later._start:,} cannot follow "
                f"one that stops at {self._stop:,}."
            )
        if later._order != self._order:
            raise InputError(f"Cannot merge a test of order {later._order} into {self._order}.")
        self._history.update(later._history)
        for run in later._runs:
            self._open_run(run.samples).merge(run)
            self._advance(int(run.counts.sum()))
        if later._log:
            self._log = self._log or SetupLog(later._runs[0].samples)
            self._log.merge(later._log)
        if self._outliers and later._outliers:
            self._outliers.merge(later._outliers)
        else:
            self._outliers = self._outliers or deepcopy(later._outliers)

    def peek(self) -> tuple[OrderVerdict, ...]:
        """Return each order's verdict so far, or nothing while a class has under two traces.

        Each look is another chance of a false alarm, so stop early only on a `confirmed` leak.
        Only `result` looks for faults that hide a leak, so take a pass from there.
        """
        classes = self._classes()
        return self._verdicts(statistics(classes)) if classes.counts.min() >= 2 else ()

    def result(
        self,
        *,
        label_order: bool = True,
        number: Callable[[int], int] = int,
        doubts: Sequence[str] = (),
    ) -> Assessment:
        """Return the assessment so far. Traces that cannot be judged are refused.

        Turn `label_order` off if the traces do not come in the order of their capture.
        `number` gives the number that the user knows a trace by, from its position. `doubts` are
        the caller's own reasons why these traces cannot pass.
        """
        classes = self._classes()
        require_two_classes(classes.counts)
        assert self._log and self._outliers
        found = statistics(classes)
        verdicts = self._verdicts(found)
        if not any(verdict.leaks for verdict in verdicts):
            _require_signal(classes, self._log)
        steps = self._steps(found)
        history = History(
            np.array(list(steps)),
            np.array([[peak.max_abs_t for peak in peaks] for peaks in steps.values()]).T,
            np.array([[peak.threshold for peak in peaks] for peaks in steps.values()]).T,
        )
        leaks, first = bool(verdicts[0].leaks), self._first_sample
        has_leaked = self._last_leak(1) >= _FEWEST_TRACES_TO_DOUBT and self._threshold is None
        faults = [
            *setup_faults(self._log, classes, found[0].t, leaks, first, number, has_leaked),
            *map(SetupFault, doubts),
        ]
        if not leaks:
            specimens = [kept.trace for kept in self._log.specimens]
            faults += self._outliers.faults(classes, specimens, self._threshold, first, number)
        warnings = [
            *(label_order_faults(self._log, classes.counts) if label_order else ()),
            *(fault.text for fault in faults),
            *(doubt for verdict in verdicts for doubt in self._doubts(verdict, classes.samples)),
        ]
        if any(fault.blinds for fault in faults):
            verdicts = tuple(
                verdict if verdict.leaks else replace(verdict, leaks=None, detectable_effect=None)
                for verdict in verdicts
            )
        return Assessment(
            self.traces,
            classes.samples,
            self._first_sample,
            (int(classes.counts[0]), int(classes.counts[1])),
            np.stack([statistic.t for statistic in found]),
            verdicts,
            history,
            tuple(warnings),
        )

    def _add(
        self, piece: NDArray[Any], labels: NDArray[np.uint8], batch: int
    ) -> NDArray[np.uint64]:
        """Read a native piece once, for its moments and its outliers. Return its fingerprints."""
        assert self._log
        self._outliers = self._outliers or OutlierLog(piece.shape[1])
        groups, prints, done = groups_of(labels, self._stop), [], 0
        while done < len(piece):
            start, watch = self._stop, self._outliers.watch()
            size, rest = min(len(piece) - done, _next_step(start) - start), batch - done % batch
            ends = [*range(rest, size, batch), size] if watch else [min(rest, size)]
            rows = slice(done, done + ends[-1])
            taken = self._open_run(piece.shape[1]).add(
                piece[rows],
                groups[rows],
                ends,
                watch,
                self._log.fingerprint_columns,
                start=start,
                first_sample=self._first_sample,
            )
            if watch:
                self._outliers.examine(piece[rows], labels[rows], start, watch, taken)
            else:
                self._outliers.update(piece[rows], labels[rows], start)
            del watch  # The history needs its memory.
            prints.append(taken.fingerprints)
            done += taken.batch.stop
            self._advance(taken.batch.stop)
        return np.concatenate(prints)

    def _open_run(self, samples: int) -> Moments:
        if not self._runs or (self._start > 0 and _is_step(self._stop)):
            self._runs.append(Moments.empty(GROUPS, self._order, samples))
        return self._runs[-1]

    def _advance(self, traces: int) -> None:
        self._stop += traces
        if self._start == 0 and _is_step(self._stop):
            classes = self._classes()
            if classes.counts.min() >= 2:
                self._history[self._stop] = self._peaks(statistics(classes))

    def _classes(self) -> Moments:
        if self._start > 0:
            raise InputError("A part has no verdict. Merge it into the assessor that starts at 0.")
        if not self._runs:
            return Moments.empty(2, self._order, 0)
        first, second = (self._runs[0].view_of(half) for half in HALVES)
        classes = first.copy()
        classes.merge(second)
        return classes

    def _peaks(self, found: list[Statistic]) -> list[Peak]:
        return [find_peak(statistic, self._sizes(), self._threshold) for statistic in found]

    def _sizes(self) -> NDArray[np.int64]:
        return np.asarray(self._runs[0].counts.reshape(2, 2).sum(axis=0))

    def _is_beyond_normal(self, means: Statistic, peak: Peak) -> bool:
        """Tell whether no normal noise explains a peak, whatever the variances (Hsu's bound)."""
        freedom = int(self._sizes().min()) - 1
        return not self._threshold and peak.max_abs_t > corrected_threshold(len(means.t), freedom)

    def _steps(self, found: list[Statistic]) -> dict[int, list[Peak]]:
        return {**self._history, self.traces: self._peaks(found)}

    def _verdicts(self, found: list[Statistic]) -> tuple[OrderVerdict, ...]:
        steps = self._steps(found)
        by_half = []
        if any(peak.leaks for peak in steps[self.traces]) and self._runs[0].counts.min() >= 2:
            by_half = [statistics(self._runs[0].view_of(half)) for half in HALVES]
        verdicts = []
        for index, peak in enumerate(steps[self.traces]):
            last_clean = max((n for n, peaks in steps.items() if not peaks[index].leaks), default=0)
            confirmed = is_confirmed(found[index], [h[index] for h in by_half], peak.threshold)
            undecided = index == 0 and not peak.leaks and self._is_beyond_normal(found[0], peak)
            verdicts.append(
                OrderVerdict(
                    order=index + 1,
                    max_abs_t=peak.max_abs_t,
                    at_sample=self._first_sample + peak.point,
                    threshold=peak.threshold,
                    leaks=None if undecided else peak.leaks,
                    confirmed=confirmed,
                    p_value=peak.p_value,
                    first_leak_at=min((n for n in steps if n > last_clean), default=None),
                    detectable_effect=None if undecided else peak.detectable_effect,
                )
            )
        return tuple(verdicts)

    def _last_leak(self, order: int) -> int:
        return max((n for n, peaks in self._history.items() if peaks[order - 1].leaks), default=0)

    def _doubts(self, verdict: OrderVerdict, samples: int) -> Iterator[str]:
        name = f"Order {verdict.order}"
        peak = f"|t| = {verdict.max_abs_t:.2f} at sample {verdict.at_sample}"
        earlier = self._last_leak(verdict.order)
        if verdict.leaks is None:
            yield (
                f"{name} has {peak}, but the smaller class varies far less than the other: it may "
                "just have missed rare outliers. Capture more of it, or set --threshold."
            )
        elif verdict.leaks:
            if verdict.p_value > _SUSPICIOUS:
                yield (
                    f"{name} is over your threshold, but noise could well give {peak} in "
                    f"{samples:,} samples. Capture more traces to be sure."
                )
        elif verdict.p_value < _SUSPICIOUS and verdict.max_abs_t > CLASSIC_THRESHOLD:
            yield (
                f"{name} is close to a leak: {peak} is under its threshold of "
                f"{verdict.threshold:.2f}, but noise seldom gets that far. Capture more traces "
                "to settle it."
            )
        elif verdict.max_abs_t > corrected_threshold(samples, self.traces - 2):
            yield (
                f"{name} has {peak}, but noise can give that when a class is this small or has "
                "so few values. Capture more of the smaller class to settle it."
            )
        elif earlier >= _FEWEST_TRACES_TO_DOUBT and self._threshold is None:
            yield (
                f"{name} was over the threshold after {earlier:,} traces, and is under it "
                "now. Look for a change in the set-up, or for outliers."
            )


def _require_signal(classes: Moments, log: SetupLog) -> None:
    advice = "so they show nothing of the device. Check the probe, the gain and the trigger."
    if log.flat_traces == log.traces:
        raise InputError(f"All {log.traces:,} traces are flat, from trace 0 on, {advice}")
    if not classes.tables[:, 2].any():
        raise InputError(f"All {log.traces:,} traces are the same as trace 0, {advice}")


def _next_step(traces: int) -> int:
    return _STEPS[bisect_right(_STEPS, traces)]


def _is_step(traces: int) -> bool:
    return _next_step(traces - 1) == traces
