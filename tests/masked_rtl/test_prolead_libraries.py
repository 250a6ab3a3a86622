import itertools
import json

import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.libraries.formula import parse_formula
from sharesmith._masked_rtl.netlist.libraries.liberty import read_liberty
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.rtl.verilog_files import module

HELD = "(C and D) or (not C and Q)"


def cell(equations, inputs="A B C", outputs="Y", kind="gate", name="G", **more):
    pins = {"inputs": inputs.split(), "outputs": outputs.split()}
    return {"name": "it", "aliases": [name], "type": kind, "equations": equations, **pins, **more}


def register(equations, outputs="Q", **more):
    return cell(equations, "C D R", outputs, "register", clock="C", **more)


def library(folder, *cells, encoding="utf-8"):
    path = folder / "cells.json"
    path.write_text(json.dumps({"libraries": [{"name": "l", "cells": cells}]}), encoding=encoding)
    return path


def test_operators_bind_as_python_s_do_on_bits(tmp_path):
    signs = {"and": "&", "or": "|", "xor": "^"}
    for first, second in itertools.product(signs, repeat=2):
        path = library(tmp_path, cell([f"not A {first} B {second} C"]), encoding="utf-16")
        expected = eval(f"~0xAA {signs[first]} 0xCC {signs[second]} 0xF0") & 0xFF
        assert read_liberty(path)["G"].outputs["Y"].truth == expected


@pytest.mark.parametrize(
    ("entry", "clock", "data", "clear", "preset"),
    [
        (register([f"R and ({HELD})", f"not R or not ({HELD})"], "Q N"), "C", "D", "!R", None),
        (register([f"R or {HELD}"]), "C", "D", None, "R"),
        (register(["C and D and R or not C and Q"]), "C", "D&R", None, None),
        (register(["C and Q or not C and D"], timing="falling_edge"), "!C", "D", None, None),
        (cell(["not C and D or C and Q"], "D C", "Q", "latch"), "!C", "D", None, None),
    ],
)
def test_storage_is_found_in_the_equation(tmp_path, entry, clock, data, clear, preset):
    storage = read_liberty(library(tmp_path, entry))["G"].storage
    found = [storage.clock, storage.next_state, storage.clear, storage.preset]
    assert found == [text and parse_formula(text) for text in (clock, data, clear, preset)]
    assert storage.is_latch == (entry["type"] == "latch")


@pytest.mark.parametrize(
    ("entry", "defect"),
    [
        (cell(["A B"]), "cannot be read"),
        (cell(["A and"]), "cannot be read"),
        (cell(["A) or (B"]), "cannot be read"),
        (cell(["A and Z"]), "reads Z"),
        (cell(["A"], outputs="Y Z"), "each output"),
        (cell(["D"], "D GATE_N"), "always open"),
        (cell(["A"], parameter=[{"name": "P"}]), "parameters"),
        (register(["D"]), "does not keep its value"),
        (register([HELD], timing="both"), "one edge"),
        (register([HELD, HELD], "Q N"), "not the inverse"),
    ],
)
def test_a_cell_that_cannot_be_modelled_says_why(tmp_path, entry, defect):
    assert defect in read_liberty(library(tmp_path, entry))["G"].defect


@pytest.mark.parametrize(
    ("text", "message"),
    [('{\n"libraries": [', ":2: "), ('{"simulation": {}}', "--setup"), ("[1]", "no cell")],
)
def test_a_file_that_is_no_library(tmp_path, text, message):
    (tmp_path / "cells.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_liberty(tmp_path / "cells.json")


def test_it_reads_a_netlist_and_maps_nothing(tmp_path):
    lut = cell(["INIT[1:0]"], "I0", "O", name="LUT1", parameter=[{"name": "INIT"}])
    cells = library(tmp_path, register([HELD]), lut)
    body = "G u (.C(clk), .D(x0), .R(1'b0), .Q(y0)); LUT1 #(.INIT(2'b01)) v (.I0(x1), .O(y1));"
    netlist = elaborate([module(tmp_path, body)], "m", liberty=cells)
    assert (netlist.clock, [gate.truth for gate in netlist.cells]) == ("clk", [0b01])
    with pytest.raises(InputError, match="no areas or delays"):
        synthesize([module(tmp_path, body)], "m", liberty=cells)
