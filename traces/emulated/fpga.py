"""The FPGA boards. A bitstream that they know starts the netlist that it was made from."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from sharesmith._masked_rtl.fpga.build import FpgaBuild
from sharesmith._masked_rtl.fpga.chip import MappedChip
from sharesmith._masked_rtl.fpga.protocol import END
from sharesmith._masked_rtl.fpga.wires import BusWires, SerialWires, Wires
from sharesmith._traces.emulated.facts import CW305_PRODUCT_ID, SCOPES, ScopeFacts
from sharesmith._traces.emulated.scopes import EmulatedScope, Husky, OpenAdc, emulated_scope
from sharesmith._traces.emulated.usb import Bus, UsbDevice
from sharesmith._traces.emulated.wiring import Line, Pulse

_NOISE_TOGGLES = 2
_TOGGLES_AT_REST = 8


def cw305_bench(build: FpgaBuild, image: bytes, scope: str = "Husky") -> Bus:
    """Return a scope and a blank CW305."""
    fpga = EmulatedFpga(build, image, BusWires)
    sensor = emulated_scope(scope, fpga)
    return Bus([sensor, EmulatedCw305(fpga, sensor)])


def ice40_bench(build: FpgaBuild, image: bytes, scope: str = "Husky") -> Bus:
    """Return a scope with a blank iCE40."""
    kind = _HuskyWithSpi if SCOPES[scope].segment_samples else _ScopeWithSpi
    return Bus([kind(SCOPES[scope], EmulatedFpga(build, image, SerialWires))])


class EmulatedFpga:
    """See `wiring.Wired`. `designs` makes a chip for each bitstream; `wires` lead to the one that
    is loaded.
    """

    def __init__(self, build: FpgaBuild, image: bytes, kind: type[Wires]) -> None:
        netlist = build.mapped.netlist
        self.designs: dict[bytes, Callable[[], MappedChip]] = {
            image: lambda: MappedChip(netlist, build.board)
        }
        self.wires: Wires | None = None
        self.clock_hz = 0.0
        # The request so far. It names a trace's noise, so that a resumed run repeats it.
        self.heard = bytearray()
        self._kind, self._framing = kind, build.framing
        self._full_scale = build.mapped.luts + len(netlist.flip_flops)
        self._stream = bytearray()

    def erase(self) -> None:
        self.wires = None
        self._stream.clear()

    def shift_in(self, data: bytes) -> None:
        """Take some of a bitstream."""
        self._stream += data
        for image, make_chip in self.designs.items():
            if self.wires is None and len(self._stream) >= len(image) and image in self._stream:
                self.wires = self._kind(make_chip(), self._framing)

    def drive(self, *, reset: bool, boot: bool, clock_hz: float, powered: bool) -> None:
        self.clock_hz = clock_hz
        # There, nRST is the FPGA's CRESET, and the scope is its supply.
        if (reset or not powered) and self._kind is SerialWires:
            self.erase()

    def exchange(self, data: bytes, line: Line) -> bytes:
        if not isinstance(self.wires, SerialWires) or not self.clock_hz:
            return b""
        self.wires.clocks_per_bit = self.clock_hz / line.baud
        if self.heard and self.heard[-1] >= END:
            self.heard.clear()
        self.heard += data
        return self.wires.request(data)

    def take_pulses(self) -> list[Pulse]:
        if self.wires is None:
            return []
        triggered, self.wires.triggered = self.wires.triggered, []
        seed = int.from_bytes(hashlib.blake2b(self.heard, digest_size=8).digest(), "little")
        noise = _NOISE_TOGGLES / self._full_scale
        toggles = [waves.toggles[waves.pins & 1 == 1].astype(np.float32) for waves in triggered]
        return [Pulse((t - _TOGGLES_AT_REST) / self._full_scale, noise, seed) for t in toggles]


class _ScopeWithSpi(OpenAdc):
    """Its SPI pins lead to the iCE40's configuration port."""

    _SPI, _SPI_DATA = 0x35, 0xA4

    def __init__(self, model: ScopeFacts, target: EmulatedFpga) -> None:
        super().__init__(model, target)
        self.fpga = target

    def write_request(self, request: int, value: int, data: bytes) -> None:
        if (request, value) == (self._SPI, self._SPI_DATA):
            self.fpga.shift_in(data)
        else:
            super().write_request(request, value, data)


class _HuskyWithSpi(_ScopeWithSpi, Husky):
    pass


class EmulatedCw305(UsbDevice):
    """The board's USB controller: it configures the FPGA, and drives its bus."""

    _STATUS, _PROGRAM, _SYSTEM, _PLL, _SUPPLY = 0x15, 0x16, 0x22, 0x30, 0x31
    _ERASE, _FINISH = 0xA1, 0xA2
    _CLOCK_OFF, _CLOCK_ON, _PULSE = 4, 5, 6
    _ACCEPTED = b"\x02"

    def __init__(self, fpga: EmulatedFpga, scope: EmulatedScope) -> None:
        super().__init__(CW305_PRODUCT_ID, "ChipWhisperer CW305", (0, 53, 0))
        self.fpga, self._scope = fpga, scope
        self._is_configuring = self._is_clocked = False

    def bulkWrite(self, endpoint: int, data: Any, timeout: float = 0) -> None:
        if self._is_configuring:
            self.fpga.shift_in(bytes(data))
        else:
            super().bulkWrite(endpoint, data, timeout)

    def write_request(self, request: int, value: int, data: bytes) -> None:
        wires = self.fpga.wires if self.fpga.clock_hz else None
        if request == self._PROGRAM and value in (self._ERASE, self._FINISH):
            self._is_configuring = value == self._ERASE
            if self._is_configuring:
                self.fpga.erase()
        elif request == self._SYSTEM and value in (self._CLOCK_OFF, self._CLOCK_ON):
            self._is_clocked = value == self._CLOCK_ON
        elif (request, value) == (self._SYSTEM, self._PULSE) and isinstance(wires, BusWires):
            wires.ring()
            self._scope.sense()

    def read_request(self, request: int, value: int, length: int) -> bytes:
        if request == self._STATUS:
            return int(self.fpga.wires is not None).to_bytes(length, "little")
        return (self._ACCEPTED * (request in (self._PLL, self._SUPPLY))).ljust(length, b"\0")

    def write_memory(self, address: int, data: bytes) -> None:
        if isinstance(self.fpga.wires, BusWires) and self._is_clocked:
            self.fpga.heard += data
            self.fpga.wires.write(address, data)

    def read_memory(self, address: int, length: int) -> bytes:
        self.fpga.heard.clear()
        if isinstance(self.fpga.wires, BusWires) and self._is_clocked:
            return self.fpga.wires.read(address, length)
        return bytes(length)
