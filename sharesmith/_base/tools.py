"""Running outside programs, never through a shell."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sharesmith._base.errors import ToolError
from sharesmith._base.provenance import note_program

# Program: its package for apt, and for Homebrew.
_PACKAGES = {
    "yosys": ("yosys", "yosys"),
    "ghdl": ("ghdl", "ghdl"),
    "verilator": ("verilator", "verilator"),
    "arm-none-eabi-gcc": ("gcc-arm-none-eabi", "arm-none-eabi-gcc"),
    "nextpnr-ice40": ("nextpnr-ice40", "nextpnr-ice40"),
    "icepack": ("fpga-icestorm", "icestorm"),
    "sta": ("opensta", ""),
    "iverilog": ("iverilog", "icarus-verilog"),
    "cc": ("gcc", "gcc"),
    "c++": ("g++", "gcc"),
    "make": ("make", "make"),
}
_QUOTED_LINES = 12


def find_tool(name: str) -> str:
    """Return the path of a program, or say how to install it."""
    path = shutil.which(name)
    if path is None:
        raise ToolError(missing_tool(name))
    return path


def missing_tool(name: str) -> str:
    """Say that a program is absent, and how to install it."""
    advice = "put it on the PATH"
    if name in _PACKAGES:
        apt, brew = _PACKAGES[name]
        advice = f"install it with 'sudo apt-get install {apt}'"
        advice += f" or 'brew install {brew}'" if brew else ", or put it on the PATH"
    return f"{name} was not found: {advice}."


def how_to_add(extra: str) -> str:
    """Say how to install an extra. On PyPI, the name sharesmith is not ours."""
    return f"In sharesmith's source folder, run: pip install '.[{extra}]'"


def run_tool(
    name: str,
    arguments: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run a program and capture its output. With check, a failure quotes its last lines."""
    note_program(name)
    try:
        done = subprocess.run(
            [find_tool(name), *map(str, arguments)],
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"{name} did not finish within {timeout:g} s.") from None
    except OSError as error:
        raise ToolError(f"{name} could not be started: {error.strerror}.") from None
    if check and done.returncode != 0:
        lines = (done.stderr.strip() or done.stdout.strip()).splitlines()[-_QUOTED_LINES:]
        raise ToolError("\n".join([f"{name} failed with status {done.returncode}:", *lines]))
    return done


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
