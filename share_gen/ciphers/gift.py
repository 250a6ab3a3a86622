"""GIFT-64 and GIFT-128."""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    Round,
    block_cipher,
    concat,
    key_state,
    primitive,
    rounds,
    state,
    substitute,
)

ROUNDS = {64: 28, 128: 40}


def round_constants(count: int) -> list[int]:
    constants = [1]
    while len(constants) < count:
        last = constants[-1]
        constants.append(last << 1 & 0x3F | (last >> 5 ^ last >> 4 ^ 1) & 1)
    return constants


def permuted(x: Bits) -> Bits:
    """Return the view whose bit i is where PermBits sends bit i."""
    quarter = len(x) // 4
    return x.take(
        4 * (i // 16) + quarter * ((3 * (i % 16 // 4) + i % 4) % 4) + i % 4 for i in range(len(x))
    )


def sliced_bytes(x: Bits) -> Bits:
    """Return a state as the bytes of GIFT-COFB and SUNDAE-GIFT: big-endian word j has bits j."""
    return concat(*(x[j::4].reversed(8) for j in range(4)))


def add_round_key(x: Bits, k: Bits, constant: Bits) -> None:
    if len(x) == 64:
        concat(x[0::4], x[1::4]).set(concat(x[0::4], x[1::4]) ^ k[:32])
    else:
        concat(x[1::4], x[2::4]).set(concat(x[1::4], x[2::4]) ^ concat(k[:32], k[64:96]))
    x[3:24:4] ^= constant
    x[-1] ^= 1


def updated(k: Bits) -> Bits:
    return concat(k[32:], k[:16].ror(12), k[16:32].ror(2))


def gift_round(x: Bits, k: Bits, r: Round) -> None:
    substitute("gift", x.split(4))
    permuted(x).set(x)
    add_round_key(x, k, r.pick(round_constants(r.count), 6))
    k.set(updated(k))


def encipher(x: Bits, key: Bits) -> None:
    """Encrypt the view `x` in place. Both it and the key are numbers: nibble 0 is the lowest."""
    k = key_state("k", 128)
    k.set(key)
    with primitive(f"gift{len(x)}"):
        for r in rounds(ROUNDS[len(x)]):
            gift_round(x, k, r)


def last_key(key: Bits, count: int) -> Bits:
    for _ in range(count):
        key = updated(key)
    return key


def inverse_round(x: Bits, k: Bits, r: Round) -> None:
    updated(k).set(k)
    add_round_key(x, k, r.pick(reversed(round_constants(r.count)), 6))
    x.set(permuted(x))
    substitute("gift_inv", x.split(4))


def decipher(x: Bits, key: Bits) -> None:
    k = key_state("k", 128)
    k.set(last_key(key, ROUNDS[len(x)]))
    with primitive(f"gift{len(x)}_inverse"):
        for r in rounds(ROUNDS[len(x)]):
            inverse_round(x, k, r)


def crypt(width: int, op: Operation) -> None:
    x = state("x", width)
    x.set(op.block.reversed(8))
    (decipher if op.decrypting else encipher)(x, op.key.reversed(8))
    op.send(x.reversed(8))


CIPHERS = [
    block_cipher(f"gift-{n}", *[partial(crypt, n)] * 2, key_bytes=16, block_bytes=n // 8)
    for n in ROUNDS
]
