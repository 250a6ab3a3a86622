import json
import os
import pickle
import shutil
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import trsfile
from numpy.lib import format as npy_format
from scipy.io import savemat
from scipy.stats import ttest_ind

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.formats import matlab
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import labels_of, read_all, saved, write_trc, write_trs

CODES = np.arange(-30, 30, dtype=np.int16).reshape(6, 10) ** 3
LABELS = [0, 1, 1, 0, 1, 0]


def test_every_reference_set_gives_its_t(shared):
    folder = shared / "traces"
    for entry in json.loads((folder / "expected.json").read_text()):
        with open_traces(folder / entry["path"], labels=folder / entry["labels"]) as traces:
            values, labels = traces.read(0, traces.traces).astype(float), traces.labels
        t = np.abs(ttest_ind(values[labels == 0], values[labels == 1], equal_var=False).statistic)
        assert values.shape == (entry["traces"], entry["samples"]), entry["path"]
        assert (t.max(), t.argmax()) == (pytest.approx(entry["max_abs_t"]), entry["at_sample"])


@pytest.mark.parametrize("suffix", ["trs", "ets", "npz", "mat", "h5"])
def test_each_format_gives_the_stored_data(shared, suffix):
    with (
        open_traces(shared / "traces/cw_tutorial_b5/Tutorial_B5.cwp") as project,
        open_traces(shared / f"traces/formats/b5.{suffix}") as other,
    ):
        for name in ("textin", "ciphertext", "KEY"):
            assert np.array_equal(other.data_bytes(name, 3, 50), project.data(name, 3, 50))


def write_h5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")


def write_mat73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: np.atleast_2d(array).T for name, array in arrays.items()})
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


CONTAINERS = {
    "stored.npz": np.savez,
    "deflated.npz": np.savez_compressed,
    "set.h5": write_h5,
    "five.mat": lambda path, **arrays: savemat(path, arrays),
    "seven.mat": lambda path, **arrays: savemat(path, arrays, do_compression=True),
    "hdf.mat": write_mat73,
}


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<i2", ">i4", ">f8"])
@pytest.mark.parametrize("name", ["plain.npy", *CONTAINERS])
def test_any_layout_gives_the_same_traces(tmp_path, name, dtype, order, transpose):
    array = np.array(CODES.T if transpose else CODES, dtype, order=order)
    path = tmp_path / name
    if name in CONTAINERS:
        CONTAINERS[name](path, power=array, labels=np.array(LABELS))
        assert labels_of(path, transpose=transpose) == LABELS
    else:
        np.save(path, array)
    with open_traces(path, transpose=transpose) as traces:
        for start, stop in ((4, 6), (0, 6), (1, 2), (3, 3)):
            block = traces.read(start, stop)
            assert np.array_equal(block, CODES[start:stop])
            assert block.flags.c_contiguous and block.dtype.isnative


@pytest.fixture
def files(tmp_path):
    """The same traces in every binary format."""
    for name, write in CONTAINERS.items():
        write(tmp_path / name, traces=CODES)
    saved(tmp_path / "plain.npy", CODES)
    write_trc(tmp_path / "scope.trc", CODES)
    write_trs(tmp_path / "set.trs", CODES)
    return sorted(tmp_path.iterdir())


def test_a_truncated_file_is_refused_by_name(files):
    for path in files:
        for size in (path.stat().st_size - 3, 100, 13, 1, 0):
            os.truncate(path, size)
            with pytest.raises(InputError, match=path.name):
                read_all(path)


def test_a_damaged_file_never_crashes_the_reader(files, rng):
    # Other projects' C code parses HDF5 and MATLAB files.
    for path in (path for path in files if path.suffix not in (".h5", ".mat")):
        whole, refusals = path.read_bytes(), 0
        for position in range(len(whole)):
            damaged = bytearray(whole)
            damaged[position] ^= int(rng.integers(1, 256))
            path.write_bytes(damaged)
            try:
                values = read_all(path)
            except InputError as error:
                refusals += path.name in str(error)
            else:
                assert path.suffix != ".npz" or np.array_equal(values, CODES)
        assert refusals > 5


def test_a_header_that_claims_too_much_is_refused_before_any_allocation(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<i2", "fortran_order": False, "shape": (10**12, 10)}
        npy_format.write_array_header_1_0(file, header)
        file.write(CODES.tobytes())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "traces.npy")
    write_trs(tmp_path / "a.trs", CODES, claimed=2**31 - 1)
    for name in ("a.npy", "a.npz", "a.trs"):
        with pytest.raises(InputError, match=r"is truncated: its header claims .* in trace 6\."):
            open_traces(tmp_path / name)


