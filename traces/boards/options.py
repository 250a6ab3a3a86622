"""The boards by name, and what a user may choose about one."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.options import Options
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_rtl.fpga.boards import CW305, FPGA_BOARDS
from sharesmith._traces.boards.models import ScopeModel

MAX_SAMPLES = 4_000_000


@dataclass(frozen=True)
class BoardOptions(Options):
    """A `scope` that the caller opened is set up anew, and left open.

    Pilot traces choose a `gain`, `samples` or `offset` that is None.
    """

    emulate: bool = False
    scope: Any = None
    serial: str | None = None
    gain: float | None = None
    samples: int | None = None
    offset: int | None = None
    bitstream: PathLike | None = None

    def check_for_board(self, board: str) -> None:
        require_choice("board", board, board_names())
        if self.bitstream is not None and board != CW305.name:
            raise InputError(f"--bitstream is for {CW305.name}, not for {board}. Drop it.")
        if self.bitstream is not None and self.emulate:
            raise InputError("An emulated CW305 cannot run Vivado's bitstream. Drop --bitstream.")
        gain: object = self.gain
        if gain is not None and (isinstance(gain, bool) or not isinstance(gain, Real)):
            raise InputError(f"gain must be a number of decibels, not {gain!r}.")
        if self.samples is not None:
            require_integer("samples", self.samples, 1, MAX_SAMPLES)
        if self.offset is not None:
            require_integer("offset", self.offset, 0, MAX_SAMPLES)
        if self.scope is not None and (self.emulate or self.serial is not None):
            raise InputError("An open scope is the board to use. Leave out emulate and serial.")

    def check_for_scope(self, model: ScopeModel) -> None:
        if self.gain is None:
            return
        if model.gains is None:
            raise InputError(f"The ChipWhisperer {model.name} has a fixed gain. Leave --gain out.")
        low, high = model.gains
        if not low <= self.gain <= high:
            raise InputError(
                f"gain must be from {low:g} to {high:g} dB on a {model.name}, not {self.gain:g}."
            )


def board_names() -> list[str]:
    return [*BOARDS, *FPGA_BOARDS]


def refuse_fpgas(*targets: str) -> None:
    """For a design that is more than one table, which is all that an FPGA's harness can hold."""
    for name in targets:
        if name in FPGA_BOARDS:
            raise InputError(
                f"{name} runs S-box designs only. Test a cipher's core on sim-rtl, or its C on one "
                f"of: {', '.join(BOARDS)}."
            )
