"""Two toy ciphers with odd sizes, which are quick to map and to compile."""

import tempfile
from functools import cache
from pathlib import Path

import sharesmith
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.language.idioms import duplex
from sharesmith._share_gen.cipher.language.statements import (
    aead,
    block_cipher,
    columns,
    concat,
    primitive,
    rounds,
    state,
    substitute,
    when,
)
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import ExperimentOptions

ROUNDS = 5
_FOLDER = tempfile.TemporaryDirectory(prefix="sharesmith-pocket-")


def _permute(x):
    rows = x.split(16)
    with primitive("mix"):
        for r in rounds(ROUNDS):
            rows[0][:3] ^= r.pick(range(ROUNDS), 3)
            substitute("present", columns(*rows))
            for turn, row in enumerate(rows, 1):
                row ^= row.ror(turn) ^ row.ror(turn + 6)


def _crypt(op):
    x = state("x", 64)
    x.set(concat(op.nonce, op.key))
    _permute(x)
    for block in op.message("padded"):
        duplex(op, block, x[:16])
        with when(~block.last):
            _permute(x)
    x[16:] ^= op.key
    _permute(x)
    op.authenticate(x[32:])


POCKET = aead("pocket", _crypt, key_bytes=6, nonce_bytes=2, tag_bytes=4, block_bytes=2)


def _stir(op):
    """With no diffusion, each S-box feeds itself: old and new shares that meet leak strongly."""
    x = state("x", 24)
    x.set(op.block ^ op.key)
    with primitive("stir"):
        for _ in rounds(ROUNDS):
            substitute("pyjamask3", x.split(3))
    op.send(x)


THIN = block_cipher("thin", _stir, key_bytes=3, block_bytes=3)


def new_pocket(folder, **options):
    return open_design(sharesmith.gen(POCKET, output=folder, **options))


@cache
def pocket(**options):
    """A design that no test may change."""
    return new_pocket(Path(tempfile.mkdtemp(dir=_FOLDER.name)), **options)


def experiment_on(design, **flags):
    return choose_experiment(design, ExperimentOptions(**flags), on_core=False)
