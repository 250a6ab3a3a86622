"""Leaving out the traces that the user names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import JoinedRows, Rows, spans
from sharesmith._traces.sets.source import Source

Exclusion = str | int | Iterable[int | range | str]
_FLAT = "flat"


def parse_exclusion(exclude: Exclusion | None) -> list[str]:
    """Return the items of "5,17,300:400,flat", or of a list of numbers, ranges and such text."""
    if exclude is None:
        return []
    items: list[str] = []
    for item in [exclude] if isinstance(exclude, str | int | np.integer) else exclude:
        if isinstance(item, range):
            items += [f"{item.start}:{item.stop}"] if item.step == 1 else map(str, item)
        else:
            items += str(item).split(",")
    items = [item.strip().lower() for item in items]
    for item in items:
        if not re.fullmatch(rf"\d{{1,18}}|\d{{0,18}}:\d{{0,18}}|{_FLAT}", item):
            raise InputError(
                f"--exclude takes traces, ranges or 'flat', as in 5,17,300:400, not {item!r}."
            )
    return items


class Selection:
    """The traces that stay, as runs of consecutive numbers."""

    def __init__(self, runs: Sequence[range], total: int) -> None:
        self._runs, self.total = runs, total
        self._ends = np.cumsum([len(run) for run in runs])
        self.count = sum(map(len, runs))

    def number(self, position: int) -> int:
        """Return the number in the file of the trace that is at this position among those left."""
        index = int(np.searchsorted(self._ends, position, side="right"))
        return self._runs[index].stop - int(self._ends[index] - position)

    def of_rows(self, rows: Rows) -> Rows:
        """Never read the others, so that a trace with a NaN can be left out too."""
        if self.count == self.total:
            return rows
        return JoinedRows([rows.between(run.start, run.stop) for run in self._runs])

    def of_source(self, source: Source) -> Source:
        if self.count == self.total:
            return source
        note = f"--exclude left out {self.total - self.count:,} of {self.total:,} traces"
        odd = [name for name, rows in source.data.items() if len(rows) != self.total]
        note += "".join(f", and the {name}, which has another length," for name in odd)
        return replace(
            source,
            traces=self.of_rows(source.traces),
            data={n: self.of_rows(r) for n, r in source.data.items() if len(r) == self.total},
            warnings=[*source.warnings, f"{note} of {source.name}."],
        )


def select(sources: Sequence[Source], items: Sequence[str]) -> list[Selection]:
    """Choose the traces of each file. Their numbers run on from one file into the next."""
    total = sum(len(source.traces) for source in sources)
    named = [_named_range(item, total) for item in items if item != _FLAT]
    selections, first = [], 0
    for source in sources:
        count = len(source.traces)
        runs = _others([range(gap.start - first, gap.stop - first) for gap in named], range(count))
        if _FLAT in items:
            runs = [rest for run in runs for rest in _others(_flat(source.traces, run), run)]
        if not runs:
            raise InputError(f"--exclude leaves no trace of {source.name}. Leave out fewer.")
        selections.append(Selection(runs, count))
        first += count
    return selections


def _named_range(item: str, total: int) -> range:
    start, colon, stop = item.partition(":")
    named = range(int(start or 0), int(stop or total) if colon else int(start) + 1)
    if not named or named.stop > total:
        raise InputError(f"Cannot exclude {item}: the traces are numbered from 0 to {total - 1}.")
    return named


def _others(gaps: Iterable[range], whole: range) -> list[range]:
    runs, start = [], whole.start
    for gap in sorted(gaps, key=lambda gap: gap.start):
        runs.append(range(start, min(gap.start, whole.stop)))
        start = max(start, gap.stop)
    return [run for run in (*runs, range(start, whole.stop)) if run]


def _flat(rows: Rows, run: range) -> Iterable[range]:
    for start, stop in spans(run.start, run.stop, rows.batch_rows):
        block = rows.read(start, stop)
        for index in np.flatnonzero((block == block[:, :1]).all(axis=1)).tolist():
            yield range(start + index, start + index + 1)
