"""The set-up of compiled code. What reads it need not know how the code came to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sharesmith._masked_c.lift.call import Call, CallResult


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


@dataclass(frozen=True)
class CodeSetup:
    """An image must have the `functions`. Costs are stated for `call`.

    Unless the code `holds_interrupts` off itself, its caller has to.
    """

    functions: tuple[str, ...]
    call: Call
    reference: Reference
    holds_interrupts: bool = False
