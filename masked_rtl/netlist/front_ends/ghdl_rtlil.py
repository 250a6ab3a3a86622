"""One module of GHDL's netlist in Yosys's RTLIL, gate for gate.

GHDL's own Verilog will not do. In 2.0 it drops the default of each `case`, garbles constants of
more than 32 bits, and shifts signed values as unsigned ones.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.front_ends.ghdl_dump import (
    EDGES,
    FLIP_FLOPS,
    Gate,
    Module,
    Net,
    constant_bits,
)
from sharesmith._masked_rtl.netlist.front_ends.vhdl_text import Place, VhdlSources
from sharesmith._masked_rtl.netlist.graph import reached

Bits = list[str]
"""Single bits in RTLIL, the lowest first."""

# GHDL's gate: Yosys's cell, and whether its first operand is signed.
_SAME = ("and", "or", "xor", "xnor", "add", "sub", "eq", "ne", "not", "neg")
_OPERATORS = {kind: (kind, False) for kind in _SAME}
_OPERATORS |= {f"red_{kind}": (f"reduce_{kind}", False) for kind in ("and", "or", "xor")}
_OPERATORS |= {
    sign + kind: (kind, sign == "s") for sign in "us" for kind in ("lt", "le", "gt", "ge", "mul")
}
_OPERATORS |= {"udiv": ("div", False), "sdiv": ("div", True), "umod": ("mod", False)}
_OPERATORS |= {"srem": ("mod", True), "smod": ("modfloor", True)}
_OPERATORS |= {"lsl": ("shl", False), "lsr": ("shr", False), "asr": ("sshr", True)}
_INVERTED = {"nand": "and", "nor": "or"}
_SIGNALS = ("signal", "isignal", "output", "ioutput")
_REFUSED = {
    "tri": "a three-state value (Z) cannot be modelled. Use a multiplexer",
    "resolver": "a signal has more than one driver. Assign it in one place",
    "inout": "a port is an inout. Make it an input or an output",
    "mdff": "a register has two clocks or edges. Use one edge of one clock for each register",
    "posedge": "a clock edge is read as data. Use it only as the condition of a register",
}
_REFUSED |= {"iinout": _REFUSED["inout"], "midff": _REFUSED["mdff"], "negedge": _REFUSED["posedge"]}


class ModuleWriter:
    """`top` is the entity that GHDL was asked for, and `modules` has all that is below it."""

    def __init__(
        self, module: Module, modules: Mapping[str, Module], sources: VhdlSources, top: str
    ) -> None:
        self.module, self.modules, self.sources, self.top = module, modules, sources, top
        self.drivers: dict[Net | None, Gate] = {
            net: gate for gate in module.gates for net in gate.outputs
        }
        self.wires: list[str] = []
        self.body: list[str] = []
        self.taken = {*module.inputs, *module.outputs}
        self.gate = module.gates[0]

    def write(self) -> str:
        head = f"{self.src()}module {self.module_name(self.module)}\n"
        self.module.restore_latches(lambda gate: self.sources.is_variable(self.place(gate)))
        live = self.live_nets() - {None}
        self.write_ports()
        for gate in self.module.gates[1:]:
            self.gate = gate
            if gate.kind.startswith("\\"):
                self.write_instance()
            elif live.isdisjoint(gate.outputs):
                if self.is_named(gate) and gate.inputs[0] in live:
                    # Only a name for a variable's last value, which may be x where it is not used.
                    self.write_name(self.bits(gate.inputs[0]), "attribute \\nosync 1\n")
            elif gate.kind in _SIGNALS:
                self.write_signal()
            elif gate.kind in (*FLIP_FLOPS, "dlatch"):
                self.write_register()
            else:
                self.connect(self.declare(gate.outputs[0]), self.value(gate))
        return head + "".join(self.wires + self.body) + "end\n"

    def module_name(self, module: Module) -> str:
        """Inner modules are named apart from Verilog's, and from those below other entities."""
        is_inner = bool(module.gates) and module.name != f"\\{self.top}"
        return "\\" + f"{self.top}/" * is_inner + _plain(module.name)

    def live_nets(self) -> set[Net | None]:
        """Keep every signal and operator, read or not. A variable has no register unless read."""
        leftovers = self.module.leftovers()
        roots = list(self.module.gates[0].inputs)
        reads: dict[Net | None, list[Net | None]] = {}
        for gate in self.module.gates[1:]:
            inputs = gate.inputs
            if gate.kind in FLIP_FLOPS and inputs[0]:
                inputs = [*self.drivers[inputs[0]].inputs, *inputs[1:]]
            reads |= dict.fromkeys(gate.outputs, inputs)
            if gate.kind.startswith("\\"):
                roots += inputs
            elif gate.kind in _OPERATORS or gate.kind in _INVERTED:
                roots += set(gate.outputs) - leftovers
            elif self.is_named(gate) and not self.sources.is_variable(self.place(gate)):
                roots += gate.outputs
        return reached(roots, reads)

    def is_named(self, gate: Gate) -> bool:
        is_plain = gate.name.rpartition(".")[2].startswith("\\")
        return gate.kind in _SIGNALS and is_plain and gate.position is not None

    def place(self, gate: Gate) -> Place:
        return self.sources.place(*(gate.position or self.module.gates[0].position or (0, 1, 1)))

    def src(self) -> str:
        at = self.gate.position
        return f'attribute \\src "source{at[0]}.vhd:{at[1]}"\n' if at else ""

    def refusal(self, message: str) -> InputError:
        return InputError(f"{self.sources.line(self.place(self.gate))}: {message}.")

    def bits(self, net: Net | None, width: int = 1) -> Bits:
        if net is None:
            return ["1'x"] * width
        return [f"$n{net.number} [{at}]" for at in range(net.width)]

    def declare(self, net: Net, attributes: str = "") -> Bits:
        self.wires.append(f"{attributes}wire width {net.width} $n{net.number}\n" * bool(net.width))
        return self.bits(net)

    def connect(self, target: Bits, value: Bits) -> None:
        self.body.append(f"connect {_spec(target)} {_spec(value)}\n")

    def cell(self, kind: str, parameters: Mapping[str, int], **pins: Bits) -> None:
        lines = [f"parameter \\{name} {value:d}\n" for name, value in parameters.items()]
        lines += [f"connect \\{pin} {_spec(bits)}\n" for pin, bits in pins.items()]
        self.body.append(f"{self.src()}cell ${kind} $c{len(self.body)}\n{''.join(lines)}end\n")

    def result(self, width: int) -> Bits:
        return self.declare(Net(-len(self.wires) - 1, width))

    def operator(self, kind: str, width: int, *operands: Bits) -> Bits:
        cell, is_signed = _OPERATORS[kind]
        pins, y = dict(zip("AB", operands, strict=False)), self.result(width)
        parameters = {f"{pin}_WIDTH": len(bits) for pin, bits in (pins | {"Y": y}).items()}
        parameters |= {f"{pin}_SIGNED": is_signed and (pin, kind) != ("B", "asr") for pin in pins}
        self.cell(cell, parameters, **pins, Y=y)
        return y

    def select(self, index: Bits, values: list[Bits]) -> Bits:
        """A tree of multiplexers. VHDL does not let an index pass the last value."""
        if len(values) == 1 or not index:
            return values[0]
        half = 1 << len(index) - 1
        low = self.select(index[:-1], values[:half])
        if len(values) <= half:
            return low
        high, y = self.select(index[:-1], values[half:]), self.result(len(low))
        self.cell("mux", {"WIDTH": len(y)}, A=low, B=high, S=index[-1:], Y=y)
        return y

    def named_wire(self, name: str, width: int, place: Place, prefix: str, role: str = "") -> Bits:
        lowest, ascends = self.sources.numbering(place)
        shape = f"width {width} offset {lowest}{' upto' * ascends}"
        self.wires.append(f"{prefix}wire {shape} {role} \\{name}\n")
        return [f"\\{name}"]

    def write_name(self, value: Bits, attributes: str = "") -> None:
        name, place = self.new_name(), self.place(self.gate)
        if value:
            self.connect(self.named_wire(name, len(value), place, attributes + self.src()), value)

    def new_name(self) -> str:
        """GHDL's `\\g.%1.\\u` is `u` in the first round of `g`. Other numbers mean nothing."""
        name = _plain(re.sub(r"^(%\d+\.)+", "", self.gate.name).replace(".%", "#"))
        while name in self.taken:
            name += "'"
        self.taken.add(name)
        return name

    def write_ports(self) -> None:
        own, entity = self.gate, self.module.name[1:].lower()
        is_top = self.module.name == f"\\{self.top}"
        inputs = zip(self.module.inputs, own.outputs, strict=True)
        outputs = zip(self.module.outputs, own.inputs, strict=True)
        for number, (name, net) in enumerate([*inputs, *outputs], 1):
            is_input = number <= len(own.outputs)
            role = self.sources.roles.get((entity, name.lower())) if is_top else None
            is_idle = is_top and not (is_input or role) and self.is_unassigned(net)
            if net is None or not net.width or is_idle:
                continue
            known = entity in self.sources.entities
            place = self.sources.port(entity, name) if known else self.place(own)
            line = self.sources.line(place).rpartition(":")[2]
            prefix = f'attribute \\src "source{place.file}.vhd:{line}"\n'
            prefix += 'attribute \\SILVER "{}"\n'.format(role.replace("\\", "\\\\")) if role else ""
            way = f"{'input' if is_input else 'output'} {number}"
            port = self.named_wire(_plain(name), net.width, place, prefix, way)
            self.connect(*((self.declare(net), port) if is_input else (port, self.bits(net))))

    def is_unassigned(self, net: Net | None) -> bool:
        gate = self.drivers.get(net)
        if gate and gate.kind == "output":
            gate = self.drivers.get(gate.inputs[0])
        return gate is None or gate.kind in ("const_x", "const_z")

    def write_instance(self) -> None:
        gate, module = self.gate, self.modules[self.gate.kind]
        if gate.parameters:
            raise self.refusal(
                f"no file has the entity {gate.kind[1:]}, and generics are not passed to a Verilog "
                "module or a library cell. Give its VHDL, or a module around it with no parameters"
            )
        nets = [*map(self.bits, gate.inputs), *map(self.declare, gate.outputs)]
        pins = zip([*module.inputs, *module.outputs], nets, strict=True)
        lines = "".join(f"connect \\{_plain(pin)} {_spec(bits)}\n" for pin, bits in pins if bits)
        head = f"cell {self.module_name(module)} \\{self.new_name()}\n"
        self.body.append(f"{self.src()}{head}{lines}end\n")

    def write_signal(self) -> None:
        """A process, so that Yosys finds a latch where the signal keeps its value."""
        gate = self.gate
        target = self.declare(gate.outputs[0])
        driver = next(filter(None, gate.inputs), None)
        # GHDL says Z for an output that is never assigned.
        is_open = gate.kind == "output" and self.is_unassigned(driver)
        value = self.bits(None if is_open else driver, len(target))
        update = f"sync always\nupdate {_spec(target)} {_spec(value)}\n"
        self.body.append(f"{self.src()}process $p{len(self.body)}\n{update}end\n")
        if self.is_named(gate):
            self.write_name(target)

    def write_register(self) -> None:
        gate, (net,) = self.gate, self.gate.outputs
        inputs = [self.bits(read, net.width) for read in gate.inputs]
        start = self.constant(gate.inputs[-1]) if gate.kind.startswith("i") else ""
        q = self.declare(net, f"attribute \\init {net.width}'{start}\n" * bool(start))
        if gate.kind == "dlatch":
            self.cell("dlatch", {"WIDTH": len(q), "EN_POLARITY": 1}, D=inputs[0], EN=inputs[1], Q=q)
            return
        edge = self.drivers[gate.inputs[0]]
        if edge.kind not in EDGES:
            raise self.refusal("this register has no plain clock edge. Use rising_edge(CLOCK)")
        parameters = {"WIDTH": len(q), "CLK_POLARITY": edge.kind == "posedge"}
        pins = {"CLK": self.bits(edge.inputs[0]), "D": inputs[1], "Q": q}
        if "adff" in gate.kind:
            parameters["ALOAD_POLARITY"] = True
            pins |= {"ALOAD": inputs[2], "AD": inputs[3]}
        self.cell("aldff" if "AD" in pins else "dff", parameters, **pins)

    def constant(self, net: Net | None) -> str:
        gate = self.drivers[net]
        if gate.kind == "extract":
            whole, lowest = self.constant(gate.inputs[0])[::-1], int(gate.parameters[0])
            return whole[lowest : lowest + gate.outputs[0].width][::-1]
        if not gate.kind.startswith("const_"):
            raise self.refusal("this register's initial value is no constant. Make it one")
        return constant_bits(gate)

    def value(self, gate: Gate) -> Bits:
        """Write the cells of a combinational gate, and return its output."""
        kind, width = gate.kind, gate.outputs[0].width
        operands = [self.bits(net, width) for net in gate.inputs]
        a = operands[0] if operands else []
        if not width or kind in ("memidx", "addidx"):
            return ["1'0"] * width
        if kind.startswith("const_"):
            return [f"1'{bit}" for bit in reversed(constant_bits(gate))]
        if kind in _OPERATORS:
            return self.operator(kind, width, *operands)
        if kind in _INVERTED:
            return self.operator("not", width, self.operator(_INVERTED[kind], width, *operands))
        if kind.startswith("concat"):
            return [bit for bits in reversed(operands) for bit in bits]
        match kind:
            case "port" | "nop" | "enable" | "utrunc" | "strunc" | "uextend":
                return (a + ["1'0"] * width)[:width]
            case "sextend":
                return (a + a[-1:] * width)[:width]
            case "extract":
                return a[int(gate.parameters[0]) :][:width]
            case "mux2" | "mux4":
                return self.select(a, operands[1:])
            case "pmux":
                return self.case(a, operands[1], operands[2:])
            case "abs":
                return self.select(a[-1:], [a, self.operator("neg", width, a)])
            case "umin" | "smin" | "umax" | "smax":
                order = kind[0] + ("gt" if kind.endswith("min") else "lt")
                return self.select(self.operator(order, 1, *operands), operands)
            case "rol" | "ror":
                for at, bit in enumerate(operands[1]):
                    step = (1 << at) * (1 if kind == "ror" else -1) % width
                    a = self.select([bit], [a, a[step:] + a[:step]]) if step else a
                return a
            case "dyn_extract":
                return self.element(
                    a[int(gate.parameters[0]) :], self.indices(gate.inputs[1]), width
                )
            case "dyn_insert":
                lowest = int(gate.parameters[0])
                indices = self.indices(gate.inputs[2])
                return a[:lowest] + self.with_element(a[lowest:], indices, operands[1], [])
        other = f"this becomes GHDL's gate {kind}, which is not modelled. Write it with operators"
        raise self.refusal(_REFUSED.get(kind, other))

    def case(self, selects: Bits, default: Bits, values: list[Bits]) -> Bits:
        """Where the choices are all the values of a type, the last takes the codes of no value."""
        is_open = self.drivers[self.gate.inputs[1]].kind == "const_x"
        if is_open and self.gate.position and self.sources.lacks_others(self.place(self.gate)):
            selects, default, values = selects[:-1], values[-1], values[:-1]
        if not values:
            return default
        y, b = self.result(len(default)), [bit for bits in values for bit in bits]
        self.cell("pmux", {"WIDTH": len(y), "S_WIDTH": len(values)}, A=default, B=b, S=selects, Y=y)
        return y

    def indices(self, net: Net | None) -> list[tuple[Bits, range]]:
        """Return each variable index of an array, with the offsets that it chooses among."""
        gate = self.drivers[net]
        if gate.kind == "addidx":
            return [index for part in gate.inputs for index in self.indices(part)]
        step, highest = map(int, gate.parameters)
        return [(self.bits(gate.inputs[0]), range(0, step * highest + 1, step))]

    def element(self, array: Bits, indices: list[tuple[Bits, range]], width: int) -> Bits:
        if not indices:
            return (array[:width] + ["1'x"] * width)[:width]
        (index, offsets), *others = indices
        return self.select(index, [self.element(array[at:], others, width) for at in offsets])

    def with_element(
        self, array: Bits, indices: list[tuple[Bits, range]], value: Bits, chosen: Bits
    ) -> Bits:
        if not indices:
            is_here = self.operator("red_and", 1, chosen) if chosen[1:] else chosen
            old = array[: len(value)]
            return self.select(is_here, [old, value[: len(old)]]) + array[len(old) :]
        (index, offsets), *others = indices
        for number, at in enumerate(offsets[: 1 << len(index)]):
            code = [f"1'{number >> place & 1}" for place in range(len(index))]
            is_here = self.operator("eq", 1, index, code) if index else ["1'1"]
            array = array[:at] + self.with_element(array[at:], others, value, chosen + is_here)
        return array


def _spec(bits: Bits) -> str:
    return f"{{ {' '.join(reversed(bits))} }}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w.#]", "_", name.replace("\\", ""))
