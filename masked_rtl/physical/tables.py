"""A Liberty file's loads, delays and energies, in picofarads, nanoseconds and picojoules."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.libraries import liberty
from sharesmith._masked_rtl.netlist.libraries.formula import parse_formula
from sharesmith._masked_rtl.netlist.libraries.liberty import Group

Floats = NDArray[np.float64]
FALL, RISE = 0, 1
EDGES = ("fall", "rise")

_OSU = "share/qflow/tech/osu018/osu018_stdcells.lib"
DEFAULT_PLACES = (Path("/usr", _OSU), Path("/usr/local", _OSU))
HOW_TO_GET_CELLS = (
    "give a library with delay and power tables with --liberty FILE, or, on Debian 12, "
    "install the OSU 0.18 um cells with 'sudo apt-get install qflow-tech-osu018'"
)
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_UNIT = re.compile(r'([0-9.]+)[\s,"]*([munpf]?)[sfvw]', re.IGNORECASE)
_LOAD = "total_output_net_capacitance"
_SLEWS = ("input_net_transition", "input_transition_time")
# The edges of an input that can make the output fall, and rise.
_CAUSES = {"positive_unate": ((FALL,), (RISE,)), "negative_unate": ((RISE,), (FALL,))}
_CLOCK_EDGES = {"rising_edge": RISE, "falling_edge": FALL}


class UnmeasurableError(InputError):
    """The library, or a cell of the design, lacks what delay or energy needs."""


def default_liberty() -> Path | None:
    return next((place for place in DEFAULT_PLACES if place.is_file()), None)


@dataclass(frozen=True)
class Table:
    """Values by output load and input slew; linear between its points, and beyond them."""

    loads: Floats
    slews: Floats
    values: Floats

    def __call__(self, load: ArrayLike, slew: ArrayLike) -> Floats:
        (i, next_i, u), (j, next_j, v) = _place(self.loads, load), _place(self.slews, slew)
        low = self.values[i, j] * (1 - v) + self.values[i, next_j] * v
        high = self.values[next_i, j] * (1 - v) + self.values[next_i, next_j] * v
        return np.asarray(low * (1 - u) + high * u)


def _place(axis: Floats, at: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    point = np.asarray(at, float)
    index = np.searchsorted(axis[1:-1], point)
    if len(axis) == 1:
        return index, index, np.zeros_like(point)
    return index, index + 1, (point - axis[index]) / (axis[index + 1] - axis[index])


@dataclass(frozen=True)
class Arc:
    """How an input makes one edge of an output. `causes` are the input's edges that can."""

    causes: tuple[int, ...]
    delay: Table
    slew: Table


Weighted = list[tuple[float, Table]]
"""Tables to be added up, each with its weight."""


