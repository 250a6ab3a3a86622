import hashlib
import html
import json
import shlex
import shutil
import subprocess

import pytest

import sharesmith
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY

REFRESH = """
`include "mask.vh"
module refresh (input clk, a0, a1, r, en, output reg c0, c1);
  always @(posedge clk) begin c0 <= a0 ^ `MASK; c1 <= a1 ^ `MASK; end
endmodule
"""


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_command_of_a_python_call_gives_the_same_verdict(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, header = tmp_path / "it's a file.v", tmp_path / "inc" / "mask.vh"
    header.parent.mkdir()
    source.write_text(REFRESH)
    header.write_text("`define MASK `NAME")
    roles = {"a0": "0_0", "a1": "0_1", "c0": "0_0", "c1": "0_1", "r": "refresh"}
    options = {"role": roles, "public": {"en": [1, None]}, "define": {"NAME": "r"}}
    result = sharesmith.verify(source.name, include="inc", timeout=60, **options)
    tools = result.to_json()["tools"]
    again = cli(*shlex.split(tools["command"])[1:], "--json").json
    del again["tools"]["command"], tools["command"]
    assert result.secure and again == {**result.to_json(), "tools": tools}
    assert tools["inputs"] == {str(p.resolve()): sha256(p) for p in (source, header, GE_LIBRARY)}
    assert tools["versions"]["yosys"] == subprocess.check_output(["yosys", "-V"], text=True).strip()
    assert "arm-none-eabi-gcc" not in tools["versions"]

    header.write_text("`define MASK ~`NAME")
    edited = sharesmith.verify(source.name, include="inc", **options).tools
    assert edited.inputs != tools["inputs"]
    assert edited.built.keys() == tools["built"].keys() and edited.built != tools["built"]


def test_run_takes_a_netlist_with_its_library_and_reports_what_it_used(cli, tmp_path):
    folder, cells = tmp_path / "design", tmp_path / "my cells.lib"
    sharesmith.gen("pyjamask3", output=folder)
    cells.write_text(GE_LIBRARY.read_text().replace("NAND2", "ND2"))
    script = (
        "synth -top pyjamask3_ti3; dfflibmap -liberty c.lib; abc -liberty c.lib; "
        "write_verilog -noattr netlist.v"
    )
    shutil.copy(cells, folder / "c.lib")
    subprocess.run(["yosys", "-q", "-p", script, "pyjamask3_ti3.v"], cwd=folder, check=True)
    manifest = json.loads((folder / "design.json").read_text())
    (folder / "design.json").write_text(json.dumps(manifest | {"verilog": ["netlist.v"]}))

    options = {"target": "sim-rtl", "n": 2000, "output": folder}
    with pytest.raises(sharesmith.SharesmithError, match="ND2"):
        sharesmith.run(folder, **options)
    result = sharesmith.run(folder, liberty=cells, **options)
    assert result.passed and result.cost.liberty == cells.name
    page = html.unescape(result.report.read_text())
    assert f"--liberty '{cells}'" in result.tools.command and result.tools.command in page
    for path in (cells, folder / "netlist.v", folder / "pyjamask3_ti3_cortex_m.c"):
        assert sha256(path) in page
    assert result.tools.versions["arm-none-eabi-gcc"] in page
    assert {name.split()[0] for name in result.tools.built} == {"netlist", "image"}
    assert all(digest in page for digest in result.tools.built.values())


def test_a_store_is_not_resumed_on_other_cells(cli, tmp_path):
    design = sharesmith.gen("pyjamask3", output=tmp_path / "design")
    capture = ("capture", design.__fspath__(), "--target", "sim-rtl", "-o", tmp_path / "store")
    assert cli(*capture, "-n", 100, "--liberty", GE_LIBRARY).code == 0
    assert "liberty_sha256" in cli(*capture, "-n", 200, "--resume").err
    assert cli(*capture, "-n", 200, "--resume", "--liberty", GE_LIBRARY).code == 0
