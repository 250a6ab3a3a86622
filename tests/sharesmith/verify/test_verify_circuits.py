"""`verify` on .nl and Verilog files."""

import csv
import re
import shlex
from xml.etree import ElementTree

import pytest

import sharesmith
from sharesmith._verify.interop.nl import read_nl
from support.probing.nl_files import write_nl
from support.rtl.verilog_files import CIRCUITS, labelled, vendor_library

MANUAL = CIRCUITS.parent / "guide" / "verification.md"
DOCUMENTED = re.findall(r"`(\w+\.v[^`]*)` (passes|fails)", MANUAL.read_text())
SMALL = ["dom1", "dom2", "hpc1_1", "hpc2_1", "para1", "mulPINI1", "sharedSbox_non-uniform"]


@pytest.mark.parametrize(("arguments", "verdict"), DOCUMENTED)
def test_the_manuals_circuits_get_the_verdicts_that_it_gives(cli, arguments, verdict):
    file, *flags = shlex.split(arguments)
    printed = cli("verify", CIRCUITS / file, *flags, "--memory", "256M", "--json")
    assert (printed.code, printed.json["secure"]) == (int(verdict == "fails"), verdict == "passes")


def test_the_manual_shows_each_option_changing_a_verdict():
    shown = " ".join(arguments for arguments, _ in DOCUMENTED)
    for option in ("order", "model", "notion", "inputs", "cycles", "role", "public"):
        assert f"--{option} " in shown


def as_verilog(circuit):
    """Write a .nl circuit as a designer would, with real registers."""
    ports, body = ['(* SILVER="clock" *) input ck'], []
    operators = {
        1: "~{}",
        8: "{} & {}",
        7: "~({} & {})",
        14: "{} | {}",
        6: "{} ^ {}",
        9: "{} ~^ {}",
    }
    for index, node in enumerate(circuit.nodes):
        operands = [f"n{operand}" for operand in node.operands]
        if node.kind == "gate":
            form = "~({} | {})" if (node.truth, len(operands)) == (1, 2) else operators[node.truth]
            body.append(f"wire n{index} = {form.format(*operands)};")
        elif node.kind == "register":
            body.append(f"reg n{index}; always @(posedge ck) n{index} <= {operands[0]};")
        else:
            role = "refresh" if node.kind == "random" else f"{node.secret}_{node.share}"
            ports.append(f'(* SILVER="{role}" *) input n{index}')
    for bit, shares in enumerate(circuit.outputs):
        ports.append(
            f'(* SILVER="{bit}_[0:{len(shares) - 1}]" *) output [0:{len(shares) - 1}] o{bit}'
        )
        body.append(f"assign o{bit} = {{{', '.join(f'n{wire}' for wire in shares)}}};")
    return "\n".join(body), ", ".join(ports)


@pytest.mark.parametrize("form", ["nl", "verilog"])
@pytest.mark.parametrize("name", SMALL)
def test_the_table_of_a_reference_gadget(shared, tmp_path, name, form):
    file = shared / "netlists" / f"{name}.nl"
    with (file.parent / "expected.csv").open() as rows:
        expected = next(row for row in csv.DictReader(rows) if row["file"] == file.name)
    if form == "verilog":
        file = labelled(tmp_path, *as_verilog(read_nl(file)))
    result = sharesmith.verify(file, notion="all")
    *orders, uniform = result.table
    found = {f"{c.name}_{c.model.replace('glitch', 'robust')}": c.highest_order for c in orders}
    assert found == {key: int(expected[key]) for key in found} and len(found) == 8
    assert uniform.holds == (expected["uniform"] == "yes")
    robust = [order for key, order in found.items() if key.endswith("robust")]
    assert result.secure == (uniform.holds and min(robust) >= 1)


