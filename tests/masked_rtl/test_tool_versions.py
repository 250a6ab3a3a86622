"""Where releases of Yosys and Verilator differ. `make evidence` can run these on a second pair."""

import json
import re

import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.fpga.boards import CW305, ICE40
from sharesmith._masked_rtl.fpga.mapping import NETLIST_FILE, map_to_luts
from sharesmith._masked_rtl.fpga.sources import FpgaSources
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from sharesmith._masked_rtl.simulate import verilator
from support.rtl.verilog_files import module
from support.sampling import sampled

PORTS = "input a, b, output y"
AND = 0b1000
BENCH = "module bench; reg c; initial forever @(c) #1 $finish; m u (c, c); endmodule\n"


def including(folder, header, body):
    (folder / "part.vh").write_text(f"\n\n{header}\n")
    return module(folder, f'`include "part.vh"\n{body}', PORTS)


@pytest.mark.parametrize("read", [elaborate, synthesize])
@pytest.mark.parametrize(
    ("header", "body", "message"),
    [
        ("", "assign y = ;", r"m\.v:3: syntax error"),
        ("assign y = ;", "", r"part\.vh:3: syntax error"),
        ("", "assign y = f(a);", r"m\.v:3: Can't resolve function name"),
        ("", "assign y = `FIRST;", "undefined macro `FIRST.*--define"),
        ('`include "absent.vh"', "", r"include file `absent\.vh.*--include"),
    ],
)
def test_an_error_beside_an_include_is_shown(tmp_path, read, header, body, message):
    with pytest.raises(InputError, match=message):
        read([including(tmp_path, header, body)], "m")


@pytest.mark.parametrize("word", ["include", "bind"])
def test_an_error_is_shown_if_only_a_comment_has_such_a_word(tmp_path, word):
    with pytest.raises(InputError, match=r"m\.v:2: syntax error"):
        elaborate([module(tmp_path, f"assign y = ; // {word}", PORTS)])


@pytest.mark.parametrize(
    ("header", "body", "after"),
    [
        ("wire logic = a & b;", "assign y = logic;", ""),
        ("wire t = a & b;", "assign y = t;", BENCH),
        ('reg t [0:3]; initial $readmemh("t.hex", t);', "assign y = t[{a, b}];", ""),
    ],
    ids=["a keyword as a name", "a test bench", "a data file"],
)
def test_a_file_that_is_read_at_the_second_attempt_may_have_an_include(
    tmp_path, header, body, after
):
    (tmp_path / "t.hex").write_text("0\n0\n0\n1\n")
    file = including(tmp_path, header, body)
    file.write_text(file.read_text() + after)
    assert [cell.truth for cell in synthesize([file], "m").cells] == [AND]


def test_a_source_that_quotes_an_error_is_not_taken_for_yosys(tmp_path):
    file = including(tmp_path, 'localparam NOTE = "ERROR: none";', "assign y = ;")
    with pytest.raises(InputError, match=f"^{re.escape(str(file))}:3: syntax error"):
        elaborate([file])


def mapped(folder, board, body, modules=""):
    """Map a chip that has no harness."""
    files = dict.fromkeys(("sbox.v", "harness.v", board.verilog), "")
    ports = "input clk, usb_clk, input [9:0] x, output y"
    files["own.v"] = f"module {board.top} ({ports});\n{body}\nendmodule\n{modules}\n"
    sources = FpgaSources(files, ("own.v",), 0)
    sources.write(folder)
    return map_to_luts(sources, board, folder).netlist


TABLE = 0x9E3779B97F4A7C15_F39CC0605CEDC834_1082276BF3A27251_F86C6A11D0C18E95
WIDE = {
    "parity": ("^x", lambda x: x.bit_count() & 1),
    "comparison": ("x[4:0] < x[9:5]", lambda x: x & 31 < x >> 5),
    "table": (f"256'h{TABLE:x} >> x[7:0]", lambda x: TABLE >> (x & 255) & 1),
}


@pytest.mark.parametrize("case", sampled(WIDE, "parity"))
def test_a_function_of_many_bits_maps_to_the_plain_luts_of_an_artix_7(tmp_path, case):
    expression, function = WIDE[case]
    netlist = mapped(tmp_path, CW305, f"assign y = {expression};")
    for x in range(1024):
        values = {0: 0, 1: 1} | {net: x >> k & 1 for k, net in enumerate(netlist.ports["x"].nets)}
        for cell in netlist.cells:
            row = sum(values[net] << k for k, net in enumerate(cell.inputs))
            values[cell.output] = cell.truth >> row & 1
        assert values[netlist.ports["y"].nets[0]] == function(x)


@pytest.mark.parametrize(
    "statement", sampled(['$display("%b", ^x);', "assert (^x);", "cover (^x);"], "assert (^x);")
)
def test_the_placer_gets_no_message_assertion_or_trace_of_a_module(tmp_path, statement):
    inner = f"""(* keep_hierarchy *) module inner #(parameter BIT = 0)
      (input clk, input [9:0] x, output reg y);
      always @(posedge clk) begin y <= x[BIT]; {statement} end
    endmodule"""
    mapped(tmp_path, ICE40, "inner #(3) u (clk, x, y);", inner)
    cells = json.loads((tmp_path / NETLIST_FILE).read_text())["modules"][ICE40.top]["cells"]
    assert [cell["type"] for cell in cells.values()] == ["SB_DFF"]


def test_verilators_library_is_kept_for_the_compiler_that_its_makefile_names(tmp_path):
    compiler = tmp_path / "own-c++"
    (tmp_path / "Vsharesmith_bench_classes.mk").write_text("VM_TRACE = 0\n")
    (tmp_path / "Vsharesmith_bench.mk").write_text(f"CXX = {compiler} -m64\n")
    keys = []
    for version in (12, 16, 12):
        compiler.write_text(f"#!/bin/sh\necho {version}\n")
        compiler.chmod(0o755)
        keys.append(verilator._library_key(tmp_path))
    assert keys[0] == keys[2] != keys[1]
