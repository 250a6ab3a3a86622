"""Feedback passes only by an argument for all time, and those agree with long bounded runs."""

from collections import Counter
from dataclasses import replace

import pytest

import sharesmith
from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.explain.findings import all_hold
from sharesmith._verify.netlist.roles import assign_roles, sbox_roles
from sharesmith._verify.netlist.setups import environment_under
from sharesmith._verify.sequential.all_time import prove_all_time
from sharesmith._verify.sequential.induction.environment import DataInput, Environment, Update
from sharesmith._verify.sequential.induction.proof import InductionProver
from sharesmith._verify.sequential.timing import register_depth
from sharesmith._verify.sequential.unroll import INPUTS, Unrolling, unroll
from support.rtl.verilog_files import labelled

SERIAL = """reg [1:0] n = 0; reg [3:0] p = 0, q = 0;
  always @(posedge clk) begin n <= n + 1; if (n == 3) begin p <= {p, x0}; q <= {q, x1}; end end
  wire t = p[3] ^ q[3];"""
RINGS = """reg [4:0] p = 0; reg [6:0] q = 0;
  always @(posedge clk) if (load) begin p <= x0; q <= {x1, 1'b0}; end
    else begin p <= {p, p[4]}; q <= {q, q[6]}; end
  wire t = p[4] ^ q[6];"""
DOM = """reg [2:0] n; reg [1:0] inner, outer, c; wire [1:0] a = {x1[0], x0[0]}, b = {x1[1], x0[1]};
  always @(posedge clk) n <= rst ? 0 : n + 1;
  always @(EDGES) if (rst) {inner, outer, c} <= 0; else if (ENABLE) begin
    inner <= a & b; outer <= a & {b[0], b[1]} ^ {2{rnd}}; c <= inner ^ outer; end"""
# A Toffoli gate and a rotation: each share reads two shares, and the whole is a permutation.
ROUND = """function [2:0] f(input [2:0] u, v);
    f = {u[1:0], u[2] ^ u[0] & u[1] ^ u[0] & v[1] ^ v[0] & u[1]}; endfunction
  reg [2:0] p, q, r;"""
LOOP = f"""{ROUND} always @(posedge clk) if (rst) {{p, q, r}} <= 0;
  else if (en) {{p, q, r}} <= {{x0, x1, x2}}; else {{p, q, r}} <= {{f(p, q), f(q, r), f(r, p)}};"""
PIPELINE = f"""{ROUND} reg [2:0] s, t, w; always @(posedge clk) if (rst) {{p, q, r, s, t, w}} <= 0;
  else if (en) {{p, q, r, s, t, w}} <=
    {{f(x0, x1), f(x1, x2), f(x2, x0), f(p, q), f(q, r), f(r, p)}};
"""
LINEAR = """reg [1:0] p, q;
  always @(posedge clk) {p, q} <= en ? {x0, x1} : {p[0], ^p, q[0], ^q};"""
TWO = "input clk, rst, en, rnd, input [1:0] x0, x1"
THREE = "input clk, rst, en, input [2:0] x0, x1, x2"


def dom(edges, enable):
    return DOM.replace("EDGES", edges).replace("ENABLE", enable)


@pytest.mark.parametrize("body", [SERIAL, RINGS], ids=["serial", "rings"])
def test_a_late_leak_is_found(tmp_path, body):
    file = labelled(tmp_path, body, "input clk, load, x0, x1")
    assert sharesmith.verify(file, public="load=1,0").secure is False


@pytest.mark.parametrize(
    ("body", "ports", "inputs", "argument"),
    [
        (LINEAR, TWO, None, "share domains"),
        (dom("posedge clk", "n == 5"), TWO, None, "only holds values"),
        (dom("posedge clk or posedge rst", "en"), TWO, None, "only holds values"),
        (PIPELINE, THREE, None, "only holds values"),
        (LOOP, THREE, "fresh", "induction"),
    ],
    ids=["linear", "counter", "asynchronous", "threshold", "round"],
)
def test_everyday_circuits_are_proved_for_all_time(tmp_path, body, ports, inputs, argument):
    file = labelled(tmp_path, body, ports)
    result = sharesmith.verify(file, public=["rst", "en"], inputs=inputs, timeout=60)
    assert (result.secure, result.cycles) == (True, None)
    assert argument in result.checks[0].argument and "every cycle" in result.scope


