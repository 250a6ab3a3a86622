"""Welch's t-test on arrays, in one pass."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from sharesmith._base.errors import require_integer
from sharesmith._tvla.batches import Floats, as_labels, as_traces, require_two_classes
from sharesmith._tvla.moments import Moments
from sharesmith._tvla.welch import statistics

MAX_ORDER = 4


class TTest:
    """Welch's t between two classes of traces, at every sample and each order from 1 to `order`.

    t = (m0 - m1) / sqrt(v0 / n0 + v1 / n1), where m and v are a class's mean and unbiased
    variance of x at order 1, of (x - mean)^2 at order 2, and of ((x - mean) / sd)^d at an order
    d of 3 or 4 (Schneider and Moradi, CHES 2015). It equals `scipy.stats.ttest_ind` with
    `equal_var=False` on those values in float64, and is never NaN: a constant sample gives 0,
    and one that is constant in each class but differs between them gives an infinite t.

    A small t shows only that these traces did not reveal a difference in that moment.
    `sharesmith.tvla` adds a threshold and a verdict.

    >>> test = TTest()
    >>> test.update([[1, 7], [3, 7], [6, 7], [8, 7]], [0, 0, 1, 1])
    >>> test.t.round(2).tolist()
    [[-3.54, 0.0]]
    """

    def __init__(self, order: int = 1) -> None:
        self._order = require_integer("The order", order, 1, MAX_ORDER)
        self._classes: Moments | None = None

    def update(self, traces: ArrayLike, labels: ArrayLike) -> None:
        """Add traces (n by samples, of any integer or float type) and their n labels, 0 or 1.

        A batch that is refused leaves the test as it was.
        """
        seen = self._classes
        start = int(seen.counts.sum()) if seen else 0
        array = as_traces(traces, seen.samples if seen else None)
        membership = as_labels(labels, len(array), start)
        batch = Moments.of(array, membership, 2, self._order, start=start)
        if seen:
            seen.merge(batch)
        else:
            self._classes = batch

    @property
    def t(self) -> Floats:
        """The t of the traces so far, order by samples, signed as class 0 minus class 1."""
        classes = self._classes or Moments.empty(2, self._order, 0)
        require_two_classes(classes.counts)
        return np.stack([statistic.t for statistic in statistics(classes)])
