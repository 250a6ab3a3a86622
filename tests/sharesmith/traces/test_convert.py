import numpy as np
import pytest
import trsfile

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import numbered_batch, numbered_store, read_all, saved

SUFFIXES = ["cwp", "trs", "ets"]


@pytest.fixture
def store(tmp_path):
    return numbered_store(tmp_path / "store", 10_003, 5)


@pytest.fixture
def expected():
    return numbered_batch(0, 10_003, 5)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_traces_data_labels_and_origin_survive(cli, tmp_path, store, expected, suffix):
    output = tmp_path / f"my set; 2.{suffix}"
    printed = cli("convert", store, "-o", output, "--json")
    assert (printed.code, printed.json["traces"], printed.json["warnings"]) == (0, 10_003, [])
    with open_traces(output) as traces:
        assert traces.origin == "simulated" and np.array_equal(traces.labels, expected.labels)
        assert np.array_equal(traces.read(0, 10_003), expected.traces)
        assert np.array_equal(traces.data("input", 0, 10_003), expected.data["input"])


def test_chipwhisperer_reads_the_project(tmp_path, store, expected):
    chipwhisperer = pytest.importorskip("chipwhisperer")
    sharesmith.convert(store, output=tmp_path / "my set.cwp")
    project = chipwhisperer.open_project(str(tmp_path / "my set.cwp"))
    assert len(project.traces) == 10_003
    for number in (0, 9999, 10_000, 10_002):
        assert np.array_equal(project.traces[number].wave, expected.traces[number])
        assert np.array_equal(project.traces[number].textin, expected.data["input"][number])


def test_trsfile_reads_the_set(tmp_path, store, expected):
    sharesmith.convert(store, output=tmp_path / "a.trs")
    with trsfile.open(str(tmp_path / "a.trs")) as theirs:
        assert len(theirs) == 10_003
        for number in (0, 10_001):
            trace = theirs[number]
            assert np.array_equal(trace.samples, expected.traces[number])
            assert trace.parameters["INPUT"].value == expected.data["input"][number].tolist()
            assert trace.parameters["LABELS"].value == [expected.labels[number]]


def test_estraces_reads_the_set(tmp_path, store, expected):
    estraces = pytest.importorskip("estraces")
    sharesmith.convert(store, output=tmp_path / "a.ets")
    theirs = estraces.read_ths_from_ets_file(str(tmp_path / "a.ets"))
    assert np.array_equal(theirs.samples[:], expected.traces)
    assert np.array_equal(theirs.plaintext, expected.data["input"])
    assert np.array_equal(theirs.labels, expected.labels)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i4", "i8", "f2", "f8"])
def test_no_type_is_narrowed_or_wrapped(tmp_path, suffix, dtype):
    values = np.array([[0, 100], [127, min(2**31 - 1, 256 ** np.dtype(dtype).itemsize - 1)]])
    values = values.clip(0, 1024 if "f" in dtype else np.iinfo(dtype).max).astype(dtype)
    result = sharesmith.convert(saved(tmp_path / "a.npy", values), output=tmp_path / f"b.{suffix}")
    assert np.array_equal(read_all(result.output), values) and not result.warnings


def test_what_a_format_cannot_hold_is_reported(tmp_path):
    path = saved(tmp_path / "a.npy", np.array([[900.1, 2.0]]))
    assert "rounded to float32" in str(sharesmith.convert(path, output=tmp_path / "a.trs"))
    result = sharesmith.convert(path, output=tmp_path / "a.cwp", data={"mask": path})
    assert result.warnings == ["A .cwp has no place for mask; it is left out."]
    with pytest.raises(InputError, match="past the 32 bits"):
        sharesmith.convert(saved(path, np.array([[2**40]])), output=tmp_path / "b.trs")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_nothing_and_nothing_is_overwritten(cli, tmp_path, suffix):
    path, output = saved(tmp_path / "a.npy", np.array([[1.0], [np.nan]])), tmp_path / f"b.{suffix}"
    printed = cli("convert", path, "-o", output)
    assert printed.code == 2 and "trace 1 has nan" in printed.err
    assert list(tmp_path.iterdir()) == [path]
    output.write_text("mine")
    assert "already exists" in cli("convert", path, "-o", output).err
    assert output.read_text() == "mine"


def test_flags_choose_data_and_labels(cli, tmp_path):
    path = saved(tmp_path / "a.npy", np.zeros((5, 3)))
    texts = saved(tmp_path / "t.npy", np.array([[0, 255], [0, 1], [0, 255]]))
    flags = ["--transpose", "--data", f"pt={texts}", "--by", "pt", "--byte", 1, "--value", "0xff"]
    assert "byte 1 of pt is 0xff" in cli("convert", path, "-o", tmp_path / "b.ets", *flags).out
    with open_traces(tmp_path / "b.ets") as traces:
        assert traces.labels.tolist() == [0, 1, 0]
    assert "NAME=FILE" in cli("convert", path, "-o", tmp_path / "c.ets", "--data", texts).err
    assert "one of .cwp, .ets, .trs" in cli("convert", path, "-o", tmp_path / "c.xls").err
