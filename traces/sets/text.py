"""Text tables of any size, as editors and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._base.files import decoded

Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells, without the empty ones at its end."""

_HEAD_LINES = 64
_HEAD_CHARACTERS = 1 << 22
_MAX_LINE, _CHUNK_BYTES = 1 << 26, 1 << 16
_FILLED = re.compile(r'[^\s,;|"\x1a]')
# A spreadsheet's error, such as #DIV/0!, starts a row of values and not a comment.
_COMMENT = re.compile(r'\s*#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])[^,;\t]|"?sep=|```')
_GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")


@dataclass(frozen=True)
class Table:
    """The first rows, from which to tell the layout, and then the others."""

    delimiter: str | None
    head: list[Row]
    tail: Iterator[Row]

    def rows_from(self, index: int) -> Iterator[Row]:
        return chain(self.head[index:], self.tail)


def read_table(path: Path) -> Table:
    """Read rows split by tabs, semicolons, commas, bars or spaces, and skip those with no value."""
    lines = _lines(path)
    head, size = [], 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        size += len(line[1])
        if size > _HEAD_CHARACTERS and len(head) > 3:
            break
    if not head:
        raise InputError(f"{path} is empty.")
    # Titles come first and notes last, so the middle shows the table itself.
    typical = re.sub(r'"[^"]*"', "x", head[len(head) // 2][1]).strip()
    delimiter = next((mark for mark in ";\t|," if mark in typical), None)
    if delimiter == "\t" and ",\t" in typical:
        delimiter = ","
    rows = ((number, _cells(path, text, delimiter)) for number, text in chain(head, lines))
    return Table(delimiter, list(islice(rows, len(head))), rows)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    number, pieces, length = 0, list[str](), 0
    with path.open("rb") as file:
        for text in chain(decoded(path, iter(lambda: file.read(_CHUNK_BYTES), b"")), "\n"):
            *lines, rest = text.replace("\N{MINUS SIGN}", "-").split("\n")
            if lines:
                lines[0], pieces, length = "".join([*pieces, lines[0]]), [], 0
            for line in lines:
                number += 1
                if _FILLED.search(line) and not _COMMENT.match(line):
                    yield number, line.rstrip("\x1a")
            pieces.append(rest)
            if (length := length + len(rest)) >= _MAX_LINE:
                raise InputError(
                    f"{path}, line {number + 1:,}: the limit is {_MAX_LINE:,} characters."
                )


def _cells(path: Path, text: str, delimiter: str | None) -> list[str]:
    if '"' not in text:
        cells = text.split(delimiter)
    else:
        try:
            cells = next(csv.reader([text], delimiter=delimiter or " ", skipinitialspace=True))
        except csv.Error:
            raise InputError(f"{path} has a quote that is never closed.") from None
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def number_in(cell: str) -> float:
    return float(cell.replace(",", "."))


def is_number(cell: str) -> bool:
    try:
        number_in(cell)
    except ValueError:
        return False
    return True


class Numbers:
    """Reads decimal points or decimal commas, and notices marks that may group thousands."""

    def __init__(self, delimiter: str | None) -> None:
        self._delimiter = delimiter
        self._marks: set[str] = set()
        self._has_whole = self._has_fraction = False
        self._doubtful: str | None = None

    def parse(self, cells: list[str]) -> NDArray[np.float64]:
        text = "\0".join(cells)
        self._marks |= {mark for mark in ".," if mark in text}
        if len(self._marks) > 1:
            raise ValueError("mixes points and commas in the file's numbers")
        # Where commas divide the cells, a point is always a decimal point.
        may_group = "," in self._marks or self._delimiter != ","
        if may_group and not self._has_fraction:
            self._watch(cells)
        try:
            return np.array(text.replace(",", ".").split("\0") if cells else [], np.float64)
        except ValueError:
            wrong = next(cell for cell in cells if not is_number(cell))
            raise ValueError(f"has {wrong.strip()[:40]!r}, which is not a number") from None

    def require_unambiguous(self, path: Path) -> None:
        if self._doubtful and self._has_whole and not self._has_fraction:
            raise InputError(
                f"{path}: {self._doubtful} may be a fraction or a number of thousands. "
                "Save the file without thousands separators."
            )

    def _watch(self, cells: list[str]) -> None:
        marked = [cell for cell in cells if "." in cell or "," in cell]
        self._has_whole |= len(marked) < len(cells)
        if marked:
            self._doubtful = self._doubtful or marked[0].strip()
            self._has_fraction = not all(map(_GROUPED.fullmatch, marked))
