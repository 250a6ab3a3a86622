import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sharesmith import SharesmithError
from sharesmith._tvla.assessment import Assessor
from sharesmith._tvla.moments import groups_of
from sharesmith._tvla.verdict import corrected_threshold
from support.traces.statistics import assess, noise, scipy_t


def masked(rng, traces, shares):
    """The weight of all shares of one bit, which is 0 in class 0, at sample 2 of 5."""
    values, labels = noise(rng, traces, 5)
    bits = rng.integers(2, size=(traces, shares))
    bits[:, 0] = (bits[:, 1:].sum(axis=1) + labels * rng.integers(2, size=traces)) % 2
    values[:, 2] += 8 * bits.sum(axis=1)
    return values, labels


@pytest.mark.parametrize("shares", [1, 2, 3, 4])
def test_a_masking_first_leaks_at_its_number_of_shares(shares, rng):
    result = assess(*masked(rng, 40_000, shares), order=4)
    *lower, leak = result.orders[:shares]
    assert [verdict.leaks for verdict in lower] == [False] * (shares - 1)
    assert (leak.order, leak.leaks, leak.confirmed, leak.at_sample) == (shares, True, True, 2)
    assert result.leaks


@pytest.mark.parametrize(
    ("samples", "published"), [(1000, 5.73), (10_000, 6.11), (100_000, 6.47), (1_000_000, 6.81)]
)
def test_the_threshold_is_that_of_ding_et_al(samples, published):
    assert corrected_threshold(samples, 10**9) == pytest.approx(published, abs=0.006)


def test_the_threshold_has_a_floor_and_students_tails(rng):
    assert corrected_threshold(1, 10**6) == 4.5
    [verdict] = assess(rng.normal(size=(20, 500)), np.arange(20) % 2).orders
    assert verdict.threshold == pytest.approx(stats.t.isf(1e-5 / 500 / 2, 18))


def test_the_users_threshold_decides_and_is_questioned(rng):
    traces, labels = noise(rng, 500, 300)
    low = assess(traces, labels, threshold=2)
    assert (low.leaks, low.orders[0].threshold) == (True, 2)
    assert "over your threshold, but noise could" in low.warnings[-1]
    traces[labels == 0, 9] += 1
    high = assess(traces, labels, threshold=50)
    assert not high.leaks
    assert "close to a leak" in high.warnings[-1]


@pytest.mark.parametrize("threshold", [0, -4.5, np.nan, np.inf, "4.5"])
def test_a_threshold_that_decides_nothing_is_refused(threshold):
    with pytest.raises(SharesmithError, match="threshold must be a positive number"):
        Assessor(threshold=threshold)


def test_a_peak_that_only_one_half_shows_is_an_unconfirmed_leak(rng):
    traces, labels = noise(rng, 2000, 5)
    traces[groups_of(labels.astype(np.uint8), 0) == 0, 3] += 2
    [verdict] = assess(traces, labels).orders
    assert (verdict.leaks, verdict.confirmed) == (True, False)


def test_halves_of_opposite_sign_confirm_nothing(rng):
    traces, labels = noise(rng, 4000, 5)
    traces[:, 3] += np.array([3, 0, -1, 0])[groups_of(labels.astype(np.uint8), 0)]
    [verdict] = assess(traces, labels).orders
    assert (verdict.leaks, verdict.confirmed) == (True, False)


