"""How many clock cycles the instructions of a lifted function take, roughly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.lift_operation import OperationRun
from sharesmith._masked_c.lift.places import CORE_PLACES, effect_of
from sharesmith._masked_c.lift.program import Effect, WordProgram
from sharesmith._masked_c.lift.words import Op

_REFILL_CYCLES = 2
# Those of sharesmith_copy_random, in window.S.
_CALLBACK_CYCLES, _CYCLES_PER_RANDOM_WORD = 12, 8


def step_cycles(program: WordProgram, core: str) -> NDArray[np.int64]:
    bus = [change.step for change in program.transitions if change.effect is Effect.BUS]
    addresses = np.array([step.address for step in program.steps])
    return _cycles(addresses, np.array([step.text[:3] for step in program.steps]), bus, core)


def operation_cycles(run: OperationRun, core: str) -> NDArray[np.int64]:
    """The time in the random callback counts for the instruction that calls it."""
    trace = run.trace
    places = [place for place in range(len(CORE_PLACES)) if effect_of(place) is Effect.BUS]
    bus = trace.transitions[np.isin(trace.transitions[:, 1], places), 0]
    _, firsts, inverse = np.unique(trace.addresses, return_index=True, return_inverse=True)
    kinds = np.array([trace.executed(step).text[:3] for step in firsts.tolist()])[inverse]
    cycles = _cycles(trace.addresses, kinds, bus, core)
    is_random = (trace.words[:, 0] == Op.INPUT) & (trace.words[:, 1] >= run.inputs["random"].start)
    callers = np.searchsorted(trace.steps[:, 2], np.flatnonzero(is_random), side="right") - 1
    drawn = np.bincount(callers, minlength=run.steps)
    cycles += _CYCLES_PER_RANDOM_WORD * drawn + _CALLBACK_CYCLES * (drawn > 0)
    return cycles


def _cycles(
    addresses: NDArray[np.uint32],
    kinds: NDArray[np.str_],
    bus_steps: Sequence[int] | NDArray[np.uint32],
    core: str,
) -> NDArray[np.int64]:
    """One cycle a step, one more for each word on the bus, and two more for a jump.

    An M3 or M4 hides the extra cycle of a single store, and of a load that follows a load.
    """
    cycles = 1 + np.bincount(np.asarray(bus_steps, np.int64), minlength=len(addresses))
    cycles[:-1] += _REFILL_CYCLES * ~np.isin(np.diff(addresses.astype(np.int64)), (2, 4))
    if core != "m0":
        is_load = kinds == "ldr"
        follows_load = np.concatenate([[False], is_load[:-1]])
        cycles[(cycles == 2) & ((kinds == "str") | (is_load & follows_load))] = 1
    return cycles
