"""From the sources to LUTs and flip-flops, through Yosys."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, ToolError
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.boards import FpgaBoard
from sharesmith._masked_rtl.fpga.sources import Sources
from sharesmith._masked_rtl.netlist.builder import Draft
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.netlist.messages import DELETE_MESSAGES

NETLIST_FILE = "mapped.json"
_LUT = re.compile(r"SB_LUT4|LUT[1-6]|INV")
_FLIP_FLOP = re.compile(r"SB_DFFE?(S[RS])?|FD[RS]E")
_NEXT_STATE = "next state"

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Mapped:
    """The whole chip, with its clocks taken as one. `is_system_verilog` is how the design reads."""

    netlist: Netlist
    is_system_verilog: bool

    @property
    def luts(self) -> int:
        return sum(cell.kind != _NEXT_STATE for cell in self.netlist.cells)


def map_to_luts(sources: Sources, board: FpgaBoard, folder: Path) -> Mapped:
    """Write `NETLIST_FILE` in a folder that holds the sources, and read that very file."""
    script = (
        f"{' '.join(sources.design_files)}; read_verilog sbox.v harness.v {board.verilog}; "
        f"hierarchy -top {board.top}; {DELETE_MESSAGES}; {board.synthesis} -top {board.top}; "
        # Only now, and with no pass after it that could merge LUTs, do the modules go.
        "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; flatten; "
        # A recent Yosys leaves a `$scopeinfo` for each, which an older nextpnr tries to place.
        f"{DELETE_MESSAGES}; hierarchy -top {board.top} -purge_lib; write_json {NETLIST_FILE}"
    )
    for dialect in ("-sv", ""):
        arguments = ["-q", "-p", f"read_verilog {dialect} {script}"]
        done = run_tool("yosys", arguments, cwd=folder, check=False)
        if "syntax error" not in done.stderr:
            break
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise ToolError(f"Yosys could not map the design to the {board.chip}: {cause}")
    module = json.loads((folder / NETLIST_FILE).read_bytes())["modules"][board.top]
    return Mapped(read_mapped(module, board), bool(dialect))


def read_mapped(module: Json, board: FpgaBoard) -> Netlist:
    """Read a flat module of Yosys's JSON. A LUT reads every net that is wired to it."""
    wires = module["netnames"]
    nets = [bit for wire in wires.values() for bit in wire["bits"] if isinstance(bit, int)]
    draft = Draft(board.top, max(nets) + 1, board.top)
    # The deepest name is the one that the design's author gave.
    for name in sorted(wires, key=lambda name: ("_SB_" in name, -name.count("."), len(name))):
        bits = wires[name]["bits"]
        for position, net in enumerate([] if wires[name]["hide_name"] else bits):
            index = f"[{position + wires[name].get('offset', 0)}]" if len(bits) > 1 else ""
            draft.names.setdefault(net, name + index)
    for name, port in module["ports"].items():
        draft.add_port(Port(name, port["direction"], tuple(map(_net, port["bits"]))))
    clocks = [module["ports"][name]["bits"][0] for name in board.clocks]
    for cell in module["cells"].values():
        kind = cell["type"]
        pins = {pin: _net(bits[0]) for pin, bits in cell["connections"].items() if bits}
        if _LUT.fullmatch(kind):
            draft.add_cell(_lut(kind, pins, cell["parameters"]), "")
        elif _FLIP_FLOP.fullmatch(kind) and pins["C"] in clocks:
            d = draft.new_net()
            draft.add_cell(_next_state(kind, pins, d), "")
            initial = int(str(cell["parameters"].get("INIT", "0")).endswith("1"))
            draft.add_flip_flop(FlipFlop(d, pins["Q"], initial), clocks[0], (), "")
        else:
            raise InputError(
                f"On the {board.chip} the design needs a {kind}, which cannot be checked. Use "
                "only logic, and registers on the rising edge of clk with no asynchronous reset."
            )
    return draft.finish()


def _net(bit: int | str) -> int:
    """Place and route ties an undefined input low."""
    return bit if isinstance(bit, int) else ONE if bit == "1" else ZERO


def _lut(kind: str, pins: Mapping[str, int], parameters: Json) -> Cell:
    if kind == "INV":
        return Cell(kind, (pins["I"],), pins["O"], 0b01)
    inputs = tuple(pins.get(f"I{k}", ZERO) for k in range(int(kind[-1])))
    table = parameters["LUT_INIT" if kind == "SB_LUT4" else "INIT"]
    return Cell(kind, inputs, pins["O"], int(table.replace("x", "0"), 2))


def _next_state(kind: str, pins: Mapping[str, int], output: int) -> Cell:
    """A set or reset waits for the enable in an iCE40, and overrides it in an Artix-7."""
    enable, force = pins.get("E", pins.get("CE", ONE)), pins.get("R", pins.get("S", ZERO))
    truth = 0
    for point in range(16):
        d, q, is_enabled, is_forced = (point >> k & 1 for k in range(4))
        if is_forced and (is_enabled or kind.startswith("FD")):
            truth |= ("S" in pins) << point
        else:
            truth |= (d if is_enabled else q) << point
    held = ZERO if enable == ONE else pins["Q"]
    return Cell(_NEXT_STATE, (pins["D"], held, enable, force), output, truth)
