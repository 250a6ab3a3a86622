"""The files that go with a trace file: its labels, and data such as plaintexts."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from sharesmith._base.errors import InputError
from sharesmith._traces.formats.npy import file_rows
from sharesmith._traces.sets import side_data
from sharesmith._traces.sets.row_order import RowOrder, names_a_trace, require_order
from sharesmith._traces.sets.rows import MemoryRows, Rows
from sharesmith._traces.sets.source import Source, reading, role_of
from sharesmith._traces.sets.text import Table, read_table

_NUMBERED = re.compile(r"(.*?)[\W_]*([0-9]{0,6})\W*")


def read_label_file(path: Path, source: Source) -> Rows:
    """Read a .npy, or text with the labels in one row or one column, in the order of the traces."""
    with reading(path):
        if _is_npy(path):
            require_order(source, path)
            rows = file_rows(path)
            return side_data.as_numbers(str(path), "labels", rows, []) or rows
        table = read_table(path)
        first, column = _label_layout(path, table)
        header = table.head[first - 1][1] if first else []
        columns = None if column is None else [column]
        labels, order = bytearray(), RowOrder(path, source, header, table.head[first][1], columns)
        for number, cells in table.rows_from(first):
            order.add(cells)
            for cell in cells if column is None else cells[column : column + 1] or [""]:
                label = side_data.label_value(cell)
                if label is None:
                    raise InputError(
                        f"{path}, line {number:,}: the label of trace {len(labels):,} is "
                        f"{cell.strip()[:40]!r}. Each label must be 0 or 1."
                    )
                labels.append(label)
    return MemoryRows(order.arranged(np.frombuffer(labels, np.uint8)))


def with_data_file(source: Source, name: str, file: Path) -> Source:
    warnings = list(source.warnings)
    rows = _read_data_file(file, name, source, warnings)
    if name in source.data:
        warnings.append(f"{source.name}: its own {name} is left out, for that of {file}.")
    if len(rows) != len(source.traces):
        raise InputError(
            f"{file} has {len(rows):,} rows, but {source.name} has {len(source.traces):,} traces. "
            "Give one row for each trace."
        )
    return replace(source, data={**source.data, name: rows}, warnings=warnings)


def _read_data_file(path: Path, name: str, source: Source, warnings: list[str]) -> Rows:
    """Read a .npy, or text with the bytes of one trace on each line, in the order of the traces."""
    with reading(path):
        if _is_npy(path):
            require_order(source, path)
            rows = side_data.as_numbers(str(path), name, file_rows(path), warnings)
            if rows is None or not rows.row_bytes:
                raise InputError(
                    f"{path} holds neither numbers nor strings of one length. Save it as one byte "
                    "a column."
                )
            return rows
        table, data = read_table(path), side_data.SpeltBytes()
        first, header, columns = _data_layout(table, name)
        order = RowOrder(path, source, header, table.head[first][1], columns)
        for number, cells in table.rows_from(first):
            order.add(cells)
            try:
                data.add(_picked(cells, columns, len(table.head[first][1])))
            except ValueError as error:
                raise InputError(f"{path}, line {number:,}: each line {error}.") from None
    try:
        values = data.array()
    except ValueError as error:
        raise InputError(f"{path}: its bytes {error}.") from None
    return MemoryRows(order.arranged(values))


def _data_layout(table: Table, name: str) -> tuple[int, list[str], list[int] | None]:
    """Return the first row of data, its header, and the columns that hold it, unless all do."""
    rows = [cells for _, cells in table.head]
    starts = [index for index, cells in enumerate(rows) if not _is_data_heading(cells)]
    # Beside names of files, the values may be the lesser part of every row.
    starts = starts or [i for i, cells in enumerate(rows) if i and _values_among(cells)]
    first = starts[0] if starts else 0
    headers = [cells for cells in rows[:first] if len(cells) == len(rows[first]) > 1]
    if not headers:
        return first, [], None
    # Of a row of names and a row of units, the names are the more varied.
    names = [cell.strip().lower() for cell in max(headers, key=lambda cells: len(set(cells)))]
    parts = map(_NUMBERED.fullmatch, names)
    own = sorted(
        (int(part[2] or 0), column)
        for column, part in enumerate(parts)
        if part and role_of(part[1]) == role_of(name)
    )
    if own:
        return first, names, [column for _, column in own]
    rest = [column for column, header in enumerate(names) if not names_a_trace(header)]
    return first, names, rest if 0 < len(rest) < len(names) else None


def _picked(cells: list[str], columns: list[int] | None, width: int) -> list[str]:
    if columns is None:
        return cells
    if not max(columns) < len(cells) <= width:
        raise ValueError(f"must have {width} cells, as the header has")
    return [cells[column] for column in columns]


def _values_among(cells: list[str]) -> int:
    words = side_data.words_in(cells)
    return sum(any(side_data.spelt([word], base) for base in side_data.Base) for word in words)


def _is_data_heading(cells: list[str]) -> bool:
    is_pandas_heading = cells == ["", *map(str, range(len(cells) - 1))]
    return is_pandas_heading or _values_among(cells) * 2 <= len(side_data.words_in(cells))


def _is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX or path.suffix.lower() == ".npy"


def _label_layout(path: Path, table: Table) -> tuple[int, int | None]:
    """Return the first row of labels and their column, or None if every cell is a label."""
    rows = [cells for _, cells in table.head]
    named = [
        (index + 1, column)
        for index, cells in enumerate(rows[:-1])
        for column, cell in enumerate(cells)
        if role_of(cell.strip()) == "labels"
    ]
    if named and len(rows) - named[-1][0] > 1:
        if sum(first == named[-1][0] for first, _ in named) == 1:
            return named[-1]
    else:
        first = next((i for i, cells in enumerate(rows) if not _is_heading(cells)), 0)
        body = rows[first:]
        if len(body) == 1 or len(body[0]) == 1:
            return first, None
        columns = [
            column
            for column in range(min(map(len, body)))
            if all(side_data.label_value(cells[column]) is not None for cells in body)
        ]
        if len(columns) == 1:
            return first, columns[0]
    raise InputError(
        f"Cannot tell which column of {path} holds the labels. Head that one column 'label', "
        "and give each trace a 0 or a 1."
    )


def _is_heading(cells: list[str]) -> bool:
    is_pandas_heading = cells == ["", "0"]
    return is_pandas_heading or (
        all(side_data.label_value(cell) is None for cell in cells)
        and bool(re.search("[A-Za-z]", "".join(cells)))
    )
