"""Tells a table's values from its index rows, index columns and grid headings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.entries import Entry, Row, TableEntries, can_permute, readings
from sharesmith._share_gen.sbox.text.labels import is_input, is_output

_SHORTEST_INDEX = 4
_SHORTEST_BARE_INDEX = 8
_ONE_ARRAY = "write its values as one array, in brackets and with commas, from input 0 on"


def arrange(rows: Sequence[Row]) -> TableEntries:
    """Find the one reading of the rows that leaves the table's values."""
    flat = [entry for row in rows for entry in row.entries]
    names = [name for row in rows for name in (row.label, *row.heading)]
    has_input = any(is_input(name, other) for name in names[:9] for other in names[:9])
    is_list = len(rows) <= 1 or len(flat) == len(rows)
    is_named = has_input or any(row.label for row in rows)
    if not (is_list or (not is_named and can_permute(flat) and len(flat).bit_count() == 1)):
        return _paired_rows(rows) or _paired_columns(rows) or _grid(rows) or _bare_rows(rows, flat)
    _refuse_labels(rows)
    if _counts(flat, 0, has_input) and (has_input or len(rows) >= _SHORTEST_BARE_INDEX):
        raise InputError(
            f"it has the inputs, but no values. Fill them in, or for the identity, {_ONE_ARRAY}."
        )
    if not can_permute(flat):
        half = len(flat) // 2
        _refuse_index({"first half": flat[:half], "second half": flat[half:]})
        _refuse_index({"odd places": flat[::2], "even places": flat[1::2]})
    return TableEntries(flat, (), "a list")


def by_input(index: Sequence[Entry], values: Sequence[Entry], form: str) -> TableEntries:
    """Put values in the order of their inputs, which must each be there once."""
    inputs = set(range(len(index)))
    given = max(readings(index).values(), key=lambda found: len(inputs & set(found)))
    if absent := inputs - set(given):
        slip = next(index[k] for k, x in enumerate(given) if x not in inputs or x in given[:k])
        raise InputError(
            f"line {slip.line}: the index has {slip.text[:40]!r} where it lacks {min(absent)} "
            f"({min(absent):#x}). Give each input from 0 up exactly once."
        )
    return TableEntries([values[given.index(x)] for x in range(len(index))], index, form)


def refuse_permutations(parts: Sequence[Sequence[Entry]]) -> None:
    if parts[1:] and all(len(part) >= _SHORTEST_INDEX and can_permute(part) for part in parts):
        raise InputError(
            f"each row or column is a permutation, so it seems to hold {len(parts)} tables. Keep "
            f"one, or label the input x. If it is one table, as in DES, {_ONE_ARRAY}."
        )


def _paired_rows(rows: Sequence[Row]) -> TableEntries | None:
    """A row of x with a row of S(x), or several such pairs."""
    sides = rows[::2], rows[1::2]
    if len(rows) == 2 and len(rows[0].entries) != len(rows[1].entries):
        # A name such as F reads as one more hex entry.
        sides = [_with_letter_label(rows[0])], [_with_letter_label(rows[1])]
    widths = [[len(row.entries) for row in side] for side in sides]
    if widths[0] != widths[1] or any(len({r.label for r in side} - {""}) > 1 for side in sides):
        return None
    upper, lower = (Row(sum((row.entries for row in side), ()), side[0].label) for side in sides)
    is_sure = len(upper.entries) >= _SHORTEST_INDEX and not rows[0].heading
    if upper.label or widths[0][0] >= _SHORTEST_INDEX or (is_sure and _counts(upper.entries, 0)):
        return _index_and_values(upper, lower, "row")
    return None


def _with_letter_label(row: Row) -> Row:
    is_name = not row.label and row.entries[0].digits.isalpha() and len(row.entries) % 2
    return Row(row.entries[1:], row.entries[0].text) if is_name else row


def _paired_columns(rows: Sequence[Row]) -> TableEntries | None:
    """A column of x and one of S(x), perhaps after one that numbers the lines."""
    first, *rest = rows
    # Column names such as "a,b", or the "0" of an unnamed column, read as numbers.
    has_names = not first.entries[1:] or first.entries[0].digits.isalpha()
    if has_names and len(rest).bit_count() == 1 and _counts([r.entries[0] for r in rest], 0, 1):
        rows = rest
    if {len(row.entries) for row in rows} not in ({2}, {3}):
        return None
    *numbering, left, right = zip(*(row.entries for row in rows), strict=True)
    heading = rows[0].heading
    names = heading[-2:] if 2 <= len(heading) <= len(numbering) + 2 else ("", "")
    is_named = is_input(*names) or is_input(*names[::-1])
    if numbering and not (_counts(numbering[0], 0, 1) and (is_named or _counts(left, 0))):
        return None
    if len(rows) < _SHORTEST_INDEX and not is_named:
        return None
    return _index_and_values(Row(left, names[0]), Row(right, names[1]), "column")


