"""How many clock cycles the instructions of a lifted call take, roughly."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.places import Effect, has_effect
from sharesmith._masked_c.lift.words import Op

_REFILL_CYCLES = 2
# Those of sharesmith_copy_random, in window.S.
_CALLBACK_CYCLES, _CYCLES_PER_RANDOM_WORD = 12, 8


def step_cycles(run: LiftedCall, core: str) -> NDArray[np.int64]:
    """One cycle a step, one more for each word on the bus, and two more for a jump.

    An M3 or M4 hides the extra cycle of a single store, and of a load that follows a load. The
    time in the random callback counts for the instruction that calls it.
    """
    trace = run.trace
    on_bus = trace.transitions[has_effect(trace.transitions[:, 1], Effect.BUS), 0]
    cycles = 1 + np.bincount(on_bus.astype(np.int64), minlength=run.steps)
    cycles[:-1] += _REFILL_CYCLES * ~np.isin(np.diff(trace.addresses.astype(np.int64)), (2, 4))
    if core != "m0":
        _, firsts, inverse = np.unique(trace.addresses, return_index=True, return_inverse=True)
        kinds = np.array([trace.executed(step).text[:3] for step in firsts.tolist()])[inverse]
        is_load = kinds == "ldr"
        follows_load = np.concatenate([[False], is_load[:-1]])
        cycles[(cycles == 2) & ((kinds == "str") | (is_load & follows_load))] = 1
    is_drawn = (trace.words[:, 0] == Op.INPUT) & (trace.words[:, 1] >= run.drawn.start)
    drawn = np.bincount(trace.steps_of(np.flatnonzero(is_drawn)), minlength=run.steps)
    cycles += _CYCLES_PER_RANDOM_WORD * drawn + _CALLBACK_CYCLES * (drawn > 0)
    return cycles
