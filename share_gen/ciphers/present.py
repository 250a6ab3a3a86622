"""PRESENT with an 80-bit key."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    block_cipher,
    key_state,
    primitive,
    rounds,
    state,
    substitute,
)

ROUNDS = 31
PLACES = [16 * i % 63 for i in range(63)] + [63]


def encrypt(op: Operation) -> None:
    x, k = state("x", 64), key_state("k", 80)
    x.set(op.block.reversed(8))
    k.set(op.key.reversed(8))
    with primitive("present"):
        for r in rounds(ROUNDS):
            x ^= k[16:]
            k.set(k.rol(61))
            substitute("present", [*x.split(4), k[76:]])
            x.set(x.moved(PLACES))
            k[15:20] ^= r.pick(range(1, ROUNDS + 1), 5)
        x ^= k[16:]
    op.send(x.reversed(8))


def decrypt(op: Operation) -> None:
    x, k = state("x", 64), key_state("k", 80)
    x.set(op.block.reversed(8))
    k.set(op.key.reversed(8))
    for r in rounds(ROUNDS):
        k.set(k.rol(61))
        substitute("present", [k[76:]])
        k[15:20] ^= r.pick(range(1, ROUNDS + 1), 5)
    with primitive("present_inverse"):
        for r in rounds(ROUNDS):
            x ^= k[16:]
            k[15:20] ^= r.pick(range(ROUNDS, 0, -1), 5)
            x.set(x.take(PLACES))
            substitute("present_inv", [*x.split(4), k[76:]])
            k.set(k.ror(61))
        x ^= k[16:]
    op.send(x.reversed(8))


CIPHERS = [block_cipher("present-80", encrypt, decrypt, key_bytes=10, block_bytes=8)]
