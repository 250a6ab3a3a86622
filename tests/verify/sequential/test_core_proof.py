from dataclasses import replace

import pytest

from sharesmith._base.progress import silent
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.netlist.setups import environment_of
from sharesmith._verify.sequential.induction.proof import InductionProver
from support.rtl.toy_core import SETUP, toy_netlist

STAGE_REGISTER = "{y0, y1, y2} <= box ? {f0, f1, f2} : 18'd0;"
NO_STAGE_REGISTER = [
    ("at_box <= load | mix & ~last;", "at_box <= 0;"),
    ("at_mix <= box;", "at_mix <= load | mix & ~last;"),
    ("if (box) {g1", "if (mix) {g1"),
    *((f"x{k}, y{k}, key{k}", f"x{k}, f{k}, key{k}") for k in range(3)),
]


def prover(netlist, progress=silent, **limits):
    environment = environment_of(SETUP, netlist)
    return InductionProver(netlist, environment, Budget(Limits(**limits)), progress)


def verdicts(netlist, model="transition"):
    return tuple(check.holds for check in prover(netlist).prove(model))


@pytest.mark.parametrize("mapped", [False, True])
def test_a_sound_core_is_proved_with_or_without_its_names(tmp_path, mapped):
    netlist = toy_netlist(tmp_path, mapped=mapped)
    assert prover(netlist).check_control().holds
    assert verdicts(netlist) == verdicts(replace(netlist, names={})) == (True, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(
            "{x1[2:0], g1}, guard2 = {x2[2:0], g2}", "{3'd0, g1}, guard2 = {3'd0, g2}", id="guard"
        ),
        pytest.param("if (load) {g1, g2} <= seed[17:12];", "", id="seeding of the guards"),
        pytest.param("if (box) {g1, g2} <= {x1[5:3], x2[5:3]};", "", id="handing on of guards"),
        pytest.param("r2 = {6{load}} & seed[11:6]", "r2 = 0", id="half of a refresh"),
        pytest.param("seed_used = load", "seed_used = 0", id="renewal of the seed"),
        pytest.param("box ? 6'd0 : x", "x", id="clearing of the state"),
    ],
)
def test_a_core_without_one_of_its_parts_fails(tmp_path, old, new):
    checks = prover(toy_netlist(tmp_path, (old, new))).prove("transition")
    (failed,) = (check for check in checks if check.holds is False)
    assert "after reset, with at_" in failed.finding.reason


def test_a_core_without_its_stage_register_leaks_by_transitions_only(tmp_path):
    netlist = toy_netlist(tmp_path, *NO_STAGE_REGISTER)
    assert verdicts(netlist, "glitch") == (True, True)
    probing, _ = prover(netlist).prove("transition")
    assert (probing.holds, probing.argument) == (
        False,
        "a transition leak, confirmed by a simulated run",
    )
    first, second = probing.finding.secrets
    assert first != second
    assert "with at_mix" in probing.finding.reason


def test_a_glitch_leak_names_its_wire_and_what_it_sees(tmp_path):
    edit = "part p0 (x0[k+:3], x1[k+:3],", "wire [2:0] all = x0[k+:3] ^ x1[k+:3] ^ x2[k+:3];\n"
    unmasked = edit[1] + "part p0 (x0[k+:3], all ^ x0[k+:3] ^ x2[k+:3],"
    probing, _ = prover(toy_netlist(tmp_path, (edit[0], unmasked))).prove("glitch")
    (probe,) = probing.finding.probes
    assert ".all[" in probe.wire
    assert "toy.v:" in probe.source
    assert [name[:2] for name in sorted(probe.shares)] == ["x0", "x1", "x2"]
    assert set(probe.shares) <= set(probe.sees)


@pytest.mark.parametrize(
    ("condition", "state"),
    [("at_out & ~out_ready", "at_out"), ("at_mix & rst", "at_mix"), ("mix & last", "at_mix")],
)
def test_a_leak_in_one_rare_cycle_is_found(tmp_path, condition, state):
    stray = (
        f"{{y0, y1, y2}} <= box ? {{f0, f1, f2}} : {condition} ? {{z[0], z[5:1], 12'd0}} : 18'd0;"
    )
    wires = "wire last = round == 2'd2;"
    mixed = f"{wires}\n reg [5:0] z; always @(posedge clk) z <= key1 ^ key2;"
    probing, _ = prover(toy_netlist(tmp_path, (STAGE_REGISTER, stray), (wires, mixed))).prove(
        "transition"
    )
    assert probing.holds is False
    assert f"with {state}" in probing.finding.reason


def test_a_fault_that_the_counter_rules_out_is_not_reported(tmp_path):
    edit = "r2 = {6{load}} & seed[11:6]", "r2 = {6{load}} & seed[11:6] | {6{box & &round}} & x0"
    assert verdicts(toy_netlist(tmp_path, edit), "glitch") == (True, True)


def test_an_output_sharing_that_is_not_uniform_fails(tmp_path):
    edit = "send ? x ^ in : 6'd0", "send ? {x[5:1], x[1]} : 6'd0"
    _, uniform = prover(toy_netlist(tmp_path, edit)).prove("glitch")
    assert uniform.holds is False
    assert "out[1] are not jointly uniform" in uniform.finding.reason


def test_control_that_reads_a_share_fails(tmp_path):
    netlist = toy_netlist(tmp_path, ("round == 2'd2", "round == 2'd2 & x0[0]"))
    control = prover(netlist).check_control()
    assert control.holds is False
    assert "out_valid" in control.finding.reason


def test_limits_and_interrupts_never_give_a_pass(tmp_path):
    netlist = toy_netlist(tmp_path)
    for limit, advice in (({"timeout": 1e-6}, "--timeout"), ({"memory": 1 << 14}, "--memory")):
        probing, uniform = prover(netlist, **limit).prove("transition")
        assert (probing.holds, uniform.holds) == (None, None)
        assert advice in probing.argument

    def interrupt(label, done, total):
        if done > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prover(netlist, interrupt).prove("transition")


def test_a_select_may_come_from_a_wide_input(tmp_path):
    edits = [
        ("send ? x ^ in : 6'd0", "x & {6{send}} ^ in & {6{send}}"),
        ("box, mix, at_out, x", "box, mix, shown, x"),
        ("genvar k;", "wire shown = at_out & nonce[17];\n  genvar k;"),
    ]
    assert verdicts(toy_netlist(tmp_path, *edits)) == (True, True)
