"""Cores read as their description does, and a description's text stays text in them."""

import re
from itertools import product

import pytest

import sharesmith
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.emit.core.tables import comparison, equality, table_text
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.simulate.verilator import lint_warnings
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.language.bits import lookup
from sharesmith._share_gen.cipher.language.expressions import rewrite, source
from support.descriptions.small_aead import DESCRIPTION
from support.rtl.edited_cores import small_core

HOSTILE = r"""
from sharesmith.cipher import block_cipher, primitive, rounds, state, substitute

def módule(op):
    x, others = state("wire", 8), [state(name, 8) for name in NAMES]
    x.set(op.block)  # */ endmodule `define A /* verilator lint_off X */ $finish; "\
    for other in others:
        other.set(op.key)  # synopsys translate_off
    with primitive("a b\n*/ endmodule"):
        for r in rounds(2):
            substitute("gift", x.split(4))
            for other in others:
                x ^= other ^ r.pick([3, 12], 8)
    op.send(x)

NAMES = ["module", "clk", "at_1_x", "wire_q", "do_clear_wire", "verilator", "erase"]
CIPHER = block_cipher("odd", módule, key_bytes=1, block_bytes=1)
"""


def test_wires_are_named_after_statements_and_comments_give_their_lines(tmp_path):
    text = small_core(tmp_path, hold=4).verilog[0].read_text()
    lines = DESCRIPTION.split("\n")
    for statement in ("x.set(x.rol(3) ^ op.key)", "x ^= total", "op.send(x ^ block.padded)"):
        number = [line.strip() for line in lines].index(statement) + 1
        assert f"// small.py:{number}: {statement}\n" in text
    # Only a component function, whose modules take a parameter, may number its gates.
    code = re.sub(r"//.*|^module \w+ #(?s:.*?)^endmodule", "", text, flags=re.MULTILINE)
    numbered = set(re.findall(r"(?<![\w.'])([a-z]+)\d+\b", code))
    assert numbered == {"key", "in", "out", "linear"}
    for expected in ("do_add_total_to_x", "at_0_idle & ~rst & op_valid", "in_bytes < 2'd2"):
        assert expected in code
    assert "_permute_gift_stage1" in code and "stage0" not in code


def test_keywords_and_hostile_comments_do_not_break_a_core(tmp_path):
    (tmp_path / "odd`one.py").write_text(HOSTILE, encoding="utf-8")
    design = open_design(sharesmith.gen(tmp_path / "odd`one.py", shares=3, output=tmp_path / "out"))
    assert lint_warnings(design) == ""
    bench = design.directory / f"{design.top}_tb.v"
    run_tool("iverilog", ["-g2005", "-o", tmp_path / "bench", bench, *design.verilog])
    assert "PASS" in run_tool("vvp", [tmp_path / "bench"], cwd=design.directory).stdout
    netlist = elaborate(design.verilog, design.top)
    names = {netlist.names[flop.q] for flop in netlist.flip_flops}
    assert {name for name in names if name.startswith("at_")} == set(design.manifest["states"])


def test_a_comparison_marks_just_the_rows_of_its_table():
    for rows in (rows for rows in product([False, True], repeat=8) if len(set(rows)) > 1):
        python = re.sub(r"\d'd", "", comparison(["i % 2", "i % 4", "i"], rows))
        python = python.replace("&&", "and").replace("||", "or").replace("!(", "not (")
        assert tuple(eval(python, {"i": i}) for i in range(8)) == rows
    odd = [row in (1, 3, 5) for row in range(8)]
    assert comparison(["i[0]", "i[1:0]", "i"], odd) == "i[0] == 1'd1 && i < 3'd6"


def test_only_a_test_of_every_bit_is_an_equality():
    length = source("input", "length", 5)
    assert equality(rewrite(length.equals(12)).wires[0]) == (length.wires[0].node, 12)
    assert equality(rewrite(length[:4].equals(12)).wires[0]) is None
    assert equality(rewrite(length[:4].equals(12) & ~length[3]).wires[0]) is None


@pytest.mark.parametrize(
    ("entries", "text"),
    [
        ([0, 1, 3], "i < 2'd3 ? ~({2{1'b1}} << i) : 2'h0"),
        ([1, 2], "2'h1 << i"),
        ([0, 1, 2], "i < 2'd3 ? i[1:0] : 2'h0"),
        ([2, 0, 1], "i == 2'd0 ? 2'h2 :\ni == 2'd2 ? 2'h1 :\n2'h0"),
    ],
)
def test_a_table_is_written_as_the_rule_that_it_follows(entries, text):
    node = lookup(entries, source("input", "i", 2), 2).wires[0].node
    assert table_text("i", node, [0, 1]) == text
