import re
from dataclasses import replace

import numpy as np
import pytest

from sharesmith._masked_rtl.physical import arcs as timing_arcs
from sharesmith._masked_rtl.physical.arcs import find_arcs
from sharesmith._masked_rtl.physical.energy import Stimulus, simulate, time_steps
from sharesmith._masked_rtl.physical.tables import FALL, RISE
from sharesmith._masked_rtl.physical.workload import draw_workload
from sharesmith._masked_rtl.setup import netlist_setup
from support.designs import catalogue_design
from support.rtl import icarus
from support.rtl.timed_cells import as_mapped, osu_cells
from support.rtl.verilog_files import module


def by_net(arcs, activity):
    return np.bincount(arcs.nets, activity.transitions.sum(axis=1).astype(float))


@pytest.fixture(scope="module")
def sbox():
    design = catalogue_design("orthros", 4)
    circuit = as_mapped(design.verilog, design.top, osu_cells())
    return circuit, draw_workload(netlist_setup(design), circuit.netlist, 1, 0).runs[0]


@pytest.fixture(scope="module")
def multiplier(tmp_path_factory):
    """It is deep, so that most of its transitions are glitches."""
    body = "reg [7:0] r; always @(posedge clk) r <= a; assign y = r * b;"
    file = module(
        tmp_path_factory.mktemp("m"), body, "input clk, input [7:0] a, b, output [15:0] y"
    )
    return as_mapped([file], "m", osu_cells())


@pytest.mark.parametrize("cycles", [40, 300])
def test_every_net_changes_as_often_as_in_icarus(multiplier, tmp_path, rng, cycles):
    arcs = find_arcs(multiplier)
    delays = rng.integers(300, 3000, size=(len(multiplier.loads), 2), dtype=np.uint32)
    delays[multiplier.nets("input")] = 0
    runs = [
        Stimulus({name: rng.integers(2, size=(length, 8), dtype=np.uint8) for name in "ab"}, 3)
        for length in (9, cycles)
    ]
    _, activity = simulate(multiplier, arcs, delays[arcs.nets], runs)
    theirs = icarus.with_delays(tmp_path, multiplier, runs[1], delays)
    ours = by_net(arcs, activity)
    assert sum(theirs.values()) > 1.5 * activity.settled
    assert {net: ours[net] for net in theirs} == theirs


def by_one_cause(circuit, choice):
    """Find the arcs as if only one edge of each input moved the output, at the same slews."""
    slews, every = (
        timing_arcs._slews(circuit, timing_arcs._batches(circuit, 0)),
        circuit.library.arcs,
    )

    def one(*path):
        single = [replace(arc, causes=(cause,)) for arc in every(*path) for cause in arc.causes]
        return [single[choice % len(single)]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timing_arcs, "_slews", lambda *_: slews)
        patch.setattr(circuit.library, "arcs", one)
        return find_arcs(circuit)


def test_the_delays_are_openstas(sbox, tmp_path):
    circuit, _ = sbox
    arcs, theirs = find_arcs(circuit), {}
    for cell in icarus.write_sdf(tmp_path, circuit).split("(INSTANCE ")[1:]:
        for pin, rise, fall in re.findall(r"IOPATH (\w+) \w+ \(([^:]+)\S+ \(([^:]+)", cell):
            theirs[cell.split(")")[0], pin] = {RISE: float(rise), FALL: float(fall)}
    order = [(f"f{k}", "CLK") for k in range(len(circuit.storage))]
    order += [(f"g{k}", pin) for k, part in enumerate(circuit.gates) for pin in part.inputs]
    expected = np.array([[theirs[key][edge] for edge in (FALL, RISE)] for key in order])
    ours = arcs.delays[-len(order) :]
    # Where either edge of an input can be the cause, we take the mean, and its SDF just one.
    each = np.array([by_one_cause(circuit, choice).delays[-len(order) :] for choice in (0, 1)])
    assert abs(each / expected - 1).min(axis=0).max() < 0.025
    assert ours == pytest.approx(each.mean(axis=0), rel=0.025)
    assert np.median(abs(ours / expected - 1)) < 0.005


def test_the_librarys_own_models_with_sdf_agree(sbox, tmp_path):
    circuit, run = sbox
    arcs = find_arcs(circuit)
    (activity,) = simulate(circuit, arcs, time_steps(arcs), [run])
    theirs = icarus.with_sdf(tmp_path, circuit, run)
    ours = by_net(arcs, activity)[list(theirs)].sum()
    assert ours > 1.2 * activity.settled
    assert ours == pytest.approx(sum(theirs.values()), rel=0.03)
