"""SKINNY-128-384. Its rounds and tweakey schedule serve ForkSkinny too."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    block_cipher,
    concat,
    key_state,
    primitive,
    rounds,
    state,
    substitute,
)

ROUNDS = 56
TWEAKEY_ORDER = [9, 15, 8, 13, 10, 14, 12, 11, 0, 1, 2, 3, 4, 5, 6, 7]
SHIFT_ROWS = [4 * row + (column - row) % 4 for row in range(4) for column in range(4)]
SBOX_WIRING = [5, 3, 0, 4, 6, 7, 1, 2]


def sub_cells_in_steps(x: Bits) -> Bits:
    """Run the S-box as it is defined: four times two NORs. Return the view of its output."""
    changed, first, second = x[0::4], x[2::4], x[3::4]
    for _ in rounds(4):
        changed ^= first & second
        changed ^= ~(first ^ second)
        x.set(x.each(8, lambda cell: cell.take(SBOX_WIRING)))
    return x.each(8, lambda cell: cell.moved(SBOX_WIRING).take([0, 2, 1, 3, 4, 5, 6, 7]))


def lfsr2(cells: Bits) -> Bits:
    return cells.each(8, lambda cell: cell.rol(1)) ^ cells.each(8, lambda cell: cell[5].widened(8))


def lfsr3(cells: Bits) -> Bits:
    """It is the inverse of `lfsr2`."""
    taps = cells.each(8, lambda cell: cell[6].widened(8) << 7)
    return cells.each(8, lambda cell: cell.ror(1)) ^ taps


class Skinny:
    """The state, the tweakey, and the LFSR of the round constants, which ForkSkinny lengthens."""

    def __init__(self, *, fork: bool = False, compact: bool = False) -> None:
        self._compact = compact
        self.x = state("x", 128)
        self.tk1, self.tk2, self.tk3 = (key_state(f"tk{n}", 128) for n in (1, 2, 3))
        self.tweakey = concat(self.tk1, self.tk2, self.tk3)
        self._rc = key_state("rc", 7 if fork else 6)
        self._fixed = 2 << 64 | (2 << 16 if fork else 0)

    def load(self, tk1: Bits, tk2: Bits, tk3: Bits) -> None:
        self.tk1.set(tk1)
        self.tk2.set(tk2)
        self.tk3.set(tk3)
        self._rc.set(1)

    def next_tweakey(self) -> None:
        rc = self._rc
        tk1, tk2, tk3 = (tk.take(TWEAKEY_ORDER, 8) for tk in self.tweakey.split(128))
        self.tweakey.set(concat(tk1, lfsr2(tk2[:64]), tk2[64:], lfsr3(tk3[:64]), tk3[64:]))
        rc.set(concat(~(rc[-2:-1] ^ rc[-1:]), rc[:-1]))

    def previous_tweakey(self) -> None:
        rc, tk2, tk3 = self._rc, self.tk2, self.tk3
        before = concat(self.tk1, lfsr3(tk2[:64]), tk2[64:], lfsr2(tk3[:64]), tk3[64:])
        self.tweakey.set(before.each(128, lambda tk: tk.moved(TWEAKEY_ORDER, 8)))
        rc.set(concat(rc[1:], ~(rc[0] ^ rc[-1:])))

    def skip(self, count: int) -> None:
        """Move the tweakey alone by some rounds, back if the count is negative."""
        for _ in rounds(abs(count)):
            (self.next_tweakey if count > 0 else self.previous_tweakey)()

    def forward(self, count: int) -> None:
        for _ in rounds(count):
            a, b, c, d = (self._sub_cells() ^ self._round_key()).take(SHIFT_ROWS, 8).split(32)
            shared = a ^ c
            self.x.set(concat(shared ^ d, a, b ^ c, shared))
            self.next_tweakey()

    def backward(self, count: int) -> None:
        for _ in rounds(count):
            self.previous_tweakey()
            a, b, c, d = self.x.split(32)
            shared = b ^ d
            rows = concat(b, c ^ shared, shared, a ^ d)
            self.x.set(rows.moved(SHIFT_ROWS, 8) ^ self._round_key())
            substitute("skinny8_inv", self.x.split(8))

    def encipher(self) -> None:
        with primitive("skinny"):
            self.forward(ROUNDS)

    def decipher(self) -> None:
        self.skip(ROUNDS)
        with primitive("skinny_inverse"):
            self.backward(ROUNDS)

    def _sub_cells(self) -> Bits:
        if self._compact:
            return sub_cells_in_steps(self.x)
        substitute("skinny8", self.x.split(8))
        return self.x

    def _round_key(self) -> Bits:
        constants = concat(self._rc[:4].widened(32), self._rc[4:].widened(96)) ^ self._fixed
        return (self.tk1[:64] ^ self.tk2[:64] ^ self.tk3[:64]).widened(128) ^ constants


def crypt(op: Operation) -> None:
    cipher = Skinny()
    cipher.x.set(op.block)
    cipher.load(*op.key.split(128))
    (cipher.decipher if op.decrypting else cipher.encipher)()
    op.send(cipher.x)


CIPHERS = [block_cipher("skinny-128-384", crypt, crypt, key_bytes=48, block_bytes=16)]
