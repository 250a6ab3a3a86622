"""SUNDAE-GIFT-0 and -96. Encryption reads the message twice: for the tag, then to encrypt it."""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.idioms import swap
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    constant,
    lookup,
    state,
    when,
)
from sharesmith._share_gen.ciphers import gift


def times_two(v: Bits) -> Bits:
    first, gap = v[:8], constant(0, 8)
    return v.ror(8) ^ concat(constant(0, 80), concat(first, gap).repeated(3))


def crypt(op: Operation, has_nonce: bool) -> None:
    x = state("x", 128)
    v = gift.sliced_bytes(x)

    def encipher() -> None:
        gift.encipher(x, op.key.reversed(8))

    def close(last: Bits, whole: Bits) -> None:
        with when(last & whole):
            v.set(times_two(times_two(v)))
        with when(last & ~whole):
            v.set(times_two(v))

    def absorb(block: Block) -> None:
        v.set(v ^ block.padded)
        close(block.last, ~block.partial)
        encipher()

    # The first byte flags a nonce or associated data, a message, and the size of the nonce.
    if has_nonce:
        v.set(lookup([0xE0, 0xA0], op.empty_message, 128))
        encipher()
        # The nonce comes first, so each block of associated data straddles two of the cipher's.
        v[:96] ^= op.nonce
        for block in op.ad("nonempty"):
            v[96:] ^= block.padded[:32]
            with when(lookup((int(n > 4) for n in range(17)), block.length, 1)):
                encipher()
                v[:96] ^= block.padded[32:]
                v[103] ^= block.last & ~block.partial
            close(block.last, block.length.equals(4))
        encipher()
    else:
        v.set(lookup([0xC0, 0x80, 0x40, 0x00], concat(op.empty_message, op.empty_ad), 128))
        encipher()
        for block in op.ad():
            absorb(block)
    if op.decrypting:
        waiting = gift.sliced_bytes(state("waiting", 128))
        waiting.set(op.tag)
        for block in op.message():
            swap(v, waiting)
            encipher()
            op.send(v ^ block.padded)
            waiting ^= block.cut(v)
            swap(v, waiting)
            absorb(block)
        op.authenticate(v)
    else:
        for block in op.message():
            absorb(block)
        op.send_tag(v)
        with when(~op.empty_message):
            encipher()
        for block in op.message():
            op.send(v ^ block.padded)
            with when(~block.last):
                encipher()


CIPHERS = [
    aead(
        f"sundae-gift-{8 * nonce_bytes}",
        partial(crypt, has_nonce=nonce_bytes > 0),
        key_bytes=16,
        nonce_bytes=nonce_bytes,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
        tag_position="start",
    )
    for nonce_bytes in (0, 12)
]
