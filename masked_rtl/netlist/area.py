"""What a mapped netlist costs."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import HOLD, Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty, liberty_names, read_liberty

_NAND = (2, 0b0111)


@dataclass(frozen=True)
class NetlistCost:
    """`area` is in the library's unit; `depth` counts the cells on the longest path of a stage."""

    area: float
    cells: int
    flip_flops: int
    clock_gates: int
    depth: int


def measure_netlist(netlist: Netlist) -> NetlistCost:
    depths: dict[int, int] = {}
    cells = [cell for cell in netlist.cells if cell.kind != HOLD]
    for cell in cells:
        depths[cell.output] = 1 + max((depths.get(net, 0) for net in cell.inputs), default=-1)
    area = sum(part.area for part in cells) + sum(flop.area for flop in netlist.flip_flops)
    area += sum(gate.area for gate in netlist.clock_gates)
    depth = max(depths.values(), default=0)
    return NetlistCost(area, len(cells), len(netlist.flip_flops), len(netlist.clock_gates), depth)


def nand_area(liberty: Liberty) -> float:
    """Return one gate equivalent: the area of a library's smallest two-input NAND."""
    return read_liberty(liberty)[smallest_nand(liberty)].area


def smallest_nand(liberty: Liberty) -> str:
    areas = {
        kind: cell.area
        for kind, cell in read_liberty(liberty).items()
        if cell.area > 0 and [(len(f.variables), f.truth) for f in cell.outputs.values()] == [_NAND]
    }
    if not areas:
        raise InputError(
            f"{liberty_names(liberty)} has no two-input NAND with an area, which gate equivalents "
            "are counted in. Give a whole standard-cell library, with --liberty for each file."
        )
    return min(areas, key=areas.__getitem__)
