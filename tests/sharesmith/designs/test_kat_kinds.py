"""Files whose entries look like single known answers, and are not."""

import random
import shutil
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.model import Model, Request, Response
from support.known_answers import typed_in_file

TITLE = "# CAVS 11.1\n# AESVS MCT test data for ECB\n"
# From NIST's ECBMCT128.rsp: the key, and the plaintext and ciphertext of its first two entries.
KEY = bytes.fromhex("139a35422f1d61de3c91787fe0507afd")
BLOCKS = [
    bytes.fromhex(block)
    for block in (
        "b9145a768b7dc489a096b546f43b231f",
        "d7c3ffac9031238650901e157364c386",
        "bc3637da2daf8fcf7c68bb28c143a0a4",
    )
]


def entry(count, key, plaintext, ciphertext):
    fields = {"KEY": key, "PLAINTEXT": plaintext, "CIPHERTEXT": ciphertext}
    return f"\nCOUNT = {count}\n" + "".join(f"{n} = {v.hex()}\n" for n, v in fields.items())


FIRST = entry(0, KEY, *BLOCKS[:2])
SECOND = entry(1, bytes(a ^ b for a, b in zip(KEY, BLOCKS[1], strict=True)), *BLOCKS[1:])
SINGLE = typed_in_file("aes-128").read_text()


@pytest.fixture(scope="module")
def design_of(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("kinds"), {}

    def design(name, shares=3, **options):
        if name not in made:
            made[name] = Path(sharesmith.gen(name, shares=shares, output=folder / name, **options))
        return made[name]

    return design


@pytest.fixture
def kat(design_of, tmp_path):
    def run(text, on="model", cipher="aes-128", name="a.rsp", **options):
        (tmp_path / name).write_text(text)
        return sharesmith.kat(design_of(cipher), tmp_path / name, on=on, **options)

    return run


@pytest.mark.parametrize(
    "on", ["model", "c", *(pytest.param(on, marks=pytest.mark.long) for on in ("m4", "rtl"))]
)
def test_nists_monte_carlo_entries_pass(kat, on):
    result = kat(f"{TITLE}[ENCRYPT]\n{FIRST}[DECRYPT]\n{SECOND}", on)
    assert result.passed and (result.monte_carlo, result.chained_calls) == (2, 2000)
    assert result.checks == ("Monte Carlo encryption", "Monte Carlo decryption")
    assert "2,000 calls in 2 Monte Carlo cases" in str(result)


def test_a_chain_needs_no_title_and_may_follow_other_tests(kat):
    assert kat("[ENCRYPT]\n" + FIRST).monte_carlo == 1
    joined = kat(f"# No Monte Carlo here\n{SINGLE}\n{TITLE}[ENCRYPT]\n{FIRST}")
    assert joined.passed and joined.monte_carlo == 1 and "decryption" in joined.checks


@pytest.mark.long
def test_any_block_cipher_has_chains(kat, design_of):
    model, key = open_design(design_of("present-80")).model(), bytes(range(10))
    block = start = random.Random(1).randbytes(8)
    for _ in range(1000):
        block = model.run(Request("encrypt", block, key)).output
    assert kat(entry(0, key, start, block), cipher="present-80").chained_calls == 2000


@pytest.mark.parametrize("section", ["ENCRYPT", pytest.param("DECRYPT", marks=pytest.mark.long)])
def test_a_wrong_answer_of_a_chain_fails(kat, section):
    result = kat(f"{TITLE}[{section}]\n{FIRST}{SECOND.replace('a0a4', 'a0a5')}")
    assert (result.exit_code, result.failed, result.first_failure.count) == (1, 1, 1)
    assert result.first_failure.check == f"Monte Carlo {section.lower()}ion"


def test_one_wrong_call_in_the_middle_of_a_chain_fails(kat, monkeypatch):
    from sharesmith._masked_c.execute import runners as run

    def faulty(design, requests, seed):
        responses = list(map(Model(design.program).run, requests))
        responses[500] = Response(bytes(16))
        return responses

    monkeypatch.setattr(run, "run_on_host", faulty)
    assert kat(f"{TITLE}[ENCRYPT]\n{FIRST}", "c").first_failure.got == "00" * 16


OTHER = entry(0, KEY, BLOCKS[0], BLOCKS[2])
HASH = "Msg = 00\nMD = " + "11" * 32


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TITLE.replace("ECB", "CBC") + OTHER, {}, "tests the mode CBC.*Use the file for ECB"),
        (OTHER, {"name": "OFBMCT128.rsp"}, "tests the mode OFB"),
        (OTHER.replace("KEY", "IV = 00\nKEY"), {}, "line 3: IV belongs to a mode of operation"),
        ("IV = 00" + OTHER, {}, "line 1: IV belongs to a mode of operation"),
        (TITLE + entry(0, KEY * 2, *BLOCKS[:2]), {}, "takes a key of 16 bytes, not 32"),
        ("# AESVS GFSbox\n" + SINGLE, {"cipher": "gift-128"}, "is a file of AESVS"),
        (
            "Seed = 00\nCOUNT = 0\nMD = 00",
            {"cipher": "ascon-hash256"},
            "Monte Carlo test of a hash",
        ),
        ("Len = 0\n" + HASH, {"cipher": "ascon-hash256"}, "lengths in bits"),
        ("# Monte Carlo\n" + HASH, {"cipher": "ascon-hash256"}, "for block ciphers only"),
    ],
)
def test_another_kind_of_test_is_refused_and_does_not_fail(kat, text, options, message):
    with pytest.raises(InputError, match=message):
        kat(text, **options)


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
def test_a_core_says_which_cases_exceed_its_buffer(design_of):
    design = design_of("ascon-aead128", hold=4)
    result = sharesmith.kat(design, typed_in_file("ascon-aead128"), on="rtl")
    assert result.passed and result.too_long == 1 and "only for being rejected" in str(result)
