"""Pyjamask-128-AEAD: OCB on Pyjamask-128. Blocks are big-endian numbers, so row 0 is on top."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import doubled, times, xor_all
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    Round,
    aead,
    columns,
    concat,
    constant,
    key_state,
    lookup,
    otherwise,
    pause,
    primitive,
    repeat_while,
    rounds,
    state,
    substitute,
    when,
)

ROUNDS = 14
POLYNOMIAL = 0x87
MIX = [0x48A54813, 0x692CF280, 0x63417021, 0xA3861085]
UNMIX = [0x3354B117, 0x9054D8C0, 0x108FF2A0, 0x2037A121]
KEY_MIX, KEY_UNMIX = 0xB881B9CA, 0x88300A75
KEY_TURNS = [18, 15, 8]
KEY_CONSTANT = 0x00000080_00006A00_003F0000_24000000


def circulant(row: Bits, matrix: int) -> Bits:
    return xor_all(row.ror(places) for places in range(32) if matrix >> 31 - places & 1)


def mix_columns(k: Bits) -> Bits:
    return k ^ xor_all(k.split(32)).repeated(4)


def next_key(k: Bits, r: Round) -> None:
    *rows, top = mix_columns(k).split(32)
    k.set(concat(*map(Bits.ror, rows, KEY_TURNS), circulant(top, KEY_MIX)) ^ KEY_CONSTANT)
    k[96:100] ^= r.pick(range(ROUNDS), 4)


def previous_key(k: Bits, r: Round) -> None:
    k[96:100] ^= r.pick(reversed(range(ROUNDS)), 4)
    *rows, top = (k ^ KEY_CONSTANT).split(32)
    k.set(mix_columns(concat(*map(Bits.rol, rows, KEY_TURNS), circulant(top, KEY_UNMIX))))


def encipher(x: Bits, key: Bits) -> None:
    k = key_state("k", 128)
    k.set(key)
    with primitive("pyjamask"):
        x ^= k
        for r in rounds(ROUNDS):
            substitute("pyjamask4", columns(*x.split(32)))
            x.set(concat(*map(circulant, x.split(32), MIX)))
            next_key(k, r)
            x ^= k


def decipher(x: Bits, key: Bits) -> None:
    k = key_state("k", 128)
    k.set(key)
    for r in rounds(ROUNDS):
        next_key(k, r)
    with primitive("pyjamask_inverse"):
        for r in rounds(ROUNDS):
            x ^= k
            previous_key(k, r)
            x.set(concat(*map(circulant, x.split(32), UNMIX)))
            substitute("pyjamask4_inv", columns(*x.split(32)))
        x ^= k


def first_offset(x: Bits, key: Bits, nonce: Bits, at_once: bool) -> None:
    x.set(concat(constant(0, 6), nonce[6:], constant(1, 32)))
    encipher(x, key)
    # OCB's Stretch follows s[i + 128] = s[i] ^ s[i + 8], so a window on it can slide in place.
    for power, bit in enumerate(nonce[:6]):
        places = 1 << power
        # All six shifts in one cycle make a long path, and 64 cases for the proof.
        if power % 2 == 0 and not at_once:
            pause()
        with when(bit):
            x.set(concat(x[-places:] ^ x[-places - 8 : -8], x[:-places]))


def next_offset(x: Bits, offset: Bits, l_star: Bits, index: Bits, block: Block) -> None:
    """Add L_* for a partial block, else L_ntz(index). Leave a copy of the new offset in x."""
    zeros = state("zeros", 6)
    x.set(l_star)
    with when(~block.partial):
        index.set(index + 1)
        zeros.set(0)
        x.set(times(x, 4, POLYNOMIAL))
        places = [1 << place for place in range(len(index))]
        for _ in repeat_while(lambda: (index & lookup(places, zeros, len(index))).equals(0)):
            x.set(doubled(x, POLYNOMIAL))
            zeros.set(zeros + 1)
    offset ^= x
    x.set(offset)


def crypt(op: Operation) -> None:
    x, l_star, offset = state("x", 128), state("l_star", 128), state("offset", 128)
    auth, checksum, index = state("auth", 128), state("checksum", 128), state("index", 64)
    key = op.key.reversed(8)
    for register in (x, offset, auth, checksum):
        register.set(0)
    encipher(x, key)
    l_star.set(x)
    index.set(0)
    for block in op.ad():
        next_offset(x, offset, l_star, index, block)
        x ^= block.padded.reversed(8)
        encipher(x, key)
        auth ^= x
    first_offset(x, key, op.nonce.reversed(8), at_once=op.paper)
    offset.set(x)
    index.set(0)
    for block in op.message():
        next_offset(x, offset, l_star, index, block)
        if not op.decrypting:
            checksum ^= block.padded.reversed(8)
        with when(block.partial):
            encipher(x, key)
            output = x.reversed(8) ^ block.padded
            op.send(output)
            if op.decrypting:
                checksum ^= block.pad(output).reversed(8)
        with otherwise():
            x ^= block.padded.reversed(8)
            (decipher if op.decrypting else encipher)(x, key)
            op.send((x ^ offset).reversed(8))
            if op.decrypting:
                checksum ^= x ^ offset
    x.set(l_star)
    x.set(doubled(x, POLYNOMIAL))
    offset ^= x
    x.set(offset)
    x ^= checksum
    encipher(x, key)
    auth ^= x
    op.authenticate(auth.reversed(8))


CIPHERS = [
    aead(
        "pyjamask-128",
        crypt,
        key_bytes=16,
        nonce_bytes=12,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
    )
]
