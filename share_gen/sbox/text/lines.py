"""Reads pasted text or a spreadsheet export line by line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, takewhile

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.entries import Entry, Row, entry_of, not_a_number, parse_entry
from sharesmith._share_gen.sbox.text.labels import cells_of, is_input, is_output

_GRID_HEADING = re.compile(r"[x_.*-]([0-9a-f])|([0-9a-f])[xy_*-]", re.IGNORECASE)
_WORD = re.compile(r"(?:[^\s,;|&:=\"`'*]|(?<=\d)'(?=[hdbo]))+", re.IGNORECASE)
_RULE = re.compile(r"[-+_\u2500-\u257f]+")
# Beside other separators, these marks compute.
_OPERATOR = re.compile(
    r"^(?=.*,).*?(\w+ *(?:[|&*]+|[-+] ) *\d\w*)|^(?=.*\w +\w).*?(\b\d\w* *(?:\*|[-+] ) *\d\w*)",
    re.M,
)
_NO_VALUE = re.compile(
    r"#?n/a|na|nan|[-+]?inf(?:inity)?|null|none|\?+|#[a-z/0]+[!?]", re.IGNORECASE
)
_SHORTEST_ROW = 4

Word = tuple[str, int]
"""A word and its line."""


def rows_of_lines(text: str) -> list[Row]:
    """Prose may stand above and below the table. Inside it, words can only label a row."""
    lines = list(_lines(text))
    if rows := _run_together([word for _, words in lines for word in words]):
        return rows
    prose: list[tuple[str, list[Word]]] = []
    for content, words in lines:
        others = [word for word in words if not parse_entry(*word)]
        gaps = [word for word in others if _NO_VALUE.fullmatch(word[0])]
        if gaps and len(others) <= len(gaps) + (others != words):
            raise not_a_number(*gaps[0])
        if others and all(re.fullmatch(r"[-+]?\d+\.[-+\de]+", word, re.I) for word, _ in words):
            raise not_a_number(*others[0])
        if _is_prose(words, others):
            prose.append((content, others))
            continue
        if rows and prose:
            raise not_a_number(*prose[0][1][0])
        if computed := _OPERATOR.search(content):
            raise not_a_number(computed[1] or computed[2], words[0][1])
        label = list(takewhile(others.__contains__, words))
        entries = _entries(words[len(label) :])
        rows.append(Row(entries, " ".join(word for word, _ in label), _heading(prose)))
        prose = []
    if prose and not rows:
        raise InputError(
            "it has words, but no row of numbers. Write the entries alone, as in: 1 a 4 c 6 f ..."
        )
    return rows


def _lines(text: str) -> Iterator[tuple[str, list[Word]]]:
    line = 1
    for content in re.sub("->|=>", ":", text).split("\f"):
        parts = enumerate(content.split("\n"), start=line)
        words = [(word, at) for at, part in parts for word in _WORD.findall(part)]
        if words := [(_grid_heading(word), at) for word, at in words if not _RULE.fullmatch(word)]:
            yield content, words
        line += content.count("\n")


def _run_together(words: list[Word]) -> list[Row]:
    """A paste can lose the rows of x and S(x), and leave one line or a cell a line."""
    runs = [list(run) for _, run in groupby(words, lambda word: parse_entry(*word) is None)]
    long = [k for k, run in enumerate(runs) if run[_SHORTEST_ROW - 1 :] and parse_entry(*run[0])]
    if len(long) != 2 or not 0 < long[0] == long[1] - 2:
        return []
    before, upper, between, lower = runs[long[0] - 1 : long[0] + 3]
    names = before[-1][0], between[0][0]
    if between[1:] or len(upper) != len(lower) or not (is_input(*names) or is_input(*names[::-1])):
        return []
    return [Row(_entries(upper), names[0]), Row(_entries(lower), names[1])]


def _entries(words: list[Word]) -> tuple[Entry, ...]:
    return tuple(entry_of(*word) for word in words)


def _heading(prose: list[tuple[str, list[Word]]]) -> tuple[str, ...]:
    """Return the names of the columns. A line of units may stand between them and the table."""
    lines = [cells_of(line) for line, _ in prose[:-3:-1]]
    named = (cells for cells in lines if any(is_input(c) or is_output(c) for c in cells))
    return next(named, lines[0] if lines else ())


def _grid_heading(word: str) -> str:
    """Turn a heading such as `x3` or `3_` into its digit. A lone `-3` stays negative."""
    match = None if word.startswith("-") else _GRID_HEADING.fullmatch(word)
    return f"0x{match[1] or match[2]}" if match else word


def _is_prose(words: list[Word], others: list[Word]) -> bool:
    if re.fullmatch(r"[0-9a-fA-F]{16,}", words[-1][0]):
        return False
    starts_with_digit = words[0] not in others and not words[0][0].isalpha()
    return 2 * len(others) >= len(words) + starts_with_digit
