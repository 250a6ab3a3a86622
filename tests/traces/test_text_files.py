import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from support.traces.trace_files import labels_of, read_all, saved

VALUES = [[1.5, -2, 30], [4, 5.25, -6], [7, 8, 0.5]]
PLAIN = "1.5,-2,30\n4,5.25,-6\n7,8,0.5\n"


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", ", ").replace("-", "\N{MINUS SIGN}"),
        PLAIN.replace("\n", ",,\n,,,,\n"),
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        '"1,5",-2,30\n4,"5,25",-6\n7,8,"0,5"\n',
        "Messung März\nRate,1e9\n\ns0,s1,s2\n".encode("cp1252") + PLAIN.encode(),
        "# from numpy\n" + PLAIN,
        "0,1,2\n" + PLAIN,
        ",0,1,2\n0,1.5,-2,30\n1,4,5.25,-6\n2,7,8,0.5\n",
        "trace,s0,s1,s2,temperature\n0,1.5,-2,30,20\n1,4,5.25,-6,21\n2,7,8,0.5,\n",
        ",1.5,-2,30\n,4,5.25,-6\n,7,8,0.5\n",
    ],
)
def test_traces_as_spreadsheets_save_them(tmp_path, content):
    assert read_all(written(tmp_path / "a.csv", content)).tolist() == VALUES


def test_named_columns_are_labels_and_data_not_samples(tmp_path):
    content = "Label,key,pt0,pt1,s0,s1\n-,hex,dec,dec,V,V\n1,0aff,1,2,5,6\nfixed,0b00,3,4,7,8\n"
    with open_traces(written(tmp_path / "a.csv", content)) as traces:
        assert traces.read(0, 2).tolist() == [[5, 6], [7, 8]] and traces.labels.tolist() == [1, 0]
        assert traces.data("key", 0, 1).tolist() == [[10, 255]]
        assert traces.data("plaintext", 1, 2).tolist() == [[3, 4]]


def test_an_unnamed_column_of_labels_is_pointed_out(tmp_path):
    content = "".join(f"{7 * row},5,{row % 2}\n" for row in range(20))
    with open_traces(written(tmp_path / "a.csv", content)) as traces:
        assert len(traces.warnings) == 1 and "last column looks like labels" in traces.warnings[0]


def test_an_oscilloscope_export_has_a_trace_in_each_column(tmp_path):
    path = written(tmp_path / "a.csv", "Time (s),a,b\n0,5,6\n1e-9,7,8\n2e-9,9,3\n")
    with pytest.raises(InputError, match="Add --transpose"):
        open_traces(path)
    assert read_all(path, transpose=True).tolist() == [[5, 7, 9], [6, 8, 3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "1,2\n", "line 4: trace 3 has 2 values, not 3"),
        (PLAIN + "1,2,3,4\n", "line 4: trace 3 has 4 values, not 3"),
        ("1,oops,3\n" + PLAIN, "line 1: trace 0 has 'oops', which is not a number"),
        ("#DIV/0!,2,3\n" + PLAIN, "line 1: trace 0 has '#DIV/0!'"),
        ("1,,3\n" + PLAIN, "line 1: trace 0 has '', which is not a number"),
        (",5,3\n" + PLAIN, "line 2: trace 1 starts further left"),
        (PLAIN + "1,NaN,3\n", "trace 3 has nan at sample 1"),
        ("1.234;999\n998;1.001\n", "1.234 may be a fraction or a number of thousands"),
        ("1.234,5;2\n3;4\n", "mixes points and commas"),
        ("a,b\n", "no row of numbers"),
        ("\n,,\n", "is empty"),
        (b"PK\3\4\0\0", "not a text file"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        read_all(written(tmp_path / "a.csv", content))


@pytest.fixture
def four(tmp_path):
    return saved(tmp_path / "four.npy", np.zeros((4, 3)))


@pytest.mark.parametrize(
    "content",
    [
        "0\n1\n1\n0",
        "0 1 1 0\n",
        "[0, 1, 1, 0]",
        "0;1;1;0;\r\n".encode("utf-16"),
        "0.000e+00\n1.000e+00\n1.0\n0\n",
        "Run of Monday\n\nlabel\nFixed\nRANDOM\nrandom\nfixed\n",
        "is_random\nFALSE\nTRUE\nTRUE\nFALSE\n",
        ",0\n0,0\n1,1\n2,1\n3,0\n",
        "trace,valid,class\n0,1,0\n1,1,1\n2,1,1\n3,1,0\n",
        '"a.trc";"0"\n"b.trc";"1"\n"c.trc";"1"\n"d.trc";"0"\n',
    ],
)
def test_labels_as_people_save_them(tmp_path, four, content):
    assert labels_of(four, labels=written(tmp_path / "l.csv", content)) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\n1\n2\n0\n", "line 3: the label of trace 2 is '2'"),
        ("2\n1\n1\n0\n", "line 1: the label of trace 0 is '2'"),
        ("n,label\n0,0\n1,\n2,1\n3,0\n", "line 3: the label of trace 1 is ''"),
        ("0,1\n1,0\n1,0\n0,1\n", "Cannot tell which column"),
        ("0\n1\n1\n0\n1\n", r"has 5 labels, but .*four\.npy has 4 traces"),
        ("0\n1\n1\n", "add --transpose"),
    ],
)
def test_bad_labels_are_refused_with_their_place(tmp_path, four, content, message):
    with pytest.raises(InputError, match=message):
        labels_of(four, labels=written(tmp_path / "l.csv", content))


def test_data_from_hexadecimal_lines(tmp_path, four):
    data = {"plaintext": written(tmp_path / "p.txt", "plaintext\n00ff\n0x1234\nabCD\n00FF\n")}
    assert labels_of(four, data=data, by="plaintext", byte=1, value=0xFF) == [0, 1, 1, 0]
    written(tmp_path / "p.txt", "00ff\n12\n")
    with pytest.raises(InputError, match="line 2: each line must be one hexadecimal string"):
        open_traces(four, data=data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("size", [1, 3])
def test_lines_and_characters_may_span_reads(tmp_path, monkeypatch, encoding, size):
    monkeypatch.setattr("sharesmith._traces.sets.text._CHUNK_BYTES", size)
    text = "\ufeff" * ("16" in encoding) + PLAIN.replace("\n", "\r\n").replace(
        "-", "\N{MINUS SIGN}"
    )
    assert read_all(written(tmp_path / "a.csv", text.encode(encoding))).tolist() == VALUES
    with pytest.raises(InputError, match="line 4: trace 3 has 2 values"):
        read_all(written(tmp_path / "a.csv", (text + "1,2").encode(encoding)))
