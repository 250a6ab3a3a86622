"""The bivariate test, the chi-squared test and the SNR."""

import numpy as np
import pytest
from scipy import stats

from sharesmith import SharesmithError
from sharesmith._tvla.bivariate import BivariateTest
from sharesmith._tvla.chi_squared import Bins, ChiSquaredTest
from sharesmith._tvla.snr import Snr
from support.traces.statistics import assess, noise


def in_parts(make, traces, labels, cuts=()):
    """Feed each part in two batches, and merge the parts."""
    whole = make(start=0)
    for part in np.split(np.arange(len(traces)), cuts):
        test = make(start=int(part[0]))
        for batch in np.array_split(part, 2):
            test.update(traces[batch], labels[batch])
        whole.merge(test)
    return whole.result()


def bivariate(traces, labels, window=None, cuts=()):
    window = window or range(traces.shape[1])
    return in_parts(lambda start: BivariateTest(window, start=start), traces, labels, cuts)


def chi_squared(traces, labels, cuts=()):
    bins = Bins.fitted(traces[:256])
    return in_parts(lambda start: ChiSquaredTest(bins, start=start), traces, labels, cuts)


def snr(traces, values, cuts=()):
    return in_parts(lambda start: Snr(traces.shape[1], start=start), traces, values, cuts)


@pytest.mark.parametrize(("dtype", "offset"), [("u2", 65000), (">f4", 900), ("f8", 1e9), ("i1", 0)])
@pytest.mark.parametrize("cuts", [(), (1, 4, 250)])
def test_bivariate_matches_scipy(dtype, offset, cuts, rng):
    traces, labels = noise(rng, 600, 9)
    traces = (4 * traces).round()
    centred = [traces[labels == c, 2:8] - traces[labels == c, 2:8].mean(axis=0) for c in (0, 1)]
    products = [c[:, :, None] * c[:, None, :] for c in centred]
    expected = stats.ttest_ind(*products, equal_var=False).statistic * (1 - np.eye(6))
    found = bivariate((traces + offset).astype(dtype), labels, range(2, 8), cuts)
    np.testing.assert_allclose(found.t, expected, atol=1e-9)
    assert not found.leaks


def test_shares_at_different_times_leak_only_in_pairs(rng):
    traces, labels = noise(rng, 6000, 30)
    mask, secret = rng.integers(2, size=(2, 6000))
    traces[:, 11] += 3 * mask
    traces[:, 23] += 3 * (mask ^ secret * labels)
    assert not assess(traces, labels, order=4).leaks
    found = bivariate(traces, labels, range(10, 30))
    assert (found.leaks, found.confirmed, found.at_samples) == (True, True, (11, 23))


def test_bivariate_on_constant_samples(rng):
    traces, labels = noise(rng, 500, 3)
    traces[:, 0], traces[:, 1] = 0.1, 0.7 + labels / 3
    assert not bivariate(traces, labels, cuts=(100,)).t.any()


def test_chi_squared_matches_scipy(rng):
    traces, labels = rng.integers(-5, 7, size=(2000, 200)), rng.integers(2, size=2000)
    traces[labels == 0, 150] = np.maximum(traces[labels == 0, 150], -4)
    found = chi_squared(traces, labels, cuts=(700,))
    for sample in (0, 97, 150):
        table = stats.contingency.crosstab(labels, traces[:, sample]).count
        pearson, g = (stats.chi2_contingency(table, lambda_=kind) for kind in (1, 0))
        expected = -np.log10(max(pearson.pvalue, g.pvalue))
        assert found.minus_log10_p[sample] == pytest.approx(expected)
    assert (found.at_sample, found.degrees_of_freedom, found.leaks) == (150, 11, True)
    assert found.statistic == pytest.approx(pearson.statistic)


def test_chi_squared_sees_what_four_moments_do_not(rng):
    traces, labels = noise(rng, 4000, 3)
    # These three values have the first five moments of a normal variable.
    traces[labels == 0, 1] = rng.choice([-1, 0, 0, 0, 0, 1], (labels == 0).sum()) * 3**0.5
    traces[0, 1] = 0
    assert not assess(traces, labels, order=4).leaks
    found = chi_squared(traces, labels)
    assert (found.leaks, found.confirmed, found.at_sample) == (True, True, 1)


def test_chi_squared_past_the_range_of_a_p_value():
    labels = np.arange(4000) % 2
    found = chi_squared(np.stack([np.ones(4000), labels], axis=1), labels)
    expected = -(np.log(2) + stats.norm.logsf(4000**0.5)) / np.log(10)
    assert found.minus_log10_p.tolist() == [0, pytest.approx(expected)]


def test_an_outlier_does_not_blind_chi_squared(rng):
    traces, labels = noise(rng, 2000, 1)
    traces[labels == 0] *= 2
    traces[0] = 1e9
    assert chi_squared(traces, labels).leaks


def test_snr_matches_the_analysis_of_variance(rng):
    values = rng.integers(256, size=20_000)
    traces = rng.normal(size=(20_000, 4)) + 900
    traces[:, 2] += np.unpackbits(values.astype(np.uint8)[:, None], axis=1).sum(axis=1)
    found = snr(traces, values, cuts=(5, 9000))
    f = stats.f_oneway(*(traces[values == value] for value in range(256))).statistic
    np.testing.assert_allclose(found.snr, f * 255 / (20_000 - 256))
    assert (found.at_sample, found.values) == (2, 256)
    assert found.max_snr == pytest.approx(2, rel=0.1)
    assert found.snr[0] == pytest.approx(found.noise_floor, rel=0.3)


def test_snr_without_noise():
    values = np.arange(20) % 4
    assert snr(np.stack([values * 0 + 0.1, values], axis=1), values).snr.tolist() == [0, np.inf]


@pytest.mark.parametrize("values", [np.zeros(9), np.arange(9)])
def test_snr_needs_a_byte_that_varies_and_repeats(values, rng):
    with pytest.raises(SharesmithError, match="varies and also repeats"):
        snr(rng.normal(size=(9, 2)), values)


@pytest.mark.parametrize("test", [bivariate, chi_squared, snr])
def test_nan_is_refused(test, rng):
    traces, labels = noise(rng, 400, 4)
    traces[300, 2] = np.nan
    with pytest.raises(SharesmithError, match="Sample 2 of trace 300 is nan"):
        test(traces, labels, cuts=(280,))


@pytest.mark.parametrize(
    ("test", "samples", "message"),
    [
        (bivariate, 1, "2 to 1,000 samples, not 1"),
        (bivariate, 1001, "2 to 1,000 samples, not 1,001"),
        (chi_squared, 100_001, "up to 100,000 samples"),
        (snr, 25_001, "up to 25,000 samples"),
    ],
)
def test_limits_of_size(test, samples, message, rng):
    with pytest.raises(SharesmithError, match=message):
        test(*noise(rng, 4, samples))
