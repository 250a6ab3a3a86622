import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._commands.run import default_targets
from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.physical import activity
from sharesmith._masked_rtl.physical.activity import TimedSimulator
from sharesmith._masked_rtl.physical.delays import with_nominal_delays
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, NetlistSimulator
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.simulators.glitch import TimedToggles
from sharesmith._traces.simulators.netlist import RtlSimulator
from support.designs import catalogue_design
from support.rtl import timed_icarus
from support.rtl.timed_cells import ROUND_LIBERTY, osu_cells, round_cells

NO_REGISTER = Path(__file__).parents[2] / "docs/circuits/no_register.v"
WITH_REGISTER = """module dom(input clk, input [1:0] a, b, input r, output [1:0] c);
  reg [1:0] inner, masked;
  always @(posedge clk) {inner, masked} <= {a & b, (a & {b[0], b[1]}) ^ {r, r}};
  assign c = inner ^ masked;
endmodule"""
AND_SETUP = """cycles = {cycles}
[secrets]
x = {{ bits = 1, shares = 2 }}
y = {{ bits = 1, shares = 2 }}
[inputs]
"a[0]" = "x.0"
"a[1]" = "x.1"
"b[0]" = "y.0"
"b[1]" = "y.1"
r = "fresh"
"""


def masked_and(folder, cycles=1):
    (folder / "and.toml").write_text(AND_SETUP.format(cycles=cycles))
    return {"setup": folder / "and.toml", "n": 20_000}


def random_netlist(rng, inputs=5, flip_flops=4, gates=40):
    first = 2 + inputs + flip_flops
    cells = []
    for net in range(first, first + gates):
        width = int(rng.choice([1, 2, 2, 2, 3, 4, 5, 6]))
        operands = tuple(rng.choice(np.arange(2, net), width, replace=False).tolist())
        truth = int(rng.integers(1 << (1 << width), dtype=np.uint64))
        cells.append(Cell("gate", operands, net, truth))
    flops = [FlipFlop(first + gates - 1 - k, 2 + inputs + k, k % 2) for k in range(flip_flops)]
    ports = [Port("x", "input", tuple(range(2, 2 + inputs))), Port("y", "output", (first + 9,))]
    return Netlist("m", first + gates, {p.name: p for p in ports}, tuple(cells), tuple(flops))


def test_the_and_with_no_register_leaks_only_with_glitches(tmp_path):
    options = masked_and(tmp_path) | {"live": True}
    assert sharesmith.capture(NO_REGISTER, target="sim-rtl", **options).leaks is False
    found = sharesmith.capture(NO_REGISTER, target="sim-glitch", **options)
    assert (found.leaks, found.origin, found.samples) == (True, "simulated", 8)
    for words in ("as written", "delays are nominal", "no coupling"):
        assert words in found.model


def test_run_finds_no_such_leak_behind_registers_or_says_that_it_did_not_look(
    tmp_path, monkeypatch
):
    (source := tmp_path / "dom.v").write_text(WITH_REGISTER)
    options = masked_and(tmp_path, cycles=3) | {"output": tmp_path / "out"}
    result = sharesmith.run(source, keep_traces=True, **options)
    assert [(t.target, t.passed) for t in result.targets][1:] == [("sim-glitch", True)]
    assert [path.name for path in (tmp_path / "out/traces").iterdir()] == ["run-1"]
    monkeypatch.setattr(default_targets, "MOST_GATE_CYCLES", 1000)
    result = sharesmith.run(source, **options | {"n": 1000})
    assert len(result.targets) == 1 and "sim-glitch was left out" in result.scope


@pytest.mark.parametrize("seed", range(3))
def test_every_sample_equals_that_of_icarus(tmp_path, seed):
    """The delays are short, so that many events fall in the same step."""
    rng = np.random.default_rng(seed)
    circuit = with_nominal_delays(random_netlist(rng))
    delays = rng.integers(1, 7, circuit.delays.shape, np.uint32)
    circuit = timed_icarus.with_one_delay_a_gate(replace(circuit, delays=delays))
    simulator, drives = TimedSimulator(circuit, 5), {"x": dict.fromkeys(range(4), RANDOM)}
    ours = simulator.run(1600, 4, drives, record=range(1, 4), seed=seed).toggles
    rows = timed_icarus.input_rows(circuit, 1600, 4, drives, seed)
    assert np.array_equal(ours[470:], timed_icarus.play(tmp_path, simulator, rows[470:])[0])


