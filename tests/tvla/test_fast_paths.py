"""Each shortcut of the verdict against the plain way to the same result."""

import tracemalloc

import numpy as np
import pytest

from sharesmith import tvla
from sharesmith._base.simd import kernels
from sharesmith._traces.sets import rows
from sharesmith._tvla import moments
from sharesmith._tvla.assessment import Assessor
from sharesmith._tvla.moments import Moments, fit_to_means, ranked, tally
from sharesmith._tvla.welch import statistics
from support.traces.statistics import noise


@pytest.mark.parametrize("kernel", kernels())
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
@pytest.mark.parametrize("shape", [(1, 16), (9, 17), (4100, 47)])
def test_integer_sums_have_the_bits_of_float_sums(kernel, dtype, shape, rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", kernel)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    traces = rng.integers(low, high, shape, dtype, endpoint=True)
    traces[:, :4] = low, high, low, high
    traces[0, :2] = high, low
    groups = np.zeros(len(traces), np.uint8)
    found, expected = (Moments.of(x, groups, 1, 1) for x in (traces, traces.astype(float)))
    np.testing.assert_array_equal(found.tables, expected.tables)


@pytest.mark.parametrize("kernel", kernels())
@pytest.mark.parametrize(("dtype", "order"), [("i2", 1), ("f4", 3)])
def test_fingerprints_do_not_depend_on_tiles_or_threads(kernel, dtype, order, rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", kernel)
    monkeypatch.setattr(moments, "_THREAD_SAMPLES", 1)
    traces, columns = rng.integers(99, size=(21, 7000)).astype(dtype), [0, 3519, 3520, 6999]
    traces[4:] = traces[3]
    traces[range(4, 8), columns] += 1
    groups, found = rng.integers(2, size=21, dtype="u1"), []
    for cores in (1, 7):
        monkeypatch.setattr(moments, "usable_cores", lambda cores=cores: cores)
        taken = Moments.empty(2, order, 7000).add(traces, groups, [10, 21], None, columns)
        found.append(taken.fingerprints.tolist())
    assert found[0] == found[1]
    assert len(set(found[0][:8])) == 8 and set(found[0][8:]) == {found[0][3]}


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_ranks_are_those_of_a_sort(dtype, rng):
    for count in range(1, 66):
        traces = rng.integers(200, size=(count, 70)).astype(dtype)
        np.testing.assert_array_equal(ranked(traces, list(range(count))), np.sort(traces, axis=0))


def test_fits_are_those_of_numpy(rng):
    means, labels = 1e6 + rng.normal(size=(2, 45)), [0, 1, 1]
    traces = means[labels] + rng.normal(size=(3, 45)) + [[0], [1e5], [-3]]
    levels, misfits = fit_to_means(traces, labels, means, 3)
    np.testing.assert_allclose(levels, (traces - means[labels]).mean(axis=1))
    moved = [(traces[:, lag : lag + 39] - means[labels, 3:-3]).var(axis=1) for lag in range(7)]
    np.testing.assert_allclose(misfits.T, moved)


def test_the_tally_is_that_of_numpy(rng):
    prints = rng.integers(50, size=200, dtype="u8") << np.uint64(58)
    counts = rng.integers(9, size=(200, 2), dtype="u4")
    expected = {key: counts[prints == key].sum(axis=0).tolist() for key in np.unique(prints)}
    kept = tally(prints, counts)
    assert list(zip(prints[:kept], counts[:kept].tolist(), strict=True)) == list(expected.items())


def mean_and_safe_variance(values, order):
    """Of the tested quantity, from its value and its influence at each trace."""
    z = values - values.mean(axis=0)
    if order == 1:
        return values.mean(axis=0), values.var(axis=0)
    z = z if order == 2 else z / z.std(axis=0)
    mean, variance = (z**order).mean(axis=0), (z**order).var(axis=0)
    if order > 2:
        influence = z**order - order * ((z ** (order - 1)).mean(axis=0) * z + mean / 2 * z**2)
        variance = np.maximum(variance, influence.var(axis=0))
    return mean, variance + 2 * mean**2 / len(z)


@pytest.mark.parametrize("sizes", [(5, 300), (200, 100)])
def test_the_cautious_t_follows_its_definition(sizes, rng):
    (n0, n1), labels = sizes, np.repeat([0, 1], sizes).astype("u1")
    traces = rng.exponential(size=(n0 + n1, 60)) * (1 + labels[:, None])
    for order, found in enumerate(statistics(Moments.of(traces, labels, 2, 4)), 1):
        (m0, v0), (m1, v1) = (mean_and_safe_variance(traces[labels == c], order) for c in (0, 1))
        pooled = (n0 * v0 + n1 * v1) / (n0 + n1 - 2) * (1 / n0 + 1 / n1)
        error = np.sqrt(np.maximum(v0 / (n0 - 1) + v1 / (n1 - 1), pooled))
        limit = np.inf if order == 1 else np.sqrt(np.log(4) * min(sizes))
        np.testing.assert_allclose(found.cautious, np.minimum(abs(m0 - m1) / error, limit))


@pytest.mark.parametrize("kernel", kernels())
@pytest.mark.parametrize("batch", [7, 64, 100])
def test_many_batches_at_once_equal_one_at_a_time(kernel, batch, rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", kernel)
    traces, labels = noise(rng, 3000, 40)
    traces[:, 5] += 0.6 * labels
    traces[[30, 1700, 2047, 2999], 5] = 900
    traces[2100:2110] = traces[:10]
    at_once, singly = Assessor(2), Assessor(2)
    at_once.update(traces, labels, batch)
    for first in range(0, 3000, batch):
        singly.update(traces[first : first + batch], labels[first : first + batch])
    found, expected = at_once.result(), singly.result()
    assert (found.warnings, found.orders) == (expected.warnings, expected.orders)
    assert "Duplicated traces: 10 of" in found.warnings[0]
    [outliers] = (text for text in found.warnings if text.startswith("Outliers"))
    assert "hide a leak" in outliers and "--exclude 30,1700,2047,2999" in outliers
    np.testing.assert_array_equal(found.history.max_abs_t, expected.history.max_abs_t)


def test_an_array_is_tested_as_its_file_is(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_BYTES", 64 * 80)
    traces, labels = noise(rng, 3000, 40)
    traces = (10 * traces).astype("i2")
    traces[2222, 7] = 30_000
    np.save(tmp_path / "traces.npy", traces)
    found, expected = (tvla(source, labels=labels) for source in (traces, tmp_path / "traces.npy"))
    assert found.warnings == expected.warnings and "trace 2222 lies" in found.warnings[0]
    np.testing.assert_array_equal(found.t, expected.t)


def test_a_sample_of_a_long_trace_takes_under_340_bytes(rng, monkeypatch):
    # The buffers of a fixed size are made as small a part as with millions of samples.
    monkeypatch.setattr("sharesmith._tvla.outliers._EXAMINED_VALUES", 1 << 14)
    monkeypatch.setattr("sharesmith._tvla.outliers._PILOT_SAMPLES", 1)
    traces = rng.integers(1024, size=(24, 1 << 17), dtype="i2")
    labels = rng.permutation(24) % 2
    tvla(traces[:, :40], labels=labels)  # Imports take memory too.
    tracemalloc.start()
    assessor = Assessor()
    assessor.update(traces, labels, 2)
    assessor.result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / traces.shape[1] < 340
