"""Oscilloscopes' files, one by one and by the folder."""

import os

import h5py
import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.lab_files import (
    LABELS,
    TIMES,
    TRACES,
    assert_scipys_t,
    write_keysight_bin,
    write_keysight_h5,
)
from support.traces.trace_files import labels_of, read_all, saved


def rows(form, wave, times=TIMES):
    points = enumerate(zip(times.tolist(), wave.tolist(), strict=True))
    return "".join(form.format(n=n, t=t, v=v, other=n % 3) + "\n" for n, (t, v) in points)


def beside_settings(wave):
    settings = ["Record Length,4.0e+01,", "Sample Interval,4e-09,", ",,", "Source,CH1,"]
    lines = rows(",{t:.12f},  {v},", wave).splitlines(keepends=True)
    return "".join(map(str.__add__, settings + [",,"] * 36, lines))


ONE_CHANNEL = {
    "plain": lambda wave: "TIME,CH1\n" + rows("{t:g},{v:g}", wave),
    "Rigol": lambda wave: (
        "X,CH1,Start,Increment,\nSequence,Volt,-4e-08,4e-09\n" + rows("{n},{v:e},", wave)
    ),
    "Rigol, no times": lambda wave: "CH1V,t0 =-4e-08, tInc = 4e-09,\n" + rows("{v},,", wave),
    "Tektronix MSO": lambda wave: (
        "Model,MSO54\n\nSample Interval,4e-09\nRecord Length,40\nLabel,\nTIME,CH1\n"
        + rows("{t:e},{v}", wave)
    ),
    "Tektronix TDS": beside_settings,
    "InfiniiVision": lambda wave: "x-axis,1\nsecond,Volt\n" + rows("{t:+E},{v:+E}", wave),
    "Infiniium": lambda wave: (
        "Revision:,0\nPoints:,40\nXInc:,4E-09\nData:,\n" + rows("{t:E}, {v}", wave)
    ),
    "LeCroy": lambda wave: (
        "LECROYWR8254,1,Waveform\nSegments,1,SegmentSize,40\n#1,today,0\nTime,Ampl\n"
        + rows("{t},{v}", wave)
    ),
    "PicoScope": lambda wave: (
        "Time;Channel A\n(s);(V)\n\n" + rows("{t:e};{v}", wave).replace(".", ",")
    ),
}
NO_HEADER = {
    "times": lambda wave: rows("{t:g} {v}", wave),
    "one column": lambda wave: rows("{v}", wave),
    "one row": lambda wave: ",".join(map(str, wave)),
}


def folder_of(path, names, spell=ONE_CHANNEL["plain"], traces=TRACES):
    path.mkdir(exist_ok=True)
    for name, wave in zip(names, traces, strict=False):
        (path / name).write_text(spell(wave))
    return path


@pytest.mark.parametrize("kind", ONE_CHANNEL)
def test_an_export_is_one_trace(tmp_path, kind):
    folder_of(tmp_path, ["a.csv", "b.csv"], ONE_CHANNEL[kind])
    assert np.array_equal(read_all(tmp_path / "a.csv"), TRACES[:1])
    with pytest.raises(InputError, match="one waveform is one trace"):
        sharesmith.tvla(tmp_path / "a.csv", versus=tmp_path / "b.csv")


@pytest.mark.parametrize("kind", ["plain", "Rigol", "Tektronix TDS", *NO_HEADER])
def test_a_folder_of_exports(tmp_path, kind):
    folder_of(tmp_path, [f"w{n}.csv" for n in range(1, 61)], (ONE_CHANNEL | NO_HEADER)[kind])
    np.savetxt(tmp_path / "labels.csv", LABELS, "%d")
    (tmp_path / "setup.txt").write_text("10 mV")
    warning, *_ = assert_scipys_t(tmp_path, labels=tmp_path / "labels.csv").warnings
    assert warning.endswith("not setup.txt.")


def test_a_folder_keeps_no_file_open_for_each_of_its_own(tmp_path):
    folder_of(tmp_path, [f"w{n}.csv" for n in range(60)])
    before = len(os.listdir("/dev/fd"))
    with open_traces(tmp_path):
        assert len(os.listdir("/dev/fd")) < before + 5


