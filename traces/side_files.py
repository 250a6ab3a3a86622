"""The files that go with a trace file: its labels, and data such as plaintexts."""

from __future__ import annotations

import re
from array import array
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.lib.format import MAGIC_PREFIX
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats.npy import file_rows
from sharesmith._traces.rows import MemoryRows, Rows
from sharesmith._traces.side_data import as_numbers, label_value
from sharesmith._traces.source import Source, reading, role_of
from sharesmith._traces.spelt_bytes import Base, SpeltBytes, spelt, words_in
from sharesmith._traces.text import Table, is_number, read_table

_UNNAMED = ("", "unnamed: 0")
_NUMBERED = re.compile(r"(.*?)[\W_]*([0-9]{0,6})\W*")
_INDEX_NAME = re.compile(r"#|(traces?|rows?)?[ _.-]*(index|idx|id|no|nr|num|number|i|n)?\.?")


def require_order(source: Source, what: object) -> None:
    """Refuse to match rows with a folder's files by position, if that is in doubt."""
    if source.disorder:
        raise InputError(
            f"The rows of {what} cannot be matched with the files of {source.name}: "
            f"{source.disorder}. Number the files in one series with no gap, or give each file's "
            "name beside its label."
        )


def read_label_file(path: Path, source: Source) -> Rows:
    """Read a .npy, or text with the labels in one row or one column, in the order of the traces."""
    with reading(path):
        if _is_npy(path):
            require_order(source, path)
            rows = file_rows(path)
            return as_numbers(str(path), "labels", rows, []) or rows
        table = read_table(path)
        first, column = _label_layout(path, table)
        index, is_named = _index_column(table, first, column)
        labels, numbers, names = bytearray(), array("d"), []
        files = source.files if len(source.files) == len(source.traces) else ()
        places = {
            key: n for n, file in enumerate(map(Path, files)) for key in (file.name, file.stem)
        }
        naming = _file_column(table.head[first][1], column, places)
        for number, cells in table.rows_from(first):
            if naming is not None:
                names.append(_file_name("".join(cells[naming : naming + 1])))
            if index is not None:
                numbers.append(_whole_number(cells[index : index + 1]))
            for cell in cells if column is None else cells[column : column + 1] or [""]:
                label = label_value(cell)
                if label is None:
                    raise InputError(
                        f"{path}, line {number:,}: the label of trace {len(labels):,} is "
                        f"{cell.strip()[:40]!r}. Each label must be 0 or 1."
                    )
                labels.append(label)
    found = np.frombuffer(labels, np.uint8)
    if naming is not None:
        return MemoryRows(found[_file_order(path, names, places, files)])
    require_order(source, path)
    return MemoryRows(found[_trace_order(path, np.array(numbers), is_named)] if numbers else found)


def _file_name(cell: str) -> str:
    return PureWindowsPath(cell.strip()).name  # which splits at either slash


def _file_column(cells: list[str], labels: int | None, places: dict[str, int]) -> int | None:
    """Return the column that names the files of a folder. A bare number is a trace's number."""
    suffixes = {Path(name).suffix.lower() for name in places} - {""}
    for column, name in enumerate(map(_file_name, cells if labels is not None else ())):
        if not is_number(name) and (name in places or Path(name).suffix.lower() in suffixes):
            return column
    return None


def _file_order(
    path: Path, names: list[str], places: dict[str, int], files: Sequence[str]
) -> list[int]:
    """Return the row of a labels file that names each file."""
    rows: dict[int, int] = {}
    for row, name in enumerate(names):
        if name not in places or rows.setdefault(places[name], row) != row:
            fault = "twice" if name in places else "but the folder has no such trace file"
            raise InputError(f"{path} names {name!r} {fault}. Give one row for each file.")
    if absent := [file for place, file in enumerate(files) if place not in rows]:
        raise InputError(f"{path} has no label for {absent[0]}. Give one row for each file.")
    return [rows[place] for place in range(len(files))]


