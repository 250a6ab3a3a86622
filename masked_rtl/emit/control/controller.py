"""The token's flip-flops and the enables that follow from them, as Verilog."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sharesmith._masked_rtl.emit.control.graph import Branch, Place, Point
from sharesmith._masked_rtl.emit.core.cascade import Activity, Cascade, Turn
from sharesmith._masked_rtl.emit.core.datapath import signal
from sharesmith._masked_rtl.emit.core.printer import wrapped
from sharesmith._share_gen.cipher.language.bits import Bits


class Controller:
    """Hands out a wire for each activity. While reset is held, the token counts as nowhere.

    With `start_in_reset` it counts as at the start instead, so that the first load costs no cycle.
    """

    def __init__(
        self, points: Sequence[Point], cascade: Cascade, running: str, start_in_reset: bool
    ) -> None:
        self._cascade, self._running, self._start_in_reset = cascade, running, start_in_reset
        self.places = [point for point in points if isinstance(point, Place)]
        self.branches = [point for point in points if isinstance(point, Branch)]
        self._names: dict[Point, str] = {
            place: f"at_{number}_{place.label}" for number, place in enumerate(self.places)
        }
        self._names |= {branch: f"branch{number}" for number, branch in enumerate(self.branches)}
        self._position = {point: index for index, point in enumerate(points)}
        self._enables: dict[Activity, str] = {}

    def states(self) -> dict[str, dict[str, Any]]:
        """Return the `states` of design.json: each flip-flop's state, and its stage of a layer."""
        return {
            self._names[place]: {"name": place.label, "stage": place.stage and place.stage[1] + 1}
            for place in self.places[self._start_in_reset :]
        }

    def enable(self, *activities: Activity) -> str:
        """Name the wire that is high when any of these is."""
        activity = self._cascade.either(*activities)
        return self._enables.setdefault(activity, f"enable{len(self._enables)}")

    def enable_wire(self, activity: Activity) -> Bits:
        return signal(self.enable(activity))

    def declarations(self) -> list[str]:
        """Call this once every enable has been asked for."""
        stored = self.places[self._start_in_reset :]
        wires = [self._names[branch] for branch in self.branches] + list(self._enables.values())
        return [
            "  // The controller: exactly one of these holds the token.",
            *(f"  reg {self._names[place]};" for place in stored),
            wrapped(f"wire {', '.join(wires)};"),
        ]

    def logic(self, conditions: Mapping[Branch, str]) -> list[str]:
        def text(activity: Activity) -> str:
            terms = []
            for term in sorted(activity, key=self._order):
                if isinstance(term, Turn):
                    sign = "" if term.value else "~"
                    terms.append(f"{self._names[term.branch]} & {sign}{conditions[term.branch]}")
                elif term is self.places[0] and self._start_in_reset:
                    terms.append(f"~({self._running})")
                else:
                    terms.append(f"{self._names[term]} & {self._running}")
            return (
                " | ".join(f"({term})" for term in terms) if terms[1:] else "".join(terms) or "1'b0"
            )

        cascade = self._cascade
        lines = [f"assign {self._names[b]} = {text(cascade.activity[b])};" for b in self.branches]
        lines += [f"assign {name} = {text(activity)};" for activity, name in self._enables.items()]
        for place in self.places[self._start_in_reset :]:
            on_reset = f"~({self._running}) | " * (place is self.places[0])
            arrival = f"{on_reset}({text(cascade.arrival[place])})"
            lines.append(f"always @(posedge clk) {self._names[place]} <= {arrival};")
        return list(map(wrapped, lines))

    def _order(self, term: Place | Turn) -> tuple[int, int]:
        if isinstance(term, Turn):
            return self._position[term.branch], term.value
        return self._position[term], 0
