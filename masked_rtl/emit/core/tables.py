"""Look-up tables on public values, written as the comparison or the shift that they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from sharesmith._share_gen.cipher.language.bits import Node

_SHAPES = {
    "mask": (lambda row: (1 << row) - 1, "~({{{width}{{1'b1}}}} << {index})", "<"),
    "one_hot": (lambda row: 1 << row, "{width}'h1 << {index}", "=="),
}


def comparison(index: str, rows: Sequence[bool]) -> str:
    """Say that the index is one of the marked rows."""
    width, top = len(rows).bit_length() - 1, len(rows) - 1
    if width == 1:
        return index if rows[1] else f"~{index}"
    if rows.count(False) == 1:
        return f"{index} != {width}'d{rows.index(False)}"
    tests = []
    for is_marked, group in groupby(range(len(rows)), rows.__getitem__):
        low, *_, high = (span := list(group)) + span[-1:]
        bounds = [f"{index} >= {width}'d{low}"] * (low > 0)
        bounds += [f"{index} < {width}'d{high + 1}"] * (high < top)
        if is_marked:
            tests.append(f"{index} == {width}'d{low}" if low == high else " && ".join(bounds))
    return " || ".join(f"({test})" if "&&" in test and tests[1:] else test for test in tests)


def table_shape(node: Node, places: Sequence[int]) -> str | None:
    """Name the rule that gives these columns in the first rows, if all later rows are zero."""
    entries = _entries(node, places)
    while not entries[-1]:
        entries.pop()
    rows = range(len(entries))
    found = (name for name, (rule, *_) in _SHAPES.items() if entries == list(map(rule, rows)))
    return next(found, None)


def shape_comment(shape: str, index: str) -> str:
    return f"Bit k is set if k {_SHAPES[shape][2]} {index}"


def table_text(index: str, node: Node, places: Sequence[int]) -> str:
    """Return some columns of a table. Not as a `case`: synthesis would make that a memory."""
    entries, width, index_width = _entries(node, places), len(places), len(node.operands[0])
    used = max(row for row, entry in enumerate(entries) if entry) + 1
    if shape := table_shape(node, places):
        rule = _SHAPES[shape][1].format(width=width, index=index)
    elif entries[:used] == list(range(used)) and width <= index_width and index.isidentifier():
        rule = f"{index}[{width - 1}:0]"
    else:
        usual = max(sorted(set(entries)), key=entries.count)
        choices = (
            f"{index} == {index_width}'d{row} ? {width}'h{entry:0{-(-width // 4)}x} :\n"
            for row, entry in enumerate(entries)
            if entry != usual
        )
        return f"{''.join(choices)}{width}'h{usual:x}"
    if used == len(entries) or shape == "one_hot":
        return rule
    return f"{index} < {index_width}'d{used} ? {rule} : {width}'h0"


def _entries(node: Node, places: Sequence[int]) -> list[int]:
    return [sum((entry >> p & 1) << k for k, p in enumerate(places)) for entry in node.table]
