"""Finding a primitive by its name and its pins, since families share names such as LUT4."""

from __future__ import annotations

from collections.abc import Collection, Container

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.primitives.ecp5 import ECP5
from sharesmith._masked_rtl.netlist.primitives.ice40 import ICE40
from sharesmith._masked_rtl.netlist.primitives.model import Primitive
from sharesmith._masked_rtl.netlist.primitives.xilinx import XILINX

_FAMILIES = (XILINX, ICE40, ECP5)
PRIMITIVES = {
    kind: [family[kind] for family in _FAMILIES if kind in family]
    for owner in _FAMILIES
    for kind in owner
}


def find_primitive(kind: str, pins: Collection[str]) -> Primitive | None:
    """Return the primitive of that name that has the most of these pins."""
    named = PRIMITIVES.get(kind, [])
    return max(named, key=lambda primitive: len(primitive.ports.keys() & pins), default=None)


def primitives_in(netlist: Netlist, library: Container[str]) -> list[str]:
    kinds = {cell.kind for cell in netlist.cells} | {flop.kind for flop in netlist.flip_flops}
    return sorted(kind for kind in kinds if kind in PRIMITIVES and kind not in library)
