"""`verify --engine sample`, and the sample that follows where the exact methods stop."""

from pathlib import Path

import pytest

import sharesmith
from sharesmith._verify.exact.outcome import Outcome
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.explain.findings import Check
from sharesmith._verify.sequential.induction.proof import InductionProver
from support.rtl.edited_cores import small_core
from support.rtl.verilog_files import labelled

FAULTY = Path(__file__).parents[2] / "support" / "faulty_circuits"
SAMPLE = "--engine", "sample", "-n", 20_000
NL = "in 0 0_0\nin 1 0_1\nref 2\nxor 0 2\n{} 3\nxor 4 1\n"


@pytest.fixture
def nl(tmp_path):
    def write(stop):
        (tmp_path / "sum.nl").write_text(NL.format(stop))
        return tmp_path / "sum.nl"

    return write


def test_finding_nothing_exits_with_0_and_is_no_proof(cli, nl):
    printed = cli("verify", nl("reg"), *SAMPLE)
    assert printed.code == 0
    assert printed.out.startswith("NO LEAK FOUND")
    assert "NOT a proof" in " ".join(printed.out.split())
    result = sharesmith.verify(nl("reg"), engine="sample", n=20_000)
    assert (result.secure, result.leak_found) == (None, False)
    assert "20,480 simulations" in result.reason and "Cohen's w" in result.reason
    assert "-n 20000" in result.tools.command and "--n" not in result.tools.command


def test_a_leak_has_the_usual_counterexample(tmp_path):
    picture = tmp_path / "cone.svg"
    result = sharesmith.verify(FAULTY / "overwrite.v", engine="sample", picture=picture)
    assert (result.secure, result.leak_found, result.exit_code) == (False, True, 1)
    (probe,) = result.probes
    assert "overwrite.v:" in probe.source and "@" in probe.wire
    assert {share[:2] for share in probe.shares} == {"a0", "a1"}
    assert result.secrets[0] != result.secrets[1]
    assert "<- leaks" in result.counterexample and "<svg" in picture.read_text()


@pytest.mark.parametrize("limit", [("--memory", 100), ("--timeout", 1e-9)])
def test_a_sample_that_is_cut_short_is_no_decision(cli, nl, limit):
    printed = cli("verify", nl("reg"), *SAMPLE, *limit)
    assert printed.code == 2
    assert printed.out.startswith("NO DECISION")


def test_the_sample_takes_over_but_never_passes(nl, monkeypatch):
    monkeypatch.setattr(Prover, "decide", lambda *_: Outcome(None, "too hard", 0))
    assert sharesmith.verify(nl("not")).leak_found
    result = sharesmith.verify(nl("reg"))
    assert (result.secure, result.exit_code) == (None, 2)
    assert "too hard" in result.reason and "No leak was found in" in result.reason


def test_a_leak_beyond_the_exact_search_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("sharesmith._verify.netlist.scenarios._MAX_SEARCH_WIRES", 1)
    body = (
        "reg [3:0] n = 0; reg p = 0, q = 0; wire late = p ^ q;"
        "always @(posedge clk) begin n <= n + 1; p <= x0 & (n == 9); q <= x1 & (n == 9); end"
    )
    result = sharesmith.verify(labelled(tmp_path, body, "input clk, x0, x1"))
    assert result.leak_found and result.checks[0].evidence == "sample"
    assert result.probes[0].wire == "late@10"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--engine", "sample", "--order", 3), "up to --order 2"),
        (("--engine", "sample", "--notion", "sni"), "--notion probing"),
        (("--engine", "silver", "-n", 5), "Leave out -n"),
        (("--engine", "sample", "-n", 0), "-n"),
    ],
)
def test_a_sample_that_cannot_be_taken_is_refused(cli, nl, flags, message):
    printed = cli("verify", nl("reg"), *flags)
    assert printed.code == 2
    assert message in printed.err


@pytest.mark.long
@pytest.mark.parametrize("model", ["standard", "glitch", "transition"])
@pytest.mark.parametrize("name", ["held_mask", "overwrite"])
def test_the_faulty_circuits_get_the_exact_verdict(name, model):
    exact, sample = (
        sharesmith.verify(FAULTY / f"{name}.v", model=model, engine=engine)
        for engine in ("native", "sample")
    )
    assert sample.leak_found == exact.leak_found


def test_too_few_cycles_are_no_pass(tmp_path):
    body = "reg p, q, r; always @(posedge clk) {p, q, r} <= {x0, p, q ^ r};"
    file = labelled(tmp_path, body, "input clk, x0, x1")
    result = sharesmith.verify(file, engine="sample", cycles=2, n=1)
    assert result.exit_code == 2 and "have not yet reached" in result.reason


@pytest.mark.long
def test_designs_are_sampled_under_their_own_set_up(tmp_path, monkeypatch):
    sharesmith.gen("gift", output=tmp_path / "gift")
    assert sharesmith.verify(tmp_path / "gift", engine="sample", n=50_000).exit_code == 0
    assert sharesmith.verify(tmp_path / "gift", engine="sample", order=2).leak_found

    core = small_core(tmp_path).directory
    result = sharesmith.verify(core, engine="sample", n=20_000)
    assert result.exit_code == 0 and "Its C is not checked" in result.scope
    undecided = Check("probing", None, "too hard", "transition", 0, True)
    monkeypatch.setattr(InductionProver, "prove", lambda *_: [undecided])
    monkeypatch.setattr("sharesmith._verify.design.check_design_code", lambda *_: None)
    result = sharesmith.verify(core, n=5000)
    assert result.exit_code == 2 and "no leak was found in" in result.reason
