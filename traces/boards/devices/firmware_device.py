"""What the host does with the capture firmware, whichever design it runs."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from sharesmith._masked_c.firmware.build import Firmware
from sharesmith._masked_c.firmware.replay import digest
from sharesmith._masked_c.lift.sharing import Words
from sharesmith._traces.boards.devices.device import Bench
from sharesmith._traces.boards.devices.link import MAX_PAYLOAD, Link, Refusal
from sharesmith._traces.boards.devices.programmers import restart_target, write_firmware
from sharesmith._traces.boards.errors import BoardError, Cause, FailedAttempt
from sharesmith._traces.boards.scope import Scope

_WORDS_PER_REPLY = MAX_PAYLOAD // 4
_WORDS_PER_LOAD = MAX_PAYLOAD // 4 - 1
_LONGEST_CALL_MS = 2500
# Generous bounds, for timeouts only: the core runs 7,370 cycles in a millisecond.
_CYCLES_PER_MS, _CYCLES_PER_WORD = 2000, 1000


class FirmwareDevice(ABC):
    """The common part of a `device.Device`. Its `load` must set `_seed`."""

    def __init__(self, firmware: Firmware, shares: int, output_words: int) -> None:
        self.firmware = firmware
        self.scopes = firmware.board.scopes
        self.settings: Mapping[str, Any] = {
            "firmware_sha256": firmware.sha256,
            "firmware_bytes": len(firmware.image),
            "core": firmware.board.chip.core,
        }
        self._shares, self._output_words = shares, output_words
        self._link: Link
        self._ms_per_trace = _LONGEST_CALL_MS
        self._seed, self._sent_seed = b"", b""
        self._has_answered = True

    def emulate(self) -> Bench:
        from sharesmith._traces.emulated.bench import microcontroller_bench

        return microcontroller_bench(self.firmware.board.name, self.firmware)

    def program(self, scope: Scope) -> None:
        write_firmware(scope, self.firmware)

    def connect(self, scope: Scope) -> None:
        self._link = Link(scope)
        self.recover(scope)
        if self._identity()[0] != self.firmware.build_id:
            raise BoardError("The target runs another firmware than was flashed. Flash it again.")

    def recover(self, scope: Scope) -> None:
        self._sent_seed = b""
        # A reset that brought no answer is not tried alone again.
        restart_target(scope, self.firmware.board, is_stuck=not self._has_answered)
        self._has_answered = False
        self._link.resynchronise()

    def cycles(self) -> int:
        return int.from_bytes(self._ask("g", reply=4, extra_ms=_LONGEST_CALL_MS), "little")

    def run(self, first: int, count: int) -> None:
        if self._sent_seed != self._seed:
            self._send_seed()
            self._sent_seed = self._seed
        try:
            digests = self._ask(
                "b",
                count,
                struct.pack("<I", first),
                reply=4 * self._shares,
                extra_ms=count * self._ms_per_trace,
            )
        except FailedAttempt as fault:
            if fault.cause is Cause.SILENCE and not self._identity()[1]:
                raise FailedAttempt(Cause.RESET) from None
            raise
        result = np.bitwise_xor.reduce(np.frombuffer(digests, "<u4"))
        if result != digest(self._expected_outputs(first, count)):
            raise FailedAttempt(Cause.WRONG_RESULT)

    @abstractmethod
    def _expected_outputs(self, first: int, count: int) -> Words:
        """Return the unshared output words of some traces of the loaded block."""

    def _send_seed(self) -> None:
        self._ask("s", data=self._seed)

    def _load(self, start: int, words: Words) -> None:
        for first in range(0, len(words), _WORDS_PER_LOAD):
            chunk = words[first : first + _WORDS_PER_LOAD].astype("<u4").tobytes()
            self._ask("l", data=struct.pack("<I", start + first) + chunk)

    def _outputs(self) -> Words:
        """Return the last call's output words, by share."""
        total = self._output_words
        replies = [
            self._ask(
                "o", share, struct.pack("<I", first), reply=4 * min(_WORDS_PER_REPLY, total - first)
            )
            for share in range(self._shares)
            for first in range(0, total, _WORDS_PER_REPLY)
        ]
        return np.frombuffer(b"".join(replies), "<u4").reshape(self._shares, total)

    def _set_patience(self, cycles: int, drawn_words: int) -> None:
        self._ms_per_trace = (cycles + (drawn_words + 32) * _CYCLES_PER_WORD) // _CYCLES_PER_MS

    def _identity(self) -> tuple[int, bool]:
        """Return the firmware's name for itself, and whether it still has its seed."""
        build_id, seeded = struct.unpack("<II", self._ask("i", reply=8))
        return build_id, bool(seeded)

    def _ask(self, command: str, argument: int = 0, data: bytes = b"", **limits: int) -> bytes:
        try:
            reply = self._link.ask(command, argument, data, **limits)
        except Refusal:  # the firmware refuses only a batch, when it has lost its seed
            raise FailedAttempt(Cause.RESET) from None
        self._has_answered = True
        return reply
