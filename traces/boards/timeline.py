"""Which instruction of the design runs in which cycle of the trigger."""

from __future__ import annotations

import math

import numpy as np

from sharesmith._masked_c.firmware.build import LEAD_CYCLES, TRAIL_CYCLES, Firmware
from sharesmith._masked_c.firmware.timing import step_cycles
from sharesmith._masked_c.window import nonlinear_window

_MEASURED = (
    "The target's supply, sampled by the scope in step with its clock. A trace is one call, of 32 "
    "S-boxes. The instruction named for a sample is an estimate."
)
_REPLAYED = (
    "Nothing was measured. The flashed firmware ran in an emulator; its samples count the bits "
    "that toggle as in sim-m4, plus noise, through an emulated ADC. A trace is one call, of 32 "
    "S-boxes. It has no glitches or coupling, and is fitted to no chip."
)
_STEPPED = (
    "Nothing was measured. The flashed firmware ran in an emulator; since it is not one straight "
    "line of known instructions, its samples count only the bits that registers hold and toggle, "
    "and miss the latches and the memory bus of sim-m4. A trace is one call, of 32 S-boxes."
)


class FirmwareTimeline:
    """See `device.Timeline`. Estimated durations are stretched to the trigger's true length."""

    def __init__(self, firmware: Firmware, cycles: int, *, emulated: bool) -> None:
        self._program = program = firmware.program
        self._length = length = max(1, cycles - LEAD_CYCLES - TRAIL_CYCLES)
        self._is_exact = emulated
        self.model = (_REPLAYED if program else _STEPPED) if emulated else _MEASURED
        if program is None:
            # Code loads its shares first and stores them last.
            start, stop = length // 4, length - length // 4
        else:
            starts = np.concatenate([[0], step_cycles(program, firmware.board.chip.core).cumsum()])
            self._starts = starts * length / starts[-1]
            steps = nonlinear_window(program)
            start, stop = int(self._starts[steps.start]), math.ceil(self._starts[steps.stop])
        self.nonlinear = range(LEAD_CYCLES + start, LEAD_CYCLES + stop)

    def describe(self, cycle: int) -> str:
        inside = cycle - LEAD_CYCLES
        if not 0 <= inside < self._length:
            return f"cycle {cycle}, {'before' if inside < 0 else 'after'} the call"
        if self._program is None:
            return f"cycle {cycle}"
        step = int(np.searchsorted(self._starts, inside, side="right")) - 1
        return f"cycle {cycle}, {'at' if self._is_exact else 'near'} {self._program.describe(step)}"
