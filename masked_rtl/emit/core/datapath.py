"""The next value of every register of one share, and its outputs, as a graph of gates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from sharesmith._masked_rtl.emit.control.graph import Collect, Step
from sharesmith._masked_rtl.emit.core.cascade import Activity, Slot, added_by
from sharesmith._masked_rtl.emit.core.erasure import ERASE, Erasure
from sharesmith._share_gen.cipher.language.bits import ZERO, Bit, Bits, concat, constant
from sharesmith._share_gen.cipher.language.expressions import operation, rewrite, source
from sharesmith._share_gen.cipher.language.operation import byte_mask
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.program import Assign, Layer, Refresh, Send


class _Choice(NamedTuple):
    """A bit whose last gate is a multiplexer. `old_if_written` may ignore the hold path.

    If it is `alone`, `old` is zero whenever `new` is chosen, and an OR does for the multiplexer.
    """

    enable: Activity
    old: Bit
    old_if_written: Bit | None
    new: Bit
    alone: bool


class Datapath:
    """Public logic comes out the same for every share, node for node.

    `next` maps each written register bit to its next value. `next_if_written` has a simpler one
    that serves where the clock stops unless one of the bit's `writers` is active.
    """

    def __init__(
        self,
        masked: MaskedProgram,
        slots: Iterable[Slot],
        *,
        first_share: bool,
        enable_wire: Callable[[Activity], Bits],
        inputs: Mapping[Bit, Bit],
        layer_outputs: Mapping[Layer, Bits],
        zero_sharings: Mapping[Slot, Bits],
        never_held: set[Bit],
        boxes: Sequence[str],
        erasure: Erasure,
    ) -> None:
        self._masked, self._first_share, self._enable_wire = masked, first_share, enable_wire
        self._inputs, self._layer_outputs = inputs, layer_outputs
        self.next: dict[Bit, Bit] = dict.fromkeys(never_held, ZERO)
        self.next_if_written: dict[Bit, Bit] = {}
        self.writers: dict[Bit, set[Activity]] = defaultdict(set)
        self.conditions: dict[Slot, Bits] = {}
        self.sent: list[tuple[str, Bits, Bits]] = []
        self._never_held, self._boxes, self._erasure = never_held, boxes, erasure
        self._writing_slots: dict[Bit, set[Slot]] = defaultdict(set)
        self._choices: dict[Bit, _Choice] = {}
        for slot in slots:
            self._slot, self._dirty = slot, set(slot.dirty)
            if slot.condition is not None:
                self.conditions[slot] = self._read(slot.condition)
            for step in slot.steps:
                if isinstance(step, Refresh):
                    self._add(step.target, zero_sharings[slot])
                else:
                    self._apply(step)
        self._erase()

    def _erase(self) -> None:
        """Add a gate wherever no multiplexer erases. The simpler next value may lack that one."""
        written = dict.fromkeys(wire.node for wire in self.writers)
        for register in (node for node in written if node.bits.wires[0] in self._erasure.bits):
            wires = register.bits.wires
            whole = Bits(self.next.get(wire, wire) for wire in wires)
            simpler = Bits(self.next_if_written.get(wire, wire) for wire in wires)
            kept = _unless(signal(ERASE)).repeated(len(wires))
            for table, value in ((self.next, whole), (self.next_if_written, simpler)):
                lanes = zip(
                    value.wires, whole.wires, operation("and", kept, value).wires, strict=True
                )
                for wire, (plain, full, gated) in zip(wires, lanes, strict=True):
                    is_erased = wire in self._erasure.shared_gates and plain == full
                    table[wire] = plain if is_erased else gated

    def _apply(self, step: Step) -> None:
        match step:
            case Assign(target, value):
                secret = self._masked.secrecy.of(target)[0]
                if (added := added_by(self._slot.steps)) is None:
                    self._choose(target, self._read(self._own_share(value) if secret else value))
                else:
                    self._add(target, self._read(self._own_share(added) if secret else added))
            case Collect(layer):
                self._choose(concat(*layer.writes), self._layer_outputs[layer])
            case Layer(name, _, reads, writes) if name in self._boxes:
                rows, number = [self._read(row) for row in reads], self._boxes.index(name)
                target = concat(*writes)
                self._choose(target, operation("box", *rows, width=len(target), table=(number,)))
            case Layer(_, circuit, reads, writes):
                outputs = circuit.evaluate([reads], [], ~constant(0, step.lanes))[0]
                self._choose(concat(*writes), self._read(concat(*outputs)))
            case Send(kind, value, cut):
                value = self._own_share(value)
                if cut:
                    value = value & byte_mask(self._masked.program.cipher)
                self.sent.append((kind, self._enable_wire(self._slot.enable), self._read(value)))

    def _own_share(self, value: Bits) -> Bits:
        return value if self._first_share else self._masked.secrecy.later_share(value)

    def _read(self, value: Bits) -> Bits:
        """Return a value as it is at this slot, given that the slot is active."""

        def current(wire: Bit) -> Bit:
            if wire not in self._dirty:
                return self._inputs.get(wire, wire)
            choice = self._choices.get(wire)
            if choice and self._slot.enable <= choice.enable:
                return choice.new
            # The gates with the hold path are built anyway now, so a second set would be waste.
            self.next_if_written[wire] = self.next.get(wire, wire)
            if choice:
                self._choices[wire] = choice._replace(old_if_written=choice.old)
            return self.next.get(wire, wire)

        return rewrite(value, current)

    def _choose(self, target: Bits, value: Bits) -> None:
        enable = self._slot.enable
        choices = []
        for wire, new in zip(target.wires, value.wires, strict=True):
            choice = self._choices.get(wire)
            if not choice or choice.enable != enable:
                old = self.next.get(wire, wire)
                rivals = self._writing_slots[wire] & self._slot.together
                alone = wire in self._never_held and not rivals
                choice = _Choice(enable, old, self.next_if_written.get(wire), new, alone)
            choices.append(choice._replace(new=new))
        chooser = self._enable_wire(enable).repeated(len(target))
        olds = Bits(choice.old for choice in choices)
        loose = Bits(choice.old_if_written or choice.new for choice in choices)
        chosen, if_written = (operation("select", chooser, old, value) for old in (olds, loose))
        joined = operation("or", olds, operation("and", chooser, value))
        kept = _unless(operation("or", chooser[0], signal(ERASE))).repeated(len(target))
        erasing = operation("or", operation("and", kept, olds), operation("and", chooser, value))
        gates = self._erasure.shared_gates
        lanes = zip(target.wires, choices, erasing.wires, joined.wires, chosen.wires, strict=True)
        result = (e if gates.get(w) == enable else j if c.alone else m for w, c, e, j, m in lanes)
        self._write(target, Bits(result), if_written)
        self._choices.update(zip(target.wires, choices, strict=True))

    def _add(self, target: Bits, added: Bits) -> None:
        """Behind a multiplexer with the same enable, an addend needs no gate of its own."""
        enable = self._slot.enable
        lanes = list(zip(target.wires, added.wires, strict=True))
        inside = {
            w for w in target.wires if w in self._choices and self._choices[w].enable == enable
        }
        if inside:
            wires, terms = map(Bits, zip(*(p for p in lanes if p[0] in inside), strict=True))
            news = Bits(self._choices[wire].new for wire in wires.wires)
            self._choose(wires, operation("xor", news, terms))
        if len(inside) < len(lanes):
            wires, terms = map(Bits, zip(*(p for p in lanes if p[0] not in inside), strict=True))
            gated = operation("and", self._enable_wire(enable).repeated(len(terms)), terms)
            total = operation("xor", Bits(self.next.get(w, w) for w in wires.wires), gated)
            self._write(wires, total, total)

    def _write(self, target: Bits, value: Bits, if_written: Bits) -> None:
        self.next.update(zip(target.wires, value.wires, strict=True))
        self.next_if_written.update(zip(target.wires, if_written.wires, strict=True))
        self._dirty.update(target.wires)
        for wire in target.wires:
            self.writers[wire].add(self._slot.enable)
            self._writing_slots[wire].add(self._slot)
            self._choices.pop(wire, None)


def _unless(bit: Bits) -> Bits:
    return operation("xor", bit, constant(1, 1))


def signal(name: str, width: int = 1) -> Bits:
    """Return a wire of the Verilog, as a source of the graph."""
    return source("input", name, width)
