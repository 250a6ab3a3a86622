"""NIST's multi-block files, Wycheproof's JSON and the LWC API's test_vectors.txt."""

import json
import random
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.model import Model, Response
from sharesmith._share_gen.ciphers import built_in
from sharesmith._share_gen.known_answers.reader import LeftOut, read_answers
from support.known_answers import typed_in

AEAD, HASH = "ascon-aead128", "ascon-hash256"
MMT = "# AESVS MMT test data for ECB\n"


@pytest.fixture(scope="module")
def design_of(tmp_path_factory):
    @cache
    def design(name, shares=1, **options):
        folder = tmp_path_factory.mktemp("formats") / name
        return Path(sharesmith.gen(name, shares=shares, output=folder, **options))

    return design


@pytest.fixture
def saved(tmp_path):
    def save(text, name="answers.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def flipped(data, at=-1):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def ecb_entry(count, key, plaintext, ciphertext):
    values = {"KEY": key, "PLAINTEXT": plaintext, "CIPHERTEXT": ciphertext}
    return f"\nCOUNT = {count}\n" + "".join(f"{n} = {v.hex()}\n" for n, v in values.items())


def repeated(name, blocks):
    case = typed_in(name)[0]
    return case.request.key, case.request.message * blocks, case.response.output * blocks


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs OpenSSL")
@pytest.mark.parametrize(
    "on", ["model", *(pytest.param(on, marks=pytest.mark.long) for on in ("c", "m4", "rtl"))]
)
def test_multi_block_answers_of_openssl_pass(design_of, saved, on):
    rng, text = random.Random(1), MMT
    for count, (section, blocks) in enumerate([("ENCRYPT", 1), ("ENCRYPT", 10), ("DECRYPT", 3)]):
        key, plaintext = rng.randbytes(16), rng.randbytes(16 * blocks)
        command = ["openssl", "enc", "-aes-128-ecb", "-nopad", "-K", key.hex()]
        answer = subprocess.run(command, input=plaintext, capture_output=True, check=True).stdout
        text += f"[{section}]\n" + ecb_entry(count, key, plaintext, answer)
    result = sharesmith.kat(design_of("aes-128", 1 if on == "model" else 3), saved(text), on=on)
    assert (result.passed, result.cases, result.monte_carlo) == (True, 3, 0)
    assert result.checks[2:] == ("multi-block encryption", "multi-block decryption")


@pytest.mark.parametrize("wrong", [[0], [11], [-1], [0, 8, 16]])
def test_every_block_of_an_entry_is_compared(design_of, saved, wrong):
    key, plaintext, ciphertext = repeated("present-80", 3)
    text = ecb_entry(0, key, plaintext, ciphertext)
    assert sharesmith.kat(design_of("present-80"), saved(text), on="model")
    for at in wrong:
        ciphertext = flipped(ciphertext, at)
    text = ecb_entry(4, key, plaintext, ciphertext)
    failure = sharesmith.kat(design_of("present-80"), saved(text), on="model").first_failure
    assert (failure.count, failure.check) == (4, "multi-block encryption")


@pytest.mark.parametrize(
    ("title", "lengths", "message"),
    [
        ("", (20, 20), "PT has 20 bytes, but needs one or more whole blocks of 8"),
        ("", (0, 0), "PT has 0 bytes"),
        ("", (24, 16), "CT has 16 bytes, but needs 24"),
        ("", (8, 16), "CT has 16 bytes, but needs 8"),
        ("# MMT test data for CBC\n", (24, 24), "tests the mode CBC"),
    ],
)
def test_other_multi_block_entries_are_refused(design_of, saved, title, lengths, message):
    key, plaintext, ciphertext = repeated("present-80", 3)
    text = title + ecb_entry(0, key, plaintext[: lengths[0]], flipped(ciphertext)[: lengths[1]])
    with pytest.raises(InputError, match=message):
        sharesmith.kat(design_of("present-80"), saved(text), on="model")


def vector(number, result="valid", name=AEAD, **changes):
    request, response = typed_in(name)[-1].request, typed_in(name)[-1].response
    values = {"key": request.key, "iv": request.nonce, "aad": request.ad, "msg": request.message}
    values |= {"ct": response.output, "tag": response.tag}
    fields = {key: changes.get(key, bytes)(value).hex() for key, value in values.items()}
    return {"tcId": number, "comment": "", "flags": [], **fields, "result": result}


def group(*tests):
    sizes = {f"{key}Size": 4 * len(tests[0][key]) for key in ("key", "iv", "tag")}
    return {"type": "AeadTest", **sizes, "tests": tests}


def wycheproof(*groups, algorithm="ASCON-AEAD128"):
    return json.dumps({"algorithm": algorithm, "testGroups": groups}, indent=2)


def short(data):
    return data[:12]


FORGERIES = [
    vector(number, "invalid", **{part: flipped})
    for number, part in enumerate(("tag", "ct", "aad", "iv", "key"), 2)
]
WYCHEPROOF = wycheproof(group(vector(1), *FORGERIES))


@pytest.mark.parametrize(
    "on", ["model", *(pytest.param(on, marks=pytest.mark.long) for on in ("c", "m4", "rtl"))]
)
def test_a_right_design_rejects_the_forgeries(design_of, saved, on):
    result = sharesmith.kat(design_of(AEAD, 1 if on == "model" else 3), saved(WYCHEPROOF), on=on)
    assert (result.passed, result.cases, result.forgeries, result.left_out) == (True, 6, 5, ())
    assert "Forged    5 of these cases" in str(result)


def test_c_that_accepts_one_forgery_fails(cli, design_of, saved, tmp_path):
    """It accepts a tag that starts with zeros, which no flip of one bit of a right tag finds."""
    design = Path(shutil.copytree(design_of(AEAD, 3), tmp_path / "design"))
    forged = vector(9, "invalid", tag=lambda tag: bytes(16))
    answers = saved(wycheproof(group(vector(1), *FORGERIES, forged)))
    source, verdict = design / "ascon_aead128_ti3.c", "w.accepted ? 0"
    assert source.read_text().count(verdict) == 1
    zero_tag = "!(call->expected_tag[0] | call->expected_tag[1])"
    source.write_text(source.read_text().replace(verdict, f"w.accepted || {zero_tag} ? 0"))
    printed = cli("kat", design, answers)
    assert printed.code == 1 and "FAILS 1 of 7 cases" in printed.out
    assert "tcId = 9, in refusal of the file's forgery" in printed.out


@pytest.mark.parametrize(
    "fault", [Response(bytes(31)), Response(b"\1" * 31, accepted=False)], ids=["accepts", "leaks"]
)
def test_a_model_that_mishandles_a_forged_nonce_fails(design_of, saved, monkeypatch, fault):
    run, nonce = Model.run, bytes.fromhex(FORGERIES[3]["iv"])
    monkeypatch.setattr(Model, "run", lambda m, r: fault if r.nonce == nonce else run(m, r))
    result = sharesmith.kat(design_of(AEAD), saved(WYCHEPROOF), on="model")
    assert (result.exit_code, result.failed, result.first_failure.count) == (1, 1, 5)


def test_cases_of_other_sizes_are_counted_and_named(cli, design_of, saved):
    text = wycheproof(
        group(vector(1), vector(2, "acceptable"), vector(3, "invalid", tag=short)),
        group(*(vector(number, iv=short) for number in (4, 5, 6, 9))),
        group(vector(10, key=lambda key: key * 2)),
    )
    command = "kat", design_of(AEAD), saved(text), "--on", "model"
    printed = cli(*command)
    assert printed.code == 0
    assert "passes 2 of 2 cases; another 6 cannot be run on it" in printed.out
    assert "4 with a nonce of 12 bytes, where the design takes 16 (tcId 4-6, 9)" in printed.out
    found = cli(*command, "--json").json
    assert [part["counts"] for part in found["left_out"]] == [[3], [4, 5, 6, 9], [10]]
    assert (found["cases"], found["cases_in_file"]) == (2, 8)


def test_a_design_that_only_encrypts_is_not_credited_with_forgeries(saved):
    cases, (left_out,) = read_answers(saved(WYCHEPROOF), built_in()[AEAD], ["encrypt"])
    assert len(cases) == 1
    assert str(left_out) == "5 to be rejected, where the design only encrypts (tcId 2-6)"


@pytest.mark.parametrize(("n", "forgeries"), [(1, 0), (2, 1), (4, 3)])
def test_a_spread_has_a_right_answer_and_then_forgeries(design_of, saved, n, forgeries):
    assert (
        sharesmith.kat(design_of(AEAD), saved(WYCHEPROOF), on="model", n=n).forgeries == forgeries
    )


WRONG = group(vector(1, tag=flipped))


def test_a_wrong_answer_under_the_ciphers_own_name_fails(design_of, saved):
    result = sharesmith.kat(design_of(AEAD), saved(wycheproof(WRONG)), on="model")
    assert "tcId = 1, in encryption" in str(result) and result.exit_code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WYCHEPROOF[:-9], "is not valid JSON: .*line"),
        ("[{}]", "needs 'testGroups', as a list"),
        ('{"a":' * 100_000, "is not valid JSON"),
        (WYCHEPROOF.replace('"comment": ""', '"result": "valid"'), "has 'result' twice"),
        (WYCHEPROOF.replace('"invalid"', '"forged"'), "tcId 2: result must be one of"),
        (WYCHEPROOF.replace('"aad"', '"ad"'), "tcId 1 needs 'aad', as a string"),
        (WYCHEPROOF.replace('"ct": "', '"ct": "0'), "tcId 1: ct must be whole bytes"),
        (WYCHEPROOF.replace("AeadTest", "MacTest"), "has the type 'MacTest'"),
        (wycheproof(), "holds no known answers"),
        (wycheproof(group(vector(1), vector(2, key=short))), "key has 96 bits, but its group's"),
        (wycheproof(group(vector(1, ct=short))), "tcId 1: CT has 12 bytes, but needs 31"),
        (wycheproof(group(*FORGERIES)), "has no right answer"),
        (wycheproof(group(vector(1, iv=short))), "no right answer.* 1 with a nonce of 12 bytes"),
        (wycheproof(WRONG, algorithm="AES-GCM"), "is Wycheproof's file for AES-GCM"),
    ],
    ids=lambda value: value[:20],
)
def test_other_json_is_refused(design_of, saved, text, message):
    with pytest.raises(InputError, match=message):
        sharesmith.kat(design_of(AEAD), saved(text), on="model")


