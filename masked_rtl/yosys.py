"""Verilog to a flat gate netlist, through Yosys: synthesised, or exactly as it is written."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sharesmith._base.errors import InputError, SharesmithError, ToolError, suggestion
from sharesmith._base.files import read_text
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.liberty import GE_LIBRARY, LibraryCell, read_liberty
from sharesmith._masked_rtl.liberty import MAX_BYTES as MAX_LIBERTY_BYTES
from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._masked_rtl.yosys_json import netlist_from_json

MAX_BYTES = 256 << 20
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_$]*"
_STAGED_NAME = re.compile(r"\bsource([0-9]+)\.v\b|\bfolder([0-9]+)/")
_POSITION = re.compile(r"(.+):([0-9]+)(?:\.[0-9]+-[0-9]+\.[0-9]+)?")
# An instance's own position is dropped, so that each gate keeps only the line that made it.
_FLATTEN = (
    "setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; "
    "setattr -unset src * %C; flatten -wb"
)
# None of these passes folds, merges or removes logic.
_LOWER = f"proc -noopt -norom; {_FLATTEN}; memory_collect; memory_map; pmuxtree; techmap; dffunmap"
_SYNTHESIS_WARNINGS = re.compile("conflicting drivers|has no driver|logic loop|tri-state")


def synthesize(
    files: Sequence[Path], top: str, *, liberty: Path | None = None, timeout: float | None = None
) -> Netlist:
    """Map a design to a cell library. Modules marked `keep_hierarchy` are mapped on their own."""
    with _staged(files, liberty, timeout) as job:
        (job.folder / "cells.lib").write_text(
            read_text(liberty or GE_LIBRARY, MAX_LIBERTY_BYTES), encoding="utf-8"
        )
        script = (
            f"synth -flatten -top {_checked(top)}; dfflibmap -liberty cells.lib; "
            f"abc -liberty cells.lib; opt_clean; {_FLATTEN}; write_json netlist.json"
        )
        try:
            warnings = job.run(script)
            netlist = job.netlist(top)
        except InputError:
            # Reading the source as it stands finds the same fault, and knows its line.
            elaborate(files, top, liberty=liberty, timeout=timeout)
            raise
        if _SYNTHESIS_WARNINGS.search(warnings):
            elaborate(files, top, liberty=liberty, timeout=timeout)
        return netlist


def elaborate(
    files: Sequence[Path],
    top: str | None = None,
    *,
    liberty: Path | None = None,
    timeout: float | None = None,
) -> Netlist:
    """Read a design with one gate for each operator or cell, and optimise nothing.

    Without `top`, the design must have just one module that no other one instantiates.
    """
    with _staged(files, liberty, timeout) as job:
        # Arrays become registers, or a constant index would be a multiplexer over all shares.
        # Assertions are not hardware, and they often unmask.
        job.options += " -mem2reg -noassert -noassume"
        name = job.only_top() if top is None else _checked(top)
        try:
            job.run(f"hierarchy -top {name}; {_LOWER}; write_json netlist.json")
        except InputError as error:
            if f"Module `{name}' not found" not in str(error):
                raise
            known = job.modules()[0]
            raise InputError(
                f"{files[0]}:1: there is no module {name}.{suggestion(name, known)} "
                f"Give --top one of: {', '.join(known)}."
            ) from None
        return job.netlist(name)


def _checked(top: str) -> str:
    if not isinstance(top, str) or not re.fullmatch(_IDENTIFIER, top):
        raise InputError(f"The top module must be a plain Verilog identifier, not {top!r}.")
    return top


@contextmanager
def _staged(files: Sequence[Path], liberty: Path | None, timeout: float | None) -> Iterator[_Job]:
    if not files:
        raise InputError("There is no Verilog file to read.")
    library = read_liberty(liberty or GE_LIBRARY)
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        yield _Job(Path(folder), [Path(file) for file in files], library, timeout)


class _Job:
    """Copies of the sources under plain names, so that no path of a user's enters a script."""

    def __init__(
        self,
        folder: Path,
        files: Sequence[Path],
        library: Mapping[str, LibraryCell],
        timeout: float | None,
    ) -> None:
        self.folder = folder
        self.files = files
        self.library = library
        self.timeout = timeout
        self.options = "-icells"
        self.words: set[str] = set()
        for index, file in enumerate(files):
            text = read_text(file, MAX_BYTES)
            (folder / f"source{index}.v").write_text(text + "\n", encoding="utf-8")
            (folder / f"folder{index}").symlink_to(file.resolve().parent)
            self.options += f" -Ifolder{index}"
            self.words.update(re.findall(_IDENTIFIER, text))
        self.stubs = [_stub(name, cell) for name, cell in library.items() if name in self.words]
        (folder / "cells.v").write_text("".join(self.stubs), encoding="utf-8")

    def run(self, script: str) -> str:
        """Read the sources, run a script on them, and return its warnings."""
        sources = " ".join(f"source{index}.v" for index in range(len(self.files)))
        stubs = "read_verilog -lib cells.v; " if self.stubs else ""
        failures = []
        # Plain Verilog may use the keywords of SystemVerilog as names.
        for dialect in ("-sv", ""):
            commands = f"{stubs}read_verilog {dialect} {self.options} {sources}; {script}"
            done = run_tool(
                "yosys", ["-q", "-p", commands], cwd=self.folder, timeout=self.timeout, check=False
            )
            if done.returncode == 0:
                return done.stderr + done.stdout
            failures.append(self.failure(done.stderr + done.stdout, done.returncode))
            if "syntax error" not in str(failures[-1]):
                raise failures[-1]
        raise failures[0]

    def failure(self, output: str, status: int) -> SharesmithError:
        lines = [line for line in output.splitlines() if "ERROR" in line]
        if not lines:
            return ToolError(f"yosys failed with status {status}: {output.strip()[-400:]}")
        if "ABC" in lines[0]:
            return ToolError(
                f"Yosys could not map the design ({lines[0]}). If you gave --liberty, check that "
                "the library has a buffer, an inverter and a two-input gate, one pin to a group."
            )
        message = self.restore_paths(lines[0]).replace("ERROR: ", "").rstrip(".")
        if not _STAGED_NAME.match(lines[0]):
            message = f"{self.files[0]}: {message}"
        return InputError(f"{message}. Yosys cannot take the design until that is corrected.")

    def restore_paths(self, text: str) -> str:
        def original(match: re.Match[str]) -> str:
            index = int(match[1] or match[2])
            if index >= len(self.files):
                return match[0]
            return str(self.files[index]) if match[1] else f"{self.files[index].parent}/"

        return _STAGED_NAME.sub(original, text)

    def locate(self, attribute: str) -> str:
        """Turn a `src` attribute into `file:line`, leaving out Yosys's own files."""
        for part in attribute.split("|"):
            match = _POSITION.fullmatch(part.strip())
            if match and match[2] != "0" and not re.search(r"yosys/|^cells\.v", match[1]):
                return f"{self.restore_paths(match[1])}:{match[2]}"
        return ""

    def modules(self) -> tuple[list[str], set[str]]:
        """Return the modules that the sources define, and those that they instantiate."""
        self.run("write_rtlil design.il")
        text = (self.folder / "design.il").read_text(encoding="utf-8", errors="replace")
        defined = set(re.findall(r"^module \\(\S+)", text, re.MULTILINE)) - self.library.keys()
        if not defined:
            raise InputError(f"{self.files[0]}:1: the file is empty: it defines no module.")
        return sorted(defined), set(re.findall(r"^ +cell \\(\S+)", text, re.MULTILINE))

    def only_top(self) -> str:
        defined, instantiated = self.modules()
        tops = [name for name in defined if name not in instantiated]
        if len(tops) != 1:
            raise InputError(
                f"{self.files[0]}:1: more than one module could be the top. "
                f"Give --top one of: {', '.join(tops or defined)}."
            )
        return _checked(tops[0])

    def netlist(self, top: str) -> Netlist:
        text = (self.folder / "netlist.json").read_text(encoding="utf-8", errors="replace")
        return netlist_from_json(json.loads(text)["modules"][top], top, self.library, self.locate)


def _stub(name: str, cell: LibraryCell) -> str:
    pins = ", ".join(f"{direction} \\{pin} " for pin, direction in cell.pins.items())
    return f"module {name}({pins}); endmodule\n"
