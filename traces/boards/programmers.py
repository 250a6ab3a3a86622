"""Writing a firmware through a chip's bootloader, with the checks that the package leaves out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

from sharesmith._masked_c.firmware.boards import Board
from sharesmith._masked_c.firmware.build import Firmware
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.boards.package import load_package
from sharesmith._traces.boards.scope import Scope, one_line

_WRITE_ATTEMPTS = 2
_HEX_LINE_BYTES = 16
_SAM4S_PACKAGE_BITS = 0x0030_001F
_NO_BOOTLOADER = (
    "Check that this is the board that you have, and its power, its clock jumper and the 20-pin "
    "cable."
)
_PROTECTED = (
    "The flash is probably read- or write-protected. sharesmith never lifts protection: do it "
    "with a debug probe, if the chip's contents may be lost."
)
_LEFT_ERASED = "The chip is left erased or half written. Check its supply, and flash again."


def write_firmware(scope: Scope, firmware: Firmware) -> None:
    """Erase, write and read back. Whatever happens, the serial line and the chip are let go."""
    if firmware.board.chip.family == "sam4s":
        _write_sam4s(scope, firmware)
    else:
        _write_stm32(scope, firmware)


def _write_stm32(scope: Scope, firmware: Firmware) -> None:
    board, origin = firmware.board, firmware.board.chip.flash_origin
    path = firmware.elf.with_suffix(".hex")
    path.write_text(_intel_hex(origin, firmware.image))
    for attempts_left in reversed(range(_WRITE_ATTEMPTS)):
        with _stm32_bootloader(scope, board) as programmer:
            with _step(board, "erasing", _PROTECTED):
                programmer.erase()
            try:
                with _step(board, "writing", _LEFT_ERASED):
                    programmer.program(str(path))
                    # The package's own verification passes when reads return nothing.
                    written = programmer.stm32prog().readMemory(origin, len(firmware.image), True)
                    if bytes(written) != firmware.image:
                        raise OSError("what was read back is not the image")
                return
            except BoardError:
                if not attempts_left:
                    raise


@contextmanager
def _stm32_bootloader(scope: Scope, board: Board) -> Iterator[Any]:
    programmer = load_package().programmers.STM32FProgrammer()
    programmer.scope = scope.driver
    loader = programmer.stm32prog()
    loader.scope = scope.driver
    programmer.open()
    try:
        # The package's steps stay, but not its way of raising the boot line.
        with (
            patch.object(loader, "set_boot", lambda is_high: None),
            patch.object(loader, "reset", scope.start_st_bootloader),
            _step(board, "reaching the bootloader", _NO_BOOTLOADER),
        ):
            programmer.find()
            identifier = loader.cmdGetID()
        _require_chip(board, identifier)
        yield programmer
    finally:
        programmer.close()


def _write_sam4s(scope: Scope, firmware: Firmware) -> None:
    board = firmware.board
    path = firmware.elf.with_suffix(".bin")
    path.write_bytes(firmware.image)
    programmer = load_package().programmers.SAM4SProgrammer()
    programmer.scope = scope.driver
    try:
        with _step(board, "reaching the bootloader", _NO_BOOTLOADER):
            programmer.find()
            identifier = programmer.get_prog().chip_id()
        _require_chip(board, identifier, ignored=_SAM4S_PACKAGE_BITS)
        with _step(board, "erasing", _PROTECTED):
            programmer.erase()
        with _step(board, "writing", _LEFT_ERASED):
            programmer.program(str(path))
    finally:
        with suppress(AttributeError):  # it has no baud rate to restore if it failed early
            programmer.close()


def _require_chip(board: Board, identifier: int, ignored: int = 0) -> None:
    chip = board.chip
    if (identifier ^ chip.identifier) & ~ignored:
        raise BoardError(
            f"The target's chip has the id {identifier:#x}, but the {chip.name} of {board.name} "
            f"has {chip.identifier:#x}. Name the board that you have; 'sharesmith list' shows them."
        )


@contextmanager
def _step(board: Board, step: str, advice: str) -> Iterator[None]:
    import usb1

    try:
        yield
    except usb1.USBError:
        raise
    except Exception as error:  # a short or odd reply trips the package in many ways
        raise BoardError(f"On {board.name}, {step} failed ({one_line(error)}). {advice}") from None


def _intel_hex(origin: int, image: bytes) -> str:
    def record(kind: int, address: int, data: bytes) -> str:
        body = bytes([len(data), address >> 8 & 0xFF, address & 0xFF, kind]) + data
        return f":{body.hex().upper()}{-sum(body) & 0xFF:02X}\n"

    lines = []
    for start in range(0, len(image), _HEX_LINE_BYTES):
        address = origin + start
        if start == 0 or address & 0xFFFF == 0:
            lines.append(record(4, 0, (address >> 16).to_bytes(2, "big")))
        lines.append(record(0, address, image[start : start + _HEX_LINE_BYTES]))
    return "".join([*lines, record(1, 0, b"")])
