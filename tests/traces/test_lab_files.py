"""Raw samples, ot-sca, Zarr and stored inputs: each gives SciPy's t, or says what is wrong."""

import json
import pickle
import tracemalloc

import h5py
import numcodecs
import numpy as np
import pytest
import trsfile
import zarr
from trsfile.parametermap import TraceParameterMap
from trsfile.traceparameter import ByteArrayParameter

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.lab_files import (
    KEYS,
    LABELS,
    PLAINTEXTS,
    TIMES,
    TRACES,
    assert_scipys_t,
    write_ot_sca,
)
from support.traces.trace_files import contents, read_all, saved

CODES = (TRACES + 2048).astype("<u2")


@pytest.mark.parametrize(("name", "dtype"), [("a.bin", "float32"), ("a.raw", ">i2"), ("a", "i1")])
def test_raw_samples(tmp_path, name, dtype):
    TRACES.astype(dtype).tofile(tmp_path / name)
    assert_scipys_t(tmp_path / name, labels=LABELS, dtype=dtype, samples=40)
    TRACES.T.astype(dtype).tofile(tmp_path / name)
    with open_traces(tmp_path / name, dtype=dtype, samples=40, transpose=True) as traces:
        message = pickle.dumps(traces)
    with pickle.loads(message) as again:
        assert np.array_equal(again.read(0, 60), TRACES)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "as in --dtype float32 --samples"),
        ("--dtype float32 --samples 41", "and 88 bytes more"),
        ("--dtype float --samples 40", "with its size, not 'float'"),
        ("--dtype nonsense --samples 40", "with its size"),
        ("--dtype f4 --samples 0", "--samples"),
        ("--data key=a --data key=b", "gives key twice"),
    ],
)
def test_raw_samples_are_never_guessed(tmp_path, cli, flags, message):
    TRACES.astype("f4").tofile(tmp_path / "a.bin")
    printed = cli("convert", tmp_path / "a.bin", "-o", tmp_path / "a.ets", *flags.split())
    assert printed.code == 2 and message in printed.err


def test_a_type_that_the_file_contradicts_is_refused(tmp_path):
    with pytest.raises(InputError, match="says itself that a trace is 40 float64 samples"):
        open_traces(saved(tmp_path / "a.npy", TRACES), dtype="int16")


def test_a_time_axis_is_no_sample_in_raw_samples_or_zarr(tmp_path):
    wave = np.c_[TIMES, TRACES[0]]
    wave.tofile(tmp_path / "a.bin")
    zarr.save_array(tmp_path / "a.zarr", wave)
    for name, options in (("a.bin", {"dtype": "f8", "samples": 2}), ("a.zarr", {})):
        with (
            open_traces(tmp_path / name, **options) as traces,
            pytest.raises(InputError, match="time axis"),
        ):
            traces.require_traces()


def test_ot_sca_is_only_read(tmp_path):
    metadata = "create table metadata(data blob)", "insert into metadata values(x'80')"
    path = write_ot_sca(tmp_path / "run #1?.db", CODES, *metadata)
    before = contents(tmp_path)
    assert_scipys_t(path)
    with open_traces(path) as traces:
        assert traces.data_names == ["plaintext", "key", "x_pos", "y_pos"] and not traces.warnings
        assert np.array_equal(traces.data("key", 5, 9), KEYS[5:9])
        assert traces.data("x_pos", 0, 2).tolist() == [3, 3]
        assert "pickled" in traces.source.unread[0]
    assert contents(tmp_path) == before


@pytest.mark.parametrize("waves", [(TRACES + 128).astype("u1"), TRACES.astype("f4")])
def test_other_samples_of_ot_sca_need_their_type(tmp_path, waves):
    path = write_ot_sca(tmp_path / "a.db", waves)
    with pytest.raises(InputError, match="Give the type, as in --dtype"):
        open_traces(path)
    assert_scipys_t(path, dtype=waves.dtype)


def test_ot_sca_names_what_is_missing(tmp_path):
    edits = "delete from traces where trace_id = 3", "update traces set key = null where rowid = 9"
    with open_traces(write_ot_sca(tmp_path / "a.db", CODES, *edits, "create table b(c)")) as traces:
        assert np.array_equal(traces.read(1, 4), CODES[[1, 3, 4]])
        assert np.array_equal(traces.labels, np.delete(LABELS, 2))
        said = " ".join(traces.warnings)
        assert "key is left out" in said and "skips 1 " in said and "left out: b." in said


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("update traces set wave = x'0102' where trace_id = 8", "the wave of trace 7"),
        ("update traces set wave = null where trace_id = 8", "the wave of trace 7"),
        ("delete from traces", "holds no traces"),
        ("alter table traces rename to runs", "Its tables are: runs"),
    ],
)
def test_a_bad_ot_sca_library_is_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        open_traces(write_ot_sca(tmp_path / "a.db", CODES, edit))


