"""Orders a controller's graph, and adds the states without which a cycle could not end."""

from __future__ import annotations

from collections.abc import Callable

from sharesmith._masked_rtl.emit.control.graph import (
    Action,
    Branch,
    Pulse,
    State,
    Step,
    Vertex,
    state_before,
)
from sharesmith._share_gen.cipher.language.bits import ONE, ZERO
from sharesmith._share_gen.cipher.language.expressions import rewrite
from sharesmith._share_gen.cipher.program import (
    Assign,
    Send,
)


def search(root: Vertex, onward: Callable[[Vertex], bool], seen: set[Vertex]) -> list[Vertex]:
    """Return the new vertices in the order in which a depth-first search leaves them."""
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


def in_order(start: State) -> list[Vertex]:
    """Order the vertices so that only an edge to a state, or round a loop without one, goes up."""
    states = [p for p in reversed(search(start, lambda p: True, set())) if isinstance(p, State)]
    seen: set[Vertex] = set()
    finished = [
        vertex
        for state in reversed(states)
        for vertex in search(state, lambda p: not isinstance(p, State), seen)
    ]
    return finished[::-1]


def break_loops(start: State) -> None:
    position = {vertex: index for index, vertex in enumerate(in_order(start))}
    for vertex in position:
        for arm, successor in enumerate(vertex.successors):
            if not isinstance(successor, State) and position[successor] <= position[vertex]:
                vertex.successors[arm] = state_before(successor)


def rests_after_reset(start: State) -> bool:
    """Say whether a block can be taken during reset, and its release shown one cycle late.

    It can if no path uses a port again by the end of the next cycle. A round counter is zero until
    the path steps it, which rules out leaving a loop at once.
    """
    pending, seen = [(start.successors[0], False, False, False)], set()
    while pending:
        if (position := pending.pop()) in seen:
            continue
        seen.add(position)
        vertex, released, late, stepped = position
        successors = vertex.successors
        if isinstance(vertex, State) and (late or not released):
            continue
        for step in vertex.steps if isinstance(vertex, Action) else ():
            if released and isinstance(step, Pulse | Send):
                return False
            released |= step == Pulse("release")
            if isinstance(step, Assign) and step.target.wires[0].node.op == "counter":
                stepped |= set(step.value.wires) != {ZERO}
        if isinstance(vertex, Branch) and not stepped:
            (value,) = rewrite(
                vertex.condition, lambda w: ZERO if w.node.op == "counter" else w
            ).wires
            successors = [successors[value.place]] if value in (ZERO, ONE) else successors
        pending += [(s, released, late or isinstance(vertex, State), stepped) for s in successors]
    return True


def separate_transfers(start: State, block_in_reset: bool) -> None:
    """With no handshake, a port serves once a cycle. Nothing is sent while reset is held."""
    busy: dict[Vertex, set[str]] = {start: {"data", "tag", *["block"] * (not block_in_reset)}}
    for vertex in in_order(start):
        used = busy.get(vertex, set())
        for step in vertex.steps if isinstance(vertex, Action) else ():
            used = used | (
                {"block"} if step == Pulse("release") else _ports_needed(step) - {"block"}
            )
        for arm, successor in enumerate(vertex.successors):
            steps = successor.steps if isinstance(successor, Action) else ()
            if any(used & _ports_needed(step) for step in steps):
                vertex.successors[arm] = state_before(successor)
            elif not isinstance(successor, State):
                busy[successor] = busy.get(successor, set()) | used


def _ports_needed(step: Step) -> set[str]:
    if isinstance(step, Send):
        return {step.kind}
    return {"block"} if step == Pulse("take") else set()
