"""`verify --cycles` on a run that is too long to unroll, and the advice that leads there."""

import re

import pytest

import sharesmith
from sharesmith._verify.sequential import datapath

CORE = """
module core (
  (* SILVER = "clock" *)   input        clk,
  (* SILVER = "control" *) input        load,
  (* SILVER = "[8:0]_0" *) input  [8:0] x0,
  (* SILVER = "[8:0]_1" *) input  [8:0] x1,
  (* SILVER = "[8:0]_2" *) input  [8:0] x2,
  (* SILVER = "[8:0]_0" *) output [8:0] y0,
  (* SILVER = "[8:0]_1" *) output [8:0] y1,
  (* SILVER = "[8:0]_2" *) output [8:0] y2
);
  function [8:0] f(input [8:0] u, v);
    f = {u[0], u[8:3], u[2] ^ u[0] & u[1] ^ u[0] & v[1] ^ v[0] & u[1], u[1]};
  endfunction
  reg [8:0] p, q, r;
  reg [6:0] count;
  always @(posedge clk) begin
    {p, q, r} <= load ? {x0, x1, x2} : {f(p, q), f(q, r), f(r, p)};
    count <= load ? 0 : count + 1;
  end
  assign {y0, y1, y2} = count == 90 ? {p, q, r} : 0;
  FAULT
endmodule
"""
LATE_LEAK = """
  reg [2:0] late;
  always @(posedge clk) late <= !load && count == 80 ? {p[0], q[0], r[0]} : 0;
  wire sum = ^late;
"""


@pytest.mark.parametrize(("fault", "secure"), [("", True), (LATE_LEAK, False)])
def test_the_advice_on_too_few_cycles_leads_to_a_decision(tmp_path, fault, secure):
    (file := tmp_path / "core.v").write_text(CORE.replace("FAULT", fault))
    flags = {"public": ["load=1,0"], "inputs": "fresh", "model": "glitch"}
    short = sharesmith.verify(file, cycles=4, **flags)
    (advised,) = re.findall(r"raise --cycles to (\d+) or more", short.checks[0].argument)
    assert (short.secure, advised) == (None, "92")
    whole = sharesmith.verify(file, cycles=92, **flags)
    assert whole.secure is secure and "the state was followed" in whole.checks[0].argument
    assert secure or "and many more, which --json lists" in " ".join(str(whole).split())


def test_a_register_that_is_never_reached_is_not_waited_for(tmp_path, monkeypatch):
    never = "reg stuck = 0, idle; always @(posedge clk) {stuck, idle} <= {stuck, stuck & p[0]};"
    (file := tmp_path / "core.v").write_text(CORE.replace("FAULT", never))
    cycles, fixed_bits = [], datapath.fixed_bits
    monkeypatch.setattr(datapath, "fixed_bits", lambda *a: cycles.append(a) or fixed_bits(*a))
    result = sharesmith.verify(file, cycles=4, public=["load=1,0"], inputs="fresh", model="glitch")
    assert result.secure is None and "check --public" in result.reason and len(cycles) < 1000