def test_a_public_round_key_before_the_round_is_not_split_into_cases(tmp_path):
    body = """for (genvar i = 0; i < 24; i = i + 3) begin : box
      reg [2:0] p, q, r; wire [2:0] s = p ^ key[i+:3];
      always @(posedge clk) {p, q, r} <= en ? {x0[i+:3], x1[i+:3], x2[i+:3]}
        : {f(s, q), f(q, r), f(r, s)}; end"""
    ports = "input clk, en, input [23:0] key, x0, x1, x2"
    file = labelled(tmp_path, ROUND.removesuffix("reg [2:0] p, q, r;") + body, ports)
    result = sharesmith.verify(file, public=["en", "key"], inputs="fresh", timeout=60)
    assert result.secure and "induction" in result.checks[0].argument


def test_a_round_with_glitches_is_proved_in_the_standard_model_alone(tmp_path):
    file = labelled(tmp_path, f"{LOOP} wire t = p[0] ^ q[0] ^ (r[0] ^ p[1]);", THREE)
    options = {"public": ["rst", "en"], "inputs": "fresh"}
    result = sharesmith.verify(file, model="standard", **options)
    assert result.secure and "induction" in result.checks[0].argument
    assert sharesmith.verify(file, model="glitch", **options).secure is False


@pytest.mark.parametrize(("last", "secure"), [(5, True), (7, False)])
def test_a_given_control_is_followed_cycle_by_cycle(tmp_path, last, secure):
    """The shares meet only if the counter gets to 7."""
    body = f"""{LOOP} reg [2:0] n; reg u, v; always @(posedge clk) begin
      n <= rst || n == {last} ? 0 : n + 1; {{u, v}} <= n == 7 ? {{p[0] ^ q[0], r[0]}} : 0; end
      wire t = u ^ v;"""
    file = labelled(tmp_path, body, THREE)
    result = sharesmith.verify(file, public=["rst=1,0", "en=0,1,0"], inputs="fresh", model="glitch")
    assert result.secure is secure
    assert ("under the given control" in result.checks[0].argument) is secure


@pytest.mark.parametrize(
    ("then", "secure"), [(Update.CLEAR, True), (Update.NEW, True), (Update.KEEP, False)]
)
def test_the_inputs_of_one_long_operation_follow_their_schedule(tmp_path, then, secure):
    netlist = elaborate([labelled(tmp_path, LOOP, THREE)], None)
    shares = tuple(net for k in range(3) for net in netlist.ports[f"x{k}"].nets)
    data = DataInput("x", shares, 3, (Update.CLEAR, Update.NEW, then))
    public = {"rst": (1, *[0] * 300, 1), "en": (0, 1, 0)}
    prover = InductionProver(netlist, Environment((data,), public, "rst"), Budget(Limits()), silent)
    checks = prover.prove("transition")
    assert all_hold(check.holds for check in checks) is secure
    assert ("302 control states" in checks[0].argument) is secure


def test_a_round_that_is_not_uniform_is_not_proved(tmp_path):
    file = labelled(tmp_path, LOOP.replace("u[2] ^ ", ""), THREE)
    public = ["rst=0", "en=1,0"]
    assert sharesmith.verify(file, public=public, inputs="fresh", timeout=60).secure is False


def test_a_held_input_meets_the_state_at_the_load_multiplexer(tmp_path):
    result = sharesmith.verify(labelled(tmp_path, LOOP, THREE), public=["rst=0", "en=1,0"])
    assert result.secure is False and "--inputs held" in result.checks[0].argument
    assert "With --inputs fresh it is proved for every cycle" in result.scope


def test_a_bound_that_the_shares_have_not_crossed_is_no_pass(tmp_path):
    file = labelled(tmp_path, SERIAL.replace("p[3] ^ q[3]", "p[3]"), "input clk, x0, x1")
    short, enough = (sharesmith.verify(file, cycles=cycles) for cycles in (16, 17))
    assert (short.secure, enough.secure) == (None, True)
    assert "have not yet reached p[3] and 1 more" in short.checks[0].argument


