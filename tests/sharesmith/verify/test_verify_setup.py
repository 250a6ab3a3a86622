"""`verify --setup` and `init`, from the command line to the verdict."""

import hashlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._verify.netlist import sampling
from support.setup_files import CORE, TOML, configuration, edited

UNMASKED_TERM = edited(CORE, "d[0] & d[3] ^ rnd", "d[0] & d[3]", "d[2] & d[1] ^ rnd", "d[2] & d[1]")
NO_OUTPUTS = TOML.partition("[outputs]")[0]
DELAY = """
module delay(input clk, go, input a0, a1, output reg q0, q1);
  reg [1:0] t;
  always @(posedge clk) begin t <= {a1, a0}; if (go) {q1, q0} <= t; end
endmodule
"""
DELAY_TOML = 'cycles = 4\nsecrets.x = { bits = 1, shares = 2 }\n[inputs]\na0 = "x.0"\na1 = "x.1"\n'


@pytest.fixture
def verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def verify(verilog, setup, **options):
        Path("core.v").write_text(verilog)
        Path("core.setup").write_text(setup)
        return sharesmith.verify("core.v", setup="core.setup", **options)

    return verify


def test_a_pass_shows_all_that_it_assumed(verify):
    result = verify(CORE, TOML)
    assert result.secure is True and (result.model, result.order) == ("transition", 1)
    assert (result.sharings, result.masks) == ([["d[1:0]", "d[3:2]"]], ["rnd"])
    assert result.public == ["rst", "en", "key", "spare"]
    assert (result.public_values["en"], result.public_values["key"]) == ([0, 1, 0], [1])
    assert (result.cycles, result.probed_cycles) == (4, [0, 1, 2, 3])
    digest = hashlib.sha256(TOML.encode()).hexdigest()
    assert result.tools.inputs[str(Path("core.setup").resolve())] == digest
    assert "--setup core.setup" in result.tools.command
    assert "new in each cycle: rnd" in result.scope and "applied in cycle 1" in result.scope


def test_a_leak_is_found_wherever_the_file_does_not_ask_to_look_away(verify):
    assert verify(UNMASKED_TERM, TOML).leak_found
    assert verify(CORE, edited(TOML, '"fresh"', '"public"')).leak_found
    early = verify(UNMASKED_TERM, "probe = 1\n" + TOML, model="standard")
    assert early.secure is True and "in cycle 1 of 4" in str(early).split("\n")[0]
    assert verify(UNMASKED_TERM, "probe = 1\n" + TOML, model="standard", cycles=3).leak_found


def test_probes_under_which_any_circuit_would_pass_are_refused(verify):
    late = edited(DELAY_TOML, '"x.1"', '[0, 0, "x.1"]') + "go = 1\n"
    assert verify(DELAY, late, cycles=3).secure is True
    with pytest.raises(InputError, match="end in cycle 1, before all shares"):
        verify(DELAY, late, cycles=2)
    second = edited(late, "bits = 1", "bits = 2", '"x.0"', '["x.0[0]", "x.0[1]"]')
    second = edited(second, '[0, 0, "x.1"]', '["x.1[0]", 0, "x.1[1]"]')
    classes = "[classes]\nlow = { x = 0 }\nhigh = { x = 2 }"
    with pytest.raises(InputError, match="in which the classes differ"):
        verify(DELAY, f"only_classes = true\n{second}{classes}", cycles=2)
    counting = edited(
        DELAY, "if (go) {q1, q0} <= t;", "{q1, q0} <= t; c <= go;", "t;\n", "t; reg c;\n"
    )
    with pytest.raises(InputError, match="no probe on any gate or flip-flop that a share"):
        verify(counting, 'exclude = ["[tq].*"]\n' + late)


def test_a_long_run_is_sampled_first_and_only_a_leak_counts(verify, monkeypatch):
    monkeypatch.setattr(sampling, "_PLAIN_LEAK_WIRES", 0)
    leaky, secure = verify(UNMASKED_TERM, TOML), verify(CORE, TOML)
    assert leaky.leak_found and leaky.checks[0].evidence == "sample"
    assert secure.secure is True and secure.checks[0].evidence == "proof"


def test_classes_narrow_the_claim_only_if_that_is_asked_for(verify):
    verilog = edited(CORE, "endmodule", "wire bare = d[1] ^ d[3];\nendmodule")
    setup = NO_OUTPUTS + "[classes]\nzero = { x = 0 }\none = { x = 1 }\n"
    assert verify(verilog, setup, model="standard").leak_found
    narrow = verify(verilog, "only_classes = true\n" + setup, model="standard")
    assert narrow.secure is True
    opening = " ".join(str(narrow).partition("Checks:")[0].split())
    assert "only that its classes look alike" in opening and "function was NOT checked" in opening


