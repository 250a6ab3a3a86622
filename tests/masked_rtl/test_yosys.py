import itertools
import re
import subprocess

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.libraries.formula import parse_formula
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY, read_liberty
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.designs import catalogue_design
from support.rtl.every_cycle import simulate_bits
from support.rtl.verilog_files import VENDOR_LIBERTY, module, vendor_library

WIRES = "assign y0 = x0; assign y1 = x1;"


def area(netlist):
    return sum(part.area for part in (*netlist.cells, *netlist.flip_flops))


def run(netlist, **ports):
    """Drive each port with a number in each cycle, and return the numbers at the outputs."""
    inputs = {
        name: np.array(
            [[[v >> k & 1 for k in range(len(netlist.ports[name].nets))] for v in values]], np.uint8
        )
        for name, values in ports.items()
    }
    outputs = simulate_bits(netlist, inputs).outputs
    return {name: list(bits[0] @ (1 << np.arange(bits.shape[2]))) for name, bits in outputs.items()}


def test_our_library_has_the_yardsticks_cells(shared):
    assert read_liberty(GE_LIBRARY) == read_liberty(shared / "ge.lib")


def test_the_area_is_the_yardsticks(shared):
    design = catalogue_design("gift", 3)
    printed = subprocess.check_output([shared / "area", design.top, *design.verilog], text=True)
    assert f"{area(synthesize(design.verilog, design.top)):.1f}" == printed.strip()


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("A B + C", lambda a, b, c: a & b | c),
        ("A & B ^ C", lambda a, b, c: a & (b ^ c)),
        ("!A * (B | C)'", lambda a, b, c: (1 - a) & (1 - (b | c))),
        ("A !B (C + 0) 1", lambda a, b, c: a & (1 - b) & c),
    ],
)
def test_liberty_functions(text, function):
    rows = [function(k & 1, k >> 1 & 1, k >> 2) for k in range(8)]
    assert parse_formula(text).truth == sum(bit << k for k, bit in enumerate(rows))


@pytest.mark.parametrize("text", ["", "A +", "(A", "A)", "A ? B", "!" * 500 + "A"])
def test_a_malformed_function_is_refused(text):
    with pytest.raises(ValueError, match="cannot be read"):
        parse_formula(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: there is no cell"),
        ("library (a) {\n cell (b) {\n", ":3: a 'cell' is not closed"),
        ("library (a) {\n/* two\nlines */\n ? }", ":4: cannot read '? }'"),
        ("library (a) { }\n}", ":2: cannot read '}'"),
    ],
)
def test_a_damaged_library_is_refused(tmp_path, text, message):
    (tmp_path / "a.lib").write_text(text)
    with pytest.raises(InputError, match=re.escape(f"a.lib{message}")):
        read_liberty(tmp_path / "a.lib")


def test_a_library_saved_on_windows_reads_the_same(tmp_path):
    saved = tmp_path / "saved.lib"
    text = VENDOR_LIBERTY.replace("function :", "function : \\\n").replace("\n", "\r\n")
    saved.write_bytes(text.encode("utf-16"))
    assert read_liberty(saved) == read_liberty(vendor_library(tmp_path))


def test_vendor_cells_keep_their_function_and_area(tmp_path):
    body = """wire s, c, n, tree;
      BF b (.I(clk), .Z(tree));
      HA h (.A(a), .B(e), .S(s), .CO(c));
      FDN f (.CP(tree), .D(s), .QN(y[0]));
      SDR g (.CP(clk), .D(c), .SE(scan), .SI(a), .RN(rn), .Q(y[1]), .QN(y[2]));"""
    file = module(tmp_path, body, "input clk, a, e, scan, rn, output [2:0] y")
    netlist = elaborate([file], liberty=vendor_library(tmp_path))
    assert (netlist.clock, area(netlist)) == ("clk", 39)
    drive = {"a": [1, 1, 1, 1, 0], "e": [1, 0, 0, 1, 0], "scan": [0, 0, 1, 0, 0]}
    assert run(netlist, **drive, rn=[1, 1, 1, 1, 0])["y"] == [0b101, 0b011, 0b100, 0b010, 0b101]


def test_mapping_to_a_vendor_library_keeps_the_function(tmp_path):
    body = "always @(posedge clk) y <= a * 3'd5 ^ (a >> 1);"
    file = module(tmp_path, body, "input clk, input [2:0] a, output reg [2:0] y")
    netlist = synthesize([file], "m", liberty=vendor_library(tmp_path))
    assert {flip_flop.area for flip_flop in netlist.flip_flops} == {10}
    assert run(netlist, a=[*range(8), 0])["y"][1:] == [a * 5 % 8 ^ a >> 1 for a in range(8)]


def test_behavioural_code_keeps_its_function(tmp_path):
    body = """logic [3:0] rom [0:3];
      initial begin rom[0] = 9; rom[1] = 4; rom[2] = 14; rom[3] = 7; end
      function automatic [3:0] twice(input [3:0] v); twice = v << 1; endfunction
      logic [3:0] picked; integer i;
      always @* begin
        picked = 0;
        if (a[3]) for (i = 0; i < 4; i = i + 1) picked[i] = a[3 - i];
        else case (a[1:0]) 0: picked = a + 4'd3; 1: picked = rom[a[2:1]]; default: picked = ~a;
        endcase
      end
      always_ff @(posedge clk or posedge rst) if (rst) y <= 5; else if (en) y <= twice(picked) ^ a;
      always @* assert (a != 99);"""
    file = module(tmp_path, body, "input clk, rst, en, input [3:0] a, output logic [3:0] y", "m.sv")

    def model(a):
        low = {0: a + 3, 1: [9, 4, 14, 7][a >> 1 & 3]}.get(a & 3, ~a)
        return ((int(f"{a:04b}"[::-1], 2) if a >> 3 else low) << 1 ^ a) & 15

    drive = {"a": [0, *range(16), 3, 3], "rst": [1] + [0] * 18, "en": [1] * 17 + [0, 0]}
    assert run(elaborate([file]), **drive)["y"] == [5, 5, *map(model, range(16)), model(15)]


