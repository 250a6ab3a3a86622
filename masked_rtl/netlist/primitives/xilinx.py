"""The logic of Xilinx's 7 series and UltraScale."""

from __future__ import annotations

from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell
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

_PAD = "CAPACITANCE CCIO_EN DRIVE IBUF_DELAY_VALUE IBUF_LOW_PWR IFD_DELAY_VALUE IOSTANDARD SLEW"
_LUT_PINS = [f"I{k}" for k in range(6)]
# The pin that forces each flip-flop, the value that it gives, and whether it acts at once.
_FLIP_FLOPS = {
    "FDRE": ("R", 0, False),
    "FDSE": ("S", 1, False),
    "FDCE": ("CLR", 0, True),
    "FDPE": ("PRE", 1, True),
}


def _flip_flop(kind: str, *, falling: bool) -> Primitive:
    force, value, at_once = _FLIP_FLOPS[kind]

    def behaviour(given: Parameters) -> LibraryCell:
        clock, loaded = "!" * falling + given.pin("C"), enabled("CE", given.pin("D"))
        initial = given.initial(value)
        return flip_flop(clock, loaded, initial, Force(given.pin(force), value, at_once))

    inverted = " ".join(f"IS_{pin}_INVERTED" for pin in ("C", "D", force))
    return Primitive(f"C CE D {force}", "Q", behaviour, f"INIT {inverted}")


def _two_luts(given: Parameters) -> LibraryCell:
    truth = given.truth("INIT", 64)
    return LibraryCell(outputs={"O6": table(_LUT_PINS, truth), "O5": table(_LUT_PINS[:5], truth)})


def _carry_chain(carries: list[str]) -> LibraryCell:
    sums = {f"O[{k}]": f"S[{k}]^({carry})" for k, carry in enumerate(carries)}
    onward = {f"CO[{k}]": choose(f"S[{k}]", carry, f"DI[{k}]") for k, carry in enumerate(carries)}
    return gates(sums | onward)


def _carry4(_: Parameters) -> LibraryCell:
    return _carry_chain(["CI|CYINIT", "CO[0]", "CO[1]", "CO[2]"])


def _carry8(given: Parameters) -> LibraryCell:
    carries = ["CI", *(f"CO[{k}]" for k in range(7))]
    if given.choice("CARRY_TYPE", "SINGLE_CY8", "DUAL_CY4") == "DUAL_CY4":
        carries[4] = "CI_TOP"
    return _carry_chain(carries)


def _clock_enable(given: Parameters) -> LibraryCell:
    return gates({"O": f"{given.pin('I')}&{given.pin('CE')}"})


XILINX = {
    **{f"LUT{count}": lut(" ".join(_LUT_PINS[:count]), "O") for count in range(1, 7)},
    "LUT6_2": Primitive(" ".join(_LUT_PINS), "O5 O6", _two_luts, "INIT"),
    **{kind: _flip_flop(kind, falling=False) for kind in _FLIP_FLOPS},
    **{f"{kind}_1": _flip_flop(kind, falling=True) for kind in _FLIP_FLOPS},
    **{f"MUXF{level}": gate("I0 I1 S", "O", choose("S", "I1", "I0")) for level in range(5, 10)},
    "MUXCY": gate("CI DI S", "O", choose("S", "CI", "DI")),
    "XORCY": gate("CI LI", "O", "CI^LI"),
    "CARRY4": Primitive("CI CYINIT DI:4 S:4", "CO:4 O:4", _carry4, pulled={"CI": 0, "CYINIT": 0}),
    "CARRY8": Primitive("CI CI_TOP DI:8 S:8", "CO:8 O:8", _carry8, "CARRY_TYPE"),
    **dict.fromkeys(("BUF", "BUFG", "BUFGP", "BUFH", "BUFIO"), gate("I", "O", "I")),
    **dict.fromkeys(("IBUF", "IBUFG", "OBUF"), gate("I", "O", "I", _PAD)),
    "BUFGCE": Primitive(
        "I CE", "O", _clock_enable, "CE_TYPE IS_CE_INVERTED IS_I_INVERTED SIM_DEVICE STARTUP_SYNC"
    ),
    "INV": gate("I", "O", "!I"),
    "GND": gate("", "G", "0"),
    "VCC": gate("", "P", "1"),
}
