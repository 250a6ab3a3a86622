"""Saturnin-CTR-Cascade. The state is sixteen 16-bit registers, in four groups of four."""

from __future__ import annotations

from functools import partial

from sharesmith._share_gen.cipher.language.idioms import times
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.language.statements import (
    Bits,
    aead,
    columns,
    concat,
    constant,
    pause,
    primitive,
    rounds,
    state,
    substitute,
    when,
)

SUPER_ROUNDS = 10
COUNTER, AD, MESSAGE = 1, 2, 4
"""The domains. The cascade's are one more for the last block."""


def sub_cells(x: Bits) -> None:
    """Sigma 1, in the odd groups, is sigma 0 with its outputs in another order."""
    a, b, c, d = x.split(64)
    substitute("saturnin0", (cell for group in (a, b, c, d) for cell in columns(*group.split(16))))
    x.set(concat(a, b.take([2, 0, 3, 1], 16), c, d.take([2, 0, 3, 1], 16)))


def alpha(group: Bits) -> Bits:
    return concat(group[16:], group[:16] ^ group[16:32])


def mixed(x: Bits) -> Bits:
    a, b, c, d = x.split(64)
    a, c = a ^ b, c ^ d
    b, d = alpha(b) ^ c, alpha(d) ^ a
    a, c = alpha(alpha(a)) ^ b, alpha(alpha(c)) ^ d
    return concat(a, b ^ c, c, d ^ a)


def shifted(x: Bits, width: int) -> Bits:
    """Shift the rows within slices (width 4) or within sheets (width 16)."""
    groups = enumerate(x.split(64))
    return concat(
        *(group.each(width, partial(Bits.rol, places=n * width // 4)) for n, group in groups)
    )


def encipher(name: str, x: Bits, key: Bits, domain: Bits | int) -> None:
    rc0, rc1 = state("rc0", 16), state("rc1", 16)
    concat(rc0, rc1).set((constant(0xFE00 | SUPER_ROUNDS << 4, 16) ^ domain).repeated(2))
    count = 2 * SUPER_ROUNDS
    with primitive(name):
        x ^= key
        for r in rounds(count):
            in_slices, in_sheets = r.among(range(1, count, 4)), r.among(range(3, count, 4))
            sub_cells(x)
            with when(in_slices):
                x.set(shifted(x, 4))
            with when(in_sheets):
                x.set(shifted(x, 16))
            x.set(mixed(x))
            with when(in_slices):
                shifted(x, 4).set(x)
                x ^= key.each(16, lambda register: register.ror(5))
            with when(in_sheets):
                shifted(x, 16).set(x)
                x ^= key
            with when(r.among(range(1, count, 2))):
                concat(rc0, rc1).set(concat(times(rc0, 1 << 16, 0x2D), times(rc1, 1 << 16, 0x53)))
                x ^= concat(rc0.widened(128), rc1.widened(128))


def crypt(op: Operation) -> None:
    x, chain, fed = state("x", 256), state("chain", 256), state("fed", 256)
    counter = state("counter", 64)

    def call(name: str, key: Bits, domain: Bits | int) -> None:
        encipher(name, x, key, domain)
        # Without both pauses, a cycle that hangs on the block's length has too many cases to prove.
        if op.paper:
            pause()

    def cascade(value: Bits, domain: Bits | int) -> None:
        fed.set(value)
        x.set(fed)
        call("saturnin_cascade", chain, domain)
        chain.set(x ^ fed)

    def counter_block() -> Bits:
        return concat(op.nonce, constant(0x80, 64), counter.reversed(8))

    chain.set(op.key)
    counter.set(0)
    cascade(counter_block(), AD)
    for block in op.ad("padded"):
        cascade(block.padded, block.last.widened(16) ^ AD)
    for block in op.message("padded"):
        with when(~block.length.equals(0)):
            counter.set(counter + 1)
            if op.paper:
                pause()
            x.set(counter_block())
            call("saturnin", op.key, COUNTER)
            x ^= block.padded
            op.send(x)
        cascade(block.padded if op.decrypting else block.pad(x), block.last.widened(16) ^ MESSAGE)
    op.authenticate(chain)


CIPHERS = [
    aead(
        "saturnin-ctr-cascade",
        crypt,
        key_bytes=32,
        nonce_bytes=16,
        tag_bytes=32,
        block_bytes=32,
        padding=lambda length: b"\x80",
        needs_shared_key="its cascade feeds the cipher's outputs back as keys",
    )
]
