"""The second-order test on pairs of samples, for shares that are handled at different times."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._base.errors import InputError
from sharesmith._tvla.batches import Floats, as_traces, require_two_classes
from sharesmith._tvla.moments import GROUPS, HALVES, OUT_OF_RANGE, add_products, checked_groups
from sharesmith._tvla.verdict import checked_threshold, find_peak, is_confirmed
from sharesmith._tvla.welch import Statistic, compare_moments, require_in_range

MAX_WINDOW = 1000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True, repr=False)
class BivariateVerdict:
    """As `OrderVerdict`, over all pairs in `window` (start, stop). `t` is their symmetric map."""

    window: tuple[int, int]
    max_abs_t: float
    at_samples: tuple[int, int]
    threshold: float
    leaks: bool
    confirmed: bool
    p_value: float
    detectable_effect: float | None
    _t: Floats

    @property
    def t(self) -> Floats:
        return self._t


class _Products:
    """The sums of all products of two of 1, a and a^2, where a is a trace minus `centre`.

    One matrix product makes them, and the centre follows the mean so that nothing cancels.
    """

    def __init__(self, width: int) -> None:
        self.centre = np.zeros(width)
        self.sums = np.zeros((2 * width + 1, 2 * width + 1))
        self._linear, self._square = slice(1, width + 1), slice(width + 1, None)

    @property
    def count(self) -> int:
        return int(self.sums[0, 0])

    def add(self, traces: NDArray[Any]) -> None:
        if not self.count:
            self.centre = traces[0].astype(np.float64)
        centred = traces.astype(np.float64, order="C")
        centred -= self.centre
        total = self.sums[0, self._linear] + centred.sum(axis=0)
        centred -= self._move_to(self.centre + total / (self.count + len(traces)))
        add_products(centred, self.sums)

    def merge(self, other: _Products) -> None:
        if not self.count:
            self.centre = other.centre
        if other.count:
            weight = other.count / (self.count + other.count)
            self._move_to(self.centre + weight * (other.centre - self.centre))
            self.sums += other._moved(other.sums.copy(), self.centre - other.centre)

    def moments(self) -> tuple[Floats, Floats]:
        """Return the means of ab and of (ab)^2 for each two samples, about their exact means."""
        means = self.sums / self.count
        self._moved(means, means[0, self._linear].copy())
        return means[self._linear, self._linear], means[self._square, self._square]

    def _move_to(self, centre: Floats) -> Floats:
        step = centre - self.centre
        self._moved(self.sums, step)
        self.centre = centre
        return step

    def _moved(self, sums: Floats, step: Floats) -> Floats:
        by_row = step[:, None]
        for side in (sums, sums.T):
            # (a - s)^2 = a^2 - s a - s (a - s)
            side[self._square] -= by_row * side[self._linear]
            side[self._linear] -= by_row * side[0]
            side[self._square] -= by_row * side[self._linear]
        return sums


class BivariateTest:
    """Welch's t on (x_i - mean_i)(x_j - mean_j), for all i < j in a window of whole traces.

    `start` is the position of its first trace in the set, as for `Assessor`.
    """

    def __init__(self, window: range, *, threshold: float | None = None, start: int = 0) -> None:
        if not 2 <= len(window) <= MAX_WINDOW:
            raise InputError(
                f"The bivariate test takes 2 to {MAX_WINDOW:,} samples, not {len(window):,}. "
                "Name a window, as in --bivariate 100:300."
            )
        self._window = window
        self._threshold = checked_threshold(threshold)
        self._position = start
        self._groups = [_Products(len(window)) for _ in range(GROUPS)]

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Add the next traces and their labels."""
        array = as_traces(traces, None)[:, self._window.start : self._window.stop]
        groups = checked_groups(array, labels, self._position, self._window.start)
        block = min(_BLOCK_VALUES // len(self._window), 4096)
        for group, products in enumerate(self._groups):
            rows = np.flatnonzero(groups == group)
            for first in range(0, len(rows), block):
                with np.errstate(over="ignore", invalid="ignore"):
                    products.add(array[rows[first : first + block]])
                if not np.isfinite(products.sums.diagonal()).all():
                    raise InputError(OUT_OF_RANGE.format("large"))
        self._position += len(array)

    def merge(self, later: BivariateTest) -> None:
        """Add the part that follows this one."""
        for ours, theirs in zip(self._groups, later._groups, strict=True):
            ours.merge(theirs)
        self._position = later._position

    def result(self) -> BivariateVerdict:
        """Return the verdict on the traces so far."""
        width, start = len(self._window), self._window.start
        classes = [_Products(width), _Products(width)]
        for group, products in enumerate(self._groups):
            classes[group % 2].merge(products)
        sizes = np.array([products.count for products in classes])
        require_two_classes(sizes)
        whole = _statistic(classes)
        peak = find_peak(whole, sizes, self._threshold)
        halves = []
        if peak.leaks and min(products.count for products in self._groups) >= 2:
            halves = [_statistic(self._groups[half]) for half in HALVES]
        i, j = np.triu_indices(width, 1)
        t = np.zeros((width, width))
        t[i, j] = t[j, i] = whole.t
        return BivariateVerdict(
            window=(start, self._window.stop),
            max_abs_t=peak.max_abs_t,
            at_samples=(start + int(i[peak.point]), start + int(j[peak.point])),
            threshold=peak.threshold,
            leaks=peak.leaks,
            confirmed=is_confirmed(whole, halves, peak.threshold),
            p_value=peak.p_value,
            detectable_effect=peak.detectable_effect,
            _t=t,
        )


def _statistic(classes: list[_Products]) -> Statistic:
    sizes = np.array([products.count for products in classes])
    i, j = np.triu_indices(len(classes[0].centre), 1)
    gathered = []
    for products in classes:
        first, second = products.moments()
        spread = first.diagonal()
        require_in_range(spread != 0, second.diagonal())
        gathered.append((first[i, j], second[i, j], spread[i] * spread[j]))
    means, squares, spreads = np.stack(gathered, axis=1)
    return compare_moments(means, squares, spreads, sizes)
