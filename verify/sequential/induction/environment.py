"""All that an induction assumes of a circuit's inputs, and what it must prove beside probing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO
from sharesmith._verify.netlist.roles import Values


class Update(Enum):
    """What happens to a shared input, or to some masks, as a cycle begins."""

    NEW = auto()
    KEEP = auto()
    CLEAR = auto()
    ANY = auto()
    """The attacker's choice: it is kept or new, or, if it is a sharing, cleared."""


Schedule = tuple[Update, ...]
"""An update for each cycle. The last one stays."""
EVERY_CYCLE: Schedule = (Update.NEW,)
ONCE: Schedule = (Update.NEW, Update.KEEP)
ANY_TIME: Schedule = (Update.ANY,)


@dataclass(frozen=True)
class DataInput:
    """A uniform sharing that is independent of all else, or with no `shares`, uniform masks.

    `nets` has all bits of share 0, then those of share 1, and so on. Before its first update, a
    sharing is zero and masks are uniform.
    """

    name: str
    nets: tuple[int, ...]
    shares: int
    schedule: Schedule


@dataclass(frozen=True)
class SharedOutput:
    """A port for each share. They must be a uniform sharing while the net `valid` is high."""

    ports: tuple[str, ...]
    valid: int = ONE


@dataclass(frozen=True)
class Obligations:
    """What a circuit owes around its operations, which the nets `start` and `end` mark.

    If it `erases`, no flip-flop keeps a share, a mask or the `plain_key` between operations.
    `verdict` is the one flip-flop that may unmask a bit, in an operation that starts with
    `decrypt` high. Such an operation sends no data unless that bit is 1.
    """

    start: int
    end: int
    erases: bool = False
    plain_key: tuple[int, ...] = ()
    verdict: int | None = None
    decrypt: int = ZERO


@dataclass(frozen=True)
class Environment:
    """Every input that is not in `data` is public, and free wherever `public` gives no value.

    All masks are new after a cycle in which the net `masks_used` is high. The port `reset` is
    active at its value in the first cycle, and flip-flops then start at any public value. With no
    reset, those that have an initial value start at it.

    `masks_used`, `valid` and `end` must be public outputs or constants, and `start` and `decrypt`
    public inputs.

    No pass depends on the three hints. `controller` has the public flip-flops to follow first, by
    default all. `buffer` has the data flip-flops that are mostly independent of the others.
    `addends` has public inputs that are data, such as a round key: no case is split on them.
    """

    data: tuple[DataInput, ...]
    public: Mapping[str, Values]
    reset: str | None = None
    masks_used: int = ZERO
    outputs: tuple[SharedOutput, ...] = ()
    obligations: Obligations | None = None
    controller: frozenset[int] | None = None
    buffer: frozenset[int] = frozenset()
    addends: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        if self.reset and self.public.get(self.reset, (None,))[0] is None:
            raise ValueError(f"The reset {self.reset} needs a value in the first cycle.")
        if self.obligations and not self.reset:
            raise ValueError("Obligations hold from a reset on, so they need one.")

    @property
    def last_cycle(self) -> int:
        """The first cycle whose rules hold for all later ones too."""
        sequences = (*self.public.values(), *(source.schedule for source in self.data))
        return max(map(len, sequences)) - 1
