"""The logic of Lattice's ECP5, under the names of Yosys and of Diamond."""

from __future__ import annotations

from itertools import product

from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell
from sharesmith._masked_rtl.netlist.libraries.formula import parse_formula
from sharesmith._masked_rtl.netlist.primitives.model import (
    Force,
    Parameters,
    Primitive,
    choose,
    enabled,
    flip_flop,
    gate,
    gates,
    lut,
    table,
)

# The end of a Diamond flip-flop's name: the pin that forces it, its value, and whether at once.
_DIAMOND = {
    "AX": Force("", 0, False),
    "AY": Force("", 1, False),
    "BX": Force("PD", 1, True),
    "DX": Force("CD", 0, True),
    "IX": Force("CD", 0, False),
    "JX": Force("PD", 1, False),
}


def _trellis_flip_flop(given: Parameters) -> LibraryCell:
    given.choice("LSRMODE", "LSR")
    clock = "CLK" if given.choice("CLKMUX", "CLK", "INV") == "CLK" else "!CLK"
    force = "LSR" if given.choice("LSRMUX", "LSR", "INV") == "LSR" else "!LSR"
    enable = given.choice("CEMUX", "1", "0", "CE", "INV").replace("INV", "!CE")
    value = int(given.choice("REGSET", "RESET", "SET") == "SET")
    at_once = given.choice("SRMODE", "LSR_OVER_CE", "ASYNC") == "ASYNC"
    return flip_flop(clock, enabled(enable, "DI"), value, Force(force, value, at_once))


def _diamond_flip_flop(enable: str, ending: str) -> Primitive:
    force, loaded = _DIAMOND[ending], enabled(enable, "D") if enable else "D"

    def behaviour(_: Parameters) -> LibraryCell:
        return flip_flop("CK", loaded, force.value, force if force.term else None)

    return Primitive(f"CK D {enable} {force.term}", "Q", behaviour, "GSR")


def _two_adder_bits(given: Parameters) -> LibraryCell:
    """Each half has a LUT that says whether to pass the carry on, and a smaller one for its own."""
    wires = {}
    for half, (carry, onward) in enumerate((("CIN", "MIDDLE"), ("MIDDLE", "COUT"))):
        pins, truth = [f"{pin}{half}" for pin in "ABCD"], given.truth(f"INIT{half}", 16)
        passes, own, added = f"PASSES{half}", "0", "0"
        wires[passes] = table(pins, truth)
        if given.choice(f"INJECT1_{half}", "YES", "NO") == "NO":
            own, added = f"OWN{half}", carry
            wires[own] = table(pins[:2], truth)
        wires[f"S{half}"] = parse_formula(f"{passes}^{added}")
        wires[onward] = parse_formula(choose(passes, carry, own))
    return LibraryCell(outputs=wires)


def _pad(given: Parameters) -> LibraryCell:
    return gates({"O": "B"} if given.choice("DIR", "INPUT", "OUTPUT") == "INPUT" else {"B": "I"})


ECP5 = {
    "LUT4": lut("A B C D", "Z"),
    "LUT2": lut("A B", "Z"),
    "PFUMX": gate("ALUT BLUT C0", "Z", choose("C0", "ALUT", "BLUT")),
    "L6MUX21": gate("D0 D1 SD", "Z", choose("SD", "D1", "D0")),
    "CCU2C": Primitive(
        "CIN A0 B0 C0 D0 A1 B1 C1 D1",
        "S0 S1 COUT",
        _two_adder_bits,
        "INIT0 INIT1 INJECT1_0 INJECT1_1",
    ),
    "TRELLIS_FF": Primitive(
        "CLK LSR CE DI M", "Q", _trellis_flip_flop, "GSR CEMUX CLKMUX LSRMUX SRMODE REGSET LSRMODE"
    ),
    **{
        f"FD1{'P' if enable else 'S'}3{ending}": _diamond_flip_flop(enable, ending)
        for enable, ending in product(("", "SP"), _DIAMOND)
    },
    "TRELLIS_IO": Primitive("B I", "B O", _pad, "DIR"),
    **dict.fromkeys(("IB", "IBPU", "IBPD", "OB"), gate("I", "O", "I")),
    "DCCA": Primitive("CLKI CE", "CLKO", lambda _: gates({"CLKO": "CLKI&CE"}), pulled={"CE": 1}),
    "INV": gate("A", "Z", "!A"),
    "VHI": gate("", "Z", "1"),
    "VLO": gate("", "Z", "0"),
}
