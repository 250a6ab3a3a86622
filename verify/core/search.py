"""Every pair of a control state and a data state that a core can reach."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from sharesmith._base.progress import Progress
from sharesmith._verify.core.duties import Duties, Phase
from sharesmith._verify.core.states import Stopped, out_of_reach
from sharesmith._verify.core.steps import Change, Control, Cube, Move, Steps

MAX_CONTROL_STATES = 50_000

Action = Move | Change
_Place = tuple[Control, Phase]
_Node = tuple[_Place, int]


@dataclass(frozen=True)
class Trail:
    """The way from power-up to a fault, which shows in or after its last action."""

    stop: Stopped
    tracked: list[int]
    actions: list[Action]

    @property
    def moves(self) -> list[Move]:
        return [action for action in self.actions if isinstance(action, Move)]


class Search:
    """Follows the `tracked` flip-flops; the other public ones may hold anything in each cycle.

    With `joins`, data states with the same masks are one, which allows all that any of them does.
    Those at power-up and those between operations stay apart from the rest.
    """

    def __init__(
        self, steps: Steps, duties: Duties, tracked: list[int], transitions: bool, joins: bool
    ) -> None:
        self._steps, self._transitions, self._joins = steps, transitions, joins
        self._duties = duties
        known = steps.reset_flops()
        # A counter that reset leaves alone is unknown until it is loaded.
        self._tracked = sorted(tracked, key=lambda net: net not in known)
        self._strict = sum(net in known for net in tracked)
        self._moves: dict[Control, dict[Cube, list[Move]]] = {}
        self._kinds: dict[tuple[bytes | int, Phase], int] = {}
        self._kind_of: dict[tuple[int, Phase], int] = {}
        self._widest: list[int] = []
        self._places: list[list[_Place]] = []
        self._parents: dict[_Node, tuple[_Node, Action] | None] = {}
        self._queue: deque[_Node] = deque()
        self._queued: set[_Node] = set()

    @property
    def summary(self) -> str:
        return f"{len(self._moves):,} control states and {len(self._widest):,} data states"

    def run(self, progress: Progress) -> Trail | None:
        """Return the first fault, or None once no new pair can be reached."""
        steps, budget = self._steps, self._steps.engine.budget
        label = "core, " + ("transition" if self._transitions else "glitch") + ": states"
        self._reach((None, Phase.POWER_UP), steps.power_up(), None)
        while self._queue:
            progress(label, len(self._parents) - len(self._queue), None)
            node = (control, phase), kind = self._queue.popleft()
            self._queued.remove(node)
            state, last = self._widest[kind], list[Action]()
            try:
                if budget.is_spent:
                    raise out_of_reach(budget.out_of_time)
                steps.check_glitches(state)
                for change in steps.changes:
                    self._reach(node[0], steps.change(state, change), (node, change))
                cases = self._duties.cases(phase, state)
                for move in [move for case in cases for move in self._moves_of(control, case)]:
                    last = [move]
                    after = steps.advance(state, move, self._transitions)
                    later = self._duties.follow(phase, state, move, after)
                    self._reach((move.control, later), after, (node, move))
            except Stopped as stop:
                return Trail(stop, self._tracked, [*self._way_to(node), *last])
        return None

    def replay(self, trail: Trail) -> Trail | None:
        """Take the same way without joins, and return the fault that it then meets."""
        steps, state, taken = self._steps, self._steps.power_up(), 0
        phase = Phase.POWER_UP
        try:
            for action in trail.actions:
                taken += 1
                if isinstance(action, Change):
                    state = steps.change(state, action)
                else:
                    before, state = state, steps.advance(state, action, self._transitions)
                    phase = self._duties.follow(phase, before, action, state)
                steps.check_glitches(state)
                self._duties.cases(phase, state)
        except Stopped as stop:
            return Trail(stop, trail.tracked, trail.actions[:taken])
        return None

    def _moves_of(self, control: Control, given: Cube) -> list[Move]:
        moves = self._moves.setdefault(control, {})
        if len(self._moves) > MAX_CONTROL_STATES:
            raise out_of_reach(f"the controller has over {MAX_CONTROL_STATES:,} states")
        if given not in moves:
            moves[given] = self._steps.moves(self._tracked, self._strict, control, given)
        return moves[given]

    def _reach(self, place: _Place, state: int, parent: tuple[_Node, Action] | None) -> None:
        key = state, place[1] if place[1] in (Phase.POWER_UP, Phase.IDLE) else Phase.OPEN
        if key not in self._kind_of:
            self._kind_of[key] = self._absorb(*key)
        node = place, self._kind_of[key]
        if node not in self._parents:
            self._parents[node] = parent
            self._places[node[1]].append(place)
            self._enqueue(node)

    def _absorb(self, state: int, phase: Phase) -> int:
        """Widen the state of this kind to cover a new one. All that it led to is then redone."""
        states = self._steps.states
        key = states[state].shape if self._joins else state, phase
        kind = self._kinds.setdefault(key, len(self._widest))
        if kind == len(self._widest):
            self._widest.append(state)
            self._places.append([])
            return kind
        joined = states.number(states[self._widest[kind]].join(states[state]))
        if joined != self._widest[kind]:
            self._widest[kind] = joined
            for place in self._places[kind]:
                self._enqueue((place, kind))
        return kind

    def _enqueue(self, node: _Node) -> None:
        if node not in self._queued:
            self._queued.add(node)
            self._queue.append(node)

    def _way_to(self, node: _Node) -> list[Action]:
        actions = []
        while parent := self._parents[node]:
            node, action = parent
            actions.append(action)
        return actions[::-1]
