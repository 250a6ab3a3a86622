"""A timed circuit in Icarus Verilog, with each gate as a primitive, as cell libraries have them."""

import resource
import subprocess
from dataclasses import replace

import numpy as np

from sharesmith._masked_rtl.netlist.gates import Port
from sharesmith._masked_rtl.simulate.bit_parallel import NetlistSimulator, unslice_runs


def with_one_delay_a_gate(circuit):
    """A Verilog primitive has one rise and one fall delay, so each takes its slowest pin's."""
    delays, row = circuit.delays.copy(), len(circuit.sources)
    for gate in circuit.gates:
        pins = slice(row, row := row + len(gate.inputs))
        delays[pins] = delays[pins].max(axis=0, initial=0)
    return replace(circuit, delays=delays)


def input_rows(circuit, runs, cycles, drives, seed):
    """Return the bits that the drives put on the inputs, by run, cycle and input."""
    port = Port("seen", "output", tuple(circuit.sources[: circuit.inputs]))
    netlist = replace(circuit.netlist, ports={**circuit.netlist.ports, "seen": port})
    done = NetlistSimulator(netlist).run(
        runs, cycles, drives, probes={"seen": range(cycles)}, seed=seed
    )
    return unslice_runs(np.stack(list(done.outputs["seen"].values())), runs)


def _circuit_lines(circuit):
    lines, delays = ["wire n0 = 0, n1 = 1;"], circuit.delays.tolist()
    flops = {flop.q: flop for flop in circuit.netlist.flip_flops}
    for k, net in enumerate(circuit.sources):
        value = f"row[{k}]" if k < circuit.inputs else f"s{net}"
        lines.append(f"wire n{net}; buf #({delays[k][1]}, {delays[k][0]}) (n{net}, {value});")
    lines += [f"wire n{gate.output};" for gate in circuit.gates]
    row = len(circuit.sources)
    for inputs, output, truth in circuit.gates:
        pins = ", ".join(f"n{net}" for net in (output, *inputs))
        lines.append(f"g{len(inputs)}_{truth} #({delays[row][1]}, {delays[row][0]}) ({pins});")
        row += len(inputs)
    start = " ".join(f"s{q} <= {flop.initial or 0};" for q, flop in flops.items())
    clock = " ".join(f"s{q} <= n{flop.d};" for q, flop in flops.items())
    return [f"reg s{q};" for q in flops] + lines, start, clock


def _primitive(width, truth):
    pins = ", ".join(f"a{pin}" for pin in range(width))
    rows = (f"{' '.join(f'{r:0{width}b}'[::-1])} : {truth >> r & 1};" for r in range(1 << width))
    head = f"primitive g{width}_{truth} (y, {pins}); output y; input {pins};"
    return "\n".join([head, "table", *rows, "endtable endprimitive"])


def play(folder, simulator, rows, *, counting=True):
    """Play each run from power-up. Return the counts from cycle 1 on, and vvp's CPU seconds."""
    circuit, slices, (runs, cycles, width) = simulator.circuit, simulator.slices, rows.shape
    period, size = slices * simulator.steps + 1, runs * cycles * slices
    lines, start, clock = _circuit_lines(circuit)
    watched = [*circuit.sources[circuit.inputs :], *(gate.output for gate in circuit.gates)]
    place = f"counts[cycle * {slices} + $time % {period} / {simulator.steps}]"
    lines += [f"always @(n{net}) {place} = {place} + 1;" for net in watched if counting]
    every = f"for (k = 0; k < {size * counting}; k = k + 1)"
    kinds = {(len(gate.inputs), gate.truth) for gate in circuit.gates}
    primitives, body = "\n".join(_primitive(*kind) for kind in kinds), "\n".join(lines)
    (folder / "rows.txt").write_text(
        "\n".join("".join(map(str, r)) for r in rows.reshape(-1, width))
    )
    (folder / "bench.v").write_text(f"""{primitives}
      module bench; reg [0:{width - 1}] row, rows [0:{runs * cycles - 1}];
      integer cycle, k, counts [0:{size - 1}];
      {body}
      initial begin $readmemb("rows.txt", rows); {every} counts[k] = 0;
        for (cycle = 0; cycle < {runs * cycles}; cycle = cycle + 1) begin
          if (cycle % {cycles} == 0) begin {start} end else begin {clock} end
          row <= rows[cycle]; #{period};
        end
        {every} $display("%0d", counts[k]);
      end endmodule""")
    subprocess.run(["iverilog", "-o", "bench", "bench.v"], cwd=folder, check=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output(["vvp", "bench"], cwd=folder, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return np.array(printed.split(), int).reshape(runs, cycles, -1)[:, 1:].reshape(
        runs, -1
    ), seconds
