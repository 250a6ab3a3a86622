"""From a statistic at many points to a verdict with a known rate of false alarms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._tvla.welch import Statistic

FALSE_ALARM_RATE = 1e-5
"""The chance that one test, over all its points, reports a leak in noise."""
CLASSIC_THRESHOLD = 4.5
FINDINGS = {True: "leak", False: "no leak found", None: "undecided"}
# A normal variable exceeds minus this nine times in ten.
_POWER_MARGIN = 1.2816


@dataclass(frozen=True)
class SetupFault:
    """A warning. One that `blinds` the test leaves a set that shows no leak undecided."""

    text: str
    blinds: bool = True


def checked_threshold(threshold: float | None) -> float | None:
    """Refuse a threshold of the user's that no t, or every t, would exceed."""
    if threshold is None:
        return None
    if not isinstance(threshold, Real) or not 0 < float(threshold) < math.inf:
        raise InputError(f"The threshold must be a positive number, not {threshold!r}.")
    return float(threshold)


def corrected_threshold(points: int, freedom: int) -> float:
    """Return the |t| that noise exceeds at any of so many points with at most the stated rate.

    Bonferroni's bound holds however the points are correlated; the tails are Student's.
    """
    from scipy.special import stdtrit

    return max(CLASSIC_THRESHOLD, -float(stdtrit(freedom, FALSE_ALARM_RATE / points / 2)))


@dataclass(frozen=True)
class Peak:
    """The largest |t| of a test. It leaks exactly when that is over its threshold."""

    max_abs_t: float
    point: int
    threshold: float
    leaks: bool
    p_value: float
    detectable_effect: float | None


def find_peak(statistic: Statistic, sizes: NDArray[np.int64], threshold: float | None) -> Peak:
    """Judge a statistic by the user's threshold, or else by the corrected one.

    The corrected threshold is for the cautious t. It is given in terms of Welch's t, at the
    point that decides: the peak, unless only another point leaks.
    """
    from scipy.special import stdtr

    size, cautious, traces = np.abs(statistic.t), statistic.cautious, int(sizes.sum())
    point, strongest = int(size.argmax()), int(cautious.argmax())
    p_value = min(1.0, 2 * size.size * float(stdtr(traces - 2, -cautious[strongest])))
    needed = threshold or corrected_threshold(size.size, traces - 2)
    effect = (needed + _POWER_MARGIN) * math.sqrt(float((1 / sizes).sum()))
    if threshold is None:
        if statistic.limit <= needed:
            effect = math.inf
        deciding = strongest if cautious[point] <= needed < cautious[strongest] else point
        if 0 < cautious[deciding] < math.inf:
            needed *= max(1.0, float(size[deciding] / cautious[deciding]))
    leaks = bool(size[point] > needed)
    return Peak(float(size[point]), point, needed, leaks, p_value, None if leaks else effect)


def is_confirmed(whole: Statistic, halves: Sequence[Statistic], threshold: float) -> bool:
    """Tell whether both halves exceed 4.5 with one sign, at a point that is over the threshold."""
    if len(halves) < 2:
        return False
    a, b = (half.t for half in halves)
    both = np.minimum(np.abs(a), np.abs(b)) > min(threshold, CLASSIC_THRESHOLD)
    return bool((both & (np.sign(a) == np.sign(b)) & (np.abs(whole.t) > threshold)).any())
