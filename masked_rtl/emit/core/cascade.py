"""Lays a controller's actions out as one row of optional gates, building equal ones once.

Every path of a cycle must meet its actions in an order that gives their result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sharesmith._masked_rtl.emit.control.graph import (
    Action,
    Branch,
    Collect,
    State,
    Step,
    Vertex,
    comment,
)
from sharesmith._share_gen.cipher.language.bits import Bit, Bits, Node
from sharesmith._share_gen.cipher.language.expressions import addend, leaves
from sharesmith._share_gen.cipher.program import Assign, Layer, Refresh, Send


class Outcome(NamedTuple):
    """A cycle reaches a branch, and its condition has this value."""

    branch: Branch
    value: int


Activity = frozenset[State | Outcome]
"""When something happens: in a cycle in which any of these does."""


@dataclass(eq=False)
class Slot:
    """Some steps, or the condition of a branch, at one position of the cascade.

    `dirty` holds the bits that may have changed earlier in its cycle; it reads the others from
    their registers. `together` holds the slots that may be active in the same cycle. `merged`
    has the steps of every action that it serves: they are equal, but may come from other lines.
    """

    steps: tuple[Step, ...]
    condition: Bits | None
    reads: set[Bit]
    writes: set[Bit]
    only_adds: bool
    registers: tuple[Node, ...] = ()
    merged: list[tuple[Step, ...]] = field(default_factory=list)
    enable: Activity = frozenset()
    dirty: set[Bit] = field(default_factory=set)
    after: set[Slot] = field(default_factory=set)
    together: set[Slot] = field(default_factory=set)

    def comments(self, number: int) -> tuple[str, ...]:
        """Return the lines of the description that one of its steps stands for."""
        if isinstance(self.steps[number], Refresh):
            return ("Refresh with a sharing of zero",)
        origins = sorted({origin for steps in self.merged if (origin := steps[number].origin)})
        return tuple(map(comment, origins))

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

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        self.activity: dict[Vertex, Activity] = {}
        self.arrival: dict[Vertex, Activity] = defaultdict(frozenset)
        self.taps: dict[Branch, Slot] = {}
        self._slots: dict[object, list[Slot]] = defaultdict(list)
        self._made: list[Slot] = []
        before: dict[Vertex, set[Slot]] = defaultdict(set)
        slot_at: dict[Vertex, Slot] = {}
        for vertex in vertices:
            is_state = isinstance(vertex, State)
            active = frozenset({vertex}) if isinstance(vertex, State) else self.arrival[vertex]
            self.activity[vertex] = active
            passed = set() if is_state else before[vertex]
            if slot := self._slot_for(vertex, passed):
                slot.enable = self.either(slot.enable, active)
                passed, slot_at[vertex] = passed | {slot}, slot
            for value, successor in enumerate(vertex.successors):
                edge = frozenset({Outcome(vertex, value)}) if isinstance(vertex, Branch) else active
                self.arrival[successor] = self.either(self.arrival[successor], edge)
                before[successor] |= passed
        self.slots = _sorted(self._made)
        self.registers = list(dict.fromkeys(node for s in self.slots for node in s.registers))
        self.never_held = _never_held(vertices, slot_at)

    def either(self, *activities: Activity) -> Activity:
        """Join activities. Both outcomes of a branch together are the branch being reached."""
        terms = set().union(*activities)
        while both := [
            t for t in terms if isinstance(t, Outcome) and t.value and Outcome(t.branch, 0) in terms
        ]:
            for branch, _ in both:
                terms = terms - {Outcome(branch, 0), Outcome(branch, 1)} | self.activity[branch]
        return frozenset(terms)

    def _slot_for(self, vertex: Vertex, passed: set[Slot]) -> Slot | None:
        if isinstance(vertex, Action):
            key: object = vertex.steps
            wanted = _slot_of_steps(vertex.steps)
        elif isinstance(vertex, Branch):
            key = vertex.condition
            wanted = Slot((), vertex.condition, leaves([vertex.condition]), set(), False)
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
        if isinstance(vertex, Branch):
            self.taps[vertex] = slot
        else:
            slot.merged.append(vertex.steps)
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
    registers = tuple(dict.fromkeys(wire.node for target in written for wire in target.wires))
    return Slot(steps, None, leaves(read), leaves(written), only_adds, registers)


def _never_held(vertices: Sequence[Vertex], slot_at: Mapping[Vertex, Slot]) -> set[Bit]:
    candidates: set[Bit] = set().union(*(slot.writes for slot in slot_at.values()))
    overwritten: dict[Vertex, set[Bit]] = {}
    for vertex in vertices:
        done = set() if isinstance(vertex, State) else overwritten[vertex]
        if slot := slot_at.get(vertex):
            candidates -= (slot.dirty | (slot.writes if slot.only_adds else set())) - done
            done = done | slot.writes
        for successor in vertex.successors:
            if isinstance(successor, State):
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
