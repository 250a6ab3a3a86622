"""What the results of all commands have in common."""

from __future__ import annotations

import html
import math
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import PurePath
from typing import Any

PASSED, FAILED, UNDECIDED = 0, 1, 2
_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Result(ABC):
    """A command's answer. Its fields are its JSON keys, except those that start with `_`."""

    @abstractmethod
    def __str__(self) -> str:
        """Return what the command line prints."""

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for a leak or a failed check, 2 for no decision."""
        return PASSED

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain values."""
        return _public_fields(self)

    def __bool__(self) -> bool:
        """Only a pass is true, so that `assert sharesmith.verify(...)` can fail."""
        return self.exit_code == PASSED

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def exit_code_of(passed: bool | None) -> int:
    """Map a verdict to its exit status; None is no decision."""
    return UNDECIDED if passed is None else PASSED if passed else FAILED


def wrapped(label: str, text: str, indent: int | None = None) -> str:
    """Fill a paragraph after its label. Later lines start under its text, or at `indent`."""
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * (len(label) if indent is None else indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _public_fields(record: Any) -> dict[str, Any]:
    names = [field.name for field in fields(record) if not field.name.startswith("_")]
    return {name: _plain(getattr(record, name)) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_json()
    if is_dataclass(value):
        return _public_fields(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, float) and math.isinf(value):
        return math.copysign(sys.float_info.max, value)
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return value
