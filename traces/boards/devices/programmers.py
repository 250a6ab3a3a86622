"""Writing a firmware through a chip's bootloader, with the checks that the package leaves out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from sharesmith._masked_c.firmware.boards import Board, Chip
from sharesmith._masked_c.firmware.image import FlashImage, intel_hex
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.boards.package import load_package
from sharesmith._traces.boards.scope import Scope, one_line

_WRITE_ATTEMPTS, _SAM4S_ATTEMPTS = 2, 3
_SAM4S_RESET_SECONDS = 0.25  # held and then waited, as in NewAE's set-up script
_SAM_BA_BAUD, _SAM_BA_MS = 115_200, 250
# Only in this family does a board's chip come in two sizes under one id.
_STM32F0_FLASH_KIB_ADDRESS = 0x1FFF_F7CC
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
_STILL_IN_BOOTLOADER = (
    "the chip still starts its bootloader after a power cycle. If the target has a supply of its "
    "own, power it from the scope instead."
)


def write_firmware(scope: Scope, firmware: FlashImage) -> None:
    """Erase, write and read back. Whatever happens, the serial line and the chip are let go."""
    write = _write_sam4s if firmware.board.chip.family == "sam4s" else _write_stm32
    with TemporaryDirectory(prefix="sharesmith-") as folder:
        write(scope, firmware, Path(folder))


def restart_target(scope: Scope, board: Board, *, is_stuck: bool = False) -> None:
    """Reset the chip. A SAM4S that `is_stuck` in its bootloader needs a power cycle first."""
    if board.chip.family != "sam4s":
        scope.reset_target()
        return
    if is_stuck:
        scope.cycle_target_power()
    scope.reset_target(_SAM4S_RESET_SECONDS)


def sam_ba_answers(scope: Scope) -> bool:
    """A blank SAM4S starts its monitor by itself. End any stray command, and look for a prompt."""
    port = scope.driver._get_usart()
    port.init(_SAM_BA_BAUD)
    port.flush()
    port.write(b"\x80\x80##")
    return b"\n\r>" in bytes(port.read(6, _SAM_BA_MS))


def _write_stm32(scope: Scope, firmware: FlashImage, folder: Path) -> None:
    board, origin = firmware.board, firmware.board.chip.flash_origin
    path = folder / "firmware.hex"
    path.write_text(intel_hex(origin, firmware.image))
    for attempts_left in reversed(range(_WRITE_ATTEMPTS)):
        with _stm32_bootloader(scope, firmware) as programmer:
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
def _stm32_bootloader(scope: Scope, firmware: FlashImage) -> Iterator[Any]:
    """Yield the programmer, once the chip is known to be the board's, and to have room."""
    board = firmware.board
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
        chips = _chips_with(identifier, board)
        if len(chips) > 1 and len(firmware.image) > chips[0].flash_bytes:
            reported = _reported_flash_bytes(loader, board)
            chips = [chip for chip in chips if chip.flash_bytes == reported] or chips
        _require_room(firmware, chips[0])
        yield programmer
    finally:
        programmer.close()


def _reported_flash_bytes(loader: Any, board: Board) -> int | None:
    """Return None if the bootloader does not tell, as that of a protected chip does not."""
    try:
        with _step(board, "reading the size of the flash", _PROTECTED):
            word = bytes(loader.cmdReadMemory(_STM32F0_FLASH_KIB_ADDRESS, 4))
    except BoardError:
        return None
    return 1024 * int.from_bytes(word[:2], "little")


def _write_sam4s(scope: Scope, firmware: FlashImage, folder: Path) -> None:
    """Its boot ROM may garble a first attempt, and may keep starting until the power is cycled."""
    board = firmware.board
    for attempts_left in reversed(range(_SAM4S_ATTEMPTS)):
        scope.cycle_target_power()
        try:
            _write_sam4s_once(scope, firmware, folder)
            restart_target(scope, board, is_stuck=True)
            if sam_ba_answers(scope):
                raise BoardError(f"On {board.name}, {_STILL_IN_BOOTLOADER}")
            return
        except BoardError:
            if not attempts_left:
                raise


def _write_sam4s_once(scope: Scope, firmware: FlashImage, folder: Path) -> None:
    board = firmware.board
    path = folder / "firmware.bin"
    path.write_bytes(firmware.image)
    programmer = load_package().programmers.SAM4SProgrammer()
    programmer.scope = scope.driver
    try:
        with _step(board, "reaching the bootloader", _NO_BOOTLOADER):
            programmer.find()
            identifier = programmer.get_prog().chip_id()
        _require_room(firmware, _chips_with(identifier, board, ignored=_SAM4S_PACKAGE_BITS)[0])
        with _step(board, "erasing", _PROTECTED):
            programmer.erase()
        with _step(board, "writing", _LEFT_ERASED):
            programmer.program(str(path))
    finally:
        with suppress(AttributeError):  # it has no baud rate to restore if it failed early
            programmer.close()


def _chips_with(identifier: int, board: Board, ignored: int = 0) -> list[Chip]:
    """Return the board's chips that report this id, the smallest first."""
    chips = [chip for chip in board.chips if not (identifier ^ chip.identifier) & ~ignored]
    if not chips:
        known = " or ".join(dict.fromkeys(f"{chip.identifier:#x}" for chip in board.chips))
        name = board.chip.name if len(board.chips) == 1 else board.chip.family.upper()
        raise BoardError(
            f"The target's chip has the id {identifier:#x}, but the {name} of {board.name} "
            f"has {known}. Name the board that you have; 'sharesmith list' shows them."
        )
    return chips


def _require_room(firmware: FlashImage, chip: Chip) -> None:
    for memory, needed, present in (
        ("flash", len(firmware.image), chip.flash_bytes),
        ("RAM", firmware.ram_bytes, chip.ram_bytes),
    ):
        if needed > present:
            raise BoardError(
                f"The firmware needs {needed:,} bytes of {memory}, but this {firmware.board.name} "
                f"has an {chip.name}, with {present:,}. Choose a larger board, or a smaller design."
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
