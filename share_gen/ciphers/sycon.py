"""Sycon of 2021, as its vectors compute it.

docs/reference/ciphers.md says where the text differs.
"""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.idioms import duplex
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    columns,
    concat,
    constant,
    hash_function,
    lookup,
    permutation,
    primitive,
    rounds,
    state,
    substitute,
    when,
)

CONSTANTS = [0x5, 0xA, 0xD, 0xE, 0xF, 0x7, 0x3, 0x1, 0x8, 0x4, 0x2, 0x9]
PLAIN = [(59, 40), (55, 32), (33, 16), (21, 56), (13, 0)]
MIRRORED = PLAIN[::-1]
AD, MESSAGE, FINAL = 0x80, 0x40, 0x20


def diffused(word: Bits, u: int) -> Bits:
    """Return word ^ ror(word, u) ^ ror(word, 2u). As u is odd, bits i and i + u share an XOR."""
    x0, x1, x2, x3 = (word.ror(k * u)[::2] for k in range(4))
    shared = x1 ^ x2
    places = [(even + offset) % 64 for offset in (0, u) for even in range(0, 64, 2)]
    return concat(x0 ^ shared, shared ^ x3).moved(places)


def permute(count: int = 12) -> None:
    """Run P, or with fewer rounds Q."""
    words = state("x", 320).split(64)
    with primitive(f"sycon{count}"):
        for r in rounds(count):
            substitute("sycon", columns(*words))
            for word, (u, t) in zip(words, PLAIN if count == 12 else MIRRORED, strict=True):
                word.set(diffused(word, u).ror(t))
            words[2] ^= 0xAAAAAAAAAAAAAA00
            words[2][:4] ^= r.pick(CONSTANTS[:count], 4)


def bare(op: Operation) -> None:
    x = state("x", 320)
    x.set(op.block)
    permute()
    op.send(x)


def crypt(iv: int, count: int, op: Operation) -> None:
    x, width = state("x", 320), len(op.block)
    rate, mark, key_tail = x[:width], x[312:], op.key[width:]
    key_is_padded = len(key_tail) < width
    x.set(concat(op.key, op.nonce, constant(iv, 64)))
    permute()
    rate ^= op.key[:width]
    permute()
    rate ^= key_tail.widened(width)
    rate[32] ^= int(key_is_padded)
    mark ^= lookup([AD, MESSAGE], op.empty_ad, 8)
    permute()
    with when(~op.empty_ad):
        for block in op.ad("padded"):
            rate ^= block.padded
            mark ^= lookup([AD, MESSAGE], block.last, 8)
            permute(count)
    for block in op.message("padded"):
        duplex(op, block, rate)
        mark ^= lookup([MESSAGE, FINAL], block.last, 8)
        permute(count)
    rate ^= op.key[:width]
    mark ^= FINAL
    permute()
    rate ^= key_tail.widened(width)
    rate[0] ^= int(key_is_padded)
    mark ^= FINAL
    permute()
    op.authenticate(x[128:256])


def digest(op: Operation) -> None:
    x = state("x", 320)
    x.set(0x1C0A80D42C6E63C5 << 128)
    permute()
    for block in op.message("padded"):
        x[:64] ^= block.padded
        permute()
    for r in rounds(4):
        op.send_tag(x[:64])
        with when(~r.last):
            permute()


CIPHERS = [
    permutation("sycon-permutation", bare, block_bytes=40),
    hash_function(
        "sycon-hash", digest, digest_bytes=32, block_bytes=8, padding=lambda length: b"\x01"
    ),
    *(
        aead(
            f"sycon-aead-{8 * size}",
            partial(crypt, iv, count),
            key_bytes=16,
            nonce_bytes=16,
            tag_bytes=16,
            block_bytes=size,
            padding=lambda length: b"\x01",
        )
        for size, count, iv in [(8, 6, 0), (12, 7, 0x5980A92AFC5D9D2C)]
    ),
]