def _index_and_values(first: Row, second: Row, place: str) -> TableEntries | None:
    """Follow the labels. Without them, only a first row or column that counts up is the index."""
    named = is_input(first.label, second.label), is_input(second.label, first.label)
    index, values = (second, first) if named == (False, True) else (first, second)
    is_named = named[0] != named[1]
    if _counts(index.entries, 1) and (is_named or place == "column"):
        return TableEntries(values.entries, (), f"a numbered {place}")
    if is_named or (_counts(first.entries, 0) and not is_output(first.label)):
        return by_input(index.entries, values.entries, f"{place}s of x and S(x)")
    if _counts(first.entries, 0) or _counts(second.entries, 0):
        raise InputError(
            f"its first {place} does not seem to be the input, and no label says which is. "
            f"Label the {place}s x and S(x), or give the values alone."
        )
    if place == "column":
        refuse_permutations([first.entries, second.entries])
    return None


def _grid(rows: Sequence[Row]) -> TableEntries | None:
    """A grid with column headings, row headings or both."""
    heading = rows[0].entries
    has_heading = _counts(heading, 0) and len(heading) >= 2 and (len(rows) - 1).bit_count() == 1
    body = [row.entries for row in rows[has_heading:]]
    side, width = [row[0] for row in body], len(body[0])
    is_wide = has_heading or width > _SHORTEST_BARE_INDEX
    has_side = (width - 1).bit_count() == 1 and (
        _counts(side, 0, step=width - 1) or (is_wide and _counts(side, 0))
    )
    is_grid = len(heading) == width - has_side if has_heading else has_side
    if not is_grid or any(len(row) != width for row in body):
        return None
    _refuse_labels(rows[has_heading:])
    refuse_permutations([row[has_side:] for row in body])
    values = [entry for row in body for entry in row[has_side:]]
    form = f"a {len(body)} by {width - has_side} grid, row by row"
    return TableEntries(values, heading if has_heading else (), form)


def _bare_rows(rows: Sequence[Row], flat: Sequence[Entry]) -> TableEntries:
    _refuse_labels(rows)
    body = [row.entries for row in rows]
    if len(body) >= _SHORTEST_INDEX and max(map(len, body)) == 2:
        short = [f"line {row[0].line} has one number" for row in body if not row[1:]]
        raise InputError(
            f"it has two columns, but {short[0] if short else 'the first is no index'}. "
            "Give each input from 0 up once with its value, or the values alone."
        )
    _refuse_index({"first column": [row[0] for row in body], "last column": [r[-1] for r in body]})
    if len(body) <= _SHORTEST_INDEX:
        _refuse_index({"first row": body[0], "last row": body[-1]})
    refuse_permutations(body)
    return TableEntries(flat, (), f"{len(rows)} rows, one after the other")


def _refuse_labels(rows: Sequence[Row]) -> None:
    sizes = Counter(row.label for row in rows for _ in row.entries if row.label)
    if len(sizes) > 1:
        listed = ", ".join(f"{label!r} has {size}" for label, size in list(sizes.items())[:4])
        raise InputError(
            f"its labelled rows are not one x with one S(x) of the same length ({listed}). "
            "Keep one S-box, and label its input x."
        )


def _refuse_index(parts: dict[str, Sequence[Entry]]) -> None:
    """What counts up, or nearly, is an index that fits no layout: it must not pass as values."""
    for place, entries in parts.items():
        for values in readings(entries).values() if len(entries) >= _SHORTEST_BARE_INDEX else ():
            if 4 * sum(b - a == 1 for a, b in pairwise(values)) >= 3 * len(values):
                raise InputError(
                    f"the numbers in its {place} count up like an index, but do not give each "
                    f"input from 0 up one value. Correct that, or if they are values, {_ONE_ARRAY}."
                )


def _counts(entries: Sequence[Entry], *starts: int, step: int = 1) -> bool:
    runs = [list(range(start, start + step * len(entries), step)) for start in starts]
    return any(values in runs for values in readings(entries).values())
