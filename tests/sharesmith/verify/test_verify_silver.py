"""The bridge to SILVER, and the exports."""

import json
import os
import re
import time
from pathlib import Path

import pytest

import sharesmith
from sharesmith._base.progress import silent
from sharesmith._commands.gen.design_sources import write_design
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup.files import read_setup
from sharesmith._masked_rtl.setup.pipeline import Pipeline
from sharesmith._masked_rtl.simulate.function import require_function
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.exact.prover import Prover
from sharesmith._verify.interop.nl import read_nl
from sharesmith._verify.netlist.design_rtl import check_table
from sharesmith._verify.netlist.roles import assign_roles
from sharesmith._verify.session import Session
from support.broken_designs import BROKEN_DESIGNS, sound_design
from support.descriptions.pocket import pocket
from support.designs import catalogue_design
from support.probing.nl_files import DOM_AND, FAIL, PASS, SILVER_ON_DOM_AND, fake_silver, write_nl
from support.rtl.verilog_files import CIRCUITS

LINES = SILVER_ON_DOM_AND.splitlines(keepends=True)
needs_silver = pytest.mark.skipif(not os.environ.get("SILVER"), reason="needs $SILVER")


def bridge(cli, folder, program, *flags, text=DOM_AND):
    return cli("verify", write_nl(folder, text), "--engine", "silver", "--silver", program, *flags)


def test_both_tables_stand_side_by_side(cli, tmp_path):
    program = os.environ.get("SILVER") or fake_silver(tmp_path)
    printed = bridge(cli, tmp_path, program, "--notion", "all", "--json")
    assert [item["agree"] for item in printed.json["silver"]] == [True] * 9
    orders = [item["silver_highest_order"] for item in printed.json["silver"]]
    assert orders == [1, 1, 1, 1, 1, 0, 0, 0, None]
    printed = bridge(cli, tmp_path, program)
    assert printed.code == 0
    assert re.search(r"native +SILVER\n +probing +glitch +holds +holds\n", printed.out)


def test_silver_gets_a_file_that_it_cannot_misread(cli, tmp_path):
    messy = "# title\n\n" + re.sub(r"(out \d+) \S+", r"\1", DOM_AND).replace(" ", "\t")
    assert bridge(cli, tmp_path, fake_silver(tmp_path), text=messy).code == 0
    assert (tmp_path / "given.nl").read_text() == DOM_AND


def test_a_disagreement_never_exits_with_0(cli, tmp_path):
    denies = fake_silver(tmp_path, SILVER_ON_DOM_AND.replace(PASS, FAIL))
    printed = bridge(cli, tmp_path, denies)
    assert printed.code == 2 and "DISAGREE" in printed.out
    leaky = DOM_AND.replace("xor 6 4", "xor 2 3")
    printed = bridge(cli, tmp_path, fake_silver(tmp_path), text=leaky)
    assert printed.code == 1 and "DISAGREE" in printed.out


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ({"err": "[ERR-PARSER] Unsupported node detected: line #6\n"}, "it complained"),
        ({"out": SILVER_ON_DOM_AND.replace("≤ 1", "≤ 18446744073709551615")}, "claims order 1844"),
        ({"out": SILVER_ON_DOM_AND.replace("≤ 1", "≤ 2")}, "claims order 2 for 2 shares"),
        ({"out": ""}, "gave 0 of its 9 verdicts"),
        ({"out": "".join(LINES[:-1])}, "gave 8 of its 9 verdicts"),
        ({"out": "".join(LINES[::-1])}, "out of sequence"),
        ({"out": "all PASS\n"}, "it printed 'all PASS'"),
        ({"then": "kill -SEGV $$"}, "ended with status -11"),
        ({"then": "exit 1"}, "ended with status 1"),
    ],
)
def test_output_that_cannot_be_trusted_is_no_verdict(cli, tmp_path, behaviour, message):
    printed = bridge(cli, tmp_path, fake_silver(tmp_path, **behaviour))
    assert (printed.code, printed.out) == (2, "")
    assert message in printed.err


def test_a_slow_silver_is_stopped_with_its_children(cli, tmp_path):
    endless = "while :; do echo >> alive; sleep 0.02; done & wait"
    program = fake_silver(tmp_path, "".join(LINES[:5]), then=endless)
    assert bridge(cli, tmp_path, program).code == 0
    printed = bridge(cli, tmp_path, program, "--notion", "uniform", "--timeout", 1, "--json")
    assert (printed.code, printed.json["silver"][0]["silver"]) == (2, None)
    size = (tmp_path / "alive").stat().st_size
    time.sleep(0.1)
    assert (tmp_path / "alive").stat().st_size == size


