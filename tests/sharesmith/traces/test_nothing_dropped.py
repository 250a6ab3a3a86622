"""What a file holds is kept, or the output names it."""

import h5py
import numpy as np
import pytest
import trsfile
from scipy.io import savemat

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import new_store, numbered_batch, saved, write_trc, write_trs

RNG = np.random.default_rng(5)
TRACES, LABELS = RNG.normal(size=(12, 20)), np.arange(12) % 2
TEXTS = RNG.integers(256, size=(12, 16), dtype=np.uint8)
TEXTS[3, -2:] = TEXTS[4, :2] = TEXTS[5] = 0
BYTES, HEX = [row.tobytes() for row in TEXTS], [row.tobytes().hex() for row in TEXTS]
KEY = np.arange(16, dtype=np.uint8)
SUFFIXES = ["ets", "trs", "cwp"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(path, suffix="ets", **options):
    result = sharesmith.convert(path, output=f"out.{suffix}", **options)
    with open_traces(result.output) as traces:
        data = {name: rows.read(0, len(rows)) for name, rows in traces.source.data.items()}
    return data, " ".join(result.warnings)


def project(texts):
    cw = pytest.importorskip("chipwhisperer")
    made = cw.create_project("p", overwrite=True)
    for wave, text in zip(TRACES, texts, strict=True):
        made.traces.append(cw.Trace(wave, text, None, KEY.tobytes()))
    made.save()
    return "p.cwp"


def h5(**arrays):
    with h5py.File("a.h5", "w") as file:
        file.update({"traces": TRACES, **arrays})
    return "a.h5"


def npz(**arrays):
    np.savez("a.npz", traces=TRACES, **arrays)
    return "a.npz"


def mat(**arrays):
    savemat("a.mat", {"traces": TRACES, **arrays})
    return "a.mat"


def ragged(rows):
    array = np.empty(len(rows), h5py.vlen_dtype("u1"))
    for index, row in enumerate(rows):
        array[index] = row
    return array


TABLE = np.array([(row,) for row in TEXTS], [("plaintext", "u1", 16)])
KEPT = {
    "cwp of bytes": lambda: project(BYTES),
    "cwp of hex": lambda: project(HEX),
    "npz of bytes": lambda: npz(plaintext=BYTES, key=KEY),
    "npz of hex": lambda: npz(pt=HEX, key=[KEY.tobytes()]),
    "npz table": lambda: npz(meta=TABLE, key=KEY[None]),
    "h5 of strings": lambda: h5(plaintext=HEX, key=KEY.tobytes().hex()),
    "h5 of fixed strings": lambda: h5(plaintext=np.array(HEX, "S"), key=np.void(KEY.tobytes())),
    "h5 of opaque values": lambda: h5(plaintext=TEXTS.view("V16")[:, 0], key=KEY),
    "h5 of lists": lambda: h5(plaintext=ragged(TEXTS), key=KEY),
    "h5 table": lambda: h5(values=TABLE, key=KEY),
    "mat of characters": lambda: mat(plaintext=HEX, key=KEY),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "suffix"),
    [*((kind, "ets") for kind in KEPT), ("cwp of bytes", "trs"), ("cwp of bytes", "cwp")],
)
def test_data_of_any_type_is_kept(kind, suffix):
    data, warnings = converted(KEPT[kind](), suffix)
    assert np.array_equal(data["plaintext"], TEXTS) and "left out" not in warnings
    assert np.array_equal(data["key"], np.tile(KEY, (12, 1)))


def test_labels_and_data_files_may_be_strings():
    words = np.array(["fixed", "random"])[LABELS]
    options = {"labels": saved("l.npy", words), "data": {"pt": saved("t.npy", BYTES)}}
    data, _ = converted(saved("a.npy", TRACES), **options)
    assert np.array_equal(data["plaintext"], TEXTS) and np.array_equal(data["labels"], LABELS)
    assert np.array_equal(converted(h5(label=words.astype("S")), "trs")[0]["labels"][:, 0], LABELS)


def edited_project(edit):
    sharesmith.convert(TRACES, output="p.cwp", data={"pt": saved("t.npy", TEXTS)})
    edit("p_data/traces/segment_0_")
    return "p.cwp"


def with_attribute():
    with h5py.File(h5(), "a") as file:
        file["traces"].attrs["sample_rate"] = 1e9
    return "a.h5"


def scope_folder(tmp):
    (tmp / "lab").mkdir()
    write_trc(tmp / "lab/C1a.trc", TEXTS.astype("i2"))
    (tmp / "lab/plaintexts.txt").write_text("00")
    return "lab"


