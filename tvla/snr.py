"""The signal-to-noise ratio of a byte of data, at each sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sharesmith._base.errors import InputError
from sharesmith._tvla.batches import Floats, as_labels, as_traces
from sharesmith._tvla.moments import Moments

MAX_SAMPLES = 25_000
_VALUES = 256


@dataclass(frozen=True, repr=False)
class SnrResult:
    """The largest ratio, and what noise alone gives on average with so many traces and values."""

    max_snr: float
    at_sample: int
    values: int
    noise_floor: float
    _snr: Floats

    @property
    def snr(self) -> Floats:
        return self._snr


class Snr:
    """Var(E[x | value]) / E[Var(x | value)], with each value weighted by its traces.

    It is a measure, not a verdict. `start` and `first_sample` are as for `Assessor`.
    """

    def __init__(self, samples: int, *, start: int = 0, first_sample: int = 0) -> None:
        if samples > MAX_SAMPLES:
            raise InputError(
                f"The SNR takes up to {MAX_SAMPLES:,} samples, not {samples:,}. "
                f"Name a window, as in --window 0:{MAX_SAMPLES}."
            )
        self._start = start
        self._first_sample = first_sample
        self._groups = Moments.empty(_VALUES, 1, samples)

    def update(self, traces: ArrayLike, values: ArrayLike) -> None:
        """Add the next traces, and the byte that goes with each."""
        position = self._start + int(self._groups.counts.sum())
        array = as_traces(traces, self._groups.samples)
        groups = as_labels(values, len(array), position, _VALUES)
        self._groups.merge(
            Moments.of(array, groups, _VALUES, 1, start=position, first_sample=self._first_sample)
        )

    def merge(self, later: Snr) -> None:
        """Add the part that follows this one."""
        self._groups.merge(later._groups)

    def result(self) -> SnrResult:
        """Return the ratio over the traces so far."""
        seen = np.flatnonzero(self._groups.counts)
        counts, tables = self._groups.counts[seen], self._groups.tables
        traces = int(counts.sum())
        if not 2 <= len(seen) < traces:
            raise InputError(
                f"The SNR needs a byte that varies and also repeats, but this one takes "
                f"{len(seen)} value(s) in {traces:,} traces. Choose another, or add traces."
            )
        means = (tables[seen, 0] - tables[seen[0], 0]) + tables[seen, 1]
        signal = counts @ (means - counts @ means / traces) ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            snr = np.where(signal == 0, 0.0, signal / tables[:, 2].sum(axis=0))
        peak = int(snr.argmax())
        floor = (len(seen) - 1) / (traces - len(seen))
        return SnrResult(float(snr[peak]), self._first_sample + peak, len(seen), floor, snr)
