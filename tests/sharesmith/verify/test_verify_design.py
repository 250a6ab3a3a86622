"""`verify` on designs and on compiled functions."""

import json
import shutil
import subprocess

import pytest

import sharesmith
from sharesmith._commands.gen.design_sources import write_design
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY
from support import broken_designs
from support.code.cortex import build_elf
from support.designs import catalogue_design


def verdicts(result):
    return {check.name: check.holds for check in result.checks}


def design_of(build, folder, **changes):
    """Write a design, and change keys of its design.json."""
    design = write_design(*build(), folder)
    (folder / "design.json").write_text(json.dumps({**design.manifest, **changes}))
    return design


def rtl_of(build, folder, **changes):
    return design_of(build, folder, c=[], c_cortex_m=[], **changes)


@pytest.mark.parametrize("shares", [3, 4])
def test_a_generated_design_is_proved(cli, shares):
    design = catalogue_design("gift", shares)
    printed = cli("verify", design.directory, "--json")
    result = printed.json
    assert (printed.code, result["secure"], result["probes"]) == (0, True, [])
    assert (result["sharings"][0], result["leak_found"]) == (
        [f"x{k}" for k in range(shares)],
        False,
    )
    assert (result["order"], result["model"], result["notion"]) == (1, "transition", "probing")
    proved = [check["name"] for check in result["checks"] if check["holds"] and check["argument"]]
    assert proved == ["function", "probing", "uniform", "compiled C", "portable C"]
    assert result["files"] == [f"{design.top}{end}" for end in (".v", "_cortex_m.c", ".c")]
    assert (result["unchecked"], result["reason"]) == ([], None)
    assert sharesmith.verify(design.verilog[0]).secure is True


def test_the_unprotected_twin_and_a_higher_order_fail():
    twin = sharesmith.verify(catalogue_design("gift", 1).directory)
    assert [verdicts(twin)[name] for name in ("function", "probing")] == [True, False]
    assert verdicts(twin)["compiled C"] is False
    second = sharesmith.verify(catalogue_design("gift", 3).verilog[0], order=2)
    assert (second.secure, len(second.probes), second.checks[0].highest_order) == (False, 2, 1)


@pytest.mark.parametrize("build", broken_designs.BROKEN_DESIGNS)
def test_a_broken_design_is_caught(tmp_path, build):
    design = rtl_of(build, tmp_path)
    result = sharesmith.verify(tmp_path)
    assert verdicts(result) == {"function": True, "probing": False, "uniform": True}
    (probe,) = result.probes
    assert probe.source.startswith(f"{design.verilog[0]}:")
    assert {share[:2] for share in probe.shares} == {"x0", "x1", "x2"}
    assert result.secrets[0] != result.secrets[1] and result.exit_code == 1
    if build is broken_designs.non_uniform_first_stage:
        assert all(signal.startswith("stage1_share") for signal in probe.sees)


def test_the_design_that_they_are_broken_from_passes(tmp_path):
    rtl_of(broken_designs.sound_design, tmp_path)
    result = sharesmith.verify(tmp_path, model="transition")
    assert result.secure is True and "lists no C" in result.scope


def test_a_wrong_table_fails_in_rtl_and_in_c(tmp_path):
    table = list(broken_designs.sound_design()[1].table)
    table[5] ^= 2
    design_of(broken_designs.sound_design, tmp_path, table=table)
    result = sharesmith.verify(tmp_path)
    failed = [name for name, holds in verdicts(result).items() if not holds]
    assert failed == ["function", "compiled C", "portable C"]
    assert [sum(bit << k for k, bit in enumerate(s.values())) for s in result.secrets] == [5]


def test_a_wrong_latency_fails(tmp_path):
    rtl_of(broken_designs.sound_design, tmp_path, latency=2)
    result = sharesmith.verify(tmp_path)
    assert result.secure is False and "not a pipeline of latency 2" in result.reason


