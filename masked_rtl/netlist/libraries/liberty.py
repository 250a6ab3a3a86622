"""Reading Liberty files: what each cell computes, and its area."""

from __future__ import annotations

import fileinput
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.files import PathLike, decoded
from sharesmith._masked_rtl.netlist.libraries import prolead
from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell, Storage
from sharesmith._masked_rtl.netlist.libraries.formula import Formula, parse_formula
from sharesmith._masked_rtl.netlist.libraries.state_table import latch_of_table

GE_LIBRARY = Path(__file__).parents[2] / "data" / "ge.lib"
MAX_BYTES = 1 << 30
_LEVELS = {"L": 0, "H": 1}
Liberty = PathLike | Sequence[PathLike] | None
"""One library file or several, gzipped or not."""

_JSON = re.compile(r"\s*[{\[]")
_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT_OR_STRING = re.compile(rf"({_STRING})|/\*.*?\*/|//[^\n]*|\\[ \t]*\n", re.DOTALL)
_STATEMENT = re.compile(
    rf"""[\s;]*(?:
        (?P<close>\}})
      | (?P<key>[\w.\[\]]+)\s*(?:
            :\s*(?P<value>{_STRING}|[^;\n}}]*)
          | \((?P<arguments>(?:{_STRING}|[^")])*)\)\s*(?P<open>\{{)?
        )
    )""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class Group:
    """A Liberty group, such as `cell (INV) { ... }`. Attribute values are text, unquoted.

    The group is `text[start:end]`, where `text` is the whole file's.
    """

    kind: str
    names: tuple[str, ...]
    attributes: dict[str, str] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    text: str = field(default="", compare=False, repr=False)
    start: int = field(default=0, compare=False)
    end: int = field(default=0, compare=False)

    def find(self, *kinds: str) -> Iterator[Group]:
        return (group for group in self.groups if group.kind in kinds)


@dataclass(frozen=True)
class Definition:
    """Where a cell is defined: its file, its library there, and its own group."""

    path: Path
    library: Group
    group: Group


def liberty_files(liberty: Liberty) -> tuple[Path, ...]:
    """Return the files of a `--liberty` option, each once."""
    given = [liberty] if isinstance(liberty, str | os.PathLike) else liberty or ()
    if not isinstance(given, Sequence) or not all(isinstance(p, str | os.PathLike) for p in given):
        raise InputError(f"--liberty takes a path or a list of paths, not {liberty!r:.60}.")
    return tuple(dict.fromkeys(map(Path, given)))


def liberty_names(liberty: Liberty) -> str:
    return ", ".join(path.name for path in liberty_files(liberty))


def read_liberty(liberty: Liberty) -> dict[str, LibraryCell]:
    """Return the cells of Liberty files and of PROLEAD's libraries, by name."""
    texts = {path: liberty_text(path) for path in liberty_files(liberty)}
    found = _definitions({path: text for path, text in texts.items() if not _JSON.match(text)})
    cells = {name: describe_cell(cell.group) for name, cell in found.items()}
    for path, text in texts.items():
        for name, cell in prolead.read_cells(path, text).items() if _JSON.match(text) else ():
            if cells.setdefault(name, cell) != cell:
                raise InputError(
                    f"{path} and another library define the cell {name} differently. "
                    "Give --liberty just one of them."
                )
    return cells


def definitions(liberty: Liberty) -> dict[str, Definition]:
    """Find each cell of some Liberty files. Two that have one name must be the same."""
    return _definitions({path: liberty_text(path) for path in liberty_files(liberty)})


def _definitions(texts: Mapping[Path, str]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for path, text in texts.items():
        if _JSON.match(text):
            raise InputError(
                f"{path} is JSON, like PROLEAD's libraries, which have no areas or delays. Those "
                "serve to read a gate netlist. To map, time or measure a design, give --liberty "
                "a Liberty (.lib) file."
            )
        libraries = _parse(path, text).find("library")
        cells = [Definition(path, lib, c) for lib in libraries for c in lib.find("cell") if c.names]
        if not cells:
            raise InputError(f"{path}:1: there is no cell in it. Give a Liberty (.lib) file.")
        for cell in cells:
            first = found.setdefault(cell.group.names[0], cell)
            if first is not cell and first.group != cell.group:
                raise InputError(
                    f"{first.path} and {path} define the cell {cell.group.names[0]} differently. "
                    "Give --liberty the files of one version and one corner of a library."
                )
    return found


def liberty_text(path: Path) -> str:
    try:
        with fileinput.hook_compressed(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Give the path of a whole file.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes.")
    return "".join(decoded(path, [raw]))


@lru_cache(maxsize=16)
def _parse(path: Path, whole: str) -> Group:
    text = _COMMENT_OR_STRING.sub(_blanked, whole)
    stack = [Group("file", ())]
    position = 0
    while (match := _STATEMENT.match(text, position)) and not (match["close"] and len(stack) == 1):
        position = match.end()
        if match["close"]:
            stack.pop().end = position
        elif match["open"]:
            names = (name.strip().strip('"') for name in match["arguments"].split(","))
            group = Group(match["key"], tuple(filter(None, names)), text=whole)
            group.start = match.start("key")
            stack[-1].groups.append(group)
            stack.append(group)
        else:
            value = match["value"] or match["arguments"] or ""
            stack[-1].attributes[match["key"]] = value.replace("\\\n", "").strip().strip('"')
    rest = text[position:].lstrip("; \t\n")
    if rest or len(stack) > 1:
        line = text.count("\n", 0, len(text) - len(rest)) + 1
        cause = f"cannot read {rest[:30]!r}" if rest else f"a '{stack[-1].kind}' is not closed"
        raise InputError(f"{path}:{line}: {cause}. Give a whole Liberty (.lib) file, as text.")
    return stack[0]


def _blanked(match: re.Match[str]) -> str:
    """Keep a string, and turn a comment into spaces, so that all else stays in its place."""
    return match[1] or re.sub(".", " ", match[0])


def describe_cell(group: Group) -> LibraryCell:
    pins = {name: pin.attributes for pin in group.find("pin", "pg_pin") for name in pin.names}
    directions = {
        name: "output" if pin.get("direction") == "output" else "input"
        for name, pin in pins.items()
        if pin.get("direction") != "internal"
    }
    try:
        if any(group.find("bus", "bundle", "ff_bank", "latch_bank")):
            raise ValueError("it has bus pins")
        if both_ways := [
            n for n, way in directions.items() if way == "input" and "function" in pins[n]
        ]:
            raise ValueError(f"its pin {both_ways[0]} has a function, but is not an output")
        storage = _storage(list(group.find("ff", "latch", "statetable")))
        names = [name for name, direction in directions.items() if direction == "output"]
        if any("input_map" in pin for pin in pins.values()):
            raise ValueError("it maps its pins to a state table under other names")
        # An inner pin is another name for the node of a state table.
        nodes = {name: pin["internal_node"] for name, pin in pins.items() if "internal_node" in pin}
        outputs = {name: _output(name, pins[name], nodes) for name in names}
        _check_variables(directions, outputs, storage)
        area = float(group.attributes.get("area", 0))
        power = frozenset(name for pin in group.find("pg_pin") for name in pin.names)
        return LibraryCell(directions, outputs, storage, area, power_pins=power)
    except ValueError as error:
        return LibraryCell(directions, defect=str(error))


def _output(name: str, pin: Mapping[str, str], nodes: Mapping[str, str]) -> Formula:
    if "three_state" in pin:
        raise ValueError("it has a three-state output")
    text = pin.get("function") or pin.get("state_function") or nodes.get(name)
    if not text:
        raise ValueError(f"its pin {name} has no function")
    return parse_formula(re.sub(r"\w+", lambda word: nodes.get(word[0], word[0]), text))


def _storage(groups: list[Group]) -> Storage | None:
    if not groups:
        return None
    names, given = groups[0].names, groups[0].attributes
    if groups[0].kind == "statetable" and not groups[1:]:
        return latch_of_table(names, given.get("table", ""))
    is_latch = groups[0].kind == "latch"
    keys = ("enable", "data_in") if is_latch else ("clocked_on", "next_state")
    if groups[1:] or f"{keys[0]}_also" in given or len(names) != 2 or set(keys) - given.keys():
        raise ValueError("it is not a single latch, or a single flip-flop on one clock edge")
    clock, next_state = (parse_formula(given[key]) for key in keys)
    clear, preset = (parse_formula(given[k]) if k in given else None for k in ("clear", "preset"))
    state, inverse = (_LEVELS.get(given.get(f"clear_preset_var{k}", "")) for k in (1, 2))
    both = state, inverse
    return Storage(names[0], names[1], clock, next_state, clear, preset, None, both, is_latch)


def _check_variables(
    directions: Mapping[str, str], outputs: Mapping[str, Formula], storage: Storage | None
) -> None:
    known = {name for name, direction in directions.items() if direction == "input"}
    formulas = list(outputs.values())
    if storage:
        known |= {storage.state, storage.inverted_state}
        formulas += storage.formulas
    for formula in formulas:
        if unknown := set(formula.variables) - known:
            raise ValueError(f"its function reads {min(unknown)}, which is not an input pin")
