"""SPEEDY-r-192. Bit 6i + j of a state is row i, column j, from the top of the first byte."""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.idioms import xor_all
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    block_cipher,
    key_state,
    primitive,
    rounds,
    state,
    substitute,
    when,
)
from sharesmith._share_gen.ciphers._pi import pi_words

SHIFT_COLUMNS = [(p + 6 * (p % 6)) % 192 for p in range(192)]
NEXT_KEY = [(7 * p + 1) % 192 for p in range(192)]
MIX = [0, 1, 5, 9, 15, 21, 26]
UNMIX = [0, 4, 5, 6, 7, 10, 12, 14, 15, 16, 18, 19, 20, 21, 22, 23, 24, 25, 28]


def top_first(value: Bits) -> Bits:
    return value.each(8, Bits.reversed)


def sub_box(table: str, x: Bits) -> None:
    substitute(table, (row.reversed() for row in x.split(6)))


def mixed(x: Bits, offsets: list[int]) -> Bits:
    return xor_all(x.ror(6 * offset) for offset in offsets)


def encrypt(count: int, op: Operation) -> None:
    x, k = state("x", 192), key_state("k", 192)
    x.set(top_first(op.block))
    k.set(top_first(op.key))
    with primitive("speedy"):
        for r in rounds(count):
            x ^= k
            k.set(k.take(NEXT_KEY))
            sub_box("speedy", x)
            x.set(x.take(SHIFT_COLUMNS))
            sub_box("speedy", x)
            with when(~r.last):
                added = r.pick([*pi_words(count - 1, 192), 0], 192).reversed()
                x.set(mixed(x.take(SHIFT_COLUMNS), MIX) ^ added)
        x ^= k
    op.send(top_first(x))


def decrypt(count: int, op: Operation) -> None:
    x, k = state("x", 192), key_state("k", 192)
    last_key = top_first(op.key)
    for _ in range(count):
        last_key = last_key.take(NEXT_KEY)
    x.set(top_first(op.block))
    k.set(last_key)
    with primitive("speedy_inverse"):
        for r in rounds(count):
            x ^= k
            k.set(k.moved(NEXT_KEY))
            with when(~r.among([0])):
                added = r.pick([0, *reversed(pi_words(count - 1, 192))], 192).reversed()
                x.set(mixed(x ^ added, UNMIX).moved(SHIFT_COLUMNS))
            sub_box("speedy_inv", x)
            x.set(x.moved(SHIFT_COLUMNS))
            sub_box("speedy_inv", x)
        x ^= k
    op.send(top_first(x))


CIPHERS = [
    block_cipher(
        f"speedy-{n}-192", partial(encrypt, n), partial(decrypt, n), key_bytes=24, block_bytes=24
    )
    for n in (5, 6, 7)
]
