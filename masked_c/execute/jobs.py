"""A request as the memory of one call of the C API, with random masks and alignments."""

from __future__ import annotations

import random
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import reduce

from sharesmith._base.errors import InputError
from sharesmith._masked_c.emit.cipher.contract import works_in_place
from sharesmith._masked_c.execute.misuse import Misuse, Omitted
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response, check_request

_SOURCE_FAILED, _WRONG_SIZE = 1, 2
_WORD = 0xFFFF_FFFF


class EntryPoint(IntEnum):
    """Which function takes the request. The numbers are those of data/cipher_driver.c."""

    WHOLE = 0
    WINDOWED = 1
    CHANGING = 2
    """Windowed, and the last byte of the input changes once there has been output."""
    NIST = 3
    SHARE_KEY = 4
    TRY_SHARE_KEY = 5
    WIPE_KEY = 6


KEY_ENTRIES = (EntryPoint.SHARE_KEY, EntryPoint.TRY_SHARE_KEY, EntryPoint.WIPE_KEY)
"""These take only the key of a request."""


class WrongCode(InputError):
    """The C has crashed, or has done harm beside its result. `harm` follows its name."""

    def __init__(self, design: CipherDesign, harm: str) -> None:
        advice = "Correct it, or run 'sharesmith gen' again."
        super().__init__(f"The C of {design.directory} {harm}. {advice}")
        self.harm = harm


class Job:
    """`words` and `memory` are the arguments of `drive`, in data/cipher_driver.c.

    Every other whole job is in place, where the cipher allows it. With a `failing_draw`, the random
    source is try_random, and fails at that call, from 1. A windowed job shares its own key.
    """

    def __init__(
        self,
        design: CipherDesign,
        request: Request,
        rng: random.Random,
        entry: EntryPoint = EntryPoint.WHOLE,
        failing_draw: int = 0,
        misuse: Misuse | None = None,
    ) -> None:
        cipher, is_nist = design.cipher, entry is EntryPoint.NIST
        check_request(cipher, request)
        self._design, self._rng = design, rng
        self.memory = bytearray(1)
        self._key = request.key.ljust(max(1, -(-cipher.key_bytes // 4)) * 4, b"\0")
        self._key_bytes = cipher.key_bytes
        shares_own_key = entry in (EntryPoint.WINDOWED, EntryPoint.CHANGING, *KEY_ENTRIES)
        key = rng.randbytes(len(self._key)) if shares_own_key and cipher.key_bytes else self._key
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
        fits = entry is EntryPoint.WHOLE and self._size <= len(request.message)
        operation = design.program.operations[request.operation]
        if fits and rng.random() < 0.5 and works_in_place(operation):
            self._outputs = inputs
        else:
            self._outputs = [self._put(rng.randbytes(self._size)) for _ in inputs]
        self._tags = [self._put(rng.randbytes(self._tag_size)) for _ in inputs]
        unused = [0] * (design.shares - shares)
        self._seed = rng.getrandbits(32)
        words = {
            "operation": design.operations.index(request.operation),
            "entry": entry,
            "seed": self._seed,
            "failing_draw": failing_draw,
            "misuse": 0,
            "ad_bytes": len(request.ad),
            "bytes": len(request.message),
            "out_bytes": self._size,
            "key_bytes": self._put(request.key),
            "key": start,
            **dict(zip(("nonce", "ad", "expected_tag"), public, strict=True)),
        }
        for name, starts in (("in", inputs), ("out", self._outputs), ("tag", self._tags)):
            words |= {f"{name}[{k}]": at for k, at in enumerate([*starts, *unused])}
        if misuse and misuse.field in words:
            words[misuse.field] = (words.get(misuse.base, 0) + misuse.value) & _WORD
            words["misuse"] = Omitted.NOTHING
        elif misuse:
            words["misuse"] = Omitted[misuse.field.upper()]
        self.words = list(words.values())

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

    def is_untouched(self, memory: bytes) -> bool:
        return memory[1:] == self.memory[1:] and not memory[0] & _WRONG_SIZE

    def has_wiped_key(self, memory: bytes) -> bool:
        """Whether the key is all zeros, and the rest as it was."""
        start, stop = self._keys.start, self._keys.stop
        return memory == self.memory[:start] + bytes(stop - start) + self.memory[stop:]

    def has_random_key_shares(self, memory: bytes) -> bool:
        """Whether all shares of the key but one are words of the random source, none used twice."""
        shares = [struct.unpack(f"<{len(s) // 4}I", s) for s in self._key_shares(memory)]
        drawn = set(_drawn(self._seed, 4 * len(self._key) * len(shares)))
        masks = [word for share in shares if drawn.issuperset(share) for word in share]
        return len(set(masks)) >= (len(shares) - 1) * len(shares[0])

    def has_stale_key_share(self, memory: bytes) -> bool:
        """Whether a share of a shared key is as it was."""
        pairs = zip(self._key_shares(memory), self._key_shares(bytes(self.memory)), strict=True)
        is_shared = self._key_bytes > 0 and len(self._keys) > 1
        return is_shared and any(new == old for new, old in pairs)

    def _key_shares(self, memory: bytes) -> list[bytes]:
        return [memory[start : start + len(self._key)] for start in self._keys]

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


def _drawn(seed: int, count: int) -> Iterator[int]:
    """Yield the first words of `draw`, in data/cipher_driver.c."""
    for index in range(1, count + 1):
        word = seed + index * 0x9E3779B9 & _WORD
        word = (word ^ word >> 16) * 0x85EBCA6B & _WORD
        word = (word ^ word >> 13) * 0xC2B2AE35 & _WORD
        yield word ^ word >> 16


def _xor(first: bytes, second: bytes) -> bytes:
    return (int.from_bytes(first) ^ int.from_bytes(second)).to_bytes(len(first))
