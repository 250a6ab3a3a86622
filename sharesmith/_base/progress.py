"""How a stage tells its caller how far it is. Stages never draw anything themselves."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with a label, the work done, and the total if it is known. A new label is a new step."""


def silent(label: str, done: int, total: int | None) -> None:
    """Ignore progress."""
