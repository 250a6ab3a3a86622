"""Yosys's own one-bit cells, described as a Liberty file would describe them."""

from __future__ import annotations

import re
from functools import cache

from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell, Storage
from sharesmith._masked_rtl.netlist.libraries.formula import parse_formula

MUX = "$_MUX_"
NOT_HARDWARE = frozenset(
    ("$scopeinfo", "$print", "$check", "$assert", "$assume", "$cover", "$specify2", "$specify3")
)
_GATES = {
    "$_BUF_": "A",
    "$_NOT_": "!A",
    "$_AND_": "A&B",
    "$_NAND_": "!(A&B)",
    "$_OR_": "A|B",
    "$_NOR_": "!(A|B)",
    "$_XOR_": "A^B",
    "$_XNOR_": "!(A^B)",
    "$_ANDNOT_": "A&!B",
    "$_ORNOT_": "A|!B",
    MUX: "A&!S|B&S",
    "$_NMUX_": "!(A&!S|B&S)",
    "$_AOI3_": "!(A&B|C)",
    "$_OAI3_": "!((A|B)&C)",
    "$_AOI4_": "!(A&B|C&D)",
    "$_OAI4_": "!((A|B)&(C|D))",
}
# After `dffunmap`, enables and synchronous resets are multiplexers, and these forms remain.
_FLIP_FLOP = re.compile(
    r"\$_D(FF|LATCH)(_(?P<C>[NP])((?P<R>[NP])(?P<value>[01]))?|SR_(?P<both>[NP]{3}))_"
)


@cache
def yosys_cell(kind: str) -> LibraryCell | None:
    """Describe a gate, flip-flop or latch of Yosys, or return None for any other kind."""
    if kind in _GATES:
        formula = parse_formula(_GATES[kind])
        pins = dict.fromkeys(formula.variables, "input") | {"Y": "output"}
        return LibraryCell(pins, {"Y": formula})
    match = _FLIP_FLOP.fullmatch(kind)
    if match is None:
        return None
    is_latch = "LATCH" in kind
    clock = "E" if is_latch else "C"
    signs = zip(f"{clock}SR", match["both"] or (match["C"], None, match["R"]), strict=True)
    active = {pin: parse_formula("!" * (sign == "N") + pin) for pin, sign in signs if sign}
    clear, preset = active.get("R"), active.get("S")
    if match["value"] == "1":
        clear, preset = None, clear
    data = parse_formula("D")
    storage = Storage("IQ", "IQN", active[clock], data, clear, preset, is_latch=is_latch)
    pins = dict.fromkeys([*active, "D"], "input") | {"Q": "output"}
    return LibraryCell(pins, {"Q": parse_formula("IQ")}, storage)
