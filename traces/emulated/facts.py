"""What the real boards are like, each figure with its source.

Nothing here comes from sharesmith's drivers, so that a wrong figure in one fails against it.
"Logs" are those of NewAE's own hardware tests: newaetech/ChipWhisperer-Test-Results at c4fac22,
under tutorials/. "The package" is chipwhisperer 6.0.0.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

_KIB = 1024

Family = Literal["stm32f0", "stm32f3", "stm32f4", "sam4s"]

RAM_ORIGIN = 0x2000_0000
"""NewAE's linker scripts, for every chip here."""
VENDOR_ID, CW305_PRODUCT_ID = 0x2B3E, 0xC305
"""The package's naeusb.py and CW305.py."""
LOGGED_GAIN_DB = 25.0
"""What the package's `default_setup` sets, and so the gain of the traces in the logs."""


@dataclass(frozen=True)
class ScopeFacts:
    """From the package's scope classes. `version` is that of the firmware that it carries."""

    name: str
    product: str
    product_id: int
    version: tuple[int, int, int]
    hardware_type: int
    bits: int
    max_samples: int
    samples_per_cycle: int
    segment_samples: int = 0


SCOPES = {
    scope.name: scope
    for scope in (
        ScopeFacts("Nano", "ChipWhisperer Nano", 0xACE0, (0, 66, 0), 0, 8, 100_000, 1),
        ScopeFacts("Lite", "ChipWhisperer Lite", 0xACE2, (0, 65, 0), 8, 10, 24_400, 4),
        ScopeFacts("Pro", "ChipWhisperer CW1200", 0xACE3, (1, 62, 0), 9, 10, 96_000, 4),
        ScopeFacts("Husky", "ChipWhisperer Husky", 0xACE5, (1, 5, 0), 10, 12, 131_070, 4, 98_352),
        ScopeFacts(
            "Husky Plus", "ChipWhisperer Husky Plus", 0xACE6, (1, 1, 0), 11, 12, 327_828, 4, 98_352
        ),
    )
}


@dataclass(frozen=True)
class Delays:
    """The seconds for which reset or the power must be held off, and that a start then takes.

    NewAE publishes no measured delays, so each is the shortest wait that its own code relies on.
    """

    reset: float
    boot: float
    # The logs' set-up script for a SAM4S, and the lines that the package's programmer has for it.
    power_off: float = 0.2


# The package's STM32 loader holds reset for 10 ms, and `reset_target` in Setup_Generic.ipynb
# (newaetech/chipwhisperer-jupyter) waits 50 ms for the firmware.
_STM32_DELAYS = Delays(reset=0.01, boot=0.05)
# The package's SAM4S programmer holds it for 200 ms, and that `reset_target` waits 250 ms.
_SAM4S_DELAYS = Delays(reset=0.2, boot=0.25)

SAM4S_ERASE_SECONDS = 0.1
"""Half of the 200 ms that the erase pin needs, so that the model errs towards erasing."""
GARBLED_SAM4S_ID = 0x3030_3020
"""What a first attempt at flashing read, in thread 3985 of forum.newae.com. The second worked."""


@dataclass(frozen=True)
class ChipFacts:
    """`identifier` is what the bootloader reports.

    `flash_size_address` is that of ST's register with the size in KiB, if the bootloader reads it.
    `garbled_ids` counts the first readings of the id that go wrong. A chip that
    `needs_power_cycle` keeps starting its bootloader after flashing, until it has had one.
    """

    family: Family
    core: str
    identifier: int
    flash_origin: int
    flash_bytes: int
    ram_bytes: int
    delays: Delays = _STM32_DELAYS
    flash_size_address: int | None = None
    garbled_ids: int = 0
    needs_power_cycle: bool = False


# All six logs in CWNANO/ detect an STM32F04xxx, which is 0x445 in the package's STM32 loader.
# They give no size: the flash is that of NewAE's linker script, and the RAM that of an STM32F042.
STM32F04 = ChipFacts(
    "stm32f0", "m0", 0x445, 0x0800_0000, 32 * _KIB, 6 * _KIB, flash_size_address=0x1FFF_F7CC
)
# The Nano's other chip, for which the package's loader logs an error past 16 KiB.
STM32F030 = ChipFacts(
    "stm32f0", "m0", 0x444, 0x0800_0000, 16 * _KIB, 4 * _KIB, flash_size_address=0x1FFF_F7CC
)
# The ids are those of the logs in CWLITEARM/ and CW1200/. The sizes are from NewAE's page on the
# CW308T-STM32F, less the F4's 64 KiB of RAM that lie at another address.
STM32F303 = ChipFacts("stm32f3", "m4", 0x422, 0x0800_0000, 256 * _KIB, 40 * _KIB)
STM32F4 = ChipFacts("stm32f4", "m4", 0x413, 0x0800_0000, 1024 * _KIB, 128 * _KIB)
# NewAE's page on the CW312T-SAM4S names an ATSAM4S2A, and its sizes. The id is from the package's
# bootloader_sam3u.py, with a revision in the low bits, which it ignores. The chip has both of the
# faults that NewAE's forum reports: the garbled id, and the power cycle of thread 5650.
SAM4S2A = ChipFacts(
    "sam4s",
    "m4",
    0x288B_07E1,
    0x0040_0000,
    128 * _KIB,
    64 * _KIB,
    _SAM4S_DELAYS,
    garbled_ids=1,
    needs_power_cycle=True,
)


@dataclass(frozen=True)
class Level:
    """The mean and the lowest sample of plain AES, as parts of the ADC's range around its middle.

    Current through the shunt lowers the voltage, so work shows as a dip.
    """

    mean: float
    lowest: float


# NewAE's Nano traces average code 70 of 255, and dip to 24. The log of Lab 4_2 prints 35 to 98.
_NANO_LEVEL = Level(70 / 256 - 0.5, 24 / 256 - 0.5)
# These are rounded from the few dozen samples that each board's log of Lab 4_2 prints.
_F303_LEVEL, _F4_LEVEL, _SAM4S_LEVEL = Level(-0.03, -0.09), Level(-0.05, -0.14), Level(-0.02, -0.29)


@dataclass(frozen=True)
class BoardFacts:
    """`trigger_pin` is of port A, as in NewAE's firmware/mcu/hal. `scope` is the usual one."""

    chip: ChipFacts
    trigger_pin: int
    scope: str
    level: Level


BOARDS = {
    "cwlite-stm32f3": BoardFacts(STM32F303, 12, "Lite", _F303_LEVEL),
    "cw308-stm32f3": BoardFacts(STM32F303, 12, "Pro", _F303_LEVEL),
    "cw308-stm32f4": BoardFacts(STM32F4, 12, "Lite", _F4_LEVEL),
    "cwnano": BoardFacts(STM32F04, 7, "Nano", _NANO_LEVEL),
    "husky-sam4s": BoardFacts(SAM4S2A, 7, "Husky", _SAM4S_LEVEL),
}