def random_machine(rng, shares, loops):
    """Registers that hold or load under two controls. With `loops` they may read later ones."""
    inputs, mask, controls = list(range(2, 2 + shares)), 5, [6, 7]
    registers, cells = list(range(8, 8 + (shares if loops else 4))), []

    def gate(truth, *operands):
        cells.append(Cell("", tuple(map(int, operands)), 12 + len(cells), int(truth)))
        return cells[-1].output

    flip_flops = []
    for k, q in enumerate(registers):
        if loops:
            mixed = [mask, mask, q, rng.choice(registers), inputs[k]]
            value = gate(rng.choice([6, 6, 6, 8]), registers[k - 1], rng.choice(mixed))
            d = gate(0xCA, value, inputs[k], controls[rng.random() < 0.1])
        else:
            value = rng.choice(inputs + registers[:k])
            if rng.random() < 0.7:
                value = gate(rng.choice([6, 6, 8]), value, rng.choice([mask, *registers[:k]]))
            d = gate(0xCA, q, value, rng.choice(controls)) if rng.random() < 0.7 else int(value)
        flip_flops.append(FlipFlop(d, q, 0))
    gate(6, *rng.choice(registers, 2, replace=False))
    ports = [Port(f"x{k}", "input", (net,)) for k, net in enumerate(inputs)]
    ports += [Port("rnd", "input", (mask,)), Port("c", "input", (6, 7), {"SILVER": "control"})]
    by_name = {port.name: port for port in ports}
    return Netlist("m", 12 + len(cells), by_name, tuple(cells), tuple(flip_flops))


@pytest.mark.parametrize("model", ["standard", "glitch", "transition"])
@pytest.mark.parametrize("loops", [False, True])
def test_what_is_proved_for_all_time_survives_a_long_run(rng, loops, model):
    def holds(circuit, notion):
        return Prover(circuit, Budget(Limits(threads=1))).decide(notion, model, 1).holds

    transitions, wanted = model == "transition", "induction" if loops else "feedback only"
    proofs = refusals = 0
    while proofs < (2 if loops else 6) or refusals < 3:
        netlist = random_machine(rng, 3 if loops else 2, loops)
        roles = assign_roles(netlist, sbox_roles(netlist))
        if register_depth(netlist) is not None:
            continue
        modes = ["held", "fresh", "static"]
        proved = prove_all_time(netlist, roles, modes, 1, model, Budget(Limits(threads=1)), silent)
        for mode in proved:
            controls = tuple(rng.integers(4, size=16).tolist())
            for values, cycles in (((None,), 4), (controls, 16)):
                driven = assign_roles(netlist, sbox_roles(netlist), public={"c": values})
                run = Unrolling(cycles, mode, True, transitions)
                assert holds(unroll(netlist, driven, run), "probing")
        proofs += any(wanted in argument for argument in proved.values())
        refusals += not proved


@pytest.mark.parametrize("model", ["standard", "glitch", "transition"])
def test_the_induction_agrees_with_unrolling_under_a_fixed_control(rng, model):
    """Unrolling is exact, so it bears out each pass, and each leak that the induction reports."""
    budget, seen = Budget(Limits(threads=1)), Counter()
    while seen[True] < 25 or seen[None if model == "standard" else False] < 15:
        netlist = random_machine(rng, 3, rng.random() < 0.7)
        started = [replace(f, initial=[0, 1, None][rng.integers(3)]) for f in netlist.flip_flops]
        netlist = replace(netlist, flip_flops=tuple(started))
        public = {"c": tuple(rng.integers(4, size=rng.integers(1, 6)).tolist())}
        roles = assign_roles(netlist, sbox_roles(netlist), public=public)
        mode = INPUTS[rng.integers(3)]
        prover = InductionProver(netlist, environment_under(roles, mode), budget, silent)
        holds = prover.prove(model)[0].holds
        seen[holds] += 1
        if holds is not None:
            circuit = unroll(netlist, roles, Unrolling(14, mode, True, model == "transition"))
            assert Prover(circuit, budget).decide("probing", model, 1).holds is holds
