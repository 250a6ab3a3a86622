"""What each instance in Yosys's flat module is, and which bit is wired to each of its pins."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.graph import reached
from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell
from sharesmith._masked_rtl.netlist.libraries.formula import MAX_VARIABLES, Formula, support
from sharesmith._masked_rtl.netlist.libraries.yosys_cells import yosys_cell
from sharesmith._masked_rtl.netlist.primitives.families import PRIMITIVES, find_primitive
from sharesmith._masked_rtl.netlist.primitives.model import Primitive, bit_names

Json = Mapping[str, Any]
Bit = int | str
"""A net, or one of "0", "1", "x" and "z"."""
Wiring = dict[str, Bit]

_BY_POSITION = "pin_by_position"
"""The first port of each stub: only a connection by position reaches it."""
POWER_PIN = re.compile(r"V(DD|SS|CC|BB|PP)\w*|GND\w*|V(PWR|GND|PB|NB|NW|PW|BP|BN)", re.IGNORECASE)
_DIODE = re.compile("antenna|diode", re.IGNORECASE)
_HARD_BLOCK = re.compile(r"SRLC?(16|32)E?|RAMB?\d.*|DSP48.*|SB_(RAM|MAC).*|TRELLIS_DPR.*|DP16KD")


def stub(kind: str, cell: LibraryCell | None, supplies: Iterable[str]) -> str:
    """Declare a cell to Yosys, with the pins of all that its name can mean."""
    ports = dict.fromkeys([_BY_POSITION, *supplies], ("input", 1))
    parameters = {"parameter_by_position": None}
    for primitive in PRIMITIVES.get(kind, ()):
        ports |= primitive.ports
        parameters |= dict.fromkeys(primitive.parameters.split())
    ports |= {pin: (direction, 1) for pin, direction in cell.pins.items()} if cell else {}
    pins = (f"{way} [{width - 1}:0] \\{pin} " for pin, (way, width) in ports.items())
    body = "".join(f"parameter {name} = 0; " for name in parameters)
    return f"module {kind}({', '.join(pins)}); {body}endmodule\n"


class Instances:
    def __init__(self, module: Json, library: Mapping[str, LibraryCell]) -> None:
        self._module = module
        self._library = library

    def is_supply(self, port: str) -> bool:
        """Whether a port is named like a supply, and reaches power pins alone."""
        bits = self._module["ports"][port]["bits"]
        return bool(POWER_PIN.fullmatch(port)) and all(self._ends[bit] == 1 for bit in bits)

    def resolve(self, cell: Json, place: str) -> tuple[LibraryCell, Wiring] | None:
        """Return a cell's model and its connected pins, or None if it computes nothing."""
        kind = cell["type"]
        wired = {pin: bits for pin, bits in cell["connections"].items() if bits}
        model = self._library.get(kind) or yosys_cell(kind)
        primitive = find_primitive(kind, wired)
        if model and primitive:
            fits_better = len(primitive.ports.keys() & wired) > len(model.pins.keys() & wired)
            primitive = primitive if fits_better else None
        if primitive:
            model = primitive.cell(cell["parameters"], cell.get("attributes", ()))
        if model is None:
            if self._is_inert(kind, wired):
                return None
            raise InputError(f"{place}: {_unknown(kind)}")
        if model.defect:
            remap = "Map the design to gates and edge-triggered flip-flops"
            advice = "Correct it" if primitive else remap
            raise InputError(
                f"{place}: the cell {kind} cannot be modelled: {model.defect}. {advice}."
            )
        widths = {pin: width for pin, (_, width) in primitive.ports.items()} if primitive else {}
        _check_pins(kind, wired, widths or dict.fromkeys(model.pins, 1), place)
        if not primitive:
            if cell["parameters"]:
                raise InputError(
                    f"{place}: this {kind} is given a parameter, and a library cell has none. "
                    "Remove it, or give the file that defines the module."
                )
            pins = {pin: bits[0] for pin, bits in wired.items()}
            return _reading_all(kind, model, _signal_inputs(model, pins), place), pins
        wiring = {
            name: bit
            for pin, bits in wired.items()
            for name, bit in zip(bit_names(pin, len(bits)), bits, strict=True)
        }
        wiring = self._with_open_pins_tied(primitive, model, wiring)
        if model.storage:
            return model, wiring
        # Each gate of a primitive has its own inputs, and a pad's clocks go to registers alone.
        read = {name for formula in model.outputs.values() for name in formula.variables}
        unread = [p for p in _signal_inputs(model, wiring) if p not in read and "CLK" not in p]
        return _reading_all(kind, model, unread, place), wiring

    def _is_inert(self, kind: str, wired: Mapping[str, list[Bit]]) -> bool:
        """A tap, a filler or a decap has supplies alone. An antenna diode loads one wire."""
        signals = [
            bit
            for pin, bits in wired.items()
            for bit in bits
            if not (POWER_PIN.fullmatch(pin) and bit in self._supplies)
        ]
        return not kind.startswith("$") and len(signals) <= bool(_DIODE.search(kind))

    def _with_open_pins_tied(
        self, primitive: Primitive, model: LibraryCell, wiring: Wiring
    ) -> Wiring:
        """Tools leave open the spare inputs of a LUT or a carry cell. No result depends on them."""

        def is_joined(pin: str) -> bool:
            bit = wiring.get(pin, "x")
            return bit in ("0", "1") or self._ends[bit] > 1

        pulled = {pin: str(value) for pin, value in primitive.pulled.items() if pin in model.pins}
        wiring = pulled | wiring
        if model.storage:
            return wiring
        reads = {pin: support(formula) for pin, formula in model.outputs.items()}
        needed = reached(filter(is_joined, model.outputs), reads)
        spare = model.pins.keys() - model.outputs.keys() - needed
        return wiring | {
            pin: "0" for pin in spare if model.pins[pin] == "input" and not is_joined(pin)
        }

    @cached_property
    def _ends(self) -> Counter[Bit]:
        """How many ports and signal pins each net joins."""
        ends = [port["bits"] for port in self._module["ports"].values()]
        for cell in self._module["cells"].values():
            ends += (bits for p, bits in cell["connections"].items() if not POWER_PIN.fullmatch(p))
        return Counter(bit for bits in ends for bit in bits if isinstance(bit, int))

    @cached_property
    def _supplies(self) -> set[Bit]:
        wires = self._module["netnames"].items()
        named = (wire for name, wire in wires if POWER_PIN.fullmatch(name.rpartition(".")[2]))
        return {"0", "1"}.union(*(wire["bits"] for wire in named))


