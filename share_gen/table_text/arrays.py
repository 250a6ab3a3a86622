"""Reads the one bracketed array of a piece of source code."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import parse_entry
from sharesmith._share_gen.table_text.words import (
    PAIR,
    Row,
    as_source_code,
    entries_of,
    line_at,
    pairs_of,
    words_of,
)

SMALLEST_ARRAY = 4
_INNER_BRACKETS = re.compile(r"[\[{(]([^\[\]{}()]*)[\]})]")
_BETWEEN_ROWS = re.compile(r"[\s,;+\[\]{}()]*")
_DECLARED_SIZE = re.compile(r"((?:\[\d{1,6}\])+)\s*=[\s{]*$")
_COMPUTED = re.compile(r"[\])]* *(\*|\[:)")
_C_INITIALISER = re.compile(r"[=\]][\s{]*\{$")
_BIT_RANGE = re.compile(r"\[[^\[\]]*:[^\[\]]*\][^;]*=[\s'{]*\{$")
_ASCENDING_PATTERN = re.compile(r"\[(?:\d+|0 *:[^\]]*)\]\s*=\s*'\{$")
_DESCENDING_ARRAY = re.compile(r"\barray\s*\([^()]*\bdownto\b", re.IGNORECASE)
_FEWEST_WORDS_OF_PROSE = 9


def rows_of_array(text: str) -> list[Row]:
    """Return the rows of the array, or none if the text has no array."""
    arrays: list[list[Row]] = []
    starts: list[int] = []
    end = 0
    for match in _INNER_BRACKETS.finditer(text):
        line = line_at(text, match.start())
        words = words_of(match[1], line)
        numbers = sum(parse_entry(*word) is not None for word in words)
        is_slice = len(words) < SMALLEST_ARRAY and re.search(r":|\b(down)?to\b", match[1], re.I)
        if len(words) < 2 or 2 * numbers <= len(words) or is_slice:
            continue
        if _COMPUTED.match(text, match.end()):
            raise InputError(f"line {line}: the array is computed. Write out every entry.")
        if not (arrays and _BETWEEN_ROWS.fullmatch(text, end, match.start())):
            arrays.append([])
            starts.append(match.start())
        end = match.end()
        rows = pairs_of(match[1], line) if ":" in match[1] else [Row(entries_of(words))]
        is_code = "," in match[1] and not re.search(r"\"|(?<!\d)'|'(?![hdbo])", match[1], re.I)
        arrays[-1] += [replace(row, is_code=is_code) for row in rows]
    sizes = [sum(len(row.entries) for row in rows) for rows in arrays]
    tables = [index for index, size in enumerate(sizes) if size >= SMALLEST_ARRAY]
    if len(tables) > 1:
        lines = ", ".join(str(arrays[index][0].entries[0].line) for index in tables[:8])
        raise InputError(f"it holds {len(tables)} arrays, at lines {lines}. Keep only the S-box.")
    # A pair in brackets is more often part of a title than a one-bit table.
    if not tables and (len(arrays) != 1 or len(text.split()) >= _FEWEST_WORDS_OF_PROSE):
        return []
    index = tables[0] if tables else 0
    rows, opening = arrays[index], text[: starts[index] + 1][-200:]
    if rows and rows[0].label != PAIR:
        _require_declared_size(opening[:-1], sizes[index])
        _require_known_order(text, opening, rows)
    if not all(row.is_code for row in rows):
        return rows
    is_c = _C_INITIALISER.search(opening) is not None
    return as_source_code(rows, is_c=is_c)


def _require_declared_size(declaration: str, size: int) -> None:
    if declared := _DECLARED_SIZE.search(declaration):
        expected = math.prod(map(int, re.findall(r"\d+", declared[1])))
        if expected != size:
            raise InputError(
                f"the array is declared with {expected} entries but holds {size}. "
                "Write out every entry."
            )


def _require_known_order(text: str, opening: str, rows: list[Row]) -> None:
    """In Verilog and VHDL, the first entry is often that of the highest input."""
    first = rows[0].entries[0]
    is_verilog = opening.endswith("{") and ("'" in first.text or _BIT_RANGE.search(opening))
    if (is_verilog and not _ASCENDING_PATTERN.search(opening)) or _DESCENDING_ARRAY.search(text):
        raise InputError(
            f"line {first.line}: in a concatenation or a descending range, {first.text!r} could "
            "be the first entry or the last. Write the entries alone, from that of input 0 on."
        )
