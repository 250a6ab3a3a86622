"""SUNDAE-GIFT-96. Encryption reads the message twice: for the tag, then for the ciphertext."""

from __future__ import annotations

from sharesmith._share_gen.cipher.idioms import swap
from sharesmith._share_gen.cipher.language import Bits, aead, concat, constant, lookup, state, when
from sharesmith._share_gen.cipher.operation import Operation
from sharesmith._share_gen.ciphers import gift


def times_two(v: Bits) -> Bits:
    first, gap = v[:8], constant(0, 8)
    return v.ror(8) ^ concat(constant(0, 80), concat(first, gap).repeated(3))


def crypt(op: Operation) -> None:
    x = state("x", 128)
    v = gift.sliced_bytes(x)

    def encipher() -> None:
        gift.encipher(x, op.key.reversed(8))

    def close(last: Bits, whole: Bits) -> None:
        with when(last & whole):
            v.set(times_two(times_two(v)))
        with when(last & ~whole):
            v.set(times_two(v))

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
    if op.decrypting:
        waiting = gift.sliced_bytes(state("waiting", 128))
        waiting.set(op.tag)
        for block in op.message():
            swap(v, waiting)
            encipher()
            op.send(v ^ block.padded)
            waiting ^= block.cut(v)
            swap(v, waiting)
            v ^= block.padded
            close(block.last, ~block.partial)
            encipher()
        op.authenticate(v)
    else:
        for block in op.message():
            v ^= block.padded
            close(block.last, ~block.partial)
            encipher()
        op.send_tag(v)
        with when(~op.empty_message):
            encipher()
        for block in op.message():
            op.send(v ^ block.padded)
            with when(~block.last):
                encipher()


CIPHERS = [
    aead(
        "sundae-gift-96",
        crypt,
        key_bytes=16,
        nonce_bytes=12,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
        tag_position="start",
    )
]
