"""Tiaoxin-346, version 2."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import xor_all
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    constant,
    primitive,
    rounds,
    state,
)
from sharesmith._share_gen.ciphers import aes

Z0 = constant(bytes.fromhex("428a2f98d728ae227137449123ef65cd"))
Z1 = constant(bytes.fromhex("b5c0fbcfec4d3b2fe9b5dba58189dbbc"))


def registers() -> list[list[Bits]]:
    return [state(f"t{size}", 128 * size).split(128) for size in (3, 4, 6)]


def update() -> None:
    """Update the three registers with no message. Six words visit one AES round in turn."""
    word = state("word", 128)
    with primitive("tiaoxin_update"):
        for t in registers():
            concat(*t[1:], word).set(concat(word, *t[1:]))
            aes.keyless_round(word)
            concat(t[0], word).set(concat(t[0] ^ word, t[0]))
            aes.keyless_round(word)
            concat(t[1], word).set(concat(word ^ Z0, t[1]))


def inject(first: Bits, second: Bits, third: Bits | None = None) -> None:
    heads = concat(*(t[0] for t in registers()))
    heads ^= concat(first, second, first ^ second if third is None else third)


def toggle_output() -> Bits:
    """Turn T3[0] and T6[0] into the output block, or back. No other word of it changes."""
    t3, t4, t6 = registers()
    output = concat(t3[0], t6[0])
    output ^= concat(t3[2], t4[2]) ^ concat(t4[1], t3[1])
    output ^= concat(t6[3], t6[5]) & concat(t4[3], t3[2])
    return output


def crypt(op: Operation) -> None:
    words = [word for t in registers() for word in t]
    ad_bytes, message_bytes = state("ad_bytes", 64), state("message_bytes", 64)
    start = concat(op.key, op.key, op.nonce)
    concat(*words, state("word", 128)).set(concat(start, start, Z0, start, Z1, constant(0, 384)))
    concat(ad_bytes, message_bytes).set(0)
    for _ in rounds(15):
        update()
        inject(Z0, Z1, Z0)
    for block in op.ad():
        ad_bytes.set(ad_bytes + block.length.widened(64))
        update()
        inject(*block.data.split(128))
    for block in op.message():
        message_bytes.set(message_bytes + block.length.widened(64))
        update()
        if op.decrypting:
            first, both = (toggle_output() ^ block.data).split(128)
            plaintext = concat(first, first ^ both)
            op.send(plaintext)
            inject(*block.cut(plaintext).split(128))
        else:
            inject(*block.data.split(128))
            op.send(toggle_output())
        toggle_output()
    update()
    inject(ad_bytes.widened(128).reversed(8), message_bytes.widened(128).reversed(8))
    for _ in rounds(20):
        update()
        inject(Z1, Z0, Z1)
    op.authenticate(xor_all(words), scratch=words[0])


CIPHERS = [aead("tiaoxin-346", crypt, key_bytes=16, nonce_bytes=16, tag_bytes=16, block_bytes=32)]