def test_an_absent_silver_says_where_to_get_it(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("SILVER", raising=False)
    printed = cli("verify", write_nl(tmp_path), "--engine", "silver")
    assert printed.code == 2 and "github.com/Chair-for-Security-Engineering/SILVER" in printed.err
    monkeypatch.setenv("SILVER", str(fake_silver(tmp_path)))
    assert cli("verify", write_nl(tmp_path), "--engine", "silver").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dom_and.v", "--order", 2], "SILVER stops at order 1"),
        (["dom_and.v", "--model", "transition"], "SILVER has no transitions"),
        (["late_leak.v"], "SILVER has no time"),
        (["dom_and.v", "--public", "r"], "Give each public port a value"),
    ],
)
def test_what_silver_cannot_answer_is_refused(cli, tmp_path, arguments, message):
    flags = "--engine", "silver", "--silver", fake_silver(tmp_path)
    printed = cli("verify", CIRCUITS / arguments[0], *arguments[1:], *flags)
    assert printed.code == 2 and message in printed.err


@needs_silver
@pytest.mark.parametrize("build", [sound_design, *BROKEN_DESIGNS])
def test_the_real_silver_agrees_on_designs(tmp_path, build):
    result = sharesmith.verify(write_design(*build(), tmp_path).directory, engine="silver")
    assert [item.agree for item in result.silver] == [True, True]
    assert result.silver[0].silver is (build is sound_design)


@needs_silver
@pytest.mark.parametrize(
    ("trap", "notion", "code"),
    [("missed_leak", "probing", 1), ("split_ni", "ni", 1), ("not_a_bijection", "uniform", 2)],
)
def test_the_real_silver_is_caught_out_by_the_traps(cli, shared, trap, notion, code):
    file = shared / "netlists" / "traps" / f"{trap}.nl"
    printed = cli("verify", file, "--notion", notion, "--engine", "silver")
    assert printed.code == code and "DISAGREE" in printed.out


def test_the_export_for_silver_is_the_design(cli, tmp_path):
    design = catalogue_design("gift", 3)
    printed = cli("export", design.directory, "--to", "silver", "-o", tmp_path / "a b", "--json")
    (file,) = printed.json["files"]
    assert f"--insfile '{file}'" in printed.json["command"]
    assert Prover(read_nl(file)).computes(design.table).holds
    assert sharesmith.verify(file).secure is True
    assert re.fullmatch(r"([a-z]+( [0-9_]+){1,2}\n)+", Path(file).read_text())


def test_an_export_keeps_a_leak(tmp_path):
    design = write_design(*BROKEN_DESIGNS[1](), tmp_path)
    (file,) = sharesmith.export(design.directory, to="silver").files
    assert file.parent == design.directory / "silver"
    assert sharesmith.verify(file).secure is False


def prolead_cells(folder):
    cells = [
        f"module {name.upper()}(input A, B, output Y); {name} g(Y, A, B); endmodule"
        for name in ("and", "nand", "or", "nor", "xor", "xnor")
    ]
    cells += [
        "module NOT(input A, output Y); assign Y = ~A; endmodule",
        "module BUF(input A, output Y); assign Y = A; endmodule",
        "module DFF(input C, D, output reg Q); always @(posedge C) Q <= D; endmodule",
    ]
    (folder / "cells.v").write_text("\n".join(cells))
    return folder / "cells.v"


@pytest.mark.long
def test_an_exported_cipher_gives_its_answer_under_the_exported_configuration(tmp_path):
    design = pocket()
    gates, config = sharesmith.export(design.directory, to="prolead", output=tmp_path).files
    netlist = elaborate([gates, prolead_cells(tmp_path)], design.top)
    run = read_setup(config, netlist)
    assert require_function(netlist, run).expected_classes == 1
    assert len(run.secret_bits) >= 8 * (design.cipher.key_bytes + design.cipher.block_bytes)
    with pytest.raises(sharesmith.SharesmithError, match="SILVER has no time"):
        sharesmith.export(design.directory, to="silver", output=tmp_path)


def test_the_export_for_prolead_is_the_design(tmp_path):
    design = catalogue_design("present", 3)
    gates, config = sharesmith.export(design.directory, to="prolead", output=tmp_path).files
    files = [gates, prolead_cells(tmp_path)]
    netlist = elaborate(files, design.top)
    session = Session("probing", "glitch", 1, Budget(Limits()), silent)
    roles = assign_roles(netlist, sbox_shares=design.shares)
    assert check_table(session, netlist, roles, Pipeline(design)).holds
    assert sharesmith.verify(files, top=design.top, shares=design.shares).secure is True

    simulation = json.loads(config.read_text())["simulation"]
    assert simulation["groups"] == ["4'b$$$$", "4'b0000"]
    assert simulation["expected_output"] == ["4'b$$$$", "4'b1100"]
    assert simulation["number_of_clock_cycles"] == design.latency + 2
    assert {"name": "x2[3:0]", "value": "group_in2[3:0]"} in simulation["input_sequence"][1][
        "signals"
    ]


def test_export_refuses_an_unknown_tool(cli, tmp_path):
    printed = cli("export", tmp_path, "--to", "silvre")
    assert printed.code == 2 and "Did you mean 'silver'" in printed.err
