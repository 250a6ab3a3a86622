"""The microcontroller boards. A board with a chip of a known family is one more record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

RAM_ORIGIN = 0x2000_0000
BAUD = 230_400
_KIB = 1024

Family = Literal["stm32f0", "stm32f3", "stm32f4", "sam4s"]


@dataclass(frozen=True)
class Chip:
    """A microcontroller. `identifier` is what its bootloader reports."""

    name: str
    family: Family
    core: str
    flash_origin: int
    flash_bytes: int
    ram_bytes: int
    identifier: int


@dataclass(frozen=True)
class Board:
    """A chip, the pin of its port A that triggers, and the scopes it fits, the usual one first."""

    name: str
    chip: Chip
    trigger_pin: int
    scopes: tuple[str, ...]


# Some Nanos carry a part with 32 KiB, but only 16 KiB are sure to be there.
_F030 = Chip("STM32F030", "stm32f0", "m0", 0x0800_0000, 16 * _KIB, 4 * _KIB, 0x444)
_F303 = Chip("STM32F303", "stm32f3", "m4", 0x0800_0000, 256 * _KIB, 40 * _KIB, 0x422)
_F415 = Chip("STM32F415", "stm32f4", "m4", 0x0800_0000, 1024 * _KIB, 128 * _KIB, 0x413)
_SAM4S2 = Chip("SAM4S2", "sam4s", "m4", 0x0040_0000, 128 * _KIB, 64 * _KIB, 0x288B_07E0)

BOARDS = {
    board.name: board
    for board in (
        Board("cwlite-stm32f3", _F303, 12, ("Lite", "Pro", "Husky", "Husky Plus")),
        Board("cw308-stm32f3", _F303, 12, ("Pro", "Lite", "Husky", "Husky Plus")),
        Board("cw308-stm32f4", _F415, 12, ("Lite", "Pro", "Husky", "Husky Plus")),
        Board("cwnano", _F030, 7, ("Nano",)),
        Board("husky-sam4s", _SAM4S2, 7, ("Husky", "Husky Plus", "Lite", "Pro")),
    )
}
