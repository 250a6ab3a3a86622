"""Which instruction of the design runs in which cycle of the trigger."""

from __future__ import annotations

from sharesmith._masked_c.firmware.build import LEAD_CYCLES, TRAIL_CYCLES, Firmware


class FirmwareTimeline:
    """See `device.Timeline`."""

    def __init__(self, firmware: Firmware, cycles: int, *, emulated: bool) -> None:
        length = cycles - LEAD_CYCLES - TRAIL_CYCLES
        self.nonlinear = range(LEAD_CYCLES + length // 4, LEAD_CYCLES + 3 * length // 4)
        self.model = "Emulated." if emulated else "Measured."

    def describe(self, cycle: int) -> str:
        return f"cycle {cycle}"
