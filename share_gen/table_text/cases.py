"""Reads a table that is written as a `case` statement of Verilog, VHDL or C."""

from __future__ import annotations

import re
from itertools import pairwise

from sharesmith._base.errors import InputError
from sharesmith._share_gen.table_text.entries import Entry
from sharesmith._share_gen.table_text.words import PAIR, Row, as_source_code, entries_of, line_at

_CHOICES = r"(?<![\w'?])(?P<choices>default|others|\d[\w'?]*(?:\s*[,|]\s*\d[\w'?]*){0,255}|[a-f]+)"
_ARM = re.compile(
    _CHOICES + r"\s*(?::|(?<=default))\s*(?:begin\s+)?"
    r"(?:(?P<target>[\w\[\]:.]{1,80})\s*[<:]?=|return\b)\s*(?P<value>[^;\n]*);?",
    re.IGNORECASE,
)
_SELECTED = re.compile(r"(?<![\w'])(?P<value>[\w']+)\s+when\s+" + _CHOICES + r"\s*[,;]", re.I)
_BETWEEN_ARMS = re.compile(r"(?:\s|;|end\b|when\b|case\b|break\b)*", re.IGNORECASE)
_BEFORE_ARMS = re.compile(r"(?:^|[){=]|\bis)\s*(?:when|case)?\s*\Z", re.IGNORECASE)
_AFTER_ARMS = re.compile(r"(?:\s|;|break\b|end\b(?!\s+case))*(?:end\s*case|\}|\Z)", re.IGNORECASE)
_SIZE = re.compile(r"(\d{1,2})'")
_REST = ("default", "others")
_FEWEST_ARMS = 3
_MOST_INPUTS = 256


def rows_of_case(text: str) -> list[Row]:
    """Return a row for each input, or none if the text has no such statement."""
    selected = list(_SELECTED.finditer(text))
    arms = selected or list(_ARM.finditer(text))
    if len(arms) < _FEWEST_ARMS:
        return []
    for arm, following in pairwise(arms):
        between = text[arm.end() : following.start()]
        if re.search(r"end\s*case|select|switch", between, re.IGNORECASE):
            raise InputError(
                f"it holds more than one case statement: another starts at line "
                f"{line_at(text, following.start())}. Keep only the S-box."
            )
        if not _BETWEEN_ARMS.fullmatch(between):
            raise _unread(text, following.start() - len(between.lstrip()))
    rows, rest = [], None
    for arm in arms:
        if arm.groupdict().get("target") != arms[0].groupdict().get("target"):
            raise _unread(text, arm.start())
        line = line_at(text, arm.start())
        if arm["choices"].lower() in _REST:
            rest = (arm["value"].strip(), line)
            continue
        for choice in re.split(r"\s*[,|]\s*", arm["choices"]):
            rows.append(Row(entries_of([(choice, line), (arm["value"].strip(), line)]), PAIR))
    rows = as_source_code(rows, is_c="switch" in text)
    missing = _missing([row.entries[0] for row in rows], has_default=rest is not None)
    if missing and rest:
        # Anything that was not read as an arm would get the default by mistake.
        if not _BEFORE_ARMS.search(text[: arms[0].start()][-200:]):
            raise _unread(text, len(text[: arms[0].start()].rstrip()))
        if not selected and not _AFTER_ARMS.match(text, arms[-1].end()):
            raise _unread(text, len(text) - len(text[arms[-1].end() :].lstrip()))
        filled = [Row(entries_of([(f"{x:#x}", rest[1]), rest]), PAIR) for x in missing]
        rows += as_source_code(filled, is_c="switch" in text)
    return rows


def _missing(choices: list[Entry], has_default: bool) -> list[int]:
    """List the inputs that no arm names. The size of the literals gives the input's width."""
    given = {choice.value(16) for choice in choices}
    sizes = {int(size[1]) for choice in choices if (size := _SIZE.match(choice.text))}
    is_whole = given == set(range(len(given))) and len(given) & (len(given) - 1) == 0
    if len(sizes) != 1 or 1 << max(sizes) > _MOST_INPUTS:
        if has_default and not is_whole:
            raise InputError(
                "its default stands for some inputs, but the choices do not show the input's "
                "width. Write an arm for every input."
            )
        return []
    missing = [x for x in range(1 << max(sizes)) if x not in given]
    if missing and (is_whole or not has_default):
        raise InputError(
            f"its choices have {max(sizes)} bits, but there is no arm for {missing[0]:#x}. "
            "Write an arm for every input, or correct the size of the choices."
        )
    return missing


def _unread(text: str, position: int) -> InputError:
    return InputError(
        f"line {line_at(text, position)}: this part of the case statement does not just give one "
        "output a number. Write each arm as in 4'h0: y = 4'hc;"
    )
