"""LOTUS-AEAD and LOCUS-AEAD, on TweGIFT-64. LOTUS takes its 64-bit blocks in pairs."""

from __future__ import annotations

from collections.abc import Callable

from sharesmith._share_gen.cipher.language.idioms import doubled, xor_all
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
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
from sharesmith._share_gen.ciphers import gift

ROUNDS = gift.ROUNDS[64]
POLYNOMIAL = 0x87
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
        self.k.set(doubled(self.k, POLYNOMIAL))
        self.x.set(0)
        self.x ^= self.delta

    def absorb(self, padded: Bits, short: Bits) -> None:
        self.next_block()
        self.x ^= padded
        self.encipher(short.widened(4) ^ 2)
        self.total ^= self.x

    def load_checksum(self) -> None:
        self.next_block()
        self.x ^= self.total

    def finish(self, op: Operation, take: Callable[[Block], None]) -> None:
        """Run the message and make the tag. After the last block, `take` loads the checksum."""
        with when(op.empty_message):
            self.load_checksum()
        with otherwise():
            for block in op.message("nonempty"):
                self.next_block()
                take(block)
        self.encipher(6)
        op.authenticate(self.x ^ self.delta, scratch=self.x)

    def add_last_bytes(self, op: Operation, data: Bits, mask: Bits) -> None:
        """Load the checksum, with the plaintext of the piece that has just been sent."""
        if op.decrypting:
            self.total ^= (self.x ^ self.delta) & mask
        self.load_checksum()
        if not op.decrypting:
            self.x ^= data

    def _add_tweak(self, due: Bits) -> None:
        check = self.tweak ^ xor_all(self.tweak).repeated(4)
        self.x[2::4] ^= concat(self.tweak, check).repeated(2) & due.repeated(16)


def locus(op: Operation) -> None:
    mode = Mode()

    def take(block: Block) -> None:
        x = mode.x
        with when(block.last):
            x[:4] ^= block.length
            mode.twice(5)
            x ^= block.data
            op.send(x ^ mode.delta)
            mode.add_last_bytes(op, block.data, block.mask)
        with otherwise():
            x ^= block.data
            mode.twice(4, inverse=op.decrypting)
            op.send(x ^ mode.delta)

    mode.start(op)
    for block in op.ad():
        mode.absorb(block.padded, block.partial)
    mode.finish(op, take)


def longer_than(block: Block, size: int) -> Bits:
    return lookup((int(n > size) for n in range(17)), block.length, 1)


def lotus(op: Operation) -> None:
    mode = Mode()

    def take(block: Block) -> None:
        x, delta, kept = mode.x, mode.delta, state("kept", 64)
        left, right = block.data.split(64)
        kept.set(left)
        x[:5] ^= block.length & block.last.repeated(5)
        with when(~block.last):
            x ^= left
            mode.twice(5 if op.decrypting else 4)
            x ^= right
            op.send(x ^ delta)
            mode.twice(4 if op.decrypting else 5)
            x ^= kept
            op.send(x ^ delta, piece=1)
        with otherwise():
            mode.twice(12)
            x ^= kept
            op.send(x ^ delta)
            with when(longer_than(block, 8)):
                if op.decrypting:
                    x.set(kept ^ delta)
                mode.twice(13)
                if not op.decrypting:
                    mode.total ^= x
                x[:5] ^= block.length
                x ^= right
                op.send(x ^ delta, piece=1)
                if op.decrypting:
                    mode.add_last_bytes(op, right, block.mask[64:])
                else:
                    # The cipher's output is now in both x and the checksum, so it cancels.
                    mode.k.set(doubled(mode.k, POLYNOMIAL))
                    x[:5] ^= block.length & block.last.repeated(5)
                    x ^= delta
                    x ^= mode.total
            with otherwise():
                op.send(x ^ delta, piece=1)
                mode.add_last_bytes(op, left, block.mask[:64])

    mode.start(op)
    for block in op.ad():
        with when(longer_than(block, 8)):
            mode.absorb(block.padded[:64], constant(0, 1))
            mode.absorb(block.padded[64:], block.partial)
        with otherwise():
            mode.absorb(block.padded[:64], ~longer_than(block, 7))
    mode.finish(op, take)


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
