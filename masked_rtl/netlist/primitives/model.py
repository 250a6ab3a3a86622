"""What describes a primitive: its pins, its parameters, and the cell that these make of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell, Storage
from sharesmith._masked_rtl.netlist.libraries.formula import Formula, parse_formula

_BITS = re.compile("[01xz]+")
_INTEGER_BITS = 32


class Parameters:
    """An instance's parameters, as Yosys writes them. A bad one raises ValueError."""

    def __init__(self, given: Mapping[str, str], attributes: Iterable[str]) -> None:
        self._given = given
        self._attributes = {name.upper() for name in attributes}

    def _get(self, name: str) -> str | None:
        if name in self._attributes:
            raise ValueError(
                f"its {name} is given as an attribute, which some tools obey and others ignore. "
                f"It must be a parameter alone, as in #(.{name}(...))"
            )
        return self._given.get(name)

    def truth(self, name: str, width: int) -> int:
        """Return a LUT's table. One that seems to have none may get it from a comment or a file."""
        if self._get(name) is None:
            raise ValueError(f"it has no table. It needs one as a parameter: #(.{name}(...))")
        return self.number(name, width)

    def number(self, name: str, width: int, default: int = 0) -> int:
        bits = self._get(name)
        if bits is None:
            return default
        # Yosys does not say whether a plain integer was negative.
        may_be_signed = len(bits) == _INTEGER_BITS < width and bits[0] == "1"
        if not re.fullmatch("[01]+", bits) or may_be_signed:
            raise ValueError(f"its {name} is not a number of {width} defined bits")
        return int(bits, 2) % (1 << width)

    def initial(self, default: int) -> int | None:
        return None if (self._get("INIT") or "")[-1:] == "x" else self.number("INIT", 1, default)

    def choice(self, name: str, *allowed: str) -> str:
        """Return a text parameter. The first that is allowed is the default."""
        text = self._get(name)
        if text is None:
            return allowed[0]
        if _BITS.fullmatch(text) and len(text) % 8 == 0 and "x" not in text and "z" not in text:
            text = int(text, 2).to_bytes(len(text) // 8).lstrip(b"\0").decode("latin-1")
        if text.strip() not in allowed:
            raise ValueError(f"its {name} is {text.strip()!r}, and not one of {', '.join(allowed)}")
        return text.strip()

    def pin(self, name: str) -> str:
        """Return a pin as a term of a formula, inverted if the instance says so."""
        return "!" * self.number(f"IS_{name}_INVERTED", 1) + name


@dataclass(frozen=True)
class Primitive:
    """Pins are given as in "CI DI:4", where DI has 4 bits. `pulled` has the value of open pins.

    `parameters` are all that an instance may set: another could change what it computes.
    `behaviour` gives the cell without its pins. Its outputs may be inner wires, and may read each
    other. Bit k of a bus pin P is named `P[k]`, and a flip-flop's state is `STATE`.
    """

    inputs: str
    outputs: str
    behaviour: Callable[[Parameters], LibraryCell]
    parameters: str = ""
    pulled: Mapping[str, int] = field(default_factory=dict)

    @property
    def ports(self) -> dict[str, tuple[str, int]]:
        """The direction and the width of each pin. One that can be both is an inout."""
        ports: dict[str, tuple[str, int]] = {}
        for direction, pins in (("input", self.inputs), ("output", self.outputs)):
            for name, _, width in (pin.partition(":") for pin in pins.split()):
                ports[name] = ("inout" if name in ports else direction, int(width or 1))
        return ports

    def cell(self, given: Mapping[str, str], attributes: Iterable[str]) -> LibraryCell:
        """Describe an instance, with one pin for each bit of a bus."""
        pins = {
            bit: direction
            for name, (direction, width) in self.ports.items()
            for bit in bit_names(name, width)
        }
        try:
            if unknown := given.keys() - self.parameters.split():
                raise ValueError(
                    f"its parameter {min(unknown)} is not known. It takes, by name: "
                    f"{', '.join(self.parameters.split()) or 'none'}"
                )
            return replace(self.behaviour(Parameters(given, attributes)), pins=pins)
        except ValueError as error:
            return LibraryCell(pins, defect=str(error))


class Force(NamedTuple):
    """A set or a reset, at once or at the edge. It acts whatever the flip-flop's enable is."""

    term: str
    value: int
    at_once: bool


def bit_names(pin: str, width: int) -> list[str]:
    return [pin] if width == 1 else [f"{pin}[{k}]" for k in range(width)]


def gates(formulas: Mapping[str, str]) -> LibraryCell:
    return LibraryCell(outputs={name: parse_formula(text) for name, text in formulas.items()})


def gate(inputs: str, output: str, formula: str, parameters: str = "") -> Primitive:
    """A primitive whose parameters, such as its drive strength, leave its function alone."""
    return Primitive(inputs, output, lambda _: gates({output: formula}), parameters)


def table(inputs: Sequence[str], truth: int) -> Formula:
    """A LUT reads every input, even one that its table ignores: that one can still glitch it."""
    return Formula(tuple(inputs), truth % (1 << (1 << len(inputs))))


def lut(inputs: str, output: str, parameter: str = "INIT") -> Primitive:
    pins = inputs.split()

    def behaviour(given: Parameters) -> LibraryCell:
        return LibraryCell(outputs={output: table(pins, given.truth(parameter, 1 << len(pins)))})

    return Primitive(inputs, output, behaviour, parameter)


def choose(select: str, high: str, low: str) -> str:
    return f"(({select})&({high})|!({select})&({low}))"


def enabled(enable: str, data: str) -> str:
    return choose(enable, data, "STATE")


def flip_flop(
    clock: str, loaded: str, initial: int | None, force: Force | None = None, output: str = "Q"
) -> LibraryCell:
    clear = preset = None
    if force and force.at_once:
        active = parse_formula(force.term)
        clear, preset = (None, active) if force.value else (active, None)
    elif force:
        loaded = choose(force.term, str(force.value), loaded)
    clocked = parse_formula(clock), parse_formula(loaded)
    storage = Storage("STATE", "INVERSE", *clocked, clear, preset, initial)
    return LibraryCell(outputs={output: parse_formula("STATE")}, storage=storage)
