"""PRINCE. Decryption is encryption with the whitening keys exchanged and the constants reversed."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import xor_all
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    block_cipher,
    primitive,
    rounds,
    state,
    substitute,
    when,
)
from sharesmith._share_gen.ciphers._pi import pi_words

_, *FIRST_CONSTANTS, ALPHA = pi_words(7, 64)
CONSTANTS = [0, *FIRST_CONSTANTS, *(value ^ ALPHA for value in FIRST_CONSTANTS[::-1]), ALPHA]
SHIFT_ROWS = [15 - 5 * (15 - i) % 16 for i in range(16)]
"""The specification counts nibbles from the top."""


def mixed(x: Bits) -> Bits:
    """Apply M'. Each bit becomes the sum of three bits in its place in its 16-bit column."""
    return xor_all(
        x.reversed().take(
            16 * column + 4 * ((bit - nibble - matrix + term) % 4) + bit
            for column, matrix in enumerate([0, 1, 1, 0])
            for nibble in range(4)
            for bit in range(4)
        )
        for term in (1, 2, 3)
    ).reversed()


def crypt(op: Operation) -> None:
    x = state("x", 64)
    k1, k0 = op.key.reversed(8).split(64)
    order = -1 if op.decrypting else 1
    before, after = [k0, k0.ror(1) ^ k0 >> 63][::order]
    constants = CONSTANTS[::order]
    x.set(op.block.reversed(8))
    with primitive("prince_inverse" if op.decrypting else "prince"):
        x ^= before
        for r in rounds(6):
            x ^= k1
            x ^= r.pick(constants[:6], 64)
            substitute("prince", x.split(4))
            x.set(mixed(x))
            with when(~r.last):
                x.set(x.take(SHIFT_ROWS, 4))
        for r in rounds(6):
            substitute("prince_inv", x.split(4))
            x ^= k1
            x ^= r.pick(constants[6:], 64)
            with when(~r.last):
                x.set(mixed(x.moved(SHIFT_ROWS, 4)))
        x ^= after
    op.send(x.reversed(8))


CIPHERS = [block_cipher("prince-64", crypt, crypt, key_bytes=16, block_bytes=8)]
