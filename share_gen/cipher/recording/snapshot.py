"""A copy of the Python objects that a description can reach, to tell later whether they changed."""

from __future__ import annotations

import gc
import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from types import CellType, CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple

from sharesmith._base.errors import InputError
from sharesmith._share_gen.cipher.language.bits import Bits
from sharesmith._share_gen.cipher.recording.bytecode import names_in, reads_any_name

MAX_OBJECTS = 200_000
UNBOUND = object()
_PLAIN = {int, bool, float, complex, str, bytes, range, type(None)}
_STREAMS = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
_CACHED = type(cache(len))
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "sharesmith"} - {"__main__"}
_WITHOUT_HIDDEN_STATE = {"builtins", "types", "weakref", "re", "_struct", "_thread"}
"""Modules whose objects, iterators aside, hold nothing that changes but other objects."""
_HIDDEN = object()
_BUILT_IN_CIPHERS = "sharesmith._share_gen.ciphers"

Parts = list[tuple[str, Any]]
"""What an object holds. A part has a name if the user knows it by one."""


class Symbol:
    """An object of the language. A snapshot does not look inside it, nor inside a value."""


class Change(NamedTuple):
    """An object that `is_hidden` does not show its state, and so counts as changed."""

    name: str
    is_hidden: bool = False

    def __str__(self) -> str:
        if self.is_hidden:
            return (
                f"may change Python's '{self.name}', whose state is hidden (use a list, or del it)"
            )
        return f"changes Python's '{self.name}'"


