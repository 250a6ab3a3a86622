"""Joins controller, masked layers and the share-wise cascade into the modules of a core."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from operator import eq
from typing import TypeVar

from sharesmith._masked_rtl.emit.control.controller import Controller
from sharesmith._masked_rtl.emit.control.flow import Architecture, build_flow
from sharesmith._masked_rtl.emit.control.graph import Pulse, Step
from sharesmith._masked_rtl.emit.core.cascade import Activity, Cascade, Slot
from sharesmith._masked_rtl.emit.core.datapath import Datapath, signal
from sharesmith._masked_rtl.emit.core.erasure import ERASE, plan_erasure
from sharesmith._masked_rtl.emit.core.hold import VERDICT_FLIP_FLOP, with_held_plaintext
from sharesmith._masked_rtl.emit.core.printer import Printer, vector, wire_name, wrapped
from sharesmith._masked_rtl.emit.core.seed import SeedPlan
from sharesmith._masked_rtl.emit.core.units import Unit, plain_box
from sharesmith._share_gen.cipher.language.bits import Bit, Bits, Node, constant, lookup
from sharesmith._share_gen.cipher.language.expressions import nodes, operands_of, operation, rewrite
from sharesmith._share_gen.cipher.language.operation import byte_mask, input_bits
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.program import Layer, Refresh, SeedGuards, Send

_Kind = TypeVar("_Kind")
_MIN_GATED_BITS = 4
_CLOCK_GATE = """\
// Replace this by your library's clock-gating cell.
(* keep_hierarchy = "yes" *)
module {top}_clock_gate (input wire clk, input wire enable, output wire gated);
  reg open;
  /* verilator lint_off LATCH */
  always @* if (!clk) open = enable;
  /* verilator lint_on LATCH */
  assign gated = clk & open;
