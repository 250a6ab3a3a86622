"""Generated designs with their C alone, and copies of them in which a user has changed it."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import sharesmith
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.language.idioms import duplex
from sharesmith._share_gen.cipher.language.statements import (
    aead,
    concat,
    hash_function,
    primitive,
    state,
)

_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-edited-")


def _mix(x):
    a, b, c = x.split(64)
    with primitive("mix"):
        c ^= a & b
        x.set(concat(c ^ a.ror(5), a, b.ror(7) ^ a.ror(2) ^ c.ror(3)))


def _crypt(op):
    x = state("x", 192)
    x.set(concat(op.nonce, op.key))
    _mix(x)
    for block in op.ad("padded"):
        x[:128] ^= block.padded
        _mix(x)
    for block in op.message("padded"):
        duplex(op, block, x[:128])
        _mix(x)
    x[:64] ^= x[64:128] ^ x[128:]
    x[:16] ^= x[16:32] ^ x[32:48] ^ x[48:64]
    op.authenticate(x[:16])


def _digest(op):
    x = state("x", 192)
    x.set(0)
    for block in op.message("padded"):
        x[:128] ^= block.padded
        _mix(x)
    op.send_tag(x[:32])


def _padding(length):
    return b"\x01"


def brisk(max_bytes=0):
    """An AEAD with one round a block, so that long inputs are quick."""
    sizes = {"key_bytes": 16, "nonce_bytes": 8, "tag_bytes": 2, "block_bytes": 16}
    return aead("brisk", _crypt, padding=_padding, max_bytes=max_bytes, **sizes)


BRISK = brisk()
BRISK_HASH = hash_function("brisk", _digest, digest_bytes=4, block_bytes=16, padding=_padding)


@cache
def _generated(source, guards):
    return sharesmith.gen(source, output=Path(tempfile.mkdtemp(dir=_FOLDER.name)), guards=guards)


def edited(source, folder, suffix="", *changes, guards=False, **keys):
    """Make each change, a text and what replaces it everywhere, in the file TOP + `suffix`.

    `keys` go into design.json.
    """
    original = open_design(_generated(source, guards))
    shutil.copytree(original.directory, folder, dirs_exist_ok=True)
    (folder / "design.json").write_text(json.dumps({**original.manifest, "verilog": [], **keys}))
    for old, new in changes:
        path = folder / f"{original.top}{suffix}"
        assert old in path.read_text(), old
        path.write_text(path.read_text().replace(old, new))
    return open_design(folder)


def verdicts(result):
    return {check.name: check.holds for check in result.checks}
