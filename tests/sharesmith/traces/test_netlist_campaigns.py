"""`capture` and `run` on anybody's netlist, under a set-up file."""

import shlex

import numpy as np
import pytest

import sharesmith
from sharesmith._cli.main import _build_parser
from sharesmith._traces.sets.trace_set import open_traces

REFRESH = """
module refresh (input clk, input [3:0] a0, a1, r, output reg [3:0] b0, b1);
`ifdef JOIN
  reg [3:0] joined;
  always @(posedge clk) begin joined <= a0 ^ a1; b0 <= joined ^ r; b1 <= r; end
`else
  reg [3:0] c0, c1;
  always @(posedge clk) begin c0 <= a0 ^ r; c1 <= a1 ^ r; b0 <= c0; b1 <= c1; end
`endif
endmodule
"""
SETUP = """
cycles = 4
[secrets]
a = { bits = 4, shares = 2 }
[inputs]
a0 = [0, "a.0", 0]
a1 = [0, "a.1", 0]
r = "fresh"
[outputs]
b = { shares = ["b0", "b1"] }
[classes]
known = { a = 15, b = 15 }
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "refresh.v").write_text(REFRESH)
    (tmp_path / "refresh.toml").write_text(SETUP)
    return tmp_path / "refresh.v", tmp_path / "refresh.toml"


def capture(files, **options):
    return sharesmith.capture(files[0], setup=files[1], target="sim-rtl", **options)


@pytest.mark.parametrize(("define", "code"), [((), 0), (("-D", "JOIN"), 1)])
def test_run_judges_a_netlist_with_its_control(cli, files, tmp_path, define, code):
    flags = "--target", "sim-rtl", "-n", 2000, "-o", tmp_path / "out", "--json"
    printed = cli("run", files[0], "--setup", files[1], *define, *flags)
    (target,) = printed.json["targets"]
    assert printed.code == code and target["passed"] is (not code)
    assert sum(control["leaks"] for control in target["controls"]) >= 2
    assert printed.json["verify"][0]["leak_found"] is bool(code)
    assert str(files[1].resolve()) in printed.json["tools"]["inputs"]
    repeated = _build_parser().parse_args(shlex.split(printed.json["tools"]["command"])[1:])
    assert (repeated.n, repeated.setup) == (2000, str(files[1]))
    assert "refresh.toml" in (tmp_path / "out" / "report.html").read_text()


def test_a_pass_opens_with_what_the_setup_leaves_out(files, tmp_path):
    files[1].write_text('exclude = ["c0.*"]\n' + SETUP)
    result = sharesmith.run(
        files[0], setup=files[1], target="sim-rtl", n=500, output=tmp_path / "o"
    )
    assert result.passed and "nets get NO probe" in result.summary()[1]


def test_the_control_counts_the_toggles_of_the_stored_secret(files, tmp_path):
    """With no masks, a bit of the secret toggles an XOR, then c0, then b0, each there and back."""
    with open_traces(capture(files, n=100, masks="off", noise=0, output=tmp_path / "s")) as found:
        secrets, labels = found.data_bytes("secret", 0, 100)[:, 0], found.read_labels(0, 100)
        weights = np.unpackbits(secrets[:, None], axis=1).sum(axis=1)
        assert np.array_equal(found.read(0, 100), np.outer(weights, [0, 1, 2, 2]))
    assert set(secrets[labels == 0]) == {15} and len(set(secrets[labels == 1])) > 8


def test_a_resumed_store_has_the_same_traces_and_the_same_circuit(files, tmp_path):
    whole, part = tmp_path / "whole", tmp_path / "part"
    capture(files, n=200, fixed="0x6", output=whole)
    capture(files, n=70, fixed=6, output=part)
    with pytest.raises(sharesmith.SharesmithError, match="netlist_sha256"):
        capture(files, n=200, output=part, resume=True, define="JOIN")
    capture(files, n=200, output=part, resume=True)
    with open_traces(whole) as first, open_traces(part) as second:
        assert np.array_equal(first.read(0, 200), second.read(0, 200))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--target", "sim-m4"), "runs on sim-rtl or sim-glitch, not on sim-m4"),
        (("--target", "sim-rtl", "--fixed", "1f"), "--fixed must be a whole number from 0 to 15"),
        (("--target", "sim-rtl", "--vary", "key"), "--vary is for a design"),
    ],
)
def test_flags_that_do_not_fit_a_netlist_are_refused(cli, files, flags, message):
    printed = cli("capture", files[0], "--setup", files[1], "--live", *flags)
    assert printed.code == 2 and message in printed.err


def test_a_netlist_with_a_wrong_output_gives_no_traces(files, tmp_path):
    files[1].write_text(SETUP.replace("b = 15", "b = 14"))
    with pytest.raises(sharesmith.SharesmithError, match="expected output is not met"):
        capture(files, n=100, output=tmp_path / "store")
    assert not (tmp_path / "store").exists()
