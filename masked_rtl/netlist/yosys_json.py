"""Turning the flat module that Yosys writes as JSON into gates and plain flip-flops."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.builder import NetlistBuilder
from sharesmith._masked_rtl.netlist.draft import UNDEFINED, Control
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, FlipFlop, Netlist, Port
from sharesmith._masked_rtl.netlist.instances import Instances, Json
from sharesmith._masked_rtl.netlist.libraries.cell import LibraryCell, Storage
from sharesmith._masked_rtl.netlist.libraries.formula import Formula, parse_formula, support
from sharesmith._masked_rtl.netlist.libraries.yosys_cells import MUX, NOT_HARDWARE

_CONSTANTS = {"0": ZERO, "1": ONE, "x": UNDEFINED}
_SAME, _INVERSE = parse_formula("A"), parse_formula("!A")
_FORCED = (parse_formula("A&!F"), parse_formula("A|F"))
_INVERSE_UNLESS_BOTH = parse_formula("!A^(F&G)")


class ModuleReader:
    """`read` builds a checked netlist. `locate` turns a `src` attribute into `file:line`."""

    def __init__(
        self, module: Json, top: str, cells: Mapping[str, LibraryCell], locate: Callable[[str], str]
    ) -> None:
        self.module = module
        self.instances = Instances(module, cells)
        self.stored: list[tuple[str, LibraryCell, Storage, dict[str, int], str]] = []
        self.locate = cache(locate)
        bits = [bit for wire in module["netnames"].values() for bit in wire["bits"]]
        highest = max((bit for bit in bits if isinstance(bit, int)), default=ONE)
        self.builder = NetlistBuilder(top, highest + 1, self.place(module))
        self.initial: dict[int, int] = {}
        self.scratch = _scratch_registers(module)

    def place(self, item: Json) -> str:
        return self.locate(item.get("attributes", {}).get("src", ""))

    def read(self) -> Netlist:
        self.read_names()
        for name, port in self.module["ports"].items():
            self.read_port(name, port)
        for cell in self.module["cells"].values():
            is_scratch = not self.scratch.isdisjoint(cell["connections"].get("Q", ()))
            if cell["type"] not in NOT_HARDWARE and not is_scratch:
                self.read_cell(cell)
        # A variable that is only initialised, such as a table, is a constant.
        driven = {pins[pin] for _, model, _, pins, _ in self.stored for pin in model.outputs}
        for net, value in self.initial.items():
            if net not in self.builder.driven and net not in driven:
                self.builder.add_cell(Cell("constant", (), net, value), "")
        # Flip-flops come last, as what they are depends on which of their pins are tied.
        tied = self.builder.tie_constants()
        for kind, model, storage, pins, source in self.stored:
            wired = {pin: tied.get(net, net) for pin, net in pins.items()}
            self.add_storage(kind, model, storage, wired, source)
        return self.builder.finish()

    def read_names(self) -> None:
        """Name a net after its input port, or else after its outermost inner wire."""

        def rank(name: str) -> tuple[bool, bool, int, int, str]:
            direction = self.module["ports"].get(name, {}).get("direction")
            return direction != "input", direction == "output", name.count("."), len(name), name

        wires = self.module["netnames"]
        for name in sorted(wires, key=rank):
            wire = wires[name]
            bits, source = wire["bits"], self.place(wire)
            initial = str(wire["attributes"].get("init", ""))[::-1]
            for position, net in enumerate(bits):
                if not isinstance(net, int):
                    continue
                if initial[position : position + 1] in ("0", "1"):
                    self.initial[net] = int(initial[position])
                if not wire["hide_name"] and net not in self.builder.names:
                    self.builder.names[net] = _bit_name(name, wire, position)
                    if source:
                        self.builder.sources[net] = source

    def net(self, bit: int | str, place: str) -> int:
        if bit == "z":
            raise InputError(
                f"{place}: a three-state value (z) cannot be modelled. Use a multiplexer."
            )
        if bit in self.scratch:
            return UNDEFINED
        return bit if isinstance(bit, int) else _CONSTANTS[bit]

    def read_port(self, name: str, port: Json) -> None:
        wire = self.module["netnames"][name]
        place = self.place(wire) or self.builder.place
        if port["direction"] == "inout":
            if self.instances.is_supply(name):
                return
            raise InputError(f"{place}: port {name} is an inout. Make it an input or an output.")
        attributes = {key: str(value).strip() for key, value in wire["attributes"].items()}
        nets = tuple(self.net(bit, place) for bit in port["bits"])
        numbering = wire.get("offset", 0), bool(wire.get("upto"))
        self.builder.add_port(Port(name, port["direction"], nets, attributes, place, *numbering))

    def read_cell(self, cell: Json) -> None:
        kind, source = cell["type"], self.place(cell)
        place = source or self.builder.place
        resolved = self.instances.resolve(cell, place)
        if resolved is None:
            return
        model, wiring = resolved
        pins = dict.fromkeys(model.pins, UNDEFINED)
        pins |= {pin: self.net(bit, place) for pin, bit in wiring.items()}
        pins |= {pin: self.builder.new_net() for pin in model.outputs if pin not in wiring}
        if model.storage:
            self.stored.append((kind, model, model.storage, pins, source))
            return
        area = model.area
        for pin, formula in model.outputs.items():
            gate = _gate(kind, formula, pins, pins[pin], area)
            self.builder.add_cell(gate, source, is_mux=kind == MUX)
            area = 0.0

    def add_storage(
        self, kind: str, model: LibraryCell, storage: Storage, pins: dict[str, int], source: str
    ) -> None:
        """Model a flip-flop or a latch as a plain one, with free gates for all else in its cell."""
        builder = self.builder

        def wire(formula: Formula, values: Mapping[str, int], output: int | None = None) -> int:
            if output is None and len(formula.variables) == 1 and formula.truth == _SAME.truth:
                return values[formula.variables[0]]
            output = builder.new_net() if output is None else output
            builder.add_cell(_gate(kind, formula, values, output), source)
            return output

        plain, inverse = Formula((storage.state,), 0b10), Formula((storage.inverted_state,), 0b10)
        true_pin = next((pin for pin, f in model.outputs.items() if f == plain), None)
        shown = pins[storage.state] = pins[true_pin] if true_pin else builder.new_net()
        reads = {
            name for f in (*model.outputs.values(), storage.next_state) for name in f.variables
        }
        if storage.inverted_state in reads:
            pins[storage.inverted_state] = builder.new_net()
        initial = self.initial.get(shown) if storage.initial is None else storage.initial
        for pin, formula in model.outputs.items():
            if pin != true_pin:
                wire(formula, pins, pins[pin])
            if formula == inverse and pins[pin] in self.initial:
                initial = 1 - self.initial[pins[pin]]

        # An enable that is tied on leaves no path by which the flip-flop keeps its value.
        tied = {pin: net for pin, net in pins.items() if net in (ZERO, ONE)}
        kept = {storage.state, storage.inverted_state} & set(storage.next_state.variables)
        unread = kept and kept - support(storage.next_state.with_constants(tied))
        d, q = wire(storage.next_state, pins | dict.fromkeys(unread, ZERO)), shown

        # An asynchronous reset forces both what is stored next and what is shown now.
        resets = []
        state, inverted = storage.with_both
        # The one that wins comes last.
        for value in (0, 1) if state else (1, 0):
            if force := (storage.clear, storage.preset)[value]:
                if not tied.keys() >= set(force.variables):
                    resets.append((value, wire(force, pins)))
                elif force.with_constants(tied).truth:
                    resets.append((value, ONE))
        has_both, has_inverse = len(resets) == 2, storage.inverted_state in reads
        if has_both and (state is None or (has_inverse and inverted is None)):
            raise InputError(
                f"{source or builder.place}: the clear and the preset of this {kind} can both be "
                f"active, and its library's clear_preset_var{1 if state is None else 2} is "
                "neither L nor H. Tie one of the two off."
            )
        if has_inverse and has_both and inverted == state:
            operands = {"A": shown, "F": resets[0][1], "G": resets[1][1]}
            wire(_INVERSE_UNLESS_BOTH, operands, pins[storage.inverted_state])
        elif has_inverse:
            wire(_INVERSE, {"A": shown}, pins[storage.inverted_state])
        for value, reset in resets:
            d = wire(_FORCED[value], {"A": d, "F": reset})
        for value, reset in reversed(resets):
            stored = builder.new_net()
            wire(_FORCED[value], {"A": stored, "F": reset}, q)
            q = stored
            if shown in builder.names:
                builder.names[q] = builder.names[shown]
        wired = tuple((pin, pins[pin]) for pin in model.pins if pin not in storage.clock.variables)
        clock, level = storage.clock, 1
        if storage.is_latch and len(clock.variables) == 1 and clock.truth == _INVERSE.truth:
            clock, level = Formula(clock.variables, _SAME.truth), 0
        control = Control(wire(clock, pins), level, shown, {net: value for value, net in resets})
        part = FlipFlop(d, q, initial, model.area, kind, wired)
        builder.add_storage(part, control, source, is_latch=storage.is_latch)


def _scratch_registers(module: Json) -> set[int]:
    """Find the flip-flops that Yosys gives the variables of functions. They only ever hold x."""
    wires = module["netnames"].values()
    marked = {bit for wire in wires if "nosync" in wire["attributes"] for bit in wire["bits"]}
    pins = (c["connections"] for c in module["cells"].values() if c["type"].startswith("$_DFF"))
    return {pin["Q"][0] for pin in pins if pin["D"] == ["x"] and pin["Q"][0] in marked}


def _gate(
    kind: str, formula: Formula, pins: Mapping[str, int], output: int, area: float = 0.0
) -> Cell:
    inputs = tuple(pins[name] for name in formula.variables)
    return Cell(kind, inputs, output, formula.truth, area)


def _bit_name(name: str, wire: Json, position: int) -> str:
    width, offset = len(wire["bits"]), wire.get("offset", 0)
    if width == 1 and not offset:
        return name
    return f"{name}[{offset + (width - 1 - position if wire.get('upto') else position)}]"
