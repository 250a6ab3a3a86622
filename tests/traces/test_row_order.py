"""Labels and data meet the traces that they belong to, or are refused."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.lab_files import (
    LABELS,
    PLAINTEXTS,
    TRACES,
    assert_scipys_t,
    write_keysight_bin,
    write_ot_sca,
)

SHUFFLED = sorted(range(len(TRACES)), key=str)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("set")
    for number, wave in enumerate(TRACES):
        write_keysight_bin(path / f"w{number}.bin", [("1", 0, wave)])
    return path


def side_files(tmp_path, header, form):
    """Yield the options for a shuffled file of labels, and for one of plaintexts."""
    path = tmp_path / "side.csv"
    for name, values, options in (
        ("label", LABELS, {"labels": path}),
        ("plaintext", [p.tobytes().hex() for p in PLAINTEXTS], {"data": {"plaintext": path}}),
    ):
        rows = [form.format(values[n], n=n, row=row) for row, n in enumerate(SHUFFLED)]
        path.write_text("\n".join([header.format(name), *rows]))
        yield options


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("index,{}", "{n},{}"),
        ("{},trace_id", "{},{n}"),
        (",id,{}", "{row},{n},{}"),
        ("trace,{}", "trace_{n},{}"),
        ("file,{}", "w{n}.bin,{}"),
        ("file,{}", "w{n}.wfm,{}"),
        ("{},capture", "{},w{n}"),
        ("index,path,{}", "{row},C:\\set\\W{n}.BIN,{}"),
    ],
)
def test_rows_go_to_the_traces_that_they_name(tmp_path, folder, header, form):
    for options in side_files(tmp_path, header, form):
        assert_scipys_t(folder, **options)


@pytest.mark.parametrize(
    ("header", "form", "message"),
    [
        ("file,{}", "tek{n},{}", "names 'tek0' but the folder has no such"),
        ("source,{}", "tek{n}.wfm,{}", "names 'tek0.wfm' but the folder has no such"),
        ("capture,{}", "tek{n},{}", "out of order"),
        (",{}", "{n},{}", "out of order"),
        ("gain,{},shot", "5,{},{n}", "out of order"),
        ("id,trace,{}", "{row},{n},{}", "in different orders"),
    ],
)
def test_rows_that_may_be_shuffled_are_refused(tmp_path, folder, header, form, message):
    for options in side_files(tmp_path, header, form):
        with pytest.raises(InputError, match=message):
            open_traces(folder, **options)


def test_names_out_of_order_are_refused_for_one_array(tmp_path):
    for options in side_files(tmp_path, "file,{}", "w{n}.csv,{}"):
        with pytest.raises(InputError, match="out of order"):
            open_traces(TRACES, **options)


def test_files_of_several_traces_need_an_order_too(tmp_path):
    for first in (0, 30):
        waves = [("1", n, wave) for n, wave in enumerate(TRACES[first : first + 30], 1)]
        write_keysight_bin(tmp_path / f"w{first}.bin", waves)
    assert_scipys_t(tmp_path, labels=LABELS)
    rows = [f"w{30 * (n < 30)}.bin,{label}\n" for n, label in enumerate(LABELS)]
    (tmp_path / "l.csv").write_text("".join(rows))
    with pytest.raises(InputError, match="Put its rows in that order"):
        open_traces(tmp_path, labels=tmp_path / "l.csv")
    (tmp_path / "w0.bin").rename(tmp_path / "w2359.bin")
    with pytest.raises(InputError, match=r"from w30 to w2359\. Number the files .* no gap\.$"):
        open_traces(tmp_path, labels=LABELS)


def shuffled_library(path, kind, number=int):
    codes = (TRACES + 2048).astype("<u2")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table traces(trace_id {kind}, wave blob, plaintext blob)")
        rows = [(number(n), codes[n].tobytes(), PLAINTEXTS[n].tobytes()) for n in SHUFFLED]
        database.executemany("insert into traces values(?, ?, ?)", rows)
    return path


@pytest.mark.parametrize(("kind", "number"), [("int", int), ("text", str), ("", str), ("", float)])
def test_a_library_is_read_in_the_order_of_trace_id(tmp_path, kind, number):
    path = shuffled_library(tmp_path / "a.db", kind, number)
    assert_scipys_t(path, labels=LABELS)
    assert_scipys_t(path)


@pytest.mark.parametrize(
    ("number", "message"),
    [(lambda n: n // 2, "trace_id 0 twice"), (lambda n: n or None, "is NULL"), (hex, "is '0x0'")],
)
def test_a_trace_id_that_gives_no_order_is_refused(tmp_path, number, message):
    with pytest.raises(InputError, match=message):
        open_traces(shuffled_library(tmp_path / "a.db", "", number))


@pytest.mark.parametrize(("level", "noise"), [(2000, 8), (2080, 3), (2048, 2), (500, 90)])
def test_codes_of_any_level_need_no_type(tmp_path, rng, level, noise):
    waves = rng.normal(level, noise, TRACES.shape).astype("<u2")
    with open_traces(write_ot_sca(tmp_path / "a.db", waves)) as traces:
        assert np.array_equal(traces.read(0, len(waves)), waves)


@pytest.mark.parametrize("even", [0, 100, 230])
def test_small_bytes_are_not_read_in_pairs(tmp_path, rng, even):
    waves = rng.integers(0, 16, TRACES.shape, np.uint8)
    waves[:, ::2] += even
    path = write_ot_sca(tmp_path / "a.db", waves)
    with pytest.raises(InputError, match="as in --dtype uint8"):
        open_traces(path)
    with open_traces(path, dtype="uint8") as traces:
        assert np.array_equal(traces.read(0, len(waves)), waves)