class Snapshot(Symbol):
    """`cached_code` holds the functions found behind `functools.cache`, whose store is left out."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.cached_code: set[CodeType] = set()
        self._copies: dict[int, tuple[object, object, Parts]] = {}
        pending = list(roots)
        with warnings.catch_warnings(action="ignore"):
            while pending:
                found = pending.pop()
                if id(found) not in self._copies and not _is_leaf(found):
                    contents, parts = self._open(found)
                    self._copies[id(found)] = found, contents, parts
                    pending += (part for _, part in parts)
                if len(self._copies) > MAX_OBJECTS:
                    raise InputError(
                        f"A description may reach {MAX_OBJECTS:,} Python objects. Compute its "
                        "tables beforehand, and give it lists of numbers."
                    )

    def difference(
        self,
        later: Snapshot,
        pairs: Iterable[tuple[str, object, object]],
        same: Callable[[Any, Any], bool],
    ) -> Change | None:
        """Name something that differs, from pairs of a name, its old object and its new one.

        `same` compares two values or two symbols. Which objects are one and the same counts too.
        """
        pending, seen = list(pairs)[::-1], set()
        forth: dict[int, int] = {}
        back: dict[int, int] = {}
        while pending:
            name, old, new = pending.pop()
            if type(old) is not type(new):
                return Change(name)
            if _is_leaf(old):
                equal = same if issubclass(type(old), Bits | Symbol) else _equal
                if old is not new and not equal(old, new):
                    return Change(name)
            elif (id(old), id(new)) not in seen:
                seen.add((id(old), id(new)))
                _, contents, parts = self._copies[id(old)]
                _, new_contents, new_parts = later._copies.get(id(new), (new, UNBOUND, []))
                partners = back.setdefault(id(new), id(old)), forth.setdefault(id(old), id(new))
                if type(old) is not tuple and partners != (id(old), id(new)):
                    return Change(name)
                if contents is _HIDDEN:
                    return Change(name, is_hidden=True)
                if contents != new_contents or len(parts) != len(new_parts):
                    return Change(name)
                pending += (
                    (_joined(name, inner), first, second)
                    for (inner, first), (_, second) in zip(parts, new_parts, strict=True)
                )
        return None

    def _open(self, found: Any) -> tuple[object, Parts]:
        kind = type(found)
        if kind in (list, tuple, set, frozenset):
            if set(map(type, found)) <= _PLAIN:
                return tuple(found), []
            return None, _unnamed(found)
        if kind is dict:
            named = [(f".{key}" if type(key) is str else "", value) for key, value in found.items()]
            return None, [("", tuple(found)), *named]
        if kind is FunctionType:
            return found.__code__, _function_parts(found)
        if kind is _CACHED:
            self.cached_code.add(getattr(found.__wrapped__, "__code__", _equal.__code__))
            return None, _unnamed([found.__wrapped__])
        if kind is GeneratorType:
            frame = found.gi_frame
            # A running generator is on the call stack, where its variables are watched.
            if frame is None or found.gi_running:
                return frame is None, []
            # Reading f_locals can add a dictionary to the referents, so it comes first.
            variables = frame.f_locals
            held = (part for part in gc.get_referents(found) if part is not frame)
            return frame.f_lasti, _unnamed(part for part in held if part is not variables)
        if issubclass(kind, type | ModuleType):
            members = {k: v for k, v in vars(found).items() if k[:2] != "__" or callable(v)}
            members.pop("_abc_impl", None)
            return tuple(members), [*members.items(), *_unnamed(getattr(found, "__bases__", ()))]
        if kind is MethodType:
            return None, _unnamed([found.__func__, found.__self__])
        if issubclass(kind, _STREAMS):
            return _HIDDEN if _is_input(found) else None, []
        # The pickle protocol also shows what C keeps: an iterator's place, a generator of numbers.
        with suppress(Exception):
            attributes = getattr(found, "__dict__", None)
            recipe = found.__reduce_ex__(4)
            if isinstance(recipe, str):
                return None, _unnamed([kind, *gc.get_referents(found)])
            items = (list(part or ()) for part in recipe[3:5])
            return None, _unnamed([kind, *recipe[1:3], *items, attributes])
        if kind.__module__ not in _WITHOUT_HIDDEN_STATE or hasattr(kind, "__next__"):
            return _HIDDEN, []
        return None, _unnamed([kind, *gc.get_referents(found)])


def _is_input(stream: io.IOBase) -> bool:
    return stream not in (sys.stdout, sys.stderr) and not stream.closed and stream.readable()


def is_library(module: object) -> bool:
    """Tell Python's modules, NumPy's and ours from those that a description is written in."""
    name = str(module)
    return name.partition(".")[0] in _LIBRARIES and not name.startswith(_BUILT_IN_CIPHERS)


def globals_of(code: CodeType, scope: Mapping[str, Any]) -> Parts:
    """Return the globals that a function names, and what it names in the modules among them."""
    names = names_in(code)
    parts = [(name, scope.get(name, UNBOUND)) for name in names]
    modules = set()
    # The list grows as it is read, so that np.random.bytes is found too.
    for name, value in parts:
        if type(value) is ModuleType and value not in modules:
            modules.add(value)
            parts.extend([(name, vars(value)[inner]) for inner in names if inner in vars(value)])
    if reads_any_name(code):
        parts.append(("", {name: value for name, value in scope.items() if name[:2] != "__"}))
    return parts


def _function_parts(function: FunctionType) -> Parts:
    cells = map(_contents, function.__closure__ or ())
    parts = list(zip(function.__code__.co_freevars, cells, strict=True))
    parts += _unnamed([function.__defaults__, function.__kwdefaults__, vars(function)])
    if not is_library(function.__globals__.get("__name__")):
        parts += globals_of(function.__code__, function.__globals__)
    return parts


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def _joined(outer: str, inner: str) -> str:
    return outer.partition(".")[0] + inner if inner.startswith(".") else inner or outer


def _unnamed(parts: Iterable[object]) -> Parts:
    return [("", part) for part in parts]


def _equal(old: object, new: object) -> bool:
    return type(old) in _PLAIN and old == new


def _is_leaf(found: Any) -> bool:
    # isinstance would ask the object for its class, and a round's number notices that.
    kind = type(found)
    if kind in _PLAIN or kind is object:
        return True
    if issubclass(kind, type):
        return is_library(found.__module__)
    if issubclass(kind, ModuleType):
        return is_library(found.__name__)
    return issubclass(kind, (Bits, Symbol, CodeType, logging.Logger))
