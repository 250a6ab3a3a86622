"""A request as the memory of one call of the C API, with random masks and alignments."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import reduce

from sharesmith._base.errors import InputError
from sharesmith._masked_c.cipher.contract import works_in_place
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response, check_request

_SOURCE_FAILED, _WRONG_SIZE = 1, 2


class Way(IntEnum):
    """Which function takes the request. The numbers are those of data/driver.c."""

    WHOLE = 0
    WINDOWED = 1
    CHANGING = 2
    """Windowed, and the last byte of the input changes once there has been output."""
    NIST = 3


class WrongCode(InputError):
    """The C has crashed, or has done harm beside its result. `harm` follows its name."""

    def __init__(self, design: CipherDesign, harm: str) -> None:
        advice = "Correct it, or run 'sharesmith gen' again."
        super().__init__(f"The C of {design.directory} {harm}. {advice}")
        self.harm = harm


class Job:
    """`words` and `memory` are the arguments of `drive`, in data/driver.c.

    Every other whole job is in place, where the cipher allows it. With a `failing_draw`, the random
    source is try_random, and fails at that call, from 1. A windowed job shares its own key.
    """

    def __init__(
        self,
        design: CipherDesign,
        request: Request,
        rng: random.Random,
        way: Way = Way.WHOLE,
        failing_draw: int = 0,
    ) -> None:
        cipher, is_nist = design.cipher, way is Way.NIST
        check_request(cipher, request)
        self._design, self._rng = design, rng
        self.memory = bytearray(1)
        self._key = request.key.ljust(max(1, -(-cipher.key_bytes // 4)) * 4, b"\0")
        self._key_bytes = cipher.key_bytes
        stale = way in (Way.WINDOWED, Way.CHANGING) and cipher.key_bytes
        key = rng.randbytes(len(self._key)) if stale else self._key
        key_shares = self._split(key, 1 if design.key_plain else design.shares)
        start = self._put(b"".join(key_shares), aligned=True)
        self._keys = range(start, start + len(key_shares) * len(key), len(key))
        public = [self._put(data) for data in (request.nonce, request.ad, request.tag)]
        self._size = cipher.output_bytes or len(request.message) * (cipher.family == "aead")
        self._tag_size = cipher.tag_bytes * (request.operation != "decrypt")
        self._joined: slice | None = None
        if is_nist and cipher.family == "aead":
            request = self._in_nist_format(request)
        shares = 1 if is_nist else design.shares
        inputs = [self._put(share) for share in self._split(request.message, shares)]
        in_place = way is Way.WHOLE and self._size <= len(request.message) and rng.random() < 0.5
        if in_place and works_in_place(design.program.operations[request.operation]):
            self._outputs = inputs
        else:
            self._outputs = [self._put(rng.randbytes(self._size)) for _ in inputs]
        self._tags = [self._put(rng.randbytes(self._tag_size)) for _ in inputs]
        unused = [0] * (design.shares - shares)
        self.words = [
            *(design.operations.index(request.operation), way, rng.getrandbits(32), failing_draw),
            *(len(request.ad), len(request.message), self._size, self._put(request.key), start),
            *(*public, *inputs, *unused, *self._outputs, *unused, *self._tags, *unused),
        ]

    def response(self, result: int, memory: bytes) -> Response:
        """Unmask what the call left, and refuse a call that harmed anything else."""
        expected = bytearray(self.memory)
        expected[0] = memory[0]

        def unmasked(starts: Sequence[int], size: int) -> bytes:
            for start in starts:
                expected[start : start + size] = memory[start : start + size]
            return reduce(_xor, (memory[start : start + size] for start in starts))

        output, tag = unmasked(self._outputs, self._size), unmasked(self._tags, self._tag_size)
        key = unmasked(self._keys, len(self._key))[: self._key_bytes]
        if key != self._key[: self._key_bytes] or expected != memory:
            raise WrongCode(self._design, "changed its key, or wrote outside its outputs")
        if memory[0] & _WRONG_SIZE:
            raise WrongCode(self._design, "gave its caller a wrong offset, length or context")
        if tag_at := self._joined:
            output, tag = output[: tag_at.start] + output[tag_at.stop :], output[tag_at]
        return Response(output, tag, result == 0)

    def has_output(self, memory: bytes) -> bool:
        """Whether the call has changed a byte of its output buffers."""
        spans = (slice(start, start + self._size) for start in self._outputs)
        return any(memory[span] != self.memory[span] for span in spans)

    @staticmethod
    def source_failed(memory: bytes) -> bool:
        """Whether the call got as far as the failing draw."""
        return bool(memory[0] & _SOURCE_FAILED)

    def _in_nist_format(self, request: Request) -> Request:
        """There, the tag stands within the ciphertext."""
        message, at = request.message, self._design.cipher.tag_offset(len(request.message))
        if request.operation == "decrypt":
            return replace(request, message=message[:at] + request.tag + message[at:])
        self._joined = slice(at, at + self._tag_size)
        self._size, self._tag_size = self._size + self._tag_size, 0
        return request

    def _split(self, data: bytes, shares: int) -> list[bytes]:
        masks = [self._rng.randbytes(len(data)) for _ in range(shares - 1)]
        return [reduce(_xor, masks, data), *masks]

    def _put(self, data: bytes, aligned: bool = False) -> int:
        self.memory += self._rng.randbytes(-len(self.memory) % 4)
        self.memory += self._rng.randbytes(0 if aligned else self._rng.choice((0, 0, 0, 1, 2, 3)))
        start = len(self.memory)
        self.memory += data + self._rng.randbytes(4 - (start + len(data)) % 4)
        return start


def _xor(first: bytes, second: bytes) -> bytes:
    return (int.from_bytes(first) ^ int.from_bytes(second)).to_bytes(len(first))
