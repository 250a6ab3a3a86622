"""Lays a controller's actions out as one row of optional gates, building equal ones once.

Every path of the token within a cycle must meet its actions in an order that gives their result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._masked_rtl.emit.control.graph import Action, Branch, Collect, Place, Point, Step
from sharesmith._share_gen.cipher.language.bits import Bit, Bits
from sharesmith._share_gen.cipher.language.expressions import addend, leaves
from sharesmith._share_gen.cipher.program import Assign, Layer, Refresh, Send


class Turn(NamedTuple):
    """The token passes a branch, and its condition has this value."""

    branch: Branch
    value: int


Activity = frozenset[Place | Turn]
"""When something happens: in a cycle in which any of these does."""


@dataclass(eq=False)
class Slot:
    """Some steps, or the condition of a branch, at one position of the cascade.

    `dirty` holds the bits that may have changed earlier in its cycle; it reads the others from
    their registers. `together` holds the slots that may be active in the same cycle.
    """

    steps: tuple[Step, ...]
    condition: Bits | None
    reads: set[Bit]
    writes: set[Bit]
    only_adds: bool
    enable: Activity = frozenset()
    dirty: set[Bit] = field(default_factory=set)
    after: set[Slot] = field(default_factory=set)
    together: set[Slot] = field(default_factory=set)

    def commutes_with(self, other: Slot) -> bool:
        return (
            self.reads.isdisjoint(other.writes)
            and self.writes.isdisjoint(other.reads)
            and ((self.only_adds and other.only_adds) or self.writes.isdisjoint(other.writes))
        )


class Cascade:
    """`slots` is in order. `taps` has the branches that read what their own cycle has changed.

    `never_held` has the register bits that every cycle overwrites, which need no hold path.
    """

    def __init__(self, points: Sequence[Point]) -> None:
        self.activity: dict[Point, Activity] = {}
        self.arrival: dict[Point, Activity] = defaultdict(frozenset)
        self.taps: dict[Branch, Slot] = {}
        self._slots: dict[object, list[Slot]] = defaultdict(list)
        self._made: list[Slot] = []
        before: dict[Point, set[Slot]] = defaultdict(set)
        slot_at: dict[Point, Slot] = {}
        for point in points:
            is_place = isinstance(point, Place)
            active = frozenset({point}) if isinstance(point, Place) else self.arrival[point]
            self.activity[point] = active
            passed = set() if is_place else before[point]
            if slot := self._slot_for(point, passed):
                slot.enable = self.either(slot.enable, active)
                passed, slot_at[point] = passed | {slot}, slot
            for value, successor in enumerate(point.successors):
                edge = frozenset({Turn(point, value)}) if isinstance(point, Branch) else active
                self.arrival[successor] = self.either(self.arrival[successor], edge)
                before[successor] |= passed
        self.slots = _sorted(self._made)
        self.never_held = _never_held(points, slot_at)

    def either(self, *activities: Activity) -> Activity:
        """Join activities. Both turns of a branch together are the branch being reached."""
        terms = set().union(*activities)
        while both := [
            t for t in terms if isinstance(t, Turn) and t.value and Turn(t.branch, 0) in terms
        ]:
            for branch, _ in both:
                terms = terms - {Turn(branch, 0), Turn(branch, 1)} | self.activity[branch]
        return frozenset(terms)

    def _slot_for(self, point: Point, passed: set[Slot]) -> Slot | None:
        if isinstance(point, Action):
            key: object = point.steps
            wanted = _slot_of_steps(point.steps)
        elif isinstance(point, Branch):
            key = point.condition
            wanted = Slot((), point.condition, leaves([point.condition]), set(), False)
            if all(wanted.commutes_with(other) for other in passed):
                return None
        else:
            return None
        # An enable is computed from every condition on the way to it.
        needs = {s for s in passed if s.condition is not None or not s.commutes_with(wanted)}
        excluded = passed | _closure(needs)
        slot = next((slot for slot in self._slots[key] if slot not in excluded), wanted)
        if slot is wanted:
            self._slots[key].append(slot)
            self._made.append(slot)
        slot.after |= needs
        slot.dirty.update(*(other.writes & slot.reads for other in needs))
        slot.together |= passed
        for other in passed:
            other.together.add(slot)
        if isinstance(point, Branch):
            self.taps[point] = slot
        return slot


def added_by(steps: tuple[Step, ...]) -> Bits | None:
    """Return what a lone assignment adds to its target. It then needs no multiplexer."""
    match steps:
        case (Assign(target, value),):
            return addend(target, value)
    return None


def _slot_of_steps(steps: tuple[Step, ...]) -> Slot:
    read: list[Bits] = []
    written: list[Bits] = []
    only_adds = True
    for step in steps:
        match step:
            case Assign(target, value):
                added = added_by(steps)
                only_adds &= added is not None
                read.append(value if added is None else added)
                written.append(target)
            case Refresh(target):
                written.append(target)
            case Send(_, value):
                read.append(value)
            case Layer(_, _, reads, writes) | Collect(Layer(_, _, reads, writes)):
                read += reads if isinstance(step, Layer) else ()
                written += writes
                only_adds = False
    return Slot(steps, None, leaves(read), leaves(written), only_adds)


def _never_held(points: Sequence[Point], slot_at: Mapping[Point, Slot]) -> set[Bit]:
    candidates: set[Bit] = set().union(*(slot.writes for slot in slot_at.values()))
    overwritten: dict[Point, set[Bit]] = {}
    for point in points:
        done = set() if isinstance(point, Place) else overwritten[point]
        if slot := slot_at.get(point):
            candidates -= (slot.dirty | (slot.writes if slot.only_adds else set())) - done
            done = done | slot.writes
        for successor in point.successors:
            if isinstance(successor, Place):
                candidates &= done
            overwritten[successor] = overwritten.get(successor, done) & done
    return candidates


def _closure(slots: Iterable[Slot]) -> set[Slot]:
    found, pending = set(), list(slots)
    while pending:
        if (slot := pending.pop()) not in found:
            found.add(slot)
            pending += slot.after
    return found


def _sorted(slots: list[Slot]) -> list[Slot]:
    """Keep slots with one enable together where possible: they then share a multiplexer."""
    order: list[Slot] = []
    placed: set[Slot] = set()
    left = list(slots)
    while left:
        ready = [slot for slot in left if slot.after <= placed]
        slot = next((s for s in ready if order and s.enable == order[-1].enable), ready[0])
        order.append(slot)
        placed.add(slot)
        left.remove(slot)
    return order
