"""CSV and other text, one trace a line. It is parsed once, into a temporary binary file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import FileRows, MemoryRows
from sharesmith._traces.sets.side_data import Base, SpeltBytes, label_value
from sharesmith._traces.sets.source import ROLES, ReadRequest, Source, role_of
from sharesmith._traces.sets.text import Numbers, Table, is_number, number_in, read_table

SUFFIXES = (".csv", ".tsv", ".txt")
BARE_TABLE = True
_TIME_NAME = re.compile(r"time|(t|x|x-axis|[mun]?s|(second|sample|cycle|point)s?)\b(?!\W*\d)")
_INDEX_NAMES = ("", "#", "index", "idx", "id", "no", "unnamed: 0")
_MIN_ROWS_TO_JUDGE = 16
_MIN_AXIS = 4


def read(path: Path, request: ReadRequest) -> Source:
    table = read_table(path)
    first, names = _heading(path, table)
    layout = _layout(path, names, table.head[first][1], request.transpose)
    if request.transpose and len(layout.samples) > 1:
        edge = layout.samples[0]
        down = [cells[edge : edge + 2] for _, cells in table.head[first:] if len(cells) > edge + 1]
        if _is_axis([cells[0] for cells in down]) and not _is_axis([cells[1] for cells in down]):
            del layout.samples[0]
            layout.warnings.append(f"{path}: the first column is a time axis, and is not a trace.")
    numbers = Numbers(table.delimiter)
    offset, labels = request.spool.end(), bytearray()
    data = {
        role: SpeltBytes(Base.DECIMAL if len(columns) > 1 else None)
        for role, columns in layout.data.items()
        if role != "labels"
    }
    count, unit = 0, "sample" if request.transpose else "trace"
    for number, cells in table.rows_from(first):
        try:
            if cells == names:
                raise ValueError("repeats the header, as when files are joined")
            if not layout.needed <= len(cells) <= layout.width:
                raise ValueError(
                    f"has {len(cells):,} values, not {layout.width:,}: the file is ragged or "
                    "truncated"
                )
            if any(cell.strip() for cell in cells[: layout.margin]):
                raise ValueError("starts further left than the rows above it: the file is ragged")
            request.spool.append(numbers.parse([cells[column] for column in layout.samples]))
            for role, columns in layout.data.items():
                value = [cells[column] for column in columns]
                try:
                    if role in data:
                        data[role].add(value)
                    else:
                        labels.append(_label(value))
                except ValueError as error:
                    shown = " ".join(value)[:40]
                    raise ValueError(f"has {shown!r} under {role}, which {error}") from None
        except ValueError as error:
            raise InputError(
                f"{path}, line {number:,}: {unit} {count:,} {error}. Correct or remove that line."
            ) from None
        count += 1
    numbers.require_unambiguous(path)
    traces = request.spool.rows(str(path), offset, (count, len(layout.samples)))
    arrays = {}
    for role in layout.data:
        try:
            rows = data[role].array() if role in data else np.frombuffer(labels, np.uint8)[:, None]
        except ValueError as error:
            raise InputError(f"{path}: its {role} {error}.") from None
        arrays[role] = MemoryRows(rows)
    warnings = [*layout.warnings, *_odd_columns(path, traces)]
    above = [f"the {first} lines of headings"] * (first > 1 or (first == 1 and not layout.is_named))
    return Source(str(path), traces, arrays, warnings=warnings, unread=[*layout.unread, *above])


def _odd_columns(path: Path, traces: FileRows) -> Iterator[str]:
    """Warn of an unnamed column of labels, which would show as a leak."""
    if len(traces) < _MIN_ROWS_TO_JUDGE or traces.shape[1] < 2:
        return
    top = traces.read(0, _MIN_ROWS_TO_JUDGE)
    for place, column in (("first", top[:, 0]), ("last", top[:, -1])):
        if set(column) == {0, 1} and not np.isin(top, (0, 1)).all():
            yield (
                f"{path}: the {place} column looks like labels, but is read as "
                "samples. If it is, add a header row that names it 'label'."
            )


def _is_axis(cells: list[str]) -> bool:
    """Tell whether numbers rise in even steps, as times do, and too evenly to be a trace."""
    if len(cells) < _MIN_AXIS or not all(map(is_number, cells)):
        return False
    values = np.array([number_in(cell) for cell in cells])
    if not np.isfinite(values).all():
        return False
    line, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    # Printing rounds the times. A few whole numbers can be in step by chance.
    is_long = len(values) >= 2 * _MIN_AXIS
    is_even = np.abs(values - line).max() < step * (0.25 if is_long else 1e-3)
    return bool(is_even and (is_long or values[0] == 0 or step % 1))


def _stem(name: str) -> str:
    """Return a column's name without its number: `s12`, `pt[3]` and `0.5` give `s`, `pt`, ``."""
    return "" if is_number(name) else re.sub(r"[\W\d_]+$", "", name.strip().lower())


