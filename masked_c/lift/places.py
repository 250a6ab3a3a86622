"""The leakage model's places, numbered as in native/src/cortex/machine.rs."""

from __future__ import annotations

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.instructions.decode import LR, PC, REGISTER_NAMES


class Effect(StrEnum):
    """The kinds of place in which a word replaces another."""

    REGISTER = "register overwrite"
    OPERAND = "operand latch"
    RESULT = "result latch"
    SHIFTER = "shifter latch"
    BUS = "memory bus"
    MEMORY = "memory overwrite"


_EFFECTS = {
    **dict.fromkeys(REGISTER_NAMES[:PC], Effect.REGISTER),
    "operand A": Effect.OPERAND,
    "operand B": Effect.OPERAND,
    "operand C": Effect.OPERAND,
    "the shifter": Effect.SHIFTER,
    "the result": Effect.RESULT,
    "the bus": Effect.BUS,
    "the load buffer": Effect.BUS,
    "the store buffer": Effect.BUS,
}
CORE_PLACES = tuple(_EFFECTS)
"""The registers and the latches. The cells of memory follow them, in order."""
LATCHES = range(PC, len(CORE_PLACES))
FLAGS = "NZCV"
SCRATCH = (0, 1, 2, 3, 12, LR, *LATCHES)
"""Where the ABI lets a function leave what it likes."""


def effect_of(place: int) -> Effect:
    return _EFFECTS[CORE_PLACES[place]] if place < len(CORE_PLACES) else Effect.MEMORY


def has_effect(places: NDArray[np.uint32], *effects: Effect) -> NDArray[np.bool_]:
    first_cell = len(CORE_PLACES)
    is_among = np.array([effect_of(place) in effects for place in range(first_cell + 1)])
    return is_among[np.minimum(places, first_cell)]


def cell_address(place: int) -> int:
    return 4 * (place - len(CORE_PLACES))