def test_nothing_is_folded_merged_or_dropped(tmp_path):
    body = f"""wire same = x0 ^ x0; wire zero = x1 & 1'b0; wire both = rnd ? x0 : x0;
      reg p, q; always @(posedge clk) begin p <= x0; q <= x0; end {WIRES}"""
    netlist = elaborate([module(tmp_path, body)])
    assert {netlist.names[cell.output] for cell in netlist.cells} == {"same", "zero", "both"}
    assert {netlist.names[flip_flop.q] for flip_flop in netlist.flip_flops} == {"p", "q"}


FLOP = "reg p, q; assign y0 = p; assign y1 = q;\n"
FAULTS = {
    "loop": ("wire t; assign y1 = x1;\nassign t = y0 & x0; assign y0 = ~t;", "combinational loop"),
    "undriven": ("wire t; assign y1 = x1;\nassign y0 = x0 ^ t;", "t is read, but nothing drives"),
    "drivers": ("assign y1 = x1;\nassign y0 = ~x0; assign y0 = ~x1;", "more than one driver"),
    "unknown": ("assign y1 = x1;\nFOO u (.A(x0), .Y(y0));", "unknown gate FOO"),
    "syntax": ("\nassign y0 = ;", "syntax error"),
    "z": ("assign y1 = x1;\nassign y0 = rnd ? x0 : 1'bz;", "three-state"),
    "gated": (FLOP + "always @(posedge (clk & rnd)) {p, q} <= {x0, x1};", "rnd can change"),
    "clocks": (FLOP + "always @(posedge clk) p <= x0; always @(posedge rnd) q <= x1;", "another"),
    "data": (FLOP + "always @(posedge clk) {p, q} <= {x0 & clk, x1};", "reads the clock as data"),
}
READING_FAULTS = {
    "x": ("assign y1 = x1;\nassign y0 = x0 ^ 1'bx;", "undefined value"),
    "reset": (
        FLOP + "wire r = x0 & rnd; always @(posedge clk, posedge r) "
        "if (r) {p, q} <= 0; else {p, q} <= {x0, x1};",
        "asynchronous reset that comes from logic",
    ),
}


@pytest.mark.parametrize(
    ("read", "fault"),
    [
        *itertools.product((elaborate, synthesize), FAULTS),
        *itertools.product((elaborate,), READING_FAULTS),
    ],
)
def test_a_fault_is_refused_with_its_line(tmp_path, read, fault):
    body, message = (FAULTS | READING_FAULTS)[fault]
    file = module(tmp_path, body)
    with pytest.raises(InputError, match=f"{re.escape(str(file))}:3: .*{message}"):
        read([file], "m")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("TBUF t (.E(rnd), .A(x0), .Z(y0));", "three-state"),
        ("ND n (.A1(x0), .ZN(y0));", "an open pin"),
    ],
)
def test_a_cell_that_cannot_be_modelled_is_refused(tmp_path, body, message):
    file = module(tmp_path, f"{body} assign y1 = x1;")
    with pytest.raises(InputError, match=f"m.v:2: .*{message}"):
        elaborate([file], liberty=vendor_library(tmp_path))


@pytest.mark.parametrize(
    ("text", "top", "message"),
    [
        ("", None, "the file is empty"),
        ("// nothing\n", "m", "the file is empty"),
        ("module a(input i); endmodule module b(input i); endmodule", None, "--top one of: a, b"),
        ("module box(input i); endmodule", "bax", "no module bax. Did you mean 'box'"),
        ("module m(inout p, output q); assign q = p; endmodule", "m", "p is an inout"),
        ("module m(input p); endmodule", "m; shell", "plain Verilog identifier"),
        (
            "(* blackbox *) module b(input i, output o); endmodule\n"
            "module m(input i, output o); b u(i, o); endmodule",
            None,
            "m.v:2: unknown gate b",
        ),
    ],
)
def test_the_top_must_be_whole(tmp_path, text, top, message):
    (tmp_path / "m.v").write_text(text)
    with pytest.raises(InputError, match=message):
        elaborate([tmp_path / "m.v"], top)


@pytest.mark.parametrize("read", [elaborate, synthesize])
def test_odd_paths_includes_and_encodings(tmp_path, read):
    folder = tmp_path / '-a "b"; é #'
    folder.mkdir()
    (folder / "gate.vh").write_text("\n\nwire bit = x0 ^ x1;\n")
    file = module(folder, '`include "gate.vh"\nassign y0 = bit; assign y1 = rnd;', name="x; y.v")
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    netlist = read([file], "m")
    (cell,) = netlist.cells
    assert (netlist.names[cell.output], cell.truth) == ("bit", 0b0110)
    assert netlist.sources[cell.output] == f"{folder}/gate.vh:3"
    assert netlist.ports["x0"].source == f"{file}:1"
