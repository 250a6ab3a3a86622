"""Orders a controller's graph, and adds the places without which a cycle could not end."""

from __future__ import annotations

from collections.abc import Callable

from sharesmith._masked_rtl.emit.control.graph import Action, Branch, Place, Point, Pulse, Step
from sharesmith._share_gen.cipher.language.bits import ONE, ZERO
from sharesmith._share_gen.cipher.language.expressions import rewrite
from sharesmith._share_gen.cipher.program import (
    Assign,
    Send,
)


def _search(root: Point, onward: Callable[[Point], bool], seen: set[Point]) -> list[Point]:
    """Return the new points in the order in which a depth-first search leaves them."""
    finished, stack = [], [(root, iter(root.successors))]
    seen.add(root)
    while stack:
        successors = stack[-1][1]
        child = next((p for p in successors if p not in seen and onward(p)), None)
        if child is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(child)
            stack.append((child, iter(child.successors)))
    return finished


def in_order(start: Place) -> list[Point]:
    """Order the points so that only an edge to a place, or round a loop without one, goes up."""
    places = [p for p in reversed(_search(start, lambda p: True, set())) if isinstance(p, Place)]
    seen: set[Point] = set()
    finished = [
        point
        for place in reversed(places)
        for point in _search(place, lambda p: not isinstance(p, Place), seen)
    ]
    return finished[::-1]


def break_loops(start: Place) -> None:
    position = {point: index for index, point in enumerate(in_order(start))}
    for point in position:
        for arm, successor in enumerate(point.successors):
            if not isinstance(successor, Place) and position[successor] <= position[point]:
                point.successors[arm] = Place([successor], "loop")


def rests_after_reset(start: Place) -> bool:
    """Say whether a block can be taken during reset, and its release shown one cycle late.

    It can if no path uses a port again by the end of the next cycle. A round counter is zero until
    the path steps it, which rules out leaving a loop at once.
    """
    pending, seen = [(start.successors[0], False, False, False)], set()
    while pending:
        if (position := pending.pop()) in seen:
            continue
        seen.add(position)
        point, released, late, stepped = position
        successors = point.successors
        if isinstance(point, Place) and (late or not released):
            continue
        for step in point.steps if isinstance(point, Action) else ():
            if released and isinstance(step, Pulse | Send):
                return False
            released |= step == Pulse("release")
            if isinstance(step, Assign) and step.target.wires[0].node.op == "counter":
                stepped |= set(step.value.wires) != {ZERO}
        if isinstance(point, Branch) and not stepped:
            (value,) = rewrite(
                point.condition, lambda w: ZERO if w.node.op == "counter" else w
            ).wires
            successors = [successors[value.place]] if value in (ZERO, ONE) else successors
        pending += [(s, released, late or isinstance(point, Place), stepped) for s in successors]
    return True


def separate_transfers(start: Place, block_in_reset: bool) -> None:
    """With no handshake, a port serves once a cycle. Nothing is sent while reset is held."""
    busy: dict[Point, set[str]] = {start: {"data", "tag", *["block"] * (not block_in_reset)}}
    for point in in_order(start):
        used = busy.get(point, set())
        for step in point.steps if isinstance(point, Action) else ():
            used = used | (
                {"block"} if step == Pulse("release") else _ports_needed(step) - {"block"}
            )
        for arm, successor in enumerate(point.successors):
            steps = successor.steps if isinstance(successor, Action) else ()
            if any(used & _ports_needed(step) for step in steps):
                point.successors[arm] = Place([successor], "transfer")
            elif not isinstance(successor, Place):
                busy[successor] = busy.get(successor, set()) | used


def _ports_needed(step: Step) -> set[str]:
    if isinstance(step, Send):
        return {step.kind}
    return {"block"} if step == Pulse("take") else set()
