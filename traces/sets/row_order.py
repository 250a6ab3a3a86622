"""Which trace each row of a file of labels or data belongs to."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.source import ROLES, Source, role_of
from sharesmith._traces.sets.text import is_number

_UNNAMED = ("", "unnamed: 0")
_INDEX_NAME = re.compile(r"#|(traces?|rows?)?[ _.-]*(index|idx|id|no|nr|num|number|i|n)?\.?")
_FILE_HEADER = re.compile(r"(trace|wave|waveform)?[ _.-]*(files?|path|fname)[ _.-]*(names?|path)?")
_SUFFIX = re.compile(r"(?<=.)\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"\s*(?:.*[\\/])?[A-Za-z]\D*(\d{1,15})(\.[A-Za-z]\w*)?\s*")
_MAX_WATCHED = 8


def require_order(source: Source, what: object) -> None:
    """Refuse to match rows with a folder's files by position, if that is in doubt."""
    if source.disorder:
        by_name = ", or add a column 'file' with each file's name to a text file of these rows"
        raise InputError(
            f"The rows of {what} cannot be matched with the files of {source.name}: "
            f"{source.disorder}. Number the files in one series with no gap"
            f"{by_name * (len(source.files) == len(source.traces))}."
        )


def names_a_trace(header: str) -> bool:
    """Tell whether a header, in lower case, is that of the traces' numbers or files."""
    return header in _UNNAMED or any(p.fullmatch(header) for p in (_INDEX_NAME, _FILE_HEADER))


class RowOrder:
    """Reads the columns beside a table's values, which may name or number the traces."""

    def __init__(
        self,
        path: Path,
        source: Source,
        header: Sequence[str],
        first_row: Sequence[str],
        values: Collection[int] | None,
    ) -> None:
        """`values` are the columns of labels or data, or None if all are."""
        self._path, self._source = path, source
        self._places = _places(source.files)
        headers = {column: cell.strip().lower() for column, cell in enumerate(header)}
        others = [
            column
            for column in range(max(len(header), len(first_row)))
            if values is not None
            and column not in values
            and role_of(headers.get(column, "").rstrip("0123456789_")) not in ROLES
        ]
        self._naming = self._file_column(others, headers, first_row) if source.files else None
        self._names: list[str] = []
        self._indexes = [
            c for c in others if (name := headers.get(c, "")) and _INDEX_NAME.fullmatch(name)
        ]
        watched = dict.fromkeys([*self._indexes, *others])
        self._numbers = {column: array("d") for column in list(watched)[:_MAX_WATCHED]}

    def add(self, cells: Sequence[str]) -> None:
        if self._naming is not None:
            self._names.append(_file_name(_cell(cells, self._naming)))
        for column, numbers in self._numbers.items():
            numbers.append(_trace_number(_cell(cells, column)))

    def arranged(self, rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return the values of the rows that were added, in the order of their traces."""
        files = self._source.files
        if self._names and len(files) == len(self._source.traces):
            return rows[self._by_name()]
        require_order(self._source, self._path)
        order = self._by_number()
        if self._names:
            names = self._names if order is None else [self._names[row] for row in order.tolist()]
            if [self._place(name) for name, _ in groupby(names)] != list(range(len(files))):
                raise InputError(
                    f"{self._path} does not name the files of {self._source.name} in the order "
                    "of their numbers. Put its rows in that order."
                )
        return rows if order is None else rows[order]

    def _place(self, name: str) -> int | None:
        """Find a file by its name. An export may have changed its suffix, and Windows its case."""
        keys = (name, name.lower(), _SUFFIX.sub("", name), _SUFFIX.sub("", name).lower())
        return next((self._places[key] for key in keys if key in self._places), None)

    def _file_column(
        self, columns: list[int], headers: dict[int, str], cells: Sequence[str]
    ) -> int | None:
        """Return the column that names files, even wrong ones. A bare number is no such sign."""
        names = {column: _file_name(_cell(cells, column)) for column in columns}
        found = [c for c, n in names.items() if not is_number(n) and self._place(n) is not None]
        found += [c for c in columns if _FILE_HEADER.fullmatch(headers.get(c, ""))]
        found += [c for c, name in names.items() if _SUFFIX.search(name)]
        return found[0] if found else None

    def _by_name(self) -> list[int]:
        rows: dict[int, int] = {}
        for row, name in enumerate(self._names):
            place = self._place(name)
            if place is None or rows.setdefault(place, row) != row:
                fault = "but the folder has no such trace file" if place is None else "twice"
                raise InputError(
                    f"{self._path} names {name!r} {fault}. Give one row for each file."
                )
        files = self._source.files
        if absent := [file for place, file in enumerate(files) if place not in rows]:
            raise InputError(
                f"{self._path} has no row for {absent[0]}. Give one row for each file."
            )
        return [rows[place] for place in range(len(files))]

    def _by_number(self) -> NDArray[np.intp] | None:
        """Return the row of each trace, or None if the rows are in order as they stand."""
        columns = {column: np.array(found) for column, found in self._numbers.items() if found}
        counting = {column: found for column, found in columns.items() if _counts_all(found)}
        orders = [np.argsort(counting[column]) for column in self._indexes if column in counting]
        if any(not np.array_equal(order, orders[0]) for order in orders):
            raise InputError(
                f"{self._path} has two columns that number the traces, in different orders. "
                "Remove the one that is not their place among the traces."
            )
        if orders:
            return orders[0]
        doubtful = list(counting.values())
        doubtful += [columns[c] for c in self._indexes[:1] if c in columns]
        if any(map(_is_out_of_order, doubtful)):
            raise InputError(
                f"{self._path} numbers its rows out of order. If those are the traces' numbers, "
                "head that column 'index' and give each number once. If the rows are in the "
                "traces' order, remove that column."
            )
        return None


def _places(files: Sequence[str]) -> dict[str, int]:
    """Return each file's place, by those forms of its name that no other file shares."""
    paths = list(map(Path, files))
    forms = [{path.stem, path.name.lower(), path.stem.lower()} for path in paths]
    uses = Counter(key for keys in forms for key in keys)
    places = {key: place for place, keys in enumerate(forms) for key in keys if uses[key] == 1}
    return places | {path.name: place for place, path in enumerate(paths)}


def _counts_all(numbers: NDArray[np.float64]) -> bool:
    ranked = np.sort(numbers)
    return bool(ranked[0] in (0, 1) and (np.diff(ranked) == 1).all())


def _is_out_of_order(numbers: NDArray[np.float64]) -> bool:
    steps = np.diff(numbers)
    return not ((steps > 0).all() or (steps == 0).all() or np.isnan(numbers).all())


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _file_name(cell: str) -> str:
    return PureWindowsPath(cell.strip()).name  # which splits at either slash


def _trace_number(cell: str) -> float:
    digits = re.fullmatch(r"\s*(\d{1,15})([.,]0*)?\s*", cell) or _NUMBERED_NAME.fullmatch(cell)
    if digits:
        return float(digits[1])
    # numpy.savetxt writes 12 as 1.2e+01.
    is_scientific = re.fullmatch(r"\s*\d\.\d+[eE]\+\d\d\s*", cell)
    return float(cell) if is_scientific else np.nan