def test_an_attribute_cannot_make_a_share_of_a_design_public(tmp_path):
    (file,) = rtl_of(broken_designs.register_layer_removed, tmp_path).verilog
    file.write_text(file.read_text().replace('"[3:0]_2" *) input', '"control" *) input'))
    result = sharesmith.verify(tmp_path)
    assert (verdicts(result)["probing"], result.public) == (False, [])


REGISTERED = """module m (input clk, x0, x1, rnd, output y0, y1);
  reg p, q, r;
  always @(posedge clk) {p, q, r} <= {x0 ^ rnd, x1, rnd};
  assign y0 = p ^ q, y1 = r;
endmodule"""
KEPT_APART = """
(* keep_hierarchy *) module add (input a, b, output y); assign y = a ^ b; endmodule
(* keep_hierarchy *) module mul (input a, b, output y); assign y = a & b; endmodule
module m (input x0, x1, input [1:0] rnd, output y0, y1);
  wire p, q, masked;
  mul u0 (x0, rnd[0], p); mul u1 (x1, rnd[0], q);
  add u2 (p, rnd[1], masked); add u3 (masked, q, y0);
  assign y1 = rnd[1];
endmodule"""
CAREFUL = "synth -flatten -top m"


@pytest.mark.parametrize(
    ("source", "careless", "model"),
    [
        (REGISTERED, f"{CAREFUL}; abc -dff -script +strash;dretime;map", "glitch"),
        (KEPT_APART, f"setattr -mod -unset keep_hierarchy; {CAREFUL}", "standard"),
    ],
    ids=["retimes", "merges"],
)
def test_a_synthesis_script_that_joins_shares_is_caught(tmp_path, source, careless, model):
    (tmp_path / "m.v").write_text(source)
    library = shutil.copy(GE_LIBRARY, tmp_path)
    for passes, secure in ((CAREFUL, True), (careless, False)):
        script = (
            f"read_verilog m.v; {passes}; dfflibmap -liberty ge.lib; abc -liberty ge.lib; "
            "opt_clean; write_verilog gates.v"
        )
        subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=True)
        result = sharesmith.verify(tmp_path / "gates.v", liberty=library, model=model, shares=2)
        assert verdicts(result)["probing"] is secure


def test_c_that_leaks_is_caught_in_a_design_and_in_an_elf(cli, tmp_path):
    design = design_of(broken_designs.sound_design, tmp_path, verilog=[])
    sound = build_elf(design, tmp_path / "sound")
    shape = "--function", design.top, "--shares", 3, "--bits-in", 4, "--bits-out", 4
    printed = cli("verify", sound, *shape, "--json")
    assert (printed.code, printed.json["model"]) == (0, "transition")
    result = sharesmith.verify(tmp_path, core="m0", level="Os")
    assert verdicts(result) == {"compiled C": True, "portable C": True}
    assert all(".c for Cortex-M0 at -Os" in check.argument for check in result.checks)
    assert "lists no Verilog" in result.scope and "Cortex-M0 at -Os" in result.scope

    design.c_cortex_m[0].write_text(
        f"void {design.top}(unsigned y[12], const unsigned x[12], const unsigned *rnd) {{\n"
        "  for (int k = 0; k < 4; k++) y[k] = x[k] ^ x[4+k] ^ x[8+k], y[4+k] = y[8+k] = 0;\n"
        "}\n"
    )
    assert cli("verify", tmp_path).code == 1
    printed = cli("verify", build_elf(design, tmp_path, check=False), *shape, "--json")
    (probe,) = printed.json["probes"]
    assert printed.code == 1 and probe["source"].endswith("_cortex_m.c:2")
    assert probe["instruction"] in probe["wire"] and len(probe["shares"]) == 3


