"""The stated rate is one in 100,000 sets, too rare to count. So these tests count how often
noise passes the same rule at a rate that can be counted, and then check whole verdicts."""

import numpy as np
import pytest
from scipy import stats

from sharesmith._tvla.bivariate import BivariateTest
from sharesmith._tvla.chi_squared import Bins, ChiSquaredTest
from sharesmith._tvla.moments import Moments
from sharesmith._tvla.verdict import corrected_threshold
from sharesmith._tvla.welch import statistics
from support.traces.statistics import assess

NOISES = {
    "normal": lambda rng, shape: rng.standard_normal(shape, dtype=np.float32),
    "skewed": lambda rng, shape: rng.standard_exponential(shape, dtype=np.float32),
    "two values": lambda rng, shape: rng.integers(2, size=shape, dtype=np.uint8),
    "rare spikes": lambda rng, shape: rng.integers(32, size=shape, dtype=np.uint8) == 0,
}
CASES = [("normal", sizes) for sizes in [(2, 2), (3, 3), (2, 30), (10, 10), (14, 36), (50, 50)]] + [
    (name, sizes) for name in list(NOISES)[1:] for sizes in [(40, 40), (20, 150)]
]


def draw(rng, name, sizes, samples):
    labels = rng.permutation(np.repeat(np.array([0, 1], np.uint8), sizes))
    return NOISES[name](rng, (len(labels), samples)), labels


def at_most(trials, rate):
    return stats.binom.isf(1e-3, trials, rate)


@pytest.mark.parametrize(("name", "sizes"), CASES)
def test_each_order_holds_its_rate_at_100_000_samples(name, sizes, rng):
    traces, labels = draw(rng, name, sizes, 100_000)
    threshold = stats.t.isf(1e-4 / 2, len(labels) - 2)
    for statistic in statistics(Moments.of(traces, labels, 2, 4)):
        assert not np.isnan(statistic.t).any()
        assert (statistic.cautious > threshold).sum() <= at_most(100_000, 1e-4)


@pytest.mark.parametrize(("name", "sizes"), CASES)
def test_the_bivariate_test_holds_its_rate(name, sizes, rng):
    p_values = []
    for _ in range(40):
        test = BivariateTest(range(60))
        test.update(*draw(rng, name, sizes, 60))
        p_values.append(test.result().p_value)
    assert sum(p < 0.1 for p in p_values) <= at_most(40, 0.1)
    assert min(p_values) > 1e-5


@pytest.mark.parametrize(("name", "sizes"), CASES)
def test_the_chi_squared_test_holds_its_rate(name, sizes, rng):
    traces, labels = draw(rng, name, sizes, 20_000)
    test = ChiSquaredTest(Bins.fitted(traces))
    test.update(traces, labels)
    result = test.result()
    assert (result.minus_log10_p > 3).sum() <= at_most(20_000, 1e-3)
    assert not result.leaks


def test_welch_with_students_tails_alone_would_not(rng):
    traces, labels = draw(rng, "normal", (5, 300), 5000)
    result = assess(traces, labels, order=2)
    assert result.orders[1].max_abs_t > corrected_threshold(5000, 303)
    assert not result.leaks


def test_the_rate_over_whole_traces_is_reached_and_not_passed(rng):
    sets = [assess(*draw(rng, "normal", (4, 4), 200)) for _ in range(400)]
    alarms = sum(result.orders[0].p_value < 0.1 for result in sets)
    assert stats.binom.ppf(1e-3, 400, 0.095) <= alarms <= at_most(400, 0.1)


def test_long_noise_passes_where_4_5_would_fail(rng):
    results = [assess(*draw(rng, "normal", (100, 100), 100_000), order=2) for _ in range(3)]
    assert max(result.orders[0].max_abs_t for result in results) > 4.5
    assert not any(result.leaks for result in results)
