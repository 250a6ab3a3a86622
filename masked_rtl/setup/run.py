"""The set-up of one run of a netlist: what every input bit carries in every cycle.

A user's file, PROLEAD's configuration and a design's own set-up all come down to this. Cycles
count from 0, at power-up. In cycle c the inputs have their values of c, and the flip-flops hold
what the clock edge at the end of c - 1 gave them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Pattern = tuple[int | None, ...]
"""A value by bit, from the lowest. None is a random bit, or one that may be anything."""


class InputBit(NamedTuple):
    """The XOR of a constant, a bit of the secret, some masks and a public bit.

    Masks are uniform and independent, and each is drawn once for a run. A public bit is known to
    the attacker and may be anything; it too is the same throughout a run. If it `is_fresh`, the
    input is instead a new mask of its own in every cycle.
    """

    constant: int = 0
    secret: int | None = None
    masks: tuple[int, ...] = ()
    public: int | None = None
    is_fresh: bool = False


class SecretClass(NamedTuple):
    """Secrets that an attacker must not tell from those of another class, and their result."""

    name: str
    secret: Pattern
    expected: Pattern = ()


class OutputBit(NamedTuple):
    """The shares of one bit of the result, and the cycle in which they are read."""

    name: str
    nets: tuple[int, ...]
    cycle: int
    is_inverted: bool = False


@dataclass(frozen=True)
class RunSetup:
    """`source` names the file or the design that says all this."""

    source: str
    changes: tuple[Mapping[int, InputBit], ...]
    """For each cycle, the input nets that get a new value. The first has all but the clock."""
    secret_bits: tuple[str, ...]
    mask_bits: tuple[str, ...]
    public_bits: tuple[str, ...]
    """The names of the bits that an `InputBit` gives by number."""
    classes: tuple[SecretClass, ...]
    """At least two. An exact method tries all secrets first; a sample draws from these."""
    outputs: tuple[OutputBit, ...]
    probed_cycles: frozenset[int]
    sharings: tuple[tuple[str, ...], ...]
    """For the verdict: the slices of ports that are the shares of each value."""
    excluded: frozenset[int] = frozenset()
    """The nets on which the user asked for no probe."""
    model: Literal["standard", "glitch", "transition"] | None = None
    order: int | None = None
    simulations: int | None = None
    """These three are what the file asks for, if it does."""
    notes: tuple[str, ...] = ()
    """Sentences for the verdict's scope, on how the file was read."""
    classes_only: bool = False
    """The user asked only that the classes look alike. Otherwise any two secrets must."""
    probe_distance: int | None = None
    """The most cycles between the probes of one set, if the user asked for a limit."""
    starts_at_zero: bool = False
    """The user asked that a flip-flop with no initial value hold 0 at power-up, and not any."""

    @property
    def sharing_masks(self) -> frozenset[int]:
        """The masks that are shares of a secret."""
        bits = (bit for changed in self.changes for bit in changed.values())
        return frozenset(mask for bit in bits if bit.secret is not None for mask in bit.masks)

    @property
    def shares(self) -> list[tuple[int, int]]:
        """Each cycle in which an input net gets a share, with that net."""
        masks = self.sharing_masks
        return [
            (cycle, net)
            for cycle, changed in enumerate(self.changes)
            for net, bit in changed.items()
            if bit.secret is not None or not masks.isdisjoint(bit.masks)
        ]

    @property
    def cycles(self) -> int:
        return len(self.changes)

    def inputs(self) -> Iterator[Mapping[int, InputBit]]:
        """Yield what every input net carries, for each cycle in turn."""
        current: dict[int, InputBit] = {}
        for changed in self.changes:
            current = {**current, **changed}
            yield current
