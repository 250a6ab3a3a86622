"""Finds the rows of numbers in source code, LaTeX, a spreadsheet export or pasted text."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass, replace

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import Entry, not_a_number, parse_entry

_COMMENTS = re.compile(
    r"/\*.*?\*/|\"\"\".*?\"\"\"|'''.*?'''|(?://|#(?![A-Z/]+[!?]|N/A)|%|(?<![-|:])-- )[^\n]*",
    re.DOTALL,
)
_LATEX_MARK = re.compile(r"&[^\n]*&|&[^\n]*\\\\")
_LATEX_NOISE = re.compile(
    r"\\(?:begin|end|caption|label|cline|cmidrule|setlength|renewcommand)\*?"
    r"(?:\[[^\]]*\]|\([a-z]*\)|\{(?:[^{}]|\{[^{}]*\})*\})*"
    r"|\\multi(?:column|row)\{[^{}]*\}\{[^{}]*\}|\\\\(?:\[[^\]]*\])?|\\[A-Za-z]+|\\[,;! ]|[$~]"
)
_INDEXED_ENTRY = re.compile(
    r"\w*[\[(] *([0-9a-fx]+) *[\])] *=(?= *[0-9a-f])|([\w']+) *: *(?:begin +)?[\w\[\]:]+ *<?=",
    re.IGNORECASE,
)
_INNER_BRACKETS = re.compile(r"[\[{(]([^\[\]{}()]*)[\]})]")
_BETWEEN_ROWS = re.compile(r"[\s,;+\[\]{}()]*")
_DECLARED_SIZE = re.compile(r"((?:\[\d{1,6}\])+)\s*=[\s{]*$")
_COMPUTED = re.compile(r"[\])]* *(\*|\[:)")
_WORD = re.compile(r"(?:[^\s,;|&:=\"`'*]|(?<=\d)'(?=[hdb]))+", re.IGNORECASE)
_RULE = re.compile(r"[-+_\u2500-\u257f]+")
_GRID_HEADING = re.compile(r"[x_.*-]([0-9a-f])|([0-9a-f])[xy_*-]", re.IGNORECASE)
_SMALLEST_ARRAY = 4
_LONG_DIGITS = 8


@dataclass(frozen=True)
class Row:
    """The numbers of one line, after any words that label it."""

    entries: tuple[Entry, ...]
    label: str = ""


def find_rows(text: str) -> list[Row]:
    """Return the table's rows, with everything around them left out."""
    text = unicodedata.normalize("NFKC", text)
    text = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", text)
    text = re.sub("[\u2018\u2019\u201c\u201d]", '"', re.sub("[\u2212\u2013]", "-", text))
    text = _COMMENTS.sub(_keep_lines, text)
    if _LATEX_MARK.search(text) and ("\\" in text or "$" in text):
        return _rows_of_lines(_without_latex(text), "\f")
    text = re.sub("->|=>|\u2192|\u21a6", ":", text)
    text, indexed = _INDEXED_ENTRY.subn(lambda match: f"{match[1] or match[2]} :", text)
    if indexed >= _SMALLEST_ARRAY and (pairs := _pairs(text, 1)):
        return pairs
    return _rows_of_array(text) or _rows_of_lines(text, "\n")


