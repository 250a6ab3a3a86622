"""GIFT-COFB."""

from __future__ import annotations

from sharesmith._share_gen.cipher.language.idioms import times
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import Bits, aead, concat, state, when
from sharesmith._share_gen.ciphers import gift

POLYNOMIAL = 0x1B


def feedback(y: Bits) -> Bits:
    return concat(y[64:], y[:64].reversed(8).rol(1).reversed(8))


def crypt(op: Operation) -> None:
    x, mask = state("x", 128), state("mask", 64)
    y = gift.sliced_bytes(x)

    def mask_and_encipher() -> None:
        y[:64] ^= mask.reversed(8)
        gift.encipher(x, op.key.reversed(8))

    y.set(op.nonce)
    gift.encipher(x, op.key.reversed(8))
    mask.set(y[:64].reversed(8))
    for block in op.ad("nonempty"):
        step_mask(mask, block, (2, 3, 5))
        with when(block.last & op.empty_message):
            mask.set(times(mask, 5, POLYNOMIAL))
        y.set(feedback(y))
        y ^= block.padded
        mask_and_encipher()
    for block in op.message():
        step_mask(mask, block, (2, 3, 5))
        op.send(y ^ block.padded)
        y.set(feedback(y) ^ block.cut(y) if op.decrypting else feedback(y))
        y ^= block.padded
        mask_and_encipher()
    op.authenticate(y)


def step_mask(mask: Bits, block: Block, factors: tuple[int, int, int]) -> None:
    """Multiply by the factor for an inner block, a whole last block, or a partial one."""
    cases = (~block.last, block.last & ~block.partial, block.partial)
    for case, factor in zip(cases, factors, strict=True):
        with when(case):
            mask.set(times(mask, factor, POLYNOMIAL))


CIPHERS = [
    aead(
        "gift-cofb",
        crypt,
        key_bytes=16,
        nonce_bytes=16,
        tag_bytes=16,
        block_bytes=16,
        padding=lambda length: b"\x80",
    )
]
