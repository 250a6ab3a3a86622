"""A routine as portable C."""

from __future__ import annotations

from collections import Counter

from sharesmith._masked_c.thumb.graph import ONES, Cell, Node, Routine

_FORMS = {
    "eor": "({0} ^ {1})",
    "and": "({0} & {1})",
    "orr": "({0} | {1})",
    "bic": "({0} & ~{1})",
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "below": "(uint32_t)({0} < {1})",
    "ror": "ROR({0}, {number})",
    "lsl": "({0} << {number})",
    "lsr": "({0} >> {number})",
    "rev": "REV({0})",
}
_MAX_INLINE = 36
_MAX_UNTRIMMED = 16


class Printer:
    """Collects the tables that the printed statements read."""

    def __init__(self) -> None:
        self._tables: dict[tuple[int, ...], str] = {}

    def statements(self, routine: Routine, prefix: str = "") -> list[str]:
        """`prefix` comes before the names `s` and `p`."""
        graph, stores = routine.graph, routine.graph.stores()
        needed = graph.needed()
        uses = Counter(stores.values())
        for node in map(graph.nodes.__getitem__, needed):
            # These forms repeat their operand, which should then be a name.
            uses.update(node.operands * (2 if node.op in ("ror", "rev", "lookup") else 1))

        def address(cell: Cell) -> str:
            return f"{prefix}{cell.area}[{routine.offset(cell)}]"

        texts: dict[int, str] = {}
        lines: list[str] = []
        for value in needed:
            node = graph.nodes[value]
            if node.cell:
                text, named = address(node.cell), node.cell in stores and len(stores) > 1
            else:
                text = self._expression(node, [texts[operand] for operand in node.operands])
                named = bool(node.operands) and (uses[value] > 1 or len(text) > _MAX_INLINE)
            texts[value] = f"t{len(lines)}" if named else text
            if named:
                lines.append(f"const uint32_t {texts[value]} = {_bare(text)};")
        return lines + [f"{address(cell)} = {_bare(texts[v])};" for cell, v in stores.items()]

    def tables(self) -> list[str]:
        lines = []
        for table, name in self._tables.items():
            rows = (table[start : start + 7] for start in range(0, len(table), 7))
            lines.append(f"static const uint32_t {name}[{len(table)}] = {{")
            lines += ["    " + " ".join(f"{entry:#010x}u," for entry in row) for row in rows]
            lines.append("};")
        return lines

    def _expression(self, node: Node, operands: list[str]) -> str:
        if node.op == "constant":
            return f"{node.number:#x}u"
        if node.op == "eor" and operands[1] == f"{ONES:#x}u":
            return f"(~{operands[0]})"
        if node.op != "lookup":
            return _FORMS[node.op].format(*operands, number=node.number)
        used = max(index + 1 for index, entry in enumerate(node.table) if entry)
        table = node.table if len(node.table) - used <= _MAX_UNTRIMMED else node.table[:used]
        name, index = self._tables.setdefault(table, f"table{len(self._tables)}"), operands[0]
        entry = f"{name}[{_bare(index)}]"
        return entry if table is node.table else f"({index} < {used} ? {entry} : 0u)"


def _bare(text: str) -> str:
    return text[1:-1] if text[0] == "(" and not text.startswith("(uint32_t)") else text
