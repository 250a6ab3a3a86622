"""The boards by name, each with what builds a design for it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_choice
from sharesmith._base.files import PathLike
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_rtl.fpga.boards import CW305, FPGA_BOARDS
from sharesmith._share_gen.design import Design
from sharesmith._traces.boards.devices.cipher_device import CipherDevice
from sharesmith._traces.boards.devices.device import Device
from sharesmith._traces.boards.devices.fpga import Fpga
from sharesmith._traces.boards.devices.microcontroller import Microcontroller
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment

# Called with the design, the board's name and a folder that lasts as long as the device.
_BUILDERS: dict[str, Callable[[Design, str, Path], Device]] = {
    **dict.fromkeys(BOARDS, Microcontroller.build),
    **dict.fromkeys(FPGA_BOARDS, Fpga.build),
}


def board_names() -> list[str]:
    return list(_BUILDERS)


def check_bitstream_use(bitstream: PathLike | None, board: str, *, emulate: bool) -> None:
    """Refuse a user's bitstream where it would not be what runs."""
    if bitstream is not None and board != CW305.name:
        raise InputError(f"--bitstream is for {CW305.name}, not for {board}. Drop it.")
    if bitstream is not None and emulate:
        raise InputError("An emulated CW305 cannot run Vivado's bitstream. Drop --bitstream.")


def check_cipher_board(board: str) -> None:
    if board in FPGA_BOARDS:
        raise InputError(
            f"{board} runs S-box designs only. Test a cipher's core on sim-rtl, or its C on one "
            f"of: {', '.join(BOARDS)}."
        )


def build_device(
    experiment: Any, board: str, folder: Path, bitstream: PathLike | None = None
) -> Device:
    require_choice("board", board, _BUILDERS)
    if isinstance(experiment, CipherExperiment):
        check_cipher_board(board)
        return CipherDevice.build(experiment, board, folder)
    if bitstream is not None:
        return Fpga.build(experiment.design, board, folder, Path(bitstream))
    return _BUILDERS[board](experiment.design, board, folder)
