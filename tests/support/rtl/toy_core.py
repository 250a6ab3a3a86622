"""A small masked core, written by hand, and the edits that break it."""

from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from sharesmith._masked_rtl.setup.record import (
    MaskInput,
    NetlistSetup,
    Reset,
    SharedInput,
    SharedOutput,
)

SETUP = NetlistSetup(
    "toy",
    "clk",
    ports={},
    sharings=tuple(SharedInput(n, (f"{n}0", f"{n}1", f"{n}2")) for n in ("key", "in")),
    masks=(MaskInput("seed", "seed_used"),),
    outputs=(SharedOutput(("out0", "out1", "out2"), "out_valid"),),
    protocol=None,
    reset=Reset("rst", 1),
)

# Three rounds of two guarded 3-bit chi boxes, a rotation and a key addition.
SOURCE = """\
(* keep_hierarchy *)
module part (input [2:0] a, b, guard, output [2:0] y);
  wire [2:0] a1 = {a[0], a[2:1]}, a2 = {a[1:0], a[2]}, b1 = {b[0], b[2:1]}, b2 = {b[1:0], b[2]};
  assign y = a ^ (~a1 & a2) ^ (a1 & b2) ^ (b1 & a2) ^ guard;
endmodule
(* keep_hierarchy *)
module linear (input load, box, mix, send, input [5:0] x, y, key, in, zero, addend,
               output [5:0] next, out);
  wire [5:0] chosen = load ? key : mix ? {y[4:0], y[5]} ^ key : box ? 6'd0 : x;
  assign next = chosen ^ zero ^ addend;
  assign out = send ? x ^ in : 6'd0;
endmodule
module toy (input clk, rst, start, out_ready, input [17:0] nonce, seed,
            input [5:0] key0, key1, key2, in0, in1, in2,
            output [5:0] out0, out1, out2, output out_valid, seed_used);
  reg at_idle, at_box, at_mix, at_out;
  reg [1:0] round;
  reg [5:0] x0, x1, x2, y0, y1, y2;
  reg [2:0] g1, g2;
  wire load = at_idle & start & ~rst, box = at_box & ~rst, mix = at_mix & ~rst;
  wire last = round == 2'd2;
  wire [5:0] f0, f1, f2, d0, d1, d2;
  wire [5:0] guard1 = {x1[2:0], g1}, guard2 = {x2[2:0], g2};
  wire [5:0] r1 = {6{load}} & seed[5:0], r2 = {6{load}} & seed[11:6];
  wire [5:0] addend = {6{load}} & nonce[5:0] | {6{mix}} & {round, 2'd1, ~round};
  assign out_valid = at_out, seed_used = load;
  genvar k;
  for (k = 0; k < 6; k = k + 3) begin : boxes
    part p0 (x0[k+:3], x1[k+:3], guard1[k+:3], f0[k+:3]);
    part p1 (x1[k+:3], x2[k+:3], guard1[k+:3] ^ guard2[k+:3], f1[k+:3]);
    part p2 (x2[k+:3], x0[k+:3], guard2[k+:3], f2[k+:3]);
  end
  linear l0 (load, box, mix, at_out, x0, y0, key0, in0, r1 ^ r2, addend, d0, out0);
  linear l1 (load, box, mix, at_out, x1, y1, key1, in1, r1, 6'd0, d1, out1);
  linear l2 (load, box, mix, at_out, x2, y2, key2, in2, r2, 6'd0, d2, out2);
  always @(posedge clk) begin
    at_idle <= rst | at_idle & ~start | at_out & out_ready;
    at_box <= load | mix & ~last;
    at_mix <= box;
    at_out <= mix & last | at_out & ~out_ready & ~rst;
    round <= load ? 2'd0 : round + mix;
    {x0, x1, x2} <= {d0, d1, d2};
    {y0, y1, y2} <= box ? {f0, f1, f2} : 18'd0;
    if (load) {g1, g2} <= seed[17:12];
    if (box) {g1, g2} <= {x1[5:3], x2[5:3]};
  end
endmodule
"""


def toy_netlist(folder, *edits, mapped=False):
    """Each edit is a text of the source, and what replaces it."""
    text = SOURCE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path = folder / "toy.v"
    path.write_text(text)
    return (synthesize if mapped else elaborate)([path], "toy")
