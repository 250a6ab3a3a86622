"""The microcontroller boards. A board with a chip of a known family is one more record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

RAM_ORIGIN = 0x2000_0000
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
    """The chips that it has shipped with, the pin of port A that triggers, and the scopes it fits.

    The chips are of one family, and the smallest is first. The usual scope is first.
    """

    name: str
    chips: tuple[Chip, ...]
    trigger_pin: int
    scopes: tuple[str, ...]

    @property
    def chip(self) -> Chip:
        """The smallest chip. What runs on it runs on the others."""
        return self.chips[0]


_NANO_CHIPS = (
    Chip("STM32F030x4", "stm32f0", "m0", 0x0800_0000, 16 * _KIB, 4 * _KIB, 0x444),
    Chip("STM32F030x6", "stm32f0", "m0", 0x0800_0000, 32 * _KIB, 4 * _KIB, 0x444),
    Chip("STM32F04xx4", "stm32f0", "m0", 0x0800_0000, 16 * _KIB, 6 * _KIB, 0x445),
    Chip("STM32F04xx6", "stm32f0", "m0", 0x0800_0000, 32 * _KIB, 6 * _KIB, 0x445),
)
_F303 = Chip("STM32F303", "stm32f3", "m4", 0x0800_0000, 256 * _KIB, 40 * _KIB, 0x422)
_F4 = Chip("STM32F405/415", "stm32f4", "m4", 0x0800_0000, 1024 * _KIB, 128 * _KIB, 0x413)
_SAM4S2 = Chip("SAM4S2", "sam4s", "m4", 0x0040_0000, 128 * _KIB, 64 * _KIB, 0x288B_07E0)

BOARDS = {
    board.name: board
    for board in (
        Board("cwlite-stm32f3", (_F303,), 12, ("Lite", "Pro", "Husky", "Husky Plus")),
        Board("cw308-stm32f3", (_F303,), 12, ("Pro", "Lite", "Husky", "Husky Plus")),
        Board("cw308-stm32f4", (_F4,), 12, ("Lite", "Pro", "Husky", "Husky Plus")),
        Board("cwnano", _NANO_CHIPS, 7, ("Nano",)),
        Board("husky-sam4s", (_SAM4S2,), 7, ("Husky", "Husky Plus", "Lite", "Pro")),
    )
}
