"""SKINNY-AEAD M1."""

from __future__ import annotations

from sharesmith._share_gen.cipher.idioms import doubled
from sharesmith._share_gen.cipher.language import Bits, aead, concat, otherwise, state, when
from sharesmith._share_gen.cipher.operation import Operation
from sharesmith._share_gen.ciphers import skinny

MESSAGE, AD, TAG = 0, 2, 4
"""The domains. Each is one more after a partial block."""


def crypt(op: Operation) -> None:
    cipher, counter = skinny.Skinny(), state("counter", 64)
    x, auth, checksum = cipher.x, state("auth", 128), state("checksum", 128)

    def next_tweak(domain: int, short: Bits) -> None:
        cipher.load(counter.widened(128), op.nonce, op.key)
        cipher.tk1[120:] ^= short.widened(8) ^ domain
        counter.set(doubled(counter, 0x1B))

    concat(auth, checksum).set(0)
    counter.set(1)
    for block in op.ad():
        next_tweak(AD, block.partial)
        x.set(0)
        x ^= block.padded
        cipher.encipher()
        auth ^= x
    counter.set(1)
    for block in op.message():
        next_tweak(MESSAGE, block.partial)
        x.set(0)
        if not op.decrypting:
            checksum ^= block.padded
        with when(block.partial):
            cipher.encipher()
            x ^= block.padded
        with otherwise():
            x ^= block.padded
            (cipher.decipher if op.decrypting else cipher.encipher)()
        op.send(x)
        if op.decrypting:
            checksum ^= block.pad(x)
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
