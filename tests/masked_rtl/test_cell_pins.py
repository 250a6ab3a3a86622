"""Pins of library cells: those that no function reads, and a clear beside a preset."""

import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.area import measure_netlist
from sharesmith._masked_rtl.netlist.yosys import elaborate
from support.rtl.every_cycle import simulate_bits
from support.rtl.verilog_files import labelled, module, vendor_library

FLIP_FLOP = 'ff (IQ, IQN) { clocked_on : "CK"; next_state : "A"; %s }'


def output(pin, function, direction="output"):
    return f'pin ({pin}) {{ direction : {direction}; function : "{function}"; }}'


def library(folder, rest):
    path = folder / "g.lib"
    path.write_text(
        "library (l) { cell (G) { area : 1; pg_pin (KEEP) { pg_type : backup_power; }\n"
        f"pin (A, B, C, CK) {{ direction : input; }} {rest} }} }}"
    )
    return path


@pytest.mark.parametrize(
    ("rest", "pins", "secure"),
    [
        (output("Y", "A"), ".B(x1)", False),
        (output("Y", "0"), ".B(x1)", False),
        (output("Y", "!A") + output("Z", "!B"), ".B(x1)", False),
        (FLIP_FLOP % "" + output("Y", "IQ"), ".B(x1), .CK(clk)", False),
        (output("Y", "A"), ".B(rnd), .C(1'b0), .CK(), .KEEP(supply)", True),
    ],
)
def test_a_glitch_passes_a_pin_that_the_function_ignores(tmp_path, rest, pins, secure):
    body = f"wire w, supply; G g (.A(x0), {pins}, .Y(w)); assign y0 = x0, y1 = x1;"
    file, liberty = labelled(tmp_path, body), library(tmp_path, rest)
    result = sharesmith.verify(file, liberty=liberty)
    assert (result.secure, result.leak_found) == (secure, not secure)
    assert sharesmith.verify(file, liberty=liberty, model="standard").secure


@pytest.mark.parametrize(
    ("rest", "message"),
    [("", "gives it no output"), (output("Y", "A^B", "inout"), "Y has a function, but is not")],
)
def test_a_cell_with_no_output_is_not_dropped(tmp_path, rest, message):
    file = module(tmp_path, "G g (.A(x0), .B(x1)); assign y0 = x0, y1 = x1;")
    with pytest.raises(InputError, match=f"m.v:2: .*{message}"):
        elaborate([file], "m", liberty=library(tmp_path, rest))


def test_an_adder_keeps_its_functions_and_counts_once(tmp_path):
    file = module(tmp_path, "HA u (.A(x0), .B(x1), .S(y0), .CO(y1));")
    netlist = elaborate([file], "m", liberty=vendor_library(tmp_path))
    assert sorted(cell.truth for cell in netlist.cells) == [0b0110, 0b1000]
    assert measure_netlist(netlist).area == 7


def with_both(folder, values, preset="x[1]"):
    said = "".join(f"clear_preset_var{k} : {value};" for k, value in enumerate(values, 1))
    rest = FLIP_FLOP % f'clear : "B"; preset : "C"; {said}' + output("Q", "IQ") + output("N", "IQN")
    body = f"G g (.CK(clk), .A(1'b0), .B(x[0]), .C({preset}), .Q(y[0]), .N(y[1]));"
    file = module(folder, body, "input clk, input [1:0] x, output [1:0] y")
    return elaborate([file], "m", liberty=library(folder, rest))


@pytest.mark.parametrize("values", ["LH", "HL", "LL", "HH"])
def test_the_library_says_what_clear_and_preset_do_together(tmp_path, values):
    clear_and_preset = np.array([[[1, 0], [0, 1], [1, 1], [0, 0]]], np.uint8)
    shown = simulate_bits(with_both(tmp_path, values), {"x": clear_and_preset})
    state, inverse = ("LH".index(value) for value in values)
    assert shown.outputs["y"][0].tolist() == [[0, 1], [1, 0], [state, inverse], [state, 1 - state]]


@pytest.mark.parametrize(("values", "number"), [("", 1), ("NN", 1), ("TL", 1), ("LX", 2)])
def test_an_open_result_of_clear_and_preset_needs_one_tied_off(tmp_path, values, number):
    with pytest.raises(InputError, match=f"m.v:2: .*clear_preset_var{number} is neither L nor H"):
        with_both(tmp_path, values)
    assert len(with_both(tmp_path, values, preset="1'b0").flip_flops) == 1
