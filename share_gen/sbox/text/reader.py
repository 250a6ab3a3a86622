"""From a user's file to a checked S-box: a program is parsed, and other text is read by rows."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from pathlib import Path

from sharesmith._base.errors import InputError, require_choice
from sharesmith._base.files import read_text
from sharesmith._share_gen.sbox.table import MAX_BITS, SBox, check_length, checked_width, make_sbox
from sharesmith._share_gen.sbox.text import entries, literals, markup
from sharesmith._share_gen.sbox.text.layout import arrange
from sharesmith._share_gen.sbox.text.lines import rows_of_lines
from sharesmith._share_gen.sbox.text.source_code import read_source

MAX_FILE_BYTES = 1 << 17
_MOST_NUMBERS = 4 << MAX_BITS
_SOURCE_SUFFIX = re.compile(r"\.(?:[ch](?:pp)?|cc|rs|s?v|vhdl?|s|asm|java|go|js|m|sage|scala)")
_PACKED = re.compile(r"(?:\b0x|'h)0*[1-9a-f][0-9a-f_]{6,}", re.IGNORECASE)


def read_table(
    path: Path, *, bits_out: int | None = None, base: int | None = None
) -> tuple[SBox, str]:
    """Return the S-box in a file, and a few words on how it was read."""
    if base is not None:
        require_choice("--base", base, entries.BASE_NAMES)
    text = markup.tidy(read_text(path, MAX_FILE_BYTES))
    try:
        found, stated = literals.read_json(text) or (_read_program(text, path.suffix.lower()), None)
        bits_out = checked_width(stated if bits_out is None else bits_out)
        if isinstance(found, str):
            rows = rows_of_lines(markup.bare_text(found))
            if digits := _digit_string(rows):
                values = _split_digits(digits, bits_out)
                return make_sbox(path.stem, values, bits_out), "a string of hex digits"
            if (count := sum(len(row.entries) for row in rows)) > _MOST_NUMBERS:
                check_length(count)
            found = arrange(rows)
        check_length(len(found.values))
        values, bases = entries.numbers(found, base, 1 << (bits_out or MAX_BITS))
        return make_sbox(path.stem, values, bits_out), f"{found.form}, in {bases}"
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply. Write one list.") from None


def _read_program(text: str, suffix: str) -> entries.TableEntries | str:
    """Return the table of a program, or the text if it is no program."""
    code = markup.bare_code(text)
    if packed := _PACKED.search(code):
        raise InputError(
            f"{packed[0][:40]!r} packs several entries, and that of input 0 could be at either "
            "end. Write the digits with no prefix, from that of input 0 on."
        )
    if suffix == ".py":
        return literals.read_python(literals.parse_python(text))
    if suffix == ".json" and '"' in code:
        raise InputError("it is not valid JSON. Look for a comment, or a comma too many.")
    is_program = markup.is_program(text, is_source=bool(_SOURCE_SUFFIX.fullmatch(suffix)))
    if is_program and "#" not in code:
        with suppress(InputError):
            tree = literals.parse_python(text)
            # In Python, // starts no comment.
            code = text if any(type(node) is ast.FloorDiv for node in ast.walk(tree)) else code
            return literals.read_python(tree)
    try:
        return read_source(code)
    except InputError:
        if is_program:
            raise
    return text


def _digit_string(rows: list[entries.Row]) -> str:
    """Return the digits of a table that is written without separators, or in long groups."""
    groups = [entry.text.lower() for row in rows for entry in row.entries]
    if all(map(str.isalpha, groups)) or not all(
        re.fullmatch("[0-9a-f]{4,}", group) for group in groups
    ):
        return ""
    if len(groups) == 2 and rows[0].label and "0123456789abcdef".startswith(groups[0]):
        return groups[1]
    digits = "".join(groups)
    are_entries = all(re.fullmatch("(?:0b)?[01]+|0*..", group) for group in groups)
    is_long = min(map(len, groups)) >= 8 or not digits.isdigit()
    return digits if len(groups) == 1 or (is_long and not are_entries) else ""


def _split_digits(digits: str, bits_out: int | None) -> list[int]:
    single = [int(digit, 16) for digit in digits]
    if len(digits) % 2:
        return single
    paired = list(bytes.fromhex(digits))
    if entries.is_permutation(paired) or len(single) > 1 << MAX_BITS or (bits_out or 0) > 4:
        return paired
    if entries.is_permutation(single) or bits_out or max(paired) >= len(paired):
        return single
    raise InputError(
        f"the {len(digits)} hex digits could be {len(single)} entries or {len(paired)}. "
        "Put spaces between the entries, or add --bits-out (up to 4 for one digit each)."
    )
