"""FPGA primitives: their function against Yosys's simulation models, and their leaks."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.primitives.ecp5 import ECP5
from sharesmith._masked_rtl.netlist.primitives.ice40 import ICE40
from sharesmith._masked_rtl.netlist.primitives.xilinx import XILINX
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.rtl.every_cycle import simulate_bits
from support.rtl.verilog_files import labelled, module

FAMILIES = {"xilinx": XILINX, "ice40": ICE40, "ecp5": ECP5}
CLOCKS = ("C", "CK", "CLK", "INPUT_CLK", "OUTPUT_CLK")
CHOICES = {
    "CARRY_TYPE": ("SINGLE_CY8", "DUAL_CY4"),
    "CEMUX": ("0", "1", "CE", "INV"),
    "CLKMUX": ("CLK", "INV"),
    "LSRMUX": ("LSR", "INV"),
    "SRMODE": ("LSR_OVER_CE", "ASYNC"),
    "REGSET": ("SET", "RESET"),
    "INJECT1_0": ("YES", "NO"),
    "INJECT1_1": ("YES", "NO"),
}
SYNTHESES = [
    "ice40",
    pytest.param("ecp5", marks=pytest.mark.long),
    pytest.param("xilinx", marks=pytest.mark.long),
]


def models_of(family):
    """Return the text of Yosys's models, and the names of their modules."""
    folder = Path(shutil.which("yosys")).resolve().parents[1] / "share/yosys" / family
    text = "\n".join(file.read_text() for file in (folder / "cells_sim.v", *folder.glob("*.vh")))
    modules = {m[1]: m[0] for m in re.finditer(r"(?ms)^module (\w+).*?endmodule", text)}
    if family == "ecp5":
        # In recent versions, Icarus cannot read these files whole.
        return "\n".join(modules[kind] for kind in modules.keys() & ECP5), modules.keys()
    return (folder / "cells_sim.v").read_text(), modules.keys()


