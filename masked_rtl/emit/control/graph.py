"""The controller of a core: a graph that one token moves through.

In each cycle the token leaves a `Place`, which is a flip-flop, and passes actions and branches
until it reaches the next. A masked layer has a place for each of its stages.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from sharesmith._share_gen.cipher.language.bits import Bits
from sharesmith._share_gen.cipher.program import (
    Assign,
    Blocks,
    Layer,
    Refresh,
    Rounds,
    SeedGuards,
    Send,
)


@dataclass(frozen=True)
class Pause(Rounds):
    """An empty loop, and so the end of a clock cycle, whose place has a name."""

    label: str = ""


def pause(label: str) -> Pause:
    return Pause(1, "", (), label)


@dataclass(frozen=True)
class Collect:
    """Writes the output of a masked layer to its registers."""

    layer: Layer


@dataclass(frozen=True)
class Pulse:
    """Raises a control signal: `take`, with the loop whose block it takes, `release` or `done`."""

    signal: str
    loop: Blocks | None = field(default=None, compare=False, repr=False)


Step = Assign | Layer | Refresh | SeedGuards | Send | Collect | Pulse


@dataclass(eq=False)
class Point:
    """`successors` has one entry or, for a branch, that for 0 and that for 1."""

    successors: list[Point] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Place(Point):
    label: str = ""
    stage: tuple[Layer, int] | None = None


@dataclass(eq=False)
class Action(Point):
    steps: tuple[Step, ...] = ()


@dataclass(eq=False)
class Branch(Point):
    condition: Bits = field(kw_only=True)
