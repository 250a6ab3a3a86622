"""Numbers on a command line."""

from __future__ import annotations

_SHOWN_DIGITS = 16


def whole_number(text: str) -> int | None:
    """Read a whole number as people type it: 100000, 100,000, 1e5, 100k, 1M or 0x1f."""
    plain = text.strip().lower().replace(",", "")
    try:
        if plain.startswith(("0x", "0b")):
            return int(plain, 0)
        value = float(plain.replace("k", "e3").replace("m", "e6"))
    except ValueError:
        return None
    return int(value) if value.is_integer() else None


def short_hex(fixed: int | str) -> str:
    """Name a fixed input in a line of text."""
    if isinstance(fixed, int):
        return f"{fixed:#x}"
    return fixed if len(fixed) <= _SHOWN_DIGITS else f"{fixed[:_SHOWN_DIGITS]}..."