def _keep_lines(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _without_latex(text: str) -> str:
    """Strip the markup, and end each row with a form feed: a row may span several lines."""
    if "\\\\" not in text:
        text = text.replace("\n", "\n\f")
    text = _LATEX_NOISE.sub(
        lambda match: _keep_lines(match) + "\f" * match[0].startswith(("\\\\", "\\begin", "\\end")),
        text,
    )
    return re.sub(r"[{}]", "", re.sub(r"_\{(?:16|x|h)\}|(?<=[0-9a-fA-F])_x\b", "", text))


def _words(text: str, first_line: int) -> list[tuple[str, int]]:
    return [
        (word, line)
        for line, content in enumerate(text.split("\n"), start=first_line)
        for word in _WORD.findall(content)
        if not _RULE.fullmatch(word)
    ]


def _entries(words: list[tuple[str, int]]) -> tuple[Entry, ...]:
    entries = []
    for word, line in words:
        entry = parse_entry(word, line)
        if entry is None:
            raise not_a_number(word, line)
        entries.append(entry)
    return tuple(entries)


def _pairs(text: str, first_line: int) -> list[Row]:
    """Read `index: value` items, as a dictionary or a case statement has them."""
    rows = []
    for line, content in enumerate(text.split("\n"), start=first_line):
        for item in re.split(r"[,;{}]", content):
            words = _words(item, line)
            if ":" in item and len(words) == 2 and parse_entry(*words[0]):
                rows.append(Row(_entries(words), "pair"))
    return rows


def _rows_of_array(text: str) -> list[Row]:
    """Return the rows of the one bracketed array in the text, or none if it has no array."""
    arrays: list[list[Row]] = []
    starts: list[int] = []
    end = 0
    for match in _INNER_BRACKETS.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        words = _words(match[1], line)
        numbers = sum(parse_entry(*word) is not None for word in words)
        is_slice = ":" in match[1] and len(words) < _SMALLEST_ARRAY
        if len(words) < 2 or 2 * numbers <= len(words) or is_slice:
            continue
        if _COMPUTED.match(text, match.end()):
            raise InputError(f"line {line}: the array is computed. Write out every entry.")
        if not (arrays and _BETWEEN_ROWS.fullmatch(text, end, match.start())):
            arrays.append([])
            starts.append(match.start())
        end = match.end()
        rows = _pairs(match[1], line) if ":" in match[1] else [Row(_entries(words))]
        is_source = "," in match[1] and '"' not in match[1] and "'" not in match[1]
        arrays[-1] += _as_source_code(rows) if is_source else rows
    sizes = [sum(len(row.entries) for row in rows) for rows in arrays]
    tables = [index for index, size in enumerate(sizes) if size >= _SMALLEST_ARRAY]
    if len(tables) > 1:
        lines = ", ".join(str(arrays[index][0].entries[0].line) for index in tables[:8])
        raise InputError(f"it holds {len(tables)} arrays, at lines {lines}. Keep only the S-box.")
    if not tables:
        # A pair in brackets is more often part of a title than a one-bit table.
        return arrays[0] if len(arrays) == 1 and len(text.split()) <= _LONG_DIGITS else []
    (index,) = tables
    declared = _DECLARED_SIZE.search(text[max(0, starts[index] - 80) : starts[index]])
    if declared and arrays[index][0].label != "pair":
        size = math.prod(map(int, re.findall(r"\d+", declared[1])))
        if size != sizes[index]:
            raise InputError(
                f"the array is declared with {size} entries but holds {sizes[index]}. "
                "Write out every entry."
            )
    return arrays[index]


def _as_source_code(rows: list[Row]) -> list[Row]:
    """In C, Python and JSON, plain digits are decimal. Padded ones and letters are not code."""
    bare = [entry.digits for row in rows for entry in row.entries if entry.base is None]
    if not all(digits.isdigit() and str(int(digits[:9])) == digits[:9] for digits in bare):
        return rows
    return [
        replace(row, entries=tuple(replace(entry, base=entry.base or 10) for entry in row.entries))
        for row in rows
    ]


def _rows_of_lines(text: str, row_end: str) -> list[Row]:
    """Read line by line. Prose may stand above and below the table, but not inside it."""
    rows: list[Row] = []
    prose_below: tuple[str, int] | None = None
    line = 1
    for content in text.split(row_end):
        words = _words(re.sub(r"[\[\](){}](?=[\"'])|(?<=[\"'])[\[\](){}]", " ", content), line)
        line += content.count("\n") + (row_end == "\n")
        words = [(_grid_heading(word), at) for word, at in words]
        parsed = [parse_entry(*word) for word in words]
        if not words:
            continue
        if _is_prose(parsed):
            if rows and prose_below is None:
                prose_below = next(w for w, entry in zip(words, parsed, strict=True) if not entry)
            continue
        if prose_below:
            raise not_a_number(*prose_below)
        first = next(index for index, entry in enumerate(parsed) if entry)
        rows.append(Row(_entries(words[first:]), " ".join(word for word, _ in words[:first])))
    return rows


def _grid_heading(word: str) -> str:
    """Turn a heading such as `x3` or `3_` into its digit. A lone `-3` stays negative."""
    match = None if word.startswith("-") else _GRID_HEADING.fullmatch(word)
    return f"0x{match[1] or match[2]}" if match else word


def _is_prose(parsed: list[Entry | None]) -> bool:
    numbers = [entry for entry in parsed if entry]
    words = len(parsed) - len(numbers)
    if parsed[-1] and len(parsed[-1].digits) >= 2 * _LONG_DIGITS:
        return False
    starts_with_digit = parsed[0] is not None and not parsed[0].digits.isalpha()
    return len(numbers) < words or (len(numbers) == words and not starts_with_digit)
