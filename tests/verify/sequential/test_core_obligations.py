"""Cores that keep a secret, unmask more than a verdict, or let plaintext out, fail the proof."""

import pytest

from sharesmith._base.progress import silent
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.netlist.setups import environment_of
from sharesmith._verify.sequential.induction.proof import InductionProver
from support.rtl.edited_cores import added, edited, replaced, shown_as, small_core

LONG = pytest.mark.long
SHARES = range(3)
JOIN = r"verdict_revealed <= [^;]+;"
SUM = "(verdict_share_q_s0 ^ verdict_share_q_s1 ^ verdict_share_q_s2)"


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return small_core(tmp_path_factory.mktemp("held"), hold=4)


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    return small_core(tmp_path_factory.mktemp("early"), plaintext="early")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return small_core(tmp_path_factory.mktemp("plain"), hold=2, key="plain")


def checks_of(design, folder, *edits):
    design, netlist = edited(design, folder, *edits)
    environment = environment_of(netlist_setup(design), netlist)
    prover = InductionProver(netlist, environment, Budget(Limits(threads=1)), silent)
    control = prover.check_control()
    checks = (control, *prover.prove("transition")) if control.holds else (control,)
    return {check.name: check for check in checks}


def only_failure(checks):
    (failed,) = (check for check in checks.values() if check.holds is False)
    return failed.name, failed.finding.reason


def token(design, label):
    return next(name for name in design.manifest["states"] if name.endswith(f"_{label}"))


@pytest.mark.parametrize("name", ["core", "plain"])
def test_a_generated_core_keeps_its_duties(request, tmp_path, name):
    checks = checks_of(request.getfixturevalue(name), tmp_path)
    assert list(checks) == ["control", "probing", "uniform", "erasure", "release"]
    assert all(check.holds and check.argument.startswith("proof ") for check in checks.values())


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (replaced(r"erase = rst \| op_ready", "erase = op_ready"), "after reset"),
        (replaced(r"erase = rst \| op_ready", "erase = rst"), "after the end of an operation"),
        (
            added("(* keep *) reg spare; always @(posedge clk) spare <= ~erase & key1[3];"),
            "spare may keep a secret or a mask after an idle cycle",
        ),
        (
            added(
                "(* keep *) reg spare;"
                "always @(posedge clk) spare <= rst ? 0 : in_ready ? key1[3] : spare;"
            ),
            "spare may keep a secret or a mask after the end of an operation",
        ),
    ],
    ids=["no reset", "no end", "idle", "one flip-flop"],
)
def test_a_secret_that_stays_fails_erasure(early, tmp_path, edit, cause):
    checks = checks_of(early, tmp_path, edit)
    assert checks["erasure"].holds is False
    assert cause in checks["erasure"].finding.reason


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        ("op_ready ? 0 : in_ready ? key[3] : spare", "after reset"),
        ("rst ? 0 : in_ready ? key[3] : spare", "after the end of an operation"),
        ("~erase & key[3]", "after an idle cycle"),
    ],
)
def test_a_plain_key_that_stays_fails_erasure(plain, tmp_path, update, cause):
    edit = added(f"(* keep *) reg spare; always @(posedge clk) spare <= {update};")
    name, reason = only_failure(checks_of(plain, tmp_path, edit))
    assert name == "erasure"
    assert f"spare may keep a secret or a mask {cause}" in reason


def test_a_plain_key_that_stays_in_a_share_fails_erasure(plain, tmp_path):
    edit = replaced(r"total_q_s0 <= total_d_s0", "total_q_s0 <= total_d_s0 ^ (op_ready ? key : 0)")
    name, reason = only_failure(checks_of(plain, tmp_path, edit))
    assert (name, "total_q_s0[0]" in reason) == ("erasure", True)


@pytest.mark.parametrize(
    "value",
    [
        "verdict_share_q_s0 ^ verdict_share_q_s1 & verdict_share_q_s2",
        f"{SUM} ^ key0[0] ^ key1[0] ^ key2[0]",
        f"nonce[0] ? verdict_share_q_s0 : {SUM}",
    ],
    ids=["a product", "an input", "one share at will"],
)
def test_a_verdict_that_is_no_sum_of_flip_flops_fails(core, tmp_path, value):
    checks = checks_of(core, tmp_path, replaced(JOIN, f"verdict_revealed <= {value};"))
    assert only_failure(checks) == (
        "control",
        "verdict_revealed must take the XOR of flip-flops that hold shares alone.",
    )


@pytest.mark.parametrize(
    "edit",
    [
        replaced(JOIN, "verdict_revealed <= verdict_share_q_s0 ^ verdict_share_q_s1;"),
        replaced(JOIN, f"verdict_revealed <= {SUM} ^ x_q_s0[1] ^ x_q_s1[1] ^ x_q_s2[1];"),
    ],
    ids=["two of three shares", "the state too"],
)
def test_a_sum_that_is_no_sharing_of_one_bit_fails(core, tmp_path, edit):
    name, reason = only_failure(checks_of(core, tmp_path, edit))
    assert name == "release"
    assert "hold neither zeros nor a uniform sharing of one bit" in reason


