"""Check the tools, the USB permissions, the scope and the target."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.metadata import version

from sharesmith._base.errors import ToolError, require_choice
from sharesmith._base.tools import run_tool
from sharesmith._commands.common.result import PASSED, UNDECIDED, Result
from sharesmith._masked_rtl.netlist.front_ends import slang
from sharesmith._masked_rtl.physical.tables import HOW_TO_GET_CELLS, default_liberty
from sharesmith._traces.boards.diagnosis import DoctorCheck, examine_board
from sharesmith._traces.boards.options import board_names

# Program: the flag that prints its version, and what needs it.
_TOOLS = {
    "yosys": ("-V", "verify, cost and run"),
    "ghdl": ("--version", "VHDL"),
    "verilator": ("--version", "testing the Verilog"),
    "arm-none-eabi-gcc": ("--version", "all Cortex-M code and firmware"),
    "cc": ("--version", "the FPGA boards"),
    "sta": ("-version", "the delay in cost and compare"),
    "iverilog": (None, "the tests of the energy figures"),
    "nextpnr-ice40": ("--version", "the board cw312-ice40"),
    "icepack": (None, "the board cw312-ice40"),
}
# The optional programs, with the boards that cannot do without them.
_BOARDS_OF_TOOL: dict[str, tuple[str, ...]] = {
    "ghdl": (),
    "sta": (),
    "iverilog": (),
    "cc": ("cw305", "cw312-ice40"),
    "nextpnr-ice40": ("cw312-ice40",),
    "icepack": ("cw312-ice40",),
}
_TOOL_TIMEOUT_SECONDS = 30
_MARKS = {"ok": "ok", "note": "note", "problem": "PROBLEM"}


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """`passed` says that no check found a problem. A note is about something optional."""

    passed: bool
    checks: tuple[DoctorCheck, ...]

    @property
    def exit_code(self) -> int:
        return PASSED if self.passed else UNDECIDED

    def __str__(self) -> str:
        width = max(len(check.name) for check in self.checks)
        return "\n".join(
            f"{_MARKS[check.status]:8}{check.name:{width}}  {check.detail}" for check in self.checks
        )


def doctor(
    *, board: str | None = None, emulate: bool = False, serial: str | None = None
) -> Diagnosis:
    """Check what sharesmith needs, and say what to do about each thing that is amiss.

    Without `board`, an absent ChipWhisperer is a note: the simulators need none. The target is
    only asked over its serial line: it is never reset, erased or written.
    """
    if board is not None:
        require_choice("board", board, board_names())
    checks = [_check_tool(name, board) for name in _TOOLS]
    checks += [_check_slang(), _check_cells()]
    checks += examine_board(board, emulate=emulate, serial=serial)
    return Diagnosis(all(check.status != "problem" for check in checks), tuple(checks))


def _check_slang() -> DoctorCheck:
    """It is not started, since its first start takes minutes."""
    if slang.is_installed():
        return DoctorCheck("slang", "ok", f"{slang.PACKAGE} {version(slang.PACKAGE)}")
    detail = f"It is needed for full SystemVerilog. {slang.HOW_TO_GET}"
    return DoctorCheck("slang", "note", f"{slang.PACKAGE} was not found. {detail}")


def _check_cells() -> DoctorCheck:
    if found := default_liberty():
        return DoctorCheck("cell library", "ok", str(found))
    return DoctorCheck("cell library", "note", f"For delay and energy, {HOW_TO_GET_CELLS}.")


def _check_tool(name: str, board: str | None) -> DoctorCheck:
    flag, purpose = _TOOLS[name]
    try:
        done = run_tool(name, [flag or "-h"], timeout=_TOOL_TIMEOUT_SECONDS, check=bool(flag))
    except ToolError as error:
        is_needed = name not in _BOARDS_OF_TOOL or board in _BOARDS_OF_TOOL[name]
        detail = f"{' '.join(str(error).split())} It is needed for {purpose}."
        return DoctorCheck(name, "problem" if is_needed else "note", detail)
    lines = (done.stdout or done.stderr).strip().splitlines()
    return DoctorCheck(name, "ok", lines[0] if flag and lines else "found")
