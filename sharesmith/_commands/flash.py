"""Build a design for a board, program it, and check its answers."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from sharesmith._base.files import PathLike
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.common.result import Result, exit_code_of
from sharesmith._masked_rtl.fpga.completeness import SharesMerged
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._traces.boards.errors import WrongAnswer
from sharesmith._traces.boards.options import BoardOptions
from sharesmith._traces.boards.session import flash_and_check, open_rig
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import DesignExperiment, ExperimentOptions


@dataclass(frozen=True, repr=False)
class Flashed(Result):
    """`passed` says whether the board gave the table's output for every input, or for a cipher's
    `operation` the model's; if not, `problem` names a wrong one. On an FPGA, `lut_check` says what
    was found of non-completeness after mapping.
    If that failed, nothing was flashed, and there is no scope and no firmware.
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

    @property
    def exit_code(self) -> int:
        return exit_code_of(self.passed)

    def __str__(self) -> str:
        if self.firmware_bytes is None:
            return f"FAILED, and nothing was flashed. {self.problem}"
        board = f"an emulated {self.board}" if self.emulated else self.board
        answer = "Known answers: every input of the table gave its output."
        if self.operation:
            answer = (
                f"Known answers: '{self.operation}' gave the model's results, under random masks."
            )
        name = f"{self.name} ({self.caveat})" if self.caveat else self.name
        return (
            f"Flashed {name} to {board}, through the {self.scope} {self.serial}: "
            f"{self.firmware_bytes:,} bytes, SHA-256 {self.firmware_sha256}.\n"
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
) -> Flashed:
    """Build the firmware of the design in `path`, program a board, and check its answers.

    An S-box runs its whole table. A cipher's firmware has one `operation`, by default its first.
    `serial` chooses among several ChipWhisperers. `scope` is one that the caller has opened with
    `chipwhisperer.scope()`; it is set up anew, and left open. `emulate` needs no board.
    `bitstream` is for a CW305: what Vivado built from the sources under `path`/fpga.
    """
    design = open_design(path)
    experiment = choose_experiment(design, ExperimentOptions(operation=operation), on_core=False)
    assert isinstance(experiment, DesignExperiment)
    options = BoardOptions(emulate=emulate, scope=scope, serial=serial, bitstream=bitstream)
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
        )
