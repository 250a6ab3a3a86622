"""ACE: the permutation, ACE-AE-128 and ACE-H-256."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import duplex
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    constant,
    hash_function,
    permutation,
    primitive,
    rounds,
    state,
    when,
)

STEPS, BOX_ROUNDS = 16, 8
ONES = 0xFFFFFFFFFFFFFF00
SEQUENCE = [1] * 7
while len(SEQUENCE) < 24 * STEPS + 7:
    SEQUENCE.append(SEQUENCE[-7] ^ SEQUENCE[-6])


def sequence_bits(start: int, count: int) -> int:
    return sum(bit << place for place, bit in enumerate(SEQUENCE[start : start + count]))


def state_bytes() -> Bits:
    return state("x", 320).each(64, lambda word: word.reversed(8))


def permute() -> None:
    x = state("x", 320)
    a, b, c, d, e = x.split(64)
    low, high = concat(a[:32], c[:32], e[:32]), concat(a[32:], c[32:], e[32:])
    numbers = range(STEPS * BOX_ROUNDS)
    with primitive("ace"):
        for r in rounds(len(numbers)):
            # One Simeck round in each of the three boxes.
            rc = r.pick((sequence_bits(3 * n, 3) for n in numbers), 3)
            low ^= high.each(32, lambda half: half.rol(5)) & high
            added = rc.each(1, lambda bit: bit.widened(32) ^ 0xFFFFFFFE)
            mixed = low ^ high.each(32, lambda half: half.rol(1)) ^ added
            concat(low, high).set(concat(high, mixed))
            with when(r.among(numbers[BOX_ROUNDS - 1 :: BOX_ROUNDS])):
                window = r.pick((sequence_bits(n // BOX_ROUNDS * 24 + 21, 10) for n in numbers), 10)
                sc0, sc1, sc2 = (window[k : k + 8].widened(64) ^ ONES for k in range(3))
                x.set(concat(d ^ e ^ sc1, c, a, e ^ a ^ sc2, b ^ c ^ sc0))


def rate() -> Bits:
    return state_bytes().take([0, 4], 32)


def bare(op: Operation) -> None:
    state_bytes().set(op.block)
    permute()
    op.send(state_bytes())


def absorb_key(key: Bits) -> None:
    for half in key.split(64):
        rate().set(rate() ^ half)
        permute()


def crypt(op: Operation) -> None:
    x = state_bytes()
    x.set(concat(op.key[:64], op.nonce[:64], op.key[64:], constant(0, 64), op.nonce[64:]))
    permute()
    absorb_key(op.key)
    with when(~op.empty_ad):
        for block in op.ad("padded"):
            rate().set(rate() ^ block.padded)
            x[312:] ^= 1
            permute()
    for block in op.message("padded"):
        duplex(op, block, rate())
        x[312:] ^= 2
        permute()
    absorb_key(op.key)
    op.authenticate(x.take([0, 2], 64))


def digest(op: Operation) -> None:
    state("x", 320).set(0x8040400000000000 << 64)
    permute()
    for block in op.message("padded"):
        rate().set(rate() ^ block.padded)
        permute()
    for r in rounds(4):
        op.send_tag(rate())
        with when(~r.last):
            permute()


CIPHERS = [
    permutation("ace-permutation", bare, block_bytes=40),
    aead(
        "ace-ae-128",
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=8,
        padding=lambda length: b"\x80",
    ),
    hash_function(
        "ace-h-256", digest, digest_bytes=32, block_bytes=8, padding=lambda length: b"\x80"
    ),
]