class Library:
    """The tables are read when a cell is first asked for: a design uses few of them."""

    def __init__(self, files: liberty.Liberty) -> None:
        self.files = liberty.liberty_files(files)
        self.name = ", ".join(map(str, self.files))
        self.cells = liberty.read_liberty(files)
        found = liberty.definitions(files)
        self._groups = {kind: cell.group for kind, cell in found.items()}
        self._libraries = {kind: cell.library for kind, cell in found.items()}
        timed = [
            kind
            for kind, cell in self._groups.items()
            if self.cells[kind].outputs and any(any(p.find("timing")) for p in cell.find("pin"))
        ]
        if not timed:
            raise self._lacks("delay tables")
        self._load(timed[0])
        volts = {round(self._volts(kind), 6) for kind in timed}
        if len(volts) > 1:
            raise UnmeasurableError(
                f"{self.name} are for different supplies, {min(volts):g} V and {max(volts):g} V. "
                "Give the files of one corner."
            )
        self.volts = self._volts(timed[0])

    # Each file has units and templates of its own.
    def _time(self, kind: str) -> float:
        return self._unit(kind, "time_unit", "1ns") * 1e9

    def _load(self, kind: str) -> float:
        return self._unit(kind, "capacitive_load_unit", "") * 1e12

    def _energy(self, kind: str) -> float:
        return self._load(kind) * self._unit(kind, "voltage_unit", "1V") ** 2

    def _volts(self, kind: str) -> float:
        nominal = self._number(self._libraries[kind], "nom_voltage")
        return nominal * self._unit(kind, "voltage_unit", "1V")

    def is_usable(self, kind: str) -> bool:
        group = self._groups.get(kind)
        return group is not None and group.attributes.get("dont_use", "").lower() != "true"

    def capacitance(self, kind: str, pin: str) -> float:
        group = self._pin(kind, pin)
        default = self._libraries[kind].attributes.get("default_input_pin_cap", "")
        return self._number(group, "capacitance", default) * self._load(kind)

    def leakage_watts(self, kind: str) -> float:
        """The cell's own figure, or else the mean of those for its states."""
        cell = self._groups[kind]
        by_supply = defaultdict(list)
        for state in cell.find("leakage_power"):
            by_supply[state.attributes.get("related_pg_pin")].append(self._number(state, "value"))
        mean = sum(sum(values) / len(values) for values in by_supply.values())
        value = self._number(cell, "cell_leakage_power", str(mean))
        return value and value * self._unit(kind, "leakage_power_unit", "")

    def arcs(self, kind: str, pin: str, output: str, edge: int) -> list[Arc]:
        """Return one arc for each state of the other inputs that the library tells apart."""
        arcs = []
        for timing in self._related(kind, pin, output, "timing"):
            causes = _CAUSES.get(timing.attributes.get("timing_sense", ""), ((FALL, RISE),) * 2)
            clock_edge = _CLOCK_EDGES.get(timing.attributes.get("timing_type", ""))
            names = (f"cell_{EDGES[edge]}", f"{EDGES[edge]}_transition")
            tables = [self._table(kind, t, self._time(kind)) for n in names for t in timing.find(n)]
            if len(tables) == 2:
                arcs.append(Arc(causes[edge] if clock_edge is None else (clock_edge,), *tables))
        if not arcs:
            raise self._lacks(f"delay table from {pin} to {output} of {kind}")
        return arcs

    def output_energy(self, kind: str, pin: str, output: str, edge: int) -> Weighted:
        """What a cell spends inside itself when an input makes an edge of an output."""
        groups = self._related(kind, pin, output, "internal_power")
        if not groups and any(self._pin(kind, output).find("internal_power")):
            groups = list(self._pin(kind, output).find("internal_power"))
        if not groups and self.cells[kind].storage is None:
            raise self._lacks(f"internal power table for {kind}")
        return self._weighted(kind, groups, edge, by_chance=False)

    def input_energy(self, kind: str, pin: str, edge: int) -> Weighted:
        """What it spends on any edge of an input. A gate's states are taken as equally likely."""
        groups = list(self._pin(kind, pin).find("internal_power"))
        return self._weighted(kind, groups, edge, by_chance=self.cells[kind].storage is None)

    def _weighted(
        self, kind: str, groups: Sequence[Group], edge: int, *, by_chance: bool
    ) -> Weighted:
        by_supply = defaultdict(list)
        for group in groups:
            for table in group.find(f"{EDGES[edge]}_power", "power"):
                by_supply[group.attributes.get("related_pg_pin")].append(
                    (group.attributes.get("when"), self._table(kind, table, self._energy(kind)))
                )
        weighted = []
        for states in by_supply.values():
            conditional = [(when, table) for when, table in states if when]
            if by_chance and conditional:
                weighted += [(self._chance(when), table) for when, table in conditional]
            else:
                weighted += [(1 / len(states), table) for _, table in states]
        return weighted

    def _chance(self, condition: str) -> float:
        try:
            formula = parse_formula(condition)
        except ValueError:
            raise self._lacks(f"readable condition in {condition[:40]!r}") from None
        return formula.truth.bit_count() / (1 << len(formula.variables))

    def _pin(self, kind: str, pin: str) -> Group:
        pins = self._groups[kind].find("pin") if kind in self._groups else ()
        if found := next((group for group in pins if pin in group.names), None):
            return found
        raise self._lacks(f"pin {pin} of {kind}")

    def _related(self, kind: str, pin: str, output: str, what: str) -> list[Group]:
        groups = self._pin(kind, output).find(what)
        return [g for g in groups if pin in g.attributes.get("related_pin", "").split()]

    def _table(self, kind: str, group: Group, unit: float) -> Table:
        family = "power_lut_template" if group.kind.endswith("power") else "lu_table_template"
        templates = (t for t in self._libraries[kind].find(family) if t.names == group.names)
        given = next((template.attributes for template in templates), {}) | group.attributes
        variables = [given[key] for k in "123" if (key := f"variable_{k}") in given]
        try:
            axes = [_numbers(given[f"index_{k + 1}"]) for k in range(len(variables))]
            values = _numbers(given["values"]).reshape([len(axis) for axis in axes]) * unit
            if any((np.diff(axis) <= 0).any() for axis in axes):
                raise ValueError
            places = {}
            # Any other axis, such as the load of a second output, is read at its first point.
            for k in reversed(range(len(variables))):
                if variables[k] == _LOAD or variables[k] in _SLEWS:
                    places["load" if variables[k] == _LOAD else "slew"] = axes[k]
                else:
                    values = np.asarray(values.take(0, k))
            loads, slews = (places.get(key, np.zeros(1)) for key in ("load", "slew"))
            values = values.T if list(places) == ["load", "slew"] else values
            values = values.reshape(len(loads), -1)
            return Table(loads * self._load(kind), slews * self._time(kind), values)
        except (KeyError, ValueError):
            raise self._lacks(f"numbers that fit the axes of a {group.kind} table") from None

    def _number(self, group: Group, key: str, default: str = "") -> float:
        try:
            return float(_numbers(group.attributes.get(key, default)).item())
        except ValueError:
            raise self._lacks(f"{key} for the {group.kind} {' '.join(group.names)}") from None

    def _unit(self, kind: str, key: str, default: str) -> float:
        match = _UNIT.fullmatch(self._libraries[kind].attributes.get(key, default))
        if match is None:
            raise self._lacks(key)
        return float(match[1]) * _PREFIXES[match[2].lower()]

    def _lacks(self, what: str) -> UnmeasurableError:
        return UnmeasurableError(
            f"{self.name} has no {what}. Give a library with delay and power tables."
        )


def _numbers(text: str) -> Floats:
    numbers = np.array([float(word) for word in re.findall(r'[^\s,"\\]+', text)])
    if not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(text)
    return numbers


def total(tables: Weighted, load: ArrayLike, slew: ArrayLike) -> Floats:
    start = np.zeros(np.broadcast(load, slew).shape)
    return np.asarray(sum((weight * table(load, slew) for weight, table in tables), start))
