"""The CW305's bitstream: a project for Vivado, and the file that comes back."""

from __future__ import annotations

import re
import shlex
import shutil
from pathlib import Path

from sharesmith._base.errors import InputError, ToolError
from sharesmith._base.files import write_atomically
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.fpga.build import FpgaBuild

BITSTREAM_FILE = "sharesmith.bit"
SYNC_WORD = bytes.fromhex("aa995566")
_ARGUMENTS = ["-mode", "batch", "-source", "build.tcl"]
_HEADER_BYTES = 1024
_MAX_BYTES = 8 << 20


def write_project(build: FpgaBuild) -> None:
    """Leave all that Vivado needs in the build's home."""
    build.sources.write(build.home)
    settings = (
        f"set build_id {build.sources.build_id:08X}\n"
        f"set design_files {{{' '.join(build.sources.design_files)}}}\n"
        f"set design_flags {{{'-sv' * build.mapped.is_system_verilog}}}\n"
    )
    write_atomically(build.home / "settings.tcl", settings)


def obtain_bitstream(build: FpgaBuild) -> bytes:
    """Take the bitstream that the project has already made, or else run Vivado."""
    path = build.home / BITSTREAM_FILE
    if not path.exists():
        if shutil.which("vivado") is None:
            raise ToolError(
                "The CW305 needs a bitstream, and vivado is not on the PATH. Run 'vivado "
                f"{shlex.join(_ARGUMENTS)}' in {build.home}, or in a copy of it on another machine "
                f"and give its {BITSTREAM_FILE} with --bitstream."
            )
        done = run_tool("vivado", _ARGUMENTS, cwd=build.home, check=False)
        if done.returncode or not path.exists():
            errors = re.findall("ERROR: (.*)", done.stdout + done.stderr) or ["no bitstream"]
            raise ToolError(f"Vivado failed ({errors[0]}). See {build.home / 'vivado.log'}.")
    return read_bitstream(path)


def read_bitstream(path: Path) -> bytes:
    """Read a .bit or .bin file for a 7-series FPGA."""
    try:
        with path.open("rb") as file:
            image = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(image) > _MAX_BYTES or SYNC_WORD not in image[:_HEADER_BYTES]:
        raise InputError(f"{path} is not an Artix-7 bitstream. Give the .bit file of build.tcl.")
    return image


def stand_in_bitstream(build: FpgaBuild) -> bytes:
    """Return what names this build to an emulated CW305. It configures no real one."""
    return SYNC_WORD + f"emulated build {build.sources.build_id:08x}".encode()
