"""A microcontroller behind a scope: its pins decide whether its bootloader or its flash runs."""

from __future__ import annotations

from sharesmith._masked_c.firmware.boards import Board
from sharesmith._masked_c.firmware.build import Firmware
from sharesmith._traces.emulated.bootloaders import Bootloader, Flash, SamBa, StBootloader
from sharesmith._traces.emulated.core import Core
from sharesmith._traces.emulated.scopes import emulated_scope
from sharesmith._traces.emulated.usb import Bus
from sharesmith._traces.emulated.wiring import Line, Pulse


def microcontroller_bench(board: Board, firmware: Firmware | None = None) -> Bus:
    """Return a blank board with its usual scope. See `EmulatedChip` for `firmware`."""
    return Bus([emulated_scope(board.scopes[0], EmulatedChip(board, firmware))])


class EmulatedChip:
    """See `wiring.Wired`. It runs whatever was flashed; if that is `firmware`, its symbols help."""

    def __init__(self, board: Board, firmware: Firmware | None = None) -> None:
        self.flash = Flash(board.chip)
        self.running: Bootloader | Core | None = None
        self._board, self._firmware = board, firmware
        self._is_held = self._is_boot_high = self._boots_from_rom = False
        self._clock_hz = 0.0

    def drive(self, *, reset: bool, boot: bool, clock_hz: float) -> None:
        if boot and not self._is_boot_high and not reset:
            self._hold_erase()
        self._is_boot_high = boot
        if reset or self._is_held:
            self.running, self._boots_from_rom = None, boot
        self._is_held, self._clock_hz = reset, clock_hz
        if isinstance(self.running, Core):
            self.running.clock_hz = clock_hz

    def exchange(self, data: bytes, line: Line) -> bytes:
        if self._is_boot_high:
            self._hold_erase()
        if self._is_held:
            return b""
        self.running = self.running or self._start()
        return self.running.exchange(data, line)

    def take_pulses(self) -> list[Pulse]:
        return self.running.take_pulses() if isinstance(self.running, Core) else []

    def _hold_erase(self) -> None:
        """On a SAM4S the boot line is ERASE, which ignores a short pulse.

        The model has no clock, so it errs towards erasing: a pulse counts as short only if it
        begins during a reset, and ends before the next serial byte.
        """
        if self._board.chip.family == "sam4s":
            self.flash.erase()
            self.running = None

    def _start(self) -> Bootloader | Core:
        if not self.flash.is_bootable:
            return SamBa(self.flash)
        if self._boots_from_rom:
            return StBootloader(self.flash)
        return Core(self._board, bytes(self.flash.data), self._firmware, self._clock_hz)
