"""What a mapped netlist costs."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._masked_rtl.netlist import Netlist


@dataclass(frozen=True)
class NetlistCost:
    """`area` is in the library's unit; `depth` counts the cells on the longest path of a stage."""

    area: float
    cells: int
    flip_flops: int
    depth: int


def measure_netlist(netlist: Netlist) -> NetlistCost:
    depths: dict[int, int] = {}
    for cell in netlist.cells:
        depths[cell.output] = 1 + max((depths.get(net, 0) for net in cell.inputs), default=-1)
    area = sum(cell.area for cell in netlist.cells) + sum(flop.area for flop in netlist.flip_flops)
    depth = max(depths.values(), default=0)
    return NetlistCost(area, len(netlist.cells), len(netlist.flip_flops), depth)
