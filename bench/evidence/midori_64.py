"""Midori-64's encryption. It is not built in: the study needs it beside the 64-bit PRINCE."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.ciphers.midori import CONSTANTS, SHUFFLE, mixed, spread
from sharesmith.cipher import block_cipher, otherwise, primitive, rounds, state, substitute, when

ROUNDS = 16


def encrypt(op: Operation) -> None:
    x = state("x", 64)
    # The first cell is the high half of the first byte.
    key, block = (data.each(8, lambda byte: byte.ror(4)) for data in (op.key, op.block))
    even, odd = key.split(64)
    x.set(block)
    with primitive("midori"):
        x ^= even ^ odd
        for r in rounds(ROUNDS):
            substitute("midori0", x.split(4))
            with when(~r.last):
                x.set(mixed(x.take(SHUFFLE, 4)))
                x[::4] ^= spread(r.pick([*CONSTANTS[: ROUNDS - 1], 0], 16))
                with when(r.among(range(0, ROUNDS, 2))):
                    x ^= even
                with otherwise():
                    x ^= odd
        x ^= even ^ odd
    op.send(x.each(8, lambda byte: byte.ror(4)))


CIPHERS = [block_cipher("midori-64", encrypt, key_bytes=16, block_bytes=8)]