def test_a_configuration_sets_the_question_and_flags_win(verify):
    text = configuration(side_channel_analysis={"transitional_leakage": False, "order": 2})
    asked = verify(CORE, text)
    assert (asked.model, asked.order, asked.leak_found) == ("glitch", 2, True)
    flags = verify(CORE, text, order=1, model="transition")
    assert (flags.model, flags.order, flags.secure) == ("transition", 1, True)


def test_a_wrong_output_is_an_error_even_in_a_secure_core(verify, cli):
    with pytest.raises(InputError, match="expected output is not met"):
        verify(CORE, edited(TOML, "y = 1", "y = 0"))
    assert cli("verify", "core.v", "--setup", "core.setup").code == 2


def test_an_output_that_only_prolead_would_give_allows_a_leak_and_no_pass(verify):
    """With Q and QN both 0 at first, `odd` is set, and inverts the result for good."""
    Path("cells.lib").write_text(
        'library(l) { cell(DFF) { ff(IQ, IQN) { next_state: "D"; clocked_on: "CK"; }\n'
        "pin(D) { direction: input; } pin(CK) { direction: input; }\n"
        'pin(Q) { direction: output; function: "IQ"; }\n'
        'pin(QN) { direction: output; function: "IQN"; } } }'
    )
    odd = "wire odd, even;\nDFF f(.D(~even), .CK(clk), .Q(odd), .QN(even));\nassign q0 = odd ^ "
    text = configuration(simulation={"expected_output": ["1'b$", "1'b0"]})
    with pytest.raises(InputError, match="met only in PROLEAD's simulator"):
        verify(edited(CORE, "assign q0 = ", odd), text, liberty="cells.lib")
    result = verify(edited(UNMASKED_TERM, "assign q0 = ", odd), text, liberty="cells.lib")
    assert (result.exit_code, [check.holds for check in result.checks]) == (1, [False, None])


@pytest.mark.parametrize("engine", ["native", "sample"])
def test_a_core_that_is_never_started_gets_no_pass(verify, engine):
    stalled = verify(DELAY, DELAY_TOML + "go = 0", engine=engine)
    assert stalled.exit_code == 2 and "seems idle" in str(stalled).replace("\n" + 26 * " ", " ")
    assert verify(DELAY, DELAY_TOML + "go = 1", engine=engine).exit_code == 0


@pytest.mark.parametrize("option", [{"public": "en=1"}, {"inputs": "held"}, {"notion": "sni"}])
def test_flags_that_a_setup_would_ignore_are_refused(verify, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        verify(CORE, TOML, **option)


def test_a_draft_is_refused_until_it_is_settled_and_is_never_overwritten(cli, tmp_path):
    (source := tmp_path / "my delay.v").write_text(edited(DELAY, "go", "en"))
    drafted = cli("init", source, "--json").json
    file, command = Path(drafted["file"]), shlex.split(drafted["command"])[1:]
    text = file.read_text()
    assert tomllib.loads(text)["inputs"] == {"a0": "a.0", "a1": "a.1", "en": 1}
    assert "still a draft" in cli(*command).err
    file.write_text(settled := re.sub(r"(?s)guesses = \[.*?\n\]", "", text))
    assert cli(*command, "--json").json["secure"] is True
    again = cli("init", source)
    assert again.code == 2 and "overwrites nothing" in again.err and file.read_text() == settled


@pytest.mark.parametrize(
    ("ports", "shares", "inputs"),
    [
        (
            "input [0:5] d, input rst_n, prd, mode",
            3,
            {"d[4:5]": "d.0", "d[2:3]": "d.1", "d[0:1]": "d.2"}
            | {"rst_n": [0, 1], "prd": "fresh", "mode": "public"},
        ),
        (
            '(* SILVER = "0_[1:0]" *) input [1:0] d, (* SILVER = "refresh" *) input key',
            None,
            {"d[0:0]": "x.0", "d[1:1]": "x.1", "key": "fresh"},
        ),
    ],
)
def test_a_draft_takes_roles_from_attributes_or_else_from_names(tmp_path, ports, shares, inputs):
    (source := tmp_path / "m.v").write_text(f"module m({ports}); endmodule")
    drafted = sharesmith.init(source, shares=shares)
    assert tomllib.loads(drafted.file.read_text())["inputs"] == inputs and drafted.guesses
