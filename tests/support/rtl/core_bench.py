"""Runs a core's own test bench in Icarus on chosen requests, and watches its ports from outside."""

import re
import shutil
from dataclasses import dataclass, field

from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.emit.core.testbench import emit_vectors
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._share_gen.cipher.design import open_design

_WATCHER = """module watcher;
  always @(negedge {top}_tb.clk) if ({top}_tb.started && {top}_tb.seed_used) $display("seed");
endmodule
"""


@dataclass
class Seen:
    """One operation: each output as its kind and unshared value, and the cycles of `seed_used`."""

    outputs: list = field(default_factory=list)
    seed_cycles: int = 0


def watched(design, requests, folder):
    vectors = emit_vectors(design.model(), requests, design_interface(design))
    (folder / "own.txt").write_text(vectors)
    has_seed = design.manifest["seed_bits"] > 0
    (folder / "watcher.v").write_text(_WATCHER.format(top=design.top) * has_seed)
    bench = design.directory / f"{design.top}_tb.v"
    run_tool("iverilog", ["-o", "bench", "watcher.v", bench, *design.verilog], cwd=folder)
    seen = [Seen()]
    for line in run_tool("vvp", ["bench", "+vectors=own.txt"], cwd=folder).stdout.splitlines():
        word, *rest = line.split()
        seen[-1].seed_cycles += word == "seed"
        if word == "output":
            seen[-1].outputs.append((int(rest[0]), int(rest[1], 16)))
        elif word == "done":
            seen.append(Seen())
    return seen[:-1]


def wrong_output(design, requests):
    """Return how the mapped netlist differs from the model, or nothing."""
    netlist = synthesize(design.verilog, design.top)
    return netlist_setup(design).schedule(netlist, requests).find_wrong_output(netlist)


def edited(design, tmp_path, pattern, replacement):
    folder = shutil.copytree(design.directory, tmp_path / "edited")
    path = folder / design.verilog[0].name
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return open_design(folder)
