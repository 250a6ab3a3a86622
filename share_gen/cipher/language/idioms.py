"""Pieces that many ciphers have in common, written in the language itself."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from operator import xor

from sharesmith._base.errors import InputError, require_integer
from sharesmith._share_gen.cipher.language.bits import Bits, concat, constant
from sharesmith._share_gen.cipher.language.operation import Block, Operation


def xor_all(values: Iterable[Bits]) -> Bits:
    """Return the XOR of some values, as a balanced tree."""
    terms = list(values)
    if not terms:
        raise InputError("xor_all takes one or more values.")
    if len(terms) <= 2:
        return reduce(xor, terms)
    return xor_all(terms[: len(terms) // 2]) ^ xor_all(terms[len(terms) // 2 :])


def swap(first: Bits, second: Bits) -> None:
    """Exchange two views."""
    concat(first, second).set(concat(second, first))


def doubled(value: Bits, polynomial: int, width: int | None = None) -> Bits:
    """Multiply by x modulo x**width + polynomial: the whole value, or each word of `width` bits."""
    size = width or len(value)
    if polynomial % 2 == 0 or polynomial >> size:
        raise InputError(
            f"Give the field's polynomial without its top term: an odd number of up to {size} bits."
        )
    carries = value.each(size, lambda word: word[size - 1].repeated(size))
    taps = constant(polynomial ^ 1, size).repeated(len(value) // size)
    return value.each(size, lambda word: word.rol(1)) ^ (carries & taps)


def times(value: Bits, factor: int, polynomial: int) -> Bits:
    """Multiply by a small constant in the field of `doubled`."""
    require_integer("The factor", factor, 1, 1 << 64)
    powers = [value]
    while len(powers) < factor.bit_length():
        powers.append(doubled(powers[-1], polynomial))
    return xor_all(power for place, power in enumerate(powers) if factor >> place & 1)


def duplex(op: Operation, block: Block, rate: Bits) -> None:
    """Encrypt or decrypt a block with a sponge's rate, which absorbs the padded plaintext."""
    if op.decrypting:
        op.send(rate ^ block.data)
        rate.set((rate & ~block.mask) ^ block.padded)
    else:
        rate ^= block.padded
        op.send(rate)
