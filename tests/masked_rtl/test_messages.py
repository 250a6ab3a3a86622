"""A `$display` or an assertion is no hardware, whether or not Yosys keeps it as a cell."""

import pytest

from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.rtl.verilog_files import module

PORTS = "input a, b, output y"
AND = 0b1000


@pytest.mark.parametrize("read", [elaborate, synthesize])
@pytest.mark.parametrize(
    "statement", ['$display("%b", a ^ b);', '$write("%b", ~(a | b) ^ a);', "cover (a ^ b);"]
)
def test_what_only_a_message_computes_is_no_hardware(tmp_path, read, statement):
    file = module(tmp_path, f"assign y = a & b; always @* {statement}", PORTS)
    assert [cell.truth for cell in read([file], "m").cells] == [AND]


def test_a_message_hides_no_logic_that_the_circuit_has(tmp_path):
    body = """wire t = a ^ b; always @* $display("%b", t);
      always @* if (a | b) begin y = a; $display("set"); end else y = b;"""
    netlist = elaborate([module(tmp_path, body, "input a, b, output reg y")])
    assert sorted(cell.kind for cell in netlist.cells) == ["$_MUX_", "$_OR_", "$_XOR_"]