def test_a_counterexample_names_the_wire_its_line_and_two_secrets(cli, tmp_path):
    body = "wire harmless = x0 ^ rnd;\nwire bad = x0 & x1;\nassign y0 = ~bad ^ harmless, y1 = rnd;"
    file, picture = labelled(tmp_path, body), tmp_path / "new" / "cone.svg"
    printed = cli("verify", file, "--picture", picture, "--json")
    shares = ["x0", "x1"]
    assert (printed.code, printed.json["secure"]) == (1, False)
    assert printed.json["probes"] == [
        {"wire": "bad", "source": f"{file}:3", "sees": shares, "shares": shares}
    ]
    assert printed.json["secrets"] == [{"x": 0}, {"x": 1}]
    assert {"bad", "AND", "x0", "share 1"} <= set(ElementTree.parse(picture).getroot().itertext())
    assert f"Probe:   bad at {file}:3" in cli("verify", file).out


def test_names_stay_text_in_the_picture(tmp_path):
    result = sharesmith.verify(write_nl(tmp_path, "in 0 0_0\nin 1 0_1\nor 0 1 # <b>&\x01"))
    assert "or 2 (<b>&)" in ElementTree.fromstring(result.svg).itertext()
    assert "<b>" not in result._repr_html_()


def test_a_large_cone_is_cut_down_to_the_paths_that_leak(tmp_path):
    chain = "".join(f"ref 0\nand {2 * k} {2 * k + 1}\n" for k in range(1, 100))
    text = f"in 0 0_0\nin 1 0_1\nnot 0\n{chain}xor 200 1"
    result = sharesmith.verify(write_nl(tmp_path, text))
    assert "99 more wires of the cone are left out" in result.svg
    assert "part of the cone" in str(result) and len(str(result).splitlines()) < 60


LEAKS_THAT_SYNTHESIS_HIDES = {
    "unread": "wire t = x0 ^ x1; assign y0 = x0;",
    "cancelled": "assign y0 = (x0 ^ x1) ^ x1;",
    "times zero": "assign y0 = (x0 ^ x1) & 1'b0;",
    "equal sides": "assign y0 = (x0 ^ x1) ? rnd : rnd;",
    "unread register": "reg t; always @(posedge clk) t <= x0 ^ x1; assign y0 = x0;",
    "mask cancels": "reg p, q; always @(posedge clk) {p, q} <= {x0 ^ rnd, x1 ^ rnd}; "
    "assign y0 = p ^ q;",
}


@pytest.mark.parametrize("model", ["standard", "glitch"])
@pytest.mark.parametrize("case", LEAKS_THAT_SYNTHESIS_HIDES)
def test_reading_removes_no_leak(tmp_path, case, model):
    file = labelled(tmp_path, LEAKS_THAT_SYNTHESIS_HIDES[case] + " assign y1 = x1;")
    assert sharesmith.verify(file, model=model).secure is False


SOUND = {
    "array of shares": "reg s [0:1]; always @(posedge clk) begin s[0] <= x0; s[1] <= x1; end "
    "assign y0 = s[0], y1 = s[1];",
    "constant shift": "wire [1:0] v = {x1, x0}; assign y0 = v, y1 = v >> 1;",
    "loop": "wire [1:0] v = {x1, x0}; reg [1:0] w; integer i; "
    "always @* for (i = 0; i < 2; i = i + 1) if (i == 0) w[i] = v[i]; else w[i] = ~v[i]; "
    "assign {y1, y0} = w;",
    "function": "function f(input a); f = a ^ rnd; endfunction reg p, q; "
    "always @(posedge clk) begin p <= f(x0); q <= f(x1); end assign y0 = p, y1 = q;",
    "assertion": "assign y0 = x0, y1 = x1; always @* assert ((y0 ^ y1) == (x0 ^ x1));",
}


@pytest.mark.parametrize("case", SOUND)
def test_reading_adds_no_leak(tmp_path, case):
    assert sharesmith.verify(labelled(tmp_path, SOUND[case])).secure is True


