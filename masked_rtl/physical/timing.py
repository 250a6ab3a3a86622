"""The shortest clock period of a buffered netlist, from OpenSTA."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from sharesmith._base.errors import ToolError
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.netlist.gates import ONE
from sharesmith._masked_rtl.netlist.libraries.liberty import liberty_text
from sharesmith._masked_rtl.physical.buffers import Buffered, clock_pin

# Any period gives the same answer, but OpenSTA's numbers have only seven digits.
_PERIOD = 1
_SLACK = re.compile(r"^worst slack (?:max )?(-?[0-9.]+|INF)", re.MULTILINE | re.IGNORECASE)


def critical_delay(circuit: Buffered) -> float:
    """Return the longest path in nanoseconds, with a flip-flop's own delay and set-up time.

    Inputs arrive at the clock's edge, outputs are due at the next, and the clock has no skew.
    """
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        printed = run_sta(circuit, Path(folder), "report_worst_slack -digits 5")
    slack = _SLACK.search(printed)
    if slack is None:
        raise ToolError(f"OpenSTA reported no slack: {printed.strip()[-400:]}")
    # With no path at all, the slack is infinite or nearly so.
    return max(_PERIOD - float(slack[1]), 0.0)


def run_sta(circuit: Buffered, folder: Path, commands: str) -> str:
    """Load and constrain a circuit, which is written to `top.v`; return what commands print."""
    reads = []
    for index, file in enumerate(circuit.library.files):
        (folder / f"cells{index}.lib").write_text(liberty_text(file), encoding="utf-8")
        reads.append(f"read_liberty cells{index}.lib")
    (folder / "top.v").write_text(_verilog(circuit), encoding="utf-8")
    clocks = (circuit.library.cells[part.kind].storage for part in circuit.storage)
    edge = "-clock_fall" if any(c and c.clock.truth == 0b01 for c in clocks) else ""
    script = f"""
        {"; ".join(reads)}
        read_verilog top.v
        link_design top
        set_cmd_units -time ns
        create_clock -name clk -period {_PERIOD} [get_ports clk]
        set_clock_transition {circuit.buffer.slew:.6f} [get_clocks clk]
        set_input_transition {circuit.buffer.slew:.6f} [all_inputs]
        set_input_delay -clock clk {edge} 0 [get_ports i*]
        set_output_delay -clock clk {edge} 0 [all_outputs]
        {commands}
    """
    (folder / "run.tcl").write_text(script, encoding="utf-8")
    done = run_tool("sta", ["-no_init", "-no_splash", "-exit", "run.tcl"], cwd=folder)
    printed = done.stdout + done.stderr
    # It goes on after an error, and exits with 0.
    if error := re.search(r"^Error.*|.*Creating black box.*", printed, re.MULTILINE):
        raise ToolError(f"OpenSTA could not time the design on {circuit.library.name}: {error[0]}")
    return printed


def _verilog(circuit: Buffered) -> str:
    """Name input nets `iN`, other nets `nN`, gates `gN` and flip-flops `fN`."""
    inputs = circuit.nets("input")
    names = ["1'b0", "1'b1", *(f"n{net}" for net in range(ONE + 1, len(circuit.loads)))]
    for net in inputs:
        names[net] = f"i{net}"
    outputs = {names[net]: None for net in circuit.nets("output") if names[net][0] == "n"}
    ports = {"clk": "input"} | {names[net]: "input" for net in inputs}
    ports |= dict.fromkeys(outputs, "output")
    lines = [f"module top ({', '.join(ports)});"]
    lines += [f"{direction} {name};" for name, direction in ports.items()]
    lines += [f"wire {name};" for name in names[ONE + 1 :] if name not in ports]
    for prefix, parts in (("g", circuit.gates), ("f", circuit.storage)):
        for index, part in enumerate(parts):
            pins = [f".{pin}({names[net]})" for pin, net in (part.inputs | part.outputs).items()]
            if prefix == "f":
                pins.append(f".{clock_pin(circuit.library, part.kind)}(clk)")
            lines.append(f"{part.kind} {prefix}{index} ({', '.join(pins)});")
    return "\n".join([*lines, "endmodule", ""])