@pytest.mark.parametrize("chunks", [None, (2, 10)])
def test_hdf5_rows_that_were_never_written_are_not_zeros(tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("traces", (10**9, 10), "i2", chunks=chunks)
        if chunks:
            dataset[:6] = CODES
    with pytest.raises(InputError, match="only 0% of it was ever written"):
        open_traces(tmp_path / "a.h5")


def test_hdf5_does_not_lead_to_other_files(tmp_path):
    write_h5(tmp_path / "other.h5", traces=CODES)
    CODES.tofile(tmp_path / "raw")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["traces"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "traces")
        file.create_dataset("raw", (6, 10), "i2", external=[(str(tmp_path / "raw"), 0, 120)])
    with pytest.raises(InputError, match="has no array 'traces'"):
        open_traces(tmp_path / "a.h5", dataset="traces")
    with pytest.raises(InputError, match="lies in other files"):
        open_traces(tmp_path / "a.h5")


def test_one_of_several_hdf5_groups_is_chosen_with_its_table_of_data(tmp_path):
    table = np.zeros(6, [("plaintext", "u1", 2), ("desync", "u4")])
    table["plaintext"][:, 1] = LABELS
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"attack/traces": CODES, "attack/metadata": table, "profile/traces": -CODES})
    with pytest.raises(InputError, match=r"--dataset.*profile/traces \(6, 10\)"):
        open_traces(tmp_path / "a.h5")
    assert labels_of(tmp_path / "a.h5", dataset="/attack/traces", by="pt", byte=1, bit=0) == LABELS


def test_matlab_5_states_its_limit(tmp_path, monkeypatch):
    savemat(tmp_path / "a.mat", {"traces": CODES, "note": "text"})
    monkeypatch.setattr(matlab, "MAX_VERSION_5_BYTES", 100)
    with pytest.raises(InputError, match=r"would need 120 bytes .* -v7\.3"):
        open_traces(tmp_path / "a.mat")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Marker(tmp_path / "unpickled")])
    np.savez(tmp_path / "a.npz", traces=objects)
    np.savez(tmp_path / "b.npz", traces=CODES, labels=objects)
    pickled, plain = saved(tmp_path / "a.npy", objects), saved(tmp_path / "b.npy", CODES)
    for path, options in ((pickled, {}), (tmp_path / "a.npz", {}), (plain, {"labels": pickled})):
        with pytest.raises(InputError, match="never unpickles"):
            open_traces(path, **options)
    with open_traces(tmp_path / "b.npz") as traces:
        assert "labels is pickled" in traces.warnings[0]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.where(CODES == 27, np.nan, CODES), "trace 3 has nan at sample 3"),
        (np.where(CODES == 27, -np.inf, CODES), "trace 3 has -inf at sample 3"),
        (CODES[0], r"shape \(10,\)"),
        (CODES[:0], "holds no traces"),
        (CODES[:, :0], "0 samples a trace"),
        (CODES * 1j, "must be integers or floats"),
    ],
)
def test_what_is_no_table_of_finite_numbers_is_refused(tmp_path, array, message):
    with pytest.raises(InputError, match=rf"a\.npy.*{message}"):
        read_all(saved(tmp_path / "a.npy", array))


def test_a_path_that_is_no_trace_file_is_named(tmp_path):
    (tmp_path / "a.pdf").write_text("x")
    for name, message in (("b.npy", "No such file"), ("a.pdf", r"\.cwp, .*\.ets"), ("", "no .trc")):
        with pytest.raises(InputError, match=message):
            open_traces(tmp_path / name)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_a_large_array_is_streamed(tmp_path, name):
    array = np.broadcast_to(np.int16(1), (10_000, 5000))
    (np.save if name == "a.npy" else np.savez)(tmp_path / name, array)
    tracemalloc.start()
    with open_traces(tmp_path / name, labels=np.arange(10_000) % 2) as traces:
        total = sum(int(batch.traces.sum()) for batch in traces.batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 50_000_000 and peak < 30_000_000


def test_trs_samples_and_data_are_those_that_trsfile_reads(shared):
    for path in (shared / "traces").glob("*/*.trs"):
        with trsfile.open(str(path)) as theirs, open_traces(path) as ours:
            assert np.array_equal(ours.read(0, 20), [trace.samples for trace in theirs[:20]])
            data = np.hstack([ours.data(name, 7, 8)[0] for name in ours.data_names])
            assert data.tobytes() == theirs[7].parameters.serialize()


def test_trs_version_2_with_no_data_and_with_no_traces(tmp_path):
    version_2 = b"\x4f\x01\x02\x44\x02\0\0"
    assert np.array_equal(read_all(write_trs(tmp_path / "a.trs", CODES, tags=version_2)), CODES)
    with pytest.raises(InputError, match="is empty"):
        open_traces(write_trs(tmp_path / "a.trs", CODES[:0], tags=version_2))


def test_trs_traces_past_the_count_are_not_lost_silently(tmp_path):
    with pytest.raises(InputError, match="40 bytes after its last trace, 3"):
        open_traces(write_trs(tmp_path / "a.trs", CODES, claimed=4))


def test_unsigned_codes_under_a_signed_coding(tmp_path):
    codes = np.array([[32767, 32768, 65535]], np.uint16)
    assert np.array_equal(read_all(write_trs(tmp_path / "a.trs", codes), unsigned=True), codes)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_trc_of_either_width_and_byte_order(tmp_path, order, dtype):
    codes = CODES.astype(dtype)
    assert np.array_equal(read_all(write_trc(tmp_path / "a.trc", codes, order=order)), codes)


@pytest.mark.parametrize(("write", "suffix"), [(write_trc, "trc"), (write_trs, "trs")])
def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, write, suffix):
    for number, trace in enumerate(CODES, 7):
        write(tmp_path / f"C1run{number}.{suffix}", trace[None])
    (tmp_path / f"._C1run7.{suffix}").write_text("resource fork")
    assert np.array_equal(read_all(tmp_path), CODES)
    write(tmp_path / f"C1run20.{suffix}", CODES[:, :9])
    with pytest.raises(InputError, match=rf"has 10 samples a trace, but .*run20\.{suffix} has 9"):
        open_traces(tmp_path)