@pytest.mark.parametrize("header", ["X,CH1,CH2", "x-axis,1,2", "Time (s),CH 1 (V),CH 2 (V)"])
def test_one_of_several_channels_must_be_named(tmp_path, header):
    folder_of(tmp_path, ["1.csv", "2.csv"], lambda w: f"{header}\n" + rows("{t},{other},{v}", w))
    with pytest.raises(InputError, match=r"several channels\. Name one of .* with --dataset"):
        open_traces(tmp_path)
    with pytest.raises(InputError, match="has no channel 'CH3'"):
        open_traces(tmp_path, dataset="CH3")
    with pytest.raises(InputError, match="are channels, not traces"):
        open_traces(tmp_path, transpose=True)
    with open_traces(tmp_path, dataset="ch2") as traces:
        assert np.array_equal(traces.read(0, 2), TRACES[:2])
        assert len(traces.warnings) == 1 and "Only the channel" in traces.warnings[0]


def test_a_folder_with_a_file_for_each_channel(tmp_path):
    folder_of(tmp_path, [f"tek{n:04}CH{channel}.csv" for n in range(3) for channel in (1, 2)])
    with pytest.raises(InputError, match=r"mixes CH1 and CH2 files.*--dataset"):
        open_traces(tmp_path)
    assert np.array_equal(read_all(tmp_path, dataset="2"), TRACES[1:6:2])


@pytest.mark.parametrize("runs_on", [False, True])
def test_segments_of_one_export(tmp_path, monkeypatch, runs_on):
    monkeypatch.setattr("sharesmith._traces.formats.scope_csv._BLOCK_ROWS", 100)
    body = "".join(rows("{t},{v}", w, TIMES + runs_on * n) for n, w in enumerate(TRACES))
    (tmp_path / "a.csv").write_text("Segments,60,SegmentSize,40\nTime,Ampl\n" + body)
    assert_scipys_t(tmp_path / "a.csv", labels=LABELS)
    (tmp_path / "a.csv").write_text("Segments,61,SegmentSize,40\nTime,Ampl\n" + body)
    with pytest.raises(InputError, match="the 61 segments that it states"):
        open_traces(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("TIME,CH1\n" + rows("{t},{v}", TRACES[0]) + "1,oops\n", "line 42 has 'oops'"),
        ("TIME,CH1\n-1,oops\n" + rows("{t},{v}", TRACES[0]), "line 2 has 'oops'"),
        ("TIME,CH1\n" + rows("{t},{v}", TRACES[0]) + "1\n", "line 42 has 1 values, not 2"),
        ("TIME,CH1\n" + rows("{t},{v}", TRACES[0]) + "0,1\n", "line 42: the time starts again"),
        ("TIME,CH1\n" + rows("{t},{v}", TRACES[0, :30], TIMES[:30]), "w2.csv has 30"),
        ("TIME,CH1\n" + rows("{t},{v}", TRACES[0], TIMES * 2), "time between samples is 4e-09"),
        ("TIME,CH2\n" + rows("{t},{v}", TRACES[0]), "mixes CH1 and CH2"),
        ("", "w2.csv is empty"),
    ],
    ids=range(8),
)
def test_one_bad_file_stops_a_folder(tmp_path, content, message):
    folder_of(tmp_path, ["w0.csv", "w1.csv"])
    (tmp_path / "w2.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_all(tmp_path)


def test_a_file_of_times_in_a_folder_is_no_trace(tmp_path):
    names = ["w0.csv", "w1.csv", "w2.csv", "time.csv"]
    folder_of(tmp_path, names, NO_HEADER["one column"], [*TRACES[:3], TIMES])
    with open_traces(tmp_path) as traces, pytest.raises(InputError, match="as a time axis does"):
        traces.require_traces()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("w1 w2 w4 w5", "do not count on by one from w2 to w4"),
        ("s_235958 s_235959 s_000000 s_000001", "count on by one from s_000001 to s_235958"),
        ("0_0 1_1 1_2 0_3", "several numbers change"),
        ("2_0 0_1 1_2 3_3", "several numbers change"),
        ("r1_1 r1_2 r2_1 r2_2", "several numbers change"),
        ("30-03-2026 31-03-2026 01-04-2026 02-04-2026", "several numbers change"),
        ("12-59-58 12-59-59 01-00-00 01-00-01", "several numbers change"),
        ("t7.0 t7.25 t7.5 t7.75", "count on by one from t7.0 to t7.5"),
        ("fixed_1 fixed_2 random_1 random_2", "whether fixed_2 or random_1 came first"),
        ("w1 w2 w2-Copy w3", "whether w2-Copy or w2 came first"),
        ("w01 w1 w2 w3", "whether w01 or w1 came first"),
    ],
)
def test_labels_are_not_matched_with_files_in_a_doubtful_order(tmp_path, names, message):
    folder = folder_of(tmp_path / "set", [f"{name}.csv" for name in names.split()])
    labels, text = saved(tmp_path / "l.npy", [0, 1, 1, 0]), tmp_path / "l.csv"
    text.write_text("0\n1\n1\n0\n")
    for options in (
        {"labels": labels},
        {"labels": text},
        {"labels": [0, 1, 1, 0]},
        {"data": {"key": labels}},
    ):
        with pytest.raises(InputError, match=message):
            open_traces(folder, **options)
    named = zip(names.split()[::-1], [0, 1, 0, 0], strict=True)
    text.write_text("file,label\n" + "".join(f"C:\\set\\{n}.csv,{label}\n" for n, label in named))
    with open_traces(folder, labels=text) as traces:
        assert np.array_equal(traces.read(0, 4)[traces.labels == 1], TRACES[2:3])


