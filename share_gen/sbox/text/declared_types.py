"""The largest entry that a declared type holds. A compiler would change a larger one in silence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from sharesmith._base.errors import InputError
from sharesmith._share_gen.sbox.text.entries import Entry

# In Verilog, a type with no range before the name is one bit.
_ONE_BIT = r"\b(?:_?bool|boolean|std_u?logic)\b|\b(?:bit|logic|reg|wire)\s+(?=[a-z_]\w*\s*\[)"
_SIGNED = r"\b(?:int(?:_least|_fast)?(\d)_t|i(\d)(?=\s*;)|(?:ap|sc)_int\s*<\s*(\d)\s*>)"
_UNSIGNED = r"\b(?:uint(\d)_t|u(\d)(?=\s*;)|(?:ap_uint|sc_uint|bitset)\s*<\s*(\d)\s*>)"
_RANGE = r"\[\s*(\d)\s*:\s*(\d)\s*\](?=\s*\w)|(?:vector|signed)\s*\(\s*(\d)\s+\w*to\s+(\d)\s*\)"


def require_fit(declaration: str, entries: Sequence[Entry]) -> None:
    for name, largest in _limits(declaration):
        for entry in entries:
            if (entry.value(10) or entry.value(16) or 0) > largest:
                raise InputError(
                    f"line {entry.line}: an entry is wider than the declared {name.strip()}, "
                    f"which holds at most {largest}: {entry.text}. Correct one."
                )


def result_types(head: str, target: str) -> str:
    """Return the declarations that a case statement's result passes through: not its input's."""
    returned = re.findall(r"([\w\s]+)\([\w\s]+\s\w+\s*\)\s*\{", head)
    local = re.findall(rf"[{{;]([\w\s]+\s{target})\s*;", head)
    port = re.findall(rf"(?i)\b{target}\s*:\s*out\b[^;]*", head)
    return " ; ".join([*returned, *local, *port])


def _limits(declaration: str) -> Iterator[tuple[str, int]]:
    def matches(pattern: str) -> Iterator[tuple[str, list[int]]]:
        for match in re.finditer(pattern, declaration, re.IGNORECASE):
            yield match[0], [int(number) for number in match.groups() if number]

    yield from ((name, 1) for name, _ in matches(_ONE_BIT))
    yield from ((name, 127) for name, _ in matches(r"\bsigned\s+char\b"))
    yield from ((name, (1 << bits) // 2 - 1) for name, (bits,) in matches(_SIGNED))
    yield from ((name, (1 << bits) - 1) for name, (bits,) in matches(_UNSIGNED))
    yield from ((name, (2 << abs(a - b)) - 1) for name, (a, b) in matches(_RANGE))
    yield from ((name, top) for name, (top,) in matches(r"\brange\s+0\s+to\s+(\d{1,3})\b(?!\s*\))"))
