"""Words, and the rows of numbers that they make."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from sharesmith._share_gen.table_text.entries import Entry, not_a_number, parse_entry

PAIR = "pair"
"""The label of a row whose syntax, such as `3: 11`, says that its first number is the input."""
_WORD = re.compile(r"(?:[^\s,;|&:=\"`'*]|(?<=\d)'(?=[hdbo]))+", re.IGNORECASE)
_RULE = re.compile(r"[-+_\u2500-\u257f]+")

Word = tuple[str, int]
"""A word and its line."""


@dataclass(frozen=True)
class Row:
    """The numbers of one line, after any words that label it.

    The first row has the names of the columns, if a line of words stands above it.
    """

    entries: tuple[Entry, ...]
    label: str = ""
    heading: tuple[str, ...] = ()
    is_code: bool = False


def words_of(text: str, first_line: int) -> list[Word]:
    return [
        (word, line)
        for line, content in enumerate(text.split("\n"), start=first_line)
        for word in _WORD.findall(content)
        if not _RULE.fullmatch(word)
    ]


def entries_of(words: list[Word]) -> tuple[Entry, ...]:
    entries = []
    for word, line in words:
        entry = parse_entry(word, line)
        if entry is None:
            raise not_a_number(word, line)
        entries.append(entry)
    return tuple(entries)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def pairs_of(text: str, first_line: int) -> list[Row]:
    """Read `index: value` items, as a dictionary has them."""
    rows = []
    for line, content in enumerate(text.split("\n"), start=first_line):
        for item in re.split(r"[,;{}]", content):
            words = words_of(item, line)
            if ":" in item and len(words) == 2 and parse_entry(*words[0]):
                rows.append(Row(entries_of(words), PAIR))
    return rows


def as_source_code(rows: list[Row], *, is_c: bool = False) -> list[Row]:
    """In source code plain digits are decimal, and in C a leading zero makes them octal.

    Letters, and padded digits that no compiler would take so, are not code.
    """
    bare = [entry.digits for row in rows for entry in row.entries if entry.base is None]
    padded = "".join(digits for digits in bare if digits[0] == "0" and digits[1:])
    is_octal = is_c and set(padded) <= set("01234567") and not set("".join(bare)) <= {"0", "1"}
    if not all(map(str.isdigit, bare)) or (padded and not is_octal):
        return rows

    def based(entry: Entry) -> Entry:
        is_padded = entry.digits[0] == "0" and len(entry.digits) > 1
        return replace(entry, base=entry.base or (8 if is_padded else 10))

    return [replace(row, entries=tuple(map(based, row.entries))) for row in rows]
