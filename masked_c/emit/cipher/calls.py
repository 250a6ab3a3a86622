"""Turns batches of steps into lines of C that call routines, and collects what they call."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import cast

from sharesmith._masked_c.emit.cipher.routines import joint, refresh, share_wise, size
from sharesmith._masked_c.emit.cipher.steps import Batch, Box, Fresh, Linear, Step
from sharesmith._masked_c.thumb.graph import Routine
from sharesmith._masked_c.thumb.portable import Printer

# In a loop of the primitive, small steps share one routine, with all shares unrolled.
_MAX_FUSED_LINEAR = 64
_MAX_FUSED_BOX = 128
_MAX_FUSED = 640
_MAX_INLINE_LINES = 12
_MAX_REFRESHED = 16


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def may_fail(lines: Sequence[str]) -> bool:
    """Whether some line draws random words, and returns 1 from its function if none come."""
    return any(line.lstrip().startswith("TRY(") for line in lines)


class Library:
    """`routines` touch shares. `functions` are C, each listed after those that it calls."""

    def __init__(self, top: str, shares: int) -> None:
        self._top, self._shares = top, shares
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()
        self.printer = Printer()
        self.routines: dict[str, Routine] = {}
        self.functions: list[str] = []
        self.random_words = 1

    def run(self, batch: Batch, hot: bool) -> list[str]:
        lines = []
        for schedule, run in groupby(batch.public, key=lambda item: item[1]):
            lines += self._public([step for step, _ in run], schedule)
        if body := self.secret(batch.schedule, hot=False):
            lines.append(self.function("schedule", body))
        return lines + self.secret(batch.main, hot)

    def function(self, kind: str, body: Sequence[str]) -> str:
        """Define a function that is never inlined, and return a call of it."""
        key, fallible = (kind, tuple(body)), may_fail(body)
        if key not in self._names:
            name = self._names[key] = self._new_name(kind)
            head = f"static NOINLINE {'int' if fallible else 'void'} {name}(work *w)"
            lines = [*body, "return 0;"] if fallible else body or ["(void)w;"]
            self.functions.append("\n".join([head, "{", *indented(lines), "}"]))
        call = f"{self._names[key]}(w)"
        return f"TRY({call});" if fallible else f"{call};"

    def draw(self, count: int, spare: int = 0) -> str:
        """Return a line that fills `fresh`, which gets room for `spare` more words."""
        self.random_words = max(self.random_words, count + spare)
        return f"TRY(draw(w, w->fresh, {count}));"

    def secret(self, steps: Sequence[Step], hot: bool) -> list[str]:
        lines = []
        for fused, run in self._runs(steps, hot):
            if isinstance(run[0], Fresh):
                lines += self._refresh(run[0])
            elif fused or isinstance(run[0], Box):
                lines += self._joint(cast("list[Linear | Box]", run))
            else:
                lines += self._share_wise(cast("list[Linear]", run))
        return lines

    def _runs(self, steps: Sequence[Step], hot: bool) -> Iterator[tuple[bool, list[Step]]]:
        """Yield the steps of each routine, and whether they are fused."""
        run: list[Step] = []
        fused, total = False, 0
        for step in steps:
            cost = self._fused_cost(step) if hot else None
            if fused:
                joins = cost is not None and total + cost <= _MAX_FUSED
            else:
                joins = isinstance(step, Linear) and all(isinstance(s, Linear) for s in run)
            if run and not joins:
                yield fused, run
                run = []
            if not run:
                fused, total = cost is not None, 0
            run.append(step)
            total += cost or 0
        if run:
            yield fused, run

    def _fused_cost(self, step: Step) -> int | None:
        if isinstance(step, Linear):
            cost = size(step, 1) + len(step.writes)
            return cost * self._shares if cost <= _MAX_FUSED_LINEAR else None
        if isinstance(step, Box) and (step.guards or not step.circuit.random_bits):
            cost = size(step, self._shares)
            return cost if cost <= _MAX_FUSED_BOX else None
        return None

    def _public(self, steps: list[Step], schedule: bool) -> list[str]:
        body = self.printer.statements(joint(cast("list[Linear | Box]", steps), 1), "w->")
        if body and (schedule or len(body) > _MAX_INLINE_LINES):
            return [self.function("schedule" if schedule else "public", body)]
        return ["{", *indented(body), "}"] if body and body[0].startswith("const") else body

    def _refresh(self, step: Fresh) -> list[str]:
        """Consecutive words with one mask take one call."""
        lines = []
        for (_, mask), run in groupby(
            enumerate(step.masks), key=lambda item: (item[1][0].place - item[0], item[1][1])
        ):
            words = [word for _, (word, _) in run]
            name = self._name("refresh", refresh(words[0], mask, self._shares))
            for start in range(0, len(words), _MAX_REFRESHED):
                part = words[start : start + _MAX_REFRESHED]
                self.random_words = max(self.random_words, len(part) * (self._shares - 1))
                cell = part[0].place * self._shares
                lines.append(f"TRY(refresh(w, {name}, {cell}, {len(part)}));")
        return lines

    def _joint(self, steps: list[Linear | Box]) -> list[str]:
        routine, box = joint(steps, self._shares), steps[0]
        if not routine.graph.stores():
            return []
        name = self._name(box.name if isinstance(box, Box) and not steps[1:] else "round", routine)
        if isinstance(box, Box) and (count := 0 if box.guards else box.circuit.random_bits):
            lanes = f"w->fresh[{count}] = {box.lanes:#x}u;"
            call = f"HELD({name}(w->s + {routine.base}, w->fresh));"
            return [self.draw(count, spare=1), lanes, call]
        return [f"HELD({name}(w->s + {routine.base}, w->p));"]

    def _share_wise(self, steps: list[Linear]) -> list[str]:
        routine = share_wise(steps, self._shares)
        if not routine.graph.stores():
            return []
        return [f"each_share(w, {self._name('linear', routine)}, {routine.base});"]

    def _name(self, kind: str, routine: Routine) -> str:
        key = routine.identity()
        if key not in self._names:
            self._names[key] = self._new_name(kind, prefixed=False)
            self.routines[self._names[key]] = routine
        return self._names[key]

    def _new_name(self, kind: str, prefixed: bool = True) -> str:
        kind = re.sub(r"[^A-Za-z0-9]+", "_", kind)[:48]
        self._counts[kind] += 1
        return f"{self._top}_{'' if prefixed else 'do_'}{kind}_{self._counts[kind]}"
