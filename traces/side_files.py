"""The files that go with a trace file: its labels, and data such as plaintexts."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from sharesmith._base.errors import InputError
from sharesmith._traces.formats.npy import file_rows
from sharesmith._traces.rows import MemoryRows, Rows
from sharesmith._traces.source import reading, role_of
from sharesmith._traces.text import Table, read_table

_WORDS = {"fixed": 0, "random": 1, "false": 0, "true": 1}


def read_label_file(path: Path) -> Rows:
    """Read a .npy, or text with the labels in one row or one column."""
    with reading(path):
        if _is_npy(path):
            return file_rows(path)
        table = read_table(path)
        first, column = _label_layout(path, table)
        labels = bytearray()
        for number, cells in table.rows_from(first):
            for cell in cells if column is None else cells[column : column + 1] or [""]:
                label = label_value(cell)
                if label is None:
                    raise InputError(
                        f"{path}, line {number:,}: the label of trace {len(labels):,} is "
                        f"{cell.strip()[:40]!r}. Each label must be 0 or 1."
                    )
                labels.append(label)
    return MemoryRows(np.frombuffer(labels, np.uint8))


def read_data_file(path: Path) -> Rows:
    """Read a .npy, or text with one hexadecimal string a line."""
    with reading(path):
        if _is_npy(path):
            rows = file_rows(path)
            if rows.dtype.kind not in "biuf" or not rows.row_bytes:
                raise InputError(f"{path} holds no numbers. Save it as one byte a column.")
            return rows
        data, width = bytearray(), 0
        for index, (number, cells) in enumerate(read_table(path).rows_from(0)):
            value = hex_bytes(cells[0]) if len(cells) == 1 else None
            if value is None and index == 0 and not re.search(r"\d", "".join(cells)):
                continue
            if value is None or len(value) != (width := width or len(value)):
                raise InputError(
                    f"{path}, line {number:,}: each line must be one hexadecimal string, with two "
                    "digits a byte, and all of one length."
                )
            data += value
    return MemoryRows(np.frombuffer(data, np.uint8).reshape(-1, width or 1))


def hex_bytes(cell: str) -> bytes | None:
    digits = re.fullmatch(r"\s*(?:0[xX])?((?:[0-9a-fA-F]{2})+)\s*", cell)
    return bytes.fromhex(digits[1]) if digits else None


@lru_cache(256)
def label_value(cell: str) -> int | None:
    word = cell.strip().strip("[]'").strip().lower()
    try:
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")))
    except ValueError:
        return _WORDS.get(word)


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
