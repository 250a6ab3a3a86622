"""Traces as new users give them: each gives the t of a clean file, or says what is wrong."""

import pickle

import h5py
import numpy as np
import pytest

import sharesmith
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.statistics import noise, scipy_t
from support.traces.trace_files import new_store, numbered_batch, write_trs


@pytest.fixture
def leaky(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traces, labels = noise(rng, 600, 20)
    traces = (100 + 3 * traces).round(2)
    traces[labels == 1, 7] += 3
    np.save("x.npy", traces)
    np.save("l.npy", labels)
    return traces, labels


def assert_same_t(result, traces, labels):
    np.testing.assert_allclose(result.t, scipy_t(traces, labels, 1), atol=1e-9)


def test_arrays_stand_for_files(leaky):
    traces, labels = leaky
    assert_same_t(sharesmith.tvla(traces, labels=labels), *leaky)
    assert_same_t(sharesmith.tvla(traces.T.tolist(), labels=labels, transpose=True), *leaky)
    assert_same_t(sharesmith.tvla(traces[labels == 0], versus=traces[labels == 1]), *leaky)
    for wrong, words in ((None, "a path or an array"), ([[1, 2], [3]], "differ in length")):
        with pytest.raises(sharesmith.SharesmithError, match=words):
            sharesmith.tvla(wrong, labels=labels)


def test_two_arrays_of_one_file(leaky, cli):
    traces, labels = leaky
    np.savez("both.npz", fixed=traces[labels == 0], random=traces[labels == 1])
    assert "--versus-dataset" in cli("tvla", "both.npz").err
    assert_same_t(sharesmith.tvla("both.npz", dataset="fixed", versus_dataset="random"), *leaky)
    assert "again" in cli("tvla", "both.npz", "--dataset", "fixed", "--versus-dataset", "fixed").err


def test_excluding_what_a_warning_names_brings_the_leak_back(leaky, cli):
    traces, labels = leaky
    traces[2, 0], traces[50, 7], traces[590:] = np.nan, 9.9e37, 0
    np.save("x.npy", traces)
    command = "tvla", "x.npy", "--labels", "l.npy", "--json", "--exclude"
    printed = cli(*command, "2,flat")
    assert (printed.code, printed.json["leaks"]) == (2, None)
    assert "--exclude 50." in " ".join(printed.json["warnings"])
    assert cli(*command, "2,50,590:").code == 1
    kept = np.setdiff1d(np.arange(590), [2, 50])
    with open_traces(traces, labels=labels, exclude=[2, 50, range(590, 600)]) as opened:
        assert np.array_equal(pickle.loads(pickle.dumps(opened)).labels, labels[kept])
    result = sharesmith.tvla(traces, labels=labels, exclude="flat,50,2")
    assert_same_t(result, traces[kept], labels[kept])
    assert "left out 12 of 600" in result.warnings[0]


@pytest.mark.parametrize(
    ("text", "words"), [("600", "from 0 to 599"), ("3-5", "as in 5,17"), (":", "leaves no trace")]
)
def test_bad_exclusions(text, words, leaky, cli):
    printed = cli("tvla", "x.npy", "--labels", "l.npy", "--exclude", text)
    assert printed.code == 2 and words in printed.err


def test_the_traces_of_the_second_file_are_numbered_on(leaky):
    fixed, random = (leaky[0][leaky[1] == label] for label in (0, 1))
    random[9, 7], number = 1e6, len(fixed) + 9
    result = sharesmith.tvla(fixed, versus=random, exclude=[0, number - 1])
    assert result.leaks is None and f"--exclude {number}." in " ".join(result.warnings)
    assert sharesmith.tvla(fixed, versus=random, exclude=number).leaks


def test_a_copy_of_a_file_is_no_second_class(leaky, cli):
    np.save("copy.npy", leaky[0])
    printed = cli("tvla", "x.npy", "--versus", "copy.npy")
    assert printed.code == 2 and "600 are in both classes" in printed.out


def test_a_leak_that_alignment_hides_is_no_pass(rng):
    pytest.importorskip("scared")
    traces, labels = noise(rng, 200, 100)
    wave = 10 * rng.normal(size=100)
    traces += [np.roll(wave, 3 * label) for label in labels]
    result = sharesmith.tvla(traces, labels=labels, align=True, window=(10, 90))
    assert result.exit_code == 2 and "shifts depend on the class" in " ".join(result.warnings)


def test_a_forgotten_transpose(leaky, rng):
    fixed, random = (leaky[0][leaky[1] == label][:250].T for label in (0, 1))
    assert "add --transpose" in " ".join(sharesmith.tvla(fixed, versus=random).warnings)
    wave = 30 * rng.normal(size=(20, 1))
    assert sharesmith.tvla(fixed + wave, versus=random + wave).leaks is None
    assert sharesmith.tvla(fixed + wave, versus=random + wave, transpose=True).leaks
    with pytest.raises(sharesmith.SharesmithError, match="add --transpose"):
        sharesmith.tvla(fixed, versus=random[:, 1:])


def save_table(name, rows, header=""):
    np.savetxt(name, rows, fmt="%.10g", delimiter=",", header=header, comments="")
    return name


@pytest.mark.parametrize(("header", "first"), [("index,label", 0), ("Trace No,class", 1)])
def test_labels_follow_their_index(header, first, leaky, rng):
    order = rng.permutation(600)
    name = save_table("l.csv", np.c_[order + first, leaky[1][order]], header)
    assert_same_t(sharesmith.tvla("x.npy", labels=name), *leaky)


@pytest.mark.parametrize(("header", "modulus"), [(",0", 600), ("", 600), ("index,label", 599)])
def test_labels_in_a_doubtful_order_are_refused(header, modulus, leaky, rng, cli):
    name = save_table("l.csv", np.c_[rng.permutation(600) % modulus, leaky[1]], header)
    assert "out of order" in cli("tvla", "x.npy", "--labels", name).err


def test_the_header_that_pandas_gives_labels_is_named(leaky, cli):
    name = save_table("l.csv", leaky[1], "0")
    assert "first 0 is a header" in cli("tvla", "x.npy", "--labels", name).err


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("times", [np.arange(20) * 1e-9, (np.arange(20) / 3 - 2).round(2)])
def test_a_time_axis_is_no_trace(times, transpose, leaky):
    table = np.vstack([times, leaky[0]])
    name = save_table("x.csv", table.T if transpose else table)
    result = sharesmith.tvla(name, labels="l.npy", transpose=transpose)
    assert_same_t(result, *leaky)
    assert "is a time axis" in result.warnings[0]


def test_a_header_in_the_middle_is_no_trace(leaky, cli):
    name = save_table("x.csv", np.tile(np.vstack([np.arange(20), leaky[0][:300]]), (2, 1)))
    assert "line 302: trace 300 repeats the header" in cli("tvla", name, "--versus", "x.npy").err


def test_appended_arrays_are_refused(leaky, cli):
    with open("more.npy", "wb") as file:
        np.save(file, leaky[0][:100])
        np.save(file, leaky[0][100:])
    assert "arrays are appended" in cli("tvla", "more.npy", "--versus", "x.npy").err


def test_labels_of_many_classes_point_to_by(leaky, cli):
    with h5py.File("set.h5", "w") as file:
        file["traces"], file["labels"] = leaky[0], np.arange(600) % 256
    assert "with --by NAME" in cli("tvla", "set.h5").err


def test_a_folder_lists_its_files(leaky, cli, tmp_path):
    (tmp_path / "lab").mkdir()
    for number, part in zip((9, 10), np.split(leaky[0].astype(np.int8), 2), strict=True):
        write_trs(tmp_path / "lab" / f"run{number}.trs", part)
    assert sharesmith.tvla("lab", labels="l.npy").files == ["lab/run9.trs", "lab/run10.trs"]
    assert "2, in this order: run9.trs, run10.trs" in cli("tvla", "lab", "--labels", "l.npy").out
    assert "--versus" in cli("tvla", "lab/run9.trs", "lab/run10.trs").err


def test_a_range_of_bytes_marks_the_fixed_class(leaky, cli, rng):
    labels = leaky[1]
    data = rng.integers(4, size=(600, 32), dtype=np.uint8)
    data[labels == 0, :16] = 1
    np.save("d.npy", data)
    assert_same_t(sharesmith.tvla("x.npy", data={"d": "d.npy"}, by="d", byte=range(16)), *leaky)
    split = ("tvla", "x.npy", "--data", "d=d.npy", "--by", "d", "--byte")
    assert cli(*split, "0:16").code == 1
    assert [cli(*split, *wrong).code for wrong in (["0:33"], ["4:4"], ["0:2", "--bit", 0])] == [
        2
    ] * 3


def test_a_store_says_what_its_window_left_out(tmp_path):
    with new_store(
        tmp_path / "store", 8, settings={"untested": ["The rest is not tested."]}
    ) as new:
        new.append(numbered_batch(0, 10, 8))
    with open_traces(tmp_path / "store") as opened:
        assert opened.warnings == ["The rest is not tested."]
