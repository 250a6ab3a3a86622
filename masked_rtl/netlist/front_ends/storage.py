"""The flip-flops and latches of slang and GHDL, in the form that Yosys's own reader gives them."""

from __future__ import annotations

from collections import Counter
from typing import Any

from sharesmith._masked_rtl.netlist.graph import reached
from sharesmith._masked_rtl.netlist.libraries.yosys_cells import MUX


def loads_to_resets(module: dict[str, Any]) -> None:
    """Make each flip-flop of Yosys's flat module that loads a constant one that resets to it."""
    for cell in module["cells"].values():
        pins = cell["connections"]
        if cell["type"].startswith("$_ALDFF_") and pins["AD"] in (["0"], ["1"]):
            polarities = cell["type"].removeprefix("$_ALDFF_").removesuffix("_")
            cell["type"] = f"$_DFF_{polarities}{pins.pop('AD')[0]}_"
            pins["R"] = pins.pop("L")


def plain_latches(module: dict[str, Any]) -> None:
    """slang leaves unread multiplexers beside each latch, and opens it with `s ? 1 : 0`.

    In a clock gate, both would seem to read the clock as data.
    """
    cells = module["cells"]
    latches = [cell["connections"] for cell in cells.values() if "$_DLATCH_" in cell["type"]]
    if not latches:
        return
    muxes = {c["connections"]["Y"][0]: name for name, c in cells.items() if c["type"] == MUX}
    pins = {net: cells[name]["connections"] for net, name in muxes.items()}
    readers: dict[int | str, list[int | str]] = {}
    for net, mux in pins.items():
        for value in mux["A"] + mux["B"]:
            readers.setdefault(value, []).append(net)
    spare = reached([latch["Q"][0] for latch in latches], readers) & muxes.keys()
    for latch in latches:
        (net,) = latch["E"]
        if net in pins and pins[net]["A"] + pins[net]["B"] == ["0", "1"]:
            latch["E"] = pins[net]["S"]
            spare.add(net)
    ends = [wire["bits"] for wire in module["netnames"].values() if not wire["hide_name"]]
    ends += (bits for cell in cells.values() for bits in cell["connections"].values())
    count = Counter(bit for bits in ends for bit in bits)
    while unread := {net for net in spare if count[net] == 1}:
        spare -= unread
        for net in unread:
            count.subtract(
                bit for bits in cells.pop(muxes[net])["connections"].values() for bit in bits
            )
