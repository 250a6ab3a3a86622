"""The controller's flip-flops, one for each state, and the enables that follow from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sharesmith._masked_rtl.emit.control.graph import Branch, State, Vertex, comment
from sharesmith._masked_rtl.emit.core.cascade import Activity, Cascade, Outcome
from sharesmith._masked_rtl.emit.core.printer import STATE_PREFIX, wrapped
from sharesmith._masked_rtl.emit.interfaces.base import Interface
from sharesmith._share_gen.cipher.language.expressions import leaves
from sharesmith._share_gen.cipher.naming import Namespace, bits_name

_MAX_CONDITIONS = 3
"""A branch that is reached in one way only, behind fewer conditions than this, needs no wire."""


class Controller:
    """Hands out a wire for each enable. While reset is held, no state counts as active.

    If the interface starts in reset, the first state does, so that the first load costs no cycle.
    """

    def __init__(
        self, vertices: Sequence[Vertex], cascade: Cascade, interface: Interface, names: Namespace
    ) -> None:
        self._cascade, self._interface, self._names = cascade, interface, names
        states = [vertex for vertex in vertices if isinstance(vertex, State)]
        self._first = states[0]
        self._flip_flops = {
            state: f"{STATE_PREFIX}{number}_{state.name}"
            for number, state in enumerate(states)
            if number or not interface.starts_in_reset
        }
        self._position = {vertex: index for index, vertex in enumerate(vertices)}
        self._enables: dict[tuple[str, Activity], tuple[str, Sequence[str]]] = {}
        self._reached: dict[Branch, str] = {}
        self._conditions: dict[Branch, tuple[str, str]] = {}
        self._branch_wires: list[str] = []

    def states(self) -> dict[str, dict[str, Any]]:
        """Return the `states` of design.json: each flip-flop's state, and its stage of a layer."""
        return {
            name: {"name": state.name, "stage": state.stage and state.stage[1] + 1}
            for state, name in self._flip_flops.items()
        }

    def enable(self, purpose: str, activity: Activity, comments: Sequence[str] = ()) -> str:
        """Name the wire that is high with an activity."""
        key = purpose, self._cascade.either(activity)
        if key not in self._enables:
            self._enables[key] = self._names.claim(f"do_{purpose}"), comments
        return self._enables[key][0]

    def declarations(self) -> Iterator[str]:
        """Call this after `logic`."""
        yield "  // ---- States. One of these flip-flops is set at a time."
        for state, name in self._flip_flops.items():
            place = comment(state.origin).partition(": ")[0]
            yield f"  reg {name};{f'  // {place}' * bool(place)}"
        yield "\n  // The controller, at the end of this module, drives these."
        for name in [*self._branch_wires, *(name for name, _ in self._enables.values())]:
            yield f"  wire {name};"

    def logic(self, condition: Callable[[Branch, str], tuple[str, str]]) -> Iterator[str]:
        """Call this once every enable has been asked for.

        `condition` gives the operands that say that a branch's condition is 0, and that it is 1.
        """
        depth: dict[Branch, int] = {}
        yield "\n  // ---- Controller: when each branch is reached, and each statement runs"
        for branch in (vertex for vertex in self._position if isinstance(vertex, Branch)):
            activity = self._cascade.activity[branch]
            name = "_".join(
                [branch.operation, "test", bits_name(leaves([branch.condition]))]
            ).strip("_")
            self._conditions[branch] = condition(branch, f"if_{name}")
            self._reached[branch] = text = self._text(activity)
            depth[branch] = 1 + sum(depth[t.branch] for t in activity if isinstance(t, Outcome))
            if len(activity) > 1 or depth[branch] > _MAX_CONDITIONS:
                wire = self._names.claim(f"reach_{name}", branch.origin)
                self._reached[branch], depth[branch] = wire, 0
                self._branch_wires.append(wire)
                yield from _assignment(wire, text, [comment(branch.origin)])
        first: dict[Activity, str] = {}
        for (_, activity), (name, comments) in self._enables.items():
            yield from _assignment(name, first.get(activity) or self._text(activity), comments)
            first.setdefault(activity, name * bool(activity))
        yield "\n  // ---- Controller: the next state"
        for state, name in self._flip_flops.items():
            on_reset = f"{self._interface.in_reset}\n| " * (state is self._first)
            arrival = self._text(self._cascade.arrival[state])
            yield wrapped(f"always @(posedge clk) {name} <=\n{on_reset}{arrival};")

    def _text(self, activity: Activity) -> str:
        terms = []
        for term in sorted(activity, key=self._order):
            if isinstance(term, Outcome):
                branch, value = term
                terms.append(f"{self._reached[branch]} & {self._conditions[branch][value]}")
            elif term in self._flip_flops:
                terms.append(f"{self._flip_flops[term]} & {self._interface.out_of_reset}")
            else:
                terms.append(self._interface.in_reset)
        return "\n| ".join(f"({term})" for term in terms) if terms[1:] else "".join(terms) or "1'b0"

    def _order(self, term: State | Outcome) -> tuple[int, int]:
        if isinstance(term, Outcome):
            return self._position[term.branch], term.value
        return self._position[term], 0


def _assignment(name: str, value: str, comments: Sequence[str]) -> Iterator[str]:
    yield from (f"  // {line}" for line in dict.fromkeys(comments) if line)
    yield wrapped(f"assign {name} =\n{value};")