def _signal_inputs(model: LibraryCell, wiring: Wiring) -> list[str]:
    return [
        pin
        for pin, bit in wiring.items()
        if isinstance(bit, int)
        and model.pins.get(pin) == "input"
        and not (pin in model.power_pins or POWER_PIN.fullmatch(pin))
    ]


def _reading_all(kind: str, model: LibraryCell, pins: list[str], place: str) -> LibraryCell:
    """Make each output, or a flip-flop's input, read pins that may only glitch it."""

    def widened(formula: Formula, names: list[str]) -> Formula:
        if len({*formula.variables, *names}) > MAX_VARIABLES:
            raise InputError(
                f"{place}: this {kind} has more than {MAX_VARIABLES} inputs. Use smaller cells."
            )
        return formula.also_reading(names)

    if storage := model.storage:
        formulas = (*storage.formulas, *model.outputs.values())
        unread = [pin for pin in pins if not any(pin in f.variables for f in formulas)]
        next_state = widened(storage.next_state, unread)
        return replace(model, storage=replace(storage, next_state=next_state)) if unread else model
    if not model.outputs and len(pins) > 1:
        raise InputError(
            f"{place}: this {kind} joins several signals, and its library gives it no output. "
            "Give its output pin a direction and a function there."
        )
    if all(pin in formula.variables for formula in model.outputs.values() for pin in pins):
        return model
    return replace(model, outputs={pin: widened(f, pins) for pin, f in model.outputs.items()})


def _unknown(kind: str) -> str:
    if kind.startswith("$"):
        return (
            f"this construct becomes a {kind} cell, which cannot be modelled. "
            "Write it with gates and flip-flops that reset to a constant."
        )
    if _HARD_BLOCK.fullmatch(kind):
        return (
            f"{kind} is a shift register, a memory or a multiplier, whose inner wires are not "
            "known. Synthesise to LUTs and flip-flops alone, as with Yosys's -nosrl, -nolutram, "
            "-nobram and -nodsp."
        )
    return (
        f"unknown gate {kind}: nothing says what it computes. "
        "Give the file that defines it, or its cell library with --liberty FILE."
    )


def _check_pins(
    kind: str, wired: Mapping[str, list[Bit]], widths: Mapping[str, int], place: str
) -> None:
    if _BY_POSITION in wired or "$1" in wired:
        raise InputError(
            f"{place}: this {kind} is connected by position, and a Liberty file gives pins no "
            f"order. Connect them by name: {', '.join(f'.{pin}(...)' for pin in widths)}."
        )
    for pin, bits in wired.items():
        if len(bits) != (widths.get(pin) or bool(POWER_PIN.fullmatch(pin))):
            raise InputError(
                f"{place}: the library's {kind} has no pin {pin} of {len(bits)} bit(s). "
                f"Its pins are {', '.join(widths)}. Correct the pin, or give the netlist's "
                "own library with --liberty FILE."
            )
