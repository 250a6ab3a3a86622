"""Runs a Yosys script on staged sources, and words its faults with the user's files and lines."""

from __future__ import annotations

import gc
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, SharesmithError, ToolError
from sharesmith._base.files import read_text
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.netlist import verilog_text
from sharesmith._masked_rtl.netlist.front_ends import slang
from sharesmith._masked_rtl.netlist.front_ends.ghdl import VHDL_SUFFIXES, Ghdl
from sharesmith._masked_rtl.netlist.front_ends.storage import loads_to_resets, plain_latches
from sharesmith._masked_rtl.netlist.front_ends.vhdl_text import VhdlSources
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.instances import POWER_PIN, stub
from sharesmith._masked_rtl.netlist.libraries.liberty import (
    GE_LIBRARY,
    Liberty,
    read_liberty,
)
from sharesmith._masked_rtl.netlist.messages import drop_messages
from sharesmith._masked_rtl.netlist.primitives.families import PRIMITIVES
from sharesmith._masked_rtl.netlist.undefined import refuse_selected_x
from sharesmith._masked_rtl.netlist.verilog_text import IDENTIFIER
from sharesmith._masked_rtl.netlist.yosys_json import ModuleReader

MAX_BYTES = 256 << 20
_STAGED_NAME = re.compile(r"\bsource([0-9]+)\.v(?:hd)?\b|\bfolder([0-9]+)/")
_POSITION = re.compile(r"(.+):([0-9]+)(?:\.[0-9]+(?:-[0-9]+\.[0-9]+)?)?")
_UNOPENED = re.compile(r"(?:Can not|failed to) open file [`'](.*?)(?:` for \\?\$readmem|'\.)")
_UNDEFINED_MODULE = re.compile(
    rf"Module `\\({IDENTIFIER})' referenced .* is not part of the design"
)
_CELL_SUFFIX = "__library_cell"
_SUBSET = (
    "Yosys reads synthesisable Verilog-2005 and a subset of SystemVerilog. For all of "
    "SystemVerilog, give the file a name that ends in .sv"
)
# slang would stop at these too.
_MISSING = re.compile(r"include file|undefined macro|Module `[^\\]*' not found")
# Yosys takes a name in a package or an instance that it has not yet seen for a new wire.
_MISREAD = re.compile(r"(\S+): Warning: Identifier `\\(\S*(?:::|\.)\S*)' is implicitly declared")


def checked_top(top: str) -> str:
    if not isinstance(top, str) or not re.fullmatch(IDENTIFIER, top):
        raise InputError(f"The top module must be a plain Verilog identifier, not {top!r}.")
    return top


