"""Logic that only a `$display` or an assertion reads. It is not hardware, and it often unmasks."""

from __future__ import annotations

from collections import Counter
from typing import Any

from sharesmith._masked_rtl.netlist.libraries.yosys_cells import NOT_HARDWARE

DELETE_MESSAGES = "delete " + " ".join(f"t:{kind}" for kind in sorted(NOT_HARDWARE))
"""For a script that goes on to remove the logic that nothing reads."""


def drop_messages(module: dict[str, Any]) -> None:
    """Take them out of Yosys's flat module, with the gates of the expressions inside them.

    A gate stays if its wire has a name in the source, or if anything else reads it.
    """
    cells = module["cells"]
    dropped = [name for name, cell in cells.items() if cell["type"] in NOT_HARDWARE]
    if not any(cells[name]["connections"] for name in dropped):
        return
    wires = [wire for wire in module["netnames"].values() if not wire["hide_name"]]
    named = {bit for wire in (*wires, *module["ports"].values()) for bit in wire["bits"]}
    gates = {
        cell["connections"]["Y"][0]: name
        for name, cell in cells.items()
        if cell["type"].startswith("$_") and cell["connections"].get("Y")
    }
    pins = Counter(bit for cell in cells.values() for bit in _bits(cell))
    while dropped:
        for bit in _bits(cells.pop(dropped.pop())):
            pins[bit] -= 1
            # The one pin that is left is the gate's own output.
            if pins[bit] == 1 and bit in gates and bit not in named:
                dropped.append(gates.pop(bit))


def _bits(cell: dict[str, Any]) -> list[int]:
    return [bit for bits in cell["connections"].values() for bit in bits if isinstance(bit, int)]