def test_glitches_come_in_pairs_on_top_of_the_settled_toggles(rng, monkeypatch):
    netlist = random_netlist(rng)
    simulator = TimedSimulator(with_nominal_delays(netlist), 4)
    arguments = 700, 7, {"x": {0: RANDOM, 1: RANDOM, 3: 9, 4: RANDOM, 6: RANDOM}}
    options = {"record": range(6), "probes": {"y": [2, 6]}, "seed": 3}
    timed = simulator.run(*arguments, **options)
    settled = NetlistSimulator(netlist).run(*arguments, **options)
    glitches = timed.toggles.reshape(700, 6, 4).sum(axis=2).astype(int) - settled.toggles
    assert glitches.min() == 0 < glitches.max() and not (glitches % 2).any()
    # Neither the length of a stretch nor the kernel changes anything.
    monkeypatch.setattr(activity, "_SETTLED_BYTES", 2000)
    monkeypatch.setenv("SHARESMITH_SIMD", "portable")
    again = simulator.run(*arguments, **options)
    assert np.array_equal(again.toggles, timed.toggles)
    np.testing.assert_equal(again.outputs, settled.outputs)


def test_each_pin_has_its_own_delay():
    ports = {"x": Port("x", "input", (2, 3))}
    circuit = with_nominal_delays(Netlist("m", 5, ports, (Cell("or", (2, 3), 4, 0b1110),), ()))
    delays = np.array([[0, 0], [0, 0], [1, 2], [3, 4]], np.uint32)
    simulator = TimedSimulator(replace(circuit, delays=delays), 5)
    toggles = simulator.run(1, 5, {"x": {1: 1, 2: 0, 3: 2, 4: 0}}, record=range(1, 5)).toggles
    assert toggles.reshape(4, 5).argmax(axis=1).tolist() == [2, 1, 4, 3]


@pytest.mark.parametrize(
    ("library", "words", "moments"),
    [
        # The buffer takes 300 ps and the XOR 200, so y pulses from 200 to 500 ps.
        (ROUND_LIBERTY, "those of round cells.lib.", [2, 4, 6]),
        (ROUND_LIBERTY.replace("internal_power", "other"), "those of round cells.lib.", [2, 4, 6]),
        # A pulse of 25 ps is too short for an XOR of 60 ps.
        (ROUND_LIBERTY.replace("timing ()", "other ()"), "does not time every cell", [2]),
    ],
    ids=["timed", "with no power", "untimed"],
)
def test_a_user_s_cells_keep_their_own_delays(tmp_path, library, words, moments):
    (source := tmp_path / "m.v").write_text(
        "module m(input a, b, output y); wire late;\n"
        "BUF u(.A(a), .Y(late)); XOR v(.A(a), .B(late), .Y(y)); endmodule"
    )
    (setup := tmp_path / "m.toml").write_text(
        'cycles = 1\n[secrets]\nx = { bits = 1, shares = 2 }\n[inputs]\na = "x.0"\nb = "x.1"\n'
    )
    options = {"liberty": round_cells(tmp_path, library), "noise": 0, "output": tmp_path / "s"}
    result = sharesmith.capture(source, setup=setup, target="sim-glitch", n=100, **options)
    with open_traces(result.store) as store:
        (batch,) = store.batches()
    assert np.flatnonzero(batch.traces.max(axis=0)).tolist() == moments
    assert words in result.model


def test_a_box_s_samples_have_their_times_and_survive_pickling():
    box = SboxExperiment(catalogue_design("gift", 3))
    target = RtlSimulator(box, liberty=osu_cells(), engine=TimedToggles)
    assert (target.samples, target.nonlinear_window) == (32, range(16))
    assert target.describe_sample(8).startswith("cycle 1: the input is in stage 2, 0 to ")
    whole = target.capture_block(Campaign(0, True, 0), 1, 1000).traces
    part = pickle.loads(pickle.dumps(target)).capture_block(Campaign(0, True, 0), 1, 70).traces
    assert np.array_equal(part, whole[:70])


def test_a_store_is_not_resumed_under_other_delays(tmp_path, monkeypatch):
    osu_cells()
    gift, options = catalogue_design("gift", 3).directory, {"target": "sim-glitch"}
    options["output"] = tmp_path / "s"
    assert "osu018" in sharesmith.capture(gift, n=100, **options).model
    assert sharesmith.capture(gift, n=200, resume=True, **options).traces == 200
    monkeypatch.setattr("sharesmith._masked_rtl.physical.tables.DEFAULT_PLACES", ())
    with pytest.raises(InputError, match="cell_library = 'osu018"):
        sharesmith.capture(gift, n=300, resume=True, **options)
    assert "nominal" in sharesmith.capture(gift, target="sim-glitch", n=100, live=True).model


def test_too_wide_a_gate_is_refused():
    wide = Cell("AND7", tuple(range(2, 9)), 9, 1 << 127)
    with pytest.raises(InputError, match="AND7 with 7 inputs"):
        with_nominal_delays(Netlist("m", 10, {"x": Port("x", "input", wide.inputs)}, (wide,), ()))
