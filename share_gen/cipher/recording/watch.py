"""Watches a description's own variables across the body of a recorded loop or branch."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator
from inspect import CO_GENERATOR
from types import FrameType
from typing import Any, NamedTuple

from sharesmith._share_gen.cipher.recording.bytecode import flow_of
from sharesmith._share_gen.cipher.recording.snapshot import (
    UNBOUND,
    Change,
    Snapshot,
    Symbol,
    globals_of,
    is_library,
)


class Moment(NamedTuple):
    variables: list[dict[str, object]]
    others: list[tuple[str, object]]
    objects: Snapshot


def description_frames(base: FrameType) -> list[FrameType]:
    """Return the running functions of the description that `base` called, the innermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not base:
        if not is_library(frame.f_globals.get("__name__")):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _position(frame: FrameType) -> int:
    return flow_of(frame.f_code).start_of(frame.f_lasti)


class Watch(Symbol):
    """It starts where the body does, and `positions` holds where each frame stood then."""

    def __init__(self, frames: list[FrameType], roots: list[tuple[str, object]]) -> None:
        self.frames = frames
        self.positions = list(map(_position, frames))
        # An object may outlive its variable, as an argument that waits for its call.
        self._held = [item for frame in frames for item in frame.f_locals.items()] + roots

    def hold_wrappers(self, *iterators: object) -> None:
        """Watch each `zip`, `enumerate` and the like around these, or around a running generator.

        A `for` keeps its iterator in no variable, so only the garbage collector can find it.
        """
        level = [*iterators, *(f for f in self.frames if f.f_code.co_flags & CO_GENERATOR)]
        seen = set(map(id, level))
        # Python 3.13 lists the tuple of get_referrers' own arguments, which this marks.
        mark = object()
        while level:
            level = [
                found
                for found in gc.get_referrers(mark, *level)
                if id(found) not in seen
                and issubclass(type(found), tuple | Iterator)
                and not (type(found) is tuple and found[0] is mark)
            ]
            seen.update(map(id, level))
            self._held += [(type(x).__name__, x) for x in level if issubclass(type(x), Iterator)]

    def moment(self) -> Moment:
        variables = [dict(frame.f_locals) for frame in self.frames]
        others = [item for f in self.frames for item in globals_of(f.f_code, f.f_globals)]
        others += self._held
        values = [value for found in variables for value in found.values()]
        return Moment(variables, others, Snapshot(values + [value for _, value in others]))

    def change(self, old: Moment, new: Moment, same: Callable[[Any, Any], bool]) -> Change | None:
        """Name an object that has changed, or a rebound variable that can be read from here on."""
        pairs = [
            (name, before.get(name, UNBOUND), after.get(name, UNBOUND))
            for frame, before, after in zip(self.frames, old.variables, new.variables, strict=True)
            for name in sorted(flow_of(frame.f_code).read_later(frame.f_lasti))
        ]
        pairs = [(name, a, b) for name, a, b in pairs if not (a is UNBOUND and same(a, b))]
        if len(old.others) != len(new.others):
            return Change("globals")
        pairs += [(name, a, b) for (name, a), (_, b) in zip(old.others, new.others, strict=True)]
        return old.objects.difference(new.objects, pairs, same)

    def has_moved(self, frames: list[FrameType]) -> bool:
        """Say whether a loop is resumed from another place than the one that started it."""
        return frames != self.frames or list(map(_position, frames)) != self.positions

    def in_for_statement(self, depth: int = 0) -> bool:
        """Say whether a `for` statement takes what this frame iterates over, or yields on."""
        for frame, position in zip(self.frames[depth:], self.positions[depth:], strict=True):
            flow = flow_of(frame.f_code)
            if not flow.yields_in_loop(position):
                return flow.is_for_statement(position)
            if flow.operation(position) != "SEND" and not flow.is_for_statement(position):
                break
        return False

    def ends_with_statement(self, frames: list[FrameType]) -> bool:
        """Say whether the description goes on from here as it would had the body been skipped."""
        if frames != self.frames:
            return False
        yielded = False
        for depth, (frame, start) in enumerate(zip(frames, self.positions, strict=True)):
            flow = flow_of(frame.f_code)
            if _position(frame) == start:
                if yielded and not self.in_for_statement(depth):
                    return False
                yielded = False
            elif flow.leaves_with_at_its_end(start, frame.f_lasti):
                yielded = flow.yields_between(start, frame.f_lasti)
            else:
                return False
        return True
