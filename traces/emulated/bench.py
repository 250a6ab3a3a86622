"""A microcontroller behind a scope: its pins decide whether its bootloader or its flash runs."""

from __future__ import annotations

from sharesmith._masked_c.firmware.build import Firmware
from sharesmith._traces.emulated.bootloaders import Bootloader, Flash, SamBa, StBootloader
from sharesmith._traces.emulated.clock import Stopwatch
from sharesmith._traces.emulated.core import Core
from sharesmith._traces.emulated.facts import BOARDS, SAM4S_ERASE_SECONDS, BoardFacts
from sharesmith._traces.emulated.scopes import emulated_scope
from sharesmith._traces.emulated.usb import Bus
from sharesmith._traces.emulated.wiring import Backstage, Line, Pulse


def microcontroller_bench(
    name: str, firmware: Firmware | None = None, backstage: Backstage | None = None
) -> Bus:
    """Return a blank board with its usual scope. See `EmulatedChip` for `firmware`."""
    board = BOARDS[name]
    return Bus([emulated_scope(board.scope, EmulatedChip(board, firmware, backstage))])


class EmulatedChip:
    """See `wiring.Wired`. It runs whatever was flashed; if that is `firmware`, its symbols help.

    It is deaf while it starts. Too short a reset or power cut leaves it hung until a proper one.
    """

    def __init__(
        self,
        board: BoardFacts,
        firmware: Firmware | None = None,
        backstage: Backstage | None = None,
    ) -> None:
        self.flash = Flash(board.chip)
        self.running: Bootloader | Core | None = None
        self._board, self._firmware, self._backstage = board, firmware, backstage
        self._is_hung = self._boots_from_rom = False
        # Each runs while its line is in that state.
        self._held: Stopwatch | None = None
        self._unpowered: Stopwatch | None = None
        self._boot_high: Stopwatch | None = None
        self._since_start: Stopwatch | None = None
        self._clock_hz = 0.0

    def drive(self, *, reset: bool, boot: bool, clock_hz: float, powered: bool) -> None:
        delays = self._board.chip.delays
        if self._boot_high is None:
            if boot and not reset:
                self._hold_erase()
        elif self._boot_high.seconds >= SAM4S_ERASE_SECONDS:
            self._hold_erase()
        if self._held and not reset:
            self._restart(boot, is_clean=self._held.seconds >= delays.reset)
        if self._unpowered and powered:
            is_drained = self._unpowered.seconds >= delays.power_off
            self.flash.awaits_power_cycle &= not is_drained
            self._restart(boot, is_clean=is_drained)
        self._boot_high = (self._boot_high or Stopwatch()) if boot else None
        self._held = (self._held or Stopwatch()) if reset else None
        self._unpowered = None if powered else self._unpowered or Stopwatch()
        self._clock_hz = clock_hz
        if reset or not powered:
            self.running = None
        if isinstance(self.running, Core):
            self.running.clock_hz = clock_hz

    def exchange(self, data: bytes, line: Line) -> bytes:
        if self._boot_high:
            self._hold_erase()
        is_starting = self._since_start and self._since_start.seconds < self._board.chip.delays.boot
        if self._held or self._unpowered or self._is_hung or is_starting:
            return b""
        self.running = self.running or self._start()
        return self.running.exchange(data, line)

    def take_pulses(self) -> list[Pulse]:
        return self.running.take_pulses() if isinstance(self.running, Core) else []

    def _hold_erase(self) -> None:
        """On a SAM4S the boot line is ERASE, which ignores a short pulse.

        USB takes no time here, so the model errs towards erasing: a pulse counts as short only if
        it also begins during a reset, and ends before the next serial byte.
        """
        if self._board.chip.family == "sam4s":
            self.flash.erase()
            self.running = None

    def _restart(self, boot: bool, *, is_clean: bool) -> None:
        self._boots_from_rom, self._is_hung, self._since_start = boot, not is_clean, Stopwatch()

    def _start(self) -> Bootloader | Core:
        if not self.flash.is_bootable or self.flash.awaits_power_cycle:
            return SamBa(self.flash)
        if self._boots_from_rom and self._board.chip.family != "sam4s":
            return StBootloader(self.flash)
        return Core(
            self._board, bytes(self.flash.data), self._firmware, self._clock_hz, self._backstage
        )