def _heading(path: Path, table: Table) -> tuple[int, list[str]]:
    """Return the index of the first row of values, and the column names above it, if any."""
    rows = [cells for _, cells in table.head]
    width = len(rows[(len(rows) - 1) * 3 // 4])
    names: list[str] = []
    for index, cells in enumerate(rows):
        filled = [cell for cell in cells if cell.strip()]
        words = [cell.strip().lower() for cell in filled if not is_number(cell)]
        is_title = bool(words) and len(cells) < width and len(words) * 2 >= len(filled)
        values = [cell.strip() for cell in filled if is_number(cell)]
        counts_columns = len(values) > 2 and any(
            values == [str(start + column) for column in range(len(values))] for start in (0, 1)
        )
        is_axis = index + 1 < len(rows) and _is_axis(filled)
        # A row of values with one bad cell must stay a row of values, to be refused.
        is_heading = (
            not values
            or (counts_columns and not names)
            or (is_axis and not any(map(_is_axis, rows[index + 1 : index + 2])))
            or any(word in _INDEX_NAMES or role_of(word) in ROLES for word in words)
        )
        if not (is_title or is_heading):
            return index, names
        # Of a row of names and a row of units, the names are the more varied.
        if not is_title and len(set(cells)) > len(set(names)):
            names = cells
    raise InputError(f"{path} has no row of numbers near its top. Save one trace a line.")


@dataclass
class _Columns:
    """Which columns are samples, and which are data."""

    width: int
    samples: list[int] = field(default_factory=list)
    data: dict[str, list[int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    is_named: bool = False
    needed: int = 0
    margin: int = 0


def _layout(path: Path, names: list[str], first: list[str], transpose: bool) -> _Columns:
    layout = _Columns(max(len(first), len(names)), needed=len(first))
    if len(names) != layout.width:
        layout.margin = next(column for column, cell in enumerate(first) if cell.strip())
        layout.samples = list(range(layout.margin, len(first)))
        return layout
    layout.is_named = True
    names = [name.strip().lower() for name in names]
    stems = [_stem(name) for name in names]
    if re.match(r"time\b", names[0]) and stems[-1] != stems[0] and not transpose:
        raise InputError(f"{path} has a row for each point in time. Add --transpose.")
    others = []
    for column, (name, stem) in enumerate(zip(names, stems, strict=True)):
        if role_of(stem) in ROLES and not transpose:
            layout.data.setdefault(role_of(stem), []).append(column)
        elif transpose and _TIME_NAME.match(name) and (stems.count(stem) == 1 or "time" in name):
            layout.warnings.append(f"{path}: column {name!r} is a time axis, and is not a trace.")
        elif name not in _INDEX_NAMES or (column and not name):
            others.append(column)
        elif name:
            layout.unread.append(f"the column {name!r}")
    # Among numbered columns, one with a name of its own is not a sample, and might fake a leak.
    numbered = [column for column in others if re.search(r"\d", names[column])]
    common = Counter(stems[column] for column in numbered)
    if not transpose and len(numbered) * 2 > len(others):
        all_differ = len(common) == len(numbered)
        layout.samples = [column for column in numbered if all_differ or common[stems[column]] > 1]
    else:
        layout.samples = others
    if left_out := [repr(names[column]) for column in sorted({*others} - {*layout.samples})]:
        layout.warnings.append(f"{path}: these columns are not samples: {', '.join(left_out)}.")
    if all(is_number(name) for name in names):
        what = "counts the columns" if all(map(str.isdecimal, names)) else "is a time axis"
        layout.warnings.append(f"{path}: the first row {what}, and is not a trace.")
    used = [*layout.samples, *(column for columns in layout.data.values() for column in columns)]
    layout.needed = max(used, default=0) + 1
    return layout


def _label(cells: list[str]) -> int:
    label = label_value(cells[0]) if len(cells) == 1 else None
    if label is None:
        raise ValueError("must be 0 or 1")
    return label