@pytest.mark.parametrize(
    ("body", "leaks"), [("y[0] = x[0] ^ x[4] ^ x[8];", True), ("y[0] = x[0];", False)]
)
def test_c_that_is_wrong_still_reports_its_leak(tmp_path, body, leaks):
    design = design_of(broken_designs.sound_design, tmp_path, verilog=[], c_holds_interrupts=False)
    design.c_cortex_m[0].write_text(
        f"void {design.top}(unsigned y[12], const unsigned x[12], const void *rnd) {{ {body} }}\n"
    )
    result = sharesmith.verify(tmp_path)
    assert (result.secure, result.leak_found) == (False, leaks)
    assert result.checks[0].is_wrong_function and ("Probe:" in str(result)) == leaks


@pytest.mark.parametrize(
    ("build", "code"),
    [(broken_designs.sound_design, 2), (broken_designs.register_layer_removed, 1)],
)
def test_a_missing_compiler_is_no_pass(cli, tmp_path, monkeypatch, build, code):
    design_of(build, tmp_path)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if "gcc" in name else which(name))
    printed = cli("verify", tmp_path)
    assert printed.code == code and "arm-none-eabi-gcc was not found" in printed.out + printed.err


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("", ["--top", "m"], "--top has no effect on a design"),
        ("", ["--level", "O9"], "--level must be one of"),
        ("", ["--notion", "ni", "--core", "m0"], "no C is checked"),
        ("a.elf", ["--shares", 3], "Add --function, --bits-in, --bits-out"),
        ("a.elf", ["--model", "glitch"], "Machine code has no glitches"),
        ("a.elf", ["--notion", "sni"], "for --notion probing only"),
        ("a.o", [], "Link it first: arm-none-eabi-gcc"),
        ("a.txt", [], "Cannot tell what"),
        ("absent.nl", [], "There is no file or folder"),
    ],
)
def test_bad_arguments(cli, tmp_path, name, flags, message):
    design_of(broken_designs.sound_design, tmp_path)
    (tmp_path / "a.elf").touch()
    (tmp_path / "a.o").touch()
    (tmp_path / "a.txt").touch()
    printed = cli("verify", tmp_path / name, *flags)
    assert printed.code == 2 and message in printed.err


@pytest.mark.parametrize("ending", [".c", "_cortex_m.c"])
def test_either_c_file_fails_verify_and_run_if_it_alone_is_wrong(cli, tmp_path, ending):
    design = design_of(broken_designs.sound_design, tmp_path, verilog=[])
    wrong = "y0[0] = 0x100 ^ ".join(design.c[0].read_text().rsplit("y0[0] = ", 1))
    # The portable file hands a Cortex-M build over to the other, which must not include itself.
    handover = f'#include "{design.top}_cortex_m.c"'
    if ending != ".c":
        wrong = "#define SHARESMITH_PORTABLE\n" + wrong.replace(handover, "")
    (tmp_path / f"{design.top}{ending}").write_text(wrong)
    result = sharesmith.verify(tmp_path)
    is_portable = ending == ".c"
    assert verdicts(result) == {"compiled C": is_portable, "portable C": not is_portable}
    printed = cli("run", tmp_path, "-o", tmp_path)
    words = " ".join(printed.out.split())
    assert printed.code == 1 and "C fails:" in words and "in lane 8, the shares of y" in words


def test_files_that_no_check_reads_are_named(tmp_path):
    top = sharesmith.gen([0, 0, 0, 1], guards=True, output=tmp_path).top
    (tmp_path / f"{top}_layer.h").write_text("/* mine */")
    layer = [f"{top}_layer.v (guarded layer)", f"{top}_layer.h (guarded layer, edited since gen)"]
    result = sharesmith.verify(tmp_path, notion="uniform")
    assert result.files == [f"{top}.v"]
    assert result.unchecked == [f"{top}.c", f"{top}_cortex_m.c", *layer]
    assert f"NOT checked: {top}.c" in str(result)


def test_no_decision_has_a_reason(tmp_path):
    design_of(broken_designs.sound_design, tmp_path, verilog=[])
    result = sharesmith.verify(tmp_path, timeout=1e-6)
    assert result.secure is None and "--timeout" in result.reason