def test_a_truncated_database_is_named(tmp_path):
    path = write_ot_sca(tmp_path / "a.db", CODES)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"a\.db is damaged or truncated"):
        read_all(path)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_with_an_array_for_each_class(tmp_path, version):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    group["traces/group1"], group["traces/group2"] = TRACES[LABELS == 0], TRACES[LABELS == 1]
    assert_scipys_t(tmp_path / "a.zarr", dataset="traces/group1", versus_dataset="traces/group2")
    with pytest.raises(InputError, match=r"--versus-dataset.*traces/group2"):
        open_traces(tmp_path / "a.zarr")


@pytest.mark.parametrize("layout", [{"chunks": (7, 16)}, {"chunks": (8, 8), "shards": (16, 40)}])
def test_zarr_with_its_data(tmp_path, rng, layout):
    group = zarr.open_group(tmp_path / "set", mode="w")
    group.create_array("waves", data=TRACES, **layout)
    group.create_array("textin", shape=60, dtype=str)[:] = [p.tobytes().hex() for p in PLAINTEXTS]
    group["other/notes"] = np.arange(3)
    assert "other/notes" in assert_scipys_t(tmp_path / "set").warnings[0]
    with open_traces(tmp_path / "set") as traces:
        for start, stop in np.sort(rng.integers(0, 61, (8, 2))).tolist():
            assert np.array_equal(traces.read(start, stop), TRACES[start:stop])


def test_one_zarr_array_by_columns(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=TRACES.T, chunks=(40, 25), zarr_format=2)
    assert_scipys_t(tmp_path / "a.zarr", labels=LABELS, transpose=True)


def test_zarr_chunks_that_are_missing_or_damaged_are_not_zeros(tmp_path):
    group = zarr.open_group(tmp_path, mode="w", zarr_format=2)
    group.create_array("traces", data=TRACES, chunks=(20, 40))
    group.create_array("labels", data=LABELS, chunks=(20,))
    (tmp_path / "labels/1").unlink()
    with open_traces(tmp_path) as traces:
        assert "chunks of labels are not stored, and read as 0" in traces.warnings[0]
    (tmp_path / "traces/1.0").write_bytes(b"torn")
    with pytest.raises(InputError, match="traces is damaged or truncated"):
        read_all(tmp_path)
    (tmp_path / "traces/1.0").unlink()
    with pytest.raises(InputError, match="chunks of traces are missing"):
        open_traces(tmp_path)


def test_zarr_is_never_unpickled(tmp_path, monkeypatch):
    group = zarr.open_group(tmp_path, mode="w", zarr_format=2)
    group["traces"] = TRACES
    group["key"] = KEYS
    layout = json.loads((tmp_path / "key/.zarray").read_text())
    (tmp_path / "key/.zarray").write_text(json.dumps(layout | {"compressor": {"id": "pickle"}}))
    monkeypatch.setattr(numcodecs.Pickle, "decode", lambda *_: pytest.fail("unpickled"))
    with open_traces(tmp_path) as traces:
        assert not traces.data_names and "left out: key (" in traces.warnings[0]


@pytest.mark.parametrize("name", ["a.bin", "a.db", "a.zarr", "b.zarr"])
def test_a_large_file_is_read_a_part_at_a_time(tmp_path, rng, monkeypatch, name):
    codes, path = rng.integers(0, 4096, (60, 1 << 15), "u2"), tmp_path / name
    {
        "a.bin": codes.tofile,
        "a.db": lambda path: write_ot_sca(path, codes),
        "a.zarr": lambda path: zarr.create_array(
            path, data=codes, chunks=(2, 1 << 15), zarr_format=2
        ),
        # ot-sca's converter puts a whole campaign in one chunk.
        "b.zarr": lambda path: zarr.create_array(
            path, data=codes, chunks=(50, 1 << 15), zarr_format=2, compressors=None
        ),
    }[name](path)
    monkeypatch.setattr("sharesmith._traces.sets.rows.BATCH_BYTES", 1 << 17)
    tracemalloc.start()
    try:
        with open_traces(path, labels=LABELS, dtype="u2", samples=1 << 15) as traces:
            total = sum(int(batch.traces.sum()) for batch in traces.batches())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == codes.sum() and peak < codes.nbytes * 0.75