@contextmanager
def no_collection() -> Iterator[None]:
    """Searching millions of new objects for cycles, again and again, doubles the reading time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class YosysJob:
    """Copies of the sources under plain names, so that no path of a user's enters a script."""

    def __init__(
        self,
        folder: Path,
        files: Sequence[Path],
        top: str | None,
        liberty: Liberty,
        timeout: float | None,
    ) -> None:
        if not files:
            raise InputError("There is no Verilog file to read.")
        self.folder = folder
        self.files = files = [Path(file) for file in files]
        self.library = library = read_liberty(liberty or GE_LIBRARY)
        self.timeout = timeout
        self.options = "-icells"
        self.top = top if top is None else checked_top(top)
        self.uses_slang = False
        self.folders: list[Path] = []
        self.add_folders(
            [file.resolve().parent if file.is_symlink() else file.parent for file in files]
        )
        self.define({})
        self.texts: list[str] = []
        texts = [read_text(file, MAX_BYTES) for file in files]
        self.vhdl = {n: t for n, t in enumerate(texts) if files[n].suffix.lower() in VHDL_SUFFIXES}
        self.stage(["" if number in self.vhdl else text for number, text in enumerate(texts)])
        self.words = {word for text in texts for word in re.findall(IDENTIFIER, text)}
        pins = {pin for text in self.texts for pin in re.findall(r"\.(\w+)\s*\(", text)}
        supplies = sorted(filter(POWER_PIN.fullmatch, pins))
        kinds = [kind for kind in dict.fromkeys([*library, *PRIMITIVES]) if kind in self.words]
        self.stubs = {kind: stub(kind, library.get(kind), supplies) for kind in kinds}
        (folder / "cells.v").write_text("".join(self.stubs.values()), encoding="utf-8")
        self.own_modules = set().union(*map(verilog_text.module_names, self.texts))
        self.own_cells = library.keys() & self.own_modules
        if "glbl" in self.own_modules:
            # Vivado ends a netlist with this model of power-up, under `ifndef GLBL.
            self.options += " -DGLBL"

    def add_folders(self, folders: Sequence[Path]) -> None:
        for folder in folders:
            (self.folder / f"folder{len(self.folders)}").symlink_to(folder.resolve())
            self.options += f" -Ifolder{len(self.folders)}"
            self.folders.append(folder)

    def define(self, macros: Mapping[str, str]) -> None:
        for name, value in macros.items():
            if not re.fullmatch(IDENTIFIER, name) or not value.isprintable():
                raise InputError(f"--define takes NAME or NAME=VALUE on one line, not {name!r}.")
        lines = "".join(f"`define {name} {value} \n" for name, value in macros.items())
        (self.folder / "macros.v").write_text(lines + "\n", encoding="utf-8")

    def read_vhdl(self, macros: Mapping[str, str], include: Sequence[Path]) -> None:
        """Write `vhdl.il`. Macros are generics of a top entity, unless only Verilog knows them."""
        if not self.vhdl:
            return
        verilog = {word for text in self.texts for word in re.findall(IDENTIFIER, text)}
        sources = VhdlSources(self.files, self.vhdl)
        ghdl = Ghdl(self.folder, sources, self.restore_paths, self.timeout)
        roots = ghdl.roots(self.top, verilog)
        if include and not verilog:
            raise InputError("VHDL includes no files. Leave out --include, and name each file.")
        if not verilog or (self.top or "").lower() in sources.entities:
            self.top = checked_top(roots[0])
        generics = {name: value for name, value in macros.items() if name not in verilog}
        parts = [ghdl.rtlil(root, generics if root == self.top else {}) for root in roots]
        (self.folder / "vhdl.il").write_text("".join(parts), encoding="utf-8")

    def stage(self, texts: list[str]) -> bool:
        """Write the sources, and say whether they have changed."""
        has_changed, self.texts = texts != self.texts, texts
        for index, text in enumerate(texts):
            (self.folder / f"source{index}.v").write_text(text + "\n", encoding="utf-8")
        return has_changed

    def stage_library(self, text: str) -> None:
        """Write the library, with other names for the cells that a module is named like."""
        for name in self.own_cells:
            head = rf'\bcell\s*\(\s*"?{re.escape(name)}(?="?\s*\))'
            text = re.sub(head, rf"\g<0>{_CELL_SUFFIX}", text)
        (self.folder / "cells.lib").write_text(text, encoding="utf-8")

    def run(self, script: str) -> str:
        """Read the sources, run a script on them, and return its warnings."""
        try:
            return self.run_with_repairs(script)
        except InputError as error:
            self.turn_to_slang(error)
            return self.run_with_repairs(script)

    def turn_to_slang(self, error: InputError) -> None:
        """Raise the error, unless it may be SystemVerilog that is beyond Yosys's own reader."""
        is_verilog = all(file.suffix.lower() not in slang.SUFFIXES for file in self.files)
        if is_verilog or self.uses_slang or _MISSING.search(str(error)):
            raise error
        if not slang.is_installed():
            advice = f"If the source is valid SystemVerilog, it needs slang. {slang.HOW_TO_GET}"
            raise InputError(f"{error} {advice}") from None
        self.uses_slang = True

    def run_with_repairs(self, script: str) -> str:
        while True:
            try:
                return self.attempt(script)
            except InputError as error:
                unopened = _UNOPENED.search(str(error))
                if unopened and self.stage(self.with_data_file(unopened[1])):
                    continue
                if not self.stage(verilog_text.without_unused_modules(self.texts, self.top or "")):
                    raise

    def run_without_undefined(self, script: str, error: InputError) -> str:
        """Run a script that failed again, without the instances of modules that nothing defines."""
        kinds: list[str] = []
        while (missing := _UNDEFINED_MODULE.search(str(error))) and missing[1] not in kinds:
            kinds.append(missing[1])
            selection = " ".join(f"t:{kind}" for kind in kinds)
            try:
                return self.run(f"hierarchy -top {self.top}; delete {selection}; {script}")
            except InputError as later:
                error = later
        raise error

    def with_data_file(self, name: str) -> list[str]:
        """Point a relative path of `$readmemh` at its file, as Yosys runs in another folder."""
        places = [folder / name for folder in (Path(), *self.folders)]
        found = sorted({place.resolve() for place in places if os.path.isfile(place)})
        if len(found) > 1:
            raise InputError(
                f"{self.files[0]}: $readmem of {name} could mean {found[0]} or {found[1]}. "
                "Give its full path."
            )
        if not found:
            return self.texts
        copy = self.folder / f"data{len(list(self.folder.iterdir()))}"
        shutil.copyfile(found[0], copy)
        return [text.replace(f'"{name}"', f'"{copy.name}"') for text in self.texts]

    def attempt(self, script: str) -> str:
        sources = " ".join(f"source{index}.v" for index in range(len(self.files)))
        others = "read_verilog -lib cells.v; " * bool(self.stubs)
        others += "read_rtlil -overwrite vhdl.il; " * bool(self.vhdl)
        if self.uses_slang:
            self.stage([verilog_text.with_equal_arms_apart(text) for text in self.texts])
            read = slang.read_command(self.folder, self.folders, f"macros.v {sources}", self.top)
            commands = f"{others}{read}; {script}"
            return slang.run(self.folder, commands, self.restore_paths, self.files[0], self.timeout)
        may_bind = not self.words.isdisjoint(("bind", "include"))
        # Not `tee -q`, behind which a recent Yosys prints no errors.
        quiet = ["-q", "-l", "read.log"] if may_bind else ["-q"]
        read = "read_verilog -ppdump" if may_bind else "read_verilog"
        failures = []
        # Plain Verilog may use the keywords of SystemVerilog as names.
        for dialect in ("-sv", ""):
            commands = f"{others}{read} {dialect} {self.options} macros.v {sources}; {script}"
            arguments = [*quiet, "-p", commands]
            done = run_tool("yosys", arguments, cwd=self.folder, timeout=self.timeout, check=False)
            if done.returncode == 0:
                if may_bind:
                    self.refuse_bind()
                if misread := _MISREAD.search(self.restore_paths(done.stderr + done.stdout)):
                    raise InputError(f"{misread[1]}: Yosys cannot find {misread[2]}. {_SUBSET}.")
                return done.stderr + done.stdout
            failures.append(self.failure(done.stderr + done.stdout, done.returncode))
            if "syntax error" not in str(failures[-1]):
                raise failures[-1]
        raise failures[0]

    def refuse_bind(self) -> None:
        """Yosys parses `bind` and then drops it. Look after the preprocessor, as it does."""
        log = (self.folder / "read.log").read_text(encoding="utf-8", errors="replace")
        dumps = re.findall(r"after preprocessor --\n(.*?)-- END OF DUMP --", log, re.DOTALL)
        for file, text, dump in zip(self.files, self.texts, dumps[1:], strict=True):
            if verilog_text.bind_line(dump):
                line = verilog_text.bind_line(text) or 1
                raise InputError(
                    f"{file}:{line}: Yosys ignores bind, so the bound logic would "
                    "go unchecked. Instantiate it in its module, or, if it is not hardware, put "
                    "the bind under `ifndef SYNTHESIS."
                )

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
        advice = "Yosys cannot take the design until that is corrected"
        if "include file" in message:
            advice = "Give its folder with --include DIR"
        elif "undefined macro" in message:
            advice = "Give it with --define NAME=VALUE, or list the file that defines it first"
        elif _UNOPENED.search(message):
            advice = "Name it in one string, from the source's folder or the current one"
        elif "syntax error" in message and not re.search(r"\.svh?:", message):
            advice = _SUBSET
        return InputError(f"{message}. {advice}.")

    def restore_paths(self, text: str) -> str:
        def original(match: re.Match[str]) -> str:
            index = int(match[1] or match[2])
            if index >= len(self.files if match[1] else self.folders):
                return match[0]
            return str(self.files[index]) if match[1] else f"{self.folders[index]}/"

        text = slang.host_paths(text, self.folder) if self.uses_slang else text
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
        try:
            self.run_with_repairs("write_rtlil design.il")
        except InputError as error:
            self.turn_to_slang(error)
            if not self.own_modules:
                raise InputError(f"{self.files[0]}:1: the files define no module.") from None
            return sorted(self.own_modules), verilog_text.instantiated_names(self.texts)
        text = (self.folder / "design.il").read_text(encoding="utf-8", errors="replace")
        defined = set(re.findall(r"^module \\(\S+)", text, re.MULTILINE))
        defined -= self.stubs.keys() - self.own_modules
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
        return checked_top(tops[0])

    def refuse_selected_x(self, top: str) -> None:
        text = (self.folder / "cases.json").read_text(encoding="utf-8", errors="replace")
        if '"x"' in text:
            with no_collection():
                module = json.loads(text)["modules"][top]
                loads_to_resets(module)
                refuse_selected_x(module, self.locate)

    def netlist(self, top: str, edit: Callable[[dict[str, Any]], None] | None = None) -> Netlist:
        text = (self.folder / "netlist.json").read_text(encoding="utf-8", errors="replace")
        with no_collection():
            module = json.loads(text)["modules"][top]
            for cell in module["cells"].values():
                cell["type"] = cell["type"].removesuffix(_CELL_SUFFIX)
            drop_messages(module)
            loads_to_resets(module)
            if self.uses_slang:
                plain_latches(module)
                # slang numbers every unpacked array from the right, which would turn `d[4]` round.
                for name, port in module["ports"].items():
                    if found := verilog_text.unpacked_numbering(
                        self.texts, top, name, len(port["bits"])
                    ):
                        module["netnames"][name] |= {"offset": found[0], "upto": found[1]}
            if edit:
                edit(module)
            netlist = ModuleReader(module, top, self.library, self.locate).read()
        netlist = replace(netlist, front_ends=("GHDL",)) if self.vhdl else netlist
        if self.uses_slang:
            return replace(netlist, front_ends=(*netlist.front_ends, "slang"))
        return netlist
