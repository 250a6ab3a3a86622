"""The built-in S-boxes, and the inverses of the bijective ones."""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path

from sharesmith._base.errors import InputError, suggestion
from sharesmith._share_gen.sbox.table import SBox

_TABLES = Path(__file__).parents[1] / "data" / "catalogue.toml"
_INVERSE = "_inv"


def names() -> list[str]:
    """Return the name of every built-in S-box, sorted."""
    return sorted(_boxes())


def lookup(name: str) -> SBox:
    """Return a built-in S-box by its name, in either case."""
    boxes, key = _boxes(), name.lower()
    if key in boxes:
        return boxes[key]
    forward = key.removesuffix(_INVERSE)
    if forward in boxes and not forward.endswith(_INVERSE):
        raise InputError(f"{forward} is not bijective, so it has no inverse. Use {forward!r}.")
    raise InputError(
        f"There is no built-in S-box {name!r}.{suggestion(name, boxes)} "
        "'sharesmith list' shows them all."
    )


def built_in(sbox: SBox) -> SBox | None:
    """Return the first built-in S-box that has the same table, if there is one."""
    wanted = (tuple(sbox.table), sbox.bits_out)
    return next((box for box in _boxes().values() if (box.table, box.bits_out) == wanted), None)


@cache
def _boxes() -> dict[str, SBox]:
    boxes = {}
    for name, text in tomllib.loads(_TABLES.read_text(encoding="utf-8")).items():
        table = tuple(int(entry, 16) for entry in text.split())
        boxes[name] = SBox(name, table, max(table).bit_length())
        if boxes[name].is_permutation:
            inverse = tuple(sorted(range(len(table)), key=table.__getitem__))
            boxes[name + _INVERSE] = SBox(name + _INVERSE, inverse, boxes[name].bits_out)
    return boxes
