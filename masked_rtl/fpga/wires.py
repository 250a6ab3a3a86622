"""What drives a simulated chip's pins: the scope's UART, or the CW305's USB controller."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from sharesmith._masked_rtl.fpga.chip import MappedChip, Waves, Words
from sharesmith._masked_rtl.fpga.protocol import END, MAILBOX_BYTES, Framing, mailbox_loads

# The input pins of the CW305, above 8 of data. The first three are active low.
_ADDRESS_SHIFT = 8
_READ, _WRITE, _SELECT, _BELL = (1 << bit for bit in range(13, 17))
_IDLE = _READ | _WRITE | _SELECT
# The four cycles of an access, as the controller's firmware sets up its memory interface.
_WRITE_CYCLES = np.array([_IDLE ^ _WRITE, _READ, _IDLE ^ _WRITE, _IDLE], np.uint32)
_READ_CYCLES = np.array([_IDLE, _WRITE, _WRITE, _WRITE], np.uint32)
_BELL_CYCLES = 3  # the firmware's pulse lasts about 19
_CLOCKS_PER_BIT = 32


class Wires(ABC):
    """`triggered` gathers the waves in which the trigger was high; the owner empties it."""

    def __init__(self, chip: MappedChip, framing: Framing) -> None:
        self.chip, self.framing = chip, framing
        self.triggered: list[Waves] = []

    @abstractmethod
    def request(self, request: bytes) -> bytes:
        """Deliver a request as the host does, and return the reply."""

    def _play(self, driven: Words) -> Words:
        waves = self.chip.play(driven)
        if (waves.pins & 1).any():
            self.triggered.append(waves)
        return waves.pins


class SerialWires(Wires):
    """`clocks_per_bit` is the scope's clock over its baud rate."""

    clocks_per_bit: float = _CLOCKS_PER_BIT

    def request(self, request: bytes) -> bytes:
        data = np.frombuffer(request, np.uint8)
        frames = np.ones((len(data), 10), np.uint32)
        frames[:, 0] = 0
        frames[:, 1:9] = np.unpackbits(data[:, None], axis=1, bitorder="little")
        edges = np.rint(np.arange(frames.size + 1) * self.clocks_per_bit).astype(int)
        reply_cycles = self.framing.reply_bytes * (10 * _CLOCKS_PER_BIT + 1)
        wait = (self.framing.run_cycles + reply_cycles) * int((data >= END).any())
        pins = self._play(np.repeat(np.append(frames, np.uint32(1)), [*np.diff(edges), wait]))
        return self._received((pins >> 1 & 1).astype(np.uint8).tobytes())

    def _received(self, line: bytes) -> bytes:
        middles = [int((bit + 0.5) * self.clocks_per_bit) for bit in range(1, 10)]
        received, start = bytearray(), line.find(0)
        while 0 <= start < len(line) - middles[-1]:
            received.append(sum(line[start + middles[bit]] << bit for bit in range(8)))
            start = line.find(0, start + middles[-1])
        return bytes(received)


class BusWires(Wires):
    def request(self, request: bytes) -> bytes:
        for load in mailbox_loads(request):
            self.write(0, load)
            self.ring()
        return self.read(0, self.framing.reply_bytes)

    def write(self, address: int, data: bytes) -> None:
        lines = _addresses(address, len(data)) | np.frombuffer(data, np.uint8)
        self._play(np.append(lines[:, None] | _WRITE_CYCLES, np.uint32(_IDLE)))

    def read(self, address: int, length: int) -> bytes:
        """Take each byte a cycle before the controller does, as a margin for the pins' delay."""
        accesses = _addresses(address, length)[:, None] | _READ_CYCLES
        pins = self._play(np.append(accesses, np.full(3, _IDLE, np.uint32)))[1::4][:length]
        return np.where(pins & 2, pins >> 2, 0).astype(np.uint8).tobytes()

    def ring(self) -> None:
        """Pulse usb_trigger, and let the time pass that the next USB request would take."""
        wait = MAILBOX_BYTES + self.framing.run_cycles + self.framing.reply_bytes
        steps = np.array([_BELL_CYCLES, wait]) * self.chip.steps_per_cycle
        self._play(np.repeat(np.array([_IDLE | _BELL, _IDLE], np.uint32), steps))


def _addresses(first: int, count: int) -> Words:
    return (np.arange(first, first + count) % MAILBOX_BYTES << _ADDRESS_SHIFT).astype(np.uint32)
