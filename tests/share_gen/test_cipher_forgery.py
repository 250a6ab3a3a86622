"""An AEAD that accepts forgeries is neither generated nor passed."""

import json

import pytest

import sharesmith
from sharesmith._share_gen.cipher.recording import self_check
from sharesmith._share_gen.cipher.recording.forgery import find_forgery
from sharesmith._share_gen.cipher.recording.record import trace
from support.code.toy_code import TOY
from support.descriptions.pocket import POCKET
from support.descriptions.small_aead import DESCRIPTION

COMPARE = "op.authenticate(x)"
ABSORB = "total ^= block.cut(x ^ block.data) if op.decrypting else block.data"
PLAINTEXT = "(block.cut(x ^ block.data) if op.decrypting else block.data)"


def comparing(difference):
    opens = f"x.set({difference}); op.accept_if_zero(x)"
    return COMPARE, f"if op.decrypting: {opens}\n    else: op.send_tag(x)"


def saved(folder, old, new):
    assert DESCRIPTION.count(old) == 1
    (folder / "weak.py").write_text(DESCRIPTION.replace(old, new))
    return folder / "weak.py"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (comparing("0"), "byte 0 of the tag"),
        (comparing("(x ^ op.tag) & 0xDFFF"), "bit 5 of byte 1 of the tag"),
        (comparing("(x ^ op.tag) & ~op.empty_message.repeated(16)"), "tag, with 0 bytes"),
        ((ABSORB, "pass"), "byte 0 of the ciphertext"),
        ((ABSORB, f"total ^= {PLAINTEXT} & 0x7FFF"), "bit 7 of byte 1 of the ciphertext"),
        ((ABSORB, f"total ^= {PLAINTEXT} & ~block.partial.repeated(16)"), "4 of the ciphertext"),
        (("x ^= block.padded", "pass"), "byte 0 of the associated data"),
        (("x ^= block.padded", "x[:8] ^= block.padded[:8]"), "byte 1 of the associated data"),
    ],
    ids=range(8),
)
def test_gen_refuses_a_forgeable_description(cli, tmp_path, edit, cause):
    printed = cli("gen", saved(tmp_path, *edit), "-o", tmp_path / "d")
    assert (printed.code, "accepts a forgery" in printed.err) == (2, True), printed.err
    assert cause in printed.err
    assert not (tmp_path / "d").exists()


@pytest.mark.parametrize("cipher", [POCKET, TOY], ids=["no associated data", "with it"])
def test_a_sound_toy_is_not_refused(cipher):
    assert find_forgery(trace(cipher)) is None


def test_verify_fails_a_stored_model_that_accepts_any_tag(tmp_path, monkeypatch):
    monkeypatch.setattr(self_check, "find_forgery", lambda program: None)
    sharesmith.gen(saved(tmp_path, *comparing("0")), output=tmp_path / "d")
    path = tmp_path / "d" / "design.json"
    manifest = json.loads(path.read_text())
    for unlisted in ({}, {"verilog": []}):
        path.write_text(json.dumps(manifest | unlisted))
        result = sharesmith.verify(tmp_path / "d")
        assert (result.exit_code, "accepts a forgery" in result.reason) == (1, True)
