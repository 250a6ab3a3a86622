"""SimpleSerial 2.1 to the target, with every frame checked.

The package sends. Its readers hand over data despite a bad CRC, so frames are decoded here.
"""

from __future__ import annotations

from sharesmith._traces.boards.errors import Cause, FailedAttempt
from sharesmith._traces.boards.package import load_package
from sharesmith._traces.boards.scope import Scope

MAX_PAYLOAD = 128
"""Well inside the scope's buffer of 200 bytes, status frame included."""

_FRAME_OVERHEAD = 5
_STATUS_FRAME = _FRAME_OVERHEAD + 1
_CRC_POLYNOMIAL = 0x4D
_GARBLED_REQUEST = range(1, 6)
_TIMEOUT_MS = 250


class Refusal(Exception):
    """The target understood a request and answered with a status of its own."""


class Link:
    """The serial line of one scope."""

    def __init__(self, scope: Scope) -> None:
        package = load_package()
        self._port = package.target(scope.driver, package.targets.SimpleSerial2)

    def resynchronise(self) -> None:
        """End any half-sent request, and drop what the target has sent."""
        self._port.reset_comms()

    def ask(
        self,
        command: str,
        argument: int = 0,
        data: bytes = b"",
        *,
        reply: int = 0,
        extra_ms: int = 0,
    ) -> bytes:
        """Send a request, and return the `reply` bytes that precede its status."""
        self._port.send_cmd(command, argument, bytearray(data))
        received = self._read(_STATUS_FRAME, _TIMEOUT_MS + extra_ms)
        if not received:
            raise FailedAttempt(Cause.SILENCE)
        if reply and received[1:2] != b"e":
            received += self._read(_FRAME_OVERHEAD + reply, _TIMEOUT_MS)
        *frames, rest = received.split(b"\0")
        messages = [decode_frame(frame) for frame in frames]
        if rest or messages[-1][:2] != b"e\x01" or messages[-1][2] in _GARBLED_REQUEST:
            raise FailedAttempt(Cause.CRC)
        if messages[-1][2]:
            raise Refusal(messages[-1][2])
        expected = [b"r" + bytes([reply])] if reply else []
        if [message[:2] for message in messages[:-1]] != expected:
            raise FailedAttempt(Cause.CRC)
        return messages[0][2:] if reply else b""

    def _read(self, count: int, timeout_ms: int) -> bytes:
        # The package sleeps whenever the time left is a multiple of ten, even with data at hand.
        text: str = self._port.read(count, timeout=timeout_ms // 10 * 10)
        return text.encode("latin-1")


def crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (_CRC_POLYNOMIAL if crc & 0x80 else 0)) & 0xFF
    return crc


def decode_frame(frame: bytes) -> bytes:
    """Undo COBS and check the length and the CRC; return kind, length and data."""
    decoded, zero = bytearray(frame), 0
    while zero < len(frame):
        decoded[zero] = 0
        zero += frame[zero]
    message = bytes(decoded[1:-1])
    whole = zero == len(frame) and len(message) >= 2 and message[1] == len(message) - 2
    if not whole or crc8(message) != decoded[-1]:
        raise FailedAttempt(Cause.CRC)
    return message
