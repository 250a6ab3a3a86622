"""The Python side of make setup, the advice on extras, and tests on a machine that lacks tools."""

import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT, BUILD = SETTINGS["project"], SETTINGS["tool"]["setuptools"]
FAILING_TESTS = """
import subprocess
from sharesmith._base.tools import run_tool
def test_ours(): run_tool("yosys", ["-V"])
def test_direct(): subprocess.run(["iverilog"])
def test_wrong(): assert 1 == 3
def test_also_wrong():
    words = "yosys was not found"
    assert 1 == 2
"""


def set_up(monkeypatch, unavailable):
    """Run the script with a pip that lacks one package. Return its status and what it installed."""
    installed = []

    def pip(command, **_):
        if any(word.startswith(unavailable) for word in command):
            return subprocess.CompletedProcess(command, 1)
        installed.append(" ".join(command))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", pip)
    return runpy.run_path(str(ROOT / "scripts/install_packages.py"))["main"]([]), installed


@pytest.mark.parametrize(
    ("package", "extra"),
    [("scared", "scared"), ("fastdtw", "boards"), ("chipwhisperer", "boards"), ("scalib", "bench")],
)
def test_an_extra_that_cannot_be_had_is_named_and_the_rest_install(
    monkeypatch, capsys, package, extra
):
    status, installed = set_up(monkeypatch, package)
    (line,) = capsys.readouterr().err.splitlines()
    assert status == 0 and line.startswith("Turned off") and line.endswith(f".py {extra}")
    assert all(any(name in call for call in installed) for name in ("numpy", "pytest", "dask"))


def test_the_core_must_install(monkeypatch, capsys):
    assert set_up(monkeypatch, "numpy") == (2, [])
    assert "sharesmith itself needs" in capsys.readouterr().err


def test_chipwhisperer_never_gets_to_cap_numpy(monkeypatch):
    (call,) = [call for call in set_up(monkeypatch, "nothing")[1] if "chipwhisperer==" in call]
    assert "--no-deps" in call


def test_the_lock_pins_all_that_make_setup_asks_for():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    extras = PROJECT["optional-dependencies"] | {"notebooks": PROJECT["dependencies"]}
    for wanted in (Requirement(text) for group in extras.values() for text in group):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted
    assert pins["numpy"].startswith("2.")


def test_nothing_sends_pip_to_look_for_our_name():
    by_name = re.compile(r"pip install[^\n`]* ['\"]?sharesmith(\[[\w,]+\])?(?![\w/\[]| @)")
    for advice in ("sharesmith", "'sharesmith[dask]'", '-U "sharesmith[scared,dask]"'):
        assert by_name.search(f"Run: pip install {advice}")
    folders = ["docs", "notebooks", "scripts", *BUILD["package-dir"].values()]
    files = [file for folder in folders for file in ROOT.glob(f"{folder}/**/*.*")]
    files = [f for f in [*files, ROOT / "README.md"] if f.suffix in (".py", ".md", ".ipynb", ".sh")]
    assert [file for file in files if by_name.search(file.read_text("utf-8"))] == []


@pytest.mark.parametrize(("ci", "summary"), [("", "2 failed, 2 skipped"), ("true", "4 failed")])
def test_only_a_test_that_stops_at_an_absent_tool_is_skipped(tmp_path, ci, summary):
    (tmp_path / "test_tools.py").write_text(FAILING_TESTS)
    settings = {"PATH": str(tmp_path), "PYTHONPATH": str(ROOT / "tests"), "CI": ci}
    settings["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-m", "pytest", "-rs", "-p", "support.absent"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
    )
    assert summary in done.stdout
    assert ci or "needs the program iverilog" in done.stdout
