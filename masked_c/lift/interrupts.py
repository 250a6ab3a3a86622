"""The state in which a proof calls a function, and what the function then did about interrupts."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from sharesmith._share_gen.design import Design

LOCK, UNLOCK = "sharesmith_lock", "sharesmith_unlock"
"""The user's functions that code built with `LOCKED` calls around each routine."""
LOCKED = "-DSHARESMITH_LOCK"


def holds_interrupts(design: Design) -> bool:
    """Whether the C holds them off itself. Otherwise its caller has to."""
    return design.manifest.get("c_holds_interrupts") is True


class Entry(NamedTuple):
    """The core at the call, in thread mode. A `primask` of None stands for both values at once."""

    primask: int | None
    privileged: bool = True


HELD_OFF = Entry(1)
UNPRIVILEGED = Entry(0, privileged=False)


class Breach(Enum):
    EXPOSED = auto()
    """An interrupt, or the lock, could find a share or a mask."""
    ENABLED = auto()
    """It turns on interrupts that the caller may have held off."""
    NOT_RESTORED = auto()
    SPLIT = auto()
    """It uses the key in more than one critical section."""


class Violation(NamedTuple):
    breach: Breach
    step: int
    place: str = ""


@dataclass(frozen=True)
class InterruptRecord:
    """`reads_mode` says that it read CONTROL or IPSR, and so might do otherwise in another mode."""

    violations: tuple[Violation, ...] = ()
    reads_mode: bool = False
    takes_lock: bool = False
    uses_key: bool = False
