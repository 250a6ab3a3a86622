"""HYENA. Its two versions differ in how the last blocks step the mask."""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import Bits, aead, concat, state, when
from sharesmith._share_gen.ciphers import gift
from sharesmith._share_gen.ciphers.gift_cofb import step_mask

FORGERY = "HYENA v1 has a known forgery. Use it only for comparisons, and hyena-v2 otherwise."


def crypt(factors: tuple[int, int, int], op: Operation) -> None:
    y, mask = state("x", 128), state("mask", 64)

    def absorb(block: Block, decrypting: bool, final: Bits) -> None:
        """The low half takes in the plaintext, and the high half the ciphertext."""
        half = slice(0, 64) if decrypting else slice(64, 128)
        step_mask(mask, block, factors)
        y[half] = y[half] & ~block.mask[half]
        y.set(y ^ block.padded)
        y[64:] ^= mask.reversed(8)
        with when(final):
            y.set(y.ror(64))
        gift.encipher(y, op.key)

    y.set(concat(concat(op.empty_ad, op.empty_ad & op.empty_message).widened(32), op.nonce))
    gift.encipher(y, op.key)
    mask.set(y[64:].reversed(8))
    for block in op.ad("nonempty"):
        absorb(block, False, block.last & op.empty_message)
    for block in op.message():
        op.send(y ^ block.padded)
        absorb(block, op.decrypting, block.last)
    op.authenticate(y)


CIPHERS = [
    aead(
        name,
        partial(crypt, factors),
        key_bytes=16,
        nonce_bytes=12,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x01",
        warning=warning,
    )
    for name, factors, warning in [("hyena-v1", (2, 4, 8), FORGERY), ("hyena-v2", (2, 3, 5), "")]
]
