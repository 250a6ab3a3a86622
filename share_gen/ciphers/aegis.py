"""AEGIS-128L with a 128-bit tag."""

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

C0 = constant(bytes.fromhex("000101020305080d1522375990e97962"))
C1 = constant(bytes.fromhex("db3d18556dc22ff12011314273b528dd"))


def update(s: Bits, m: Bits) -> None:
    """The ring of words turns once, past a single AES round."""
    word, head = state("word", 128), s[:128]
    word.set(s[-128:])
    with primitive("aegis_update"):
        for _ in rounds(8):
            aes.keyless_round(word)
            concat(s, word).set(concat(s[128:], head ^ word, head))
    entry = s.take([0, 4], 128)
    entry ^= m


def crypt(op: Operation) -> None:
    s, m = state("s", 1024), state("m", 256)
    ad_bytes, message_bytes = state("ad_bytes", 61), state("message_bytes", 61)
    key, both = op.key, op.key ^ op.nonce
    _, s1, s2, s3, _, s5, s6, s7 = words = s.split(128)
    s.set(concat(both, C1, C0, C1, both, key ^ C0, key ^ C1, key ^ C0))
    m.set(concat(op.nonce, key))
    concat(ad_bytes, message_bytes).set(0)
    for _pass in rounds(10):
        update(s, m)
    for block in op.ad():
        ad_bytes.set(ad_bytes + block.length.widened(61))
        m.set(block.data)
        update(s, m)
    for block in op.message():
        message_bytes.set(message_bytes + block.length.widened(61))
        m.set(block.data)
        m ^= concat(s1, s2) ^ concat(s6, s5) ^ (concat(s2, s6) & concat(s3, s7))
        op.send(m)
        m.set(block.cut(m) if op.decrypting else block.data)
        update(s, m)
    bit_lengths = concat(ad_bytes.widened(64) << 3, message_bytes.widened(64) << 3)
    m.set((s2 ^ bit_lengths).repeated(2))
    for _pass in rounds(7):
        update(s, m)
    op.authenticate(xor_all(words[:7]), scratch=words[0])


CIPHERS = [
    aead(
        "aegis-128l",
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=32,
        max_bytes=2**61 - 1,
    )
]
