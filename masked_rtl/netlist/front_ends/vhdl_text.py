"""What must be found in VHDL text, because GHDL's netlist does not keep it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from sharesmith._base.errors import InputError

_NOT_CODE = re.compile(r"""(?<!\w)'.'|"[^"\n]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_UNIT = re.compile(r"\b(entity|package|architecture\s+\w+\s+of)\s+(\w+)\s+is\b", re.I)
_ATTRIBUTE = re.compile(r"\battribute\s+(\w+)\s+of\s([\w\s,]+):\s*signal\s+is\b([^;]*);", re.I)
_TYPE_DECLARATION = re.compile(r"\b(?:sub)?type\s+(\w+)\s+is\s+([^;]*)", re.I)
_DECLARED = re.compile(r"[\w\s,]*:\s*(?:(?:in|out|buffer)\s+)?([^;]*)", re.I)
_TYPE = re.compile(r"\s*(?:\w+\s*\.\s*)*(\w+)\s*(?:\(([^;]*))?")
_VECTOR = re.compile(r"std_u?logic_vector|bit_vector|(?:u_|unresolved_)?(?:un)?signed")
_BIT_ARRAY = re.compile(r"array\s*\((?P<range>[^,]*)\)\s*of\s+(?:std_u?logic|bit|boolean)\s*")
_ASCENDING = re.compile(r"\s*(?:\w+\s+range\s+)?(?:(\d+)|.*?)\s*\bto\b", re.DOTALL)
_DESCENDING = re.compile(r"\bdownto\s+(\d+)\s*\)")
_MOST_SUBTYPES = 16
_VARIABLE = re.compile(r"\bvariable\s[\w\s,]*\Z", re.I)
_CASE_WORD = re.compile(r"\b(end\s+case|case|select|when\s+others)\b|;", re.I)


class Place(NamedTuple):
    file: int
    offset: int


