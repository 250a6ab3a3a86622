"""Shifting each trace to where scared's pattern search finds a common pattern.

The shifts and the drops are decided without the labels: were the classes treated differently,
alignment itself would make a leak.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.progress import Progress, silent
from sharesmith._base.scared_extra import import_scared
from sharesmith._traces.sets.labels import Labels
from sharesmith._traces.sets.rows import ComputedRows, Rows, spans, take
from sharesmith._traces.sets.trace_set import TraceSet

_MIN_WINDOW = 16
_PILOT_TRACES, _PILOT_BYTES, _REFERENCES = 64, 64 << 20, 3
_CLASS_DEPENDENCE = 4.5


@dataclass(frozen=True)
class _Search:
    """Looks for a pattern within `reach` samples of `start`."""

    correlate: Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]
    start: int
    stop: int
    reach: int

    def cut(self, trace: NDArray[Any], shift: int, margin: int = 0) -> NDArray[np.float64]:
        span = np.arange(self.start + shift - margin, self.stop + shift + margin)
        piece = trace.take(span, mode="clip").astype(np.float64)
        return np.asarray(piece - piece.mean())

    def find(
        self, traces: NDArray[Any], pattern: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each trace's best shift, and its correlation there."""
        shifts, scores = np.zeros(len(traces), np.int32), np.zeros(len(traces), np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):
            for index, trace in enumerate(traces):
                fit = self.correlate(self.cut(trace, 0, self.reach), pattern)
                # A flat stretch divides by zero, or by rounding noise.
                fit[~(np.abs(fit) <= 1.001)] = 0
                shifts[index], scores[index] = fit.argmax() - self.reach, fit.max()
        return shifts, scores


