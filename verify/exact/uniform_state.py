"""Proofs over any number of steps, on states that are uniform on a coset of a space of masks.

A state gives each cell as a sum of uniform masks, of free secrets and of free public values. A
step takes it through gates to the next, which is proved to be such a state again. The argument is
in docs/methods/feedback-proofs.md.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._verify.budget import Budget

AND, XOR = 0, 1
"""The gates of a step."""
ZERO, ONE, PUBLIC, MASKED, SECRET = range(5)
"""The kinds of cell. A masked cell has a mask in it; a secret one has none."""
MAX_CELLS = 65_000


@dataclass(frozen=True)
class DataState:
    """The joint distribution of some cells. States that allow the same are equal."""

    native: _native.CosetState = field(default_factory=_native.CosetState)

    def __len__(self) -> int:
        return len(self.native)

    def with_cells(self, kinds: Sequence[int]) -> DataState:
        """Append independent cells, one of each kind given. A constant's kind is its value."""
        require_room(len(self) + len(kinds))
        return DataState(self.native.with_cells(bytes(kinds)))

    def with_sharings(self, bits: int, shares: int) -> DataState:
        """Append uniform sharings of new secrets: all bits of share 0, then of share 1, ..."""
        if shares < 1:
            raise ValueError("A sharing has at least one share.")
        require_room(len(self) + bits * shares)
        return DataState(self.native.with_sharings(bits, shares))

    def select(self, cells: Sequence[int]) -> DataState:
        """Keep, reorder or repeat cells."""
        require_room(len(cells))
        return DataState(self.native.select(_below(len(self), cells)))

    def kinds(self) -> bytes:
        return bytes(self.native.kinds())

    def rank(self, cells: Sequence[int]) -> int:
        """Count the independent masks that some cells hold."""
        return int(self.native.rank(_below(len(self), cells)))

    @property
    def shape(self) -> bytes:
        """Equal for states with the same space of masks."""
        return bytes(self.native.shape())

    def join(self, other: DataState) -> DataState:
        """Return the least state that allows all that two of one shape do."""
        joined = self.native.join(other.native)
        if joined is None:
            raise ValueError("Only states of one shape can be joined.")
        return DataState(joined)

    def overlay(self, other: DataState) -> DataState:
        """Put two states together as independent parts, where each is zero in the other's cells."""
        both = self.native.overlay(other.native)
        if both is None:
            raise ValueError("The states differ in length, or share a cell.")
        return DataState(both)


class GateStep:
    """Gates on a state of `cells` cells. The `outputs` are the cells of the next state.

    A signal is 2 * node, plus 1 if it is negated. Node 0 is constant 0, node 1 + i is cell i, and
    the gates follow, each a row (AND or XOR, signal, signal). A probe sees its signals jointly.
    """

    def __init__(
        self,
        cells: int,
        gates: ArrayLike,
        outputs: Sequence[int],
        probes: Iterable[Sequence[int]] = (),
    ) -> None:
        require_room(max(cells, len(outputs)))
        rows = np.asarray(gates, dtype=np.uint32).reshape(-1, 3)
        own = 2 * (1 + cells + np.arange(len(rows)))
        if (rows[:, 0] > XOR).any() or (rows[:, 1:] >= own[:, None]).any():
            raise ValueError("A gate is AND or XOR, and reads earlier nodes.")
        end = 2 * (1 + cells + len(rows))
        self.cells = cells
        self.native = _native.CosetStep(
            cells, rows, _below(end, outputs), [_below(end, seen) for seen in probes]
        )


@dataclass(frozen=True)
class StepFailure:
    """Why a step has no next state.

    - `leak`: the signals at the positions `members` of probe number `probe` depend on a secret.
    - `biased`: the outputs at `members` are linearly independent, but not jointly uniform.
    - `forbidden`: the nets `members` do what `reason` says, against an obligation.
    - `undecided`: a limit was reached, on a probe or on some outputs; `reason` says which.

    The first three are exact for the state given, whose secrets and public values are all free.
    """

    kind: Literal["leak", "biased", "forbidden", "undecided"]
    probe: int | None = None
    members: tuple[int, ...] = ()
    reason: str = ""


class StateEngine:
    """Takes steps under one budget, and remembers the small proofs that recur."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.native = _native.CosetEngine(budget.total.memory_bytes, budget.total.thread_count)

    def advance(self, state: DataState, step: GateStep) -> DataState | StepFailure:
        """Check the probes of a step, and then prove its outputs a state."""
        if len(state) != step.cells:
            raise ValueError(f"The step reads {step.cells} cells, not {len(state)}.")
        after, failure = self.ask(self.native.advance, state.native, step.native)
        return failure or DataState(after)

    def ask(self, question: Callable[..., Any], *more: object) -> tuple[Any, StepFailure | None]:
        """Call a method of the native engine with the time that is left."""
        answer, encoded = question(*more, self.budget.seconds_left)
        if encoded is None:
            return answer, None
        kind, probe, members = encoded
        if kind in ("leak", "biased"):
            return None, StepFailure(kind, probe, tuple(members))
        return None, StepFailure("undecided", probe, tuple(members), self._no_decision(kind))

    def _no_decision(self, limit: str) -> str:
        if limit == "time":
            return self.budget.out_of_time
        if limit == "memory":
            mebibytes = self.budget.total.memory_bytes / (1 << 20)
            return f"one step needs more than {mebibytes:.4g} MiB; raise --memory"
        return "one step is past the size limits of the exact methods"


def require_room(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"The state has {cells:,} bits, and a proof takes at most {MAX_CELLS:,}.")


def _below(end: int, numbers: Sequence[int]) -> Sequence[int]:
    if len(numbers) and not 0 <= min(numbers) <= max(numbers) < end:
        raise ValueError(f"A cell or signal is outside 0 to {end - 1}.")
    return numbers
