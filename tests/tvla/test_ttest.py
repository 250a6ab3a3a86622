import doctest
import multiprocessing
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sharesmith import SharesmithError, TTest
from sharesmith._base.simd import kernels
from sharesmith._tvla import moments, ttest
from support.traces.statistics import noise, scipy_t

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f2", "f4", "f8", "g"]


def t_of(traces, labels, order=4):
    test = TTest(order=order)
    test.update(traces, labels)
    return test.t


def assert_matches_scipy(traces, labels, order=4):
    expected = scipy_t(traces, labels, order)
    np.testing.assert_allclose(t_of(traces, labels, order), expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("kernel", kernels())
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_every_kernel_matches_scipy_on_every_type(kernel, order, rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", kernel)
    labels = rng.integers(2, size=75)
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        traces = rng.integers(limits.min, limits.max, (75, 77), dtype=dtype, endpoint=True)
        assert_matches_scipy(traces, labels, order)
    for dtype in FLOATS:
        assert_matches_scipy(rng.normal(size=(75, 77)).astype(dtype), labels, order)


@pytest.mark.parametrize("kernel", kernels())
@pytest.mark.parametrize("shape", [(1, 2), (97, 11), (193, 12), (400, 100), (5, 200), (30, 201)])
def test_every_kernel_sums_products_as_numpy_does(kernel, shape, rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", kernel)
    traces = rng.normal(size=shape)
    terms = np.hstack([np.ones((len(traces), 1)), traces, traces**2])
    sums = np.ones((terms.shape[1],) * 2)
    moments.add_products(traces, sums)
    np.testing.assert_allclose(sums, 1 + terms.T @ terms, rtol=1e-12, atol=1e-10)


def test_a_kernel_that_the_processor_lacks_is_refused(rng, monkeypatch):
    monkeypatch.setenv("SHARESMITH_SIMD", "mmx")
    with pytest.raises(SharesmithError, match=r"SHARESMITH_SIMD must be one of .*portable"):
        t_of(*noise(rng, 10, 2))


def unaligned(traces):
    return np.frombuffer(b"\0" + traces.tobytes(), traces.dtype, offset=1).reshape(traces.shape)


def in_records(traces):
    records = np.zeros(
        len(traces), [("title", "u1", 3), ("samples", traces.dtype, traces.shape[1])]
    )
    records["samples"] = traces
    return records["samples"]


@pytest.mark.parametrize("dtype", ["<i2", ">i2", ">u2", ">i8", "<f4", ">f8"])
@pytest.mark.parametrize(
    "view",
    [
        np.asfortranarray,
        unaligned,
        in_records,
        lambda traces: traces[::2, 3:],
        lambda traces: traces[:, ::3],
        lambda traces: traces[::-1],
        lambda traces: traces[:, ::-1],
        lambda traces: traces[:, 5:6],
    ],
)
def test_byte_order_and_strides(dtype, view, rng):
    traces = view(rng.integers(1000, size=(60, 41)).astype(dtype))
    assert_matches_scipy(traces, rng.integers(2, size=2 * len(traces))[::2])


@pytest.mark.parametrize(
    ("dtype", "offset"), [("f4", 900), ("u2", 65000), ("i4", 2**31 - 99), ("f8", 1e15)]
)
def test_an_offset_costs_no_precision(dtype, offset, rng):
    traces, labels = noise(rng, 20_000, 5)
    traces = (2 * traces).round()
    found = t_of((traces + offset).astype(dtype), labels)
    np.testing.assert_allclose(found, scipy_t(traces, labels, 4), atol=1e-9)


def test_an_outlier_in_the_first_trace_costs_no_precision(rng):
    traces, labels = noise(rng, 9000, 3)
    traces[0] = 1e9
    assert_matches_scipy(traces, labels)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_unit_does_not_matter(scale, rng):
    traces, labels = noise(rng, 100, 9)
    np.testing.assert_allclose(t_of(traces * scale, labels), t_of(traces, labels), atol=1e-10)


@pytest.mark.parametrize(("scale", "word"), [(1e-170, "small"), (1e170, "large")])
def test_powers_past_float64_are_refused(scale, word, rng):
    traces, labels = noise(rng, 100, 9)
    with pytest.raises(SharesmithError, match=f"too {word} .* Scale them"):
        t_of(traces * scale, labels, order=1)


@settings(max_examples=40)
@given(st.integers(1, 70), st.lists(st.integers(0, 90), max_size=8), st.integers(0, 2**32))
def test_any_batch_split_matches_scipy(samples, cuts, seed):
    traces, labels = noise(np.random.default_rng(seed), 90, samples)
    test = TTest(order=4)
    for batch in np.split(np.arange(90), sorted(cuts)):
        test.update(traces[batch] + 50, labels[batch])
        test = pickle.loads(pickle.dumps(test))
    np.testing.assert_allclose(test.t, scipy_t(traces, labels, 4), atol=1e-9)


@pytest.mark.parametrize("shape", [(4500, 1700), (1_200_000, 3)])
def test_threads_change_no_bit(shape, rng, monkeypatch):
    traces, labels = rng.integers(99, size=shape, dtype="i2"), rng.integers(2, size=shape[0])
    found = []
    for cores in (1, 3):
        monkeypatch.setattr(moments, "usable_cores", lambda cores=cores: cores)
        found.append(t_of(traces, labels))
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0][:2, -2:], scipy_t(traces[:, -2:], labels, 2), atol=1e-8)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_works_in_a_forked_child(rng):
    batch = rng.integers(99, size=(3000, 1000), dtype="i2"), rng.integers(2, size=3000)
    expected = t_of(*batch)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(t_of(*batch), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_constant_samples(rng):
    labels = rng.integers(2, size=5001)
    traces = np.stack([np.full(5001, 0.1), np.where(labels, 0.3, 0.1)], axis=1)
    assert t_of(traces, labels).tolist() == [[0, -np.inf], [0, 0], [0, 0], [0, 0]]


def test_a_constant_class_has_no_standardised_moments(rng):
    traces, labels = noise(rng, 400, 3)
    traces[labels == 0] = 0.1
    t = t_of(traces, labels)
    assert (t[1] < -5).all()
    assert not t[2:].any()


def test_two_values_in_equal_numbers_give_no_t_from_rounding(rng):
    low, high = rng.normal(size=(2, 200))
    bits = np.concatenate([rng.permutation(np.arange(size) % 2) for size in (600, 400)])
    t = t_of(np.where(bits[:, None], high, low), np.arange(1000) >= 600)
    assert np.abs(t).max() < 1e-9


def test_the_docstring_example():
    assert doctest.testmod(ttest) == (0, 3)


@pytest.mark.parametrize(
    ("traces", "labels", "message"),
    [
        ([[1, 2], [3]], [0, 1], "differ in length"),
        ([1, 2], [0, 1], r"traces by samples, not one of shape \(2,\)"),
        ([[1, 2, 3]], [0], "have 3 samples, and the earlier ones had 2"),
        ([[1j, 2]], [0], "integers or floats, not complex128"),
        ([[1, 2]], [0, 1], "1 traces but 2 labels"),
        ([[1, 2]], ["0"], "must be 0 or 1, not of type"),
        ([[1, 2]] * 2, [0, 2], "trace 21 has the label 2"),
        ([[1, 2]], [256], "has the label 256"),
        ([[1, 2]], [0.5], "has the label 0.5"),
        ([[1, 2]], [np.nan], "has the label nan"),
        ([[1, 2], [3, np.nan]], [0, 1], "Sample 1 of trace 21 is nan"),
        ([[-np.inf, 2]], [0], "Sample 0 of trace 20 is -inf"),
        (np.ma.masked_equal([[1, 2]], 2), [0], "masked samples"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(traces, labels, message, rng):
    test = TTest()
    test.update(*noise(rng, 20, 2))
    before = test.t
    with pytest.raises(SharesmithError, match=message):
        test.update(traces, labels)
    np.testing.assert_array_equal(test.t, before)


@pytest.mark.parametrize(
    ("labels", "message"), [([0, 0, 0], "Class 1 is empty"), ([0, 1, 1], "Class 0 has only one")]
)
def test_a_class_needs_two_traces(labels, message):
    with pytest.raises(SharesmithError, match=message):
        t_of([[1], [2], [4]], labels)


@pytest.mark.parametrize("order", [0, 5, 1.5, "2"])
def test_the_order_is_checked(order):
    with pytest.raises(SharesmithError, match="order must be a whole number from 1 to 4"):
        TTest(order)
