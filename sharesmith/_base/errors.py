"""The errors that a user can act on. The command line prints them, and most exit with 2."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class SharesmithError(Exception):
    """Bad input, a missing tool or no decision. The message names the cause and the fix."""


class CheckFailed(SharesmithError):
    """A design failed a check on the way to something else. The command line exits with 1."""


class InputError(SharesmithError, ValueError):
    """A file or an argument that cannot be used."""


class ToolError(SharesmithError):
    """An outside program is missing, or failed."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for a mistyped name, or nothing."""
    matches = get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not one of the choices."""
    allowed = list(choices)
    if value not in allowed:
        names = [str(choice) for choice in allowed]
        hint = suggestion(value, names) if isinstance(value, str) else ""
        raise InputError(f"{what} must be one of {', '.join(names)}, not {value!r}.{hint}")


def require_integer(what: str, value: object, low: int, high: int) -> int:
    """Return a whole number from low to high, and refuse anything else."""
    whole = getattr(value, "__index__", None)
    if whole is None or isinstance(value, bool) or not low <= whole() <= high:
        raise InputError(f"{what} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(whole())
