"""PROLEAD's cell libraries: JSON that gives what each cell computes, and no area or delay."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell, Storage
from sharesmith._masked_rtl.netlist.libraries.formula import (
    Formula,
    parse_formula,
    reduced,
    support,
)
from sharesmith._masked_rtl.netlist.primitives.families import PRIMITIVES

_GATES = ("gate", "conservative_gate", "relaxed_gate", "buffer")
_ACTIVE = {"rising_edge": 1, "falling_edge": 0}
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_OPERATORS = {"not": "!", "~": "!", "and": "&", "xor": "^", "or": "|"}
_STATE, _INVERSE = "stored.q", "stored.qn"


@lru_cache(maxsize=16)
def read_cells(path: Path, text: str) -> dict[str, LibraryCell]:
    """Return the cells by each of their aliases, which are the names that a netlist uses."""
    cells: dict[str, LibraryCell] = {}
    for entry in _entries(path, text):
        aliases = entry.get("aliases")
        if not isinstance(aliases, list) or not all(isinstance(name, str) for name in aliases):
            raise InputError(
                f'{path}: the cell {entry.get("name", "with no name")!r:.40} has no "aliases". '
                "Give it a list of the names that netlists use for it."
            )
        cell = _describe(entry)
        for name in aliases:
            # The built-in model of an FPGA's cell reads the parameters of each instance.
            if "parameter" in entry and name in PRIMITIVES:
                continue
            if cells.setdefault(name, cell) != cell:
                raise InputError(
                    f"{path}: the cell {name} is defined twice, differently. Keep one library in "
                    "the file, and one cell for each alias."
                )
    return cells


def _entries(path: Path, text: str) -> list[dict[str, Any]]:
    try:
        entries = [cell for library in json.loads(text)["libraries"] for cell in library["cells"]]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}. Correct its JSON.") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        entries = []
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(
            f'{path}:1: there is no cell in it. A library of PROLEAD has a list "libraries", each '
            'with a list "cells". A configuration goes to --setup.'
        )
    return entries


def _describe(entry: Mapping[str, Any]) -> LibraryCell:
    pins: dict[str, str] = {}
    try:
        inputs, outputs = _names(entry, "inputs"), _names(entry, "outputs")
        pins = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
        equations, kind = _texts(entry, "equations"), entry.get("type")
        if entry.get("parameter") or entry.get("intermediates"):
            raise ValueError("it has parameters or inner wires, which only a module can have")
        if len(equations) != len(outputs) or len(pins) != len(inputs) + len(outputs):
            raise ValueError("its library does not give each output a name and an equation")
        if kind in ("register", "latch") and outputs:
            return _storing(entry, pins, inputs, dict(zip(outputs, equations, strict=True)))
        if kind not in _GATES:
            raise ValueError(f"its type is {kind!r:.40}")
        formulas = [_formula(text, {pin: pin for pin in inputs}) for text in equations]
        for pin in inputs:
            if "gate" in pin.lower() and not any(pin in f.variables for f in formulas):
                raise ValueError("it is a latch, which its library describes as always open")
        return LibraryCell(pins, dict(zip(outputs, formulas, strict=True)))
    except ValueError as error:
        return LibraryCell(pins, defect=str(error))


def _texts(entry: Mapping[str, Any], key: str) -> list[str]:
    texts = entry.get(key, [])
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f'its "{key}" is not a list of strings')
    return texts


def _names(entry: Mapping[str, Any], key: str) -> list[str]:
    if not all(map(_NAME.fullmatch, names := _texts(entry, key))):
        raise ValueError("it has bus pins, or a pin whose name is not a plain one")
    return names


def _formula(text: str, terms: Mapping[str, str]) -> Formula:
    """Write an equation as Liberty would. There XOR binds more tightly than AND, and here less."""
    spelled = {"(": "((", ")": "))", "^": ")^(", "|": ")|(", "&": "&", "!": "!", "0": "0", "1": "1"}
    parts, wants_term, depth = [], True, 0
    for word in re.findall(r"\w+|\S", text):
        token = _OPERATORS.get(word, word)
        if token not in spelled and token not in terms:
            raise ValueError(f"its equation reads {word:.40}, which is not an input pin")
        depth += (token == "(") - (token == ")")
        if depth < 0 or wants_term == (token in ("&", "^", "|", ")")):
            raise ValueError(f"its equation {text!r:.80} cannot be read")
        wants_term = token in ("&", "^", "|", "(", "!")
        parts.append(spelled.get(token) or terms[token])
    return parse_formula(f"({''.join(parts)})")


def _storing(
    entry: Mapping[str, Any], pins: dict[str, str], inputs: list[str], equations: dict[str, str]
) -> LibraryCell:
    """An equation gives the new output from the old one: at an edge, and while the clock rests."""
    shown = dict(zip(equations, (_STATE, _INVERSE), strict=False))
    terms = {pin: pin for pin in inputs} | dict(zip(shown, (_STATE, f"!{_STATE}"), strict=False))
    first, *others = equations.values()
    new = _formula(first, terms)
    if len(others) > 1 or (others and _formula(f"not ({first}) xor ({others[0]})", terms).truth):
        raise ValueError("it has a second output that is not the inverse of the first")
    is_latch = entry["type"] == "latch"
    clock, level = _gate_pin(new, inputs) if is_latch else _clock_pin(entry, inputs)
    loaded, resting = new.with_constants({clock: level}), new.with_constants({clock: 1 - level})
    stays_set, preset = resting.with_constants({_STATE: 1}), resting.with_constants({_STATE: 0})
    if preset.truth & ~stays_set.truth or _STATE not in support(resting):
        raise ValueError("by its equation it does not keep its value while its clock rests")
    clear = Formula(stays_set.variables, stays_set.truth ^ (1 << (1 << len(preset.variables))) - 1)
    forces = [reduced(force) if force.truth else None for force in (clear, preset)]
    for force in forces:
        if force and len(force.variables) == 1:
            loaded = loaded.with_constants({force.variables[0]: force.truth & 1})
    edge = Formula((clock,), 1 << level)
    storage = Storage(
        _STATE, _INVERSE, edge, reduced(loaded), forces[0], forces[1], is_latch=is_latch
    )
    return LibraryCell(pins, {pin: Formula((name,), 0b10) for pin, name in shown.items()}, storage)


def _clock_pin(entry: Mapping[str, Any], inputs: list[str]) -> tuple[str, int]:
    timing = str(entry.get("timing", "rising_edge"))
    if timing not in _ACTIVE or entry.get("clock") not in inputs:
        raise ValueError("it is not a flip-flop on one edge of one of its inputs")
    return entry["clock"], _ACTIVE[timing]


def _gate_pin(new: Formula, inputs: list[str]) -> tuple[str, int]:
    """Find the pin and the level at which a latch shows its data, and not its old value."""
    for pin in inputs:
        for level in (0, 1):
            opened, closed = (support(new.with_constants({pin: v})) for v in (level, 1 - level))
            if closed - opened == {_STATE} and opened - closed:
                return pin, level
    raise ValueError("no pin of it opens and closes it")
