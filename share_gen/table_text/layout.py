"""Tells a table's values from its index rows, index columns and grid headings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text import refusals
from sharesmith._share_gen.table_text.entries import (
    Entry,
    can_be_permutation,
    counts,
    is_permutation,
    readings,
)
from sharesmith._share_gen.table_text.labels import is_input, is_output
from sharesmith._share_gen.table_text.words import PAIR, Row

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
    is_list = len(rows) == 1 or all(len(row.entries) == 1 for row in rows)
    if is_list:
        refusals.several_labels(rows)
        refusals.index_in_a_list(rows, flat)
    is_named = any(row.label for row in rows) or any(map(is_input, rows[0].heading))
    is_bare_permutation = not is_named and can_be_permutation(flat)
    if is_list or (is_bare_permutation and _is_power_of_two(len(flat))):
        return Layout(flat, (), "a list")
    layout = _paired_rows(rows) or _paired_columns(rows) or _grid(rows)
    if layout:
        return layout
    refusals.several_labels(rows)
    refusals.stray_index(rows)
    refusals.several_permutations([row.entries for row in rows], "rows")
    if all(len(row.entries) == 2 for row in rows) and len(rows) >= _SHORTEST_INDEX:
        raise InputError(
            f"it has two columns, but the first is not an index from 0 to {len(rows) - 1}. "
            "Give each input once, or the values alone."
        )
    return Layout(flat, (), f"{len(rows)} rows, one after the other")


def _paired_rows(rows: Sequence[Row]) -> Layout | None:
    """A row of x with a row of S(x), or several such pairs."""
    if len(rows) % 2 or rows[0].label == PAIR:
        return None
    pairs = [
        (_with_letter_label(upper, lower), _with_letter_label(lower, upper))
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]
    if any(len(upper.entries) != len(lower.entries) for upper, lower in pairs):
        return None
    if len({upper.label for upper, _ in pairs} - {""}) > 1 and not is_input(rows[0].label):
        return None
    if len({lower.label for _, lower in pairs} - {""}) > 1 and not is_input(rows[1].label):
        return None
    upper, lower = (
        Row(tuple(entry for row in side for entry in row.entries), side[0].label)
        for side in zip(*pairs, strict=True)
    )
    is_narrow = len(pairs[0][0].entries) < _SHORTEST_INDEX
    if is_narrow and not upper.label and (rows[0].heading or not counts(upper.entries)):
        return None
    if not upper.label and len(upper.entries) < _SHORTEST_INDEX:
        return None
    return _index_and_values(upper, lower, "row")


def _with_letter_label(row: Row, partner: Row) -> Row:
    """A name such as F or a reads as one more hex entry."""
    first, *rest = row.entries
    is_name = partner.label and not row.label and first.digits.isalpha()
    return Row(tuple(rest), first.text) if is_name and len(rest) == len(partner.entries) else row


def _paired_columns(rows: Sequence[Row]) -> Layout | None:
    """A column of x and one of S(x), perhaps after one that numbers the lines."""
    # Column names such as "a,b", or the "0" of an unnamed column, read as numbers.
    for body in (rows[1:] if _is_power_of_two(len(rows) - 1) and rows[2:] else (), rows):
        widths = {len(row.entries) for row in body}
        if widths not in ({2}, {3}):
            continue
        *numbering, left, right = zip(*(row.entries for row in body), strict=True)
        heading = rows[0].heading if body is rows else ()
        names = heading[-2:] if 2 <= len(heading) <= max(widths) else ("", "")
        if all(row.label == PAIR for row in body):
            names = names if is_input(names[1], names[0]) else ("x", "")
        is_named = is_input(*names) or is_input(*names[::-1])
        is_stray_line = body is not rows and not counts(left) and not counts(left, 1)
        if is_stray_line or (len(body) < _SHORTEST_INDEX and not is_named):
            continue
        if body is not rows and len(rows[0].entries) > 1 and rows[0].entries[0].digits.isdigit():
            continue
        if numbering and not (counts(numbering[0], 0, 1) and (is_named or counts(left))):
            continue
        if layout := _index_and_values(Row(left, names[0]), Row(right, names[1]), "column"):
            return layout
    return None


def _index_and_values(first: Row, second: Row, place: str) -> Layout | None:
    """Follow the labels. Without them, only a first row or column that counts up is the index."""
    form = f"{place}s of x and S(x)"
    named = is_input(first.label, second.label), is_input(second.label, first.label)
    index, values = (second, first) if named == (False, True) else (first, second)
    is_named = named[0] != named[1]
    if not is_named and is_output(first.label) and counts(first.entries):
        raise refusals.unlabelled_index(place)
    if counts(index.entries):
        return Layout(values.entries, index.entries, form)
    if counts(index.entries, 1) and (is_named or place == "column"):
        return Layout(values.entries, (), f"a numbered {place}")
    if is_named:
        for positions in readings(index.entries).values():
            if is_permutation(positions):
                order = sorted(range(len(positions)), key=positions.__getitem__)
                return Layout([values.entries[k] for k in order], index.entries, form)
        raise refusals.broken_index(index.entries)
    if counts(second.entries):
        raise refusals.unlabelled_index(place)
    if place == "column":
        refusals.several_permutations([first.entries, second.entries], "columns")
    return None


def _grid(rows: Sequence[Row]) -> Layout | None:
    """A grid with column headings, row headings or both."""
    heading = rows[0].entries
    has_heading = counts(heading) and len(heading) >= 2 and _is_power_of_two(len(rows) - 1)
    body = rows[has_heading:]
    widths = {len(row.entries) for row in body}
    if len(widths) != 1:
        return None
    (width,) = widths
    refusals.several_labels(body)
    side = [row.entries[0] for row in body]
    is_wide = has_heading or width > _NARROWEST_GRID
    has_side = _is_power_of_two(width - 1) and (
        counts(side, step=width - 1) or (is_wide and counts(side))
    )
    if not (has_heading or has_side) or (has_heading and len(heading) != width - has_side):
        return None
    refusals.several_permutations([row.entries[has_side:] for row in body], "rows")
    values = [entry for row in body for entry in row.entries[has_side:]]
    form = f"a {len(body)} by {width - has_side} grid, row by row"
    return Layout(values, heading if has_heading else (), form)


def _is_power_of_two(count: int) -> bool:
    return count > 0 and count & (count - 1) == 0
