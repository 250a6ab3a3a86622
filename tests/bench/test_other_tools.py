"""The evidence for a second Yosys and Verilator, on stand-ins for both, in a toy checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOY_TEST = """
import subprocess

def test_toy():
    assert b"broken" not in subprocess.check_output(["verilator"])
"""


@pytest.fixture
def evidence(tmp_path):
    for folder in ("bench/evidence", "tests", "other tools"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("cache", "long_tests", "other_tools"):
        shutil.copy(ROOT / f"bench/evidence/{name}.py", tmp_path / "bench/evidence")
    (tmp_path / "tests/test_toy.py").write_text(TOY_TEST)

    def run(folder):
        settings = {"OTHER_TOOLS": folder, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-B", "bench/evidence/other_tools.py"]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )

    return run


def test_with_no_folder_it_is_skipped_and_with_a_wrong_one_it_does_not_pass(evidence):
    skipped, refused = evidence(""), evidence("other tools")
    assert skipped.returncode == 0 and skipped.stdout.startswith("Skipped: $OTHER_TOOLS")
    assert refused.returncode == 2 and "has no yosys and no verilator" in refused.stderr


def test_a_pass_is_kept_for_those_versions_alone(evidence, tmp_path):
    # Like the real Verilator, these are wrappers that stay the same when the program changes.
    version = tmp_path / "version"
    for name in ("yosys", "verilator"):
        (tool := tmp_path / "other tools" / name).write_text(f"#!/bin/sh\ncat '{version}'\n")
        tool.chmod(0o755)
    version.write_text("sound 1.0")
    first, again = evidence("other tools"), evidence("other tools")
    assert (first.returncode, again.returncode) == (0, 0)
    assert "1 passed" in first.stdout and "1 passed" not in again.stdout
    assert again.stdout.startswith("sound 1.0\n")
    version.write_text("broken 2.0")
    failed = evidence("other tools")
    assert failed.returncode == 1 and "1 failed" in failed.stdout
