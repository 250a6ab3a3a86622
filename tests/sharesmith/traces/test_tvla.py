import inspect
import json
import sys

import numpy as np
import pytest

import sharesmith
from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.sets.trace_set import ReadOptions
from sharesmith._traces.store.group import StoreWriter
from support.traces.statistics import noise, scipy_t

LEAKING_SETS = {"cw_tutorial_b5", "cw_lab3_1", "dpa_contest_v2", "jlsca_aes", "formats"}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Save traces and labels in the working folder, and return the arguments that name them."""
    monkeypatch.chdir(tmp_path)

    def save(traces, labels):
        np.save("my traces.npy", traces)
        np.save("labels.npy", labels)
        return "tvla", "my traces.npy", "--labels", "labels.npy"

    return save


def test_every_reference_set(shared, cli):
    folder = shared / "traces"
    entries = json.loads((folder / "expected.json").read_text())
    assert len(entries) >= 15
    for entry in entries:
        printed = cli(
            "tvla", folder / entry["path"], "--labels", folder / entry["labels"], "--json"
        )
        assert printed.code == (entry["set"] in LEAKING_SETS), (entry["path"], printed)
        found = {**printed.json, **printed.json["orders"][0]}
        for key in ("traces", "samples", "max_abs_t", "at_sample"):
            assert found[key] == pytest.approx(entry[key], abs=1e-6), entry["path"]
        assert found["leaks"] == (found["max_abs_t"] > found["threshold"]) == bool(printed.code)
        doubted = any("close to a leak" in warning for warning in found["warnings"])
        assert doubted == (entry["set"] == "cw_jittertime")


def test_a_store_says_its_origin_and_needs_no_labels(tmp_path, rng, cli):
    traces, labels = noise(rng, 3000, 20)
    traces[labels == 0, 4] *= 1.5
    store = tmp_path / "store"
    with StoreWriter.create(store, origin="simulated", samples=20, dtype="f8", settings={}) as out:
        out.append(Batch(traces, labels.astype(np.uint8)))
    first, second = cli("tvla", store), cli("tvla", store, "--order", 2)
    assert (first.code, second.code) == (0, 1)
    assert "origin simulated" in first.out and "PASS" in first.out and "would find" in first.out
    assert f"{(labels == 0).sum():,} and {labels.sum():,} traces" in first.out
    assert "two independent halves confirm it" in second.out
    result = sharesmith.tvla(store, order=3)
    np.testing.assert_allclose(result.t, scipy_t(traces, labels, 3), atol=1e-10)
    assert result.to_json() == cli("tvla", store, "--order", 3, "--json").json
    assert "<svg" in result._repr_html_()


def test_the_same_values_in_any_type_give_the_same_t(saved, rng, cli):
    traces, labels = rng.integers(-30_000, 30_000, (200, 9)), rng.integers(2, size=200)
    forms = [traces.astype("i2"), traces.astype(">i4") + 10**6, np.asfortranarray(traces * 1.0)]
    found = [cli(*saved(form, labels), "--json").json["orders"] for form in forms]
    assert found[0] == found[1] == found[2]


def test_a_window_keeps_the_numbers_of_the_samples(saved, rng, cli):
    traces, labels = noise(rng, 500, 50)
    traces[labels == 0, 30] += 2
    command = saved(traces, labels)
    inside = cli(*command, "--window", "25:", "--chi2", "--json").json
    assert (inside["samples"], inside["window"]) == (25, [25, 50])
    assert inside["orders"][0]["at_sample"] == inside["chi2"]["at_sample"] == 30
    assert cli(*command, "--window", ":30").code == 0
    assert cli(*command, "--threshold", 99).code == 0


def test_a_leak_in_any_one_test_fails(saved, rng, cli):
    traces, labels = noise(rng, 2000, 20)
    traces[labels == 0, 9] = traces[labels == 0, 5]
    traces[labels == 0, 15] = np.sign(traces[labels == 0, 15])
    command = saved(traces, labels)
    assert cli(*command).code == 0
    assert cli(*command, "--bivariate", "6:20").code == 0
    assert cli(*command, "--chi2").code == 1
    printed = cli(*command, "--bivariate", "--json")
    assert (printed.code, printed.json["bivariate"]["at_samples"]) == (1, [5, 9])


def test_a_large_t_that_outliers_could_explain_is_no_pass(saved, rng, cli):
    labels = rng.permutation(np.arange(5000) >= 30)
    traces = np.where(labels[:, None], rng.normal(size=(5000, 3)), rng.normal(0.4, 0.01, (5000, 3)))
    command = saved(traces, labels)
    printed = cli(*command, "--json")
    assert (printed.code, printed.json["leaks"], printed.json["orders"][0]["leaks"]) == (
        2,
        None,
        None,
    )
    assert "NO VERDICT" in cli(*command).out
    assert cli(*command, "--threshold", 4.5).code == 1


def test_an_infinite_t_is_the_largest_float(saved, rng, cli):
    traces, labels = noise(rng, 50, 4)
    traces[:, 1] = labels
    printed = cli(*saved(traces, labels), "--order", 4, "--json", "--plot", "t.svg")
    assert (printed.code, printed.json["orders"][0]["max_abs_t"]) == (1, sys.float_info.max)


def test_a_specific_test_and_the_snr_find_the_byte_that_leaks(saved, rng, cli):
    traces, labels = noise(rng, 4000, 12)
    plaintext = rng.integers(256, size=(4000, 16), dtype=np.uint8)
    traces[:, 8] += plaintext[:, 3] >> 5 & 1
    np.save("in.npy", plaintext)
    command = *saved(traces, labels)[:2], "--data", "plaintext=in.npy"
    codes = [cli(*command, "--by", "plaintext", "--byte", 3, "--bit", bit).code for bit in (4, 5)]
    assert codes == [0, 1]
    alone = cli(*command, "--snr", "plaintext:3", "--json", "--plot")
    assert (alone.code, alone.json["leaks"], alone.json["snr"]["at_sample"]) == (2, None, 8)
    assert "NO VERDICT" in cli(*command, "--snr", "plaintext:3").out
    assert "Choose one, as in --snr plaintext:0" in cli(*command, "--snr", "plaintext").err
    assert "from 0 to 15" in cli(*command, "--snr", "plaintext:16").err


def test_two_files_are_not_blamed_for_their_interleaving(tmp_path, rng):
    fixed, random = rng.normal(size=(2, 300, 10))
    np.save(tmp_path / "fixed.npy", fixed)
    np.save(tmp_path / "random.npy", random)
    result = sharesmith.tvla(tmp_path / "fixed.npy", versus=tmp_path / "random.npy")
    expected = scipy_t(np.r_[fixed, random], np.arange(600) // 300, 1)
    np.testing.assert_allclose(result.t, expected)
    assert len(result.warnings) == 1 and "two files" in result.warnings[0]


def test_every_option_of_the_readers_is_offered():
    offered = inspect.signature(sharesmith.tvla).parameters
    for name, parameter in inspect.signature(ReadOptions).parameters.items():
        assert offered[name].default == parameter.default


def test_alignment_uncovers_a_leak_that_jitter_hides(saved, rng, cli):
    pytest.importorskip("scared")
    traces, labels = noise(rng, 400, 200)
    traces += np.convolve(10 * rng.normal(size=200), np.hanning(12), "same")
    traces[labels == 0, 100] += 2
    command = saved([np.roll(trace, rng.integers(-5, 6)) for trace in traces], labels)
    blurred = cli(*command)
    assert blurred.code == 0 and "shifted in time" in blurred.out
    assert cli(*command, "--align", "50:90", "--max-shift", 12).code == 1


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("new/$a_{$.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_plots(name, start, saved, rng, cli, tmp_path):
    printed = cli(*saved(*noise(rng, 50, 6)), "--bivariate", "--chi2", "--plot", name)
    assert f"Plot: {name}" in printed.out
    assert (tmp_path / name).read_bytes().startswith(start)


def spoiled(traces, value):
    traces[17, 3] = value
    return traces


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x, y: (spoiled(x, np.nan), y), "trace 17"),
        (lambda x, y: (spoiled(x, -np.inf), y), "trace 17"),
        (lambda x, y: (x * 1e200, y), "too large"),
        (lambda x, y: (x, y * 0), "Class 1 is empty"),
        (lambda x, y: (x, np.arange(40) > 0), "Class 0 has only one trace"),
        (lambda x, y: (x, y[1:]), "39 labels"),
        (lambda x, y: (x, y + 1), "is 2"),
        (lambda x, y: (x * 0 + 7, y), "All 40 traces are flat"),
    ],
)
def test_bad_traces_name_the_file_and_are_never_a_pass(spoil, words, saved, rng, cli):
    printed = cli(*saved(*spoil(*noise(rng, 40, 5))), "--order", 2, "--chi2", "--bivariate")
    assert (printed.code, printed.out) == (2, "")
    assert "my traces.npy" in printed.err and words in printed.err.lower() + printed.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--order 5", "--order must be a whole number from 1 to 4"),
        ("--threshold nan", "must be a positive number"),
        ("--window 3", "give a window such as 100:300"),
        ("--window 3:3", "The stop of --window must be a whole number from 4 to 5"),
        ("--window 0:6", "The stop of --window"),
        ("--window 5:", "The start of --window"),
        ("--bivariate 2:3", "takes 2 to 1,000 samples"),
        ("--max-shift 3", "no effect without --align"),
        ("--snr key:0", "no data named 'key'"),
        ("--plot labels.npy", "must end in .png, .svg, .pdf"),
        ("--plot labels.npy/a.png", "Cannot write"),
    ],
)
def test_bad_flags(flags, words, saved, rng, cli):
    printed = cli(*saved(*noise(rng, 40, 5)), *flags.split())
    assert printed.code == 2 and words in printed.err


def test_the_snr_leaves_a_fixed_class_out(tmp_path, rng):
    plaintext = rng.integers(256, size=(6000, 4), dtype=np.uint8)
    is_random = rng.integers(2, size=6000)
    plaintext[is_random == 0] = (0x0F, 0xFF, 0, 0)
    weights = np.unpackbits(plaintext, axis=1).reshape(6000, 4, 8).sum(axis=2)
    np.save(tmp_path / "traces.npy", weights * [0.5, 4, 1, 1] + rng.normal(size=(6000, 4)))
    np.save(tmp_path / "plaintext.npy", plaintext)
    data = {"plaintext": tmp_path / "plaintext.npy"}
    found = sharesmith.tvla(tmp_path / "traces.npy", data=data, snr="plaintext:0").snr
    assert found.at_sample == 0
    assert found.max_snr == pytest.approx(0.5, abs=0.2)
