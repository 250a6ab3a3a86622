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
        (r"([0-9a-f]+)", None),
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


def parse_entry(text: str, line: int) -> Entry | None:
    """Return a word as a number, or None if it is none."""
    unsigned = text[1:] if text.startswith(("-", "+")) else text
    for spelling, base in _SPELLINGS:
        if match := spelling.fullmatch(unsigned):
            return Entry(text, line, match[1], base)
    if _WITH_EXPONENT.fullmatch(unsigned) and (number := Fraction(unsigned)).denominator == 1:
        return Entry(text, line, str(number), 10)
    return None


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


def counts(entries: Sequence[Entry], *starts: int, step: int = 1) -> bool:
    """Say whether the entries count up, from 0 or from one of `starts`."""
    return any(
        values == list(range(start, start + step * len(values), step))
        for values in readings(entries).values()
        for start in starts or (0,)
    )


def can_be_permutation(entries: Sequence[Entry]) -> bool:
    return any(map(is_permutation, readings(entries).values()))


def is_permutation(values: Sequence[int]) -> bool:
    return sorted(values) == list(range(len(values)))


def choose_base(entries: Sequence[Entry], *, implied: int | None, limit: int) -> int:
    """Return the one base that the entries allow, or ask for the flag.

    `implied` is the base of the surrounding source code or index, and entries are below `limit`.
    """
    possible = readings(entries)
    fitting = {base: values for base, values in possible.items() if max(values) < limit}
    if not fitting:
        # The caller names the entry that is too large, in the base that comes closest.
        return min(possible, key=lambda base: max(possible[base]))
    if len({tuple(values) for values in fitting.values()}) == 1:
        return next(iter(fitting))
    for base, values in fitting.items():
        if is_permutation(values):
            return base
    if implied is not None and implied in fitting and 2 not in fitting:
        return implied
    doubtful = next(entry for entry in entries if len({entry.value(b) for b in fitting}) > 1)
    raise InputError(
        f"line {doubtful.line}: {doubtful.text!r} could be "
        f"{' or '.join(BASE_NAMES[base] for base in fitting)}, and the table does not decide it. "
        f"Add {' or '.join(f'--base {base}' for base in fitting)}."
    )