class VhdlSources:
    """The files by their number. All names that are keys here are in lower case."""

    def __init__(self, files: Sequence[Path], texts: dict[int, str]) -> None:
        self._files = files
        self.texts: dict[int, str] = {}
        self.entities: dict[str, tuple[str, Place]] = {}
        self.roles: dict[tuple[str, str], str] = {}
        self._units: dict[str, Place] = {}
        self._architectures: dict[str, list[Place]] = defaultdict(list)
        self._types: dict[str, list[tuple[Place, str]]] = defaultdict(list)
        self._codes: dict[int, str] = {}
        self._line_starts: dict[int, list[int]] = {}
        for file, text in texts.items():
            # One byte to a column, so that GHDL's positions are ours.
            text = re.sub(r"[^ -~\n]", _ascii, text.replace("\r", "").expandtabs())
            self._codes[file] = _NOT_CODE.sub(_blank_but_quotes, text)
            lengths = (len(line) + 1 for line in text.split("\n"))
            self._line_starts[file] = [0, *accumulate(lengths)]
            self.texts[file] = self._take_declarations(file, text)
        self._code = "\n".join(self._codes.values()).lower()

    def _take_declarations(self, file: int, text: str) -> str:
        """Return the text without the attributes of signals. GHDL 2.0 crashes on a port's."""
        units = list(_UNIT.finditer(self._codes[file]))
        for unit in units:
            place, name = Place(file, unit.end()), unit[2].lower()
            if (kind := unit[1].lower()).startswith("architecture"):
                self._architectures[name].append(place)
            elif self._units.setdefault(name, place) != place:
                raise InputError(
                    f"{self.line(place)}: the {kind} {unit[2]} is also defined at "
                    f"{self.line(self._units[name])}. Give only one of the two."
                )
            elif kind == "entity":
                self.entities[name] = unit[2], place
        for found in _TYPE_DECLARATION.finditer(self._codes[file]):
            self._types[found[1].lower()].append((Place(file, found.start()), found[2].lower()))
        for found in _ATTRIBUTE.finditer(self._codes[file]):
            owners = [unit[2].lower() for unit in units if unit.start() < found.start()]
            if found[1].lower() == "silver" and owners:
                role = re.fullmatch(r'\s*"([^"]*)"\s*', text[found.start(3) : found.end(3)])
                for port in found[2].lower().replace(",", " ").split():
                    key = owners[-1], port
                    if not role or self.roles.setdefault(key, role[1]) != role[1]:
                        raise InputError(
                            f"{self.line(Place(file, found.start()))}: the SILVER attribute of "
                            f'{port} must be one string, such as "[3:0]_0", and be given once.'
                        )
            text = text[: found.start()] + re.sub(".", " ", found[0]) + text[found.end() :]
        return text

    def place(self, file: int, line: int, column: int) -> Place:
        return Place(file, self._line_starts[file][line - 1] + column - 1)

    def line(self, place: Place) -> str:
        number = 1 + self._codes[place.file].count("\n", 0, place.offset)
        return f"{self._files[place.file]}:{number}"

    def libraries(self) -> set[str]:
        clauses = " ".join(re.findall(r"\blibrary\s([\w\s,]+);", self._code))
        return set(clauses.replace(",", " ").split()) - {"ieee", "std", "work"}

    def is_instantiated(self, entity: str) -> bool:
        how = r"(?:\bentity\s+(?:\w+\s*\.\s*)?|:\s*(?:component\s+)?)"
        return bool(re.search(rf"{how}{entity}\s*(?:\(|;|port\b|generic\b)", self._code))

    def require_one_architecture(self, entity: str, *, is_top: bool) -> None:
        """GHDL takes the last one that it reads, so the order of the files would choose."""
        places = self._architectures[entity]
        how = rf"\bentity\s+(?:\w+\s*\.\s*)?{entity}\s*(\(|;|port\b|generic\b)"
        if places[1:] and (is_top or set(re.findall(how, self._code)) != {"("}):
            raise InputError(
                f"{self.line(places[1])}: {entity} has another architecture at "
                f"{self.line(places[0])}. Give only one, or name it in each instance, as in "
                f"'entity work.{entity}(NAME)'."
            )

    def port(self, entity: str, name: str) -> Place:
        start = self.entities[entity][1]
        declared = re.compile(rf"\b{re.escape(name)}\b(?=[\w\s,]*:[^=])", re.I)
        found = declared.search(self._codes[start.file], start.offset)
        return Place(start.file, found.start()) if found else start

    def numbering(self, declared: Place) -> tuple[int, bool]:
        """Return a vector's lowest index, if it is a literal, and whether its range ascends."""
        bounds = self._bounds(declared)
        if found := _ASCENDING.match(bounds.partition("downto")[0]):
            return int(found[1] or 0), True
        return int(found[1]) if (found := _DESCENDING.search(bounds)) else 0, False

    def _bounds(self, declared: Place) -> str:
        """Follow subtypes to an array of bits, and return the text from its range on."""
        found = _DECLARED.match(self._codes[declared.file], declared.offset)
        text, bounds = found[1].lower() if found else "", ""
        for _ in range(_MOST_SUBTYPES):
            if array := _BIT_ARRAY.fullmatch(text):
                return bounds or f"{array['range']})"
            if not (named := _TYPE.match(text)):
                break
            bounds = bounds or named[2] or ""
            if _VECTOR.fullmatch(named[1]):
                return bounds
            # The nearest declaration hides those of the packages.
            known = self._types.get(named[1], [])
            nearer = [t for at, t in known if at.file == declared.file and at < declared]
            text = (nearer or [t for _, t in known] or [""])[-1]
        return ""

    def is_variable(self, declared: Place) -> bool:
        code = self._codes[declared.file]
        start = max(code.rfind(";", 0, declared.offset), 0)
        return bool(_VARIABLE.search(code, start, declared.offset))

    def lacks_others(self, statement: Place) -> bool:
        """Whether a `case` or a `select` lists every value of its type, with no `when others`."""
        depth, is_select = 0, False
        for found in _CASE_WORD.finditer(self._codes[statement.file], statement.offset):
            word = found[0].lower().split()[0]
            is_select |= word == "select" and not depth
            if word == "when" and depth == 1:
                return False
            depth += word == "case" or (word == "select" and not depth)
            depth -= word == "end" or (word == ";" and is_select)
            if depth <= 0:
                return word == "end" or is_select
        return False


def _ascii(character: re.Match[str]) -> str:
    return " " if character[0].isspace() else "?"


def _blank_but_quotes(match: re.Match[str]) -> str:
    return re.sub(".", " " if match[0][0] in "-/" else '"', match[0])
