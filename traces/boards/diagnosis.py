"""Walking from the Python package to the target's chip, and stopping at the first thing amiss."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Literal

from sharesmith._masked_c.firmware.boards import BOARDS, Board
from sharesmith._masked_rtl.fpga.boards import CW305, FPGA_BOARDS
from sharesmith._traces.boards.devices.fpga import Fpga
from sharesmith._traces.boards.devices.fpga_ports import find_cw305
from sharesmith._traces.boards.devices.link import Link, Refusal
from sharesmith._traces.boards.devices.programmers import sam_ba_answers
from sharesmith._traces.boards.errors import BoardError, FailedAttempt
from sharesmith._traces.boards.models import SCOPES
from sharesmith._traces.boards.package import INSTALL_ADVICE, load_package, quietly, usb_errors
from sharesmith._traces.boards.scope import Scope, one_line
from sharesmith._traces.boards.usb import NoDevice, find_device

_TESTED_PACKAGE = "6.0.0"
_STEPS = ("chipwhisperer", "usb", "scope", "target")


@dataclass(frozen=True)
class DoctorCheck:
    """One finding. Unless it is "ok", `detail` says what to do."""

    name: str
    status: Literal["ok", "note", "problem"]
    detail: str


def examine_board(name: str | None, *, emulate: bool, serial: str | None) -> list[DoctorCheck]:
    """Return one check for each step. Absence is a problem only if a board was asked for."""
    checks: list[DoctorCheck] = []
    try:
        for check in _walk(name, emulate, serial):
            checks.append(check)
    except BoardError as error:
        is_absent = isinstance(error, NoDevice) or not checks
        is_optional = is_absent and name is None and serial is None and not emulate
        checks.append(
            DoctorCheck(_STEPS[len(checks)], "note" if is_optional else "problem", str(error))
        )
    skipped = f"Not checked: see {checks[-1].name} first."
    return checks + [DoctorCheck(step, "note", skipped) for step in _STEPS[len(checks) :]]


def _walk(name: str | None, emulate: bool, serial: str | None) -> Iterator[DoctorCheck]:
    board, is_fpga = BOARDS.get(name or ""), name in FPGA_BOARDS
    version = load_package().__version__
    if version == _TESTED_PACKAGE:
        yield DoctorCheck("chipwhisperer", "ok", version)
    else:
        detail = f"{version} is installed, but only {_TESTED_PACKAGE} is tested. {INSTALL_ADVICE}"
        yield DoctorCheck("chipwhisperer", "note", detail)

    with ExitStack() as stack:
        if emulate:
            from sharesmith._traces.emulated.bench import microcontroller_bench

            board = board or BOARDS["husky-sam4s" if is_fpga else next(iter(BOARDS))]
            stack.enter_context(microcontroller_bench(board.name).plugged_in())
        models = Fpga.scopes if is_fpga else board.scopes if board else tuple(SCOPES)
        device = find_device({SCOPES[model].product_id: model for model in models}, serial)
        yield DoctorCheck(
            "usb", "ok", f"{device.name} {device.serial} is plugged in, and can be opened"
        )

        scope = Scope.connect(models, device.serial)
        stack.callback(scope.release, disconnect=True)
        try:
            yield _check_scope(scope)
            yield _check_fpga(name, emulate) if is_fpga else _check_target(scope, board)
        except usb_errors() as error:
            raise BoardError(f"The scope failed ({one_line(error)}). Replug it.") from None


def _check_scope(scope: Scope) -> DoctorCheck:
    with quietly():
        scope.set_up()
    running, latest = scope.driver.fw_version_str, scope.driver.latest_fw_str
    detail = f"{'emulated ' * scope.emulated}{scope.model.name}, firmware {running}"
    if _numbers(running) >= _numbers(latest):
        return DoctorCheck("scope", "ok", detail)
    advice = f"Upgrade it to {latest}, in Python: chipwhisperer.scope().upgrade_firmware()"
    return DoctorCheck("scope", "note", f"{detail}. {advice}")


def _check_fpga(name: str | None, emulate: bool) -> DoctorCheck:
    found = f"CW305 {find_cw305()} is plugged in. " if name == CW305.name and not emulate else ""
    return DoctorCheck("target", "note", f"{found}Only 'sharesmith flash' tests the FPGA itself.")


def _check_target(scope: Scope, board: Board | None) -> DoctorCheck:
    """Use the serial line alone, as any chip may be attached.

    The line that starts an STM32's bootloader erases a SAM4S, and the reset line clears an iCE40.
    """
    with quietly():
        link = Link(scope)
        link.resynchronise()
        with suppress(FailedAttempt, Refusal):
            link.ask("v", reply=1)
            return DoctorCheck("target", "ok", "its firmware answers in SimpleSerial 2.1")
        if not sam_ba_answers(scope):
            return DoctorCheck(
                "target",
                "note",
                "No SimpleSerial 2.1 firmware answers, as is normal before the first 'sharesmith "
                "flash', which also identifies the chip. After one, check the power, the clock "
                "jumper and the cable, and reset the target.",
            )
    if board is None or board.chip.family == "sam4s":
        return DoctorCheck("target", "ok", "the bootloader of a blank SAM4S answers")
    return DoctorCheck(
        "target",
        "problem",
        f"The bootloader of a blank SAM4S answers, but {board.name} has an {board.chip.name}. "
        "Name the board that you have; 'sharesmith list' shows them.",
    )


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
