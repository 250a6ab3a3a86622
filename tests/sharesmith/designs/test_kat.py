import re
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model, Request, Response
from sharesmith._share_gen.ciphers import built_in
from sharesmith._share_gen.known_answers.cases import KnownAnswer, spread
from sharesmith._share_gen.known_answers.reader import read_answers
from support.known_answers import typed_in, typed_in_file
from support.manual import blocks_of

DOCS = Path(__file__).parents[3] / "docs" / "reference"
NAME = "gift-cofb"
CLEAN = typed_in_file(NAME).read_text()


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return sharesmith.gen(NAME, shares=3, output=tmp_path_factory.mktemp("kat") / "design")


def saved(folder, text):
    path = folder / "answers.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_a_right_file_passes(cli, design):
    printed = cli("kat", Path(design), typed_in_file(NAME), "--on", "model", "--json")
    assert printed.code == 0
    assert printed.json["checks"] == ["encryption", "decryption", "refusal of a wrong tag"]
    assert (printed.json["cases"], printed.json["first_failure"]) == (2, None)


@pytest.mark.parametrize("on", ["model", "c", "m4"])
def test_only_the_wrong_answer_fails_and_is_named(cli, design, tmp_path, on):
    wrong = CLEAN.replace("Count = 1045", "Count = 7").replace("AD = 00", "AD = 01")
    printed = cli("kat", Path(design), saved(tmp_path, CLEAN + wrong), "--on", on)
    assert printed.code == 1
    assert "FAILS 1 of 4 cases" in printed.out
    assert "Count = 7 (line 21), in encryption" in printed.out


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        (lambda got: Response(got.output), "refusal of a wrong tag"),
        (lambda got: Response(got.output, accepted=False), "decryption"),
        (
            lambda got: got if got.accepted else Response(b"plaintext", accepted=False),
            "refusal of a wrong tag",
        ),
    ],
)
def test_a_faulty_decryption_fails(design, monkeypatch, fault, check):
    run = Model.run

    def faulty(model, request):
        return fault(run(model, request)) if request.tag else run(model, request)

    monkeypatch.setattr(Model, "run", faulty)
    result = sharesmith.kat(design, typed_in_file(NAME), on="model")
    assert not result
    assert result.first_failure.check == check


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        str.lower,
        lambda text: text.replace("\n\n", "\n").replace(" ", ""),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: "Vectors: GIFT-COFB\n# by hand\n[ENCRYPT]\n" + text.replace("\n", " // ok\n"),
        lambda text: re.sub(r"Count.*", "", text).replace(" =", ":"),
        lambda text: re.sub(
            r"(?<=[ 0-9A-F])([0-9A-F]{2})(?=([0-9A-F]{2})*$)",
            r" 0x\1",
            re.sub(r"Count.*", "", text),
            flags=re.M,
        ),
        lambda text: re.sub(r"(CT = \w*)(\w{32})", r"\1\nTag = \2", text),
    ],
)
def test_a_file_as_people_save_it(tmp_path, change):
    cases = read_answers(saved(tmp_path, change(CLEAN)), built_in()[NAME]).cases
    assert [(c.request, c.response) for c in cases] == [
        (c.request, c.response) for c in typed_in(NAME)
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no known answers"),
        (CLEAN[:-3], "Count 1045 at line 8: CT has 46 bytes, but needs 47"),
        (CLEAN[:-2], "line 13: CT must be whole bytes"),
        (CLEAN + "Count = 9\n", "it has no values"),
        (CLEAN.replace("AD =\n", ""), "but needs Key, Nonce, PT, AD, CT"),
        (CLEAN.replace("Key = 00", "Key = "), "takes a key of 16 bytes, not 15"),
        (CLEAN.replace("Nonce", "Nonse"), "line 3: cannot read 'Nonse"),
        (CLEAN.replace("1045", "x"), "Count must be a whole number"),
        (typed_in_file("ace-h-256").read_text(), "is it for gift-cofb"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(design, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sharesmith.kat(design, saved(tmp_path, text), on="model")


@pytest.mark.parametrize("flags", [["--on", "fpga"], ["-n", "0"], ["--seed", "-1"]])
def test_a_bad_flag_is_refused(cli, design, flags):
    printed = cli("kat", Path(design), typed_in_file(NAME), *flags)
    assert printed.code == 2
    assert flags[0] in printed.err


def test_an_sbox_has_no_known_answers(tmp_path):
    sbox = sharesmith.gen("gift", shares=3, output=tmp_path / "sbox")
    with pytest.raises(InputError, match="holds an S-box"):
        sharesmith.kat(sbox, typed_in_file(NAME))


def test_a_spread_meets_every_shape():
    def shape(data):
        return sum(len(data) >= edge for edge in (1, 16, 17, 32))

    grid = [
        KnownAnswer(Request("encrypt", bytes(m), ad=bytes(a)), Response())
        for m in range(33)
        for a in range(33)
    ]
    few = [case.request for case in spread(grid, 5, 16)]
    assert {shape(r.ad) for r in few} == {shape(r.message) for r in few} == set(range(5))
    assert (
        len({(shape(c.request.ad), shape(c.request.message)) for c in spread(grid, 25, 16)}) == 25
    )
    assert spread(grid, 5000, 16) == grid


def test_a_spread_says_that_it_is_one(cli, design):
    printed = cli("kat", Path(design), typed_in_file(NAME), "--on", "model", "-n", 1)
    assert "passes 1 of 1 cases, a spread of the file's 2" in printed.out


def test_the_manual_adds_a_cipher_in_under_sixty_lines():
    """tests/docs/test_manual.py runs it."""
    page = DOCS.parent / "guide" / "own-cipher.md"
    section = page.read_text(encoding="utf-8").split("\n## ")[1]
    assert len(section.splitlines()) < 60
    assert set(re.findall(r"(?m)^sharesmith (\w+)", section)) == {"gen", "kat", "verify"}


def test_the_manual_gives_the_wiring_of_figure_11(tmp_path):
    (block,) = [block for block in blocks_of(DOCS / "ciphers.md") if block.language == "python"]
    (tmp_path / "step.py").write_text(block.text)
    step = sharesmith.gen(tmp_path / "step.py", shares=1, output=tmp_path / "step")
    assert sharesmith.kat(step, typed_in_file("jean-nikolic-fig11"), on="model")


def test_the_manual_lists_every_cipher():
    text = (DOCS / "ciphers.md").read_text(encoding="utf-8")
    assert [name for name in built_in() if f"`{name}`" not in text] == []
