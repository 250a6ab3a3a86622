"""A first set-up for a function, guessed from its DWARF and from the names of the symbols."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.prototypes import Parameter, prototype

_RANDOM = re.compile(r"rand|rnd|rng|fresh|^r$|^masks?$", re.IGNORECASE)
_PUBLIC = re.compile(r"nonce|npub|^iv$|^ad$|tweak|^rc|const", re.IGNORECASE)
_OUTPUT = re.compile(r"out|res|dst|^[oyzc]$", re.IGNORECASE)
_NUMBERED = re.compile(r"([A-Za-z]\w*?)_?(?:s|sh|share)?_?[0-9]")
_GUESSED_BYTES, _MOST_LISTED = 16, 12


class CallDraft(NamedTuple):
    function: str
    text: str
    guesses: list[str]


class _Holder(NamedTuple):
    """A buffer, an argument or a variable."""

    name: str
    place: str
    size: int
    is_writable: bool


def draft_call(image: Image, function: str | None, shares: int | None) -> CallDraft:
    functions = image.names("STT_FUNC")
    if function is None:
        others = [name for name in functions if not _RANDOM.search(name)]
        if len(others) != 1:
            some = ", ".join(others[:_MOST_LISTED]) + ", ..." * (len(others) > _MOST_LISTED)
            raise InputError(
                f"Name the function with --function. {image.path} has: {some or 'none'}."
            )
        function = others[0]
    image.entry(function)
    return _Drafter(image, function, shares or 2).draft()


class _Drafter:
    def __init__(self, image: Image, function: str, shares: int) -> None:
        self._image, self._function, self._shares = image, function, shares
        self._guesses: list[str] = []
        self._arguments: list[str | int] = []
        tables = ("buffers", "secrets", "public", "random", "sources", "outputs")
        self._tables: dict[str, dict[str, str]] = {name: {} for name in tables}

    def draft(self) -> CallDraft:
        found = prototype(self._image, self._function)
        if found is None:
            self._guesses.append(
                f"{self._function} takes no arguments: the file has no prototype (build C with -g)"
            )
        parameters = found.parameters if found else []
        names = [parameter.name for parameter in parameters]
        holders = [own for each in parameters if (own := self._pass(each, names))]
        self._assign(holders)
        self._assign_variables()
        if not self._tables["outputs"]:
            self._guess_outputs(found.returned_bytes if found else 0)
        self._guess_sources()
        for key in ("secrets", "outputs"):
            if not self._tables[key]:
                self._guesses.append(f"nothing for [{key}], which needs at least one line")
        self._guesses.append("shares add up by XOR, and none is rotated")
        lines = [
            "# Check each guess against the code, correct the file, and delete the guess.",
            "guesses = [",
            *(f"  {json.dumps(guess)}," for guess in self._guesses),
            "]",
            f"function = {json.dumps(self._function)}",
            f"arguments = {json.dumps(self._arguments)}",
        ]
        for name, table in self._tables.items():
            if table or name in ("secrets", "outputs"):
                lines += [
                    "",
                    f"[{name}]",
                    *(f"{_key(key)} = {text}" for key, text in table.items()),
                ]
        return CallDraft(self._function, "\n".join([*lines, ""]), self._guesses)

    def _pass(self, parameter: Parameter, names: list[str]) -> _Holder | None:
        name, size = parameter.name, parameter.size
        is_share = sum(_stem(other) == _stem(name) for other in names) > 1
        if not parameter.is_pointer:
            words = -(-size // 4)
            self._arguments += [0] * (size == 8 and len(self._arguments) % 2)
            place = f"arg{len(self._arguments)}"
            if is_share or _RANDOM.search(name):
                self._arguments += ["value"] * words
                return _Holder(name, place, size, False)
            self._arguments += [1, *[0] * (words - 1)]
            self._guesses.append(f"{name}, which is {place}, is public and is 1")
            return None
        if not parameter.is_whole or not size:
            size = _GUESSED_BYTES * (1 if is_share or _RANDOM.search(name) else self._shares)
            self._guesses.append(f"{name} points to {size} bytes")
        else:
            self._guesses.append(f"{name} points to one item of its type, of {size} bytes")
        is_taken = self._image.has(name) or re.fullmatch(r"arg[0-9]+|value", name)
        place = name + "_buffer" * bool(is_taken)
        self._tables["buffers"][place] = str(size)
        self._arguments.append(place)
        return _Holder(name, place, size, not parameter.is_const)

    def _assign(self, holders: list[_Holder]) -> None:
        groups = defaultdict(list)
        for holder in holders:
            groups[_stem(holder.name), holder.size].append(holder)
        has_const = any(not each.is_writable and not _RANDOM.search(each.name) for each in holders)
        for (stem, size), group in groups.items():
            key = "random" if _RANDOM.search(stem) else "public" if _PUBLIC.search(stem) else ""
            for holder in group if key else ():
                self._tables[key][holder.name] = (
                    f"{{ bytes = {size}, at = {json.dumps(holder.place)} }}"
                )
                self._guesses.append(f"{holder.name} is {key}")
            if key:
                continue
            places, name = [holder.place for holder in group], stem
            if len(group) == 1:
                name, size = group[0].name, max(1, size // self._shares)
                places += [f"{places[0]}+{size * share}" for share in range(1, self._shares)]
            is_output = group[0].is_writable and (has_const or bool(_OUTPUT.search(stem)))
            table = self._tables["outputs" if is_output else "secrets"]
            table[name] = f"{{ bytes = {size}, shares = {json.dumps(places)} }}"
            role = "an output" if is_output else "a secret"
            self._guesses.append(f"{name} is {role}, with its shares at {', '.join(places)}")

    def _assign_variables(self) -> None:
        """Take numbered variables as shares, if the arguments have no secret."""
        objects = set(self._image.names("STT_OBJECT"))
        empty = [v for v in self._image.variables if v.name in objects and not any(v.data)]
        stems = [_stem(variable.name) for variable in empty]
        shares = [
            v for v in empty if stems.count(_stem(v.name)) > 1 and not self._tables["secrets"]
        ]
        self._assign([_Holder(each.name, each.name, len(each.data), True) for each in shares])
        if others := [variable.name for variable in empty if variable not in shares]:
            some = ", ".join(others[:_MOST_LISTED]) + " and others" * (len(others) > _MOST_LISTED)
            self._guesses.append(f"these variables are no inputs: {some}")

    def _guess_outputs(self, returned_bytes: int) -> None:
        in_memory = {k: text for k, text in self._tables["secrets"].items() if '"arg' not in text}
        if in_memory:
            self._tables["outputs"] = in_memory
            self._guesses.append(f"the result replaces {', '.join(in_memory)}")
        elif returned_bytes == 8:
            self._tables["outputs"]["result"] = '{ bytes = 4, shares = ["return", "return+4"] }'
            self._guesses.append("the returned value is two shares")

    def _guess_sources(self) -> None:
        for name in filter(_RANDOM.search, self._image.names("STT_FUNC")):
            found = prototype(self._image, name)
            if name == self._function or found is None:
                continue
            if not found.parameters and 0 < found.returned_bytes <= 4:
                text = f"returns {8 * found.returned_bytes} bits"
            elif [each.is_pointer for each in found.parameters] == [True, False]:
                count = 2 if found.parameters[1].size == 8 else 1
                unit = "words" if found.parameters[0].size == 4 else "bytes"
                text = f"fills arg0 with arg{count} {unit}"
            else:
                continue
            self._tables["sources"][name] = json.dumps(text)
            self._guesses.append(f"{name} is a random source that {text}")


def _stem(name: str) -> str:
    return found[1] if (found := _NUMBERED.fullmatch(name)) else name


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else json.dumps(name)
