"""LOTUS-AEAD and LOCUS-AEAD, on TweGIFT-64. LOTUS takes its 64-bit blocks in pairs."""

from __future__ import annotations

from sharesmith._share_gen.cipher.idioms import doubled, xor_all
from sharesmith._share_gen.cipher.language import (
    Bits,
    aead,
    concat,
    constant,
    key_state,
    lookup,
    otherwise,
    primitive,
    rounds,
    state,
    when,
)
from sharesmith._share_gen.cipher.operation import Block, Operation
from sharesmith._share_gen.ciphers import gift

ROUNDS = gift.ROUNDS[64]
TWEAKED_ROUNDS = range(3, ROUNDS - 1, 4)


class Mode:
    """The tag needs only the sum of the two checksums, so `total` holds both."""

    def __init__(self) -> None:
        self.x, self.k, self.tweak = state("x", 64), key_state("k", 128), state("tweak", 4)
        self.delta, self.total = state("delta", 64), state("total", 64)

    def encipher(self, tweak: Bits | int) -> None:
        self.tweak.set(tweak)
        with primitive("twegift64"):
            for r in rounds(ROUNDS):
                gift.gift_round(self.x, self.k, r)
                self._add_tweak(r.among(TWEAKED_ROUNDS))
        # The key schedule only moves bits, so the running key needs no second register.
        gift.last_key(self.k, ROUNDS).set(self.k)

    def decipher(self, tweak: Bits | int) -> None:
        self.tweak.set(tweak)
        self.k.set(gift.last_key(self.k, ROUNDS))
        with primitive("twegift64_inverse"):
            for r in rounds(ROUNDS):
                self._add_tweak(r.among(ROUNDS - 1 - n for n in TWEAKED_ROUNDS))
                gift.inverse_round(self.x, self.k, r)

    def twice(self, tweak: Bits | int, *, inverse: bool = False) -> None:
        """Two calls, with the value between them added to the checksum."""
        call = self.decipher if inverse else self.encipher
        call(tweak)
        self.total ^= self.x
        call(tweak)

    def start(self, op: Operation) -> None:
        self.x.set(0)
        self.total.set(0)
        self.k.set(op.key)
        self.encipher(0)
        self.k ^= op.nonce
        self.encipher(1)
        self.delta.set(self.x)

    def next_block(self) -> None:
        self.k.set(doubled(self.k, 0x87))
        self.x.set(0)
        self.x ^= self.delta

    def absorb(self, padded: Bits, short: Bits) -> None:
        self.next_block()
        self.x ^= padded
        self.encipher(short.widened(4) ^ 2)
        self.total ^= self.x

    def finish(self, op: Operation) -> None:
        self.next_block()
        self.x ^= self.total
        self.encipher(6)
        op.authenticate(self.x ^ self.delta, scratch=self.x)

    def _add_tweak(self, due: Bits) -> None:
        check = self.tweak ^ xor_all(self.tweak).repeated(4)
        self.x[2::4] ^= concat(self.tweak, check).repeated(2) & due.repeated(16)


def locus(op: Operation) -> None:
    mode = Mode()
    x, delta, total = mode.x, mode.delta, mode.total
    mode.start(op)
    for block in op.ad():
        mode.absorb(block.padded, block.partial)
    for block in op.message():
        mode.next_block()
        with when(block.last):
            x[:4] ^= block.length
            mode.twice(5)
            x ^= block.data
            total ^= block.cut(x ^ delta) if op.decrypting else block.data
            op.send(x ^ delta)
        with otherwise():
            x ^= block.data
            mode.twice(4, inverse=op.decrypting)
            op.send(x ^ delta)
    mode.finish(op)


def lotus(op: Operation) -> None:
    mode = Mode()
    x, delta, total, left = mode.x, mode.delta, mode.total, state("left", 64)

    def longer_than(block: Block, size: int) -> Bits:
        return lookup((int(n > size) for n in range(17)), block.length, 1)

    mode.start(op)
    for block in op.ad():
        with when(longer_than(block, 8)):
            mode.absorb(block.padded[:64], constant(0, 1))
            mode.absorb(block.padded[64:], block.partial)
        with otherwise():
            mode.absorb(block.padded[:64], ~longer_than(block, 7))
    for block in op.message():
        right = block.data[64:]
        mode.next_block()
        left.set(block.data[:64])
        with when(~block.last):
            x ^= left
            mode.twice(5 if op.decrypting else 4)
            x ^= right
            op.send(x ^ delta)
            mode.twice(4 if op.decrypting else 5)
            x ^= left
            op.send(x ^ delta, piece=1)
        with otherwise():
            x[:5] ^= block.length
            mode.twice(12)
            x ^= left
            op.send(x ^ delta)
            with when(longer_than(block, 8)):
                if op.decrypting:
                    x.set(left ^ delta)
                mode.twice(13)
                x[:5] ^= block.length
                x ^= right
                total ^= (x ^ delta) & block.mask[64:] if op.decrypting else right
                op.send(x ^ delta, piece=1)
            with otherwise():
                total ^= (x ^ delta) & block.mask[:64] if op.decrypting else left
                op.send(x ^ delta, piece=1)
    mode.finish(op)


CIPHERS = [
    aead(
        name,
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=8,
        block_bytes=size,
        pieces=size // 8,
        padding=lambda length: b"\x01",
    )
    for name, crypt, size in [("lotus", lotus, 16), ("locus", locus, 8)]
]
