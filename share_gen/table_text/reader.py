"""From a user's file or list to a checked S-box."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import read_text
from sharesmith._share_gen.sbox import SBox
from sharesmith._share_gen.table_text.entries import (
    BASE_NAMES,
    Entry,
    choose_base,
    is_permutation,
)
from sharesmith._share_gen.table_text.layout import arrange
from sharesmith._share_gen.table_text.rows import find_rows
from sharesmith._share_gen.table_text.words import Row

MAX_BITS = 8
MAX_FILE_BYTES = 1 << 17
_JSON_TABLE_KEYS = ("table", "sbox")


def read_table(
    path: Path, *, bits_out: int | None = None, base: int | None = None
) -> tuple[SBox, str]:
    """Return the S-box in a file, and a few words on how it was read."""
    if base is not None:
        require_choice("--base", base, BASE_NAMES)
    text = read_text(path, MAX_FILE_BYTES)
    try:
        text, stored_bits_out = _table_of_json(text)
        bits_out = _checked_width(stored_bits_out if bits_out is None else bits_out)
        values, form = _parse(text, bits_out, base)
        return make_sbox(path.stem, values, bits_out), form
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def make_sbox(name: str, values: Iterable[Any], bits_out: int | None = None) -> SBox:
    """Check a list of numbers. The output width is that of the largest, unless it is given."""
    table = list(values)
    _check_length(len(table))
    width = _checked_width(bits_out)
    for index, value in enumerate(table):
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise InputError(f"entry {index} is {value!r}. Entries must be whole numbers.")
        if value < 0:
            raise InputError(f"entry {index} is {value}. Entries must not be negative.")
        if int(value) >> (width or MAX_BITS):
            shown = f"{value} ({int(value):#x})" if value < 1 << 64 else "huge"
            limit = f"--bits-out {width}" if width else f"the limit of {MAX_BITS} output bits"
            raise InputError(
                f"entry {index} is {shown}, which is beyond {limit}. "
                f"Entries must be at most {(1 << (width or MAX_BITS)) - 1}."
            )
    numbers = tuple(int(value) for value in table)
    return SBox(name, numbers, width or max(1, max(numbers).bit_length()))


def _checked_width(bits_out: Any) -> int | None:
    return None if bits_out is None else require_integer("--bits-out", bits_out, 1, MAX_BITS)


def _check_length(length: int) -> None:
    if length == 0:
        raise InputError("the table is empty. Write its entries, for example: 1 a 4 c 6 f 3 9 ...")
    if length > 1 << MAX_BITS:
        raise InputError(
            f"the table has {length} entries; the limit is {1 << MAX_BITS} ({MAX_BITS} input bits)."
        )
    if length < 2 or length & (length - 1):
        raise InputError(
            f"the table has {length} entries, but it needs a power of two from 2 to "
            f"{1 << MAX_BITS}. Look for an entry that is missing or repeated."
        )


def _table_of_json(text: str) -> tuple[str, Any]:
    """Return the table of a JSON object that names one, with any width that it states."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return text, None
    if isinstance(record, dict):
        for key in _JSON_TABLE_KEYS:
            if key in record:
                return json.dumps(record[key]), record.get("bits_out")
    return text, None


def _parse(text: str, bits_out: int | None, base: int | None) -> tuple[list[int], str]:
    rows = find_rows(text)
    if not rows:
        _check_length(0)
    if digits := _digit_string(rows):
        _refuse_packed_number(rows[-1].entries[0])
        return _split_digits(digits, bits_out), "a string of hex digits"
    layout = arrange(rows)
    _check_length(len(layout.values))
    if base is None:
        limit = 1 << (bits_out or MAX_BITS)
        base = choose_base(layout.values, implied=layout.index_base, limit=limit)
    bases = sorted({BASE_NAMES[entry.base or base] for entry in layout.values})
    values = [_value(entry, base) for entry in layout.values]
    return values, f"{layout.form}, in {' and '.join(bases)}"


def _value(entry: Entry, base: int) -> int:
    value = entry.value(base)
    if value is None:
        raise InputError(
            f"line {entry.line}: {entry.text[:40]!r} is not {BASE_NAMES[base]}. "
            "Correct it, or change --base."
        )
    return value


def _digit_string(rows: Sequence[Row]) -> str:
    """Return the digits of a table that is written without separators, or in long groups."""
    entries = [entry for row in rows for entry in row.entries]
    groups = [entry.digits.lower() for entry in entries]
    if any(entry.base not in (None, 16) or entry.text.startswith("-") for entry in entries):
        return ""
    if min(map(len, groups)) < 4:
        return ""
    if len(groups) == 2 and rows[0].label and groups[0] == "0123456789abcdef"[: len(groups[0])]:
        return groups[1]
    digits = "".join(groups)
    are_entries = set(digits) <= {"0", "1"} or all(int(group, 16) < 256 for group in groups)
    is_long = min(map(len, groups)) >= 8 or not digits.isdigit()
    return digits if len(groups) == 1 or (is_long and not are_entries) else ""


def _refuse_packed_number(entry: Entry) -> None:
    """Code that shifts a constant has entry 0 in its lowest digits; a paper has it on the left."""
    if entry.base is not None:
        raise InputError(
            f"line {entry.line}: {entry.text[:40]!r} packs several entries, and that of input 0 "
            "could be at either end. Write the digits with no prefix, from that of input 0 on."
        )


def _split_digits(digits: str, bits_out: int | None) -> list[int]:
    single = [int(digit, 16) for digit in digits]
    if len(digits) % 2:
        return single
    paired = list(bytes.fromhex(digits))
    if is_permutation(paired) or len(single) > 1 << MAX_BITS or (bits_out or 0) > 4:
        return paired
    if is_permutation(single) or bits_out or max(paired) >= len(paired):
        return single
    raise InputError(
        f"the {len(digits)} hex digits could be {len(single)} entries or {len(paired)}. "
        "Put spaces between the entries, or add --bits-out (up to 4 for one digit each)."
    )
