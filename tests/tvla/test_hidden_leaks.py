"""A fault that can hide a leak is never a pass, and honest noise is never such a fault."""

import numpy as np
import pytest

from sharesmith._tvla.assessment import Assessor
from support.traces.statistics import assess, noise


@pytest.fixture
def sound(rng):
    traces, labels = noise(rng, 600, 20)
    return 100 + 3 * traces, labels


@pytest.fixture
def leaky(sound):
    traces, labels = sound
    traces[labels == 1, 7] += 3
    assert assess(traces, labels).leaks
    return traces, labels


def reason(traces, labels):
    result = assess(traces, labels, order=2)
    assert result.undecided
    assert [(v.leaks, v.detectable_effect) for v in result.orders] == [(None, None)] * 2
    return " ".join(result.warnings)


@pytest.mark.parametrize("value", [9.9e37, -32768, 400])
@pytest.mark.parametrize("trace", [0, 5, 64, 599])
def test_an_outlier_that_hides_a_leak_is_named(trace, value, leaky):
    leaky[0][trace, 7] = value
    text = reason(*leaky)
    assert f"at sample 7, trace {trace} " in text and f"--exclude {trace}." in text


@pytest.mark.parametrize("rows", [np.s_[::20], np.s_[:10], np.s_[400:460]])
def test_many_outliers_that_hide_a_leak(rows, leaky):
    leaky[0][rows, 7] = 32767
    assert "hide a leak" in reason(*leaky)


@pytest.mark.parametrize("count", [20, 600])
def test_a_gross_outlier_is_no_pass_even_if_nothing_shows_without_it(count, sound):
    sound[0][5, 3] = 32767
    assert "at sample 3, trace 5 " in reason(sound[0][:count], sound[1][:count])


def test_an_outlier_does_not_undo_a_leak_elsewhere(leaky):
    leaky[0][5, 3] = 9.9e37
    assert assess(*leaky).leaks


@pytest.mark.parametrize(("part", "batch"), [(600, 1), (7, 7), (100, 33)])
def test_outliers_are_found_in_any_parts_and_batches(part, batch, leaky):
    traces, labels = leaky
    traces[[3, 333], 7] = 1e4, 2e4
    whole = Assessor()
    for start in range(0, 600, part):
        assessor = Assessor(start=start)
        for first in range(start, min(start + part, 600), batch):
            rows = slice(first, min(first + batch, start + part))
            assessor.update(traces[rows], labels[rows])
        whole.merge(assessor)
    result = whole.result()
    assert result.undecided and "--exclude 3,333." in " ".join(result.warnings)


@pytest.mark.parametrize("first", [300, 597])
def test_rows_of_zeros(first, sound):
    sound[0][first:] = 0
    assert f"Flat traces: {600 - first} of 600, first trace {first}" in reason(*sound)


def test_a_class_that_is_a_shuffled_copy_of_the_other(sound, rng):
    order = rng.permutation(1200)
    assert "600 are in both classes" in reason(np.tile(sound[0], (2, 1))[order], order // 600)


def test_a_scope_that_repeats_its_last_trace(sound):
    assert "repeat the trace before them" in reason(sound[0][:60].repeat(10, axis=0), sound[1])


HONEST = {
    "Student": lambda rng, shape: rng.standard_t(3, shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "quantised": lambda rng, shape: rng.normal(0, 0.3, shape).round(),
    "sparse": lambda rng, shape: rng.random(shape) < 0.02,
    "noiseless": lambda rng, shape: rng.integers(9, size=(shape[0], 1)) * np.arange(shape[1]),
    "levels": lambda rng, shape: (rng.random(shape) < 0.2) + rng.normal(0, 0.001, shape),
}


@pytest.mark.parametrize("name", HONEST)
@pytest.mark.parametrize("shape", [(40, 300), (1000, 300), (3000, 4)])
def test_honest_noise_passes(name, shape, rng):
    result = assess(HONEST[name](rng, shape), rng.permutation(shape[0]) % 2)
    assert result.orders[0].leaks is False, result.warnings


@pytest.mark.parametrize(("written", "read"), [("u1", "i1"), ("i1", "u1"), ("u2", "i2")])
def test_integers_read_with_the_wrong_sign_are_no_pass(written, read, sound):
    traces, labels = sound
    middle = np.iinfo(written).min + 256 ** np.dtype(written).itemsize // 2
    codes = (traces - 100 + middle).round().astype(written)
    assert assess(codes, labels).orders[0].leaks is False
    advice = "add --unsigned" if read[0] == "i" else "leave out --unsigned"
    assert advice in reason(codes.view(read), labels)


def test_a_digital_channel_and_a_full_range_are_not_taken_for_the_wrong_sign(rng, sound):
    codes = sound[0].astype(np.uint8)
    codes[:, 0], codes[:, 1] = 255 * rng.integers(2, size=600), rng.integers(256, size=600)
    assert assess(codes, sound[1]).orders[0].leaks is False


def test_a_step_that_hides_an_earlier_leak_is_no_pass(leaky):
    traces, labels = leaky
    traces[400:] += 20
    assert "The traces drift" in reason(traces, labels)
