"""No pass rests on one lucky cycle or mode, on an x, or on all sharings changing together."""

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from support.rtl.verilog_files import labelled

STATE = "input clk, input [2:0] x0, x1, output [2:0] y0, y1"
GADGET = "input clk, input [1:0] x0, x1, rnd, output y0, y1"
CHI = "s0 <= s0 ^ (~{s0[0], s0[2:1]} & {s0[1:0], s0[2]})"
LOADED = """reg [2:0] s0, s1; reg [2:0] n; assign y0 = s0, y1 = s1;
  always @(posedge clk) if (go) begin s0 <= x0; s1 <= x1; n <= 0; end else """
STEP = f"begin {CHI}; n <= n + 1; end"


def verify(folder, body, ports, control="input go", **options):
    ports += "".join(f', (* SILVER = "control" *) {port}' for port in control.split(",") if port)
    return sharesmith.verify(labelled(folder, body, ports), **options)


def function(result):
    return next(check for check in result.checks if check.name == "function")


ONCE = {"public": {"go": [1, 0]}}


@pytest.mark.parametrize(
    ("rest", "options"),
    [
        (f"if (n != 3) {STEP}", {}),
        (f"if (n != 3) {STEP}", ONCE),
        (f"if (n != 3) {STEP}", {**ONCE, "cycles": 5}),
        (STEP, ONCE),
        (f"if (n == 5) {{s0, s1}} <= 0; else {STEP}", ONCE),
    ],
)
def test_a_loaded_input_is_no_result(tmp_path, rest, options):
    result = verify(tmp_path, LOADED + rest, STATE, **options)
    assert result.secure is None
    assert "while go=0 stays, output bit" in function(result).argument


@pytest.mark.parametrize(
    "body",
    [
        "assign y0 = go ? x0[0] : &x0, y1 = go ? x1[0] : &x1;",
        "reg p, q; always @(posedge clk) {p, q} <= go ? {^x0, ^x1} : {&x0, &x1};"
        "assign y0 = p, y1 = q;",
        "reg p, q; always @(posedge clk) if (go) {p, q} <= {^x0, ^x1};"
        "assign y0 = go ? p : &x0, y1 = go ? q : &x1;",
    ],
)
def test_a_bypass_does_not_vouch_for_the_other_mode(tmp_path, body):
    result = verify(tmp_path, body, GADGET)
    assert result.secure is None
    assert "while go=0 stays" in result.reason and "--public" in result.reason
    assert verify(tmp_path, body, GADGET, public={"go": [1]}).secure


def test_a_pipeline_may_be_stalled_or_reset_before_it_has_filled(tmp_path):
    body = """reg [1:0] t, u; assign y0 = x0[0] & x0[1] ^ u[0], y1 = x1[0] & x1[1] ^ u[1];
      always @(posedge clk) if (rst) {t, u} <= 1; else if (go) begin
        t <= {x1[0] & x0[1], x0[0] & x1[1]} ^ {2{rnd[0]}}; u <= t ^ {2{rnd[1]}}; end"""
    assert function(verify(tmp_path, body, GADGET, "input go,input rst", cycles=4)).holds


def test_a_result_that_is_spoiled_later_can_be_claimed_up_to_its_cycle(tmp_path):
    body = LOADED + "if (n == 0) begin s0 <= s0 ^ s0 >> 1; s1 <= s1 ^ s1 >> 1; n <= 1; end"
    body += f" else if (n == 1) {STEP}"
    assert "--cycles N" in verify(tmp_path, body, STATE, **ONCE).reason
    assert verify(tmp_path, body, STATE, **ONCE, cycles=3).secure


MASKED = " reg p, q; always @(posedge clk) {p, q} <= {x0 ^ m, x1}; wire j = p ^ q;"
MASKS = "input clk, x0, x1, input [3:0] rnd"
ARMS = "0: m = rnd[0]; 1: m = rnd[1]; 2: m = rnd[2];"


@pytest.mark.parametrize(
    "mask",
    [
        "wire m = go[0] ? rnd[0] : 1'bx;",
        f"reg m; always @* case (go) {ARMS} default: m = 1'bx; endcase",
        f"reg m; always @* (* full_case *) case (go) {ARMS} endcase",
        "reg m; always @* begin m = 1'bx; if (go == 1) m = rnd[0]; end",
        "reg m; always @(posedge clk) m <= go[0] ? rnd[0] : 1'bx;",
        "wire [2:0] r = rnd[2:0]; wire m = r[go];",
    ],
)
def test_an_x_that_can_be_selected_is_no_mask(tmp_path, mask):
    with pytest.raises(InputError, match=r"m.v:2: an undefined value .* can be selected for m"):
        verify(tmp_path, mask + MASKED, MASKS, "input [1:0] go")


@pytest.mark.parametrize(
    "mask",
    [
        f"reg m; always @* case (go) {ARMS} 3: m = rnd[3]; default: m = 1'bx; endcase",
        "wire m = go[0] ? rnd[0] : !go[0] ? rnd[1] : 1'bx;",
        "wire m = rnd[go];",
        "function f(input a); f = ~a; endfunction reg m;"
        "always @* if (go[0]) begin if (go[1]) m = f(rnd[0]) ^ rnd[1]; else m = rnd[2]; end"
        " else m = rnd[3];",
    ],
)
def test_an_x_that_nothing_selects_is_harmless(tmp_path, mask):
    assert verify(tmp_path, mask + MASKED, MASKS, "input [1:0] go").secure


def keyed(width):
    shares = [("k", 0, 0), ("l", 0, 1), ("d", width, 0), ("e", width, 1)]
    return "input clk, " + ", ".join(
        f'(* SILVER = "[{low + width - 1}:{low}]_{share}" *) input [{width - 1}:0] {name}'
        for name, low, share in shares
    )


@pytest.mark.parametrize(("width", "enable"), [(1, ""), (3, ""), (1, "if (go)")])
def test_a_key_that_stays_under_new_data_is_covered(tmp_path, width, enable):
    body = f"""reg p, q; always @(posedge clk) {enable} p <= k[0] & d[0];
      always @(posedge clk) {enable} q <= l[0] & ~d[0];
      reg bus; always @(posedge clk) {enable} bus <= p | q;"""
    control = "input go" if enable else ""
    result = verify(tmp_path, body, keyed(width), control)
    assert result.leak_found
    assert "k^l held, and the other sharings" in result.checks[0].argument


def test_the_verdict_says_which_sharings_may_stay(tmp_path):
    body = "reg p; always @(posedge clk) p <= k[0] & d[0];"
    few, many = (verify(tmp_path, body, keyed(width), "") for width in (1, 3))
    assert few.secure and "any of k^l, d^e may stay" in few.scope
    assert many.secure and "change at different times are NOT covered" in many.scope
    assert "Bits of one port" not in few.scope
