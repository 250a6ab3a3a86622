"""The tests pass with a second Yosys and Verilator: those in the folder that $OTHER_TOOLS names.

Usage: OTHER_TOOLS=FOLDER python bench/evidence/other_tools.py [PYTEST ARGUMENT ...]
"""

from __future__ import annotations

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from cache import ROOT, cached
from long_tests import inputs_digest, run_tests

from sharesmith._base.tools import run_tool

VARIABLE = "OTHER_TOOLS"
VERSION_FLAGS = {"yosys": "-V", "verilator": "--version"}
# The folders are left out and not listed, so that a new test is run without being named here.
WITHOUT_EITHER_TOOL = ("masked_c", "tvla")


def main() -> int:
    if not os.environ.get(VARIABLE):
        print(f"Skipped: ${VARIABLE} is not set. Name a folder with another yosys and verilator.")
        return 0
    folder = Path(os.environ[VARIABLE]).expanduser().absolute()
    if missing := [tool for tool in VERSION_FLAGS if not shutil.which(tool, path=folder)]:
        print(
            f"${VARIABLE} is {folder}, which has no {' and no '.join(missing)}. Name the folder "
            "of the programs themselves, such as the bin of a conda environment.",
            file=sys.stderr,
        )
        return 2
    # The whole folder, since conda's Verilator builds with the compiler that is beside it.
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    versions = [run_tool(tool, [flag]).stdout.strip() for tool, flag in VERSION_FLAGS.items()]
    print(*versions, sep="\n", flush=True)
    tests = ROOT / "tests"
    ignored = [f"--ignore={tests / name}" for name in WITHOUT_EITHER_TOOL]
    arguments = sys.argv[1:] or [str(tests), *ignored]
    cached("other_tools", [versions, arguments, inputs_digest()], partial(run_tests, arguments))
    print(f"The tests pass with the tools in {folder}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
