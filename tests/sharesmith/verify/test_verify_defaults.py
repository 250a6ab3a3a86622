"""With no flags, `verify` guesses no role, takes the strongest model, and drops no logic."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._commands.gen.design_sources import write_design
from sharesmith._commands.gen.generated import RTL_FOLDER
from support.broken_designs import sound_design
from support.probing.nl_files import write_nl
from support.rtl.verilog_files import CIRCUITS, labelled, module

FAULTY = Path(__file__).parents[2] / "support" / "faulty_circuits"
PAIR = "input clk, x0, x1"
AND_PORTS = "input clk, rst, en, input [1:0] x0, x1, rnd, output y0, y1"
NAMED = "wire a0 = x0[0], a1 = x1[0], b0 = x0[1], b1 = x1[1], r = rnd[0], s = rnd[1];\n"
HELD_MASK = f"""{NAMED} reg k0, k1;
  always @(posedge clk) ENABLE begin k0 <= b1 ^ r; k1 <= b0 ^ r; end
  assign y0 = a0 & (k0 ^ (b0 ^ r)) ^ s, y1 = a1 & (k1 ^ (b1 ^ r)) ^ s;"""
DOM = f"""{NAMED} reg [3:0] t;
  always @(posedge clk) ENABLE t <= {{a0 & b0, a0 & b1 ^ r, a1 & b1, a1 & b0 ^ r}};
  assign y0 = t[3] ^ t[2], y1 = t[1] ^ t[0];"""


def verdicts(result):
    return {check.name: check.holds for check in result.checks}


UNMASKED = {
    "chi": (None, None, 5),
    "majority": ("assign y0 = x0 & x1, y1 = x1 & x2, y2 = x2 & x0;", "x0, x1, x2", 3),
    "registered": ("reg p, q; always @(posedge clk) {p, q} <= {x0, x1 & x2};\n"
                   "assign y0 = p, y1 = q, y2 = x2;", "clk, x0, x1, x2", 3),
}  # fmt: skip


@pytest.mark.parametrize("case", UNMASKED)
def test_plain_bits_with_the_names_of_shares_never_pass(cli, tmp_path, case):
    body, inputs, count = UNMASKED[case]
    ports = f"input {inputs}, output y0, y1, y2"
    file = module(tmp_path, body, ports) if body else FAULTY / "plain_chi.v"
    refused = cli("verify", file)
    assert refused.code == 2 and "port x0 has no role" in refused.err
    assert "--shares N" in refused.err
    result = sharesmith.verify(file, shares=count)
    assert verdicts(result) == {"probing": True, "function": False}
    assert (result.exit_code, result.leak_found) == (1, False)
    assert "(y0 ^ y1 ^ y2" in result.reason and "depends on the masks" in result.reason
    assert result.sharings == [[f"x{share}" for share in range(count)]]


def test_a_name_makes_no_mask_and_shares_must_fit(tmp_path):
    ports = '(* SILVER = "0_[1:0]" *) input [1:0] a, input rnd'
    with pytest.raises(InputError, match="port rnd has no role"):
        sharesmith.verify(module(tmp_path, "wire t = a[0] ^ rnd;", ports))
    with pytest.raises(InputError, match="are x0 to x2, but chi has x0, x1, x2, x3, x4"):
        sharesmith.verify(FAULTY / "plain_chi.v", shares=3)
    with pytest.raises(InputError, match="--shares must be a whole number"):
        sharesmith.verify(FAULTY / "plain_chi.v", shares=0)


def test_a_netlist_of_our_verilog_has_a_short_way_to_a_verdict(cli, tmp_path):
    design = write_design(*sound_design(), tmp_path)
    script = f"synth -top {design.top}; write_verilog kept.v; write_verilog -noattr bare.v"
    subprocess.run(["yosys", "-q", "-p", script, *design.verilog], cwd=tmp_path, check=True)
    assert "Shares: x0 ^ x1 ^ x2\n" in cli("verify", tmp_path / "kept.v").out
    assert f"'sharesmith verify {tmp_path}'" in cli("verify", tmp_path / "bare.v").err
    assert cli("verify", tmp_path / "bare.v", "--shares", 3).code == 0


def test_a_guarded_layer_carries_its_roles(tmp_path):
    made = sharesmith.gen([0, 0, 0, 1], guards=True, output=tmp_path)
    result = sharesmith.verify([tmp_path / made.verilog[0], tmp_path / made.layer["verilog"]])
    assert (result.secure, result.masks) == (True, ["guard_in"])
    assert result.sharings == [["x0", "x1", "x2"]]


def test_an_sbox_is_held_to_its_promise_of_a_new_sharing_and_no_other_circuit_is(tmp_path):
    own = RTL_FOLDER / "aes_ti4.v"
    result = sharesmith.verify(own)
    assert result.secure and "held while the masks change is NOT covered" in result.scope
    text = own.read_text().replace('(* sharesmith_inputs = "fresh" *)', "")
    (tmp_path / "m.v").write_text(text)
    result = sharesmith.verify(tmp_path / "m.v")
    assert result.leak_found and "--inputs held" in result.checks[0].argument
    assert sharesmith.verify(tmp_path / "m.v", shares=4).secure is True
    made = sharesmith.gen("aes", shares=4, output=tmp_path / "design")
    (listed := tmp_path / "design" / made.verilog[0]).write_text(text)
    assert sharesmith.verify(listed).secure is True


def test_with_no_outputs_or_no_time_the_function_is_said_to_be_unchecked(tmp_path):
    result = sharesmith.verify(labelled(tmp_path, "wire t = ~x0;", PAIR))
    assert verdicts(result) == {"probing": True} and "function was NOT checked" in result.scope
    lost_share = "in 0 0_0\nin 1 0_1\nref 2\nout 0 0_0\nout 2 0_1"
    result = sharesmith.verify(write_nl(tmp_path, lost_share))
    assert (result.secure, result.model, result.sharings) == (True, "glitch", [["in 0", "in 1"]])
    assert "function is NOT checked" in result.scope


@pytest.mark.parametrize("model", [None, "glitch"])
@pytest.mark.parametrize("public", ["en=1", "en", "en=0,1"])
def test_a_circuit_that_needs_its_masks_held_is_checked_so(public, model):
    result = sharesmith.verify(FAULTY / "held_mask.v", public=public, model=model)
    assert verdicts(result) == {"probing": False, "function": True} and result.leak_found


@pytest.mark.parametrize("inputs", ["fresh", "held"])
@pytest.mark.parametrize("public", ["en=1", "en"])
def test_a_way_in_which_the_circuit_does_not_work_gives_no_pass(public, inputs):
    file = FAULTY / "held_mask.v"
    result = sharesmith.verify(file, public=public, inputs=inputs, model="glitch")
    assert verdicts(result) == {"probing": True, "function": False}
    assert f"(--inputs {inputs}), output bit 0 (c0 ^ c1) depends on the masks" in result.reason


def test_a_mode_that_works_does_not_vouch_for_another(tmp_path):
    body = HELD_MASK.replace("ENABLE", "").replace("y0 =", "y0 = en ? a0 :")
    file = labelled(tmp_path, body.replace("y1 =", "y1 = en ? a1 :"), AND_PORTS)
    for select, secure in (("en", False), ("en=1", True)):
        found = sharesmith.verify(file, public=["rst", select], inputs="fresh", model="glitch")
        assert found.secure is secure


def test_a_leak_that_needs_one_mask_held_and_another_new_is_found(tmp_path):
    # The outputs need r held. Only where s changes as well does x0 ^ r reach q.
    body = """wire r = rnd[0], s = rnd[1]; reg late_r, late_s, p, q, u;
      always @(posedge clk) {late_r, late_s, p, q, u} <= {r, s, x1 ^ r, (x0 ^ r) & u, s ^ late_s};
      reg early; always @(posedge clk) early <= x1 ^ r;
      reg later; always @(posedge clk) later <= early;
      reg last; always @(posedge clk) last <= later;
      wire t = q ^ last; assign y0 = x0 ^ late_r, y1 = x1 ^ r;"""
    file = labelled(tmp_path, body, f"{PAIR}, input [1:0] rnd, output y0, y1")
    assert sharesmith.verify(file, inputs="static", model="glitch").secure is True
    result = sharesmith.verify(file, model="glitch")
    assert result.leak_found and "the function needs held" in result.checks[0].argument


def test_a_leak_between_two_held_operations_is_found(tmp_path):
    # Only as x0 changes after two equal cycles does p hold the x0 that goes with the old x1.
    body = """reg a, b, c, p, u, v, w, q; always @(posedge clk) begin
      {a, b, c, p} <= {x0, a, b, (x0 ^ a) & a}; {u, v, w, q} <= {x1, u, v, w}; end
      wire t = p ^ q;"""
    file = labelled(tmp_path, body, PAIR)
    assert all(sharesmith.verify(file, inputs=way).secure for way in ("fresh", "held"))
    result = sharesmith.verify(file)
    assert result.leak_found and "one operation follows another" in result.checks[0].argument


@pytest.mark.parametrize("control", ["if (en)", "if (rst) {p, q, u, v, t} <= 0; else"])
def test_a_gadget_that_takes_new_masks_is_not_blamed_for_a_start_under_old_ones(tmp_path, control):
    body = f"""{NAMED} reg p, q, u, v; reg [3:0] t; always @(posedge clk) {control}
      {{p, q, u, v, t}} <= {{b0 ^ r, b1 ^ r, a0, a1, u & p, u & q ^ s, v & q, v & p ^ s}};
      assign y0 = t[3] ^ t[2], y1 = t[1] ^ t[0];"""
    file = labelled(tmp_path, body, AND_PORTS)
    result = sharesmith.verify(file, public=["rst", "en"])
    assert result.secure and "transitions are NOT covered (--inputs static" in result.scope
    assert sharesmith.verify(file, public=["rst", "en"], inputs="static").leak_found


def test_shares_that_take_turns_under_one_held_mask_leak(tmp_path):
    body = """reg u, v, p, q, bus; always @(posedge clk) begin
      {u, v} <= {x0 ^ rnd, x1 ^ rnd}; {p, q, bus} <= {u & ~turn, v & turn, p | q}; end
      assign y0 = u, y1 = v;"""
    file = labelled(tmp_path, body, f"{PAIR}, rnd, turn, output y0, y1")
    assert sharesmith.verify(file, public="turn", inputs="held").secure is True
    result = sharesmith.verify(file, public="turn")
    assert result.leak_found and "--inputs static" in result.checks[0].argument


def test_a_cores_file_points_to_its_folder(cli, tmp_path):
    made = sharesmith.gen("gift-64", output=tmp_path)
    printed = cli("verify", tmp_path / made.verilog[0])
    assert printed.code == 2 and f"'sharesmith verify {tmp_path}'" in printed.err


NEVER_WORKS = {
    "constant": ("assign y0 = rnd, y1 = rnd;", "changes with the secrets"),
    "never valid": (
        "reg on = 0, p, q; always @(posedge clk) {on, p, q} <= {on & en, x0 & on, x1 & on};\n"
        "assign y0 = p, y1 = q;",
        "never valid",
    ),
    "right only in reset": (
        "reg m; always @(posedge clk) if (rst) m <= 0; else if (en) m <= rnd;\n"
        "assign y0 = x0 ^ m, y1 = x1;",
        "depends on the masks",
    ),
    "right only at first": (
        "reg m = 0; always @(posedge clk) m <= rnd; assign y0 = x0 ^ m, y1 = x1;",
        "depends on the masks",
    ),
}


@pytest.mark.parametrize("case", NEVER_WORKS)
def test_the_function_cannot_hold_for_want_of_a_result(tmp_path, case):
    body, reason = NEVER_WORKS[case]
    file = labelled(tmp_path, body, f"{PAIR}, rst, en, rnd, output y0, y1")
    result = sharesmith.verify(file, public=["rst", "en"])
    assert verdicts(result) == {"probing": True, "function": None} and reason in result.reason


def test_one_right_output_does_not_excuse_another(tmp_path):
    ports = "input x0, x1, rnd, output [1:0] y0, y1"
    for upper, secure in (("rnd", True), ("1'b0", False)):
        file = labelled(tmp_path, f"assign y0 = {{rnd, x0}}, y1 = {{{upper}, x1}};", ports)
        assert sharesmith.verify(file).secure is secure


@pytest.mark.parametrize("public", [["rst=1,0", "en=0,1,0"], ["rst", "en"]])
def test_outputs_may_be_valid_late_and_for_one_cycle(tmp_path, public):
    body = """reg [6:0] n; reg p, q, u, v; always @(posedge clk) begin
      n <= rst ? 0 : n + (en || n != 0); if (en) {p, q} <= {x0, x1};
      u <= p ^ rnd; v <= q ^ (rnd & n == 100); end assign y0 = u, y1 = v;"""
    file = labelled(tmp_path, body, f"{PAIR}, rst, en, rnd, output y0, y1")
    assert verdicts(sharesmith.verify(file, public=public)) == {"probing": True, "function": True}


TIED = {
    "by a flag": ("", "if (en)", "en=1"),
    "by a constant": ("wire on = 1'b1;", "if (on)", "en=0"),
    "by a register": ("reg on = 1; always @(posedge clk) on <= 1;", "if (on)", "en=0"),
    "active low, behind a reset": ("", "if (rst & 1'b0) ; else if (!en)", "en=0"),
}


@pytest.mark.parametrize("gadget", [DOM, HELD_MASK], ids=["sound", "leaking"])
@pytest.mark.parametrize("case", TIED)
def test_an_enable_that_is_tied_on_changes_no_verdict(tmp_path, case, gadget):
    def outcomes(body, public):
        file = labelled(tmp_path, body, AND_PORTS)
        result = sharesmith.verify(file, public=["rst=0", public], notion="all")
        return verdicts(result), [check.highest_order for check in result.table], result.cycles

    declaration, condition, public = TIED[case]
    plain = outcomes(gadget.replace("ENABLE", ""), "en=1")
    assert outcomes(declaration + gadget.replace("ENABLE", condition), public) == plain
    assert plain[0]["transitions"] is (gadget == DOM)


def test_a_tied_enable_is_seen_in_gates_and_hides_no_other_path(tmp_path):
    register = "reg q; wire off = ~en; always @(posedge clk) q <= ~(~(en & x0) & ~(off & KEPT));"
    for kept, secure in (("q", True), ("(q ^ x1)", False)):
        file = labelled(tmp_path, register.replace("KEPT", kept), f"{PAIR}, en")
        result = sharesmith.verify(file, public="en=1", cycles=4)
        assert (result.secure, result.cycles) == (secure, None if secure else 4)


TURNS = """reg p, q, bus; always @(posedge clk) begin
  p <= x0 & ~turn; q <= x1 & turn; bus <= p | q; end"""
TRANSITIONS = {
    "a select": FAULTY / "overwrite.v",
    "an initial value": FAULTY / "steered_by_initial_value.v",
    "a toggle": "reg turn = 0; always @(posedge clk) turn <= ~turn;",
    "a later turn": "reg on = 0, turn = 0; always @(posedge clk) {on, turn} <= {1'b1, on};",
    "the other initial value": "reg turn = 1; always @(posedge clk) turn <= 0;",
}


@pytest.mark.parametrize("case", TRANSITIONS)
def test_a_clocked_circuit_is_checked_with_transitions(cli, tmp_path, case):
    file = TRANSITIONS[case]
    if isinstance(file, str):
        file = labelled(tmp_path, file + TURNS, PAIR)
    printed = cli("verify", file, "--json")
    assert (printed.code, printed.json["model"], printed.json["leak_found"]) == (
        1,
        "transition",
        True,
    )
    assert cli("verify", file, "--model", "glitch").code == 0


def test_the_table_of_all_notions_does_not_hide_a_transition(tmp_path):
    body = f"{TURNS} reg u, v; always @(posedge clk) {{u, v}} <= {{x0 ^ rnd, x1 ^ rnd}};"
    file = labelled(tmp_path, body + "assign y0 = u, y1 = v;", f"{PAIR}, rnd, turn, output y0, y1")
    result = sharesmith.verify(file, public="turn", notion="all")
    assert [name for name, holds in verdicts(result).items() if not holds] == ["transitions"]
    assert (result.exit_code, result.leak_found) == (1, True)
    assert sharesmith.verify(file, public="turn", notion="all", model="glitch").secure is True


def test_what_has_no_transitions_keeps_glitches():
    assert sharesmith.verify(CIRCUITS / "no_register.v").model == "glitch"
    result = sharesmith.verify(CIRCUITS / "dom_and.v", notion="sni")
    assert (result.model, result.secure, result.leak_found) == ("glitch", False, False)


def test_a_gadgets_notion_does_not_pass_with_a_probe_for_each_share():
    result = sharesmith.verify(CIRCUITS / "dom_and.v", notion="ni", order=2)
    assert verdicts(result) == {"ni": True, "probing": False, "function": True}


UNDEFINED = {
    "a literal": "reg q; always @(posedge clk) q <= 1'bx ^ x0 ^ x1;",
    "a word out of range": "reg z [0:1]; wire t = z[2] ^ x0 ^ x1;",
    "a register of x": "reg z; always @(posedge clk) z <= 1'bx; wire t = (z | 1'b1) ^ x0 ^ x1;",
    "an open pin": "wire t; NAND3 u (.A(x0), .B(x1), .Y(t));",
    "a comparison": "wire t = {x0, x1} == 2'b1x;",
}


@pytest.mark.parametrize("case", ["a bit out of range", *UNDEFINED])
def test_logic_that_an_undefined_value_touches_is_refused(cli, tmp_path, case):
    body = UNDEFINED.get(case)
    file = labelled(tmp_path, body, PAIR) if body else FAULTY / "undefined_bit.v"
    printed = cli("verify", file)
    assert printed.code == 2
    assert re.search(rf"{file.name}:{2 if body else 8}: an undefined value .* meets", printed.err)


def test_a_dont_care_keeps_its_select_and_a_spare_cell_is_no_fault(tmp_path):
    full = "reg t; always @* case (x0) 0, 1: t = x1; default: t = 1'bx; endcase"
    assert sharesmith.verify(labelled(tmp_path, full, PAIR)).leak_found
    assert sharesmith.verify(labelled(tmp_path, "NAND2 spare (.A(1'b0));", PAIR)).secure is True


def test_an_edit_that_synthesis_removes_from_a_design_is_read(tmp_path):
    design = write_design(*sound_design(), tmp_path)
    (tmp_path / "design.json").write_text(
        json.dumps({**design.manifest, "c": [], "c_cortex_m": []})
    )
    (file,) = design.verilog
    text = file.read_text()
    for value, holds in (("x0 ^ x1", True), ("x0 ^ x1 ^ x2", False)):
        file.write_text(text.replace("endmodule", f"wire [3:0] debug = {value};\nendmodule", 1))
        result = sharesmith.verify(tmp_path)
        assert (verdicts(result)["probing"], verdicts(result)["as written"]) == (True, holds)
        assert result.secure is holds
