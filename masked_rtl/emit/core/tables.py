"""Look-up tables on public values, written as the comparison or the shift that they are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from sharesmith._share_gen.cipher.language.bits import ONE, Bit, Node
from sharesmith._share_gen.cipher.language.expressions import operands_of

_SHAPES = {
    "mask": (lambda row: (1 << row) - 1, "~({{{width}{{1'b1}}}} << {index})", "<"),
    "one_hot": (lambda row: 1 << row, "{width}'h1 << {index}", "=="),
}


def comparison(low_bits: Sequence[str], rows: Sequence[bool]) -> str:
    """Say that an index is one of the marked rows. `low_bits[k]` is its bits from 0 to k."""
    index, width = low_bits[-1], len(low_bits)
    if width == 1:
        return index if rows[1] else f"~{index}"
    if rows.count(False) == 1:
        return f"{index} != {width}'d{rows.index(False)}"

    def every(step: int, low: int, high: int) -> str:
        if low == high:
            return f"{index} == {width}'d{low}"
        size = step.bit_length() - 1
        tests = [f"{low_bits[size - 1]} == {size}'d{low % step}"] * (step > 1)
        tests += [f"{index} >= {width}'d{low}"] * (low >= step)
        tests += [f"{index} < {width}'d{high + 1}"] * (high + step < len(rows))
        return " && ".join(tests)

    def one_of(marked: list[int]) -> str:
        step = marked[1] - marked[0] if marked[2:] else 0
        if step.bit_count() == 1 and marked == list(range(marked[0], marked[-1] + 1, step)):
            return every(step, marked[0], marked[-1])
        runs = (
            [row for _, row in run] for _, run in groupby(enumerate(marked), lambda p: p[1] - p[0])
        )
        tests = [every(1, run[0], run[-1]) for run in runs]
        return " || ".join(f"({test})" if "&&" in test and tests[1:] else test for test in tests)

    marked, others = ([row for row, flag in enumerate(rows) if flag == x] for x in (True, False))
    return min(one_of(marked), f"!({one_of(others)})", key=lambda text: text.count("'"))


def equality(bit: Bit) -> tuple[Node, int] | None:
    """If a bit is the tree of ANDs that `equals` builds on a whole source, return its arguments."""
    literals, pending = [], [(bit, 1)]
    while pending:
        wire, value = pending.pop()
        if wire.node.op == "and" and value:
            pending += ((read, 1) for read in operands_of(wire))
        elif wire.node.op == "xor" and operands_of(wire)[1] == ONE:
            pending.append((operands_of(wire)[0], 1 - value))
        else:
            literals.append((wire, value))
    node = literals[0][0].node
    if node.name and len(literals) == node.width and set(dict(literals)) == set(node.bits.wires):
        return node, sum(value << wire.place for wire, value in literals)
    return None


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