@pytest.mark.parametrize(
    "when",
    [
        pytest.param("{wait_ad} & nonce == 16'h1234", id="before the verdict"),
        pytest.param("{send_tag} & ~out_ready", id="in an encryption", marks=LONG),
        pytest.param("{judge_verdict}", id="after the verdict", marks=LONG),
    ],
)
def test_a_second_or_misplaced_bit_is_never_passed(core, tmp_path, when):
    when = when.format_map({n: token(core, n) for n in ("wait_ad", "send_tag", "judge_verdict")})
    fresh = ["seed[0] ^ seed[1]", "seed[0]", "seed[1]"]
    edits = [
        replaced(
            rf"verdict_share_q_s{k} <= (\w+);",
            rf"verdict_share_q_s{k} <= extra ? key{k}[0] ^ {fresh[k]} : \1;",
        )
        for k in SHARES
    ]
    once = "reg did; always @(posedge clk) did <= ~rst & (did | extra);"
    edits += [
        added(f"wire extra = {when} & ~rst & ~did; {once}"),
        shown_as("seed_used", 1, "seed_used_own | extra"),
    ]
    checks = checks_of(core, tmp_path, *edits)
    assert checks["probing"].holds is not True
    assert checks["release"].holds is not True


def test_a_bit_that_is_unmasked_in_an_encryption_is_named(core, tmp_path):
    sends = token(core, "send_tag")
    edits = [
        replaced(r"(verdict_share_q_s(\d)) <= \w+;", rf"\1 <= {sends} & ~erase & x_q_s\2[0];"),
        replaced(r"(x_q_s\d) <= (\w+);", rf"\1 <= {sends} ? 0 : \2;"),
    ]
    name, reason = only_failure(checks_of(core, tmp_path, *edits))
    assert name == "release"
    assert "unmask a bit outside a decryption, or a second one in it" in reason


@LONG
def test_another_reader_of_the_sum_is_probed(core, tmp_path):
    edit = added(f"(* keep *) reg spare; always @(posedge clk) spare <= ~erase & {SUM};")
    assert checks_of(core, tmp_path, edit)["probing"].holds is not True


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (
            [
                shown_as(
                    f"out{k}", 16, f"out{k}_own | (&nonce & ~out_valid ? held_newest_q_s{k} : 0)"
                )
                for k in SHARES
            ],
            "with no good verdict",
        ),
        ([replaced(r"(& ~?)verdict_revealed", r"\1(verdict_revealed | &nonce)")], "after a bad"),
        ([replaced(r"(& ~?)verdict_revealed", r"\1(~verdict_revealed)")], "after a bad verdict"),
    ],
    ids=["while not valid", "for one nonce", "inverted"],
)
def test_plaintext_without_a_good_verdict_is_never_passed(core, tmp_path, edits, cause):
    release = checks_of(core, tmp_path, *edits)["release"]
    assert release.holds is False
    # Whichever comes first: the plaintext, or the verdict that follows it.
    causes = (f"may carry data {cause}", *["another verdict"] * ("bad" in cause))
    assert any(text in release.finding.reason for text in causes)


@pytest.mark.parametrize(
    ("when", "bit", "cause"),
    [
        ("{unmask_verdict} & ~rst", 2, "may give another verdict than the unmasked bit"),
        ("{judge_verdict} & ~rst & ~verdict_revealed", 1, "another verdict than the unmasked bit"),
        ("{wait_ad} & ~rst & decrypt", 1, "may accept a tag with no good verdict"),
    ],
    ids=["too long, yet unmasked", "accepted after a 0", "accepted with no bit"],
)
def test_a_verdict_that_is_not_the_unmasked_bit_fails(core, tmp_path, when, bit, cause):
    labels = ("wait_ad", "unmask_verdict", "judge_verdict")
    when = when.format_map({label: token(core, label) for label in labels})
    edit = shown_as("out0", 16, f"out0_own | ({when} ? 16'd{bit} : 16'd0)")
    name, reason = only_failure(checks_of(core, tmp_path, edit))
    assert (name, cause in reason) == ("release", True)


def test_a_doubt_about_a_duty_is_its_own_and_cites_no_unreached_state(early, tmp_path):
    never = "reg stuck; always @(posedge clk) stuck <= ~rst & stuck & decrypt;"
    spare = "(* keep *) reg spare; always @(posedge clk) spare <= ~rst & stuck & key1[3];"
    with pytest.MonkeyPatch.context() as patch:
        first = InductionProver._searches
        patch.setattr(InductionProver, "_searches", lambda *given: [next(first(*given))])
        checks = checks_of(early, tmp_path, added(never + spare))
    assert (checks["probing"].holds, checks["erasure"].holds) == (True, None)
    assert "in a state that no run was found to reach, spare may" in checks["erasure"].argument


@pytest.mark.parametrize(
    ("value", "failed"),
    [
        ("held_older_q_s1 ^ held_older_q_s2", "probing"),
        pytest.param("held_older_q_s1 & {16{held_older_q_s1[0]}}", "uniform", marks=LONG),
    ],
)
def test_a_fault_inside_the_buffer_is_found(core, tmp_path, value, failed):
    """The buffer is proved apart from the rest."""
    shift = f"{token(core, 'judge_verdict')} & ~rst"
    edit = replaced(r"held_older_q_s0 <= (\w+);", rf"held_older_q_s0 <= {shift} ? {value} : \1;")
    checks = checks_of(core, tmp_path, edit)
    assert checks[failed].holds is False
    assert "held_older_q_s" in checks[failed].finding.reason
