"""Which nets reach which, along the gates and registers as they are wired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from sharesmith._masked_rtl.netlist.gates import Netlist

Wire = TypeVar("Wire")


def connections(netlist: Netlist) -> Iterator[tuple[int, int, int]]:
    """Yield a net, a net that is computed from it, and the cycles between them."""
    yield from ((net, cell.output, 0) for cell in netlist.cells for net in cell.inputs)
    yield from ((flip_flop.d, flip_flop.q, 1) for flip_flop in netlist.flip_flops)


def readers_of(netlist: Netlist, through_registers: bool = True) -> dict[int, list[int]]:
    readers = defaultdict(list)
    for net, reader, delay in connections(netlist):
        if through_registers or not delay:
            readers[net].append(reader)
    return readers


def operands_of(netlist: Netlist, through_registers: bool = True) -> dict[int, tuple[int, ...]]:
    registers = {f.q: (f.d,) for f in netlist.flip_flops if through_registers}
    return {cell.output: cell.inputs for cell in netlist.cells} | registers


def reached(start: Iterable[Wire], neighbours: Mapping[Wire, Iterable[Wire]]) -> set[Wire]:
    pending = list(start)
    found = set(pending)
    while pending:
        for net in neighbours.get(pending.pop(), ()):
            if net not in found:
                found.add(net)
                pending.append(net)
    return found


def spread(netlist: Netlist, labels: list[int]) -> None:
    """Give each gate the labels of its operands. A net's labels are the bits of an integer."""
    for cell in netlist.cells:
        for net in cell.inputs:
            labels[cell.output] |= labels[net]


def spread_over_time(netlist: Netlist, labels: list[int]) -> int:
    """Spread labels through registers too, and return the cycles until none gets any further."""
    cycles = 0
    while True:
        spread(netlist, labels)
        grown = [(f.q, labels[f.d]) for f in netlist.flip_flops if labels[f.d] & ~labels[f.q]]
        if not grown:
            return cycles
        for net, more in grown:
            labels[net] |= more
        cycles += 1