def _whole_number(cells: list[str]) -> float:
    digits = re.fullmatch(r"\s*(\d{1,15})([.,]0*)?\s*", "".join(cells))
    if digits:
        return float(digits[1])
    # numpy.savetxt writes 12 as 1.2e+01.
    is_scientific = re.fullmatch(r"\s*\d\.\d+[eE]\+\d\d\s*", "".join(cells))
    return float(cells[0]) if is_scientific else np.nan


def _index_column(table: Table, first: int, labels: int | None) -> tuple[int | None, bool]:
    """Return the column that may number the traces, and whether its header says that it does."""
    if labels is None:
        return None, False
    names = [cell.strip().lower() for cell in table.head[first - 1][1]] if first else []
    for column, name in enumerate(names):
        if column != labels and name not in _UNNAMED and _INDEX_NAME.fullmatch(name):
            return column, True
    return int(labels == 0), False


def _trace_order(path: Path, numbers: NDArray[np.float64], is_named: bool) -> NDArray[np.intp]:
    """Return the rows of a labels file in the order of their traces."""
    order = np.argsort(numbers, kind="stable")
    ranked = numbers[order]
    counts_all = ranked[0] in (0, 1) and bool((np.diff(ranked) == 1).all())
    if counts_all and is_named:
        return order
    is_rising = bool((np.diff(numbers) > 0).all())
    if not is_rising and (counts_all or (is_named and not np.isnan(numbers).all())):
        raise InputError(
            f"{path} numbers its rows out of order. If those are the traces' numbers, head that "
            "column 'index' and give each number once. If the rows are in the traces' order, "
            "remove that column."
        )
    return np.arange(len(numbers))


def read_data_file(path: Path, name: str, warnings: list[str]) -> Rows:
    """Read a .npy, or text with the bytes of one trace on each line."""
    with reading(path):
        if _is_npy(path):
            rows = as_numbers(str(path), name, file_rows(path), warnings)
            if rows is None or not rows.row_bytes:
                raise InputError(
                    f"{path} holds neither numbers nor strings of one length. Save it as one byte "
                    "a column."
                )
            return rows
        table, data = read_table(path), SpeltBytes()
        first, columns = _data_layout(table, name)
        for number, cells in table.rows_from(first):
            try:
                data.add(_picked(cells, columns, len(table.head[first][1])))
            except ValueError as error:
                raise InputError(f"{path}, line {number:,}: each line {error}.") from None
    try:
        return MemoryRows(data.array())
    except ValueError as error:
        raise InputError(f"{path}: its bytes {error}.") from None


def _data_layout(table: Table, name: str) -> tuple[int, list[int] | None]:
    """Return the first row of data, and the columns that hold it, unless all do."""
    rows = [cells for _, cells in table.head]
    first = next((index for index, cells in enumerate(rows) if not _is_data_heading(cells)), 0)
    headers = [cells for cells in rows[:first] if len(cells) == len(rows[first]) > 1]
    if not headers:
        return first, None
    # Of a row of names and a row of units, the names are the more varied.
    names = [cell.strip().lower() for cell in max(headers, key=lambda cells: len(set(cells)))]
    parts = map(_NUMBERED.fullmatch, names)
    own = sorted(
        (int(part[2] or 0), column)
        for column, part in enumerate(parts)
        if part and role_of(part[1]) == role_of(name)
    )
    if own:
        return first, [column for _, column in own]
    is_numbered = names[0] in _UNNAMED or _INDEX_NAME.fullmatch(names[0])
    return first, list(range(1, len(names))) if is_numbered else None


def _picked(cells: list[str], columns: list[int] | None, width: int) -> list[str]:
    if columns is None:
        return cells
    if not max(columns) < len(cells) <= width:
        raise ValueError(f"must have {width} cells, as the header has")
    return [cells[column] for column in columns]


def _is_data_heading(cells: list[str]) -> bool:
    words = words_in(cells)
    values = [word for word in words if any(spelt([word], base) for base in Base)]
    is_pandas_heading = cells == ["", *map(str, range(len(cells) - 1))]
    return is_pandas_heading or len(values) * 2 <= len(words)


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
            if all(label_value(cells[column]) is not None for cells in body)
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
        all(label_value(cell) is None for cell in cells)
        and bool(re.search("[A-Za-z]", "".join(cells)))
    )
