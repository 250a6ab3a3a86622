"""Liberty's state tables, as far as they describe one latch: that of an integrated clock gate."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._masked_rtl.netlist.libraries.cell import Storage
from sharesmith._masked_rtl.netlist.libraries.formula import MAX_VARIABLES, Formula, reduced

_MATCHES = {"L": (0,), "H": (1,), "-": (0, 1)}
_NOT_A_LATCH = "its state table is not that of one plain latch"


def latch_of_table(names: Sequence[str], table: str) -> Storage:
    """Each row is `inputs : present state : next state`, and the first that matches counts."""
    if len(names) != 2 or len(names[0].split()) > MAX_VARIABLES or len(names[1].split()) != 1:
        raise ValueError(_NOT_A_LATCH)
    pins, state = tuple(names[0].split()), names[1].strip()
    rows = []
    for row in table.replace("\\", " ").split(","):
        fields = [field.split() for field in row.split(":")]
        if list(map(len, fields)) != [len(pins), 1, 1] or fields[1] != ["-"]:
            raise ValueError(_NOT_A_LATCH)
        rows.append((fields[0], fields[2][0]))
    results = []
    for values in range(1 << len(pins)):
        for inputs, new in rows:
            if not _MATCHES.keys() >= set(inputs):
                raise ValueError(_NOT_A_LATCH)
            if all(values >> k & 1 in _MATCHES[level] for k, level in enumerate(inputs)):
                results.append(new)
                break
    if len(results) < 1 << len(pins) or set(results) != {"L", "H", "N"}:
        raise ValueError(_NOT_A_LATCH)
    gate = reduced(Formula(pins, sum((new != "N") << k for k, new in enumerate(results))))
    if len(gate.variables) != 1:
        raise ValueError(_NOT_A_LATCH)
    data = Formula(pins, sum((new == "H") << k for k, new in enumerate(results)))
    data = data.with_constants({gate.variables[0]: gate.truth >> 1})
    return Storage(state, f"{state}.inverse", gate, data, is_latch=True)