@pytest.mark.parametrize("run", [1, 2, 3, 4, 8, 64, 512])
def test_the_halves_do_not_follow_periodic_or_sorted_labels(run, rng):
    labels = (np.arange(1024) // run % 2).astype(np.uint8)
    assert np.bincount(groups_of(labels, 0), minlength=4).min() > 200
    assert assess(rng.normal(size=(1024, 3)) + labels[:, None], labels).orders[0].confirmed


def test_a_noisy_peak_does_not_hide_a_leak_elsewhere(rng):
    labels = np.arange(2030) >= 30
    traces = rng.normal(size=(2030, 2))
    traces[:30] = traces[:30] * [0, 1] + [0.5, 2]
    [verdict] = assess(traces, labels).orders
    assert (verdict.at_sample, verdict.leaks) == (0, True)


def test_the_history_is_the_test_of_each_prefix(rng):
    traces, labels = noise(rng, 1100, 4)
    traces[labels == 0, 1] += 0.7
    result = assess(traces, labels, order=2)
    history = result.history
    assert history.traces[-4:].tolist() == [630, 800, 1000, 1100]
    for step, count in list(enumerate(history.traces))[3:]:
        expected = np.abs(scipy_t(traces[:count], labels[:count], 2)).max(axis=1)
        np.testing.assert_allclose(history.max_abs_t[:, step], expected)
    first = history.traces.tolist().index(result.orders[0].first_leak_at)
    over = history.max_abs_t[0] > history.threshold[0]
    assert over[first:].all() and not over[first - 1]
    assert result.orders[1].first_leak_at is None


def test_a_leak_that_an_outlier_buries_is_mentioned(rng):
    traces, labels = noise(rng, 1100, 4)
    traces[labels == 0, 1] += 1
    traces[1050, 1] = 1e6
    assert assess(traces, labels).undecided
    assert "over the threshold after 1,000 traces" in assess(traces, labels).warnings[-1]


def test_the_detectable_effect_is_found_nine_times_in_ten(rng):
    traces, labels = noise(rng, 1000, 2000)
    [clean] = assess(traces, labels).orders
    traces[labels == 0] += clean.detectable_effect
    leaky = assess(traces, labels)
    assert np.mean(leaky.t[0] > clean.threshold) == pytest.approx(0.9, abs=0.03)
    assert leaky.orders[0].detectable_effect is None


def test_a_tiny_class_can_show_nothing_at_order_two(rng):
    first, second = assess(rng.normal(size=(20, 9)), np.arange(20) % 2, order=2).orders
    assert first.detectable_effect < second.detectable_effect == np.inf


def test_constant_classes_that_differ_leak(rng):
    traces, labels = noise(rng, 200, 3)
    traces[:, 1] = 0.1 + labels
    result = assess(traces, labels, order=4)
    assert [verdict.leaks for verdict in result.orders] == [True, False, False, False]
    assert (result.orders[0].max_abs_t, result.orders[0].confirmed) == (np.inf, True)


def test_two_values_of_different_spread_leak_at_order_two_only():
    labels = np.arange(400) % 2
    traces = ((-1) ** (np.arange(400) // 2) * (0.1 + 0.2 * labels))[:, None]
    assert [v.leaks for v in assess(traces, labels, order=4).orders] == [False, True, False, False]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 700), max_size=5), st.integers(1, 300))
def test_parts_and_batches_change_nothing(cuts, batch):
    traces, labels = noise(np.random.default_rng(1), 700, 40)
    traces[:, 3] += labels
    traces[600:620], traces[333] = traces[:20], 0
    labels[:300].sort()
    expected, whole = assess(traces, labels, order=3), Assessor(3)
    ends = [0, *sorted(cuts), 700]
    for start, stop in pairwise(ends):
        part = Assessor(3, start=start)
        for first in range(start, stop, batch):
            part.update(traces[first:stop][:batch], labels[first:stop][:batch])
        whole.merge(pickle.loads(pickle.dumps(part)))
    found = whole.result()
    assert found.warnings == expected.warnings and len(found.warnings) >= 3
    np.testing.assert_allclose(found.t, expected.t, atol=1e-11)
    np.testing.assert_allclose(found.history.max_abs_t, expected.history.max_abs_t, atol=1e-9)
    for ours, theirs in zip(found.orders, expected.orders, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs))


def test_parts_out_of_order_are_refused(rng):
    part = Assessor(start=50)
    part.update(*noise(rng, 50, 2))
    with pytest.raises(SharesmithError, match="starts at trace 50 cannot follow"):
        Assessor().merge(part)
    with pytest.raises(SharesmithError, match="A part has no verdict"):
        part.result()


def test_a_resumed_test_counts_every_trace(rng):
    traces, labels = noise(rng, 1000, 3)
    assessor = Assessor()
    assert assessor.peek() == ()
    for step in np.split(np.arange(1000), 4):
        assessor = pickle.loads(pickle.dumps(assessor))
        assessor.update(traces[step], labels[step])
    result = assessor.result()
    assert result.traces == result.history.traces[-1] == 1000
    assert result.class_sizes == tuple(np.bincount(labels))
    assert assessor.peek() == result.orders


def test_memory_does_not_grow_with_the_traces(rng):
    assessor, held = Assessor(), []
    tracemalloc.start()
    for _ in range(30):
        assessor.update(*noise(rng, 50_000, 2))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[15:]) < 1.1 * max(held[:15]) < 8e6


@pytest.mark.parametrize(
    ("traces", "message"),
    [
        (np.zeros((40, 9)), "All 40 traces are flat"),
        (np.repeat(np.arange(40.0), 9).reshape(40, 9), "All 40 traces are flat"),
        (np.tile(np.arange(9), (40, 1)), "All 40 traces are the same"),
        (np.ones((40, 1)), "All 40 traces are the same"),
    ],
)
def test_traces_without_a_signal_are_never_a_pass(traces, message):
    with pytest.raises(SharesmithError, match=message):
        assess(traces, np.arange(40) % 2)


def test_only_a_leak_that_fades_after_enough_traces_is_a_warning(rng):
    values, labels = noise(rng, 100_000, 5)
    values[:10, 2] = labels[:10] = [0, 1] * 5
    chance = assess(values, labels, order=1)
    assert chance.history.max_abs_t[0, 0] > chance.history.threshold[0, 0]
    assert not chance.leaks and not any("was over" in text for text in chance.warnings)
    values[:300, 2] += values[:, 2].std() * labels[:300]
    assert any(
        "was over the threshold" in text for text in assess(values, labels, order=1).warnings
    )
