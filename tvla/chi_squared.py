"""Pearson's test on each sample's histogram by class (Moradi et al., TCHES 2018)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._base.errors import InputError
from sharesmith._tvla.batches import Floats, as_traces, require_two_classes
from sharesmith._tvla.moments import GROUPS, HALVES, checked_groups, count_values
from sharesmith._tvla.verdict import CLASSIC_THRESHOLD, FALSE_ALARM_RATE

MAX_SAMPLES = 100_000
_BINS = 32
_MIN_EXPECTED = 5
_SAMPLES_AT_ONCE = 4096
_CLASSIC_SURPRISE = -math.log10(math.erfc(CLASSIC_THRESHOLD / math.sqrt(2)))


@dataclass(frozen=True)
class Bins:
    """For each sample, bins of width 1 / `scale` from `low` up, and an open one at each end."""

    low: Floats
    scale: Floats

    @classmethod
    def fitted(cls, traces: ArrayLike) -> Bins:
        """Span the values of some traces, blind to their class, but not their outliers."""
        array = as_traces(traces, None)
        if array.shape[1] > MAX_SAMPLES:
            raise InputError(
                f"The chi-squared test takes up to {MAX_SAMPLES:,} samples, not "
                f"{array.shape[1]:,}. Name a window, as in --window 0:{MAX_SAMPLES}."
            )
        ranked, trim = np.sort(array, axis=0), len(array) // 32
        least, lower, upper, most = ranked[[0, trim, -1 - trim, -1]].astype(np.float64)
        low = np.maximum(least, lower - (upper - lower))
        span = np.minimum(most, upper + (upper - lower)) - low
        # A constant sample gets one narrow bin, so that any other value falls outside it.
        return cls(low, (_BINS - 3) / np.maximum(span, 1e-300))


@dataclass(frozen=True, repr=False)
class ChiSquaredVerdict:
    """The strongest sample's result: `leaks` is `max_minus_log10_p > threshold`."""

    max_minus_log10_p: float
    at_sample: int
    statistic: float
    degrees_of_freedom: int
    threshold: float
    leaks: bool
    confirmed: bool
    _minus_log10_p: Floats

    @property
    def minus_log10_p(self) -> Floats:
        return self._minus_log10_p


class ChiSquaredTest:
    """Tests whether the classes have one distribution, whichever moments a difference is in.

    `start` and `first_sample` are as for `Assessor`. All parts of a set need the same bins.
    """

    def __init__(self, bins: Bins, *, start: int = 0, first_sample: int = 0) -> None:
        self._bins = bins
        self._position = start
        self._first_sample = first_sample
        self._counts = np.zeros((GROUPS, len(bins.low), _BINS), np.int64)

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Add the next traces and their labels."""
        array = as_traces(traces, len(self._bins.low))
        groups = checked_groups(array, labels, self._position, self._first_sample)
        count_values(array, groups, self._bins.low, self._bins.scale, self._counts)
        self._position += len(array)

    def merge(self, later: ChiSquaredTest) -> None:
        """Add the part that follows this one."""
        self._counts += later._counts
        self._position = later._position

    def result(self) -> ChiSquaredVerdict:
        """Return the verdict on the traces so far."""
        halves = [self._counts[half] for half in HALVES]
        classes = halves[0] + halves[1]
        require_two_classes(classes[:, 0].sum(axis=1))
        starts = range(0, classes.shape[1], _SAMPLES_AT_ONCE)
        parts = [_test(classes[:, first : first + _SAMPLES_AT_ONCE]) for first in starts]
        surprise, pearson, freedom = np.concatenate(parts, axis=1)
        threshold = -math.log10(FALSE_ALARM_RATE / len(surprise))
        peak = int(surprise.argmax())
        strongest = np.argsort(-surprise)[: min((surprise > threshold).sum(), _SAMPLES_AT_ONCE)]
        confirmed = False
        if len(strongest) and self._counts[:, 0].sum(axis=1).min() >= 2:
            weaker = np.minimum(*(_test(half[:, strongest])[0] for half in halves))
            confirmed = bool(weaker.max() > _CLASSIC_SURPRISE)
        return ChiSquaredVerdict(
            max_minus_log10_p=float(surprise[peak]),
            at_sample=self._first_sample + peak,
            statistic=float(pearson[peak]),
            degrees_of_freedom=int(freedom[peak]),
            threshold=threshold,
            leaks=len(strongest) > 0,
            confirmed=confirmed,
            _minus_log10_p=surprise,
        )


def _test(counts: NDArray[np.int64]) -> Floats:
    """Return -log10 p, Pearson's statistic and its degrees of freedom, for class, sample, bin."""
    from scipy.special import xlogy

    sizes = counts[:, 0].sum(axis=1)
    # However small a class is, both ends of the histogram may get a column of their own.
    needed = min(_MIN_EXPECTED * sizes.sum() / sizes.min(), sizes.min())
    observed = _pooled(counts, needed)
    totals = observed.sum(axis=0)
    expected = np.maximum(totals * (sizes / sizes.sum())[:, None, None], 1e-300)
    pearson = ((observed - expected) ** 2 / expected).sum(axis=(0, 2))
    # With few counts, each statistic has too heavy a tail where the other has not.
    likelihood_ratio = 2 * xlogy(observed, observed / expected).sum(axis=(0, 2))
    freedom = np.count_nonzero(totals, axis=1) - 1
    return np.stack([_surprise(np.minimum(pearson, likelihood_ratio), freedom), pearson, freedom])


def _pooled(counts: NDArray[np.int64], needed: float) -> NDArray[np.int64]:
    """Join neighbouring bins until each column holds enough traces; unused columns are empty."""
    pooled = np.zeros_like(counts)
    samples = np.arange(counts.shape[1])
    column = np.zeros(len(samples), np.intp)
    left = counts.sum(axis=(0, 2))
    for by_class in np.moveaxis(counts, 2, 0):
        pooled[:, samples, column] += by_class
        left -= by_class.sum(axis=0)
        column += (pooled[:, samples, column].sum(axis=0) >= needed) & (left >= needed)
    return pooled


def _surprise(statistic: Floats, freedom: NDArray[np.intp]) -> Floats:
    from scipy.special import gammaincc, gammaln

    a, x = np.maximum(freedom, 1) / 2, np.where(freedom > 0, np.maximum(statistic, 0), 0) / 2
    # Past this the tail underflows, and its first asymptotic term is exact to many digits.
    far = np.maximum(x, 600)
    asymptotic = (a - 1) * np.log(far) - far - gammaln(a) - np.log1p((1 - a) / far)
    log_p = np.where(x < far, np.log(gammaincc(a, np.minimum(x, 600))), asymptotic)
    return np.asarray(np.abs(log_p) / math.log(10))
