import numpy as np
import pytest

from sharesmith._tvla import setup_log
from support.traces.statistics import assess, noise

WAVE = 20 * np.sin(np.arange(200) / 1.7) * np.hanning(200)


@pytest.fixture
def capture(rng):
    traces, labels = noise(rng, 2000, 200)
    return 3 * traces + WAVE, labels


def only_warning(traces, labels):
    [warning] = assess(traces, labels).warnings
    return warning


@pytest.mark.parametrize("noise_level", [0.3, 1, 30])
@pytest.mark.parametrize("samples", [1, 3, 12, 200])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_sound_capture_gets_no_warning(noise_level, samples, rounded, rng):
    traces, labels = noise(rng, 3000, samples)
    traces = noise_level * traces + np.roll(WAVE, -90)[:samples]
    assert assess(traces.round().astype("i2") if rounded else traces, labels).warnings == ()


def test_a_true_leak_is_no_fault(capture):
    traces, labels = capture
    traces[labels == 0, 50:60] += 9
    result = assess(traces, labels)
    assert (result.leaks, result.warnings) == (True, ())


def test_a_small_set(capture):
    assert "Student's tails" in only_warning(capture[0][:30], capture[1][:30])


def test_a_biased_coin(capture, rng):
    labels = rng.permutation(np.arange(2000) < 700)
    assert "imbalanced (1,300 and 700 traces)" in only_warning(capture[0], labels)


@pytest.mark.parametrize(("run", "runs"), [(1000, 2), (100, 20)])
def test_classes_in_blocks(run, runs, capture):
    labels = np.arange(2000) // run % 2
    assert f"not interleaved: they come in {runs} runs" in only_warning(capture[0], labels)


@pytest.mark.parametrize(("run", "period"), [(1, 2), (2, 4)])
def test_labels_in_turn(run, period, capture):
    labels = np.arange(2000) // run % 2
    assert f"periodic, repeating about every {period} traces" in only_warning(capture[0], labels)


def test_every_tenth_trace_shifted_and_in_class_0(capture):
    traces, labels = capture
    traces[::10], labels[::10] = np.roll(traces[::10], 1, axis=1), 0
    warnings = " ".join(assess(traces, labels).warnings)
    assert "periodic, repeating about every 10 traces" in warnings
    assert "shifted in time" in warnings


def test_one_shifted_trace_is_named(capture):
    traces, labels = capture[0][:500], capture[1][:500]
    traces[77] = np.roll(traces[77], -2)
    assert "1 of the 500 examined, such as trace 77" in only_warning(traces, labels)


def test_drift(capture):
    traces, labels = capture
    assert "The traces drift" in only_warning(traces + np.linspace(0, 1, 2000)[:, None], labels)


def test_drift_behind_sorted_labels_fakes_a_leak_and_is_called_out(capture):
    result = assess(capture[0] + np.linspace(0, 3, 2000)[:, None], np.sort(capture[1]))
    assert result.leaks
    for words in ("not interleaved", "drift:", "shifted across the whole trace"):
        assert words in " ".join(result.warnings)


@pytest.mark.parametrize("dtype", ["i1", "f4"])
@pytest.mark.parametrize(
    ("limits", "words"), [((-99, 20), "highest one, 20"), ((-20, 99), "lowest one, -20")]
)
def test_clipping(dtype, limits, words, capture):
    traces = np.clip(capture[0], *limits).astype(dtype)
    assert words in only_warning(traces, capture[1])


def test_heavy_clipping_names_its_sample(capture):
    traces = capture[0].round()
    traces[:, 100] = np.minimum(traces[:, 100] - WAVE[100].round() + 131, 127)
    assert "highest one, 127, most at sample 100" in only_warning(traces, capture[1])


@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_one_duplicate(dtype, capture):
    traces = capture[0].astype(dtype)
    traces[1999] = traces[3]
    assert "Duplicated traces: 1 of 2,000" in only_warning(traces, capture[1])


def test_a_segment_counted_twice_shows_past_the_memory_of_fingerprints(capture, monkeypatch):
    monkeypatch.setattr(setup_log, "FINGERPRINTS", 128)
    result = assess(np.tile(capture[0], (2, 1)), np.tile(capture[1], 2))
    assert "Duplicated traces: 128 of" in " ".join(result.warnings)


def test_a_flat_trace(capture):
    capture[0][1234] = 0
    assert "Flat traces: 1 of 2,000, first trace 1234" in only_warning(*capture)


def test_a_sample_with_zero_variance_is_marked(capture):
    capture[0][:, 17] = 0.25
    assert "1 of 200, first sample 17" in only_warning(*capture)


def test_an_offset_on_one_class(capture):
    traces, labels = capture
    traces[labels == 0] += 0.5
    assert "shifted across the whole trace" in only_warning(traces, labels)
