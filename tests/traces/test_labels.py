import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import InterleavedRows, JoinedRows, MemoryRows, take
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import labels_of, read_all, saved


def with_data(tmp_path, **data):
    count = len(next(iter(data.values())))
    np.savez(tmp_path / "a.npz", traces=np.zeros((count, 3)), **data)
    return tmp_path / "a.npz"


def fixed_or_random(rng, labels, width=16):
    return np.where(labels[:, None], rng.integers(256, size=(len(labels), width)), 7).astype("u1")


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize(("varied", "constant"), [("textin", "key"), ("key", "plaintext")])
def test_the_input_that_repeats_marks_class_0(tmp_path, rng, varied, constant, interleaved):
    labels = rng.integers(2, size=20_000) if interleaved else np.repeat([1, 0], 10_000)
    data = {varied: fixed_or_random(rng, labels), constant: np.ones((20_000, 16), "u1")}
    with open_traces(with_data(tmp_path, **data)) as traces:
        assert np.array_equal(traces.labels, labels)
        assert traces.label_source == f"class 0 where {varied} is 0x{'07' * 16}"


def test_a_real_fixed_key_campaign_labels_itself(shared):
    folder = shared / "traces/opentitan_kmac"
    expected = np.load(folder / "labels.npy").tolist()
    assert labels_of(folder / "ci_opentitan_simple_kmac.cwp") == expected


@pytest.mark.parametrize("values", [1, 4, 16, 256])
def test_inputs_that_repeat_by_chance_or_always_give_no_labels(tmp_path, rng, values):
    path = with_data(tmp_path, plaintext=rng.integers(values, size=(500, 1), dtype="u1"))
    with pytest.raises(InputError, match=r"no stored input marks a fixed class.*--labels"):
        labels_of(path)
    with pytest.raises(InputError, match="no one value of plaintext marks a fixed class"):
        labels_of(path, by="plaintext")


def test_two_inputs_that_repeat_differently_need_a_choice(tmp_path, rng):
    first, second = rng.integers(2, size=(2, 100))
    path = with_data(tmp_path, pt=fixed_or_random(rng, first), key=fixed_or_random(rng, second))
    with pytest.raises(InputError, match="pt and key each repeat"):
        labels_of(path)
    assert labels_of(path, by="key") == second.tolist()


@pytest.mark.parametrize("dtype", ["u1", "i1", "i8", "f8"])
def test_a_bit_or_a_byte_of_stored_data(tmp_path, dtype):
    texts = np.array([[1, 0x80], [2, 0x7F], [3, 0xFF], [4, 0x80]]).astype(dtype)
    path = with_data(tmp_path, ciphertext=texts)
    assert labels_of(path, by="ciphertext", byte=1, bit=7) == [1, 0, 1, 1]
    assert labels_of(path, by="ciphertext", byte=1, value=0x80) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "plaintxt"}, "Did you mean 'plaintext'"),
        ({"by": "plaintext", "bit": 0}, "Choose one with --byte"),
        ({"by": "plaintext", "byte": 2}, "--byte must be a whole number from 0 to 1"),
        ({"by": "plaintext", "byte": 0, "bit": 8}, "--bit must be a whole number from 0 to 7"),
        ({"by": "plaintext", "byte": 0, "bit": 0, "value": 0}, "not both"),
        ({"by": "plaintext", "byte": 0, "bit": 0}, "values that are not bytes"),
        ({"bit": 0}, "need --by"),
        ({"by": "plaintext", "labels": [0, 1, 0]}, "only one of"),
        ({"labels": [0, 1, 256]}, "label of trace 2 is 256"),
        ({"labels": [0, np.nan, 1]}, "label of trace 1 is nan"),
        ({"labels": ["a", "b", "c"]}, "Labels are one 0 or 1"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        labels_of(with_data(tmp_path, plaintext=np.full((3, 2), 300)), **options)


def test_stored_labels_of_another_length_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", traces=np.zeros((4, 9)), labels=[0, 1, 0])
    with pytest.raises(InputError, match="has 3 labels, but"):
        labels_of(tmp_path / "a.npz")


def test_two_files_give_a_class_each_and_both_halves_hold_both(tmp_path, rng):
    fixed, random = rng.integers(99, size=(30, 4), dtype="u2"), rng.normal(size=(70, 4))
    first, second = saved(tmp_path / "f.npy", fixed), saved(tmp_path / "r.npy", random)
    with open_traces(first, versus=second) as traces:
        values, labels = traces.read(0, 100), traces.labels
        assert "randomly interleaved" in traces.warnings[0] and traces.paired
    assert np.array_equal(values[labels == 0], fixed)
    assert np.array_equal(values[labels == 1], random)
    assert labels[:50].sum() == 35


def test_two_files_that_do_not_pair_are_refused(tmp_path):
    first = saved(tmp_path / "f.npy", np.zeros((3, 5000)))
    with pytest.raises(InputError, match=r"f\.npy has 5,000 samples a trace, but .* has 5,190"):
        open_traces(first, versus=saved(tmp_path / "r.npy", np.zeros((3, 5190))))
    with pytest.raises(InputError, match=r"r\.npy: trace 0 has nan"):
        read_all(first, versus=saved(tmp_path / "r.npy", np.full((3, 5000), np.nan)))
    with pytest.raises(InputError, match="Give the file of the other class"):
        open_traces(first, versus=first)


@given(
    st.sampled_from([InterleavedRows, JoinedRows]),
    st.integers(1, 40),
    st.integers(1, 40),
    st.data(),
)
def test_any_rows_of_two_arrays_are_those_of_the_whole(combine, first, second, data):
    rows = combine([MemoryRows(np.arange(first)), MemoryRows(first + np.arange(second))])
    whole = rows.read(0, len(rows))
    numbers = np.array(data.draw(st.lists(st.integers(0, len(rows) - 1))), np.intp)
    assert sorted(whole) == list(range(first + second))
    assert np.array_equal(take(rows, numbers), whole[numbers])
