"""Whether an x can be selected. Synthesis may give it any value, so no verdict can rest on one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, reduce
from graphlib import TopologicalSorter

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.graph import reached
from sharesmith._masked_rtl.netlist.instances import Bit, Json
from sharesmith._masked_rtl.netlist.primitives.families import PRIMITIVES

_MUXES = ("$_MUX_", "$pmux")
_MAX_NODES = 200_000


def refuse_selected_x(module: Json, locate: Callable[[str], str]) -> None:
    """Refuse a named wire or a register that is x for some value of the inputs and registers.

    Yosys's own wires are x in each branch that is not taken, and are not judged.
    """
    drivers = dict(_gates(module))
    selector = _Selector(drivers)
    for net, name, item in _shown(module):
        try:
            if not selector.can_be_x(net):
                continue
            effect = f"can be selected for {name}"
        except (OverflowError, RecursionError):
            effect = f"may be selected for {name}, by logic that is too large to rule that out"
        place = locate(item["attributes"].get("src", "")) or locate(module["attributes"]["src"])
        raise InputError(
            f"{place}: an undefined value (x, or an index out of range) {effect}. Synthesis may "
            "put anything there, even a share. Give it a value, such as 0."
        )


def _shown(module: Json) -> Iterator[tuple[Bit, str, Json]]:
    names = {}
    for name, wire in module["netnames"].items():
        if not wire["hide_name"] and "nosync" not in wire["attributes"]:
            names.update(dict.fromkeys(wire["bits"], name))
            yield from ((net, name, wire) for net in wire["bits"])
    for cell in module["cells"].values():
        if "DFF" in cell["type"] and cell["type"].startswith("$_"):
            pins = cell["connections"]
            yield pins["D"][0], names.get(pins["Q"][0], "a register"), cell
        elif not cell["type"].startswith("$"):
            pins = cell["connections"].values()
            # A primitive's spare pins may be x. Which are spare is judged when the cell is read.
            spare = "x" if cell["type"] in PRIMITIVES else None
            wired = (net for nets in pins for net in nets if net != spare)
            yield from ((net, f"a {cell['type']}", cell) for net in wired)


Gate = tuple[str, list[Bit], list[Bit]]
"""A type, values and selects. A multiplexer has its default, then a value for each select."""


def _gates(module: Json) -> Iterator[tuple[Bit, Gate]]:
    for cell in module["cells"].values():
        kind, pins = cell["type"], cell["connections"]
        if kind in _MUXES:
            for at, net in enumerate(pins["Y"]):
                yield net, (kind, [pins["A"][at], *pins["B"][at :: len(pins["Y"])]], pins["S"])
        elif kind.startswith("$_") and "Y" in pins:
            yield pins["Y"][0], (kind, [pins[pin][0] for pin in sorted(pins) if pin != "Y"], [])
        elif kind.startswith("$_DFF") and pins["D"] == ["x"]:
            yield pins["Q"][0], (kind, ["x"], [])


class _Selector:
    """Conditions are nodes of a binary decision diagram, in which 0 is never and 1 is always."""

    def __init__(self, drivers: Mapping[Bit, Gate]) -> None:
        self._drivers = drivers
        self._nodes: list[tuple[float, int, int]] = [(float("inf"), v, v) for v in (0, 1)]
        self._node = cache(self._new_node)
        self._choose = cache(self._chosen)
        self._value = cache(self._computed)
        self._when_x = cache(self._condition)
        readers: dict[Bit, list[Bit]] = defaultdict(list)
        for net, (_, values, selects) in drivers.items():
            for read in (*values, *selects):
                readers[read].append(net)
        self._reached = reached(["x"], readers)
        # What has no other value than x is left out, or refused, as the netlist is read.
        self._only_x: set[Bit] = {"x"}
        behind = {net: drivers[net][1] for net in self._reached - {"x"}}
        for net in TopologicalSorter(behind).static_order():
            if net in behind:
                rule = all if drivers[net][0] in _MUXES else any
                if rule(read in self._only_x for read in behind[net]):
                    self._only_x.add(net)

    def can_be_x(self, net: Bit) -> bool:
        return net in self._reached and net not in self._only_x and self._when_x(net) != 0

    def _condition(self, net: Bit) -> int:
        if net in self._only_x or net not in self._reached:
            return int(net in self._only_x)
        kind, values, selects = self._drivers[net]
        parts = [self._when_x(read) for read in values]
        if kind in _MUXES:
            parts = [self._selected(parts, selects), *map(self._when_x, selects)]
        return reduce(lambda either, part: self._choose(part, 1, either), parts)

    def _selected(self, values: list[int], selects: list[Bit]) -> int:
        if len(set(values)) == 1:
            return values[0]
        is_on = [self._value(select) for select in selects]
        result = reduce(lambda default, on: self._choose(on, 0, default), is_on, values[0])
        for on, value in zip(is_on, values[1:], strict=True):
            result = self._choose(self._choose(on, value, 0), 1, result)
        return result

    def _computed(self, net: Bit) -> int:
        """The output of a register, or of any gate but those that Yosys lowers to, is free."""
        if isinstance(net, str):
            return int(net == "1")
        kind, reads, selects = self._drivers.get(net, ("", [], []))
        if kind not in (*_MUXES, "$_NOT_", "$_AND_", "$_OR_", "$_XOR_", "$_XNOR_"):
            return self._node(-len(self._nodes), 0, 1)
        values = [self._value(read) for read in reads]
        if kind in _MUXES:
            return self._selected(values, selects)
        last, inverse = values[-1], self._choose(values[-1], 0, 1)
        sides = {
            "$_NOT_": (0, 1),
            "$_AND_": (last, 0),
            "$_OR_": (1, last),
            "$_XOR_": (inverse, last),
            "$_XNOR_": (last, inverse),
        }
        return self._choose(values[0], *sides[kind])

    def _new_node(self, level: float, low: int, high: int) -> int:
        if len(self._nodes) > _MAX_NODES:
            raise OverflowError
        self._nodes.append((level, low, high))
        return len(self._nodes) - 1

    def _chosen(self, condition: int, then: int, otherwise: int) -> int:
        if condition <= 1 or then == otherwise:
            return then if condition else otherwise
        operands = condition, then, otherwise
        level = min(self._nodes[node][0] for node in operands)
        low, high = (
            self._choose(
                *(self._nodes[n][side] if self._nodes[n][0] == level else n for n in operands)
            )
            for side in (1, 2)
        )
        return low if low == high else self._node(level, low, high)
