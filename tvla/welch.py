"""Welch's t at each order from central moments, and how far each value can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._tvla.batches import Floats
from sharesmith._tvla.moments import OUT_OF_RANGE, Moments

_SMALLEST_POWER = 1e-290


@dataclass(frozen=True)
class Statistic:
    """Welch's t at each point, and a cautious |t|, never larger, for the verdict.

    Welch's t has far heavier tails than Student's when a class is small or the tested quantity
    is skewed or has few values. The cautious t divides by a standard error that allows for that.
    """

    t: Floats
    cautious: Floats
    limit: float = math.inf
    """The most that the cautious t can be with classes of these sizes."""


def _limit(sizes: NDArray[np.int64]) -> float:
    # A class of n traces that takes two values is constant once in 2^n, and then has no variance
    # to show that it is unusual. So it never counts for more than that chance.
    return math.sqrt(2 * math.log(2) * int(sizes.min()))


def compare_moments(
    means: Floats, squares: Floats, spreads: Floats, sizes: NDArray[np.int64]
) -> Statistic:
    """Test a centred product, given its mean and that of its square in each class.

    `spreads` is the product of its two factors' variances.
    """
    # What estimated means add to the product's variance. It is the exact term for a sample
    # variance, and all that is left for two-valued samples.
    centring = (spreads + means**2) / sizes[:, None]
    limit = _limit(sizes)
    t, cautious = _native.stats_compare(means, squares, centring, sizes.tolist(), limit)
    return Statistic(t, cautious, limit)


def require_in_range(varies: NDArray[np.bool_], highest_powers: Floats) -> None:
    """Refuse sums that have overflowed, or underflowed where a sample varies."""
    if not np.isfinite(highest_powers).all():
        raise InputError(OUT_OF_RANGE.format("large"))
    if (varies & (highest_powers < _SMALLEST_POWER)).any():
        raise InputError(OUT_OF_RANGE.format("small"))


def statistics(classes: Moments) -> list[Statistic]:
    """Test two classes of at least two traces each, at every order that their moments allow."""
    tables, sizes = classes.tables, classes.counts
    highest = tables[:, -1]
    # The history comes here at every step, and the extremes nearly always settle it.
    if not _SMALLEST_POWER <= highest.min() <= highest.max() < math.inf:
        require_in_range((tables[:, 1] != 0) | (tables[:, 2] != 0), highest)

    found, limit = np.empty((classes.order, 2, classes.samples)), _limit(sizes)
    _native.stats_welch(tables, sizes.tolist(), limit, found)
    return [
        Statistic(t, cautious, limit if index else math.inf)
        for index, (t, cautious) in enumerate(found)
    ]
