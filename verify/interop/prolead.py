"""A design as PROLEAD takes it: a netlist on the cells of its `custom` library, and a test plan."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Netlist
from sharesmith._share_gen.design import SboxDesign
from sharesmith._verify.interop.basic_gates import lower_gate

_SIMULATIONS, _SIMULATIONS_PER_STEP = 1_536_000, 128_000


def gate_verilog(netlist: Netlist) -> str:
    """Write instances with named pins, and plain wire names: PROLEAD reads nothing else."""
    names = {ZERO: "1'b0", ONE: "1'b1"}
    declarations: list[str] = []
    instances: list[str] = []
    wires: list[str] = []
    for port in netlist.ports.values():
        is_clock = port.name == "clk"
        width = "" if is_clock else f"[{len(port.nets) - 1}:0] "
        declarations.append(f"  {port.direction} {width}{port.name};")
        if port.direction == "input":
            for bit, net in enumerate(port.nets):
                names[net] = port.name if is_clock else f"{port.name}[{bit}]"

    def new_wire() -> str:
        wires.append(f"n{len(wires)}")
        return wires[-1]

    def place(kind: str, pins: dict[str, str]) -> None:
        connections = ", ".join(f".{pin}({wire})" for pin, wire in pins.items())
        instances.append(f"  {kind} u{len(instances)} ({connections});")

    def gate(kind: str, operands: Sequence[str]) -> str:
        place(kind.upper(), {**dict(zip("AB", operands, strict=False)), "Y": new_wire()})
        return wires[-1]

    names.update({flip_flop.q: new_wire() for flip_flop in netlist.flip_flops})
    for cell in netlist.cells:
        operands = [names[net] for net in cell.inputs]
        names[cell.output] = lower_gate(cell.truth, operands, gate, lambda bit: f"1'b{bit}")
    for flip_flop in netlist.flip_flops:
        place("DFF", {"C": "clk", "D": names[flip_flop.d], "Q": names[flip_flop.q]})
    for port in netlist.ports.values():
        if port.direction == "output":
            for bit, net in enumerate(port.nets):
                place("BUF", {"A": names[net], "Y": f"{port.name}[{bit}]"})
    header = f"module {netlist.top} ({', '.join(netlist.ports)});"
    lines = [header, *declarations, *(f"  wire {wire};" for wire in wires), *instances, "endmodule"]
    return "\n".join(lines) + "\n"


def configuration(design: SboxDesign) -> str:
    """Test the input 0 against random ones, each between two other sharings, as in a pipeline."""
    inputs, outputs = f"[{design.bits_in - 1}:0]", f"[{design.bits_out - 1}:0]"
    shares = range(design.shares)

    def random(bits: int) -> str:
        return f"{bits}'b{'$' * bits}"

    other = [{"name": f"x{share}{inputs}", "value": random(design.bits_in)} for share in shares]
    tested = [{"name": f"x{s}{inputs}", "value": f"group_in{s}{inputs}"} for s in shares]
    # The run ends in the cycle in which the tested input's result is at the outputs.
    cycles = design.latency + 2
    simulation: dict[str, Any] = {
        "groups": [random(design.bits_in), f"{design.bits_in}'b{0:0{design.bits_in}b}"],
        "input_sequence": [{"signals": step} for step in (other, tested, other)[:cycles]],
        "output_shares": [f"y{share}{outputs}" for share in shares],
        "expected_output": [
            random(design.bits_out),
            f"{design.bits_out}'b{design.table[0]:0{design.bits_out}b}",
        ],
        "number_of_clock_cycles": cycles,
        "number_of_simulations": _SIMULATIONS,
        "number_of_simulations_per_step": _SIMULATIONS_PER_STEP,
    }
    if design.random_bits:
        simulation["always_random_inputs"] = [f"rnd[{design.random_bits - 1}:0]"]
    settings = {
        "simulation": simulation,
        "hardware": {"clock_signal_name": "clk"},
        "side_channel_analysis": {"order": 1, "transitional_leakage": True},
    }
    return json.dumps(settings, indent=2) + "\n"
