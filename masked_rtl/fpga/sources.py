"""All the files that a board's tools need for a design, in one folder."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.files import read_text, write_atomically
from sharesmith._masked_rtl.fpga import protocol
from sharesmith._masked_rtl.fpga.boards import DATA, FpgaBoard
from sharesmith._masked_rtl.fpga.protocol import Framing
from sharesmith._masked_rtl.netlist.clocking.limits import require_plain_clocking
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.netlist.yosys_job import MAX_BYTES
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._share_gen.design import SboxDesign

_INCLUDE = re.compile(r'^[ \t]*`include[ \t]*"([^"\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class FpgaSources:
    """Text by file name. `build_id` is a hash of the rest, which the harness gives back."""

    files: Mapping[str, str]
    design_files: tuple[str, ...]
    build_id: int

    def write(self, folder: Path) -> None:
        """Add the files that are missing. A user's changes to scripts and constraints stay."""
        for name, text in self.files.items():
            path = folder / name
            if not path.exists():
                write_atomically(path, text)
            elif path.suffix in (".v", ".vh") and read_text(path, MAX_BYTES) != text:
                raise InputError(
                    f"{path} has been edited, so it is not what is checked. Move it away, and "
                    "make the change in the design's own Verilog."
                )


def collect_sources(design: SboxDesign, board: FpgaBoard) -> FpgaSources:
    """Put the design's Verilog under plain names, beside the harness."""
    if not design.verilog:
        raise InputError(f"{design.directory} has no Verilog. Choose a board that runs C.")
    netlist = require_plain_clocking(elaborate(design.verilog, design.top))
    netlist_setup(design).require_fit(netlist)
    own = {f"design{k}.v": _with_includes(path) for k, path in enumerate(design.verilog)}
    fixed = ("harness.v", board.verilog, *board.other_files)
    files = {**own, **{name: (DATA / name).read_text(encoding="utf-8") for name in fixed}}
    framing = Framing(design)
    files["sbox.v"] = _adapter(framing, has_clock="clk" in netlist.ports)
    files["parameters.vh"] = _parameters(framing)
    build_id = int(hashlib.sha256(json.dumps(files).encode()).hexdigest()[:8], 16)
    files["parameters.vh"] += f"localparam [31:0] BUILD_ID = 32'h{build_id:08x};\n"
    return FpgaSources(files, tuple(own), build_id)


def _with_includes(path: Path, parents: tuple[Path, ...] = ()) -> str:
    """Paste included files in, so that the folder stands alone and the hash covers them."""
    chain = (*parents, path.resolve())

    def included(match: re.Match[str]) -> str:
        places = (source.parent / match[1] for source in (path, *parents))
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            return match[0]
        return "" if found.resolve() in chain else _with_includes(found, chain)

    return _INCLUDE.sub(included, read_text(path, MAX_BYTES)) + "\n"


def _parameters(framing: Framing) -> str:
    values = {
        "SHARES": framing.design.shares,
        "ROWS": framing.rows,
        "ROW_BYTES": framing.row_bytes,
        "TAG_BYTES": protocol.TAG_BYTES,
        "SETTLE_CYCLES": protocol.SETTLE_CYCLES,
        "LEAD_CYCLES": protocol.LEAD_CYCLES,
        "TRAIL_CYCLES": protocol.TRAIL_CYCLES,
        "QUIET_CYCLES": protocol.QUIET_CYCLES,
    }
    return "".join(f"localparam {name} = {value};\n" for name, value in values.items())


def _adapter(framing: Framing, *, has_clock: bool) -> str:
    design, stride = framing.design, 7 * framing.share_bytes
    shares = range(design.shares)
    ports = [".clk(clk)"] if has_clock else []
    ports += [f".x{share}(row[{stride * share} +: {design.bits_in}])" for share in shares]
    if design.random_bits:
        ports.append(f".rnd(row[{stride * design.shares} +: {design.random_bits}])")
    ports += [f".y{share}(y[{8 * share} +: {design.bits_out}])" for share in shares]
    spare = 8 - design.bits_out
    padding = [f"  assign y[{8 * s + design.bits_out} +: {spare}] = 0;" for s in shares if spare]
    lines = [
        f"// Joins {design.top} to the harness: a row in, and a byte for each output share out.",
        "module sharesmith_sbox (",
        "  input  wire clk,",
        f"  input  wire [{7 * framing.row_bytes - 1}:0] row,",
        f"  output wire [{8 * design.shares - 1}:0] y",
        ");",
        f'  (* keep_hierarchy = "yes" *) {design.top} masked (',
        ",\n".join(f"    {port}" for port in ports),
        "  );",
        *padding,
        "endmodule\n",
    ]
    return "\n".join(lines)
