"""Tells a table's values from its index rows, index columns and grid headings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import Entry, is_permutation, readings
from sharesmith._share_gen.table_text.rows import Row

_SHORTEST_INDEX = 4
_NARROWEST_GRID = 8


@dataclass(frozen=True)
class Layout:
    """The values in the order of the input, the index that they had, and a word on the form."""

    values: Sequence[Entry]
    index: Sequence[Entry]
    form: str

    @property
    def index_base(self) -> int | None:
        """The base that the index is written in, if it shows one."""
        bases = [base for base, values in readings(self.index).items() if is_permutation(values)]
        return bases[0] if len(bases) == 1 else None


def arrange(rows: Sequence[Row]) -> Layout:
    """Find the one reading of the rows that leaves the table's values."""
    flat = [entry for row in rows for entry in row.entries]
    is_labelled = any(row.label for row in rows)
    is_bare_permutation = not is_labelled and any(map(is_permutation, readings(flat).values()))
    if len(rows) == 1 or (is_bare_permutation and _is_power_of_two(len(flat))):
        return Layout(flat, (), "a list")
    layout = _paired_rows(rows) or _paired_columns(rows) or _grid(rows)
    if layout:
        return layout
    _refuse_several_tables(rows)
    _refuse_broken_index([row.entries[0] for row in rows if len(row.entries) > 1], "column")
    _refuse_broken_index(rows[0].entries if len(rows) <= _SHORTEST_INDEX else (), "row")
    if all(len(row.entries) == 2 for row in rows) and len(rows) >= _SHORTEST_INDEX:
        raise InputError(
            f"it has two columns, but the first is not an index from 0 to {len(rows) - 1}. "
            "Give each input once, or the values alone."
        )
    is_list = all(len(row.entries) == 1 for row in rows)
    return Layout(flat, (), "a list" if is_list else f"{len(rows)} rows, one after the other")


def _paired_rows(rows: Sequence[Row]) -> Layout | None:
    """A row of x above a row of S(x), or several such pairs."""
    if len(rows) % 2:
        return None
    index: list[Entry] = []
    values: list[Entry] = []
    for inputs, outputs in zip(rows[::2], rows[1::2], strict=True):
        # A function named F or A reads as one more hex entry.
        has_letter_label = bool(inputs.label) and not outputs.label
        surplus = has_letter_label and outputs.entries[0].digits.isalpha()
        entries = outputs.entries[surplus and len(outputs.entries) == len(inputs.entries) + 1 :]
        if len(entries) != len(inputs.entries) or inputs.label == "pair" or len(entries) < 2:
            return None
        index += inputs.entries
        values += entries
    in_order = _counts(index) or (len(rows) == 2 and bool(rows[0].label))
    if not in_order or (len(index) < _SHORTEST_INDEX and not rows[0].label):
        return None
    return _by_index(index, values, "rows of x and S(x)")


def _paired_columns(rows: Sequence[Row]) -> Layout | None:
    """One or more index columns, then one column of values."""
    # Column names such as "a,b", or the "0" of an unnamed column, read as numbers.
    for body in (rows, rows[1:] if _is_power_of_two(len(rows) - 1) else ()):
        widths = {len(row.entries) for row in body}
        if widths not in ({2}, {3}) or (len(body) < _SHORTEST_INDEX and not body[0].label):
            continue
        *numbering, index, values = zip(*(row.entries for row in body), strict=True)
        if numbering and not (_counts(numbering[0], 0, 1) and _counts(index)):
            continue
        if _counts(index, 1):
            return Layout(values, (), "a numbered column")
        if layout := _by_index(index, values, "columns of x and S(x)"):
            return layout
    return None


def _grid(rows: Sequence[Row]) -> Layout | None:
    """A grid with column headings, row headings or both."""
    heading = rows[0].entries
    has_heading = _counts(heading) and len(heading) >= 2 and _is_power_of_two(len(rows) - 1)
    body = rows[has_heading:]
    widths = {len(row.entries) for row in body}
    if len(widths) != 1:
        return None
    (width,) = widths
    _refuse_several_tables(body)
    side = [row.entries[0] for row in body]
    is_wide = has_heading or width > _NARROWEST_GRID
    has_side = _is_power_of_two(width - 1) and (
        _counts(side, step=width - 1) or (is_wide and _counts(side))
    )
    if not (has_heading or has_side) or (has_heading and len(heading) != width - has_side):
        return None
    values = [entry for row in body for entry in row.entries[has_side:]]
    form = f"a {len(body)} by {width - has_side} grid, row by row"
    return Layout(values, heading if has_heading else (), form)


def _by_index(index: Sequence[Entry], values: Sequence[Entry], form: str) -> Layout | None:
    for positions in readings(index).values():
        if is_permutation(positions):
            order = sorted(range(len(index)), key=positions.__getitem__)
            return Layout([values[k] for k in order], index, form)
    return None


def _counts(entries: Sequence[Entry], *starts: int, step: int = 1) -> bool:
    """Say whether the entries count up, from 0 or from one of `starts`."""
    return any(
        values == list(range(start, start + step * len(values), step))
        for values in readings(entries).values()
        for start in starts or (0,)
    )


def _is_power_of_two(count: int) -> bool:
    return count > 0 and count & (count - 1) == 0


def _refuse_several_tables(rows: Sequence[Row]) -> None:
    labels = list(dict.fromkeys(row.label for row in rows if row.label))
    if len(labels) > 1:
        sizes = ", ".join(f"{row.label!r} has {len(row.entries)}" for row in rows[:4] if row.label)
        raise InputError(
            f"its labelled rows are not one x with one S(x) of the same length ({sizes}). "
            "Keep one S-box, with one value for each input from 0 up."
        )


def _refuse_broken_index(entries: Sequence[Entry], place: str) -> None:
    """What nearly counts up is an index with a slip in it, and must not be read as values."""
    if len(entries) < _NARROWEST_GRID:
        return
    for values in readings(entries).values():
        if 4 * sum(b - a == 1 for a, b in pairwise(values)) >= 3 * len(values):
            slip = next((entries[k] for k, value in enumerate(values) if value != k), None)
            cause = f"line {slip.line} has {slip.text!r} out of step" if slip else ""
            raise InputError(
                f"the first {place} looks like an index, but "
                f"{cause or 'its inputs do not have exactly one value each'}. "
                "Give one value for each input from 0 up, or write the values alone on one line."
            )
