"""The trace library of OpenTitan's ot-sca: SQLite, with a row of the table `traces` a trace."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import ComputedRows, Rows
from sharesmith._traces.sets.source import ReadRequest, Source, listed

SUFFIXES = (".db", ".sqlite", ".sqlite3")
_CODES, _CODE_LIMIT = np.dtype("<u2"), 1 << 12
# Codes that spread evenly have a quarter of their low bytes at each end.
_MIN_SHARE_AT_END = 0.05
_NUMBERS = {"integer": np.dtype(np.int64), "real": np.dtype(np.float64)}
_Kinds = dict[tuple[str, int], int]


@dataclass
class _Table:
    """The table `traces`, with the rowid of each trace."""

    database: sqlite3.Connection
    ids: NDArray[np.int64]

    def select(self, cells: str, start: int = 0, stop: int | None = None) -> Iterator[Any]:
        query = f"select {cells} from traces where rowid = ?"
        for rowid in self.ids[start:stop]:
            if (row := self.database.execute(query, (int(rowid),)).fetchone()) is None:
                raise ValueError("a trace was deleted while it was being read")
            yield row

    def column(self, name: str, dtype: np.dtype[Any], *row_shape: int) -> Rows:
        """Return a column of numbers, or with a `row_shape` one of blobs."""

        def read(start: int, stop: int) -> NDArray[Any]:
            values = [value for (value,) in self.select(_quoted(name), start, stop)]
            if not row_shape:
                return np.array(values, dtype).reshape(stop - start)
            return np.frombuffer(bytearray().join(values), dtype).reshape(stop - start, *row_shape)

        return ComputedRows((len(self.ids), *row_shape), dtype, read)


def read(path: Path, request: ReadRequest) -> Source:
    address = f"{path.absolute().as_uri()}?mode=ro"
    database = sqlite3.connect(address, uri=True, check_same_thread=False)
    request.resources.enter_context(closing(database))
    tables = [
        name for (name,) in database.execute("select name from sqlite_master where type = 'table'")
    ]
    names = [row[1] for row in database.execute("pragma table_info(traces)")]
    if "traces" not in tables or "wave" not in names:
        raise InputError(
            f"{path} is not a trace library of ot-sca: it has no table 'traces' with a column "
            f"'wave'. Its tables are: {listed(tables) or 'none'}."
        )
    is_numbered = "trace_id" in map(str.lower, names)
    ids, gaps = _rows_in_order(path, database, "trace_id" if is_numbered else "rowid")
    names = [name for name in names if name.lower() != "trace_id"]
    table = _Table(database, ids)
    kinds = _kinds(table, names)
    data: dict[str, Rows] = {}
    warnings = []
    for name in names:
        (kind, size), *others = kinds[name]
        if name == "wave" or (kind == "null" and not others):
            continue
        if others or kind == "text":
            reason = "its entries differ in length, or some are missing" if others else "it is text"
            warnings.append(f"{path}: {name} is left out, because {reason}.")
        elif kind in _NUMBERS:
            data[name] = table.column(name, _NUMBERS[kind])
        elif size:
            data[name] = table.column(name, np.dtype(np.uint8), size)
    if gaps:
        warnings.append(f"{path}: its trace_id skips {gaps:,} numbers, as when traces are deleted.")
    if foreign := [t for t in tables if t not in ("traces", "metadata", "sqlite_sequence")]:
        warnings.append(f"{path}: these tables are left out: {listed(foreign)}.")
    unread = ["the table metadata, which is pickled"] * ("metadata" in tables)
    waves = _waves(path, table, kinds["wave"], request)
    return Source(str(path), waves, data, warnings=warnings, unread=unread)


def _rows_in_order(
    path: Path, database: sqlite3.Connection, key: str
) -> tuple[NDArray[np.int64], int]:
    """Return the rowid of each trace in the order of `key`, and how many numbers that skips."""
    # SQLite sorts text by its letters, so that '10' would come before '9'.
    number = f"cast({key} as integer)"
    wrong = database.execute(
        f"select quote({key}) from traces where {key} is null or {key} != {number} limit 1"
    )
    advice = "Give each trace a whole number of its own, in the order of the capture."
    if row := wrong.fetchone():
        raise InputError(f"{path} has a trace whose trace_id is {row[0][:40]}. {advice}")
    rows = database.execute(f"select rowid, {number} from traces order by 2")
    ids, numbers = np.fromiter(rows, np.dtype((np.int64, 2))).T
    if not len(ids):
        raise InputError(f"{path} is empty: it holds no traces.")
    if (repeated := numbers[1:][numbers[1:] == numbers[:-1]]).size:
        raise InputError(f"{path} has the trace_id {repeated[0]} twice. {advice}")
    return ids, int(numbers[-1]) - int(numbers[0]) + 1 - len(ids)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _kinds(table: _Table, names: list[str]) -> dict[str, _Kinds]:
    """Return each column's first two kinds of value, as type and bytes, with a trace of each."""
    cells = ", ".join(f"typeof({name}), length({name})" for name in map(_quoted, names))
    kinds: dict[str, _Kinds] = {name: {} for name in names}
    for trace, row in enumerate(table.select(cells)):
        for found, kind, size in zip(kinds.values(), row[::2], row[1::2], strict=True):
            if len(found) < 2:
                found.setdefault((kind, size if kind == "blob" else 0), trace)
    return kinds


def _waves(path: Path, table: _Table, kinds: _Kinds, request: ReadRequest) -> Rows:
    dtype = _CODES if request.dtype is None else request.dtype
    (kind, size), *others = kinds
    if others or kind != "blob":
        raise InputError(
            f"{path} is ragged: the wave of trace {max(kinds.values()):,} is missing, or has "
            "another length than those before it. Delete that row, or capture again."
        )
    waves = table.column("wave", dtype, size // dtype.itemsize)
    if request.dtype is not None and size % dtype.itemsize:
        raise InputError(
            f"{path} has waves of {size:,} bytes, which are no {dtype}. Check --dtype."
        )
    # The file does not state the type. ot-sca's own is uint16, with the Husky's 12 bits in it.
    if request.dtype is None and (
        size % dtype.itemsize or not _are_codes(waves.read(0, min(len(waves), waves.batch_rows)))
    ):
        raise InputError(
            f"{path} does not say what type its samples have, and they do not look like the "
            "12-bit codes of a ChipWhisperer. Give the type, as in --dtype uint8 or --dtype uint16."
        )
    return waves


def _are_codes(samples: NDArray[Any]) -> bool:
    """Tell 12-bit codes from pairs of small bytes, whose high byte changes with no carry."""
    if not samples.size or samples.max() >= _CODE_LIMIT:
        return False
    low, high = samples & 0xFF, samples >> 8
    if min((low < 0x40).mean(), (low >= 0xC0).mean()) >= _MIN_SHARE_AT_END:
        return True
    # Quiet codes seldom carry, while two samples side by side change about equally often.
    return bool((high != high[0]).sum() * 4 <= (low != low[0]).sum())
