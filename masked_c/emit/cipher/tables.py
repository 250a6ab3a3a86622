"""The lookup tables of public constants, named after the line that first reads them."""

from __future__ import annotations

from collections import Counter

from sharesmith._share_gen.cipher.naming import Namespace, in_function, source_reference
from sharesmith._share_gen.cipher.program import Origin

Table = tuple[int, ...]
_MAX_UNTRIMMED = 16


class Tables:
    """`definitions` has the C of each table that some code reads."""

    def __init__(self, names: Namespace) -> None:
        self._namespace, self._parts = names, Counter[str]()
        self._sources: dict[Table, tuple[str, Origin | None]] = {}
        self._names: dict[Table, str] = {}
        self.definitions: list[str] = []

    def note(self, table: Table, index: str, origin: Origin | None) -> None:
        """Keep the name of a table's index, and the line that it comes from."""
        self._sources.setdefault(table, (index, origin))

    def entry(self, table: Table, index: str) -> str:
        """Return the C that reads an entry. A long run of zeros at the end is not stored."""
        used = max(number + 1 for number, entry in enumerate(table) if entry)
        length = len(table) if len(table) - used <= _MAX_UNTRIMMED else used
        if table not in self._names:
            self._names[table] = self._define(table[:length], *self._sources[table])
        entry = f"{self._names[table]}[{index}]"
        index = f"({index})" if " " in index else index
        return entry if length == len(table) else f"({index} < {used} ? {entry} : 0u)"

    def _define(self, entries: Table, index: str, origin: Origin | None) -> str:
        """A value takes one table, a part, for each word that it reaches."""
        name = in_function(f"table_by_{index}", origin) + (f"_line{origin.line}" if origin else "")
        self._parts[name] += 1
        name = self._namespace.claim(f"{name}_part{self._parts[name]}")
        lines = [f"/* {source_reference(origin)} */"] if origin else []
        lines.append(f"static const uint32_t {name}[{len(entries)}] = {{")
        rows = (entries[start : start + 7] for start in range(0, len(entries), 7))
        lines += ["    " + " ".join(f"{entry:#010x}u," for entry in row) for row in rows]
        self.definitions.append("\n".join([*lines, "};"]))
        return name
