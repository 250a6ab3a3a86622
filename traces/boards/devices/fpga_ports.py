"""How a bitstream and requests reach each FPGA, through the package's `CW305` class.

That class only logs a missing file or a low DONE pin, and skips an FPGA that holds any design.
"""

from __future__ import annotations

import io
import time
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from sharesmith._masked_rtl.fpga import vivado
from sharesmith._masked_rtl.fpga.build import FpgaBuild
from sharesmith._masked_rtl.fpga.ice40 import place_and_route
from sharesmith._masked_rtl.fpga.protocol import mailbox_loads, parse_reply
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.boards.package import load_package, usb_errors
from sharesmith._traces.boards.scope import Scope
from sharesmith._traces.boards.usb import attached_devices, find_device

CW305_PRODUCT_ID = 0xC305
_POLLS, _POLL_SECONDS = 5, 0.001
# The package drops this much of a file, as its header. An FPGA waits for the sync word.
_PADDING = b"\xff" * (124 + 64)
_REPLY_MS = 250
_DRAIN_SECONDS = 0.02


class FpgaPort(Protocol):
    advice: str
    """What to check if a configured FPGA is silent."""

    @property
    def image(self) -> bytes: ...

    def emulated(self) -> AbstractContextManager[None]: ...

    def open(self, scope: Scope) -> None:
        """Connect, and leave the FPGA as it is."""

    def configure(self) -> None:
        """Load the image, whatever the FPGA holds."""

    def exchange(self, request: bytes, length: int) -> bytes:
        """Return up to `length` bytes of the reply, unchecked. Silence is no byte, or zeros."""

    def drain(self) -> None:
        """Drop what is left of earlier replies."""


class Cw305Port:
    """The CW305 has a USB port of its own. Vivado is slow, so it runs only once that is found."""

    def __init__(self, build: FpgaBuild, bitstream: Path | None) -> None:
        self._build = build
        self._given = None if bitstream is None else vivado.read_bitstream(bitstream)
        self._target: Any = None
        self._payload = b""
        self.advice = (
            f"Check that the bitstream was made from the sources in {build.home}, and the 20-pin "
            "cable, which carries the clock."
        )
        vivado.write_project(build)

    @cached_property
    def image(self) -> bytes:
        find_cw305()
        return self._given or vivado.obtain_bitstream(self._build)

    def emulated(self) -> AbstractContextManager[None]:
        from sharesmith._traces.emulated.fpga import cw305_bench

        self._given = vivado.stand_in_bitstream(self._build)
        return cw305_bench(self._build, self._given).plugged_in()

    def open(self, scope: Scope) -> None:
        # The image comes first: it looks for the board, which Windows lets only one handle open.
        self._payload = _PADDING + self.image[self.image.index(vivado.SYNC_WORD) :]
        if self._target is not None:
            with suppress(*usb_errors()):
                self._target.dis()
        package = load_package()
        self._target = package.target(None, package.targets.CW305, sn=find_cw305(), slurp=False)
        self._target.vccint_set(1.0)

    def configure(self) -> None:
        self._target.fpga.FPGAProgram(
            io.BytesIO(self._payload), exceptOnDoneFailure=False, prog_speed=1e7
        )
        if not self._target.is_programmed():
            raise BoardError(
                "The CW305 did not take the bitstream: its DONE pin stays low. Set its mode "
                "switches to USB, and check that it has the chip that the bitstream is for (for an "
                f"XC7A35T, run build.tcl in {self._build.home} with '-tclargs 35t')."
            )

    def exchange(self, request: bytes, length: int) -> bytes:
        target = self._target
        *loads, last = mailbox_loads(request)
        for load in loads:
            target.fpga_write(0, bytearray(load))
            target.usb_trigger_toggle()
        target.fpga_write(0, bytearray(last))
        # The bus clock would be noise in the trace. A run is shorter than one USB request.
        target.usb_clk_setenabled(False)
        try:
            target.usb_trigger_toggle()
        finally:
            target.usb_clk_setenabled(True)
        for _ in range(_POLLS):
            raw = bytes(target.fpga_read(0, length))
            if parse_reply(raw):
                break
            time.sleep(_POLL_SECONDS)
        return raw

    def drain(self) -> None:
        """Each request clears the reply before it."""


class Ice40Port:
    """The scope sends the bitstream over SPI, and requests over its UART."""

    advice = "Check the target's power and clock jumpers, its seating, and the 20-pin cable."

    def __init__(self, build: FpgaBuild) -> None:
        self._build = build
        self.image = place_and_route(build)
        self._scope: Scope
        self._serial: Any

    def emulated(self) -> AbstractContextManager[None]:
        from sharesmith._traces.emulated.fpga import ice40_bench

        return ice40_bench(self._build, self.image).plugged_in()

    def open(self, scope: Scope) -> None:
        self._scope = scope
        self._connect(program=False)

    def configure(self) -> None:
        # The programmer reaches the SPI pins through whichever scope was opened last.
        load_package().common.utils.util.chipwhisperer_extra = self._scope.driver.advancedSettings
        self._connect(bsfile=io.BytesIO(self.image))

    def exchange(self, request: bytes, length: int) -> bytes:
        self._serial.write(bytearray(request))
        text: str = self._serial.read(length, timeout=_REPLY_MS)
        return text.encode("latin-1")

    def drain(self) -> None:
        time.sleep(_DRAIN_SECONDS)
        self._serial.flush()

    def _connect(self, **options: Any) -> None:
        package = load_package()
        self._serial = package.target(
            self._scope.driver, package.targets.CW305, platform="ss2_ice40", slurp=False, **options
        ).ss2


def find_cw305() -> str | None:
    """Return its serial number. `--serial` chooses the scope, so there may be only one."""
    if sum(device.product_id == CW305_PRODUCT_ID for device in attached_devices()) > 1:
        raise BoardError("Several CW305 boards are plugged in. Unplug all but the one to measure.")
    return find_device({CW305_PRODUCT_ID: "CW305"}).serial
