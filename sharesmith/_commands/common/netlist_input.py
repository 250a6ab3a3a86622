"""Opens the netlist or the function that `capture` or `run` is given with a set-up file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._base.files import PathLike
from sharesmith._base.options import Options, flag
from sharesmith._commands.verify.options import (
    DefineOption,
    classify,
    input_options,
    parse_define,
    parse_include,
)
from sharesmith._masked_c.setup.user_code import UserCode
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup.user_netlist import UserNetlist


@dataclass(frozen=True)
class NetlistOptions(Options):
    setup: PathLike | None = None
    top: str | None = None
    include: PathLike | Sequence[PathLike] | None = None
    define: DefineOption | None = None

    def open(self, source: Any, liberty: Liberty) -> UserNetlist | UserCode | None:
        """Return None if there is no set-up, so that the source is something else."""
        if self.setup is None:
            for name in self.given():
                raise InputError(f"{flag(name)} is for a netlist. Add --setup, or leave it out.")
            if isinstance(source, list) and source and isinstance(source[0], str | os.PathLike):
                raise InputError("Only a netlist can be several files. Add its --setup.")
            return None
        kind, files = classify(source, None)
        if kind == "elf":
            input_options(kind, self.given() | {"liberty": liberty or None})
            return UserCode.of(files[0], Path(self.setup))
        if kind != "verilog":
            raise InputError(
                f"--setup is for Verilog, VHDL or ELF files, and {files[0]} is none. Drop it."
            )
        folders, macros = parse_include(self.include), parse_define(self.define)
        netlist = elaborate(
            files, self.top, liberty=liberty or None, include=folders, define=macros
        )
        return UserNetlist.of(files, netlist, Path(self.setup))
