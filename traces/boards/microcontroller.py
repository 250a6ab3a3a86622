"""A microcontroller that runs the capture firmware, as the device under test."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_c.firmware.build import Firmware, build_firmware
from sharesmith._masked_c.firmware.replay import KEY_BYTES, Words, digest, replay_inputs
from sharesmith._share_gen.design import Design
from sharesmith._traces.boards.device import Bench, Plan, Timeline
from sharesmith._traces.boards.errors import BoardError, Cause, Fault, WrongAnswer
from sharesmith._traces.boards.link import MAX_PAYLOAD, Link, Refusal
from sharesmith._traces.boards.programmers import write_firmware
from sharesmith._traces.boards.scope import Scope
from sharesmith._traces.boards.timeline import FirmwareTimeline
from sharesmith._traces.campaign import Campaign
from sharesmith._traces.wordsim import unslice

_LANES = np.arange(32, dtype=np.uint32)
_WORDS_PER_LOAD = MAX_PAYLOAD // 4 - 1
_LONGEST_CALL_MS = 2500
# Generous bounds, for timeouts only: the core runs 7,370 cycles in a millisecond.
_CYCLES_PER_MS, _CYCLES_PER_WORD = 2000, 1000


class Microcontroller:
    """See `device.Device`."""

    def __init__(self, design: Design, firmware: Firmware) -> None:
        self.firmware = firmware
        self.scopes = firmware.board.scopes
        self.settings: Mapping[str, Any] = {
            "firmware_sha256": firmware.sha256,
            "firmware_bytes": len(firmware.image),
            "core": firmware.board.chip.core,
        }
        self._design = design
        self._table = np.array(design.table, np.uint8)
        self._link: Link
        self._ms_per_trace = _LONGEST_CALL_MS
        self._seed, self._sent_seed = b"", b""
        self._expected = np.empty((0, design.bits_out), np.uint32)

    @classmethod
    def build(cls, design: Design, board: str, folder: Path) -> Microcontroller:
        return cls(design, build_firmware(design, BOARDS[board], folder))

    def emulate(self) -> Bench:
        from sharesmith._traces.emulated.bench import microcontroller_bench

        return microcontroller_bench(self.firmware.board, self.firmware)

    def program(self, scope: Scope) -> None:
        write_firmware(scope, self.firmware)

    def connect(self, scope: Scope) -> None:
        self._link = Link(scope)
        self.recover(scope)
        if self._identity()[0] != self.firmware.build_id:
            raise BoardError("The target runs another firmware than was flashed. Flash it again.")

    def recover(self, scope: Scope) -> None:
        self._sent_seed = b""
        scope.reset_target()
        self._link.resynchronise()

    def check_answers(self) -> None:
        design, generator = self._design, np.random.default_rng(0)
        entries = np.resize(np.arange(len(self._table)), max(2 * len(_LANES), len(self._table)))
        for values in entries.reshape(-1, len(_LANES)):
            shares = generator.integers(1 << 32, size=(design.shares, design.bits_in), dtype="<u4")
            shares[0] ^= np.bitwise_xor.reduce(shares) ^ _sliced(values, design.bits_in)
            fresh = generator.integers(1 << 32, size=design.random_bits, dtype="<u4")
            results = unslice(np.bitwise_xor.reduce(self.call(shares, fresh), keepdims=True))[0]
            for value, result in zip(values, results, strict=True):
                if result != self._table[value]:
                    raise WrongAnswer(
                        f"On {self.firmware.board.name}, {design.top} maps {value:#x} to "
                        f"{result:#x}, but the table says {self._table[value]:#x}. Correct the C."
                    )
        words = shares.size + fresh.size + 32
        self._ms_per_trace = (self.cycles() + words * _CYCLES_PER_WORD) // _CYCLES_PER_MS

    def call(self, shares: Words, fresh: Words) -> Words:
        """Run the design once on the host's shares, and return the output shares."""
        words = np.concatenate([shares.ravel(), fresh]).astype("<u4")
        for first in range(0, len(words), _WORDS_PER_LOAD):
            chunk = words[first : first + _WORDS_PER_LOAD].tobytes()
            self._ask("l", data=struct.pack("<I", first) + chunk)
        self.cycles()
        size = 4 * self._design.bits_out
        replies = [self._ask("o", share, reply=size) for share in range(len(shares))]
        return np.frombuffer(b"".join(replies), "<u4").reshape(len(shares), -1)

    def cycles(self) -> int:
        return int.from_bytes(self._ask("g", reply=4, extra_ms=_LONGEST_CALL_MS), "little")

    def load(self, campaign: Campaign, block: int, count: int) -> Plan:
        key = campaign.generator(block).bytes(KEY_BYTES)
        labels, shares = replay_inputs(
            key, count, self.firmware.signature, fixed=campaign.fixed, masks=campaign.masks
        )
        inputs = unslice(np.bitwise_xor.reduce(shares, axis=1))
        self._seed = key + bytes([campaign.fixed, campaign.masks])
        self._expected = _sliced(self._table[inputs], self._design.bits_out)
        return Plan(labels, inputs)

    def run(self, first: int, count: int) -> None:
        if self._sent_seed != self._seed:
            self._ask("s", data=self._seed)
            self._sent_seed = self._seed
        try:
            digests = self._ask(
                "b",
                count,
                struct.pack("<I", first),
                reply=4 * self._design.shares,
                extra_ms=count * self._ms_per_trace,
            )
        except Fault as fault:
            if fault.cause is Cause.SILENCE and not self._identity()[1]:
                raise Fault(Cause.RESET) from None
            raise
        result = np.bitwise_xor.reduce(np.frombuffer(digests, "<u4"))
        if result != digest(self._expected[first : first + count]):
            raise Fault(Cause.WRONG_RESULT)

    def timeline(self, cycles: int, *, emulated: bool) -> Timeline:
        return FirmwareTimeline(self.firmware, cycles, emulated=emulated)

    def _identity(self) -> tuple[int, bool]:
        """Return the firmware's name for itself, and whether it still has its seed."""
        build_id, seeded = struct.unpack("<II", self._ask("i", reply=8))
        return build_id, bool(seeded)

    def _ask(self, command: str, argument: int = 0, data: bytes = b"", **limits: int) -> bytes:
        try:
            return self._link.ask(command, argument, data, **limits)
        except Refusal:  # the firmware refuses only a batch, when it has lost its seed
            raise Fault(Cause.RESET) from None


def _sliced(values: NDArray[Any], bits: int) -> Words:
    """Turn 32 values, on the last axis, into one word for each bit."""
    planes = values[..., None, :].astype(np.uint32) >> _LANES[:bits, None] & np.uint32(1)
    words: Words = np.bitwise_or.reduce(planes << _LANES, axis=-1)
    return words
