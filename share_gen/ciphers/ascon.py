"""Ascon: the permutation and Ascon-128 of v1.2, and AEAD128 and Hash256 of SP 800-232."""

from __future__ import annotations

from collections.abc import Callable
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
    permutation,
    primitive,
    rounds,
    state,
    substitute,
    when,
)

CONSTANTS = [0xF0 - 0x0F * number for number in range(12)]
ROTATIONS = [(19, 28), (61, 39), (1, 6), (10, 17), (7, 41)]


def little_endian() -> Bits:
    """Return the state's 40 bytes as SP 800-232 orders them."""
    return state("x", 320)


def big_endian() -> Bits:
    """Return the state's 40 bytes as v1.2 orders them."""
    return concat(*(word.reversed(8) for word in little_endian().split(64)))


def permute(count: int) -> None:
    words = little_endian().split(64)
    with primitive(f"p{count}"):
        for r in rounds(count):
            words[2][:8] ^= r.pick(CONSTANTS[-count:], 8)
            substitute("ascon", columns(*reversed(words)))
            for word, (first, second) in zip(words, ROTATIONS, strict=True):
                word ^= word.ror(first) ^ word.ror(second)


def bare(op: Operation) -> None:
    big_endian().set(op.block)
    permute(12)
    op.send(big_endian())


def crypt(view: Callable[[], Bits], iv: bytes, count: int, separator: int, op: Operation) -> None:
    x, width = view(), len(op.block)
    rate = x[:width]
    x.set(concat(constant(iv), op.key, op.nonce))
    permute(12)
    x[192:] ^= op.key
    with when(~op.empty_ad):
        for block in op.ad("padded"):
            rate ^= block.padded
            permute(count)
    x[312:] ^= separator
    for block in op.message("padded"):
        duplex(op, block, rate)
        with when(~block.last):
            permute(count)
    x[width : width + 128] ^= op.key
    permute(12)
    x[192:] ^= op.key
    op.authenticate(x[192:])


def digest(op: Operation) -> None:
    x = little_endian()
    x.set(0x0000080100CC0002)
    permute(12)
    for block in op.message("padded"):
        x[:64] ^= block.padded
        permute(12)
    for r in rounds(4):
        op.send_tag(x[:64])
        with when(~r.last):
            permute(12)


CIPHERS = [
    permutation("ascon-permutation", bare, block_bytes=40),
    aead(
        "ascon-128",
        partial(crypt, big_endian, bytes.fromhex("80400c0600000000"), 6, 0x01),
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=8,
        padding=lambda length: b"\x80",
    ),
    aead(
        "ascon-aead128",
        partial(crypt, little_endian, bytes.fromhex("01008c8000100000"), 8, 0x80),
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x01",
    ),
    hash_function(
        "ascon-hash256", digest, digest_bytes=32, block_bytes=8, padding=lambda length: b"\x01"
    ),
]