def lwc(*names):
    """As the generator does, call the last 16 bytes of the C API's output the tag."""
    text = ""
    for number, (name, case) in enumerate(((n, c) for n in names for c in typed_in(n)), 1):
        request, output, tag = case.request, case.response.output, case.response.tag
        at = built_in()[name].tag_offset(len(output))
        sealed = output[:at] + tag + output[at:]
        values = {"key": request.key, "npub": request.nonce, "ad": request.ad}
        values |= {"pt": request.message, "ct": sealed[:-16], "tag": sealed[-16:]}
        if name == HASH:
            values = {"hash": request.message, "hash_tag": tag}
        text += f"#### Msg {number:3}\n"
        text += (
            "".join(f"{key:7} = {value.hex().upper()}\n" for key, value in values.items()) + "\n"
        )
    return text


LWC = lwc(HASH, AEAD)


@pytest.mark.parametrize(
    ("name", "left_out"),
    [(AEAD, LeftOut("for a hash", "Msg", (1, 2))), (HASH, LeftOut("for an AEAD", "Msg", (3, 4)))],
)
def test_a_mixed_lwc_file_serves_each_of_its_ciphers(design_of, saved, name, left_out):
    result = sharesmith.kat(design_of(name), saved(LWC), on="model")
    assert (result.passed, result.cases, result.cases_in_file) == (True, 2, 4)
    assert result.left_out == (left_out,) and f"Left out  {left_out}" in str(result)


