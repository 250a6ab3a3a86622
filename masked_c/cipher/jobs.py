"""A request as the memory of one call of the C API, with random masks and alignments."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import reduce

from sharesmith._base.errors import InputError
from sharesmith._masked_c.cipher.contract import works_in_place
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response, check_request


class Job:
    """`words` and `memory` are the arguments of `drive`, in data/driver.c.

    Every other job is in place, where the cipher allows it.
    """

    def __init__(self, design: CipherDesign, request: Request, rng: random.Random) -> None:
        cipher = design.cipher
        check_request(cipher, request)
        self._design, self._rng = design, rng
        self.memory = bytearray()
        self._key = request.key.ljust(max(1, -(-cipher.key_bytes // 4)) * 4, b"\0")
        key_shares = self._split(self._key, 1 if design.key_plain else design.shares)
        start = self._put(b"".join(key_shares), aligned=True)
        self._keys = range(start, start + len(key_shares) * len(self._key), len(self._key))
        public = [self._put(data) for data in (request.nonce, request.ad, request.tag)]
        inputs = [self._put(share) for share in self._split(request.message, design.shares)]
        self._size = cipher.output_bytes or len(request.message) * (cipher.family == "aead")
        self._tag_size = cipher.tag_bytes * (request.operation != "decrypt")
        in_place = self._size <= len(request.message) and rng.random() < 0.5
        if in_place and works_in_place(design.program.operations[request.operation]):
            self._outputs = inputs
        else:
            self._outputs = [self._put(rng.randbytes(self._size)) for _ in inputs]
        self._tags = [self._put(rng.randbytes(self._tag_size)) for _ in inputs]
        self.words = [
            *(design.operations.index(request.operation), rng.getrandbits(32)),
            *(len(request.ad), len(request.message), start),
            *(*public, *inputs, *self._outputs, *self._tags),
        ]

    def response(self, result: int, memory: bytes) -> Response:
        """Unmask what the call left, and refuse a call that harmed anything else."""
        expected = bytearray(self.memory)

        def unmasked(starts: Sequence[int], size: int) -> bytes:
            for start in starts:
                expected[start : start + size] = memory[start : start + size]
            return reduce(_xor, (memory[start : start + size] for start in starts))

        output, tag = unmasked(self._outputs, self._size), unmasked(self._tags, self._tag_size)
        if unmasked(self._keys, len(self._key)) != self._key or expected != memory:
            raise InputError(
                f"The C of {self._design.directory} changed its key, or wrote outside its outputs. "
                "Correct it, or run 'sharesmith gen' again."
            )
        return Response(output, tag, result == 0)

    def _split(self, data: bytes, shares: int) -> list[bytes]:
        masks = [self._rng.randbytes(len(data)) for _ in range(shares - 1)]
        return [reduce(_xor, masks, data), *masks]

    def _put(self, data: bytes, aligned: bool = False) -> int:
        self.memory += self._rng.randbytes(0 if aligned else self._rng.choice((0, 0, 0, 1, 2, 3)))
        start = len(self.memory)
        self.memory += data + self._rng.randbytes(4 - (start + len(data)) % 4)
        return start


def _xor(first: bytes, second: bytes) -> bytes:
    return (int.from_bytes(first) ^ int.from_bytes(second)).to_bytes(len(first))
