"""Register allocation: turns a schedule into instructions, spilling the word needed last."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sharesmith._masked_c.thumb.sbox_graph import ZERO, Graph
from sharesmith._masked_c.thumb.sbox_hazards import Hazards
from sharesmith._masked_c.thumb.sbox_writer import Area, Cell, InstructionSet, Writer
from sharesmith._masked_c.thumb.schedule import Step, schedules

_AREAS: dict[str, Area] = {"input": "x", "fresh": "rnd"}
_COMMUTATIVE = ("eor", "and", "orr")
# A word that memory already holds needs no store, so it goes even if needed this much sooner.
_CLEAN_BONUS = 2.0
_SLOTS_TRIED = 8


@dataclass(frozen=True)
class Assembly:
    """A function: the instructions of each step, between its entry and its exit."""

    entry: list[str]
    body: list[tuple[Step, list[str]]]
    leave: list[str]
    stack_bytes: int

    @property
    def lines(self) -> list[str]:
        return [*self.entry, *(line for _, code in self.body for line in code), *self.leave]

    @property
    def instructions(self) -> int:
        return len(self.lines)


def assemble(graph: Graph, hazards: Hazards, target: InstructionSet) -> Assembly:
    """Return the shortest code among the schedules tried."""
    return min(
        (
            _Allocator(graph, steps, target, Writer(target, hazards, graph.shares > 1)).run()
            for steps in schedules(graph, len(target.registers))
        ),
        key=lambda assembly: assembly.instructions,
    )


class _Allocator:
    def __init__(
        self, graph: Graph, steps: list[Step], target: InstructionSet, writer: Writer
    ) -> None:
        self._graph, self._steps, self._target, self._writer = graph, steps, target, writer
        self._now = 0
        self._held: dict[int, int] = {}  # live value: its register
        self._homes: dict[int, Cell] = {}  # live value: a cell that holds it
        self._free_slots: list[Cell] = []
        self._slots = 0
        self._uses: dict[int, list[int]] = defaultdict(list)  # the next one last
        for time, step in reversed(list(enumerate(steps))):
            for word in self._reads(step):
                self._uses[word].append(time)
        self._pointer_needed_until = dict.fromkeys(target.pointers.values(), -1)
        for number, value in enumerate(graph.values):
            if value.kind in _AREAS and self._uses[number]:
                area = _AREAS[value.kind]
                self._homes[number] = Cell(area, value.position)
                pointer = target.pointers[area]
                until = max(self._pointer_needed_until[pointer], self._uses[number][0])
                self._pointer_needed_until[pointer] = until
        # y may be x, so its cells start with the words of x.
        self._inputs = [word for share in graph.layers[0] for word in share]

    def run(self) -> Assembly:
        body = []
        for step in self._steps:
            if step.output is None:
                self._compute(step.value)
            else:
                self._store_output(step.value, step.output)
            body.append((step, self._writer.take()))
            self._now += 1
        entry, leave, stack_bytes = self._writer.frame()
        return Assembly(entry, body, leave, stack_bytes)

    def _reads(self, step: Step) -> tuple[int, ...]:
        return self._graph.values[step.value].operands if step.output is None else (step.value,)

    def _compute(self, number: int) -> None:
        kind, operands = self._graph.values[number].kind, self._graph.values[number].operands
        sources: list[int] = []
        for word in operands:
            sources.append(self._fetch(word, keep=operands))
        for word in operands:
            self._consume(word)
        if kind in _COMMUTATIVE and self._order_cost(operands[::-1]) < self._order_cost(operands):
            operands, sources = operands[::-1], sources[::-1]
        in_place = len(operands) == 2 and not self._target.wide
        if operands[0] not in self._held and (in_place or self._writer.fits(sources[0], number)):
            into = sources[0]
        elif in_place:
            into = self._claim(operands[0], avoid=sources[1:])
        else:
            into = self._claim(number, avoid=())
        if in_place and into != sources[0]:
            self._writer.compute("mov", into, sources[:1], operands[0])
            sources[0] = into
        self._writer.compute(kind, into, sources, number)
        if self._uses[number]:
            self._held[number] = into

    def _order_cost(self, operands: tuple[int, ...]) -> tuple[int, bool]:
        """Count what an order of operands adds; a dying first one allows a 16-bit instruction."""
        survives = operands[0] in self._held
        clears = not self._writer.fits_latches(operands[0], operands[1], None)
        return clears + (survives and not self._target.wide), survives

    def _store_output(self, number: int, index: int) -> None:
        if index < len(self._inputs):
            overwritten = self._inputs[index]
            if overwritten != number and self._homes.get(overwritten) == Cell("x", index):
                self._fetch(overwritten, keep=(number,))
                del self._homes[overwritten]
        self._writer.store(self._fetch(number, keep=()), Cell("y", index))
        self._consume(number)

    def _fetch(self, number: int, keep: Collection[int]) -> int:
        """Return a register that holds a value, without displacing those to keep."""
        if number not in self._held:
            avoid = [self._held[word] for word in keep if word in self._held]
            register = self._claim(number, avoid)
            if number == ZERO:
                self._writer.zero(register)
            else:
                self._writer.load(register, self._homes[number], number)
            self._held[number] = register
        return self._held[number]

    def _consume(self, number: int) -> None:
        self._uses[number].pop()
        if not self._uses[number]:
            del self._held[number]
            home = self._homes.pop(number, None)
            if home is not None and home.area == "stack":
                self._free_slots.append(home)

    def _claim(self, number: int, avoid: Collection[int]) -> int:
        """Return a register for a value: a free one that needs no clearing, if there is one."""
        taken = {*avoid, *self._held.values()}
        free = [
            register
            for register in self._target.registers
            if register not in taken and self._pointer_needed_until.get(register, -1) < self._now
        ]
        if free:
            return next((r for r in free if self._writer.fits(r, number)), free[0])
        victim = max(
            (word for word, register in self._held.items() if register not in avoid),
            key=self._spare_time,
        )
        register = self._held.pop(victim)
        if victim != ZERO and victim not in self._homes:
            self._homes[victim] = self._claim_slot(victim)
            self._writer.store(register, self._homes[victim])
        return register

    def _spare_time(self, number: int) -> float:
        if number == ZERO:
            return math.inf
        return (self._uses[number][-1] - self._now) * (_CLEAN_BONUS if number in self._homes else 1)

    def _claim_slot(self, number: int) -> Cell:
        self._free_slots.sort()
        for slot in self._free_slots[:_SLOTS_TRIED]:
            if self._writer.fits_cell(slot, number):
                self._free_slots.remove(slot)
                return slot
        if len(self._free_slots) >= _SLOTS_TRIED:
            return self._free_slots.pop(0)
        self._slots += 1
        return Cell("stack", self._slots)
