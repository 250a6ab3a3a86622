"""The chips' ROM bootloaders: ST's UART protocol, and SAM-BA with XMODEM."""

from __future__ import annotations

import binascii
import struct
from collections.abc import Generator
from functools import reduce
from operator import xor

import unicorn
from unicorn import arm_const

from sharesmith._traces.emulated.facts import GARBLED_SAM4S_ID, RAM_ORIGIN, ChipFacts
from sharesmith._traces.emulated.wiring import Line

# A dialogue yields how many bytes it needs next, and is sent them.
Dialogue = Generator[int, bytes, None]


class Flash:
    """What a chip keeps through a reset: its memory, and the state of its faults."""

    def __init__(self, chip: ChipFacts) -> None:
        self.chip = chip
        self.ids_to_garble = chip.garbled_ids
        self.awaits_power_cycle = False
        self.data = bytearray(chip.flash_bytes)
        self.erase()

    def erase(self) -> None:
        self.data[:] = b"\xff" * len(self.data)
        self.is_bootable = self.chip.family != "sam4s"

    def holds(self, address: int, length: int) -> bool:
        return 0 <= address - self.chip.flash_origin <= len(self.data) - length

    def read(self, address: int, length: int) -> bytes:
        start = address - self.chip.flash_origin
        return bytes(self.data[start : start + length])

    def write(self, address: int, data: bytes) -> None:
        """Only an erase turns a zero into a one."""
        for index, byte in enumerate(data, address - self.chip.flash_origin):
            self.data[index] &= byte


class Bootloader:
    """A dialogue on a serial line."""

    LINE: Line

    def __init__(self, flash: Flash) -> None:
        self.flash = flash
        self._heard, self._said = bytearray(), bytearray()
        self._dialogue = self._serve()
        self._needed = next(self._dialogue)

    def exchange(self, data: bytes, line: Line) -> bytes:
        if line != self.LINE:
            return b""
        self._heard += data
        while len(self._heard) >= self._needed:
            taken, self._heard = self._heard[: self._needed], self._heard[self._needed :]
            self._needed = self._dialogue.send(bytes(taken))
        said, self._said = self._said, bytearray()
        return bytes(said)

    def _serve(self) -> Dialogue:
        raise NotImplementedError


