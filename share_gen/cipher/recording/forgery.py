"""Tries an AEAD's model on sealed messages with one bit changed. This is a sample, and no proof."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from sharesmith._share_gen.cipher.model import Model, RecallingModel, Request
from sharesmith._share_gen.cipher.program import Blocks, Program

_RETRIES = 12
_SUBJECTS = {"tag": "tag", "message": "ciphertext", "ad": "associated data"}


def find_forgery(program: Program) -> str | None:
    """Describe a change that the decryption accepts, if one is found."""
    cipher = program.cipher
    if cipher.family != "aead":
        return None
    model, rng, size = RecallingModel(program), Random(2), cipher.block_bytes
    takes_ad = any(isinstance(s, Blocks) and s.stream == "ad" for s in program.statements())
    shapes = [(0, 0), (size, size), (1, 2 * size + 1), (2 * size + 1, size - 1)]
    for ad, message in shapes:
        shape = ad * takes_ad, message
        sealed = _sealed(model, rng, *shape)
        for field, bit in _changes(sealed, size):
            if not _accepts(model, sealed, field, bit):
                continue
            again = (
                _accepts(model, _sealed(model, rng, *shape), field, bit) for _ in range(_RETRIES)
            )
            # A short tag can match by chance, and that of a weak toy often does.
            if any(again) if field == "tag" else all(again):
                return _described(program, sealed, field, bit)
    return None


def _sealed(model: Model, rng: Random, ad: int, message: int) -> Request:
    cipher = model.program.cipher
    sizes = (message, cipher.key_bytes, cipher.nonce_bytes, ad)
    request = Request("encrypt", *map(rng.randbytes, sizes))
    return request.decrypting(model.run(request))


def _changes(sealed: Request, size: int) -> Iterator[tuple[str, int]]:
    """With one whole block, each byte, and each bit of the tag and of a stream's last byte.

    Otherwise the first byte of each block, and the last of all.
    """
    is_thorough = len(sealed.message) == size
    for field in _SUBJECTS:
        length = len(getattr(sealed, field))
        for byte in range(length):
            if is_thorough and (field == "tag" or byte == length - 1):
                yield from ((field, 8 * byte + bit) for bit in range(8))
            elif is_thorough or byte % size == 0 or byte == length - 1:
                yield field, 8 * byte + byte % 8


def _accepts(model: Model, sealed: Request, field: str, bit: int) -> bool:
    data = bytearray(getattr(sealed, field))
    data[bit // 8] ^= 1 << bit % 8
    changed: dict[str, Any] = {field: bytes(data)}
    return model.run(replace(sealed, **changed)).accepted


def _described(program: Program, sealed: Request, field: str, bit: int) -> str:
    fix = "Compare the whole tag" if field == "tag" else "Let every bit of it reach the tag"
    return (
        f"The decryption of {program.cipher.name} accepts a forgery: it ignores a change to bit "
        f"{bit % 8} of byte {bit // 8} of the {_SUBJECTS[field]}, with {len(sealed.message)} bytes "
        f"of ciphertext and {len(sealed.ad)} of associated data. {fix}."
    )