def test_files_of_different_gain_are_compared_in_volts(tmp_path):
    write_trc(tmp_path / "C1a.trc", np.array([[4, 8]], "i2"), gain=0.5, offset=1)
    write_trc(tmp_path / "C1b.trc", np.array([[4, 12]], "i2"), gain=0.25)
    assert read_all(tmp_path).tolist() == [[1, 3], [1, 3]]
    write_trc(tmp_path / "C2a.trc", np.array([[4, 12]], "i2"))
    with pytest.raises(InputError, match="mixes C1 and C2"):
        open_traces(tmp_path)


def test_a_set_pickles_as_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved("a.npy", np.tile(CODES, 1000))
    with open_traces("a.npy", labels=saved("labels.npy", LABELS)) as traces:
        message = pickle.dumps(traces)
    monkeypatch.chdir("/")
    with pickle.loads(message) as again:
        assert len(message) < 1000 and again.labels.tolist() == LABELS


@pytest.fixture
def project(tmp_path):
    path = tmp_path / "lab" / "p.cwp"
    sharesmith.convert(saved(tmp_path / "a.npy", CODES), output=path)
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_project_keeps_only_its_counted_rows_and_ignores_pickles(project, tmp_path):
    segment = project.parent / "p_data/traces"
    saved(segment / "segment_0_traces.npy", np.vstack([CODES, 0 * CODES[:1]]))
    saved(segment / "segment_0_textout.npy", np.array([Marker(tmp_path / "unpickled")] * 6))
    edit(project, "/", "\\")
    project.write_bytes(b"\xef\xbb\xbf" + project.read_bytes().replace(b"\n", b"\r\n"))
    archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "lab")
    assert np.array_equal(read_all(project), CODES) and np.array_equal(read_all(archive), CODES)
    assert not (tmp_path / "unpickled").exists()
    edit(segment / "config_segment_0_.cfg", "numTraces = 6", "numTraces = 9")
    with pytest.raises(InputError, match=r"segment 0 is truncated.*ends in trace 7"):
        open_traces(project)


@pytest.mark.parametrize("config", ["config_segment_0_.cfg", "copy.cfg"])
def test_a_repeated_segment_is_refused_and_a_disabled_one_is_reported(project, config):
    segment = project.parent / "p_data/traces"
    shutil.copy(segment / "config_segment_0_.cfg", segment / "copy.cfg")
    project.write_text(f"{project.read_text()}tracefile1 = p_data/./traces/{config}\n")
    with pytest.raises(InputError, match="same traces as segments 0 and 1"):
        open_traces(project)
    project.write_text(f"{project.read_text()}enabled1 = False\n")
    with open_traces(project) as traces:
        assert traces.traces == 6 and "is disabled" in traces.warnings[0]


@pytest.mark.parametrize("way", ["relative", "absolute", "link", "prefix"])
def test_a_project_does_not_lead_outside_its_folder(project, tmp_path, way):
    data = project.parent / "p_data"
    shutil.copytree(data, tmp_path / "p_data")
    if way == "link":
        shutil.rmtree(data)
        data.symlink_to(tmp_path / "p_data")
    elif way == "prefix":
        edit(data / "traces/config_segment_0_.cfg", "= segment", "= ../../../p_data/traces/segment")
    else:
        edit(project, "= p_data", f"= {'..' if way == 'relative' else tmp_path}/p_data")
    with pytest.raises(InputError, match="outside the project's folder"):
        open_traces(project)
