"""How many clock cycles the instructions of a lifted function take, roughly."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.program import Effect, WordProgram

_REFILL_CYCLES = 2


def step_cycles(program: WordProgram, core: str) -> NDArray[np.int64]:
    """One cycle a step, one more for each word on the bus, and two more for a jump.

    An M3 or M4 hides the extra cycle of a single store, and of a load that follows a load.
    """
    cycles = np.ones(len(program.steps), np.int64)
    for transition in program.transitions:
        cycles[transition.step] += transition.effect is Effect.BUS
    for step, (this, following) in enumerate(pairwise(program.steps)):
        if following.address - this.address not in (2, 4):
            cycles[step] += _REFILL_CYCLES
    if core != "m0":
        kinds = [step.text[:3] for step in program.steps]
        for step, (previous, kind) in enumerate(pairwise(["", *kinds])):
            if cycles[step] == 2 and (kind == "str" or previous == kind == "ldr"):
                cycles[step] = 1
    return cycles
