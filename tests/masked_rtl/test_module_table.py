import random
import subprocess

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._commands.gen.options import DesignOptions
from sharesmith._commands.gen.sbox import find_sbox

GATE_BOX = """// The names b0 to b3 are wires.
module box (x, y);
  input [1:0] x;
  output [1:0] y;
  wire b0, b1, b2, b3;
  not u0 (b0, x[0]);
  not u1 (b1, x[1]);
  and u2 (b2, b0, x[1]);
  and u3 (b3, b1, x[0]);
  or  u4 (y[1], b2, b3);
  buf u5 (y[0], b0);
endmodule
"""
ARMS = "0: y = 1; 1: y = 2; 2: y = 3;"
BENCH = """module bench; reg [1:0] x; wire [1:0] y; box b(x, y);
initial begin x = 0; #1 $display("%d", y); $finish; end endmodule
"""


def module(body, more="", name="box"):
    return f"module {name}(input [1:0] x, output logic [1:0] y{more});\n{body}\nendmodule\n"


def read(folder, text, name=None, bits_out=None):
    (folder / "box.v").write_text(text)
    return find_sbox(folder / "box.v", DesignOptions(bits_out=bits_out, name=name))[0]


def test_gen_evaluates_gates_whose_wires_look_like_hex(tmp_path):
    (tmp_path / "gate_box.v").write_text(GATE_BOX)
    design = sharesmith.gen(tmp_path / "gate_box.v", output=tmp_path / "out")
    assert (design.table, design.bits_out) == ([1, 2, 3, 0], 2)
    assert "the Verilog module box, evaluated on every input" in str(design)


