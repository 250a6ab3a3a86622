"""Layouts that would be misread as one list of values. Each is refused with its cause."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import Entry, can_be_permutation, counts, readings
from sharesmith._share_gen.table_text.labels import is_input
from sharesmith._share_gen.table_text.words import Row

_SHORTEST_TABLE = 4
_SHORTEST_BARE_INDEX = 8
_ONE_ARRAY = "write its values as one array, in brackets and with commas"


def several_labels(rows: Sequence[Row]) -> None:
    sizes: dict[str, int] = {}
    for row in rows:
        if row.label:
            sizes[row.label] = sizes.get(row.label, 0) + len(row.entries)
    if len(sizes) < 2:
        return
    tables = [label for label in sizes if not is_input(label)]
    if len(tables) > 1 and len({sizes[label] for label in tables}) == 1:
        raise InputError(
            f"it holds {len(tables)} tables ({', '.join(map(repr, tables[:4]))}). "
            "Keep one, or if one of them is the input, label it x."
        )
    listed = ", ".join(f"{label!r} has {size}" for label, size in list(sizes.items())[:4])
    raise InputError(
        f"its labelled rows are not one x with one S(x) of the same length ({listed}). "
        "Keep one S-box, with one value for each input from 0 up."
    )


def several_permutations(parts: Sequence[Sequence[Entry]], what: str) -> None:
    if len(parts) > 1 and all(len(p) >= _SHORTEST_TABLE and can_be_permutation(p) for p in parts):
        raise InputError(
            f"each of its {what} is a permutation, so it seems to hold {len(parts)} tables. Keep "
            f"one, or label the input x. If it is one table, as in DES, {_ONE_ARRAY}, in the "
            "order of the input."
        )


def index_in_a_list(rows: Sequence[Row], flat: Sequence[Entry]) -> None:
    """Refuse a list that is only the inputs, or that has them among its values."""
    if rows[0].is_code:
        return
    names = [rows[0].label, *rows[0].heading]
    is_named = any(is_input(name, other) for name in names for other in names)
    is_index = counts(flat) or (is_named and counts(flat, 1))
    if is_index and (is_named or len(rows) >= _SHORTEST_BARE_INDEX):
        raise InputError(
            "it has the inputs, but no values beside them. Fill them in, or if the table is the "
            f"identity, {_ONE_ARRAY}."
        )
    half = len(flat) // 2
    if half >= _SHORTEST_BARE_INDEX and not can_be_permutation(flat):
        parts = {"first half": flat[:half], "second half": flat[half:]}
        parts |= {"odd places": flat[::2], "even places": flat[1::2]}
        for name, part in parts.items():
            if counts(part):
                raise InputError(
                    f"the numbers in its {name} count up, so x and S(x) seem to be in one list. "
                    f"Put them in two rows or columns, or if it is one table, {_ONE_ARRAY}."
                )


def unlabelled_index(place: str) -> InputError:
    return InputError(
        f"its first {place} does not seem to be the input, and no label says which is. "
        f"Label the {place}s x and S(x), or give the values alone."
    )


def broken_index(index: Sequence[Entry]) -> InputError:
    """Name the first input that is repeated or too large, in the base that fits best."""
    inputs = set(range(len(index)))
    values = max(readings(index).values(), key=lambda found: len(inputs & set(found)))
    slip = next(index[k] for k, x in enumerate(values) if x not in inputs or x in values[:k])
    absent = min(inputs - set(values))
    return InputError(
        f"line {slip.line}: the index has {slip.text[:40]!r} where it lacks {absent} "
        f"({absent:#x}). Give each input from 0 up exactly once."
    )


def stray_index(rows: Sequence[Row]) -> None:
    """What counts up, or nearly, is an index that fits no layout: it must not pass as values."""
    side, widths = [row.entries[0] for row in rows], [len(row.entries) for row in rows]
    if len(rows) >= _SHORTEST_TABLE and max(widths) == 2 and 1 in widths:
        line = side[widths.index(1)].line
        raise InputError(f"line {line}: it has one number, and other lines two. Fill in the other.")
    if len(rows) >= _SHORTEST_BARE_INDEX and counts(side) and min(widths) == max(widths) > 2:
        raise InputError(
            f"its first column is an index, so it holds {widths[0] - 1} tables. "
            "Keep one column of values."
        )
    _nearly_an_index([row.entries[0] for row in rows if row.entries[1:]], "first column")
    _nearly_an_index([row.entries[-1] for row in rows if row.entries[1:]], "last column")
    if len(rows) <= _SHORTEST_TABLE:
        _nearly_an_index(rows[0].entries, "first row")
        _nearly_an_index(rows[-1].entries, "last row")


def _nearly_an_index(entries: Sequence[Entry], place: str) -> None:
    if len(entries) < _SHORTEST_BARE_INDEX:
        return
    for values in readings(entries).values():
        if 4 * sum(b - a == 1 for a, b in pairwise(values)) >= 3 * len(values):
            slip = next((entries[k] for k, value in enumerate(values) if value != k), None)
            cause = f"line {slip.line} has {slip.text!r} out of step" if slip else ""
            raise InputError(
                f"the {place} looks like an index, but "
                f"{cause or 'its inputs do not have exactly one value each'}. "
                "Give one value for each input from 0 up, or write the values alone on one line."
            )
