"""Runs all the chosen tests in one pass over a trace set, here or on a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from sharesmith._base.cluster import ordered_map
from sharesmith._base.progress import Progress
from sharesmith._traces.sets.trace_set import TraceSet
from sharesmith._tvla.assessment import Assessor
from sharesmith._tvla.bivariate import BivariateTest
from sharesmith._tvla.chi_squared import Bins, ChiSquaredTest
from sharesmith._tvla.snr import Snr

# A cluster gets at least this many parts if it can, none of more than so many samples.
_PARTS = 16
_PART_SAMPLES = 1 << 28
_BATCHES_IN_PLACE = 16
_STEP = "Testing"


@dataclass(frozen=True)
class ChosenTests:
    """Which tests to run. Without an `order` there are no classes, and only the SNR is taken."""

    window: range
    order: int | None
    threshold: float | None
    bivariate: range | None
    bins: Bins | None
    snr: tuple[str, int] | None
    fixed_input: tuple[int, ...] | None = None
    """The SNR leaves out the traces that have this value of its data."""


class Battery:
    """The chosen tests, on the traces from `start` on."""

    def __init__(self, chosen: ChosenTests, start: int = 0) -> None:
        self.chosen, threshold = chosen, chosen.threshold
        place = {"start": start, "first_sample": chosen.window.start}
        self.assessor = self.bivariate = self.chi2 = self.snr = None
        if chosen.order:
            self.assessor = Assessor(chosen.order, threshold=threshold, **place)
        if chosen.bivariate is not None:
            self.bivariate = BivariateTest(chosen.bivariate, threshold=threshold, start=start)
        if chosen.bins:
            self.chi2 = ChiSquaredTest(chosen.bins, **place)
        if chosen.snr:
            self.snr = Snr(len(chosen.window), **place)

    def take(self, source: TraceSet, rows: range) -> None:
        """Read the next traces, and give them to every test."""
        traces = source.view(rows.start, rows.stop)
        windowed = traces[:, self.chosen.window.start : self.chosen.window.stop]
        if self.assessor:
            labels = source.read_labels(rows.start, rows.stop)
            self.assessor.update(windowed, labels, source.batch_rows)
            if self.bivariate:
                self.bivariate.update(traces, labels)
            if self.chi2:
                self.chi2.update(windowed, labels)
        if self.snr and self.chosen.snr:
            name, byte = self.chosen.snr
            values = source.data_bytes(name, rows.start, rows.stop)
            if self.chosen.fixed_input:
                varied = (values != self.chosen.fixed_input).any(axis=1)
                windowed, values = windowed[varied], values[varied]
            if len(values):
                self.snr.update(windowed, values[:, byte])

    def merge(self, later: Battery) -> None:
        """Add the part that follows this one."""
        for name in ("assessor", "bivariate", "chi2", "snr"):
            if test := getattr(self, name):
                test.merge(getattr(later, name))


def run_battery(
    source: TraceSet,
    chosen: ChosenTests,
    scheduler: str | None,
    progress: Progress,
    *,
    in_place: bool,
) -> Battery:
    """Test a whole set. Workers open it themselves, so they must see it at the same path.

    `in_place` is whether the traces are in memory just as they are tested.
    """
    whole, everything = Battery(chosen), range(source.traces)
    progress(_STEP, 0, source.traces)
    if scheduler is None:
        # Each call has a fixed cost, and only the t-tests work on traces without copying them.
        is_free = in_place and not (chosen.bivariate or chosen.bins or chosen.snr)
        for rows in _pieces(everything, source.batch_rows * (_BATCHES_IN_PLACE if is_free else 1)):
            whole.take(source, rows)
            progress(_STEP, rows.stop, source.traces)
        return whole

    size = max(1, min(-(-source.traces // _PARTS), _PART_SAMPLES // source.samples))
    if size > source.batch_rows:
        size -= size % source.batch_rows
    work = partial(_test_part, source, chosen)
    with closing(ordered_map(work, _pieces(everything, size), scheduler)) as parts:
        for rows, part in zip(_pieces(everything, size), parts, strict=True):
            whole.merge(part)
            progress(_STEP, rows.stop, source.traces)
    return whole


def _test_part(source: TraceSet, chosen: ChosenTests, part: range) -> Battery:
    battery = Battery(chosen, part.start)
    # Each task has unpickled, and so opened, a set of its own.
    with source:
        for rows in _pieces(part, source.batch_rows):
            battery.take(source, rows)
    return battery


def _pieces(rows: range, size: int) -> Iterator[range]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
