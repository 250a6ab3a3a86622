"""Choosing one of an oscilloscope's channels: the others hold a trigger or another probe."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.source import listed

_CHANNEL = re.compile(r"(?:ch|chan|channel|c(?=\d))[ _]?(\d{1,2}|[a-h])\s*(?:v|[(\[].*|in \w+)?")


def is_channel(name: str) -> bool:
    return bool(_CHANNEL.fullmatch(name.strip().lower()))


def channel_key(name: str) -> str:
    """Return what `Channel 1`, `CH 1 (V)` and `1` have in common."""
    lower = name.strip().lower()
    return found[1] if (found := _CHANNEL.fullmatch(lower)) else lower


def choose_channel(
    path: Path, names: Sequence[str], wanted: str | None, advice: str = ""
) -> tuple[str, list[str]]:
    """Return the channel to read, and a warning that names the others."""
    matches = [name for name in names if wanted is None or channel_key(name) == channel_key(wanted)]
    if len(matches) != 1:
        fault = "has several channels" if matches else f"has no channel {wanted!r}"
        raise InputError(f"{path} {fault}. Name one of {listed(names)} with --dataset.{advice}")
    others = [name for name in names if name != matches[0]]
    # With no path in it, a folder's files give this warning once.
    warning = f"Only the channel {matches[0]} is read, not {listed(others)}."
    return matches[0], [warning] * bool(others)
