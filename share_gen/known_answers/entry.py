"""One entry of a known-answer file, whichever format it came from."""

from __future__ import annotations

from dataclasses import dataclass, field

from sharesmith._base.errors import InputError


@dataclass
class Entry:
    """`count` is the entry's own number, or else its place in the file, from 1.

    `label` is the file's word for that number. `title` is the text that heads its part of the file,
    and `section` its [ENCRYPT] or [DECRYPT]. An entry that is `forged` must be rejected.
    """

    count: int
    line: int | None
    title: str = ""
    section: str | None = None
    values: dict[str, bytes] = field(default_factory=dict)
    label: str = "Count"
    forged: bool = False


def hex_bytes(text: str, what: str) -> bytes:
    groups = (group.removeprefix("0x") for group in text.strip().strip("\"'").lower().split())
    try:
        return bytes.fromhex(" ".join(groups))
    except ValueError:
        raise InputError(
            f"{what} must be whole bytes in hex, two digits each, not {text.strip()[:40]!r}."
        ) from None