endmodule
"""


class Core:
    """`body` has the lines of the top module, and `modules` the text of all the others."""

    def __init__(self, masked: MaskedProgram, top: str, architecture: Architecture) -> None:
        self.interface = architecture.interface(
            masked.program, masked.shares, plain_key=masked.plain_key, hold=architecture.hold
        )
        self._verdict: Node | None = None
        if architecture.hold:
            masked, self._verdict = with_held_plaintext(masked, architecture.hold)
        self.masked, self.top, self.architecture = masked, top, architecture
        self.modules: dict[str, str] = {}
        self.points = points = build_flow(masked, architecture)
        self._cascade = Cascade(points)
        self._controller = Controller(
            points, self._cascade, self.interface.out_of_reset, self.interface.starts_in_reset
        )
        self.states = self._controller.states()
        self._stages: dict[Layer, dict[int, Activity]] = defaultdict(dict)
        for place in self._controller.places:
            if place.stage:
                runs = self._stages[place.stage[0]]
                runs[place.stage[1]] = runs.get(place.stage[1], frozenset()) | {place}
        self.seed = SeedPlan(masked, self._cascade.slots, list(self._stages), architecture.direct)
        self._units = {
            layer: Unit(top, f"{layer.name}_layer{number}", layer, self.modules)
            for number, layer in enumerate(self._stages)
        }
        self._zeros = {
            slot: signal(f"zero{number}", len(step.target))
            for number, (slot, step) in enumerate(self._steps(Refresh))
        }
        plain = {box.name: box for _, box in self._steps(Layer) if len(box.writes) > 1}
        self._boxes = {name: f"{top}_{name}_plain" for name in plain}
        self.modules |= {module: plain_box(module, plain[n]) for n, module in self._boxes.items()}
        erased = masked.secrecy.registers | masked.keyed_registers if self.interface.erases else ()
        self._erasure = plan_erasure(self._cascade.slots, erased)
        self._share_wires = self._name_share_wires()
        self._paths = [self._datapath(first) for first in (True, False)[: masked.shares]]
        self._registers = list(dict.fromkeys(wire.node for wire in self._paths[0].writers))
        self._clocks = self._gated_clocks()
        self.body = self._top_lines()

    def _steps(self, kind: type[_Kind]) -> list[tuple[Slot, _Kind]]:
        return [
            (slot, s) for slot in self._cascade.slots for s in slot.steps if isinstance(s, kind)
        ]

    def _active(self, chosen: Callable[[Step], bool]) -> str:
        slots = (slot for slot in self._cascade.slots if any(map(chosen, slot.steps)))
        return self._controller.enable(*(slot.enable for slot in slots))

    def _name_share_wires(self) -> dict[str, list[str]]:
        """For each source that a share module has of its own, the top's wire for each share."""
        shares = range(self.masked.shares)
        wires = {name: list(self.interface.inputs[name]) for name in self.interface.shared}
        stems = [f"{name}_q" for name in self.masked.secrecy.registers]
        stems += [f"{unit.name}_y" for unit in self._units.values()]
        stems += [zero.wires[0].node.name for zero in self._zeros.values()]
        return wires | {stem: [f"{stem}_s{share}" for share in shares] for stem in stems}

    def _datapath(self, first_share: bool) -> Datapath:
        outputs = {
            layer: signal(f"{unit.name}_y", layer.lanes * len(layer.writes))
            for layer, unit in self._units.items()
        }
        return Datapath(
            self.masked,
            self._cascade.slots,
            first_share=first_share,
            enable_wire=self._controller.enable_wire,
            inputs=self._port_wiring(),
            layer_outputs=outputs,
            zero_sharings=self._zeros,
            never_held=self._cascade.never_held,
            boxes=list(self._boxes),
            erasure=self._erasure,
        )

    def _port_wiring(self) -> dict[Bit, Bit]:
        """Map the program's inputs to the ports. Unless the caller pads, zero spare bytes."""
        cipher, wiring = self.masked.program.cipher, dict[Bit, Bit]()
        for name, (port, *_) in self.interface.inputs.items():
            bits = input_bits(cipher, name)
            wired = bits if name in self.interface.shared else signal(port, len(bits))
            wiring.update(zip(bits.wires, wired.wires, strict=True))
        if not self.interface.variant.caller_pads and not cipher.output_bytes:
            length = input_bits(cipher, "length")
            derived = {
                name: input_bits(cipher, name) & byte_mask(cipher) for name in ("message", "ad")
            }
            derived["partial"] = lookup([1] * cipher.block_bytes, length, 1)
            ports = dict(wiring)
            for name, value in derived.items():
                value = rewrite(value, lambda wire: ports.get(wire, wire))
                wiring.update(zip(input_bits(cipher, name).wires, value.wires, strict=True))
        return wiring

    def _is_secret(self, register: Node) -> bool:
        return self.masked.secrecy.is_secret_source(register)

    def _gated_clocks(self) -> dict[Node, str]:
        """Return the enable of each register whose clock can stop. The round state's never does."""
        if not self.architecture.clock_gating:
            return {}
        layers = (s for s in self.masked.program.statements() if isinstance(s, Layer))
        busy = {wire.node for layer in layers for row in layer.writes for wire in row.wires}
        writers = self._paths[0].writers
        return {
            register: self._controller.enable(*(a for w in register.bits.wires for a in writers[w]))
            + f" | {ERASE}" * (register.bits.wires[0] in self._erasure.bits)
            for register in self._registers
            if register not in busy
            and register.width >= _MIN_GATED_BITS
            and self._cascade.never_held.isdisjoint(register.bits.wires)
        }

    def _next(self, path: Datapath, register: Node) -> Bits:
        wires = register.bits.wires
        if register in self._clocks:
            every = set().union(*(self._paths[0].writers[wire] for wire in wires))
            simpler = {w: path.next_if_written[w] for w in wires if path.writers[w] == every}
            return Bits(simpler.get(wire) or path.next.get(wire, wire) for wire in wires)
        return Bits(path.next.get(wire, wire) for wire in wires)

    def _sent(self, path: Datapath, ports: tuple[str, ...]) -> Bits:
        """An output is zero unless it is valid, or else a bare tap on what it sends."""
        width = self.interface.widths[ports[0]]
        value = constant(0, width) if self.interface.zeroes_outputs else None
        for kind, enable, sent in path.sent:
            if self.interface.outputs[kind] == ports:
                wide = sent.widened(width)
                value = (
                    wide
                    if value is None
                    else operation("select", enable.repeated(width), value, wide)
                )
        return constant(0, width) if value is None else value

    def _share_module(self, path: Datapath, name: str) -> tuple[dict[str, list[str]], Printer]:
        """Write the cascade of one share. Return its own ports' wires by share, and its printer."""
        shares = range(self.masked.shares)
        secrets = filter(self._is_secret, self._registers)
        values = {f"{register.name}_d": self._next(path, register) for register in secrets}
        wires = {port: [f"{port}_s{share}" for share in shares] for port in values}
        for channel in self.interface.output_channels:
            ports = self.interface.ports_of(channel)
            values[f"sent_{channel.stem}"] = self._sent(path, ports)
            wires[f"sent_{channel.stem}"] = list(ports)
        own: set[Bit] = set()
        for node in nodes(values.values()):
            is_source = bool(node.name) and wire_name(node) in self._share_wires
            own.update(
                w for w in node.bits.wires if is_source or not own.isdisjoint(operands_of(w))
            )
        printer = Printer(values.values(), list(self._boxes.values()), own.__contains__)
        inputs = {wire_name(node): node.width for node in printer.sources}
        wires |= {port: self._share_wires[port] for port in inputs}
        inputs |= {port: len(bits) for port, bits in printer.ports.items()}
        ports_ = [f"  input  wire {vector(width)}{port}" for port, width in inputs.items()]
        ports_ += [f"  output wire {vector(len(value))}{port}" for port, value in values.items()]
        self.modules[name] = "\n".join(
            [
                "// All that is linear, for one share alone. Share 0 takes the constants.",
                '(* keep_hierarchy = "yes" *)',
                f"module {name} (",
                ",\n".join(ports_),
                ");",
                *printer.lines,
                *(wrapped(f"assign {port} = {printer.text(v)};") for port, v in values.items()),
                "endmodule\n",
            ]
        )
        return wires, printer

    def _top_lines(self) -> list[str]:
        names = [f"{self.top}_linear_first", f"{self.top}_linear_later"][: len(self._paths)]
        built = [self._share_module(*pair) for pair in zip(self._paths, names, strict=True)]
        path, taps = self._paths[0], self._cascade.taps
        wiring = self._port_wiring()
        conditions = {
            branch: path.conditions[taps[branch]]
            if branch in taps
            else rewrite(branch.condition, lambda wire: wiring.get(wire, wire))
            for branch in self._controller.branches
        }
        public = {r: self._next(path, r) for r in self._registers if not self._is_secret(r)}
        exported = [bits for _, printer in built for bits in printer.ports.values()]
        printer = Printer(
            [*conditions.values(), *public.values(), *exported], list(self._boxes.values())
        )

        logic = ["\n  // Public values", *printer.lines, *self._seed_lines(), *self._unit_lines()]
        for share in range(self.masked.shares):
            wires, own = built[min(share, 1)]
            connections = [f".{port}({by_share[share]})" for port, by_share in wires.items()]
            connections += [f".{port}({printer.text(bits)})" for port, bits in own.ports.items()]
            logic += [
                f"\n  {names[min(share, 1)]} linear{share} (",
                wrapped(", ".join(connections) + ");", "    "),
            ]
        logic += ["", *self._register_lines({r: printer.text(v) for r, v in public.items()})]
        logic += ["", *self._verdict_lines(), *self._control_output_lines()]
        logic += ["", *self._controller.logic({b: printer.text(c) for b, c in conditions.items()})]
        return [*self._controller.declarations(), "", *self._declarations(), *logic]

    def _verdict_lines(self) -> Iterable[str]:
        if self._verdict:
            shares = " ^ ".join(self._share_wires[wire_name(self._verdict)])
            yield "  // Only here are shares joined. They are zero in all cycles but one."
            joined = f"{self.interface.out_of_reset} & ({shares})"
            yield wrapped(f"always @(posedge clk) {VERDICT_FLIP_FLOP} <= {joined};") + "\n"

    def _declarations(self) -> Iterable[str]:
        if self.interface.erases:
            yield f"  wire {ERASE} = {self.interface.in_reset} | {self.interface.operation.ready};"
        if self._verdict:
            yield f"  (* keep *) reg {VERDICT_FLIP_FLOP};"
        for register in self._registers:
            size, name = vector(register.width), wire_name(register)
            yield wrapped(f"reg {size}{', '.join(self._share_wires.get(name, [name]))};")
            if self._is_secret(register):
                wires = (f"{register.name}_d_s{share}" for share in range(self.masked.shares))
                yield wrapped(f"wire {size}{', '.join(wires)};")
        for name, width in {
            u.guard_register: len(u.guards) for u in self._units if u.guards
        }.items():
            yield f"  reg {vector(width)}{name};"

    def _register_lines(self, public: dict[Node, str]) -> Iterable[str]:
        for register in self._registers:
            clock, name = "clk", wire_name(register)
            if register in self._clocks:
                clock = f"{name}_clk"
                self.modules["clock_gate"] = _CLOCK_GATE.format(top=self.top)
                ports = f".clk(clk), .enable({self._clocks[register]}), .gated({clock})"
                yield f"  wire {clock};\n  {self.top}_clock_gate {name}_gate ({ports});"
            for share, wire in enumerate(self._share_wires.get(name, [name])):
                value = public.get(register, f"{register.name}_d_s{share}")
                yield wrapped(f"always @(posedge {clock}) {wire} <= {value};")

    def _seed_lines(self) -> Iterable[str]:
        for slot, zero in self._zeros.items():
            width = len(zero)
            first, *others = self._share_wires[zero.wires[0].node.name]
            yield "\n  // A fresh sharing of zero"
            for wire, row in zip(others, self.seed.rows(slot, width), strict=True):
                yield f"  wire {vector(width)}{wire} = {row};"
            yield f"  wire {vector(width)}{first} = {' ^ '.join(others)};"

    def _unit_lines(self) -> Iterable[str]:
        guards: dict[str, list[str]] = defaultdict(list)
        for slot, step in self._steps(SeedGuards):
            enable = self._controller.enable(slot.enable)
            guards[step.register].append(
                f"if ({enable}) {step.register} <= {self.seed.rows(slot, step.width)[0]};"
            )
        for layer, unit in self._units.items():
            running = [self._controller.enable(a) for _, a in sorted(self._stages[layer].items())]
            rows = [
                [self._share_text(row, k) for row in layer.reads] for k in range(self.masked.shares)
            ]
            unit.build(rows, running, self.seed.pads(layer), self.architecture.direct)
            yield f"\n  // {unit.name}: {layer.lanes} lanes. Each wire holds one bit of every lane."
            yield from unit.lines
            size = vector(layer.lanes * len(layer.writes))
            for wire, output in zip(self._share_wires[f"{unit.name}_y"], unit.outputs, strict=True):
                yield f"  wire {size}{wire} = {output};"
            if layer.guards:
                update = f"if ({running[0]}) {layer.guard_register} <= {unit.handed_on};"
                guards[layer.guard_register].append(update)
        for register, updates in guards.items():
            erase = [f"if ({ERASE}) {register} <= 0;"] * self.interface.erases
            yield wrapped(f"always @(posedge clk) {' else '.join(erase + updates)}")

    def _share_text(self, row: Bits, share: int) -> str:
        @cache
        def own(node: Node) -> Bits:
            return signal(self._share_wires[wire_name(node)][share], node.width)

        return Printer([]).text(Bits(own(wire.node).wires[wire.place] for wire in row.wires))

    def _control_output_lines(self) -> Iterable[str]:
        def sending(*kinds: str) -> str:
            return self._active(lambda step: isinstance(step, Send) and step.kind in kinds)

        done, release = (self._active(partial(eq, Pulse(name))) for name in ("done", "release"))
        yield from self.interface.control_logic(done, release, sending)
        if self.seed.width:
            users = [slot.enable for slot in self._cascade.slots if self.seed.rows(slot, 1)]
            users += [
                activity
                for layer, stages in self._stages.items()
                for stage, activity in stages.items()
                if layer.fresh_bits and layer.circuit.stages[stage].random_bits
            ]
            yield f"  assign seed_used = {self._controller.enable(*users)};"
