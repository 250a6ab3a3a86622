"""The calls that a design's header says it refuses, each as a change to a right call."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from sharesmith._masked_c.emit.cipher.contract import works_in_place
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request

BAD_ARGUMENT, BAD_LENGTH, OVERLAP = -3, -4, -6
_LONGEST = (1 << 31) - 1


class Misuse(NamedTuple):
    """Sets a `field` of the call to `value`, counted from the field `base` if there is one.

    A pointer of 0 is NULL.
    """

    error: int
    field: str
    value: int = 0
    base: str = ""

    def __str__(self) -> str:
        if self.base:
            return f"{self.field} set to {self.base}" + f" + {self.value}" * bool(self.value)
        return f"{self.field} set to {'NULL' if self.error == BAD_ARGUMENT else self.value}"


class Omitted(IntEnum):
    """The argument that is NULL, where no word of a job stands for it. See data/cipher_driver.c."""

    NOTHING = 1
    CALL = 2
    RANDOM = 3
    WINDOW = 4


def of_operation(design: CipherDesign, request: Request, windowed: bool) -> Iterator[Misuse]:
    """`request` has at most one block of each input."""
    cipher, shares = design.cipher, range(design.shares)
    is_aead = cipher.family == "aead"
    checks_tag = is_aead and request.operation == "decrypt"
    outputs = ["out"] * bool(is_aead or cipher.output_bytes)
    outputs += ["tag"] * bool(cipher.tag_bytes and not checks_tag)
    written = [f"{name}[{k}]" for name in outputs for k in shares]
    read = [f"in[{k}]" for k in shares] + ["key"] * bool(cipher.key_bytes) + ["ad"] * is_aead
    needed = ["call", *["window"] * windowed, *["random"] * (design.shares > 1)]
    needed += ["nonce"] * bool(cipher.nonce_bytes) + ["expected_tag"] * checks_tag
    yield from (Misuse(BAD_ARGUMENT, field) for field in (*needed, *read, *written))

    block, lengths = cipher.block_bytes, list[int]()
    if cipher.output_bytes:
        lengths = sorted({block - 1, block + 1, 2 * block} - {0})
    elif not windowed:
        lengths = [-1]
    past_limit = [cipher.max_bytes + 1] * (0 < cipher.max_bytes < _LONGEST)
    yield from (Misuse(BAD_LENGTH, "bytes", size) for size in (*lengths, *past_limit))
    yield from (Misuse(BAD_LENGTH, "ad_bytes", n) for n in (-1 if is_aead else 1, *past_limit))

    in_place = windowed or works_in_place(design.program.operations[request.operation])
    for index, field in enumerate(written):
        for base in (*read, *written[:index]):
            if not (in_place and field.startswith("out") and base == field.replace("out", "in")):
                yield Misuse(OVERLAP, field, base=base)
            elif len(request.message) > 1:
                yield Misuse(OVERLAP, field, 1, base)


def of_nist_wrapper(design: CipherDesign) -> list[Misuse]:
    if design.cipher.family == "hash":
        return [Misuse(BAD_ARGUMENT, field) for field in ("in[0]", "tag[0]")]
    needed = ["in[0]", "out[0]", "ad", "key_bytes", *["nonce"] * bool(design.cipher.nonce_bytes)]
    overlaps = [Misuse(OVERLAP, "out[0]", base="ad")]
    return [Misuse(BAD_ARGUMENT, field) for field in needed] + overlaps


def of_try_share_key(design: CipherDesign) -> list[Misuse]:
    draws = design.shares > 1 and not design.key_plain
    return [Misuse(BAD_ARGUMENT, field) for field in ("key", "key_bytes", *["random"] * draws)]