def test_the_order_of_operators_is_kept_and_a_cell_has_no_inner_wires(tmp_path):
    ports = "input x0, x1, rnd"
    for body, secure in {
        "wire t = x0 ^ rnd ^ x1;": True,
        "wire t = x0 ^ x1 ^ rnd;": False,
        "wire t; X3 u (.A(x0), .B(x1), .C(rnd), .Z(t));": True,
    }.items():
        file, library = labelled(tmp_path, body, ports), vendor_library(tmp_path)
        assert sharesmith.verify(file, model="standard", liberty=library).secure is secure


def test_a_fixed_select_stops_a_value_but_not_a_glitch(tmp_path):
    file = labelled(tmp_path, "wire t = x0 ^ (s & x1);", "input x0, x1, s")
    assert sharesmith.verify(file, public={"s": 0}, model="standard").secure is True
    assert sharesmith.verify(file, public="s", model="standard").secure is False
    assert sharesmith.verify(file, public={"s": 0}).secure is False


ENABLED = """reg [1:0] inner, outer;
  always @(posedge clk or posedge rst)
    if (rst) {inner, outer} <= 0;
    else if (en) begin inner <= a & b; outer <= a & {b[0], b[1]} ^ {2{MASK}}; end
  assign c = inner ^ outer;"""
ENABLED_PORTS = "input clk, rst, en, rnd, input [1:0] a, b, output [1:0] c"
ENABLED_ROLES = {"a": "0_[1:0]", "b": "1_[1:0]", "c": "0_[1:0]"}


@pytest.mark.parametrize("model", ["glitch", "transition"])
@pytest.mark.parametrize(("mask", "secure"), [("rnd", True), ("1'b0", False)])
def test_enables_and_resets(tmp_path, model, mask, secure):
    file = labelled(tmp_path, ENABLED.replace("MASK", mask), ENABLED_PORTS)
    result = sharesmith.verify(file, role=ENABLED_ROLES, public=["en", "rst"], model=model)
    assert result.secure is secure
    assert result.public == ["rst", "en", "the initial state"]
    assert ("covers every cycle" in result.scope) is secure


def test_a_default_bound_that_is_too_short_is_no_pass(cli, tmp_path):
    text = (CIRCUITS / "late_leak.v").read_text().replace("[2:0]", "[6:0]").replace("3'd5", "70")
    (file := tmp_path / "m.v").write_text(text)
    printed = cli("verify", file, "--json")
    assert (printed.code, printed.json["secure"]) == (2, None)
    advice = printed.json["checks"][0]["argument"]
    assert "the first 64 cycles" in advice and "add --cycles" in advice
    assert cli("verify", file, "--cycles", 72).code == 1
    assert "for 64 cycles" in cli("verify", file, "--cycles", 64).out


def test_a_leak_in_the_first_cycle_alone_is_found(tmp_path):
    body = "reg on = 0, p, q; always @(posedge clk) {on, p, q} <= {1'b1, x0 ^ rnd & on, x1};"
    file = labelled(tmp_path, body + " wire t = p ^ q;", "input clk, x0, x1, rnd")
    assert "from the initial state" in sharesmith.verify(file).checks[0].argument
    assert sharesmith.verify(file).secure is False


def test_an_attribute_lists_bits_as_they_are_declared(tmp_path):
    ports = '(* SILVER = "[1:0]_0, 0_1, 1_1" *) input [0:3] a'
    assert sharesmith.verify(labelled(tmp_path, "wire t = a[0] ^ a[2];", ports)).secure is True
    assert sharesmith.verify(labelled(tmp_path, "wire t = a[0] ^ a[3];", ports)).secure is False


def test_several_files(tmp_path):
    (tmp_path / "cell.sv").write_text(
        "module c(input a, b, output y);\nassign y = a ^ b;\nendmodule"
    )
    top = labelled(tmp_path, "wire t; c u (x0, x1, t);", "input x0, x1")
    result = sharesmith.verify([top, tmp_path / "cell.sv"])
    assert result.probes[0].source == f"{tmp_path}/cell.sv:2"


