"""VHDL to RTLIL, through GHDL with its clean-up turned off."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError, SharesmithError, ToolError, suggestion
from sharesmith._base.tools import run_tool
from sharesmith._masked_rtl.netlist.front_ends.ghdl_dump import parse_dump
from sharesmith._masked_rtl.netlist.front_ends.ghdl_rtlil import ModuleWriter
from sharesmith._masked_rtl.netlist.front_ends.vhdl_text import VhdlSources

VHDL_SUFFIXES = (".vhd", ".vhdl")
# The three -d flags keep the logic that nothing reads, infer no memory, and expand no index.
_FLAGS = ("--out=dump", "-dc", "-dm", "-de", "--no-formal", "--latches", "-frelaxed", "-fsynopsys")
_PLACED = re.compile(r"(source\d+\.vhd:\d+):\d+:(?:error:)? *(?!warning|note)(\S.*)")


@dataclass
class Ghdl:
    """Works in `folder`. `restore` puts the user's paths back into a message."""

    folder: Path
    sources: VhdlSources
    restore: Callable[[str], str]
    timeout: float | None

    def roots(self, top: str | None, verilog_words: Collection[str]) -> list[str]:
        """Return the entities that are the top, or could be, or that Verilog instantiates."""
        sources = self.sources
        names = [name for name, _ in sources.entities.values()]
        if top and top.lower() in sources.entities:
            return [sources.entities[top.lower()][0]]
        free = [name for name in names if not sources.is_instantiated(name.lower())]
        if verilog_words:
            return [name for name in names if name in verilog_words or (name in free and not top)]
        if len(free) == 1 and not top:
            return free
        first = self.restore(f"source{min(sources.texts)}.vhd:1")
        if not names:
            raise InputError(f"{first}: the files define no entity. Give the one that does too.")
        problem = "more than one entity could be the top."
        if top:
            problem = f"there is no entity {top}.{suggestion(top, names)}"
        raise InputError(f"{first}: {problem} Give --top one of: {', '.join(free or names)}.")

    def rtlil(self, entity: str, generics: Mapping[str, str]) -> str:
        self.sources.require_one_architecture(entity.lower(), is_top=True)
        modules = parse_dump(self._dump(entity, generics))
        if not modules or not modules[0].gates:
            raise ToolError("This version of GHDL prints its netlist in an unknown form. Use 2.0.")
        for name in self.sources.entities:
            if any(re.fullmatch(rf"\\{name}(_\w+)?", module.name, re.I) for module in modules):
                self.sources.require_one_architecture(name, is_top=False)
        by_name = {module.name: module for module in modules}
        for module in modules:
            # An instance gives only the name, so the two could not be told apart.
            if (other := by_name[module.name]) is not module and (module.gates or other.gates):
                file, line, _ = (module.gates or other.gates)[0].position or (0, 1, 1)
                raise InputError(
                    f"{self.restore(f'source{file}.vhd:{line}')}: GHDL gives two different units "
                    f"the name {module.name[1:]}. Use one architecture of each entity, and rename "
                    "any entity that is named like another with its generics."
                )
        top = modules[0].name[1:]
        writers = (ModuleWriter(m, by_name, self.sources, top) for m in modules if m.gates)
        return "".join(writer.write() for writer in writers)

    def _dump(self, entity: str, generics: Mapping[str, str]) -> str:
        files = [f"source{number}.vhd" for number in self.sources.texts]
        for file, text in zip(files, self.sources.texts.values(), strict=True):
            (self.folder / file).write_text(text + "\n", encoding="ascii")
        flags = [*_FLAGS, *(f"-g{name}={value}" for name, value in generics.items())]
        if len(libraries := self.sources.libraries()) == 1:
            flags.append(f"--work={libraries.pop()}")
        failures = []
        # Older VHDL may use the keywords of 2008 as names.
        for standard in ("08", "93"):
            arguments = ["synth", f"--std={standard}", *flags, *files, "-e", entity]
            done = run_tool("ghdl", arguments, cwd=self.folder, timeout=self.timeout, check=False)
            if done.returncode == 0:
                return done.stdout
            failures.append(self._failure(done.stderr, files[0]))
        raise failures[0]

    def _failure(self, output: str, first: str) -> SharesmithError:
        if crash := re.search(r"^raised (.*)", output, re.MULTILINE):
            return ToolError(
                f"GHDL crashed on this design ({crash[1].strip()}). Try a later version of GHDL, "
                "or give a netlist from another tool."
            )
        lines = output.strip().splitlines() or ["it gave no reason"]
        placed = next(filter(None, map(_PLACED.match, lines)), None)
        message = (
            f"{placed[1]}: {placed[2]}"
            if placed
            else f"{first}: {lines[-1].split(':', 1)[-1].strip()}"
        )
        advice = "GHDL cannot take the design until that is corrected"
        if "not found in library" in message or "cannot find resource library" in message:
            advice = "Give the file that defines it too. All files go into one library"
        elif "generic" in message:
            advice = "--define NAME=VALUE sets a generic of the top entity"
        return InputError(f"{self.restore(message)}. {advice}.")
