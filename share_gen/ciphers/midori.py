"""Midori-128. Its four 8-bit S-boxes are wirings of two copies of Sb1."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    block_cipher,
    columns,
    concat,
    primitive,
    rounds,
    state,
    substitute,
    when,
)
from sharesmith._share_gen.ciphers._pi import pi_words

ROUNDS = 20
SHUFFLE = [0, 10, 5, 15, 14, 4, 11, 1, 9, 3, 12, 6, 7, 13, 2, 8]
WIRINGS = [
    [4, 1, 6, 3, 0, 5, 2, 7],
    [1, 6, 7, 0, 5, 2, 3, 4],
    [2, 3, 4, 1, 6, 7, 0, 5],
    [7, 4, 1, 2, 3, 0, 5, 6],
]
"""The bits of a cell that each pair of boxes reads, all counted from the top."""
CONSTANTS = pi_words(ROUNDS - 1, 16)


def sub_cells(x: Bits) -> None:
    cells = (cell.reversed().take(WIRINGS[i % 4]).reversed() for i, cell in enumerate(x.split(8)))
    substitute("midori1", concat(*cells).split(4))


def mixed(x: Bits) -> Bits:
    cell = len(x) // 16
    opposite = x.each(4 * cell, lambda column: column.ror(2 * cell))
    return (x ^ opposite).each(4 * cell, lambda column: column.ror(cell)) ^ opposite


def spread(matrix: Bits) -> Bits:
    """A round constant lists its bits row by row, and the state its cells column by column."""
    return concat(*columns(*matrix.reversed().split(4)))


def encrypt(op: Operation) -> None:
    x = state("x", 128)
    x.set(op.block)
    with primitive("midori"):
        for r in rounds(ROUNDS):
            x ^= op.key
            sub_cells(x)
            with when(~r.last):
                x.set(mixed(x.take(SHUFFLE, 8)))
                x[::8] ^= spread(r.pick([*CONSTANTS, 0], 16))
        x ^= op.key
    op.send(x)


def decrypt(op: Operation) -> None:
    x = state("x", 128)
    x.set(op.block)
    with primitive("midori_inverse"):
        for r in rounds(ROUNDS):
            x ^= op.key
            with when(~r.among([0])):
                x[::8] ^= spread(r.pick([0, *reversed(CONSTANTS)], 16))
                x.set(mixed(x).moved(SHUFFLE, 8))
            sub_cells(x)
        x ^= op.key
    op.send(x)


CIPHERS = [block_cipher("midori-128", encrypt, decrypt, key_bytes=16, block_bytes=16)]
