"""A TOML or JSON file whose every value can name its line."""

from __future__ import annotations

import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, suggestion
from sharesmith._base.files import read_text

MAX_BYTES = 1 << 20
_Keys = tuple[str | int, ...]
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_STATEMENT = re.compile(r"""^[ \t]*(?:\[[A-Za-z]|(?:[\w.-]|"[^"\n]*"|'[^'\n]*')+[ \t]*=)""", re.M)


class Document:
    """Its first sign tells the format, since no TOML file begins with a brace or a slash."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path, MAX_BYTES)
        self.is_json = self._text.lstrip().startswith(("{", "/"))
        try:
            if self.is_json:
                # PROLEAD allows comments.
                self._text = _COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n"), self._text)
                value = json.loads(self._text)
                self._json_lines = self._lines_of_json()
            else:
                value = tomllib.loads(self._text)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: this is not JSON: {error.msg}.") from None
        except tomllib.TOMLDecodeError as error:
            raise self._syntax_error(str(error)) from None
        except InputError:
            raise
        except (RecursionError, ValueError):
            raise InputError(f"{path} nests too deeply, or has too long a number.") from None
        self.root = Entry(value, (), self)

    def _syntax_error(self, message: str) -> InputError:
        cause, _, place = message.partition(" (at ")
        lines = self._text.rstrip().split("\n")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
        if cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
            fix = "This is given twice: keep one of the two."
        else:
            fix = 'Put words and slices in quotes, as in "a[3:0]" = "x.0".'
        shown = "".join(lines[line - 1 : line]).strip()[:80]
        return InputError(f"{self.path}:{line}: this is not TOML: {cause}, in {shown!r}. {fix}")

    def _lines_of_json(self) -> dict[_Keys, int]:
        """Find where each value starts, and refuse a key that comes twice."""
        lines: dict[_Keys, int] = {}
        keys: list[str | int] = []
        line = 1
        for found in re.finditer(rf"({_STRING})(?=\s*:)|{_STRING}|[^\s:]|\n", self._text):
            token = found[0]
            if token == "\n":
                line += 1
            elif found[1]:
                keys[-1] = json.loads(token)
                if tuple(keys) in lines:
                    raise InputError(f"{self.path}:{line}: {token} is given twice. Keep one.")
                lines[tuple(keys)] = line
            elif token in "]}":
                keys.pop()
            elif token != ",":
                lines.setdefault(tuple(keys), line)
                if token in "[{":
                    keys.append(0 if token == "[" else "")
            elif isinstance(keys[-1], int):
                keys[-1] += 1
        return lines

    def line(self, entry: Entry) -> int:
        if self.is_json:
            return self._json_lines.get(entry.keys, 1)
        # tomllib keeps no places, so find the statement after which the value is there.
        starts = [*(found.start() for found in _STATEMENT.finditer(self._text)), len(self._text)]

        def is_there(statement: int) -> bool:
            for end in starts[statement + 1 :]:
                with suppress(tomllib.TOMLDecodeError):
                    value = tomllib.loads(self._text[:end])
                    try:
                        for key in entry.keys:
                            value = value[key]  # type: ignore[index]
                    except LookupError:
                        return False
                    break
            return True

        statement = bisect_left(range(len(starts) - 1), True, key=is_there)
        start, end = starts[statement], starts[min(statement + 1, len(starts) - 1)]
        start = max(start, self._text.find(f'"{entry.value}"', start, end))
        return self._text.count("\n", 0, start) + 1


@dataclass(frozen=True, eq=False)
class Entry:
    """One value of a document. Each way of reading it refuses a value of another kind."""

    value: Any
    keys: _Keys
    document: Document

    @property
    def name(self) -> str:
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "the file")

    @property
    def line(self) -> int:
        return self.document.line(self)

    def error(self, message: str) -> InputError:
        line = f":{self.line}" if self.keys else ""
        return InputError(f"{self.document.path}{line}: {message}")

    def mismatch(self, wanted: str) -> InputError:
        shown = json.dumps(self.value, default=str, ensure_ascii=False)
        return self.error(f"{self.name} must be {wanted}, not {shown[:60]}.")

    def table(self, known: Collection[str] | None = None) -> dict[str, Entry]:
        if not isinstance(self.value, dict):
            raise self.mismatch("a table of keys and values")
        entries = {k: Entry(v, (*self.keys, k), self.document) for k, v in self.value.items()}
        for key, entry in entries.items():
            if known is not None and key not in known:
                hint = suggestion(key, known) or f" It takes: {', '.join(known)}."
                raise entry.error(f"{self.name} has no key {key!r}.{hint}")
        return entries

    def needed(self, key: str) -> Entry:
        if key not in self.table():
            raise self.error(f"{self.name} lacks the key {key!r}. Add it.")
        return self.get(key, None)

    def get(self, key: str, default: object) -> Entry:
        """Return a key's entry, or one for the default that has the place of its table."""
        return self.table().get(key) or Entry(default, self.keys, self.document)

    def items(self) -> list[Entry]:
        if not isinstance(self.value, list):
            raise self.mismatch("a list")
        return [Entry(v, (*self.keys, k), self.document) for k, v in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.mismatch("text in quotes")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.mismatch("true or false")
        return self.value

    def integer(self, low: int, high: int) -> int:
        if type(self.value) not in (int, float) or not low <= self.value <= high or self.value % 1:
            raise self.mismatch(f"a whole number from {low:,} to {high:,}")
        return int(self.value)