@pytest.mark.parametrize(
    "names", ["8_ff 9_0a 10_3c", "120159_4 120203_5 120207_6", "r1_9 r1_10 r2_11"]
)
def test_other_series_are_matched_by_position(tmp_path, names):
    folder_of(tmp_path, [f"{name}.csv" for name in names.split()])
    assert np.array_equal(read_all(tmp_path, labels=[0, 1, 0]), TRACES[:3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("w1.csv,0\nw1.csv,1\n", "names 'w1.csv' twice"),
        ("w3.csv,0\nw1.csv,1\n", "names 'w3.csv' but the folder has no such"),
        ("file,label\nw1.csv,0\nw2.csv,1\n", "no row for .*w10.csv"),
    ],
)
def test_labels_name_each_file_once(tmp_path, content, message):
    folder_of(tmp_path, ["w1.csv", "w2.csv", "w10.csv"])
    (tmp_path / "l.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        labels_of(tmp_path, labels=tmp_path / "l.csv")


def test_keysights_hdf5(tmp_path):
    channels = {"Channel 1": TRACES[::-1], "Channel 3": TRACES}
    path = write_keysight_h5(tmp_path / "a.h5", channels, NumSegments=60, YInc=0.5, YOrg=2.0)
    with pytest.raises(InputError, match="Name one of Channel 1, Channel 3"):
        open_traces(path)
    assert "not Channel 1" in assert_scipys_t(path, labels=LABELS, dataset="3").warnings[0]
    for number in (60, 12):
        with h5py.File(path, "a") as file:
            del file[f"Waveforms/Channel 3/Channel 3 Seg{number}Data"]
        with pytest.raises(InputError, match=f"lacks segment {number} of Channel 3"):
            open_traces(path, dataset="Channel 3")


def test_a_folder_of_keysights_hdf5_is_compared_in_volts(tmp_path):
    write_keysight_h5(tmp_path / "1.h5", {"Channel 1": TRACES[:1] * 2}, YInc=0.5)
    write_keysight_h5(tmp_path / "2.h5", {"Channel 1": TRACES[1:] - 7}, YOrg=7.0)
    assert "read as volts" in assert_scipys_t(tmp_path, labels=LABELS).warnings[0]


@pytest.mark.parametrize("magic", [b"AG10", b"AG03", b"RG01"])
def test_keysights_bin_with_segments(tmp_path, magic):
    waves = [(name, n, wave * (name == "2")) for n, wave in enumerate(TRACES, 1) for name in "12"]
    path = write_keysight_bin(tmp_path / "a.bin", waves, magic)
    assert assert_scipys_t(path, labels=LABELS, dataset="CH2").origin == "measured"


def test_folders_of_bin_files_for_each_class(tmp_path):
    for number, (wave, label) in enumerate(zip(TRACES, LABELS, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        write_keysight_bin(tmp_path / f"{label}/scope_{number}.bin", [("1", 0, wave)])
    assert_scipys_t(tmp_path / "0", versus=tmp_path / "1")


def test_a_bad_bin_is_refused(tmp_path):
    path = write_keysight_bin(tmp_path / "a.bin", [("1", 1, TRACES[0]), ("1", 3, TRACES[1])])
    with pytest.raises(InputError, match="waveform 1 is not the next segment"):
        open_traces(path)
    whole = write_keysight_bin(path, [("1", 1, TRACES[0])]).read_bytes()
    for length in range(4, len(whole), 13):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            open_traces(path)
    path.write_bytes(whole * 2)
    with pytest.raises(InputError, match="bytes after the waveforms"):
        open_traces(path)