def test_a_wrong_lwc_answer_is_named_by_its_message(design_of, saved):
    result = sharesmith.kat(
        design_of(AEAD), saved(LWC.replace("pt      = 20", "pt = 21")), on="model"
    )
    assert not result and "Msg = 4 (line 17), in encryption" in str(result)


@pytest.mark.parametrize("name", ["sundae-gift-0", "paef-forkskinny-128-288"])
def test_an_lwc_file_of_a_cipher_whose_tag_is_not_last(saved, name):
    cases = read_answers(saved(lwc(name)), built_in()[name]).cases
    assert [case.response for case in cases] == [case.response for case in typed_in(name)]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (LWC[: LWC.rindex("ct  ")], HASH, "Msg 4 at line 17: it has Key, Nonce, AD, PT, but"),
        (LWC[: LWC.rindex("tag ")], AEAD, "Msg 4 at line 17: CT has 31 bytes, but needs 47"),
        (LWC.replace("npub ", "nsec_pt = 00\nnpub "), AEAD, "a secret message number"),
        (lwc(HASH), AEAD, r"no right answer.* 2 for a hash \(Msg 1-2\)"),
        (LWC, "present-80", "no right answer that present-80 can be run on"),
        (WYCHEPROOF, HASH, "no right answer.* 6 for an AEAD"),
    ],
    ids=lambda value: value[:20],
)
def test_a_cut_file_or_one_of_another_family_is_refused(saved, text, name, message):
    with pytest.raises(InputError, match=message):
        read_answers(saved(text), built_in()[name])


@pytest.mark.parametrize("text", [LWC, WYCHEPROOF], ids=["lwc", "wycheproof"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n" + text.replace("\n", " \t\n\n  "),
    ],
)
def test_a_file_as_people_save_it(saved, text, change):
    clean, changed = (read_answers(saved(t), built_in()[AEAD]) for t in (text, change(text)))
    assert [(c.count, c.request, c.response) for c in changed.cases] == [
        (c.count, c.request, c.response) for c in clean.cases
    ]
    assert changed.left_out == clean.left_out
