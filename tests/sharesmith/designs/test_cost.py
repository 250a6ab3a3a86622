import re
import shutil
import subprocess

import pytest

import sharesmith
from sharesmith._masked_rtl.netlist.area import measure_netlist
from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY
from sharesmith._masked_rtl.physical import tables
from support.designs import catalogue_design
from support.rtl.timed_cells import osu_cells, round_cells
from support.sampling import sampled


@pytest.mark.parametrize("shares", sampled([3, 4], 3))
def test_area_is_the_yardsticks(cli, shared, shares):
    design = catalogue_design("present", shares)
    yardstick = subprocess.check_output(["bash", shared / "area", design.top, *design.verilog])
    figures = cli("cost", design.directory, "--area-only", "--json").json
    assert figures["area_ge"] == pytest.approx(float(yardstick), abs=0.051)
    assert (figures["cycles"], figures["random_bits"]) == (2, 0)
    assert figures["random_bits_per_cycle"] == 0
    assert figures["flip_flops"] == 4 * shares
    assert 2 * figures["instructions"] <= figures["code_bytes"] <= 4 * figures["instructions"]


def test_a_users_library_is_counted_in_its_own_nands(tmp_path):
    doubled = tmp_path / "my cells; v2.lib"
    text = re.sub(r"area : ([\d.]+)", lambda m: f"area : {2 * float(m[1])}", GE_LIBRARY.read_text())
    doubled.write_text(text)
    design = catalogue_design("gift", 3).directory
    generic, own = sharesmith.cost(design), sharesmith.cost(design, liberty=doubled)
    assert own.area_ge == pytest.approx(generic.area_ge, rel=0.02)
    assert own.area == pytest.approx(2 * own.area_ge, abs=0.2)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no cell in it"), ("library (x) { cell (A) { area : 1; } }", "no two-input NAND")],
)
def test_an_unusable_library_is_refused(cli, tmp_path, text, message):
    (tmp_path / "a.lib").write_text(text)
    printed = cli("cost", catalogue_design("gift", 3).directory, "--liberty", tmp_path / "a.lib")
    assert printed.code == 2
    assert message in printed.err


def test_depth_restarts_at_a_register():
    cells = [Cell("INV", (k,), k + 1, 1, 0.5) for k in (2, 3, 4, 6, 7)]
    cost = measure_netlist(Netlist("top", 9, {}, tuple(cells), (FlipFlop(5, 6, area=4),)))
    assert (cost.depth, cost.area) == (3, 6.5)


def test_an_sbox_has_delay_and_energy_beside_its_generic_area():
    design = catalogue_design("gift", 3).directory
    figures, own = sharesmith.cost(design), sharesmith.cost(design, liberty=osu_cells())
    assert (figures.liberty, figures.timing_liberty) == ("ge.lib", own.liberty)
    assert (figures.delay_ns, figures.energy_nj) == (own.delay_ns, own.energy_nj)
    assert 0.5 < figures.delay_ns < 3
    # 32 boxes make 128 bits, and the clock pins of their 12 flip-flops alone take 0.2 pJ each.
    assert 32 * 12 * 0.2e-3 < figures.energy_nj * figures.clock_share < figures.energy_nj / 2
    assert 0 < figures.energy_error_nj < figures.energy_nj / 50
    assert "simulated" in str(figures)


def test_what_is_missing_is_named_and_the_rest_is_given(cli, monkeypatch, tmp_path):
    design = catalogue_design("gift", 3).directory
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "sta" else which(name))
    monkeypatch.setattr(tables, "DEFAULT_PLACES", ())
    for flags, note, has_energy in (
        ([], "apt-get install qflow-tech-osu018", False),
        (["--liberty", GE_LIBRARY], "has no delay tables", False),
        (["--liberty", round_cells(tmp_path)], "apt-get install opensta", True),
    ):
        printed = cli("cost", design, *flags, "--json")
        assert printed.code == 0 and printed.json["area_ge"] > 100
        assert (printed.json["delay_ns"], bool(printed.json["energy_nj"])) == (None, has_energy)
        assert note in printed.json["notes"][0]
