from dataclasses import replace

import numpy as np
import pytest

from sharesmith._masked_rtl import verilator
from sharesmith._masked_rtl.netlist import Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.sbox_ports import input_widths, output_widths
from sharesmith._masked_rtl.simulate import NetlistSimulator
from sharesmith._masked_rtl.yosys import synthesize
from support.designs import catalogue_design


def random_netlist(rng, top):
    """Cells of every width up to four, and flip-flops that feed back."""
    first_cell, nets = 13, 313
    cells = []
    for net in range(first_cell, nets):
        width = int(rng.integers(1, 5))
        inputs = [int(k) for k in rng.choice([k for k in range(net) if k != 2], width)]
        cells.append(Cell("lut", tuple(inputs), net, int(rng.integers(1 << (1 << width)))))
    flops = [FlipFlop(int(rng.integers(3, nets)), q, q % 2) for q in range(8, first_cell)]
    ports = [
        Port("clk", "input", (2,)),
        Port("a", "input", tuple(range(3, 8))),
        Port("y", "output", tuple(range(nets - 4, nets))),
    ]
    return Netlist(top, nets, {port.name: port for port in ports}, tuple(cells), tuple(flops))


def with_every_net_exposed(netlist):
    """The netlist as Verilog, with a port that shows what each cell and flip-flop drives."""
    driven = [cell.output for cell in netlist.cells] + [flop.q for flop in netlist.flip_flops]
    inputs = [port for port in netlist.ports.values() if port.direction == "input"]
    ports = ", ".join(f"input wire [{len(port.nets) - 1}:0] {port.name}" for port in inputs)
    lines = [f"module {netlist.top}({ports}, output wire [{len(driven) - 1}:0] nets);"]
    lines += ["wire n0 = 0, n1 = 1;"]
    lines += [f"wire n{net} = {p.name}[{k}];" for p in inputs for k, net in enumerate(p.nets)]
    lines += [f"reg n{flop.q} = {flop.initial or 0};" for flop in netlist.flip_flops]
    for cell in netlist.cells:
        index = ", ".join(f"n{net}" for net in reversed(cell.inputs))
        lines.append(f"wire n{cell.output} = 16'd{cell.truth} >> {{{index}}};")
    lines += [f"always @(posedge clk) n{flop.q} <= n{flop.d};" for flop in netlist.flip_flops]
    lines += [f"assign nets[{k}] = n{net};" for k, net in enumerate(driven)]
    return "\n".join([*lines, "endmodule"]), len(driven)


def test_toggles_and_outputs_match_verilator(rng, tmp_path):
    design = catalogue_design("prince", 4, "latency"), catalogue_design("gift", 3)
    netlists = [replace(synthesize(d.verilog, d.top), top=f"mapped_{d.top}") for d in design]
    netlists += [random_netlist(rng, f"random{k}") for k in range(2)]
    runs, cycles, checked_runs = 700, 40, (0, 511, 699)
    files, instances, expected = [path for d in design for path in d.verilog], [], []
    for index, netlist in enumerate(netlists):
        text, width = with_every_net_exposed(netlist)
        files.append(tmp_path / f"{netlist.top}.v")
        files[-1].write_text(text)
        widths = input_widths(design[index]) if index < len(design) else {"a": 5}
        stimulus = {
            name: rng.integers(2, size=(runs, cycles, bits), dtype=np.uint8)
            for name, bits in widths.items()
        }
        ours = NetlistSimulator(netlist).simulate(stimulus)
        for run in checked_runs:
            inputs = {name: bits[run] for name, bits in stimulus.items()}
            instances.append(verilator.Instance(netlist.top, inputs, {"nets": width}))
            expected.append(ours.toggles[run])
            if index < len(design):
                outputs = output_widths(design[index])
                instances.append(verilator.Instance(design[index].top, inputs, outputs))
                expected.append({name: bits[run] for name, bits in ours.outputs.items()})

    for oracle, ours in zip(verilator.simulate(files, instances), expected, strict=True):
        if "nets" in oracle:
            toggles = (oracle["nets"][1:] != oracle["nets"][:-1]).sum(axis=1)
            assert toggles.sum() > 0
            assert ours.tolist() == [0, *toggles]
        else:
            # Verilator's registers power up as 0 too.
            assert all(np.array_equal(oracle[name], ours[name]) for name in oracle)


def test_a_stimulus_of_another_width_is_refused(rng):
    simulator = NetlistSimulator(random_netlist(rng, "top"))
    with pytest.raises(ValueError, match="does not fit"):
        simulator.simulate({"a": np.zeros((3, 2, 4), np.uint8)})
