"""SKINNY-AEAD M1."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import doubled
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    otherwise,
    pause,
    state,
    when,
)
from sharesmith._share_gen.ciphers import skinny

MESSAGE, AD, TAG = 0, 2, 4
"""The domains. Each is one more after a partial block."""


def crypt(op: Operation) -> None:
    cipher, counter = skinny.Skinny(compact=op.compact), state("counter", 64)
    x, auth, checksum = cipher.x, state("auth", 128), state("checksum", 128)

    def next_tweak(domain: int, short: Bits) -> None:
        cipher.load(counter.widened(128), op.nonce, op.key)
        cipher.tk1[120:] ^= short.widened(8) ^ domain
        counter.set(doubled(counter, 0x1B))

    def add(block: Block) -> None:
        for register in [x] if op.decrypting else [x, checksum]:
            register ^= block.padded

    def output(block: Block) -> None:
        op.send(x)
        if op.decrypting:
            checksum.set(checksum ^ block.pad(x))

    concat(auth, checksum).set(0)
    with when(~op.empty_ad):
        counter.set(1)
        for block in op.ad("nonempty"):
            next_tweak(AD, block.partial)
            x.set(0)
            x ^= block.padded
            cipher.encipher()
            auth ^= x
    counter.set(1)
    for block in op.message():
        next_tweak(MESSAGE, block.partial)
        x.set(0)
        with when(block.partial):
            cipher.encipher()
            add(block)
            if op.paper:
                pause()
            output(block)
        with otherwise():
            add(block)
            (cipher.decipher if op.decrypting else cipher.encipher)()
            output(block)
    next_tweak(TAG, block.partial)
    x.set(checksum)
    cipher.encipher()
    auth ^= x
    op.authenticate(auth)


CIPHERS = [
    aead(
        "skinny-aead-m1",
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
    )
]
