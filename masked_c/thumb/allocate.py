"""Register allocation for a routine: it spills the word that is needed last."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sharesmith._masked_c.emit.cipher.routines import Routine
from sharesmith._masked_c.thumb.graph import COMMUTATIVE, Cell
from sharesmith._masked_c.thumb.hazards import Hazards
from sharesmith._masked_c.thumb.select import Operation, Store, select
from sharesmith._masked_c.thumb.writer import Writer

_NARROW_REGISTERS = (2, 3, 4, 5, 6, 7)
_WIDE_REGISTERS = (*_NARROW_REGISTERS, 12, 14, 8, 9, 10, 11)
# A word that needs no store goes even if it is needed this much sooner.
_CLEAN_BONUS = 2.0
_SLOTS_TRIED = 8


@dataclass(frozen=True)
class Assembly:
    lines: list[str]
    stack_bytes: int


def assemble(routine: Routine, label: str, wide: bool, masked: bool) -> Assembly:
    """Write Thumb-2 or Thumb-1. If `masked`, a numbered `label` marks each cut, for the proof."""
    return _Allocator(routine, wide).run(label, masked)


class _Allocator:
    def __init__(self, routine: Routine, wide: bool) -> None:
        graph = routine.graph
        self._nodes, self._wide = graph.nodes, wide
        self._items = select(graph, wide)
        self._writer = Writer(routine, Hazards(routine), wide)
        self._now = 0
        self._uses: dict[int, list[int]] = defaultdict(list)  # the next one last
        for time, item in reversed(list(enumerate(self._items))):
            for value in item.sources:
                self._uses[value].append(time)
        self._held: dict[int, int] = {}  # live value: its register
        self._homes = {value: cell for cell, value in graph.loads.items() if self._uses[value]}
        self._free_slots: list[Cell] = []
        self._slots = 0
        needs_p = any(cell.area == "p" for cell in (*self._homes.values(), *graph.stores()))
        self._registers = (1,) * (not needs_p) + (_WIDE_REGISTERS if wide else _NARROW_REGISTERS)

    def run(self, label: str, masked: bool) -> Assembly:
        for time, item in enumerate(self._items):
            self._now = time
            if isinstance(item, Operation):
                self._compute(item)
            elif isinstance(item, Store):
                self._store(item.cell, *item.sources)
            elif masked:
                self._writer.lines.append(f"{label}_{time}:")
            self._writer.keep_literals_in_reach()
        return Assembly(*self._writer.framed(self._slots, masked))

    def _compute(self, operation: Operation) -> None:
        writer, result, words = self._writer, operation.result, operation.sources
        for word in words:
            self._fetch(word, words)
        if operation.name in COMMUTATIVE and len(words) == 2 and not operation.shift:
            words = min(words, words[::-1], key=self._order_cost)
        sources = [self._held[word] for word in words]
        for word in words:
            self._consume(word)
        dying = [reg for word, reg in zip(words, sources, strict=True) if word not in self._held]
        if self._wide or len(words) == 1:
            into = dying[0] if dying else self._claim(result, words)
        elif sources[0] in dying:
            into = sources[0]
        else:
            into = self._claim(result, words, sources)
            writer.move(into, sources[0])
            sources[0] = into
        writer.compute(operation._replace(sources=words), into, sources)
        self._held[result] = into

    def _order_cost(self, words: tuple[int, ...]) -> tuple[bool, ...]:
        lives_on = len(self._uses[words[0]]) > 1
        clashes = not self._writer.fits_latches(dict(zip("AB", words, strict=True)))
        return (clashes, lives_on) if self._wide else (lives_on, clashes)

    def _store(self, cell: Cell, value: int) -> None:
        register = self._fetch(value, [value])
        old = self._writer.cells.get(cell)
        if old is not None and self._homes.get(old) == cell:
            self._fetch(old, [value])
            del self._homes[old]
        self._writer.store(register, cell)
        self._homes.setdefault(value, cell)
        self._consume(value)

    def _fetch(self, value: int, keep: Collection[int]) -> int:
        if value not in self._held:
            register = self._claim(value, keep)
            if self._nodes[value].op == "constant":
                self._writer.constant(register, value, self._nodes[value].number)
            else:
                self._writer.load(register, self._homes[value], value)
            self._held[value] = register
        return self._held[value]

    def _consume(self, value: int) -> None:
        self._uses[value].pop()
        if not self._uses[value]:
            self._held.pop(value, None)
            home = self._homes.pop(value, None)
            if home and home.area == "stack":
                self._free_slots.append(home)

    def _claim(self, value: int, keep: Collection[int], busy: Collection[int] = ()) -> int:
        taken = {*self._held.values(), *busy}
        if free := [register for register in self._registers if register not in taken]:
            return next((reg for reg in free if self._writer.fits(reg, value)), free[0])
        victim = max((word for word in self._held if word not in keep), key=self._spare_time)
        register = self._held.pop(victim)
        if not self._is_clean(victim):
            self._homes[victim] = self._claim_slot(victim)
            self._writer.store(register, self._homes[victim])
        return register

    def _is_clean(self, value: int) -> bool:
        return value in self._homes or self._nodes[value].op == "constant"

    def _spare_time(self, value: int) -> float:
        return (self._uses[value][-1] - self._now) * (_CLEAN_BONUS if self._is_clean(value) else 1)

    def _claim_slot(self, value: int) -> Cell:
        self._free_slots.sort()
        for slot in self._free_slots[:_SLOTS_TRIED]:
            if self._writer.fits_cell(slot, value):
                self._free_slots.remove(slot)
                return slot
        if len(self._free_slots) >= _SLOTS_TRIED:
            return self._free_slots.pop(0)
        self._slots += 1
        return Cell("stack", self._slots - 1)
