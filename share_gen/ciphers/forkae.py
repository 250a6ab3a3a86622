"""PAEF on ForkSkinny-128-288.

The last message block gives a whole block, here the tag, and one that is cut to its length.
"""

from __future__ import annotations

from collections.abc import Iterator

from sharesmith._share_gen.cipher.language.idioms import swap
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    concat,
    constant,
    otherwise,
    primitive,
    state,
    when,
)
from sharesmith._share_gen.ciphers import skinny

BEFORE, AFTER = 25, 31
BRANCH_CONSTANT = constant(bytes.fromhex("0102040810204182050a142851a24488"))


def fork(cipher: skinny.Skinny, right: Bits) -> None:
    """Leave the left output in the cipher's state, and the right one in `right`."""
    right.set(0)
    with primitive("forkskinny"):
        cipher.forward(BEFORE)
        right ^= cipher.x
        cipher.forward(AFTER)
        swap(cipher.x, right)
        cipher.x ^= BRANCH_CONSTANT
        cipher.forward(AFTER)


def unfork(cipher: skinny.Skinny, right: Bits) -> None:
    """From the left output, leave the input in the cipher's state, and the right output."""
    right.set(0)
    cipher.skip(BEFORE + 2 * AFTER)
    with primitive("forkskinny_inverse"):
        cipher.backward(AFTER)
        cipher.x ^= BRANCH_CONSTANT
        cipher.skip(-AFTER)
        right ^= cipher.x
        cipher.backward(BEFORE)
        swap(cipher.x, right)
        cipher.skip(BEFORE)
        cipher.forward(AFTER)
        swap(cipher.x, right)


class Paef:
    def __init__(self, op: Operation) -> None:
        self.op, self.cipher = op, skinny.Skinny(fork=True, compact=op.compact)
        self.x, self.right, self.total = self.cipher.x, state("right", 128), state("total", 128)
        self.counter = state("counter", 53)

    def blocks(self, stream: Iterator[Block], is_message: int) -> Iterator[Block]:
        """Load each block with its tweakey."""
        op, counter = self.op, self.counter
        counter.set(0)
        for block in stream:
            counter.set(counter + 1)
            flags = concat(block.last, block.partial, constant(0, 1))
            tweak = concat(op.nonce, concat(counter, flags).reversed(8)).widened(256)
            self.cipher.load(op.key, *tweak.split(128))
            self.cipher.tk2[111] ^= is_message
            self.x.set(block.padded)
            yield block

    def absorb(self) -> None:
        for _ in self.blocks(self.op.ad("nonempty"), 0):
            with primitive("forkskinny_right"):
                self.cipher.forward(BEFORE + AFTER)
            self.total ^= self.x

    def encrypt(self, block: Block) -> None:
        fork(self.cipher, self.right)
        with when(block.last):
            swap(self.x, self.right)
        self.op.send(self.x)
        self.total ^= self.right

    def encrypt_in_parts(self, block: Block) -> None:
        """Use each output as it appears, which saves the multiplexers that keep both."""
        with primitive("forkskinny_stem"):
            self.cipher.forward(BEFORE)
        self.right.set(self.x)
        for is_left in (0, 1):
            if is_left:
                self.x.set(self.right ^ BRANCH_CONSTANT)
            with primitive("forkskinny_branch"):
                self.cipher.forward(AFTER)
            with when(block.last ^ is_left):
                self.op.send(self.x)
            with otherwise():
                self.total ^= self.x

    def decrypt(self, block: Block) -> None:
        x, right, total = self.x, self.right, self.total
        with when(block.last):
            x.set(total)
        unfork(self.cipher, right)
        self.op.send(x)
        total ^= right
        with when(block.last):
            # The right output must match where the block has bytes, and the padding elsewhere.
            total.set(block.cut(right ^ x) ^ x ^ block.padded)


def crypt(op: Operation) -> None:
    mode = Paef(op)
    encrypt = mode.encrypt_in_parts if op.paper else mode.encrypt
    mode.total.set(op.tag if op.decrypting else 0)
    with when(op.empty_message):
        mode.absorb()
    with otherwise():
        with when(~op.empty_ad):
            mode.absorb()
        for block in mode.blocks(op.message("nonempty"), 1):
            (mode.decrypt if op.decrypting else encrypt)(block)
    (op.accept_if_zero if op.decrypting else op.send_tag)(mode.total)


CIPHERS = [
    aead(
        "paef-forkskinny-128-288",
        crypt,
        key_bytes=16,
        nonce_bytes=13,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
        tag_position="before_last_block",
        max_bytes=2**57 - 16,
    )
]
