"""From the sources to LUTs and flip-flops, through Yosys."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError, ToolError
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.boards import FpgaBoard
from sharesmith._masked_rtl.fpga.sources import FpgaSources
from sharesmith._masked_rtl.netlist.builder import NetlistBuilder
from sharesmith._masked_rtl.netlist.draft import Control
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.netlist.instances import Json
from sharesmith._masked_rtl.netlist.messages import DELETE_MESSAGES
from sharesmith._masked_rtl.netlist.primitives.families import find_primitive

NETLIST_FILE = "mapped.json"
_LUT = re.compile(r"SB_LUT4|LUT[1-6]|INV")
_FLIP_FLOP = re.compile(r"SB_DFFE?(S[RS])?|FD[RS]E")
_NEXT_STATE = "next state"


@dataclass(frozen=True)
class Mapped:
    """The whole chip, with its clocks taken as one. `is_system_verilog` is how the design reads."""

    netlist: Netlist
    is_system_verilog: bool

    @property
    def luts(self) -> int:
        return sum(cell.kind != _NEXT_STATE for cell in self.netlist.cells)


def map_to_luts(sources: FpgaSources, board: FpgaBoard, folder: Path) -> Mapped:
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
    builder = NetlistBuilder(board.top, max(nets) + 1, board.top)
    # The deepest name is the one that the design's author gave.
    for name in sorted(wires, key=lambda name: ("_SB_" in name, -name.count("."), len(name))):
        bits = wires[name]["bits"]
        for position, net in enumerate([] if wires[name]["hide_name"] else bits):
            index = f"[{position + wires[name].get('offset', 0)}]" if len(bits) > 1 else ""
            builder.names.setdefault(net, name + index)
    for name, port in module["ports"].items():
        builder.add_port(Port(name, port["direction"], tuple(map(_net, port["bits"]))))
    clocks = [module["ports"][name]["bits"][0] for name in board.clocks]
    for cell in module["cells"].values():
        _add_primitive(builder, cell, clocks, board.chip)
    return builder.finish()


def _net(bit: int | str) -> int:
    """Place and route ties an undefined input low."""
    return bit if isinstance(bit, int) else ONE if bit == "1" else ZERO


def _add_primitive(builder: NetlistBuilder, cell: Json, clocks: list[int], chip: str) -> None:
    kind = cell["type"]
    pins = {pin: _net(bits[0]) for pin, bits in cell["connections"].items() if bits}
    is_plain = _LUT.fullmatch(kind) or (_FLIP_FLOP.fullmatch(kind) and pins["C"] in clocks)
    primitive = find_primitive(kind, pins) if is_plain else None
    # Place and route makes each undefined bit of a table or an initial value 0.
    given = {name: str(value).replace("x", "0") for name, value in cell["parameters"].items()}
    model = primitive and primitive.cell(given, ())
    if not model or model.defect:
        raise InputError(
            f"On the {chip} the design needs a {kind}, which cannot be checked. Use "
            "only logic, and registers on the rising edge of clk with no asynchronous reset."
        )
    if model.storage:
        # With its enable open or tied on, a flip-flop does not read its own value.
        enable = pins.get("E", pins.get("CE", ONE))
        pins |= {"E": enable, "CE": enable, "STATE": ZERO if enable == ONE else pins["Q"]}
        kind, formula, output = _NEXT_STATE, model.storage.next_state, builder.new_net()
        flip_flop = FlipFlop(output, pins["Q"], model.storage.initial)
        builder.add_storage(flip_flop, Control(clocks[0], 1, flip_flop.q), "", is_latch=False)
    else:
        formula, output = model.outputs["O"], pins["O"]
    inputs = tuple(pins.get(pin, ZERO) for pin in formula.variables)
    builder.add_cell(Cell(kind, inputs, output, formula.truth), "")