class StBootloader(Bootloader):
    """ST's application note AN3155, as far as programming needs it."""

    LINE = Line(115_200, even_parity=True)
    ACK, NACK = b"\x79", b"\x1f"
    GET, GET_ID, READ, WRITE, ERASE = 0x00, 0x02, 0x11, 0x31, 0x44
    _COMMANDS = (GET, GET_ID, READ, WRITE, ERASE)
    _SYNC, _VERSION = b"\x7f", 0x31

    def accepts(self, command: int) -> bool:
        return command in self._COMMANDS

    def _serve(self) -> Dialogue:
        while (yield 1) != self._SYNC:
            pass
        self._said += self.ACK
        while True:
            command, complement = yield 2
            if not self._acknowledge(command ^ complement == 0xFF and self.accepts(command)):
                continue
            if command == self.GET:
                listing = bytes([len(self._COMMANDS), self._VERSION, *self._COMMANDS])
                self._said += listing + self.ACK
            elif command == self.GET_ID:
                self._said += struct.pack(">BH", 1, self.flash.chip.identifier) + self.ACK
            elif command == self.ERASE:
                if self._acknowledge((yield 3) == b"\xff\xff\x00"):
                    self.flash.erase()
            else:
                yield from self._transfer(command)

    def _transfer(self, command: int) -> Dialogue:
        field = yield 5
        address = int.from_bytes(field[:4], "big")
        is_size = command == self.READ and address == self.flash.chip.flash_size_address
        is_known = is_size or self.flash.holds(address, 1)
        if not self._acknowledge(reduce(xor, field) == 0 and is_known):
            return
        (last,) = yield 1
        fits = self.flash.holds(address, last + 1)
        if is_size:
            if self._acknowledge((yield 1)[0] ^ last == 0xFF):
                kib = struct.pack("<H", len(self.flash.data) // 1024)
                self._said += kib.ljust(last + 1, b"\xff")
        elif command == self.READ:
            if self._acknowledge((yield 1)[0] ^ last == 0xFF and fits):
                self._said += self.flash.read(address, last + 1)
        else:
            data = yield last + 2
            if self._acknowledge(reduce(xor, data) == last and fits and last % 4 == 3):
                self.flash.write(address, data[:-1])

    def _acknowledge(self, is_good: bool) -> bool:
        self._said += self.ACK if is_good else self.NACK
        return is_good


class SamBa(Bootloader):
    """The monitor of the SAM4S. The applet that the host uploads to copy pages really runs."""

    LINE = Line(115_200)
    _CHIP_ID = 0x400E_0740
    _FLASH_COMMAND, _FLASH_STATUS, _FLASH_RESULT = 0x400E_0A04, 0x400E_0A08, 0x400E_0A0C
    _WRITE_PAGE, _ERASE_ALL, _SET_BIT = 0x01, 0x05, 0x0B
    _PAGE, _BLOCK = 512, 128
    _SOH, _EOT, _ACK, _NAK = b"\x01", b"\x04", b"\x06", b"\x15"
    _RETURN_ADDRESS, _APPLET_STEPS = RAM_ORIGIN, 100_000

    def __init__(self, flash: Flash) -> None:
        chip = flash.chip
        self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self._cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        self._cpu.mem_map(RAM_ORIGIN, chip.ram_bytes)
        self._cpu.mem_map(chip.flash_origin, chip.flash_bytes)
        super().__init__(flash)
        self._show_flash()

    def _serve(self) -> Dialogue:
        while True:
            text = b""
            while not text.endswith(b"#"):
                text += yield 1
            text = text[:-1].lstrip(b"\x80")
            try:
                numbers = [int(field, 16) for field in text[1:].split(b",") if field]
            except ValueError:
                continue
            match text[:1], numbers:
                case b"", []:
                    self._said += b"\n\r>"
                case b"N", []:
                    self._said += b"\n\r"
                case b"w", [address, _]:
                    self._said += self._read_word(address).to_bytes(4, "little")
                case b"W", [address, value]:
                    self._write_word(address, value)
                case b"S", [address, length]:
                    yield from self._receive_file(address, length)
                case b"R", [address, length]:
                    yield from self._send_file(bytes(self._cpu.mem_read(address, length)))
                case b"G", [address]:
                    self._run_applet(address)

    def _read_word(self, address: int) -> int:
        if address == self._CHIP_ID and self.flash.ids_to_garble:
            self.flash.ids_to_garble -= 1
            return GARBLED_SAM4S_ID
        return {
            self._CHIP_ID: self.flash.chip.identifier,
            self._FLASH_STATUS: 1,
            self._FLASH_RESULT: (self.flash.is_bootable and not self.flash.awaits_power_cycle) << 1,
        }.get(address, 0)

    def _write_word(self, address: int, value: int) -> None:
        if 0 <= address - RAM_ORIGIN < self.flash.chip.ram_bytes:
            self._cpu.mem_write(address, value.to_bytes(4, "little"))
        elif address == self._FLASH_COMMAND and value >> 24 == 0x5A:
            command, argument = value & 0xFF, value >> 8 & 0xFFFF
            if command == self._ERASE_ALL:
                self.flash.erase()
            elif command == self._WRITE_PAGE:
                page = self.flash.chip.flash_origin + argument * self._PAGE
                self.flash.write(page, bytes(self._cpu.mem_read(page, self._PAGE)))
            elif (command, argument) == (self._SET_BIT, 1):
                self.flash.is_bootable = True
                self.flash.awaits_power_cycle = self.flash.chip.needs_power_cycle
            self._show_flash()

    def _show_flash(self) -> None:
        """The applet's writes go to a latch, and last only if a write command follows."""
        self._cpu.mem_write(self.flash.chip.flash_origin, bytes(self.flash.data))

    def _run_applet(self, vectors: int) -> None:
        stack, entry = struct.unpack("<II", self._cpu.mem_read(vectors, 8))
        self._cpu.reg_write(arm_const.UC_ARM_REG_SP, stack)
        self._cpu.reg_write(arm_const.UC_ARM_REG_LR, self._RETURN_ADDRESS | 1)
        self._cpu.emu_start(entry, self._RETURN_ADDRESS, count=self._APPLET_STEPS)

    def _receive_file(self, address: int, length: int) -> Dialogue:
        self._said += b"C"
        content = b""
        while (yield 1) != self._EOT:
            block = yield self._BLOCK + 4
            is_good = binascii.crc_hqx(block[2:], 0) == 0
            content += block[2:-2] if is_good else b""
            self._said += self._ACK if is_good else self._NAK
        self._said += self._ACK
        self._cpu.mem_write(address, content[:length])

    def _send_file(self, content: bytes) -> Dialogue:
        yield 1
        for number, start in enumerate(range(0, len(content), self._BLOCK), 1):
            data = content[start : start + self._BLOCK].ljust(self._BLOCK, b"\0")
            header = self._SOH + bytes([number & 0xFF, ~number & 0xFF])
            answer = self._NAK
            while answer != self._ACK:
                self._said += header + data + binascii.crc_hqx(data, 0).to_bytes(2, "big")
                answer = yield 1
        self._said += self._EOT
        yield 1
