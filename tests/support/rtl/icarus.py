"""Counting the transitions of a buffered netlist in Icarus Verilog."""

import re
import subprocess

import numpy as np

from sharesmith._masked_rtl.physical.timing import run_sta


def _play(folder, circuit, run, sources, scope, period, before=""):
    """Drive a module `top` from a test bench, and return how often each net changed."""
    ports = circuit.netlist.ports
    driven = [net for name in run.inputs for net in ports[name].nets]
    bits = np.concatenate(list(run.inputs.values()), axis=1)
    (folder / "rows.txt").write_text("\n".join("".join(map(str, row)) for row in bits))
    watched = [net for part in (*circuit.gates, *circuit.storage) for net in part.outputs.values()]
    pins = ", ".join(f".i{net}(row[{k}])" for k, net in enumerate(driven))
    counters = "\n".join(
        f"always @(dut.n{net}) if (cycle >= {run.first}) counts[{k}] = counts[{k}] + 1;"
        for k, net in enumerate(watched)
    )
    (folder / "bench.v").write_text(f"""`timescale {scope}
      module bench; reg clk = 0; reg [0:{len(driven) - 1}] row, rows [0:{run.end - 1}];
      integer cycle = 0, k, counts [0:{len(watched) - 1}];
      top dut (.clk(clk), {pins});
      {counters}
      initial begin {before} $readmemb("rows.txt", rows);
        for (k = 0; k < {len(watched)}; k = k + 1) counts[k] = 0;
        for (cycle = 0; cycle < {run.end}; cycle = cycle + 1) begin
          clk = 1; row <= rows[cycle]; #{period} clk = 0; #{period};
        end
        for (k = 0; k < {len(watched)}; k = k + 1) $display("count %0d", counts[k]);
      end endmodule""")
    compiler = ["iverilog", "-gspecify", "-Ttyp", "-s", "bench", "-o", "bench", "bench.v", *sources]
    subprocess.run(compiler, cwd=folder, check=True, capture_output=True)
    printed = subprocess.check_output(["vvp", "bench"], cwd=folder, text=True)
    assert "SDF ERROR" not in printed
    return dict(zip(watched, map(int, re.findall(r"count (\d+)", printed)), strict=True))


def with_delays(folder, circuit, run, delays):
    """Model each cell by its truth table, with the fall and rise delays of its output net."""
    names = {0: "1'b0", 1: "1'b1"} | {net: f"i{net}" for net in circuit.nets("input")}
    inputs = ", ".join(names[net] for net in circuit.nets("input"))
    lines = [f"module top (input clk, {inputs});"]
    lines += [f"wire n{net};" for net in range(len(circuit.loads)) if net not in names]
    for part in (*circuit.gates, *circuit.storage):
        (net,) = part.outputs.values()
        operands = [names.get(n, f"n{n}") for n in part.inputs.values()]
        if part.truth:
            value = f"table{net}[{{{', '.join(operands[::-1])}}}]"
            lines.append(f"wire [63:0] table{net} = 64'd{part.truth};")
        else:
            value = f"state{net}"
            lines.append(f"reg {value}; always @(posedge clk) {value} <= {operands[0]};")
        lines.append(f"assign #({delays[net][1]}, {delays[net][0]}) n{net} = {value};")
    (folder / "top.v").write_text("\n".join([*lines, "endmodule\n"]))
    return _play(folder, circuit, run, ["top.v"], "1ps/1ps", 10_000_000)


def write_sdf(folder, circuit):
    """Return OpenSTA's delays, with the typical values filled in, which it leaves out."""
    run_sta(circuit, folder, "write_sdf -digits 4 top.sdf")
    text = re.sub(r"\([-0-9.]+::([-0-9.]+)\)", r"(\1:\1:\1)", (folder / "top.sdf").read_text())
    text = re.sub(r"\((VOLTAGE|PROCESS|TEMPERATURE|INTERCONNECT|SETUP|HOLD|WIDTH) .*", "", text)
    text = re.sub(r"\(TIMINGCHECK\s*\)|\(DELAY\s*\(ABSOLUTE\s*\)\s*\)", "", text)
    (folder / "top.sdf").write_text(text)
    return text


def with_sdf(folder, circuit, run):
    """Use the library's own Verilog models, with the delays that OpenSTA finds."""
    write_sdf(folder, circuit)
    (liberty,) = circuit.library.files
    models = liberty.with_suffix(".v").read_text().replace("1ns/10ps", "1ns/1ps")
    (folder / "cells.v").write_text(models)
    annotate = '$sdf_annotate("top.sdf", dut);'
    return _play(folder, circuit, run, ["cells.v", "top.v"], "1ns/1ps", 100, annotate)
