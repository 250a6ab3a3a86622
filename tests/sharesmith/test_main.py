import inspect

import pytest

import sharesmith
from sharesmith._cli import main
from sharesmith._commands.common.result import Result


def test_every_flag_is_an_argument_of_the_function_of_the_same_name():
    (commands,) = [a for a in main._build_parser()._actions if a.dest == "command"]
    assert set(commands.choices) == set(main.COMMANDS) <= set(sharesmith.__all__)
    for name, parser in commands.choices.items():
        flags = {action.dest for action in parser._actions} - {"help", "json"}
        assert flags <= set(inspect.signature(getattr(sharesmith, name)).parameters), name


def test_list(cli):
    names = cli("list", "--json").json
    assert {"gift", "gift_inv", "aes", "des1"} <= set(names["sboxes"])
    assert "cwlite-stm32f3" in names["boards"]
    assert "ascon-aead128" in names["ciphers"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "required: COMMAND"), (["verfy"], "Did you mean 'verify'?"), (["gen", "gift"], "-o")],
)
def test_usage_errors_are_one_line(cli, arguments, message):
    printed = cli(*arguments)
    assert (printed.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert message in printed.err


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("captrue", "capture"),
        ("--verison", "--version"),
        ("gen gift --ouput x", "--output"),
        ("gen gift -o x --share=3", "--shares"),
        ("gen gift -o x --clock_gating", "--clock-gating"),
        ("gen gfit -o x", "gift"),
        ("run ASCON-AED128 -o x", "ascon-aead128"),
        ("compare gift-cofb romulus", "romulus-n1"),
        ("run gift -o x --target sim_m4", "sim-m4"),
        ("run gift -o x --target cwlite", "cwlite-stm32f3"),
        ("doctor --board cw-nano", "cwnano"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(cli, tmp_path, monkeypatch, command, meant):
    monkeypatch.chdir(tmp_path)
    printed = cli(*command.split())
    assert printed.code == 2 and f"Did you mean {meant!r}?" in printed.err
    assert not any(tmp_path.iterdir())


def test_an_error_under_json_is_json(cli, tmp_path):
    printed = cli("cost", tmp_path, "--json")
    assert printed.code == 2
    assert "is not a design" in printed.json["error"]


def test_a_crash_does_not_exit_as_a_leak(cli, monkeypatch):
    monkeypatch.delenv("SHARESMITH_DEBUG")
    monkeypatch.setattr("sharesmith._commands.list.list", lambda: 1 / 0)
    printed = cli("list")
    assert printed.code == 2
    assert "Internal error (ZeroDivisionError" in printed.err


@pytest.mark.parametrize("code", [0, 1, 2])
def test_only_a_pass_is_true(code):
    verdict = type("Verdict", (Result,), {"exit_code": code, "__str__": lambda self: ""})
    assert bool(verdict()) is (code == 0)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("gen gift -o x --liberty a.lib", "It belongs to: run, init, verify, cost"),
        ("gen gift -o x --shares 3 --shares 4", "--shares is given twice, as 3 and as 4"),
        ("gen gift -o x --output y", "--output is given twice"),
        ("compare gift --shares 1,3 --shares 4", "--shares is given twice"),
        ("tvla fw.elf --exclude 1 --exclude 2", "--exclude is given twice"),
        ("capture . --target sim-m4 --target sim-rtl", "--target is given twice"),
        ("gen box.txt -o x", "Did you mean 'box.tex'?"),
        ("flash fw.elf --target cwnano --emulate", "neither Intel HEX nor ELF"),
        ("verify fw.elf", "verify DIR --elf FILE"),
        ("verify . fw.elf", ". --elf fw.elf"),
        ("verify fw.elf --level -Os", "--level has no effect"),
    ],
)
def test_a_near_miss_is_pointed_to_the_right_command(cli, tmp_path, monkeypatch, command, advice):
    monkeypatch.chdir(tmp_path)
    for name in ("box.tex", "fw.elf"):
        (tmp_path / name).touch()
    printed = cli(*command.split())
    assert printed.code == 2 and advice in printed.err
