"""Welch's t at each order from central moments, and how far each value can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._tvla.batches import Floats
from sharesmith._tvla.moments import OUT_OF_RANGE, Moments

# A difference of two moments that is smaller than this part of them is rounding.
_ROUNDING = 1e-12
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


def _welch(gap: Floats, variances: Floats, sizes: NDArray[np.int64]) -> Floats:
    return _ratio(gap, variances[0] / (sizes[0] - 1) + variances[1] / (sizes[1] - 1))


def _pooled(gap: Floats, variances: Floats, sizes: NDArray[np.int64]) -> Floats:
    n0, n1 = map(float, sizes)
    return _ratio(gap, (n0 * variances[0] + n1 * variances[1]) * (1 / n0 + 1 / n1) / (n0 + n1 - 2))


def _ratio(gap: Floats, squared_error: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gap == 0, 0.0, gap / np.sqrt(squared_error))


def _cautious(gap: Floats, variances: Floats, sizes: NDArray[np.int64]) -> Floats:
    # A small class that misses the rare values has too low a variance; the pooled one has not.
    return np.minimum(_welch(np.abs(gap), variances, sizes), _pooled(np.abs(gap), variances, sizes))


def compare_moments(
    means: Floats, variances: Floats, sizes: NDArray[np.int64], safe_variances: Floats
) -> Statistic:
    """Test a centred product, given its mean and variance (divided by n) in each class.

    `safe_variances` are at least `variances`: they count what estimating the centre adds.
    """
    gap = _difference(*means)
    # A class of n traces that takes two values is constant once in 2^n, and then has no variance
    # to show that it is unusual. So it never counts for more than that chance.
    limit = math.sqrt(2 * math.log(2) * int(sizes.min()))
    cautious = np.minimum(_cautious(gap, safe_variances, sizes), limit)
    t = _welch(gap, variances, sizes)
    # Welch's variance can vanish by itself, as for the squares of two traces.
    return Statistic(np.where(np.isinf(t), np.copysign(cautious, gap), t), cautious, limit)


def _difference(a: Floats, b: Floats) -> Floats:
    """Return a - b, or zero where they differ by rounding alone."""
    gap = a - b
    return np.where(np.abs(gap) > _ROUNDING * np.abs(a), gap, 0.0)


def variance(means: Floats, squares: Floats) -> Floats:
    """Return the variance of a quantity from its mean and the mean of its square."""
    return np.maximum(_difference(squares, means**2), 0)


def centring_variance(squares: Floats, sizes: NDArray[np.int64]) -> Floats:
    """Return what estimated means add to the variance of a centred product, in each class.

    It is the exact term for a sample variance, and all that is left for two-valued samples.
    """
    return np.asarray(squares / sizes[:, None])


def require_in_range(varies: NDArray[np.bool_], highest_powers: Floats) -> None:
    """Refuse sums that have overflowed, or underflowed where a sample varies."""
    if not np.isfinite(highest_powers).all():
        raise InputError(OUT_OF_RANGE.format("large"))
    if (varies & (highest_powers < _SMALLEST_POWER)).any():
        raise InputError(OUT_OF_RANGE.format("small"))


def statistics(classes: Moments) -> list[Statistic]:
    """Test two classes of at least two traces each, at every order that their moments allow."""
    tables, sizes = classes.tables, classes.counts
    varies = (tables[:, 1] != 0) | (tables[:, 2] != 0)
    require_in_range(varies, tables[:, -1])

    central = {k: tables[:, k] / sizes[:, None] for k in range(2, 2 * classes.order + 1)}
    gap = (tables[0, 0] - tables[1, 0]) + (tables[0, 1] - tables[1, 1])
    found = [Statistic(_welch(gap, central[2], sizes), _cautious(gap, central[2], sizes))]
    if classes.order >= 2:
        variances = variance(central[2], central[4])
        safe = variances + centring_variance(2 * central[2] ** 2, sizes)
        found.append(compare_moments(central[2], variances, sizes, safe))
    if classes.order >= 3:
        # A constant class cannot be standardised. Zeros in both classes give t = 0 there.
        defined = varies.all(axis=0)
        scale = defined / np.sqrt(np.where(defined, central[2], 1.0))
        standard, power = {}, scale
        for k, moment in central.items():
            power = power * scale
            standard[k] = moment * power
        found += [_standardised(standard, d, sizes) for d in range(3, classes.order + 1)]
    return found


def _standardised(m: dict[int, Floats], d: int, sizes: NDArray[np.int64]) -> Statistic:
    variances = variance(m[d], m[2 * d])
    # The delta method: with z standardised by estimates, each trace adds z^d - a z - b z^2.
    a, b = d * m[d - 1], d / 2 * m[d]
    estimated = (
        variances
        + a * (a - 2 * m[d + 1] + 2 * b * m[3])
        + b * (b * (m[4] - 1) - 2 * (m[d + 2] - m[d]))
    )
    safe = np.maximum(variances, estimated) + centring_variance(2 * m[d] ** 2, sizes)
    return compare_moments(m[d], variances, sizes, safe)
