"""PAEF on ForkSkinny-128-288.

The last message block gives a whole block, here the tag, and one that is cut to its length.
"""

from __future__ import annotations

from sharesmith._share_gen.cipher.idioms import swap
from sharesmith._share_gen.cipher.language import (
    Bits,
    aead,
    concat,
    constant,
    otherwise,
    primitive,
    state,
    when,
)
from sharesmith._share_gen.cipher.operation import Block, Operation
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


def crypt(op: Operation) -> None:
    cipher, counter = skinny.Skinny(fork=True), state("counter", 53)
    x, right, total = cipher.x, state("right", 128), state("total", 128)

    def start(block: Block, is_message: int) -> None:
        counter.set(counter + 1)
        flags = concat(block.last, block.partial, constant(0, 1))
        tweak = concat(op.nonce, concat(counter, flags).reversed(8)).widened(256)
        cipher.load(op.key, *tweak.split(128))
        cipher.tk2[111] ^= is_message
        x.set(0)
        x.set(x ^ block.padded)

    total.set(op.tag if op.decrypting else 0)
    counter.set(0)
    with when(~op.empty_ad | op.empty_message):
        for block in op.ad("nonempty"):
            start(block, 0)
            with primitive("forkskinny_right"):
                cipher.forward(BEFORE + AFTER)
            total ^= x
    counter.set(0)
    for block in op.message():
        start(block, 1)
        if op.decrypting:
            with when(block.last):
                x.set(total)
            unfork(cipher, right)
            op.send(x)
            total ^= right
            with when(block.last):
                # The right output must match where the block has bytes, and the padding elsewhere.
                total.set(block.cut(right ^ x) ^ x ^ block.padded)
        else:
            fork(cipher, right)
            with when(~block.last):
                op.send(x)
                total ^= right
            with otherwise():
                op.send(right)
                total ^= x
    (op.accept_if_zero if op.decrypting else op.send_tag)(total)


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
    )
]