@pytest.mark.parametrize("field", [("u1", (16,)), ("S16",), ("V16",)])
def test_inputs_in_a_compound_table(tmp_path, field):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["leakages"] = TRACES
        table = np.dtype([("plaintext", *field), ("key", *field)])
        file["values"] = np.frombuffer(np.hstack([PLAINTEXTS, KEYS]).tobytes(), table)
    assert "plaintext is 0x303132" in assert_scipys_t(tmp_path / "a.h5").labels


@pytest.mark.parametrize(
    "spell", [bytes, lambda row: bytes(row).hex(" "), lambda row: str(row.tolist())]
)
def test_inputs_in_strings(tmp_path, spell):
    np.savez(tmp_path / "a.npz", traces=TRACES, textin=list(map(spell, PLAINTEXTS)))
    assert "textin is 0x303132" in assert_scipys_t(tmp_path / "a.npz").labels


@pytest.mark.parametrize(("version", "offset"), [(1, 0), (2, 0), (2, 5)])
def test_inputs_by_the_offset_tags_of_a_trs(tmp_path, rng, version, offset):
    header = trsfile.Header
    tags = {header.TRS_VERSION: version, header.INPUT_OFFSET: offset, header.INPUT_LENGTH: 16}
    tags |= {header.KEY_OFFSET: 30, header.KEY_LENGTH: 16}
    with trsfile.trs_open(tmp_path / "a.trs", "w", headers=tags) as file:
        for wave, text in zip(TRACES, PLAINTEXTS, strict=True):
            data = rng.bytes(offset) + text.tobytes() + rng.bytes(8)
            parameters = TraceParameterMap({"LEGACY_DATA": ByteArrayParameter(data)})
            file.append(trsfile.Trace(trsfile.SampleCoding.FLOAT, wave, parameters))
    result = assert_scipys_t(tmp_path / "a.trs")
    assert "plaintext is 0x303132" in result.labels and "puts key outside" in result.warnings[0]


def _lines(spell):
    return "".join(f"{spell(row)}\n" for row in PLAINTEXTS.tolist())


def _joined(form, mark=" "):
    return _lines(lambda row: mark.join(form % byte for byte in row))


DATA_FILES = {
    "spaced hex": _joined("%02X"),
    "short hex": _joined("%x"),
    "C": _joined("0x%02x", ", "),
    "colons": _joined("%02x", ":"),
    "dashes": _joined("%02X", "-"),
    "words": _lines(lambda row: bytes(row).hex(" ", 4)),
    "decimal": "Plaintexts of run 3\n" + _joined("%d", ";"),
    "savetxt": _joined("%.18e"),
    "lists": _lines(str),
    "pandas": f",{','.join(map(str, range(16)))}\n" + _lines(lambda row: f"7,{str(row)[1:-1]}"),
    "columns": "id,key,plaintext\n" + _lines(lambda row: f"1,00ff,{bytes(row).hex(' ')}"),
}


@pytest.mark.parametrize("kind", DATA_FILES)
def test_data_as_people_spell_it(tmp_path, kind):
    (tmp_path / "p.txt").write_text(DATA_FILES[kind])
    with open_traces(TRACES, data={"plaintext": tmp_path / "p.txt"}) as traces:
        assert np.array_equal(traces.data("plaintext", 0, 60), PLAINTEXTS)
        assert np.array_equal(traces.labels, LABELS)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("10 11\n12 13\n", "may be hexadecimal or decimal"),
        ("0x10 0x11\n0x12 0x13\n", [[16, 17], [18, 19]]),
        ("010 011\n012 013\n", [[10, 11], [12, 13]]),
        ("pt1,pt0\n,dec\n200,1\n2,3\n", [[1, 200], [3, 2]]),
        ("x,y\n,dec\n200,1\n2,3\n", [[200, 1], [2, 3]]),
        ("1 2\n3 4\n", [[1, 2], [3, 4]]),
        ("10\n11\n", [[16], [17]]),
        ("7\n200\n", [[7], [200]]),
        ("1a 11\n200 13\n", "line 2: each line must be"),
        ("1 200\n2 256\n", "line 2: each line must be"),
        ("1a 11\n1a\n", "line 2: each line must be"),
        ("0011223344,5566778899\n" * 2, "line 1: each line must be"),
    ],
)
def test_the_base_of_data_is_never_guessed(tmp_path, content, expected):
    (tmp_path / "p.txt").write_text(content)
    options = {"data": {"plaintext": tmp_path / "p.txt"}}
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            open_traces(TRACES[:2], **options)
    else:
        with open_traces(TRACES[:2], **options) as traces:
            assert traces.data("plaintext", 0, 2).tolist() == expected
