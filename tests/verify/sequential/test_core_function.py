"""Cores that compute something else in rare cases fail the sample."""

import pytest

import sharesmith
from sharesmith._base.progress import silent
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._share_gen.cipher.language.operation import Operation
from sharesmith._share_gen.cipher.recording import self_check
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.netlist.setups import environment_of
from sharesmith._verify.sampled.core_function import check_function
from sharesmith._verify.sequential.induction.split import SplitNetlist
from support.descriptions.pocket import POCKET
from support.rtl.edited_cores import edited, replaced, seen_as, shown_as, small_core

LONG = pytest.mark.long
COUNT = "reg [8:0] count; always @(posedge clk) count <= erase ? 0 : count + in_ready;"


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return small_core(tmp_path_factory.mktemp("held"), hold=6)


def function_of(design, netlist, **limits):
    core = SplitNetlist(netlist, environment_of(netlist_setup(design), netlist))
    shares = [core.cells[cell] for cell in core.verdict_shares]
    return check_function(
        netlist_setup(design).protocol, netlist, shares, Budget(Limits(**limits)), silent
    )


def test_the_verdict_says_what_was_sampled(core, tmp_path):
    design, netlist = edited(core, tmp_path)
    check = function_of(design, netlist)
    assert check.holds
    assert check.argument.startswith("sampled, not proved")
    assert "each of the 16 tag bits wrong, and 120 of their 120 pairs" in check.argument
    late = function_of(design, netlist, timeout=1e-6)
    assert (late.holds, "--timeout" in late.argument) == (None, True)


def ignore(start, stop):
    return lambda view: view[start:stop].set(0)


def fold(first, second):
    def change(view):
        view[first : first + 1] ^= view[second : second + 1]
        view[second : second + 1].set(0)

    return change


@pytest.mark.parametrize(
    ("cipher", "weaken", "wrong"),
    [
        (POCKET, ignore(21, 22), "bit 21"),
        (POCKET, fold(2, 29), "bits 2 and 29"),
        pytest.param("ascon-aead128", ignore(80, 128), "bit", marks=LONG),
        pytest.param("ascon-aead128", fold(5, 102), "bits 5 and 102", marks=LONG),
    ],
    ids=["one bit", "two through their XOR", "48 of Ascon's", "two of Ascon's"],
)
def test_a_weak_comparison_of_tags_fails(tmp_path, monkeypatch, cipher, weaken, wrong):
    flags = {"shares": 3, "hold": 4}
    right = open_design(sharesmith.gen(cipher, output=tmp_path / "right", **flags))
    compare = Operation.accept_if_zero

    def weakly(op, view):
        weaken(view)
        compare(op, view)

    monkeypatch.setattr(Operation, "accept_if_zero", weakly)
    monkeypatch.setattr(self_check, "find_forgery", lambda program: None)
    weak = open_design(sharesmith.gen(cipher, output=tmp_path / "weak", **flags))
    check = function_of(right, elaborate(weak.verilog, weak.top))
    assert check.holds is False
    assert f"whose tag is wrong in {wrong}" in check.finding.reason


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        pytest.param(
            seen_as("nonce", 16, "nonce ^ (nonce[5:0] == 6'd41)"), "the core", id="some data"
        ),
        pytest.param(
            seen_as("in_bytes", 2, "in_last & in_bytes == 1 & empty_ad ? 2 : in_bytes"),
            "the core",
            id="a short last block",
            marks=LONG,
        ),
        pytest.param(
            seen_as("ad", 16, "ad ^ count[8]", COUNT), "of associated data", id="the 257th block"
        ),
        pytest.param(seen_as("out_ready", 1, "1"), "the core", id="a stalled output", marks=LONG),
        pytest.param(seen_as("in_valid", 1, "1"), "the core", id="a stalled input"),
        pytest.param(
            seen_as(
                "nonce", 16, "nonce ^ ended", "reg ended; always @(posedge clk) ended <= op_ready;"
            ),
            "After another operation",
            id="back to back",
        ),
        pytest.param(
            seen_as(
                "nonce",
                16,
                "nonce ^ cut",
                "reg cut = 0, took = 0;"
                "always @(posedge clk) begin took <= ~rst & in_ready; if (rst) cut <= took; end",
            ),
            "After a reset",
            id="a reset just after a block",
        ),
        pytest.param(
            replaced(r"held_too_long_q <= (\w+);", "held_too_long_q <= 0;"),
            "in a decryption",
            id="a ciphertext that is too long",
        ),
        pytest.param(
            shown_as("out1", 16, "out_valid ? out1_own : x_q_s1"),
            "out1 is not zero while out_valid is low",
            id="a share between beats",
        ),
        pytest.param(
            shown_as("op_ready", 1, "op_ready_own & ~(decrypt & empty_msg & nonce[0])"),
            "the core",
            id="no end",
            marks=LONG,
        ),
        pytest.param(
            replaced(r"verdict_share_q_s0 <= (\w+);", r"verdict_share_q_s0 <= \1 ^ in_ready;"),
            "the core unmasks a 1, which is not its verdict",
            id="another bit unmasked",
        ),
    ],
)
def test_a_core_that_is_wrong_in_rare_cases_fails(core, tmp_path, edit, cause):
    check = function_of(*edited(core, tmp_path, edit))
    assert (check.holds, check.finding.is_wrong_function) == (False, True)
    assert cause in check.finding.reason


def test_a_paper_core_is_tried_on_long_messages_too(tmp_path):
    core = small_core(tmp_path, interface="paper")
    count = "reg [8:0] count; always @(posedge clk) count <= reset ? count + ready_block : 0;"
    check = function_of(*edited(core, tmp_path, seen_as("data0", 16, "data0 ^ count[7]", count)))
    assert check.holds is False
    assert "in an encryption of" in check.finding.reason
