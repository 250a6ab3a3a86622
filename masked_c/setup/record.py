"""The set-up of compiled code. What reads it need not know how the code came to be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from sharesmith._masked_c.lift.call import Call, CallResult

SecondsLeft = Callable[[], float | None]


class Example(NamedTuple):
    """Unshared values, by buffer. An input that is left out is random, and an output is free."""

    inputs: dict[str, bytes]
    outputs: dict[str, bytes]
    status: int | None = None


class Reference(Protocol):
    """What the code should compute."""

    def examples(self, call: Call, generator: np.random.Generator) -> list[Example]:
        """Draw enough to test a call. They have its fixed values."""

    def difference(self, example: Example, found: CallResult) -> str:
        """Say what the function does wrong, in words that follow its name, or return nothing."""


class CallGroup(NamedTuple):
    """Calls that differ only in their function. The caption reads like "with y = x"."""

    caption: str
    calls: tuple[Call, ...]


class SampleReport(NamedTuple):
    """The first `fault` of some C, if it has one, what was tried, and the files that were run."""

    fault: str
    summary: str
    files: Sequence[Path] = ()


_EmulatorTest = Callable[[tuple[Path, ...], str, str, bool, SecondsLeft], SampleReport]


@dataclass(frozen=True)
class CodeSetup:
    """The calls to prove, their right answers, and the words in which a verdict states them.

    An image must have the `functions`. Costs are stated for `call`. Unless the code
    `holds_interrupts` off itself, its caller has to.
    """

    functions: tuple[str, ...]
    call: Call
    reference: Reference | None
    required: Sequence[CallGroup]
    describe: Callable[[int], str]
    """Says what is covered by that many groups: the `required`, and then the `further`."""
    sharings: list[list[str]]
    public: list[str]
    masks: list[str]
    further: Callable[[], Sequence[CallGroup]] = tuple
    """There can be hundreds, and only a proof needs them."""
    is_exhaustive: bool = True
    """Whether those are all the lengths that a caller can choose."""
    back_to_back: bool = False
    """Whether the claim is that one call may follow another."""
    holds_interrupts: bool = False
    fallible: Sequence[CallGroup] = ()
    unprivileged: Sequence[CallGroup] = ()
    """Calls whose random source may fail, and calls to make from unprivileged code."""
    table: Sequence[int] | None = None
    """What each bit position computes, which can be proved."""
    model_flaw: Callable[[], str | None] = str
    host_test: Callable[[SecondsLeft], SampleReport] | None = None
    emulator_test: _EmulatorTest | None = None
    """Takes the Cortex-M sources, the core, the level, and whether to run every sample."""

    @property
    def model(self) -> Reference | None:
        """The reference, where it can only be sampled."""
        return self.reference if self.table is None else None
