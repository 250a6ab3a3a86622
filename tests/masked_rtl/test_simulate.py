from dataclasses import replace

import numpy as np
import pytest

from sharesmith._base.simd import kernels
from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.setup.pipeline import Pipeline
from sharesmith._masked_rtl.simulate import verilator
from sharesmith._masked_rtl.simulate.bit_parallel import (
    RANDOM,
    NetlistSimulator,
    slice_runs,
    unslice_runs,
)
from support.designs import catalogue_design
from support.rtl.every_cycle import simulate_bits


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
        widths = Pipeline(design[index]).input_widths if index < len(design) else {"a": 5}
        stimulus = {
            name: rng.integers(2, size=(runs, cycles, bits), dtype=np.uint8)
            for name, bits in widths.items()
        }
        ours = simulate_bits(netlist, stimulus)
        for run in checked_runs:
            inputs = {name: bits[run] for name, bits in stimulus.items()}
            instances.append(verilator.Instance(netlist.top, inputs, {"nets": width}))
            expected.append(ours.toggles[run])
            if index < len(design):
                outputs = Pipeline(design[index]).output_widths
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
    with pytest.raises(ValueError, match="does not fit"):
        simulate_bits(random_netlist(rng, "top"), {"a": np.zeros((3, 2, 4), np.uint8)})


def large_netlist(rng, cells):
    """Cells of up to six inputs, mostly near ones, and a port that shows the input `r`."""
    first, nets, made = 100, 100 + cells, []
    for net in range(first, nets):
        width = int(rng.choice([0, 1, 2, 2, 2, 2, 3, 3, 4, 5, 6]))
        inputs = [int(rng.integers(max(0, net - rng.choice([30, net])), net)) for _ in range(width)]
        truth = int.from_bytes(rng.bytes(8)) % (1 << (1 << width))
        made.append(Cell("lut", tuple(inputs), net, truth))
    flops = [FlipFlop(int(rng.integers(nets if q % 5 else first)), q, q % 2) for q in range(30, 99)]
    ports = [
        Port(name, "input", tuple(range(k, k + 9)))
        for name, k in zip("apr", (2, 11, 20), strict=True)
    ]
    ports += [
        Port("y", "output", (0, 1, 40, 99, *range(nets - 60, nets))),
        Port("echo", "output", ports[2].nets),
    ]
    return Netlist("top", nets, {port.name: port for port in ports}, tuple(made), tuple(flops))


def by_truth_tables(netlist, inputs):
    """The value of every net, by cycle, net and run."""
    runs, cycles, _ = inputs["a"].shape
    values = np.zeros((cycles, netlist.nets, runs), np.uint8)
    values[:, 1] = 1
    for name, bits in inputs.items():
        values[:, netlist.ports[name].nets] = bits.transpose(1, 2, 0)
    for cycle, nets in enumerate(values):
        for flop in netlist.flip_flops:
            nets[flop.q] = values[cycle - 1, flop.d] if cycle else flop.initial
        for cell in netlist.cells:
            index = sum(nets[net] << k for k, net in enumerate(cell.inputs))
            nets[cell.output] = np.uint64(cell.truth) >> np.uint64(index) & np.uint64(1)
    return values


def test_a_sliced_run_matches_the_truth_tables_with_every_kernel(rng, monkeypatch):
    netlist, runs, cycles = large_netlist(rng, 5000), 1100, 9
    simulator = NetlistSimulator(netlist)
    a = rng.integers(2, size=(runs, 2, 9), dtype=np.uint8)
    drives = {
        "a": dict(zip((1, 5), slice_runs(a), strict=True)),
        "p": {0: 0b100000011, 6: 0},
        "r": {4: RANDOM, 0: RANDOM},
    }
    probes = {"y": (8, 1, 5), "echo": range(cycles)}
    echo = simulator.run(runs, cycles, drives, probes=probes, seed=3).outputs["echo"]
    inputs = {name: np.zeros((runs, cycles, 9), np.uint8) for name in "ap"}
    inputs["a"][:, 1:5], inputs["a"][:, 5:] = a[:, :1], a[:, 1:]
    inputs["p"][:, :6, (0, 1, 8)] = 1
    inputs["r"] = unslice_runs(np.stack([echo[0]] * 4 + [echo[4]] * 5), runs)
    values = by_truth_tables(netlist, inputs)
    toggles = (np.diff(values[:, 30:], axis=0, prepend=values[:1, 30:]) != 0).sum(axis=1).T
    assert toggles.max() > 512
    for kernel in kernels():
        monkeypatch.setenv("SHARESMITH_SIMD", kernel)
        for record in (range(cycles), range(4, 7), range(8, 9), range(0)):
            ours = simulator.run(runs, cycles, drives, record=record, probes=probes, seed=3)
            assert np.array_equal(ours.toggles, toggles[:, record.start : record.stop])
            for cycle in probes["y"]:
                expected = slice_runs(values[cycle, netlist.ports["y"].nets].T)
                assert np.array_equal(ours.outputs["y"][cycle], expected)


def test_random_drives_are_fresh_and_follow_the_seed(rng):
    simulator = NetlistSimulator(large_netlist(rng, 60))

    def drawn(runs, seed):
        drives, probes = {"r": {0: RANDOM, 1: RANDOM}}, {"echo": (0, 1)}
        echo = simulator.run(runs, 2, drives, probes=probes, seed=seed).outputs["echo"]
        return np.stack([echo[0], echo[1]])

    words = np.stack([drawn(4096, seed) for seed in range(3)])
    assert len(np.unique(words)) == words.size
    assert abs(unslice_runs(words, 4096).mean() - 0.5) < 0.005
    assert np.array_equal(drawn(640, 1), words[1, ..., :10])
    assert drawn(0, 1).shape == (2, 9, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"drives": {"y": {0: 0}}},
        {"drives": {"a": {3: 0}}},
        {"drives": {"a": {0: 32}}},
        {"drives": {"a": {0: "noise"}}},
        {"drives": {"a": {0: np.zeros((5, 1), np.uint64)}}},
        {"drives": {}, "record": range(2, 4)},
        {"drives": {}, "probes": {"y": [-1]}},
    ],
)
def test_a_run_that_does_not_fit_is_refused(rng, arguments):
    with pytest.raises(ValueError, match=r"ports|cycles|does not fit"):
        NetlistSimulator(random_netlist(rng, "top")).run(65, 3, **arguments)