def two_arrays(tmp):
    path = write_trc(tmp / "a.trc", TEXTS.astype("i2"))
    path.write_bytes(path.read_bytes() + bytes(384))
    return path


def text(tmp, content):
    (tmp / "a.csv").write_text(content)
    return "a.csv"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda _: project([None, *BYTES[1:]]), "plaintext is left out, because it is pickled"),
        (lambda _: edited_project(lambda p: np.save(p + "textin", TEXTS[:9])), "9 rows for 12"),
        (lambda _: edited_project(lambda p: np.save(p + "em_aux_0", TRACES)), "em_aux_0.npy"),
        (
            lambda _: edited_project(lambda p: np.save(p + "traces", np.tile(TRACES, (2, 1)))),
            "the 12 rows after them are left out",
        ),
        (lambda _: edited_project(lambda p: open(p + "old.cfg", "x").close()), "old.cfg"),
        (lambda _: h5(plaintext=["00", *HEX[1:]]), "plaintext is left out, because its entries"),
        (lambda _: h5(ct=ragged([TEXTS[0, :3], *TEXTS[1:]])), "ct is left out"),
        (lambda _: h5(**{"em/channel": TRACES}), "em/channel (12, 20)"),
        (lambda _: h5(other=h5py.ExternalLink("b.h5", "x")), "other (a link to another file)"),
        (lambda _: with_attribute(), "the attributes traces/sample_rate"),
        (lambda _: npz(plaintext=TEXTS[:11]), "plaintext (11, 16)"),
        (lambda _: npz(spectrum=TRACES * 1j), "spectrum is left out, because it holds complex"),
        (lambda _: npz(masks=np.array([None] * 12)), "masks is pickled"),
        (lambda _: npz(labels=LABELS[:5]), "labels, with 5 rows"),
        (lambda _: mat(setup={"gain": 3}), "setup (a struct)"),
        (scope_folder, "not plaintexts.txt"),
        (two_arrays, "384 bytes after its first array"),
        (lambda tmp: write_trs(tmp / "a.trs", TEXTS, tags=b"\x49\x01s"), "header tags 0x49"),
        (lambda tmp: text(tmp, "id,s0,s1\n7,1,2\n9,3,1\n"), "the column 'id'"),
    ],
)
def test_what_is_left_out_is_named(make, words, tmp_path):
    assert words in converted(make(tmp_path))[1]


def test_data_that_only_one_class_has_is_named():
    warnings = converted(npz(pt=TEXTS, ct=TEXTS), versus=h5(pt=TEXTS[:, :8]))[1]
    assert "ct is left out, because a.h5 does not" in warnings and "another size" in warnings


def test_a_first_column_with_a_name_of_its_own_is_a_trace(tmp_path):
    with open_traces(text(tmp_path, "first,b,c\n5,1,2\n3,3,1\n"), transpose=True) as traces:
        assert traces.traces == 3


def test_labels_that_are_not_the_classes_are_kept():
    assert np.array_equal(converted(h5(labels=TEXTS[:, 0]))[0]["labels"], TEXTS[:, 0])
    data, _ = converted(npz(labels=LABELS), "trs", labels=1 - LABELS)
    assert np.array_equal(data["stored_labels"][:, 0], LABELS)


def test_a_type_that_would_round_data_is_refused():
    with pytest.raises(InputError, match="holds the values of nonce exactly"):
        converted(npz(nonce=np.full(12, 2**63 + 1, np.uint64)), "trs")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_settings_limits_and_scale_survive(suffix, tmp_path):
    settings = {"seed": 5, "untested": ["The rest is not tested."]}
    with new_store(tmp_path / "s", 8, settings=settings) as writer:
        writer.append(numbered_batch(0, 10, 8))
    write_trc(tmp_path / "a.trc", TEXTS.astype("i2"), gain=0.5, offset=2)
    sharesmith.convert("s", output=f"a.{suffix}")
    sharesmith.convert("a.trc", output=f"b.{suffix}")
    with open_traces(f"a.{suffix}") as first, open_traces(f"b.{suffix}") as second:
        assert (first.settings, first.warnings) == (settings, settings["untested"])
        assert second.source.scale == (0.5, -2) and not first.source.unread
    with open_traces("s", versus=saved("x.npy", TRACES[:, :8])) as both:
        assert "The rest is not tested." in both.warnings
    if suffix == "trs":
        with trsfile.open("a.trs") as theirs:
            assert (
                "seed" in theirs.get_header(trsfile.Header.TRACE_SET_PARAMETERS)["SHARESMITH"].value
            )
