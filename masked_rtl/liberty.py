"""Reading a Liberty file: what each cell computes, and its area."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.files import read_text
from sharesmith._masked_rtl.formula import Formula, parse_formula

GE_LIBRARY = Path(__file__).parent / "data" / "ge.lib"
MAX_BYTES = 1 << 30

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
    """A Liberty group, such as `cell (INV) { ... }`. Attribute values are text, unquoted."""

    kind: str
    names: tuple[str, ...]
    attributes: dict[str, str] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)

    def find(self, *kinds: str) -> Iterator[Group]:
        return (group for group in self.groups if group.kind in kinds)


@dataclass(frozen=True)
class Storage:
    """A flip-flop's state. `clear` and `preset` act at once, without the clock."""

    state: str
    inverted_state: str
    clock: Formula
    next_state: Formula
    clear: Formula | None = None
    preset: Formula | None = None


@dataclass(frozen=True)
class LibraryCell:
    """A cell. `defect` says why it cannot be modelled, which matters only if a design uses it."""

    pins: Mapping[str, str]
    outputs: Mapping[str, Formula] = field(default_factory=dict)
    storage: Storage | None = None
    area: float = 0.0
    defect: str = ""


def read_liberty(path: Path) -> dict[str, LibraryCell]:
    """Return the cells of a Liberty file, by name."""
    libraries = read_groups(path).find("library")
    groups = (cell for library in libraries for cell in library.find("cell") if cell.names)
    cells = {group.names[0]: _cell(group) for group in groups}
    if not cells:
        raise InputError(f"{path}:1: there is no cell in it. Give a Liberty (.lib) file.")
    return cells


def read_groups(path: Path) -> Group:
    """Parse a Liberty file into a group that holds its libraries."""
    return _parse(path, read_text(path, MAX_BYTES))


@lru_cache(maxsize=2)
def _parse(path: Path, whole: str) -> Group:
    text = _COMMENT_OR_STRING.sub(_keep_strings_and_lines, whole)
    stack = [Group("file", ())]
    position = 0
    while (match := _STATEMENT.match(text, position)) and not (match["close"] and len(stack) == 1):
        position = match.end()
        if match["close"]:
            stack.pop()
        elif match["open"]:
            names = (name.strip().strip('"') for name in match["arguments"].split(","))
            group = Group(match["key"], tuple(filter(None, names)))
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


def _keep_strings_and_lines(match: re.Match[str]) -> str:
    return match[1] or " " + "\n" * match[0].count("\n")


def _cell(group: Group) -> LibraryCell:
    pins = {name: pin.attributes for pin in group.find("pin", "pg_pin") for name in pin.names}
    directions = {
        name: "output" if pin.get("direction") == "output" else "input"
        for name, pin in pins.items()
        if pin.get("direction") != "internal"
    }
    try:
        if any(group.find("latch", "latch_bank", "statetable")):
            raise ValueError("it is a latch or a clock gate")
        if any(group.find("bus", "bundle", "ff_bank")):
            raise ValueError("it has bus pins")
        storage = _storage(list(group.find("ff")))
        names = [name for name, direction in directions.items() if direction == "output"]
        outputs = {name: _output(name, pins[name]) for name in names}
        _check_variables(directions, outputs, storage)
        return LibraryCell(directions, outputs, storage, float(group.attributes.get("area", 0)))
    except ValueError as error:
        return LibraryCell(directions, defect=str(error))


def _output(name: str, pin: Mapping[str, str]) -> Formula:
    if "three_state" in pin:
        raise ValueError("it has a three-state output")
    if "function" not in pin:
        raise ValueError(f"its pin {name} has no function")
    return parse_formula(pin["function"])


def _storage(groups: list[Group]) -> Storage | None:
    if not groups:
        return None
    names, given = groups[0].names, groups[0].attributes
    is_whole = len(names) == 2 and {"clocked_on", "next_state"} <= given.keys()
    if len(groups) > 1 or "clocked_on_also" in given or not is_whole:
        raise ValueError("it is not a single flip-flop on one clock edge")
    clock, next_state = parse_formula(given["clocked_on"]), parse_formula(given["next_state"])
    forced = {key: parse_formula(given[key]) for key in ("clear", "preset") if key in given}
    return Storage(names[0], names[1], clock, next_state, **forced)


def _check_variables(
    directions: Mapping[str, str], outputs: Mapping[str, Formula], storage: Storage | None
) -> None:
    known = {name for name, direction in directions.items() if direction == "input"}
    formulas: list[Formula | None] = list(outputs.values())
    if storage:
        known |= {storage.state, storage.inverted_state}
        formulas += [storage.clock, storage.next_state, storage.clear, storage.preset]
    for formula in filter(None, formulas):
        if unknown := set(formula.variables) - known:
            raise ValueError(f"its function reads {min(unknown)}, which is not an input pin")
