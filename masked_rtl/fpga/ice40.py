"""The iCE40's bitstream: nextpnr and icepack, on the netlist that was checked."""

from __future__ import annotations

import re

from sharesmith._base.errors import ToolError
from sharesmith._base.files import write_atomically
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.build import FpgaBuild, require_room
from sharesmith._masked_rtl.fpga.mapping import NETLIST_FILE

BITSTREAM_FILE = "sharesmith.bin"
_CLOCK_MHZ = "7.5"


def place_and_route(build: FpgaBuild) -> bytes:
    """Return the bitstream, and leave it in the build's home beside its sources."""
    arguments = ["--up5k", "--package", "uwg30", "--pcf", "ice40.pcf", "--freq", _CLOCK_MHZ]
    arguments += ["--seed", "1", "--json", NETLIST_FILE, "--asc", "routed.asc"]
    done = run_tool("nextpnr-ice40", arguments, cwd=build.scratch, check=False)
    if done.returncode:
        if used := re.search(r"ICESTORM_LC: *([0-9]+)/", done.stderr):
            require_room(build.board, "logic cells", int(used[1]))
        errors = re.findall("ERROR: (.*)", done.stderr) or [f"status {done.returncode}"]
        raise ToolError(f"nextpnr-ice40 could not place and route the design: {errors[0]}")
    run_tool("icepack", ["routed.asc", BITSTREAM_FILE], cwd=build.scratch)
    image = (build.scratch / BITSTREAM_FILE).read_bytes()
    build.sources.write(build.home)
    write_atomically(build.home / BITSTREAM_FILE, image)
    return image
