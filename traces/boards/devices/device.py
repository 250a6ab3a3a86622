"""What the scope side needs from the thing that it measures."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sharesmith._traces.boards.scope import Scope
from sharesmith._traces.campaign.fixed_vs_random import Campaign


class Timeline(Protocol):
    """What runs when. Cycles count from the trigger's rising edge."""

    active: range
    """The cycles in which the design can leak."""
    nonlinear: range
    """The cycles in which the control must leak."""
    shown: tuple[int, int | None]
    """The cycles that the scope records by default. None is the trigger's end."""
    model: str
    """A sentence on what a sample is and what it leaves out."""

    def describe(self, cycle: int) -> str: ...


class Device(Protocol):
    """A design built for a board. Methods that talk to it may raise `FailedAttempt`."""

    is_opaque: bool
    """Whether its trigger may be of any length, and may rise any number of times in a trace."""

    @property
    def scopes(self) -> tuple[str, ...]:
        """The names of the scope models that fit."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """What was built, as JSON values: `firmware_sha256` and `firmware_bytes` at least."""

    def emulated(self) -> AbstractContextManager[None]:
        """Show a blank emulated board, and no real one, to whoever looks for one in the block."""

    def program(self, scope: Scope) -> None:
        """Write the image and make sure that it arrived, or raise `BoardError`."""

    def connect(self, scope: Scope) -> None:
        """Start the programmed device, after `program` and after the scope has been replugged."""

    def recover(self, scope: Scope) -> None:
        """Get ready to try again after a fault."""

    def check_answers(self) -> None:
        """Run a whole table, or a few operations, and raise `WrongAnswer` at a wrong output."""

    def cycles(self) -> int | None:
        """Return for how many cycles the trigger is high, if the device counts them."""

    def load(
        self, campaign: Campaign, block: int, count: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Choose a block for `run`, without talking to the device. Its inputs depend on no more.

        Return the labels of its traces, and their unmasked inputs by trace and S-box or byte.
        A row may have room for the outputs, which `run` then fills in.
        """

    def prepare(self, trace: int) -> None:
        """Do what must come before the scope is armed for a trace of the block."""

    def run(self, first: int, count: int) -> None:
        """Run some traces of the block, each with one trigger, and check every result."""

    def timeline(self, cycles: int, *, emulated: bool) -> Timeline:
        """Lay the design out over a trigger that was found to be this long."""
