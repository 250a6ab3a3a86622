"""The boards by name, each with what builds a design for it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.files import PathLike
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_rtl.fpga.boards import CW305, FPGA_BOARDS
from sharesmith._traces.boards.devices.cipher_device import CipherDevice
from sharesmith._traces.boards.devices.device import Device
from sharesmith._traces.boards.devices.fpga import Fpga
from sharesmith._traces.boards.devices.microcontroller import Microcontroller
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment
from sharesmith._traces.campaign.experiment import Experiment
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment

# What a board can run. Each builder takes the experiment, the board's name and a folder that lasts
# as long as the device.
_BUILDERS: dict[type[Experiment], dict[str, Callable[..., Device]]] = {
    SboxExperiment: dict.fromkeys(BOARDS, Microcontroller.build)
    | dict.fromkeys(FPGA_BOARDS, Fpga.build),
    CipherExperiment: dict.fromkeys(BOARDS, CipherDevice.build),
}


def board_names() -> list[str]:
    return [*BOARDS, *FPGA_BOARDS]


def check_bitstream_use(bitstream: PathLike | None, board: str, *, emulate: bool) -> None:
    """Refuse a user's bitstream where it would not be what runs."""
    if bitstream is not None and board != CW305.name:
        raise InputError(f"--bitstream is for {CW305.name}, not for {board}. Drop it.")
    if bitstream is not None and emulate:
        raise InputError("An emulated CW305 cannot run Vivado's bitstream. Drop --bitstream.")


def require_board_runs(kind: type[Experiment], board: str) -> None:
    if board not in _BUILDERS[kind]:
        raise InputError(
            f"{board} runs S-box designs only. Test a cipher's core on sim-rtl, or its C on one "
            f"of: {', '.join(BOARDS)}."
        )


def build_device(
    experiment: Experiment, board: str, folder: Path, bitstream: PathLike | None = None
) -> Device:
    require_board_runs(type(experiment), board)
    given = [] if bitstream is None else [Path(bitstream)]
    return _BUILDERS[type(experiment)][board](experiment, board, folder, *given)
