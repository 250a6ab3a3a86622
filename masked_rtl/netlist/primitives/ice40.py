"""The logic of Lattice's iCE40. Every flip-flop starts at 0."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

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
)

# Bits 5 to 2 of a pad's PIN_TYPE, and then bits 1 and 0.
_NO_OUTPUT, _PLAIN_OUTPUT, _REGISTERED_OUTPUT = 0b0000, 0b0110, 0b0101
_REGISTERED_INPUT, _PLAIN_INPUT = 0b00, 0b01


def _flip_flop(edge: str, enable: str, reset: str) -> Primitive:
    """In a name, `N` is the falling edge, `SR` and `SS` are synchronous, and `R` and `S` not."""
    clock, force, value = "!C" if edge else "C", reset[-1:], int(reset.endswith("S"))

    def behaviour(_: Parameters) -> LibraryCell:
        # A synchronous reset waits for the enable.
        data = choose(force, str(value), "D") if len(reset) == 2 else "D"
        loaded = enabled("E", data) if enable else data
        return flip_flop(clock, loaded, 0, Force(force, value, True) if len(reset) == 1 else None)

    return Primitive(f"C D {enable} {force}", "Q", behaviour, pulled={"E": 1})


def _pad(given: Parameters) -> LibraryCell:
    output, input_ = divmod(given.number("PIN_TYPE", 6), 4)
    edge = "!" * given.number("NEG_TRIGGER", 1)
    if output == _PLAIN_OUTPUT:
        return gates({"PACKAGE_PIN": "D_OUT_0"})
    if output == _REGISTERED_OUTPUT:
        loaded = enabled("CLOCK_ENABLE", "D_OUT_0")
        return flip_flop(f"{edge}OUTPUT_CLK", loaded, None, output="PACKAGE_PIN")
    if (output, input_) == (_NO_OUTPUT, _PLAIN_INPUT):
        return gates({"D_IN_0": "PACKAGE_PIN"})
    if (output, input_) == (_NO_OUTPUT, _REGISTERED_INPUT):
        loaded = enabled("CLOCK_ENABLE", "PACKAGE_PIN")
        return flip_flop(f"{edge}INPUT_CLK", loaded, None, output="D_IN_0")
    raise ValueError("its PIN_TYPE is not a plain or a registered input or output")


_OPTIONS = product(("", "N"), ("", "E"), ("", "SR", "SS", "R", "S"))
ICE40 = {
    "SB_LUT4": replace(lut("I0 I1 I2 I3", "O", "LUT_INIT"), pulled={f"I{k}": 0 for k in range(4)}),
    "SB_CARRY": gate("I0 I1 CI", "CO", "I0&I1|(I0|I1)&CI"),
    **{"SB_DFF" + "".join(options): _flip_flop(*options) for options in _OPTIONS},
    "SB_GB": gate(
        "USER_SIGNAL_TO_GLOBAL_BUFFER", "GLOBAL_BUFFER_OUTPUT", "USER_SIGNAL_TO_GLOBAL_BUFFER"
    ),
    "SB_IO": Primitive(
        "PACKAGE_PIN LATCH_INPUT_VALUE CLOCK_ENABLE INPUT_CLK OUTPUT_CLK OUTPUT_ENABLE D_OUT_0 "
        "D_OUT_1",
        "PACKAGE_PIN D_IN_0 D_IN_1",
        _pad,
        "PIN_TYPE PULLUP NEG_TRIGGER IO_STANDARD",
        pulled={"CLOCK_ENABLE": 1},
    ),
    "GND": gate("", "Y", "0"),
    "VCC": gate("", "Y", "1"),
}
