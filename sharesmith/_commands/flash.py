"""Build a design for a board, program it, and check its answers."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._base.files import PathLike
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.common.firmware_input import open_firmware
from sharesmith._commands.common.result import Result, exit_code_of
from sharesmith._masked_rtl.fpga.completeness import SharesMerged
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._traces.boards.errors import WrongAnswer
from sharesmith._traces.boards.options import BoardOptions
from sharesmith._traces.boards.session import flash_and_check, open_rig
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import ExperimentOptions
from sharesmith._traces.targets import choose_for_targets


@dataclass(frozen=True, repr=False)
class Flashed(Result):
    """`passed` says whether the board gave the table's output for every input, or for a cipher's
    `operation` the model's; if not, `problem` names a wrong one. On an FPGA, `lut_check` says what
    was found of non-completeness after mapping.
    If that failed, nothing was flashed, and there is no scope and no firmware.
    Somebody's firmware has a `protocol` and maybe a `cipher`, and no hash if it was on the target.
    """

    name: str
    board: str
    scope: str | None
    serial: str | None
    emulated: bool
    firmware_sha256: str | None
    firmware_bytes: int | None
    passed: bool
    problem: str | None
    lut_check: str | None = None
    operation: str | None = None
    caveat: str | None = None
    protocol: str | None = None
    cipher: str | None = None

    @property
    def exit_code(self) -> int:
        return exit_code_of(self.passed)

    def __str__(self) -> str:
        if self.scope is None:
            return f"FAILED, and nothing was flashed. {self.problem}"
        board = f"an emulated {self.board}" if self.emulated else self.board
        answer = "Known answers: every input of the table gave its output."
        if self.operation:
            answer = (
                f"Known answers: '{self.operation}' gave the model's results, under random masks."
            )
        name = f"{self.name} ({self.caveat})" if self.caveat else self.name
        if self.protocol:
            right = f"those of {self.cipher}" if self.cipher else "the same under other masks"
            answer = f"It speaks {self.protocol}. Its replies are {right}."
        way = f"{board}, through the {self.scope} {self.serial}"
        done = f"Nothing was flashed to {way}: it keeps its firmware.\n"
        if self.firmware_bytes is not None:
            size = f"{self.firmware_bytes:,} bytes, SHA-256 {self.firmware_sha256}"
            done = f"Flashed {name} to {way}: {size}.\n"
        return (
            done
            + (f"Non-completeness: {self.lut_check}.\n" if self.lut_check else "")
            + (answer if self.passed else f"FAILED. {self.problem}")
        )


def flash(
    path: PathLike,
    *,
    board: str,
    operation: str | None = None,
    emulate: bool = False,
    serial: str | None = None,
    scope: Any = None,
    bitstream: PathLike | None = None,
    setup: PathLike | None = None,
) -> Flashed:
    """Build the firmware of the design in `path`, program a board, and check its answers.

    An S-box runs its whole table. A cipher's firmware has one `operation`, by default its first.
    `serial` chooses among several ChipWhisperers. `scope` is one that the caller has opened with
    `chipwhisperer.scope()`; it is set up anew, and left open. `emulate` needs no board.
    `bitstream` is for a CW305: what Vivado built from the sources under `path`/fpga.

    `path` may be anybody's SimpleSerial firmware, as a .hex or .elf file, or "on-target" for the
    one that the board holds. Without a `setup` file, that is taken for simpleserial-aes.
    """
    firmware = open_firmware(path, {"setup": setup})
    if setup is not None and not firmware:
        raise InputError(f"--setup is for a .hex or .elf file, and {path} is none. Drop it.")
    design, varied = firmware or open_design(path), ExperimentOptions(operation=operation)
    options = BoardOptions(emulate=emulate, scope=scope, serial=serial, bitstream=bitstream)
    if firmware:
        options.check_for_board(board)
        experiment = choose_for_targets(firmware, varied, [board])
    else:
        experiment = choose_experiment(design, varied, on_core=False)
    with progress_bars() as progress, ExitStack() as stack:
        try:
            rig = stack.enter_context(open_rig(experiment, board, options, progress))
        except SharesMerged as error:
            found = str(error)
            return Flashed(design.name, board, None, None, emulate, None, None, False, found, found)
        problem = None
        try:
            flash_and_check(rig, progress)
        except WrongAnswer as error:
            problem = str(error)
        return Flashed(
            name=design.name,
            board=board,
            scope=rig.scope.model.name,
            serial=rig.scope.serial,
            emulated=rig.scope.emulated,
            firmware_sha256=rig.device.settings["firmware_sha256"],
            firmware_bytes=rig.device.settings["firmware_bytes"],
            passed=problem is None,
            problem=problem,
            lut_check=rig.device.settings.get("lut_check"),
            operation=experiment.operation,
            caveat=design.caveat,
            protocol=rig.device.settings.get("protocol"),
            cipher=firmware.setup.cipher if firmware else None,
        )