SAME_TABLE = {
    "names": module("wire a, b, c, d; assign {a, b} = x, {c, d} = {a ^ b, !b}, y = {c, d};"),
    "logic around a case": module(
        "reg [1:0] t; always @* case (x) 0: t = 0; 1: t = 3; 2: t = 2; 3: t = 1; endcase\n"
        "assign y = t ^ 1;"
    ),
    "idle default": module(f"always_comb case (x) {ARMS} 3: y = 0; default: y = 'x; endcase"),
    "wildcards": module("always @* casez (x) 2'b?0: y = x | 1; 1: y = 2; default y = 0; endcase"),
    "packed constant": module("localparam [7:0] S = {2'd0, 6'o71}; assign y = S[2 * x +: 2];"),
    "macros": module("`ifdef OLD\nassign y = x;\n`else\nassign y = x + 1;\n`endif"),
    "ascending ports": "module box(input [0:1] x, output [0:1] y);\n"
    "assign y[0] = x[0] ^ x[1], y[1] = !x[1]; endmodule",
    "pipeline": module(
        "reg [1:0] t; always @(posedge clk) begin t <= x; y <= t + 1; end", ", input clk"
    ),
    "bare function": "function [1:0] f;\n input [1:0] a;\n f = {^a, !a[0]};\nendfunction",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_verilog_gives_the_table_that_it_computes(tmp_path, form):
    assert read(tmp_path, SAME_TABLE[form]).table == (1, 2, 3, 0)


def test_a_rom_may_be_loaded_from_a_file(tmp_path):
    (tmp_path / "rom.hex").write_text("1\n2\n3\n0\n")
    rom = module('reg [1:0] rom [0:3]; initial $readmemh("rom.hex", rom); assign y = rom[x];')
    assert read(tmp_path, rom).table == (1, 2, 3, 0)


def test_the_port_gives_the_width(tmp_path):
    narrow = module("assign y = ^x;")
    assert read(tmp_path, narrow).bits_out == 2
    assert read(tmp_path, narrow, bits_out=1).bits_out == 1
    with pytest.raises(InputError, match=r"box\.v: entry 1 is 2 .* beyond --bits-out 1"):
        read(tmp_path, GATE_BOX, bits_out=1)


def test_the_name_chooses_only_where_there_is_no_one_top(tmp_path):
    two = GATE_BOX + module("assign y = x - 1;", name="inverse")
    with pytest.raises(InputError, match="Give --name one of: box, inverse"):
        read(tmp_path, two)
    assert read(tmp_path, two, "inverse").table == (3, 0, 1, 2)
    with pytest.raises(InputError, match="--name MODULE"):
        read(tmp_path, GATE_BOX + BENCH)
    assert read(tmp_path, GATE_BOX + BENCH, "box").table == (1, 2, 3, 0)
    around = GATE_BOX + module("box b(~x, y);", name="top")
    assert read(tmp_path, around, "box").table == (0, 3, 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (module(f"always @* case (x) {ARMS} default: y = 'x; endcase"), "undefined.*input 0x3"),
        (module("always @* if (x != 2) y = x; else y = 'x;"), "undefined.*input 0x2"),
        (module(f"always @* begin y = 'x; case (x) {ARMS} endcase end"), "undefined.*input 0x3"),
        (module(f"always @* (* full_case *) case (x) {ARMS} endcase"), "undefined.*input 0x3"),
        (module("always @* case (x) 0: y = 1; 1: y = 'x; default: y = 0; endcase"), "input 0x1"),
        (
            module("reg [1:0] m [0:2]; initial {m[0], m[1], m[2]} = 6'o33; assign y = m[x];"),
            "undefined.*input 0x3",
        ),
        (
            f"function [1:0] y(input [1:0] x); case (x) {ARMS} endcase endfunction",
            "undefined.*input 0x3",
        ),
        (module("assign y = {x[0] & 1'bx, x[1]};"), "undefined.*input 0x1"),
        (module("assign y = {1'bx ^ 1'bx, x[1]};"), "undefined.*input 0x0"),
        (module("wire [5:0] s = 6'o71; assign y = s[2 * x +: 2];"), "undefined.*input 0x3"),
        (
            module("reg [1:0] m [0:3]; initial begin m[0] = 1; m[1] = 2; end assign y = m[x];"),
            "nothing drives it|undefined",
        ),
        (module(f"always @* case (x) {ARMS} endcase"), "is a latch"),
        (module("assign y = x[0] ? x : 2'bz;"), "three-state"),
        (module("assign y[0] = x[0];"), "nothing drives it"),
        (module("always @(posedge c) y <= y ^ x;", ", input c"), "stored state"),
        (
            module("reg [1:0] t; always @(posedge c) t <= x; assign y = t ^ x;", ", input c"),
            "several cycles",
        ),
        (
            module("reg t; always @(posedge c) t <= !t; assign y = x ^ t;", ", input c"),
            "stored state",
        ),
        (module("assign y = inverse ? ~x : x;", ", input inverse"), r"2 inputs \(x, inverse\)"),
        (module("assign y = x, z = ^x;", ", output z"), "2 outputs.*Add a module around it"),
        ("module m(input [8:0] x, output y); assign y = ^x; endmodule", "9 bits.*limit is 8"),
        (module("other u(x, y);"), "unknown gate other.*into the one file"),
        (module("assign y = ;"), r"box\.v:2: syntax error"),
        ("function [1:0] f(input [1:0] a);\nf = ;\nendfunction", r"box\.v:2: syntax error"),
    ],
    ids=lambda value: value[-45:],
)
def test_a_module_that_is_no_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def random_bodies(rng, n, m):
    """Yield the body of a module, and any other modules, in each style."""
    table = [rng.randrange(1 << m) for _ in range(1 << n)]
    arms = "".join(f"{n}'d{x}: f = {m}'h{y:x};\n" for x, y in enumerate(table))
    function = f"function [{m - 1}:0] f(input [{n - 1}:0] a); case (a)\n{arms}endcase endfunction"
    yield f"{function}\nassign y = f(x ^ (x >> 1)) + 1;", ""
    filled = "".join(f"rom[{x}] = {y};\n" for x, y in enumerate(table))
    yield f"reg [{m - 1}:0] rom [0:{len(table) - 1}]; initial begin {filled} end", ""
    wires, gates = [f"x[{k}]" for k in range(n)], []
    for k in range(4 * m + 4):
        kind = rng.choice(["and", "or", "xor", "nand", "nor", "xnor", "mix"])
        gates.append(f"wire b{k}; {kind} u{k}(b{k}, {rng.choice(wires)}, {rng.choice(wires)});")
        wires.append(f"b{k}")
    mix = "module mix(output c, input a, b); assign c = a & ~b; endmodule"
    gates.append("wire spare; mix u(spare, b0, b1);")
    yield "\n".join(gates) + f"\nassign y = {{{', '.join(wires[-m:])}}};", mix


@pytest.mark.parametrize(
    "seed", [2, 3, *(pytest.param(seed, marks=pytest.mark.long) for seed in (0, 1, *range(4, 16)))]
)
def test_random_modules_agree_with_icarus(tmp_path, seed):
    rng = random.Random(seed)
    n, m = 1 + seed % 8, rng.randint(1, 8)
    for body, others in random_bodies(rng, n, m):
        ranges = [rng.choice([f"[{bits - 1}:0]", f"[0:{bits - 1}]"]) for bits in (n, m)]
        body += "\nassign y = rom[x];" * ("rom" in body)
        text = (
            f"module box(input {ranges[0]} x, output {ranges[1]} y);\n{body}\nendmodule\n{others}"
        )
        table = read(tmp_path, text).table
        (tmp_path / "bench.v").write_text(
            f"module bench; reg [{n - 1}:0] x; wire [{m - 1}:0] y; integer k; box b(x, y);\n"
            f'initial for (k = 0; k < {1 << n}; k = k + 1) begin x = k; #1 $display("%d", y); end\n'
            "endmodule"
        )
        subprocess.run(["iverilog", "-o", "sim", "box.v", "bench.v"], cwd=tmp_path, check=True)
        printed = subprocess.check_output(["vvp", "-n", tmp_path / "sim"]).split()
        assert table == tuple(map(int, printed)), text
