"""AES-128, and the keyless round that other designs are built on."""

from __future__ import annotations

from functools import partial
from itertools import accumulate

from sharesmith._share_gen.cipher.language.idioms import doubled, xor_all
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    block_cipher,
    concat,
    constant,
    key_state,
    primitive,
    rounds,
    state,
    substitute,
    when,
)

POLYNOMIAL = 0x1B
CONSTANTS = [0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1B, 0x36]
SHIFT_ROWS = [5 * i % 16 for i in range(16)]


def rows_up(x: Bits, count: int) -> Bits:
    return x.each(32, lambda column: column.ror(8 * count))


def mixed(x: Bits) -> Bits:
    pairs = x ^ rows_up(x, 1)
    return doubled(pairs, POLYNOMIAL, 8) ^ rows_up(x, 1) ^ rows_up(pairs, 2)


def keyless_round(x: Bits) -> None:
    substitute("aes", x.split(8))
    x.set(mixed(x.take(SHIFT_ROWS, 8)))


def without_affine_map(x: Bits) -> Bits:
    """Undo the S-box's affine map. Before and after the S-box, this makes the inverse S-box."""
    turned = (x.each(8, partial(Bits.rol, places=places)) for places in (1, 3, 6))
    return xor_all(turned) ^ constant(b"\x05" * 16)


def sub_bytes(x: Bits, k: Bits, round_constant: Bits) -> None:
    """Run SubBytes, and the key schedule's step on its first word, in one layer of 20 boxes."""
    word = key_state("word", 32)
    word.set(k[96:].ror(8))
    substitute("aes", concat(x, word).split(8))
    k[:32] ^= word
    k[:8] ^= round_constant


def chain_words(k: Bits) -> None:
    k.set(concat(*accumulate(k.split(32), Bits.__xor__)))


def encrypt(op: Operation) -> None:
    x, k = state("x", 128), key_state("k", 128)
    x.set(op.block)
    k.set(op.key)
    with primitive("aes"):
        for r in rounds(10):
            x ^= k
            sub_bytes(x, k, r.pick(CONSTANTS, 8))
            chain_words(k)
            x.set(x.take(SHIFT_ROWS, 8))
            with when(~r.last):
                x.set(mixed(x))
        x ^= k
    op.send(x)


def decrypt(op: Operation) -> None:
    x, k = state("x", 128), key_state("k", 128)
    # The way to the last round key uses the rounds' own S-box layer, with an idle state.
    x.set(0)
    k.set(op.key)
    for r in rounds(10):
        sub_bytes(x, k, r.pick(CONSTANTS, 8))
        chain_words(k)
    x.set(op.block)
    with primitive("aes_inverse"):
        for r in rounds(10):
            x ^= k
            with when(~r.among([0])):
                # InvMixColumns is MixColumns after a multiplication by 4y^2 + 5.
                x ^= doubled(doubled(x ^ rows_up(x, 2), POLYNOMIAL, 8), POLYNOMIAL, 8)
                x.set(mixed(x))
            x.set(without_affine_map(x.moved(SHIFT_ROWS, 8)))
            k[32:] ^= k[:96]
            sub_bytes(x, k, r.pick(reversed(CONSTANTS), 8))
            x.set(without_affine_map(x))
        x ^= k
    op.send(x)


CIPHERS = [block_cipher("aes-128", encrypt, decrypt, key_bytes=16, block_bytes=16)]
