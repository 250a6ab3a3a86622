"""Numbers as they are written, and the choice of the base that they are written in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from sharesmith._base.errors import InputError

BASE_NAMES = {10: "decimal", 16: "hex", 2: "binary", 8: "octal"}

# Each spelling with the base that it states, if it states one.
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), base)
    for pattern, base in [
        (r"0x([0-9a-f]+)(?:[ul]*|u\d+)", 16),
        (r"\d*'h([0-9a-f]+)", 16),
        (r"([0-9a-f]+)h", 16),
        (r"\d*'d(\d+)", 10),
        (r"(?:0o|\d*'o)([0-7]+)", 8),
        (r"0([0-7]+)[ul]+", 8),
        (r"(\d+)(?:[ul]+|u8|\.0*)", 10),
        (r"0b([01]{2,8})", 2),
        (r"\d*'b([01]+)", 2),
        (r"([0-9a-f]{1,2048})", None),
    ]
]
_WITH_EXPONENT = re.compile(r"\d{1,3}(?:\.\d{0,24}e[-+]?|e[-+])\d{1,3}", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A number whose base may still be open."""

    text: str
    line: int
    digits: str
    base: int | None

    def value(self, base: int) -> int | None:
        """Return the number, with `base` for digits that state none; None if they do not fit."""
        try:
            number = int(self.digits, self.base or base)
        except ValueError:
            return None
        return -number if self.text.startswith("-") else number


@dataclass(frozen=True)
class Row:
    """The numbers of one line, after any words that label it.

    The first row has the names of the columns, if a line of words stands above it.
    """

    entries: tuple[Entry, ...]
    label: str = ""
    heading: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableEntries:
    """The values in the order of the input, the index that they had, and a word on the form."""

    values: Sequence[Entry]
    index: Sequence[Entry]
    form: str


def parse_entry(text: str, line: int) -> Entry | None:
    """Return a word as a number, or None if it is none."""
    unsigned = text[1:] if text.startswith(("-", "+")) else text
    for spelling, base in _SPELLINGS:
        if match := spelling.fullmatch(unsigned):
            return Entry(text, line, match[1], base)
    if _WITH_EXPONENT.fullmatch(unsigned) and (number := Fraction(unsigned)).denominator == 1:
        return Entry(text, line, str(number), 10)
    return None


def entry_of(text: str, line: int, base: int | None = None) -> Entry:
    if entry := parse_entry(text, line):
        return Entry(text, line, entry.digits, entry.base or base)
    raise not_a_number(text, line)


def not_plain(code: str, line: int) -> InputError:
    return InputError(
        f"line {line}: {code.splitlines()[0][:40]!r} is not part of a plain table, and the code "
        "is not run. Keep one array or case statement with every entry written out as a number, "
        "print the table from your program, or give a Verilog module. Start a remark with #."
    )


def not_a_number(text: str, line: int) -> InputError:
    return InputError(
        f"line {line}: {text[:40]!r} is not a whole number. "
        "Write each entry in decimal or in hex, and start a remark with #."
    )


def readings(entries: Sequence[Entry]) -> dict[int, list[int]]:
    """Return the values in each base that all the entries can be in."""
    bare = [entry.digits for entry in entries if entry.base is None]
    is_bit_string = len({len(digits) for digits in bare}) == 1 and len(bare[0]) > 1
    longer = [digits for digits in bare if len(digits) > 1]
    is_octal = any(len(digits) > 2 for digits in longer) and all(d[0] == "0" for d in longer)
    found = {}
    for base in [10, 16, *[2] * is_bit_string, *[8] * is_octal]:
        values = [value for entry in entries if (value := entry.value(base)) is not None]
        if len(values) == len(entries):
            found[base] = values
    return found


def can_permute(entries: Sequence[Entry]) -> bool:
    return any(map(is_permutation, readings(entries).values()))


def is_permutation(values: Sequence[int]) -> bool:
    return sorted(values) == list(range(len(values)))


def numbers(layout: TableEntries, base: int | None, limit: int) -> tuple[list[int], str]:
    """Return the values, which should be below `limit`, and the names of their bases."""
    base = base or _choose_base(layout, limit)
    if wrong := next((entry for entry in layout.values if entry.value(base) is None), None):
        raise InputError(
            f"line {wrong.line}: {wrong.text[:40]!r} is not {BASE_NAMES[base]}. "
            "Correct it, or change --base."
        )
    names = sorted({BASE_NAMES[entry.base or base] for entry in layout.values})
    return [entry.value(base) or 0 for entry in layout.values], " and ".join(names)


def _choose_base(layout: TableEntries, limit: int) -> int:
    """Return the one base that the entries or their index allow, or ask for the flag."""
    entries, possible = layout.values, readings(layout.values)
    if all(entry.text[0].isalpha() for entry in entries):
        raise InputError(f"{entries[0].text!r} and the rest could be names. If not, add --base 16.")
    fitting = {base: values for base, values in possible.items() if max(values) < limit}
    if not fitting:
        # The caller names the entry that is too large, in the base that comes closest.
        return min(possible, key=lambda base: max(possible[base]))
    if len({tuple(values) for values in fitting.values()}) == 1:
        return next(iter(fitting))
    for base, values in fitting.items():
        if is_permutation(values):
            return base
    implied = [base for base, index in readings(layout.index).items() if is_permutation(index)]
    if len(implied) == 1 and implied[0] in fitting and 2 not in fitting:
        return implied[0]
    doubtful = next(entry for entry in entries if len({entry.value(b) for b in fitting}) > 1)
    raise InputError(
        f"line {doubtful.line}: {doubtful.text!r} could be "
        f"{' or '.join(BASE_NAMES[base] for base in fitting)}, and the table does not decide it. "
        f"Add {' or '.join(f'--base {base}' for base in fitting)}."
    )