@pytest.mark.parametrize(
    ("ports", "flags", "message"),
    [
        ("input x0, x1, output z", [], 'm.v:1: port z has no role.*"0_0" \\*\\) output z'),
        ("input x0, x2", [], "m.v:1: port x0: missing share: .* share 1 of bit 0"),
        ("input [1:0] x0, input x1", [], "m.v:1: port x0: missing .* share 1 of bit 1"),
        ("input rnd", [], "m.v:1: m has no secret"),
        ('input x0, (* SILVER="0_0" *) input a', [], "label 0_0 is already used"),
        (
            'input x0, (* SILVER="0_1" *) input [1:0] a',
            [],
            "has 2 bits, but its role '0_1' names 1",
        ),
        ("input x0, x1, r", ["--role", "r=refersh"], "Did you mean 'refresh'"),
        ("input x0, x1", ["--role", "x2=0_2"], "m has no port 'x2'"),
        ("input x0, x1, s", ["--public", "s=2"], "does not fit its 1 bits"),
        ("input x0, x1, s", ["--public", "s=on"], "takes numbers or \\?"),
        ("input x0, x1", ["--cycles", 3], "--cycles has no effect"),
        ("input x0, x1", ["--notion", "uniform"], "the circuit has none"),
        ("input x0, x1", ["--core", "m0"], "--core has no effect on Verilog"),
        ("input x0, x1", ["--memory", "lots"], "a size such as 512M"),
        ("input x0, x1", ["--order", 0], "--order must be a whole number"),
        ("input x0, x1", ["--picture", "cone.png"], "must end in .svg"),
    ],
)
def test_bad_ports_and_flags(cli, tmp_path, ports, flags, message):
    body = "assign z = x0;" if "output z" in ports else "wire t = ~1'b0;"
    printed = cli("verify", labelled(tmp_path, body, ports), *flags)
    assert printed.code == 2
    assert re.search(message, printed.err, re.DOTALL)


def test_data_is_not_taken_for_a_clock(cli, tmp_path):
    printed = cli("verify", labelled(tmp_path, "wire t = x0 ^ (clk & x1);", "input clk, x0, x1"))
    assert printed.code == 2 and "taken as a clock, but it is data" in printed.err


@pytest.mark.parametrize("notion", ["probing", "all"])
@pytest.mark.parametrize("file", ["gadget.nl", CIRCUITS / "dom_and.v"])
def test_past_the_time_limit_there_is_no_decision(cli, tmp_path, file, notion):
    write_nl(tmp_path)
    printed = cli("verify", tmp_path / file, "--notion", notion, "--timeout", 1e-7, "--json")
    assert (printed.code, printed.json["secure"]) == (2, None)
    assert "the time limit of 1e-07 s ran out" in printed.json["checks"][0]["argument"]


@pytest.mark.parametrize("edge", ["", " or negedge rst_n"])
def test_a_circuit_held_in_reset_is_no_pass(edge, tmp_path):
    (tmp_path / "held.v").write_text(
        "module held(input clk, rst_n, x0, x1, output reg y0, y1); reg a, b;\n"
        f"always @(posedge clk{edge}) if (!rst_n) {{a, b, y0, y1}} <= 0;\n"
        "else {a, b, y0, y1} <= {x0, x1, a, b}; endmodule"
    )
    for held in ("rst_n=0", "rst_n=1,0"):
        result = sharesmith.verify(tmp_path / "held.v", public=held, shares=2)
        assert result.secure is None and "polarity" in result.reason
    running = sharesmith.verify(tmp_path / "held.v", public="rst_n=0,1", shares=2)
    assert running.secure and "function and uniformity are NOT checked" in running.scope