def assert_same_as_icarus(file, family, rng, read=elaborate, cycles=64):
    """The module has the ports clk, x and y."""
    netlist = read([file], "m")
    inputs, outputs = (len(netlist.ports[name].nets) for name in "xy")
    bits = rng.integers(2, size=(1, cycles, inputs), dtype=np.uint8)
    steps = "".join(
        f'#1 x = {inputs}\'b{"".join(map(str, row[::-1]))}; #1 $display("%b", y); '
        "clk = 1; #1 clk = 0;\n"
        for row in bits[0]
    )
    (file.parent / "bench.v").write_text(
        f"module bench; reg clk = 0; reg [{inputs - 1}:0] x; wire [{outputs - 1}:0] y;\n"
        f"m m (.clk(clk), .x(x), .y(y)); initial begin {steps} end endmodule"
    )
    (file.parent / "models.v").write_text(models_of(family)[0])
    build = ["iverilog", "-g2012", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", "-s", "bench", "-o", "bench"]
    subprocess.run([*build, "bench.v", file, "models.v"], cwd=file.parent, check=True)
    printed = subprocess.check_output(["vvp", "-n", "bench"], cwd=file.parent, text=True).split()
    ours = simulate_bits(netlist, {"x": bits}).outputs["y"][0]
    assert ["".join(map(str, row[::-1])) for row in ours] == printed


def random_instance(kind, primitive, rng, first_output):
    given = {}
    for name in primitive.parameters.split():
        if name in CHOICES:
            given[name] = f'"{rng.choice(CHOICES[name])}"'
        elif name.startswith("IS_") and not kind.endswith("_1"):
            given[name] = f"1'b{rng.integers(2)}"
        elif "INIT" in name:
            given[name] = f"64'h{rng.bytes(8).hex()}"
    is_falling = kind.endswith("_1") or kind.startswith("SB_DFFN")
    is_falling |= given.get("IS_C_INVERTED") == "1'b1" or given.get("CLKMUX") == '"INV"'
    pins, output = [], first_output
    for pin, (direction, width) in primitive.ports.items():
        if direction == "output":
            wire, output = f"y[{output + width - 1}:{output}]", output + width
        elif pin in CLOCKS and "Q" in primitive.ports:
            wire = "~clk" if is_falling else "clk"
        else:
            wire = "{" + ", ".join(f"x[{k}]" for k in rng.integers(24, size=width)) + "}"
        pins.append(f".{pin}({wire})")
    parameters = ", ".join(f".{name}({value})" for name, value in given.items())
    head = f"{kind} #({parameters})" if given else kind
    return f"{head} u{first_output} ({', '.join(pins)});", output


@pytest.mark.parametrize("family", FAMILIES)
def test_each_primitive_computes_what_its_simulation_model_does(tmp_path, family, rng):
    _, modelled = models_of(family)
    lines, outputs = [], 0
    for kind, primitive in FAMILIES[family].items():
        if kind in modelled - {"SB_IO", "TRELLIS_IO"}:
            for _ in range(24 if kind == "TRELLIS_FF" else 6 if primitive.parameters else 1):
                line, outputs = random_instance(kind, primitive, rng, outputs)
                lines.append(line)
    assert len(lines) > 25
    ports = f"input clk, input [23:0] x, output [{outputs - 1}:0] y"
    assert_same_as_icarus(module(tmp_path, "\n".join(lines), ports), family, rng)


@pytest.mark.parametrize(
    ("family", "body"),
    [
        (
            "ice40",
            """wire a;
            SB_IO #(.PIN_TYPE(6'b000001)) i (.PACKAGE_PIN(x[0]), .D_IN_0(a));
            SB_IO #(.PIN_TYPE(6'b011001)) o (.PACKAGE_PIN(y), .D_OUT_0(a ^ x[1]));""",
        ),
        (
            "ecp5",
            """wire a; TRELLIS_IO #(.DIR("INPUT")) i (.B(x[0]), .O(a));
            TRELLIS_IO #(.DIR("OUTPUT")) o (.B(y), .I(a ^ x[1]));""",
        ),
    ],
)
def test_pads_pass_their_signal(tmp_path, family, body, rng):
    file = module(tmp_path, body, "input clk, input [1:0] x, output y")
    assert_same_as_icarus(file, family, rng, cycles=16)


def synthesised(source, family):
    script = f"read_verilog {source.name}; synth_{family} -top m; write_verilog gates.v"
    subprocess.run(["yosys", "-q", "-p", script], cwd=source.parent, check=True)
    return source.parent / "gates.v"


@pytest.mark.parametrize("family", SYNTHESES)
def test_a_synthesised_netlist_computes_what_the_simulation_models_do(tmp_path, family, rng):
    body = """reg [5:0] sum = 0; reg flag = 1, late = 0;
      wire [127:0] wide = 128'h9e3779b97f4a7c15f39cc0605cedc834;
      always @(posedge clk) if (x[0] & x[1]) sum <= 0; else if (x[2]) sum <= sum + x[8:3];
      always @(posedge clk) if (x[3]) flag <= 1; else flag <= wide[x[10:4]];
      always @(posedge clk or posedge x[9])
        if (x[9]) late <= 0; else if (x[4]) late <= sum < x[5:0];
      assign y = {sum, flag, late};"""
    gates = synthesised(module(tmp_path, body, "input clk, input [10:0] x, output [7:0] y"), family)
    for read in (elaborate, synthesize):
        assert_same_as_icarus(gates, family, rng, read)


@pytest.mark.parametrize("family", SYNTHESES)
@pytest.mark.parametrize("is_sound", [True, False])
def test_a_synthesised_gadget_keeps_its_verdict(tmp_path, family, is_sound):
    body = f"""reg [3:0] t;
      always @(posedge clk) t <= {{x0[0] & x0[1], x0[0] & x1[1] ^ rnd, x1[0] & x1[1],
        x1[0] & x0[1] ^ rnd}};
      assign y0 = t[3] ^ t[2], y1 = t[1] ^ {"t[0]" if is_sound else "x1[0] & x0[1] ^ rnd"};"""
    ports = "input clk, input [1:0] x0, x1, input rnd, output y0, y1"
    result = sharesmith.verify(synthesised(labelled(tmp_path, body, ports), family))
    assert (result.secure, result.leak_found) == (is_sound, not is_sound)
    assert "a LUT is one gate" in result.scope


REFRESH = """wire c, m0, m1, high, low; BUFG b (.I(clk), .O(c)); VCC v (.P(high)); GND g (.G(low));
  LUT2 #(.INIT(4'h6)) u1 (.I0(x1), .I1(rnd), .O(m1));
  FDRE f0 (.C(c), .CE(high), .R(low), .D(m0), .Q(y0));
  FDCE f1 (.C(c), .CE(1'b1), .CLR(low), .D(m1), .Q(y1));
"""


@pytest.mark.parametrize(
    ("lut", "secure"),
    [
        ("LUT2 #(.INIT(4'h6)) u0 (.I0(x0), .I1(rnd), .O(m0));", True),
        ("LUT2 u0 (.I0(x0), .I1(rnd), .O(m0)); defparam u0.INIT = 6;", True),
        ("LUT3 #(.INIT(8'h66)) u0 (.I0(x0), .I1(rnd), .I2(), .O(m0));", True),
        ("LUT4 #(.INIT(16'h6666)) u0 (.A(x0), .B(rnd), .C(1'bx), .D(low), .Z(m0));", True),
        ("SB_LUT4 #(.LUT_INIT(16'h0006)) u0 (.I0(x0), .I1(rnd), .O(m0));", True),
        # The table ignores the other share, which still reaches the LUT.
        ("LUT3 #(.INIT(8'h66)) u0 (.I0(x0), .I1(rnd), .I2(x1), .O(m0));", False),
        ("LUT4 #(.INIT(16'h6666)) u0 (.A(x0), .B(rnd), .C(low), .D(x1), .Z(m0));", False),
        ("LUT6_2 #(.INIT({16{4'h6}})) u0 (.I0(x0), .I1(rnd), .I5(x1), .O5(m0));", False),
        (
            "wire [7:0] o; CARRY8 u0 (.CI(rnd), .CI_TOP(x1), .DI(8'b0), .S({7'b0, x0}), .O(o));"
            "assign m0 = o[0];",
            False,
        ),
        (
            "wire [7:0] o; CARRY8 u0 (.CI(rnd), .CI_TOP(low), .DI(8'b0), .S({7'b0, x0}), .O(o));"
            "assign m0 = o[0];",
            True,
        ),
        ('(* SOFT_HLUTNM = "p" *) LUT2 #(.INIT(6)) u0 (.I0(x0), .I1(rnd), .O(m0));', True),
        ("MUXF7 u0 (.I0(x0 ^ rnd), .I1(x1), .S(low), .O(m0));", False),
    ],
)
def test_a_probe_on_a_lut_sees_all_its_inputs(tmp_path, lut, secure):
    result = sharesmith.verify(labelled(tmp_path, REFRESH + lut))
    assert (result.secure, result.leak_found) == (secure, not secure)


def test_a_lut_has_no_inner_wires(tmp_path):
    body = "LUT3 #(.INIT(8'h96)) u (.I0(x0), .I1(x1), .I2(rnd), .O(y0)); assign y1 = rnd;"
    file = labelled(tmp_path, body, "input x0, x1, rnd, output y0, y1")
    assert sharesmith.verify(file, model="standard").secure
    assert sharesmith.verify(file, model="glitch").leak_found


def test_the_model_of_power_up_that_vivado_appends_is_left_out(tmp_path):
    file = labelled(tmp_path, REFRESH + "assign m0 = x0 ^ rnd;")
    ending = "`ifndef GLBL\n`define GLBL\nmodule glbl (); tri1 p_up; endmodule\n`endif\n"
    file.write_text("`timescale 1 ps / 1 ps\n" + file.read_text() + ending)
    assert sharesmith.verify(file).secure


def test_a_module_of_the_user_wins_over_a_primitive(tmp_path):
    file = module(tmp_path, "LUT2 u (.I0(a), .I1(b), .O(y));", "input a, b, output y")
    own = "module LUT2 (input I0, I1, output O); assign O = I0 | I1; endmodule"
    file.write_text(file.read_text() + own)
    assert [cell.truth for cell in elaborate([file]).cells] == [0b1110]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("LUT2 #(.INIT(4'h6)) u (.I0(a), .O(y));", "an undefined value"),
        ("LUT2 #(.INIT(4'h6)) u (.I0(a), .I1(1'bx), .O(y));", "an undefined value"),
        ("LUT2 #(.INIT(4'b01x0)) u (.I0(a), .I1(b), .O(y));", "INIT is not a number of 4 defined"),
        ("LUT2 #(.INTI(4'h6)) u (.I0(a), .I1(b), .O(y));", "parameter INTI is not known"),
        ("LUT2 #(.INIT(4'h6)) u (y, a, b);", "connected by position"),
        ('(* INIT = "6" *) LUT2 u (.I0(a), .I1(b), .O(y));', "INIT is given as an attribute"),
        ("(* init = 6 *) LUT2 #(.INIT(0)) u (.A(a), .B(b), .Z(y));", "INIT is given as an attr"),
        ("(* INIT = 1 *) FDRE u (.C(clk), .CE(b), .D(a), .Q(y), .R(b));", "INIT is given as an"),
        (
            '(* REGSET = "SET" *) TRELLIS_FF u (.CLK(clk), .LSR(b), .DI(a), .Q(y));',
            "REGSET is given",
        ),
        ("SB_LUT4 u (.I0(a), .I1(b), .O(y)) /* synthesis LUT_INIT = 6 */;", "no table.*LUT_INIT"),
        ("LUT6_2 u (.I0(a), .I1(b), .O5(y));", "it has no table"),
        ("CCU2C #(.INIT0(6)) u (.A1(a), .B1(b), .S1(y));", "no table.*INIT1"),
        ("NAND2 #(.INIT(6)) u (.A(a), .B(b), .Y(y));", "a library cell has none"),
        ("FDRE u (.C(clk), .D(a), .Q(y), .R(b));", "an undefined value"),
        ('TRELLIS_FF #(.SRMODE("X")) u (.CLK(clk), .LSR(b), .DI(a), .Q(y));', "its SRMODE is 'X'"),
        ("SRL16E u (.CLK(clk), .D(a), .Q(y));", "SRL16E is a shift register.*-nosrl"),
        ("wire c; BUFGCE g (.I(clk), .CE(b), .O(c)); SB_DFF u (.C(c), .D(a), .Q(y));", "gated"),
    ],
)
def test_what_cannot_be_modelled_is_refused_at_its_line(tmp_path, body, message):
    with pytest.raises(InputError, match=f"m.v:2: .*{message}"):
        elaborate([module(tmp_path, body, "input clk, a, b, output y")], "m")
