import numpy as np
import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.area import measure_netlist
from sharesmith._masked_rtl.netlist.clocking.limits import require_plain_clocking
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from support.rtl.every_cycle import simulate_bits
from support.rtl.verilog_files import CLOCK_GATE, gated_register, module, vendor_library


def vendor_mapped(files, top):
    """That library has no AND, so the gate becomes several cells."""
    return synthesize(files, top, liberty=vendor_library(files[0].parent))


@pytest.mark.parametrize("read", [elaborate, synthesize, vendor_mapped])
def test_a_gated_register_holds_its_value(tmp_path, rng, read):
    netlist = read([gated_register(tmp_path)], "m")
    enable, a = (rng.integers(2, size=(1, 40, width), dtype=np.uint8) for width in (1, 4))
    enable[0, 0] = 1
    y = simulate_bits(netlist, {"en": enable, "a": a}).outputs["y"]
    last_taken = np.maximum.accumulate(np.arange(40) * enable[0, :, 0])
    assert np.array_equal(y[0, 1:], a[0, last_taken[:-1]])
    assert netlist.clock == "clk"
    assert [len(gate.clocked) for gate in netlist.clock_gates] == [4]


def test_the_area_has_the_gate_and_no_multiplexers(tmp_path):
    cost = measure_netlist(synthesize([gated_register(tmp_path)], "m"))
    assert cost.area == pytest.approx(5 * 5.67 + 5.67 + 1.33)
    assert (cost.cells, cost.flip_flops, cost.clock_gates) == (0, 5, 1)


@pytest.mark.parametrize("read", [elaborate, synthesize])
@pytest.mark.parametrize(
    ("old", "new", "more"),
    [
        ("!clk", "clk", ""),
        ("!clk", "!clk & enable", ""),
        ("clk & open", "clk | open", ""),
        ("clk & open", "~(clk & open)", ""),
        ("clk & open", "clk & enable", ""),
        ("open = enable", "open = enable ^ clk", ""),
        ("", "", "always @(posedge clk) z <= gated;"),
        ("", "", "always @* z = gated;"),
        ("", "", "always @(negedge clk) z <= a[0];"),
        ("", "", "always @(negedge gated) z <= a[0];"),
        ("", "", "always @(posedge clk, posedge gated) if (gated) z <= 0; else z <= a[0];"),
    ],
)
def test_a_gate_that_is_not_plain_is_refused(tmp_path, read, old, new, more):
    file = gated_register(tmp_path, CLOCK_GATE.replace(old, new), more)
    with pytest.raises(InputError, match=r"m\.v:\d: .*(latch|clock|reset that comes from logic)"):
        require_plain_clocking(read([file], "m"))


@pytest.mark.parametrize(("enable", "secure"), [("rnd", True), ("x1", False)])
def test_a_share_that_stops_the_clock_is_seen(tmp_path, enable, secure):
    body = f"""wire gated; gate g (clk, {enable}, gated); reg p, q;
      always @(posedge gated) p <= x0; always @(posedge clk) q <= x1;
      assign y0 = p; assign y1 = q;"""
    file = module(tmp_path, body)
    file.write_text(file.read_text() + CLOCK_GATE)
    assert sharesmith.verify(file, top="m", cycles=3, shares=2).checks[0].holds is secure


@pytest.mark.parametrize(
    "body",
    [
        "always @* if (!clk) k = x0; wire w = k ^ x1;",
        "wire g = clk & k, w = k ^ x1; always @* if (!clk) k = x0; always @(posedge g) z <= 1;",
        "wire g = clk | rnd; always @(posedge g) z <= 1; always @* if (g) k = x0;",
        """wire g = clk & k, h = g & l; always @(posedge h) z <= 1;
          always @* if (!clk) k = x0; always @* if (!g) l = rnd;""",
    ],
)
def test_a_latch_that_holds_a_share_beside_a_later_value_is_refused(tmp_path, body):
    """Taken for a part of a clock gate, it would show only the value of its own cycle."""
    delay = "reg k, l, z, p, q; always @(posedge clk) {p, q} <= {x0, x1}; assign y0 = p, y1 = q;"
    with pytest.raises(InputError, match=r"latch.* shares or masks can reach"):
        sharesmith.verify(module(tmp_path, delay + body), cycles=3, shares=2, model="glitch")
