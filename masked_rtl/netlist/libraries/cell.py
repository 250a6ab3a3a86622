"""What a cell of any library computes and stores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sharesmith._masked_rtl.netlist.libraries.formula import Formula


@dataclass(frozen=True)
class Storage:
    """A flip-flop's state. `clear` and `preset` act at once, without the clock.

    While both are active, the state and the inverted state have the values in `with_both`. None
    stands for one that the library leaves open, or that depends on the past. A latch follows
    `next_state` for as long as `clock` holds.
    """

    state: str
    inverted_state: str
    clock: Formula
    next_state: Formula
    clear: Formula | None = None
    preset: Formula | None = None
    initial: int | None = None
    with_both: tuple[int | None, int | None] = (0, 1)
    is_latch: bool = False

    @property
    def formulas(self) -> list[Formula]:
        return list(filter(None, (self.clock, self.next_state, self.clear, self.preset)))


@dataclass(frozen=True)
class LibraryCell:
    """A cell. `defect` says why it cannot be modelled, which matters only if a design uses it."""

    pins: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, Formula] = field(default_factory=dict)
    storage: Storage | None = None
    area: float = 0.0
    defect: str = ""
    power_pins: frozenset[str] = frozenset()
