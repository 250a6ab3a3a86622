"""Romulus-N1 v1.2, on the 56-round SKINNY-128-384."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import doubled
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    constant,
    lookup,
    otherwise,
    state,
    when,
)
from sharesmith._share_gen.ciphers import skinny


def output_of(s: Bits) -> Bits:
    """Apply the matrix G."""
    return s.each(8, lambda cell: cell.ror(1)) ^ (s & constant(b"\x80" * 16))


def crypt(op: Operation) -> None:
    cipher, counter, second = (
        skinny.Skinny(compact=op.compact),
        state("counter", 56),
        state("second_of_pair", 1),
    )
    s = cipher.x

    def encipher(tweak: Bits, domain: Bits | int) -> None:
        cipher.load(counter.widened(128), tweak, op.key)
        cipher.tk1[56:64] ^= domain
        cipher.encipher()

    s.set(0)
    counter.set(1)
    second.set(0)
    for block in op.ad("nonempty"):
        with when(second):
            encipher(block.padded, 0x08)
        with otherwise():
            s ^= block.padded
        counter.set(doubled(counter, 0x95))
        second ^= 1
    encipher(op.nonce, lookup([0x18, 0x1A], block.partial, 8))
    counter.set(1)
    for block in op.message("nonempty"):
        output = output_of(s) ^ block.padded
        op.send(output)
        s ^= block.pad(output) if op.decrypting else block.padded
        counter.set(doubled(counter, 0x95))
        encipher(op.nonce, lookup([0x04, 0x14, 0x05, 0x15], concat(block.last, block.partial), 8))
    op.authenticate(output_of(s), scratch=s)


CIPHERS = [
    aead(
        "romulus-n1",
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: bytes(15 - length) + bytes([length]),
        max_bytes=2**60 - 16,
    )
]
