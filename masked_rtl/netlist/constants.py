"""The nets that never change: those of tie cells, and of gates that read only such nets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell


def constant_nets(cells: Collection[Cell]) -> dict[int, int]:
    """Map each to `ZERO` or `ONE`. A gate that reads any signal may glitch, and is not one."""
    values = {ZERO: ZERO, ONE: ONE}
    pending = [cell for cell in cells if all(net in values for net in cell.inputs)]
    readers = defaultdict(list)
    for cell in cells if pending else ():
        for net in cell.inputs:
            readers[net].append(cell)
    while pending:
        cell = pending.pop()
        if cell.output not in values and all(net in values for net in cell.inputs):
            row = sum(values[net] << k for k, net in enumerate(cell.inputs))
            values[cell.output] = cell.truth >> row & 1
            pending += readers[cell.output]
    return values
