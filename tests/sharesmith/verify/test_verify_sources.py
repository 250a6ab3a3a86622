"""`verify` on sources as projects really have them, and what its verdict says of their ports."""

import re

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._commands.gen.design_sources import write_design
from sharesmith._masked_rtl.netlist.front_ends import slang
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._verify import session
from support.broken_designs import sound_design
from support.probing.nl_files import write_nl
from support.rtl.verilog_files import labelled

PAIR = "input x0, x1"


def test_an_output_of_one_share_is_a_missing_share(tmp_path):
    with pytest.raises(InputError, match=r"\.nl:3: missing share: the inputs have 2 shares"):
        sharesmith.verify(write_nl(tmp_path, "in 0 0_0\nin 1 0_1\nout 0 0_0"))
    file = labelled(tmp_path, "assign y0 = x0 ^ x1;", "input x0, x1, x2, output y0")
    with pytest.raises(InputError, match=r"m\.v:1: missing share: the inputs have 3 shares"):
        sharesmith.verify(file, notion="uniform")
    file = labelled(tmp_path, "assign y0 = x0 ^ x1, y1 = x2;", "input x0, x1, x2, output y0, y1")
    assert sharesmith.verify(file, notion="uniform").secure is True


def test_the_verdict_shows_public_values_and_masks(tmp_path):
    file = labelled(tmp_path, "wire t = x0 ^ rnd;", "input x0, x1, rnd, en, rst, s")
    result = sharesmith.verify(file, public=["en=0", "rst=1,?", "s"])
    assert (result.public, result.masks) == (["en", "rst", "s"], ["rnd"])
    assert result.public_values == {"en": [0], "rst": [1, None], "s": [None]}
    assert "Public: en=0, rst=1,?, s (any value)\nMasks:  rnd" in str(result)


def test_every_port_without_a_role_is_listed_and_refresh_comes_last(cli, tmp_path):
    printed = cli("verify", labelled(tmp_path, "wire t = ~x0;", "input x0, x1, en, rst"))
    assert re.findall(r"port (\w+) has no role", printed.err) == ["en", "rst"]
    assert re.findall(r'SILVER = "(\w+)"', printed.err) == ["control", "0_0", "refresh"]


def test_without_slang_bind_is_refused_unless_the_preprocessor_drops_it(tmp_path, monkeypatch):
    monkeypatch.setattr(slang, "is_installed", lambda: False)
    file = labelled(tmp_path, "wire t = ~x0; // bind m j u (x0, x1);", PAIR)
    bound = "module j (input a, b); wire z = a ^ b; endmodule\n"
    bound += "`ifdef CHECK\nbind m j u (.a(x0), .b(x1));\n`endif\n"
    (other := tmp_path / "bound.sv").write_text(bound)
    assert sharesmith.verify([file, other], top="m").secure is True
    with pytest.raises(InputError, match=r"bound\.sv:3: Yosys ignores bind"):
        sharesmith.verify([file, other], top="m", define="CHECK")


def test_includes_defines_and_data_files(cli, tmp_path):
    (folder := tmp_path / "my; headers").mkdir()
    (folder / "names.vh").write_text("`define FIRST x0\n")
    (tmp_path / "rom.hex").write_text("0\n1\n1\n0\n")
    body = '`include "names.vh"\nreg rom [0:3]; initial $readmemh("rom.hex", rom);\n'
    file = labelled(tmp_path, body + "wire t = rom[{`FIRST, `SECOND}];", PAIR)
    assert "--include DIR" in cli("verify", file).err
    assert "--define NAME=VALUE" in cli("verify", file, "-I", folder).err
    for second, code in (("x0", 0), ("x1", 1)):
        assert cli("verify", file, "-I", folder, "-D", f"SECOND={second}").code == code


def test_a_test_bench_is_left_out_under_top(tmp_path):
    bench = "module tb; reg c; initial forever @(c) #1 $finish; m u (c, c); endmodule"
    (tmp_path / "tb.v").write_text(bench)
    files = [tmp_path / "tb.v", labelled(tmp_path, "wire t = x0 ^ x1;", PAIR)]
    assert sharesmith.verify(files, top="m").probes[0].source == f"{files[1]}:2"


@pytest.mark.parametrize(
    ("name", "fix"),
    [("m.sv", r"needs slang.*pip install '\.\[slang\]'"), ("m.v", r"name that ends in \.sv")],
)
def test_what_yosys_cannot_parse_names_the_way_to_slang(tmp_path, monkeypatch, name, fix):
    monkeypatch.setattr(slang, "is_installed", lambda: False)
    with pytest.raises(InputError, match=rf"{name}:2: .*{fix}"):
        sharesmith.verify(labelled(tmp_path, "chk: assert property (x0 |-> x1);", PAIR, name))


def test_library_cells_by_position_and_with_power_pins(tmp_path):
    with pytest.raises(InputError, match=r"m\.v:2: this XOR2 is connected by position"):
        sharesmith.verify(labelled(tmp_path, "wire t; XOR2 u (x0, x1, t);", PAIR))
    body = "wire t; XOR2 u (.A(x0), .B(x1), .Y(t), .VDD(1'b1), .VSS(1'b0));"
    result = sharesmith.verify(labelled(tmp_path, body, PAIR))
    assert result.secure is False and "from the built-in library" in result.scope


def test_a_module_may_be_named_like_a_library_cell(tmp_path):
    file = labelled(tmp_path, "DFF u (clk, x0, y0);", "input clk, x0, output y0")
    own = "(* keep_hierarchy *) module DFF (input c, d, output reg q);\n"
    (tmp_path / "own.v").write_text(own + "always @(posedge c) q <= ~d; endmodule")
    netlist = synthesize([file, tmp_path / "own.v"], "m")
    assert ([cell.kind for cell in netlist.cells], len(netlist.flip_flops)) == (["INV"], 1)


def test_export_of_a_file_points_to_a_design_json(cli, tmp_path):
    printed = cli("export", labelled(tmp_path, ""), "--to", "silver")
    assert printed.code == 2 and "write a design.json by hand" in printed.err


def test_checks_after_a_failure_are_cut_short(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "SECONDS_AFTER_FAILURE", 1e-7)
    design = write_design(*sound_design(), tmp_path / "design")
    result = sharesmith.verify(design.directory, order=3)
    function, probing, *later = result.checks
    assert (function.holds, probing.holds, result.secure) == (True, False, False)
    assert later and all("mend the failed check first" in check.argument for check in later)
