import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import sharesmith
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.masking import mask
from sharesmith._share_gen.cipher.model import Model
from sharesmith._share_gen.cipher.program import Call, Layer, walk
from sharesmith._share_gen.cipher.recording.record import trace
from sharesmith._share_gen.cipher.stored_program import decode_program, encode_program
from sharesmith._share_gen.cipher.workload import sample_requests
from sharesmith._share_gen.ciphers import built_in
from support.descriptions.small_aead import small_aead
from support.sampling import sampled

TOY = """\
from sharesmith.cipher import block_cipher, state, substitute

def encrypt(op):
    x = state("x", 8)
    x.set(op.block ^ op.key)
    substitute("gift", x.split(4))
    op.send(x)

CIPHER = block_cipher("toy", encrypt, key_bytes=1, block_bytes=1)
"""
WITH_FRESH_BITS = ("aes", "aegis", "tiaoxin", "jean", "speedy")


def write(tmp_path, text, name="toy.py"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_the_json_is_the_manifest(cli, tmp_path):
    printed = cli("gen", "GIFT-64", "--key", "plain", "-o", tmp_path, "--json")
    assert printed.json == json.loads((tmp_path / "design.json").read_text())
    assert (printed.json["kind"], printed.json["random_bits_per_round"]) == ("cipher", 0)
    assert printed.json["random_bits_per_operation"] == 2 * 64
    for key in ("verilog", "c", "c_cortex_m"):
        assert "key unprotected" in (tmp_path / printed.json[key][0]).read_text()[:2000].lower()


def test_names_of_ciphers_and_sboxes_differ():
    names = sharesmith.list()
    assert "gift-cofb" in names.ciphers
    assert set(names.ciphers).isdisjoint(names.sboxes)


def test_an_sbox_names_its_cipher(cli, tmp_path):
    assert "The whole cipher is prince-64" in cli("gen", "prince", "-o", tmp_path).out


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("", "rejects a ciphertext of over 64 bytes"),
        ("--plaintext early", "UNVERIFIED plaintext"),
        ("--optimize latency", "GLITCHES ALONE"),
        ("--interface paper", "GLITCHES ALONE"),
    ],
)
def test_gen_says_what_a_core_leaves_to_its_caller(cli, tmp_path, flags, said):
    printed = cli("gen", small_aead(tmp_path), *flags.split(), "-o", tmp_path / "d").out
    assert said in printed
    assert ("GLITCHES ALONE" in printed) == (said == "GLITCHES ALONE")


def test_a_known_forgery_is_announced(cli, tmp_path):
    assert "forgery" in cli("gen", "hyena-v1", "--shares", 1, "-o", tmp_path).out


@pytest.mark.parametrize("name", sampled(built_in(), *list(built_in())[::4]))
def test_a_stored_program_runs_the_same_and_calls_take_no_fresh_bits(name):
    program = trace(built_in()[name])
    request = sample_requests(program)[-1]
    assert Model(decode_program(encode_program(program))).run(request) == Model(program).run(
        request
    )
    masked = mask(program, 3)
    calls = [found for found in masked.program.statements() if isinstance(found, Call)]
    inside = [found for call in calls for found in walk(call.body)]
    assert any(isinstance(found, Layer) for found in inside)
    assert any(map(masked.fresh_bits, inside)) == name.startswith(WITH_FRESH_BITS)


def test_the_same_arguments_give_the_same_files(tmp_path):
    def generated(number):
        command = [sys.executable, "-m", "sharesmith", "gen", "locus", "--clock-gating", "--json"]
        environment = os.environ | {"PYTHONHASHSEED": str(number)}
        command += ["-o", tmp_path / str(number)]
        return json.loads(subprocess.check_output(command, env=environment))["sha256"]

    assert (
        generated(1)
        == generated(2)
        == sharesmith.gen("locus", clock_gating=True, output=tmp_path / "here").sha256
    )


def test_a_description_as_people_save_it(tmp_path):
    clean = sharesmith.gen(write(tmp_path, TOY, "My Toy.PY"), output=tmp_path / "a")
    saved = "\ufeff" + TOY.replace("\n", "\r\n").replace("    ", "\t")
    assert sharesmith.gen(write(tmp_path, saved, "My Toy.PY"), output=tmp_path / "b").sha256 == (
        clean.sha256
    )
    assert not list(tmp_path.glob("__pycache__"))


def test_a_name_stays_text(tmp_path):
    path = write(tmp_path, TOY.replace('"toy"', r'"3 */ x\n`define $(y)"'))
    assert sharesmith.gen(path, output=tmp_path / "d").top == "sbox_3_x_define_y_ti3"


def test_a_python_file_with_only_a_table_is_not_run(tmp_path):
    path = write(tmp_path, "import no_such_module\nS = [3, 6, 0, 5, 7, 1, 4, 2]\n")
    assert sharesmith.gen(path, output=tmp_path / "d").kind == "sbox"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def encrypt(op):", "def encrypt(op)", "toy.py:3: expected ':'"),
        ("op.block ^", "op.blok ^", "toy.py:5: AttributeError"),
        ("x.split(4)", "x.split(2)", "toy.py:6: This S-box maps 4 bits"),
        ("op.send(x)", "pass", "with op.send"),
        ("op.block ^", "op.block &", "Secret bits can be combined only"),
        ("CIPHER = block", "exit(0); block", "toy.py:9: SystemExit"),
        ("CIPHER = ", "", "declares no cipher"),
        ('"toy", encrypt', '"toy", encrypt, encrypt', "does not undo its encryption"),
    ],
)
def test_a_faulty_description_is_refused(cli, tmp_path, old, new, message):
    printed = cli("gen", write(tmp_path, TOY.replace(old, new)), "-o", tmp_path / "d")
    assert (printed.code, message in printed.err) == (2, True), printed.err
    assert not (tmp_path / "d").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gift-cofbb", "Did you mean 'gift-cofb'?"),
        ("saturnin-ctr-cascade --key plain", "cannot take --key plain"),
        ("ascon-hash256 --key plain", "has no key"),
        ("gift-64 --interface paper", "is for AEADs"),
        ("gift-64 --unroll 2", "Add --shares 1"),
        ("gift-64 --guards", "is for an S-box"),
        ("gift --key plain", "The whole cipher is gift-128"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(cli, tmp_path, arguments, message):
    printed = cli("gen", *arguments.split(), "-o", tmp_path / "d")
    assert (printed.code, message in printed.err) == (2, True), printed.err


@pytest.mark.parametrize("damage", [lambda t: t[:-40], lambda t: t.replace('"x"', '"x\']#"')])
def test_a_damaged_program_is_refused(tmp_path, damage):
    folder = Path(sharesmith.gen(write(tmp_path, TOY), output=tmp_path / "d"))
    (folder / "program.json").write_text(damage((folder / "program.json").read_text()))
    with pytest.raises(sharesmith.SharesmithError, match="not a stored program"):
        open_design(folder).model()
