"""Reads pasted text or a spreadsheet export line by line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import Entry, not_a_number, parse_entry
from sharesmith._share_gen.table_text.labels import cells_of, is_input, is_output
from sharesmith._share_gen.table_text.words import PAIR, Row, Word, entries_of, words_of

_GRID_HEADING = re.compile(r"[x_.*-]([0-9a-f])|([0-9a-f])[xy_*-]", re.IGNORECASE)
_QUOTED_BRACKET = re.compile(r"[\[\](){}](?=[\"'])(?<![a-z][\])])|(?<=[\"'])[\[\](){}]", re.I)
_NO_VALUE = re.compile(
    r"#?n/a|na|nan|[-+]?inf(?:inity)?|null|none|\?+|#[a-z/0]+[!?]", re.IGNORECASE
)
_PAIRS = re.compile(r"(?:[\s,;]*\b\w+ *: *\w+\b)+[\s,;.]*")
_LONG_DIGITS = 16
_SHORTEST_ROW = 4


def rows_of_lines(text: str, row_end: str) -> list[Row]:
    """Prose may stand above and below the table. Inside it, words can only label what follows."""
    rows: list[Row] = []
    prose: list[tuple[str, list[Word]]] = []
    strangers: list[Word] = []
    block = ""
    for content, words in _lines(text, row_end):
        parsed = [parse_entry(*word) for word in words]
        others = [word for word, entry in zip(words, parsed, strict=True) if not entry]
        gaps = [word for word in others if _NO_VALUE.fullmatch(word[0])]
        if gaps and len(others) <= len(gaps) + any(parsed):
            raise not_a_number(*gaps[0])
        if _is_prose(parsed):
            prose.append((content, others))
            strangers += others if any(c.isdigit() for c in words[0][0][:2]) else []
            continue
        found = _rows_of_line(content, words, parsed)
        if not rows:
            found[0] = replace(found[0], heading=_heading([line for line, _ in prose]))
        elif prose:
            rows, block = _open_block(rows, prose)
            found[0] = replace(found[0], label=block)
        elif block and not found[0].label:
            found[0] = Row(rows.pop().entries + found[0].entries, block)
        rows += found
        prose = []
    if not rows and strangers:
        raise not_a_number(*strangers[0])
    if not rows and prose:
        raise InputError(
            "it has words, but no row of numbers. Write the entries alone, as in: 1 a 4 c 6 f ..."
        )
    return rows


def _lines(text: str, row_end: str) -> Iterator[tuple[str, list[Word]]]:
    line = 1
    for content in text.split(row_end):
        if words := words_of(_QUOTED_BRACKET.sub(" ", content), line):
            yield content, [(_grid_heading(word), at) for word, at in words]
        line += content.count("\n") + (row_end == "\n")


def _rows_of_line(content: str, words: list[Word], parsed: list[Entry | None]) -> list[Row]:
    """A line is one row, a run of `x: y` pairs, or the row of x and that of S(x) run together."""
    if all(parsed) and _PAIRS.fullmatch(content):
        return [Row(entries_of(words[at : at + 2]), PAIR) for at in range(0, len(words), 2)]
    first = next(index for index, entry in enumerate(parsed) if entry)
    label = " ".join(word for word, _ in words[:first])
    cut = next((at for at in range(first, len(words)) if not parsed[at]), len(words))
    if label and cut - first >= _SHORTEST_ROW and any(parsed[cut:]):
        second = words[cut][0]
        if is_input(label, second) or is_input(second, label):
            rest = Row(entries_of(words[cut + 1 :]), second)
            return [Row(entries_of(words[first:cut]), label), rest]
    return [Row(entries_of(words[first:]), label)]


def _heading(above: list[str]) -> tuple[str, ...]:
    """Return the names of the columns. A line of units may stand between them and the table."""
    lines = [cells_of(line) for line in above[:-3:-1]]
    named = (cells for cells in lines if any(is_input(c) or is_output(c) for c in cells))
    return next(named, lines[0] if lines else ())


def _open_block(rows: list[Row], prose: list[tuple[str, list[Word]]]) -> tuple[list[Row], str]:
    """Take a label on a line of its own, below numbers that had one too, as the start of a row."""
    content, others = prose[0]
    cells, first = cells_of(content), rows[0]
    if len(prose) > 1 or len(cells) != 1 or not (first.label or len(first.heading) == 1):
        raise not_a_number(*others[0])
    if not first.label:
        if len(entries := tuple(e for row in rows for e in row.entries)) < _SHORTEST_ROW:
            raise not_a_number(*others[0])
        rows = [Row(entries, first.heading[0])]
    if first.label == PAIR or not re.match(r"[^\W\d]", cells[0]):
        raise not_a_number(*others[0])
    return rows, cells[0]


def _grid_heading(word: str) -> str:
    """Turn a heading such as `x3` or `3_` into its digit. A lone `-3` stays negative."""
    match = None if word.startswith("-") else _GRID_HEADING.fullmatch(word)
    return f"0x{match[1] or match[2]}" if match else word


def _is_prose(parsed: list[Entry | None]) -> bool:
    numbers = [entry for entry in parsed if entry]
    words = len(parsed) - len(numbers)
    if parsed[-1] and len(parsed[-1].digits) >= _LONG_DIGITS:
        return False
    starts_with_digit = parsed[0] is not None and not parsed[0].digits.isalpha()
    return len(numbers) < words or (len(numbers) == words and not starts_with_digit)
