import pickle

import numpy as np
import pytest
from scipy.stats import ttest_ind, zscore

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.align import align_traces
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import saved

scared = pytest.importorskip("scared")
COUNT, SAMPLES, LEAK = 300, 200, 90


def jittered(rng, shifts, labels, leak=0.0):
    traces = 3 * rng.normal(size=SAMPLES) + rng.normal(size=(COUNT, SAMPLES)) + 900
    traces[:, LEAK] += leak * labels
    return np.array([np.roll(trace, shift) for trace, shift in zip(traces, shifts, strict=True)])


def abs_t(traces):
    values, labels = traces.read(0, traces.traces), traces.labels
    return np.abs(ttest_ind(values[labels == 0], values[labels == 1], equal_var=False).statistic)


@pytest.fixture
def labels(rng):
    return rng.integers(2, size=COUNT)


@pytest.fixture
def shifts(rng):
    return rng.integers(-8, 9, size=COUNT) * (np.arange(COUNT) % 4 > 0)


def test_alignment_finds_a_leak_that_jitter_hides(tmp_path, rng, labels, shifts):
    path = saved(tmp_path / "a.npy", jittered(rng, shifts, labels, leak=1.5))
    with open_traces(path, labels=labels) as traces:
        assert abs_t(traces).max() < 4.5
        t = abs_t(align_traces(traces))
    assert t.argmax() == LEAK and t.max() > 10


def test_traces_that_do_not_fit_are_dropped_and_named(tmp_path, rng, labels, shifts):
    shifts[5] = 60
    values = jittered(rng, shifts, labels)
    values[0], values[77] = 900, rng.normal(size=SAMPLES)
    data = {"number": saved(tmp_path / "n.npy", np.arange(COUNT))}
    traces = open_traces(saved(tmp_path / "a.npy", values), labels=labels, data=data)
    with pickle.loads(pickle.dumps(align_traces(traces))) as aligned:
        kept = aligned.data("number", 0, COUNT)
        assert kept.tolist() == sorted({*range(COUNT)} - {0, 5, 77}) and aligned.traces == COUNT - 3
        assert np.array_equal(aligned.labels, labels[kept]) and abs_t(aligned).max() < 4.5
        assert aligned.warnings == [
            "Alignment moved traces by -8 to 8 samples, and dropped 3 of 300: 0, 5, 77."
        ]


def test_alignment_is_blind_to_the_labels_but_reports_a_timing_leak(tmp_path, rng, labels):
    path = saved(tmp_path / "a.npy", jittered(rng, 3 * labels, labels))
    true, other = (align_traces(open_traces(path, labels=x)) for x in (labels, np.sort(labels)))
    assert np.array_equal(true.read(0, COUNT), other.read(0, COUNT))
    assert "The shifts depend on the class" in true.source.doubts[0] and not other.source.doubts


def test_noise_and_bad_windows_are_refused(tmp_path, rng):
    with open_traces(saved(tmp_path / "a.npy", rng.normal(size=(COUNT, SAMPLES)))) as traces:
        with pytest.raises(InputError, match="no pattern in common"):
            align_traces(traces)
        with pytest.raises(InputError, match="Cannot align on samples 190 to 300"):
            align_traces(traces, window=(190, 300))


def test_alignment_keeps_the_leak_of_a_real_capture(shared):
    folder = shared / "traces/cw_lab3_1"
    with open_traces(folder / "lab3_1_traces.npy", labels=folder / "labels.npy") as traces:
        t = abs_t(align_traces(traces))
    assert (t.max(), t.argmax()) == (pytest.approx(53.856839), 1017)


def test_alignment_undoes_the_jitter_of_a_real_capture(shared):
    def correlations(traces):
        outputs = scared.aes.SBOX[traces.data("plaintext", 0, 50) ^ traces.data("key", 0, 50)]
        weights = np.unpackbits(outputs[..., None], axis=2).sum(axis=2, dtype=float)
        return np.abs(zscore(weights).T @ zscore(traces.read(0, 50)) / 50).max(axis=1)

    with open_traces(shared / "traces/cw_jittertime/jittertime.cwp") as traces:
        assert correlations(traces).max() < 0.6 and correlations(align_traces(traces)).min() > 0.75