def align_traces(
    traces: TraceSet,
    *,
    window: tuple[int, int] | None = None,
    max_shift: int | None = None,
    progress: Progress = silent,
) -> TraceSet:
    """Return the set aligned on the samples in `window`, without the traces that do not fit.

    Sample numbers are those of the typical trace; a shifted trace repeats its first or last value.
    """
    samples = traces.samples
    max_shift = max(1, samples // 10) if max_shift is None else max_shift
    max_shift = require_integer("The largest shift", max_shift, 1, samples)
    start, stop = window or (max_shift, samples - max_shift)
    if not 0 <= start <= stop - _MIN_WINDOW <= samples - _MIN_WINDOW:
        raise InputError(
            f"Cannot align on samples {start:,} to {stop:,}: the window needs at least "
            f"{_MIN_WINDOW} of the {samples:,} samples."
        )
    correlate = import_scared("--align").signal_processing.correlation
    # One sample further than allowed: a best fit there means that the real one lies beyond.
    search = _Search(correlate, start, stop, max_shift + 1)
    pattern = _pattern(traces, search)
    found = []
    for low, high in spans(0, traces.traces, traces.batch_rows):
        found.append(search.find(traces.read(low, high), pattern))
        progress("Aligning", high, traces.traces)
    shifts, scores = (np.concatenate(column) for column in zip(*found, strict=True))
    fits = (np.abs(shifts) <= max_shift) & (scores > np.median(scores) / 2)
    if fits.mean() <= 0.5:
        raise InputError(
            f"Only {fits.sum():,} of the {traces.traces:,} traces in {traces.path} align within "
            f"{max_shift:,} samples. Allow a larger shift, or choose another window."
        )
    kept = np.flatnonzero(fits)
    return _aligned(traces, kept, shifts[kept], *_report(traces, fits, shifts))


def _pattern(traces: TraceSet, search: _Search) -> NDArray[np.float64]:
    """Average some traces, aligned on one of them, at their median position."""
    count = min(traces.traces, _PILOT_TRACES, max(8, _PILOT_BYTES // (8 * traces.samples)))
    pilot = take(traces.source.traces, np.linspace(0, traces.traces - 1, count).astype(np.intp))
    # Two traces can be twice as far apart as either is from the middle.
    wide = replace(search, reach=2 * search.reach)
    learning, testing = pilot[::2], pilot[1::2]
    trials = [wide.find(learning, wide.cut(trace, 0)) for trace in learning[:_REFERENCES]]
    shifts, _ = max(trials, key=lambda trial: float(np.median(trial[1])))
    pattern = _average(search, learning, shifts)
    # On traces that share nothing, every shift is chance and would smear a real leak.
    chance = (math.sqrt(2 * math.log(2 * wide.reach + 1)) + 1) / math.sqrt(len(pattern))
    if not len(testing) or np.median(wide.find(testing, pattern)[1]) <= min(chance, 0.9):
        raise InputError(
            f"The traces in {traces.path} have no pattern in common in samples {search.start:,} to "
            f"{search.stop:,}. Choose another window, or leave out --align."
        )
    return _average(search, pilot, wide.find(pilot, pattern)[0])


def _average(search: _Search, traces: NDArray[Any], shifts: NDArray[Any]) -> NDArray[np.float64]:
    centred = shifts - np.sort(shifts)[len(shifts) // 2]
    pieces = [search.cut(trace, shift) for trace, shift in zip(traces, centred, strict=True)]
    return np.asarray(np.mean(pieces, axis=0))


def _report(
    traces: TraceSet, fits: NDArray[np.bool_], shifts: NDArray[Any]
) -> tuple[str, list[str]]:
    """Say what was done, and what it hides. Only here, with all decided, are the labels read."""
    dropped = np.flatnonzero(~fits)
    listed = ", ".join(str(traces.number(int(position))) for position in dropped[:10])
    listed += ", ..." * (len(dropped) > 10)
    report = (
        f"Alignment moved traces by {shifts[fits].min()} to {shifts[fits].max()} samples, and "
        f"dropped {len(dropped):,} of {traces.traces:,}" + (f": {listed}." if listed else ".")
    )
    doubts = [
        f"The {what} depend on the class. That is a leak, which alignment hides: test without "
        "--align. If the trigger causes it, mend that and capture again."
        for what, values in (("dropped traces", ~fits), ("shifts", np.where(fits, shifts, 0)))
        if traces.has_labels and _depends_on_class(values, traces.labels)
    ]
    return report, doubts


def _depends_on_class(values: NDArray[Any], labels: NDArray[np.uint8]) -> bool:
    if values.min() == values.max() or labels.min() == labels.max():
        return False
    return bool(abs(np.corrcoef(values, labels)[0, 1]) * len(labels) ** 0.5 > _CLASS_DEPENDENCE)


def _aligned(
    original: TraceSet, kept: NDArray[np.intp], shifts: NDArray[Any], report: str, doubts: list[str]
) -> TraceSet:
    def chosen(rows: Rows) -> Rows:
        return ComputedRows(
            (len(kept), *rows.shape[1:]), rows.dtype, lambda a, b: take(rows, kept[a:b])
        )

    source, positions = original.source, np.arange(original.samples)
    unshifted = chosen(source.traces)

    def shifted(start: int, stop: int) -> NDArray[Any]:
        block = unshifted.read(start, stop)
        for trace, shift in zip(block, shifts[start:stop], strict=True):
            trace[:] = trace.take(positions + shift, mode="clip")
        return block

    aligned = replace(
        source,
        traces=ComputedRows(unshifted.shape, unshifted.dtype, shifted),
        data={n: chosen(rows) for n, rows in source.data.items() if len(rows) == original.traces},
        warnings=[*source.warnings, report],
        doubts=[*source.doubts, *doubts],
    )
    labels = None
    if original.has_labels:
        labels = Labels(chosen(original.labelling.rows), original.label_source)
    resources = ExitStack()
    resources.enter_context(original)
    reopen = partial(_aligned, original, kept, shifts, report, doubts)

    def number(position: int) -> int:
        return original.number(int(kept[position]))

    return TraceSet(aligned, labels, resources, reopen, paired=original.paired, number=number)
