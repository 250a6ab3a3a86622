"""The boards by name, each with what builds a design for it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sharesmith._base.errors import require_choice
from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._share_gen.design import Design
from sharesmith._traces.boards.device import Device
from sharesmith._traces.boards.microcontroller import Microcontroller

# Called with the design, the board's name and a folder that lasts as long as the device.
_BUILDERS: dict[str, Callable[[Design, str, Path], Device]] = {
    **dict.fromkeys(BOARDS, Microcontroller.build),
}


def board_names() -> list[str]:
    return list(_BUILDERS)


def build_device(design: Design, board: str, folder: Path) -> Device:
    require_choice("board", board, _BUILDERS)
    return _BUILDERS[board](design, board, folder)
