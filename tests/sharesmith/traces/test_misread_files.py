"""A time axis, an index or a waveform on its side never counts as traces."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.statistics import noise, scipy_t

STEPS = np.arange(2000)
TIMES = (STEPS - 500) * 4e-9
AXES = {
    "seconds": TIMES,
    "three digits": np.array([float(f"{time:.2e}") for time in TIMES]),
    "microseconds": TIMES.round(6),
    "one step": TIMES.round(5),
    "all zero": TIMES.round(3),
    "half floats": (STEPS * 7.3).astype("f2").astype("f8"),
    "falling": STEPS[::-1] * 1.0,
    "wrapping": STEPS % 256 * 1.0,
    "clock with jitter": 1.7e9 + np.random.default_rng(0).exponential(size=2000).cumsum(),
    "none": None,
}
SHAPES = {
    "smooth": 0.3 * np.sin(STEPS / 9),
    "four samples a cycle": np.resize([0.3, 0, -0.3, 0], 2000),
    "rough": np.random.default_rng(1).normal(0, 0.3, 2000),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, table):
    match name.rpartition(".")[2]:
        case "csv":
            np.savetxt(name, table, "%.15g", delimiter=",")
        case "npy":
            np.save(name, table)
        case "npz":
            np.savez(name, scope=table)
        case "mat":
            savemat(name, {"scope": table})
        case "h5":
            with h5py.File(name, "w") as file:
                file["scope"] = table
    return name


def waveforms(rng, axis, shape="smooth", channels=1):
    """Two captures that differ by 50 deviations at five samples, a row for each sample."""
    for peak in (0, 0.5):
        waves = SHAPES[shape][:, None] + rng.normal(0, 0.01, (2000, channels))
        waves[700:705] += peak
        yield waves if AXES[axis] is None else np.c_[AXES[axis], waves]


@pytest.mark.parametrize("suffix", ["csv", "npy", "npz", "mat", "h5"])
def test_two_single_waveforms_get_no_verdict_and_no_conversion(suffix, rng, cli):
    tables = waveforms(rng, "seconds")
    fixed, random = (save(f"{n}.{suffix}", table) for n, table in zip("ab", tables, strict=True))
    printed = cli("tvla", fixed, "--versus", random)
    assert printed.code == 2 and "a file with one waveform is one trace" in printed.err
    assert cli("tvla", fixed, "--versus", random, "--transpose").code == 2
    assert "as a time axis" in cli("convert", fixed, "-o", "out.ets").err


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("axis", AXES)
def test_no_rounding_of_the_axis_hides_it(axis, shape, rng):
    fixed, random = waveforms(rng, axis, shape)
    for first, second, transpose in (
        (fixed, random, False),
        (fixed[:, ::-1], random[:1500, ::-1], False),
        (fixed.T, random.T, True),
    ):
        with pytest.raises(InputError, match="one waveform is one trace"):
            sharesmith.tvla(first, versus=second, transpose=transpose)
    for first, second, transpose in ((fixed.T, random.T, False), (fixed, random, True)):
        try:
            assert not sharesmith.tvla(first, versus=second, transpose=transpose)
        except InputError as error:
            assert "class" in str(error)


@pytest.mark.parametrize("axis", AXES)
def test_one_file_on_its_side_does_not_pass(axis, rng):
    table, _ = waveforms(rng, axis, channels=2)
    try:
        result = sharesmith.tvla(table, labels=rng.integers(2, size=2000))
    except InputError as error:
        assert "as a time axis or a row number does" in str(error)
    else:
        assert result.leaks is None and "add --transpose" in " ".join(result.warnings)


@pytest.mark.parametrize("axis", ["seconds", "all zero", "none"])
def test_many_traces_in_columns_do_not_pass(axis, rng, cli):
    fixed, random = waveforms(rng, axis, channels=40)
    printed = cli("tvla", save("a.npy", fixed), "--versus", save("b.npy", random[:1900]))
    assert printed.code == 2 and "add --transpose" in printed.out + printed.err


@pytest.mark.parametrize("suffix", ["csv", "npy", "mat", "h5"])
@pytest.mark.parametrize("axis", ["seconds", "microseconds", "one step", "falling"])
def test_an_axis_before_the_traces_is_left_out(axis, suffix, rng):
    traces, labels = noise(rng, 30, 100)
    name = save(f"a.{suffix}", np.c_[AXES[axis][::20], traces.T])
    result = sharesmith.tvla(name, labels=labels, transpose=True)
    np.testing.assert_allclose(result.t, scipy_t(traces, labels, 1), atol=1e-9)
    assert "is a time axis" in result.warnings[0]


@pytest.mark.parametrize("place", [2, 100])
def test_an_axis_among_the_traces_is_refused(place, rng):
    traces, labels = noise(rng, 101, 50)
    traces[place] = TIMES[:50]
    with pytest.raises(InputError, match=f"trace {place} runs one way"):
        sharesmith.tvla(traces, labels=labels)


def test_a_column_of_row_numbers_is_no_sample(rng):
    traces, labels = noise(rng, 200, 100)
    with pytest.raises(InputError, match=r"sample 100 runs one way.*head it 'index'"):
        sharesmith.tvla(np.c_[traces, STEPS[:200]], labels=labels)


def test_real_traces_are_never_taken_for_any_of_these(rng):
    for _ in range(200):
        count, samples = (int(np.exp(rng.uniform(low, 6))) for low in (1.5, 0))
        wave = rng.choice([0, 1, 30]) * np.sin(np.arange(samples) / rng.uniform(1, 99))
        sets = wave + rng.normal(0, 1, (2, count, samples))
        sets += rng.choice([0, 0.3]) * np.linspace(0, 1, count)[:, None]
        with open_traces(sets[0].round(rng.choice([0, 3])), versus=sets[1]) as traces:
            assert traces.traces == 2 * count, (count, samples)
            assert not (traces.source.refusals or traces.source.doubts), (count, samples)


PULSES = {
    "pulse": (slice(1000, 1003), 17),
    "dip": (slice(1990, 1992), -17),
    "step": (slice(1900, None), 1),
    "burst": (slice(50, 56), np.resize([9, -9], (6, 1))),
}


@pytest.mark.parametrize("columns", [4, 40, 100])
@pytest.mark.parametrize("shape", PULSES)
def test_pulses_down_the_columns_do_not_pass(shape, columns, rng):
    place, height = PULSES[shape]
    plain, first, second = rng.normal(size=(3, 2000, columns))
    first[place] += height
    second[place] += height
    offsets = rng.normal(0, 0.5, columns) * (shape == "pulse")
    results = [
        sharesmith.tvla(first + offsets, versus=second - offsets),
        sharesmith.tvla(plain, versus=second),
    ]
    if columns == 4:
        results.append(sharesmith.tvla(first, labels=rng.integers(2, size=2000)))
    for result in results:
        assert not result and "add --transpose" in " ".join(result.warnings)


def test_drift_and_outliers_in_traces_with_a_waveform_raise_no_doubt(rng):
    both = rng.normal(size=(2, 2000, 40)) + rng.normal(0, 3, 40)
    both[:, 1500:] += 1
    both[0, [5, 700]] += 17
    with open_traces(both[0], versus=both[1]) as traces:
        assert not traces.source.doubts
