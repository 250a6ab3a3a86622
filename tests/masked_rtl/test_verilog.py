import re
from dataclasses import replace

import pytest

import sharesmith
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup.pipeline import find_wrong_answers
from sharesmith._masked_rtl.simulate.verilator import lint_warnings
from sharesmith._share_gen.design import load_design
from support.designs import catalogue_design

DESIGNS = [("gift", 1), ("gift", 3), ("gift", 4), ("ascon", 3, "latency"), ("des1", 3)]


@pytest.mark.parametrize("which", DESIGNS, ids=str)
def test_lint_is_clean_and_the_ports_are_the_promised_ones(which):
    design = catalogue_design(*which)
    assert lint_warnings(design) == ""
    ports = {name: len(port.nets) for name, port in elaborate(design.verilog).ports.items()}
    assert ports == {
        "clk": 1,
        **{f"x{share}": design.bits_in for share in range(design.shares)},
        **({"rnd": design.random_bits} if design.random_bits else {}),
        **{f"y{share}": design.bits_out for share in range(design.shares)},
    }
    kept = re.findall(
        r"keep_hierarchy.*\nmodule \w+_stage\d+_share\d", design.verilog[0].read_text()
    )
    assert len(kept) == design.shares * (design.latency + 1)


def test_verilator_passes_right_designs_and_names_wrong_ones(tmp_path):
    folder = tmp_path / "a $(b) c"
    edited = load_design(sharesmith.gen("present", output=folder))
    source = edited.verilog[0]
    source.write_text(source.read_text().replace("assign y0[0] = ", "assign y0[0] = ~", 1))
    late = replace(catalogue_design("skinny4", 3), latency=2)
    faults = find_wrong_answers([edited, *(catalogue_design(*which) for which in DESIGNS), late])
    assert [fault.split()[:2] for fault in faults] == [
        ["present_ti3", "maps"],
        ["skinny4_ti3", "maps"],
    ]


def test_lint_reports_an_unused_wire(tmp_path):
    design = load_design(sharesmith.gen("gift", output=tmp_path))
    source = design.verilog[0]
    source.write_text(source.read_text().replace("endmodule", "wire spare = x0[0];\nendmodule", 1))
    assert "spare" in lint_warnings(design)
