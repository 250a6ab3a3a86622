"""`init`: a first set-up file for somebody's circuit or compiled function, to be edited."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.files import PathLike, write_atomically
from sharesmith._commands.common.audit import command_line
from sharesmith._commands.common.output_files import checked_file
from sharesmith._commands.common.result import Result
from sharesmith._commands.verify import options
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.setup.files.draft import draft_call
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty, liberty_files
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._masked_rtl.setup.files.stimulus import MAX_SHARES
from sharesmith._verify.netlist.draft_setup import draft_setup


@dataclass(frozen=True, repr=False)
class InitResult(Result):
    """The `file` written, the `guesses` to settle in it, and the `command` that then verifies."""

    file: Path
    top: str
    guesses: list[str]
    command: str

    def __str__(self) -> str:
        guesses = "\n".join(f"  - {guess}" for guess in self.guesses)
        return (
            f"Wrote {self.file}, a draft for {self.top}. It guesses that:\n{guesses}\n"
            f"Settle each guess in the file, and then run:\n  {self.command}"
        )


def init(
    path: PathLike | Sequence[PathLike],
    *,
    output: PathLike | None = None,
    top: str | None = None,
    liberty: Liberty = None,
    include: PathLike | Sequence[PathLike] | None = None,
    define: options.DefineOption | None = None,
    shares: int | None = None,
    function: str | None = None,
) -> InitResult:
    """Draft a set-up from the ports of a circuit, by default beside its first file.

    Of an ELF file, it drafts the call of a `function`.
    No file is ever overwritten. docs/reference/setup-files.md has the format.
    """
    reading = {"top": top, "liberty": liberty, "include": include, "define": define}
    kind, paths = options.classify(path, None)
    if kind not in ("verilog", "elf"):
        raise InputError(
            "init drafts a set-up for an ELF file, or for the source or netlist of a circuit, and "
            f"{paths[0]} is neither. 'sharesmith verify' takes it with no set-up file."
        )
    options.input_options(kind, reading | {"function": function})
    if shares is not None:
        shares = require_integer("--shares", shares, 2, MAX_SHARES)
    file = paths[0].with_suffix(".toml") if output is None else Path(output)
    _require_new(file)
    if kind == "elf":
        top, text, guesses = draft_call(Image(paths[0]), function, shares)
    else:
        folders, macros = options.parse_include(include), options.parse_define(define)
        cells = liberty_files(liberty) or None
        netlist = elaborate(paths, top, liberty=cells, include=folders, define=macros)
        draft = draft_setup(netlist, shares)
        top, text, guesses = netlist.top, draft.text, draft.guesses
    _require_new(file)
    write_atomically(file, text)
    words = shlex.split(command_line(init, paths, reading))
    command = shlex.join([words[0], "verify", *words[2:], "--setup", str(file)])
    return InitResult(file, top, guesses, command)


def _require_new(file: Path) -> None:
    if os.path.lexists(file):
        raise InputError(f"{file} exists, and init overwrites nothing. Give -o another name.")
    checked_file(file)
