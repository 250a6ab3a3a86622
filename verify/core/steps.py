"""What can happen to a core's data in one cycle. States go by number; no step is taken twice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO
from sharesmith._verify.core.netlist import DONE, CoreNetlist
from sharesmith._verify.core.states import States, Stopped, Where
from sharesmith._verify.exact.uniform_state import MASKED, SECRET, Engine, Fault, State

Cube = tuple[tuple[int, bool], ...]
"""Values of some public bits, by their places in `CoreNetlist.publics`."""
Control = bytes | None
"""The tracked flip-flops. None is power-up: they may hold anything, and reset is active."""
Question = Callable[..., Any]

WORDS = 16
"""The simulator takes this many 64-bit words for each bit."""
UNKNOWN = 2
"""In a control state, a tracked flip-flop that may hold anything."""


@dataclass(frozen=True, slots=True)
class Move:
    """One clock cycle, in the case `cube`. `control` is the tracked flip-flops after it.

    `sends` has a flag for each shared output, and `ends` says that an operation does. `known` has
    the public bits that were fixed before the split into cases, and `given` the inputs among them.
    """

    cycle: int
    uses_seed: bool
    resets: bool
    ends: bool
    sends: bytes
    control: bytes
    cube: Cube
    given: Cube
    known: Cube

    @property
    def erases(self) -> bool:
        return self.resets or self.ends


@dataclass(frozen=True, slots=True)
class Change:
    """Between cycles, an input is replaced. `group` counts the shared inputs, and then the seed."""

    group: int
    to_zero: bool = False


class Steps:
    def __init__(self, core: CoreNetlist, engine: Engine) -> None:
        self.core, self.engine = core, engine
        self.states = States(core, engine.budget.total.memory_bytes)
        self._after: dict[tuple[int, int, int] | tuple[int, Change], int] = {}
        self._passed: set[tuple[object, ...]] = set()
        ports = core.ports
        self.groups: list[tuple[range, int]] = []
        """The cells of each input, and its number of shares; 0 for the seed."""
        start = core.flop_count
        for group in ports.shared_inputs:
            self.groups.append((range(start, start := start + len(core.nets(group))), len(group)))
        self.changes = [Change(k, zero) for k in range(len(self.groups)) for zero in (False, True)]
        if ports.seed:
            self.changes.append(Change(len(self.groups)))
            self.groups.append((range(start, len(core.cells)), 0))
        self._reset = core.place[core.nets([ports.reset])[0]], bool(ports.reset_level)
        has_duties = ports.erases or ports.verdict is not None
        self._flags = [
            core.nets([ports.seed_used])[0] if ports.seed_used else ZERO,
            *(core.nets([ports.reset, DONE]) if has_duties else [ZERO, ZERO]),
            *(core.nets([port])[0] if port else ONE for port in ports.valid),
        ]

    def reset_flops(self) -> set[int]:
        """The public flip-flops that one cycle of reset seems to set. No pass depends on this.

        They are simulated, since mapped gates may hide from constant propagation that they do.
        """
        core, (place, level) = self.core, self._reset
        shape = len(core.cells) + len(core.publics), WORDS
        words = np.random.default_rng(0).integers(0, 1 << 64, shape, np.uint64)
        words[len(core.cells) + place] = ~np.uint64(0) * np.uint64(level)
        rows = core.native.simulate(words.ravel()).reshape(-1, WORDS)[core.flop_count :]
        pairs = zip(core.next_of, rows, strict=True)
        return {net for net, row in pairs if not row.any() or not (~row).any()}

    def power_up(self) -> int:
        core = self.core
        state = State().with_publics(core.flop_count)
        state = state.with_constants([0] * (core.seed_start - core.flop_count))
        return self.states.number(state.with_masks(len(core.cells) - core.seed_start))

    def moves(self, tracked: list[int], strict: int, control: Control, given: Cube) -> list[Move]:
        """Cover all that can happen. Only the first `strict` of `tracked` always stay known."""
        core, flags = self.core, len(self._flags)
        signals = [*self._flags, *(core.next_of[net] for net in tracked)]
        pairs = zip(tracked, control or b"", strict=False)
        held = tuple((core.place[net], bool(bit)) for net, bit in pairs if bit != UNKNOWN)

        def under(forced: Cube) -> list[Move]:
            known = held + forced
            found = self._ask("limit", core.native.moves, (), known, signals, flags + strict)
            return [
                Move(
                    cycle,
                    uses_seed=bool(values[0]),
                    resets=bool(values[1]),
                    ends=bool(values[2]),
                    sends=bytes(values[3:flags]),
                    control=bytes(values[flags:]),
                    cube=(*forced, *cube),
                    given=forced,
                    known=known,
                )
                for cycle, values, cube in found
            ]

        forced = (*given, *[self._reset] * (control is None))
        moves = under(forced)
        if not (core.ports.plain_key and core.ports.erases):
            return moves
        return [move for move in moves if not move.erases] + _exact_erasures(forced, moves, under)

    def change(self, number: int, change: Change) -> int:
        if parts := self.states.split(number):
            return self.states.whole(self._change(parts[0], change), parts[1])
        return self._change(number, change)

    def _change(self, number: int, change: Change) -> int:
        if (number, change) not in self._after:
            state, (cells, shares) = self.states[number], self.groups[change.group]
            if change.to_zero:
                longer = state.with_constants([0] * len(cells))
            elif shares:
                longer = state.with_sharings(len(cells) // shares, shares)
            else:
                longer = state.with_masks(len(cells))
            order = [*range(cells.start), *range(len(state), len(longer))]
            changed = longer.select([*order, *range(cells.stop, len(state))])
            self._after[number, change] = self.states.number(changed)
        return self._after[number, change]

    def check_glitches(self, number: int) -> None:
        for part in self.states.split(number) or [number]:
            self._check("glitch", self.core.native.glitches, (part,))

    def advance(self, number: int, move: Move, transitions: bool) -> int:
        """The state must have passed `check_glitches`."""
        states, cycle, cells = self.states, move.cycle, len(self.core.cells)
        kept = self.core.seed_start if move.uses_seed else cells
        for group, is_sent in enumerate(move.sends):
            if is_sent and ("output", number, cycle, group) not in self._passed:
                self._check_output(number, cycle, group)
                self._passed.add(("output", number, cycle, group))
        parts = states.split(number)
        is_apart, stays = states.keeps_apart(cycle) if parts else (False, False)
        if not (parts and is_apart):
            return self._advance(number, cycle, kept, transitions)
        rest, buffer = parts
        rest = states.part(self._advance(rest, cycle, kept, transitions), of_buffer=False)
        if not stays:
            buffer = states.part(self._advance(buffer, cycle, cells, transitions), of_buffer=True)
        return states.whole(rest, buffer)

    def _advance(self, number: int, cycle: int, kept: int, transitions: bool) -> int:
        native, key = self.core.native, (number, cycle, kept)
        if key not in self._after:
            after = self._ask("state", native.advance, (number,), cycle, kept)
            self._after[key] = self.states.number(State(after))
        if transitions:
            self._check("transition", native.transitions, (number, self._after[key]), cycle, kept)
        return self._after[key]

    def outputs(self, number: int, cycle: int, span: tuple[int, int]) -> State:
        return State(self._ask("output", self.core.native.outputs, (number,), cycle, span))

    def _check_output(self, number: int, cycle: int, group: int) -> None:
        core, groups = self.core, self.core.ports.shared_outputs
        start = sum(len(core.nets(ports)) for ports in groups[:group])
        size, width = len(core.nets(groups[group])), len(core.nets(groups[group][:1]))
        try:
            _require_uniform_sharing(self.outputs(number, cycle, (start, start + size)), width)
        except Stopped as stop:
            members = tuple(start + member for member in stop.fault.members)
            raise Stopped(replace(stop.fault, members=members), "output") from None

    def _check(self, where: Where, question: Question, states: tuple[int, ...], *more: int) -> None:
        if (where, states, more) not in self._passed:
            self._ask(where, question, states, *more)
            self._passed.add((where, states, more))

    def _ask(self, where: Where, question: Question, states: tuple[int, ...], *more: object) -> Any:
        natives = [self.states[number].native for number in states]
        answer, fault = self.engine.ask(question, self.engine.native, *natives, *more)
        if fault:
            raise Stopped(fault, where)
        return answer


def _exact_erasures(
    forced: Cube, moves: list[Move], under: Callable[[Cube], list[Move]]
) -> list[Move]:
    """Cover the moves that erase again, with each case known beforehand.

    Otherwise a public addend that the case switches off stays a symbol, and it might be the key.
    """
    first = next((move for move in moves if move.erases), None)
    if first is None or first.cube == forced:
        return [move for move in moves if move.erases]
    exact = under(first.cube)
    for at, (place, bit) in enumerate(first.cube[len(forced) :], len(forced)):
        other = (*first.cube[:at], (place, not bit))
        exact += _exact_erasures(other, under(other), under)
    return exact


def _require_uniform_sharing(state: State, width: int) -> None:
    """All shares but one of the bits that are not public must be independent masks."""
    kinds = state.kinds()
    hidden = [bit for bit in range(width) if {MASKED, SECRET} & set(kinds[bit::width])]
    free = [cell for bit in hidden for cell in range(bit + width, len(state), width)]
    if state.rank(free) < len(free):
        for cell in list(free):
            rest = [other for other in free if other != cell]
            free = rest if state.rank(rest) < len(rest) else free
        raise Stopped(Fault("biased", None, tuple(free)), "output")
