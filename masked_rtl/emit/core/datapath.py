"""The next value of every register of one share, and its outputs, as named wires.

A statement S has the wires `do_S`, which is high when it runs, `new_...`, which it computes, and
`after_S`, its register's value from there on in the cycle, whether or not S runs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from sharesmith._masked_rtl.emit.control.graph import Collect, Step, step_name
from sharesmith._masked_rtl.emit.core.cascade import Activity, Cascade, Slot, added_by
from sharesmith._masked_rtl.emit.core.erasure import ERASE, Erasure
from sharesmith._masked_rtl.emit.core.printer import Wire, signal, wire_name
from sharesmith._masked_rtl.emit.core.tables import shape_comment, table_shape
from sharesmith._share_gen.cipher.language.bits import ONE, ZERO, Bit, Bits, Node, concat, constant
from sharesmith._share_gen.cipher.language.expressions import operation, rewrite
from sharesmith._share_gen.cipher.language.operation import byte_mask
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.naming import Namespace, bits_name, in_function
from sharesmith._share_gen.cipher.program import Assign, Layer, Origin, Refresh, Send

_Gate = Literal["select", "or", "erase"]
"""A multiplexer; an OR, if the old value is zero whenever the new is chosen; or one that erases."""


@dataclass
class Common:
    """What the datapaths of all shares have in common. They put their public wires here.

    `ports` maps the program's inputs to the core's, and `derived` has those that need gates.
    """

    masked: MaskedProgram
    cascade: Cascade
    names: Namespace
    enable: Callable[[str, Activity, Sequence[str]], str]
    ports: Mapping[Bit, Bit]
    derived: Mapping[Bits, Wire]
    layer_outputs: Mapping[Layer, Bits]
    zero_sharings: Mapping[Slot, Bits]
    boxes: Sequence[str]
    erasure: Erasure
    wires: dict[Node, Wire] = field(default_factory=dict)
    tables: dict[Node, Bits] = field(default_factory=dict)
    _claimed: dict[object, str] = field(default_factory=dict)

    def name(self, key: object, wanted: str, origin: Origin | None = None) -> str:
        """Return the same name to every share that asks with this key."""
        if key not in self._claimed:
            self._claimed[key] = self.names.claim(wanted, origin)
        return self._claimed[key]


class _Choice(NamedTuple):
    """A bit whose last gate is a multiplexer. `old_if_written` may ignore the hold path."""

    enable: Activity
    old: Bit
    old_if_written: Bit | None
    new: Bit
    gate: _Gate


class _Label(NamedTuple):
    """What the wires of a statement are named after, and the lines that go above them."""

    name: str
    comments: tuple[str, ...]
    origin: Origin | None = None


class Datapath:
    """Public logic comes out the same for every share, wire for wire. `wires` has the rest.

    `next` maps each written register bit to its next value. `next_if_written` has a simpler one
    that serves where the clock stops unless one of the bit's writers is active.
    """

    def __init__(self, common: Common, first_share: bool) -> None:
        self._common, self._secrecy, self._first_share = common, common.masked.secrecy, first_share
        self.wires: dict[Node, Wire] = {}
        self.next: dict[Bit, Bit] = dict.fromkeys(common.cascade.never_held, ZERO)
        self.next_if_written: dict[Bit, Bit] = {}
        self.conditions: dict[Slot, Bits] = {}
        self.sent: list[tuple[str, Bits, Bits]] = []
        self._writing_slots: dict[Bit, set[Slot]] = defaultdict(set)
        self._choices: dict[Bit, _Choice] = {}
        self._inputs, self._dirty = dict(common.ports), set[Bit]()
        for bits, wire in common.derived.items():
            self._label = _Label(wire.bits.wires[0].node.name, wire.comments)
            wires = self.wires if self._secrecy.of(bits)[0] else common.wires
            wires[wire.bits.wires[0].node] = wire._replace(value=self._read(wire.value))
            self._inputs.update(zip(bits.wires, wire.bits.wires, strict=True))
        for self._enable, slots in groupby(common.cascade.slots, lambda slot: slot.enable):
            # Steps with one enable share one multiplexer for each register.
            # `_constants` has the comments of those that get no wire, and `_copies` the bits of
            # their wires that only pass an unwritten bit on.
            self._unchosen: dict[Node, set[Bit]] = defaultdict(set)
            self._authors: dict[Node, list[_Label]] = defaultdict(list)
            self._constants: dict[Node, tuple[str, ...]] = defaultdict(tuple)
            self._copies: dict[tuple[Bit, Bit], Bit] = {}
            for slot in slots:
                self._add_slot(slot)
            for register in self._unchosen:
                self._add_multiplexers(register)
        self._erase()

    def at_start(self, value: Bits) -> Bits:
        """Return a public value as it is before any step of the cycle."""
        self._dirty, self._label = set(), _Label("condition", ())
        return self._read(value)

    def _add_slot(self, slot: Slot) -> None:
        self._slot, self._dirty = slot, set(slot.dirty)
        if slot.condition is not None:
            self._label = _Label("condition", ())
            self.conditions[slot] = self._read(slot.condition)
        for number, step in enumerate(slot.steps):
            self._step_number = number
            self._label = self._label_of(None)
            self._apply(step)

    def _label_of(self, register: Node | None) -> _Label:
        """Name the present step, or its part that writes one register."""
        slot, number = self._slot, self._step_number
        step = slot.steps[number]
        name = step_name(step, register)
        name = self._common.name((slot, number, name), name, step.origin)
        return _Label(name, slot.comments(number), step.origin)

    def _apply(self, step: Step) -> None:
        match step:
            case Assign(target, value):
                added = added_by(self._slot.steps)
                value = value if added is None else added
                value = self._read(self._own_share(value) if self._secrecy.of(target)[0] else value)
                (self._choose if added is None else self._add)(target, value)
            case Refresh(target):
                self._add(target, self._common.zero_sharings[self._slot], is_refresh=True)
            case Collect(layer):
                self._choose(concat(*layer.writes), self._common.layer_outputs[layer])
            case Layer(name, _, reads, writes) if name in self._common.boxes:
                rows, number = [self._read(row) for row in reads], self._common.boxes.index(name)
                target = concat(*writes)
                self._choose(target, operation("box", *rows, width=len(target), table=(number,)))
            case Layer(_, circuit, reads, writes):
                outputs = circuit.evaluate([reads], [], ~constant(0, step.lanes))[0]
                self._choose(concat(*writes), self._read(concat(*outputs)))
            case Send(kind, value, cut):
                value = self._own_share(value)
                value = self._read(
                    value & byte_mask(self._common.masked.program.cipher) if cut else value
                )
                bits = signal(self._wire_name("new", self._label), len(value))
                self.wires[bits.wires[0].node] = Wire(bits, value, self._label.comments)
                self.sent.append((kind, self._enable_wire(self._label), bits))

    def _own_share(self, value: Bits) -> Bits:
        return value if self._first_share else self._secrecy.later_share(value)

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

        return rewrite(value, current, self._with_table_named)

    def _with_table_named(self, value: Bits) -> Bits:
        """A look-up of several bits is built once, outside the modules of the shares."""
        varying = [bit for bit in value.wires if bit.node.op == "lookup"]
        if len(varying) < 2:
            return value
        node, tables = varying[0].node, self._common.tables
        shape = table_shape(node, [bit.place for bit in varying])
        # Constants keep their look, unless most of a wide table's columns are fixed.
        whole = Bits(varying) if shape or len(value) > max(8, 2 * len(varying)) else node.bits
        if node not in tables:
            name, comments = f"table_{self._label.name}", self._label.comments
            index = node.operands[0].wires[0].node
            if shape and index.name and node.operands[0] == index.bits:
                name = f"{wire_name(index)}_{shape}"
                comments = (shape_comment(shape, wire_name(index)),)
            tables[node] = bits = signal(self._common.names.claim(name), len(whole))
            self._common.wires[bits.wires[0].node] = Wire(bits, whole, comments)
        named = dict(zip(whole.wires, tables[node].wires, strict=True))
        return Bits(named.get(bit, bit) for bit in value.wires)

    def _choose(self, target: Bits, value: Bits) -> None:
        for span, news in _by_register(zip(target.wires, value.wires, strict=True)):
            self._propose(span, news, Bits(news.get(w) or self._proposed(w) for w in span.wires))

    def _add(self, target: Bits, added: Bits, is_refresh: bool = False) -> None:
        """Behind a multiplexer with the same enable, an addend needs no gate of its own."""
        lanes = list(zip(target.wires, added.wires, strict=True))
        outside = [lane for lane in lanes if not self._is_chosen(lane[0])]
        for span, terms in _by_register(lane for lane in lanes if self._is_chosen(lane[0])):
            before = Bits(map(self._proposed, span.wires))
            total = _gate("xor", before, Bits(terms.get(w, ZERO) for w in span.wires))
            self._propose(span, terms, total, before if is_refresh else None)
        for span, terms in _by_register(outside):
            addend = Bits(terms.get(wire, ZERO) for wire in span.wires)
            label = self._label_of(span.wires[0].node)
            gated = _gate("and", self._enable_wire(label).repeated(len(span)), addend)
            total = _gate("xor", self._current(span), gated)
            if set(addend.wires) != {ZERO}:
                total = self._define("after", label, span, total)
            self._carry(span, total)
            for wire in terms:
                self.next_if_written[wire] = self.next[wire]
                self._mark_written(wire)

    def _propose(
        self, span: Bits, written: Iterable[Bit], value: Bits, refreshed: Bits | None = None
    ) -> None:
        """Make `value` what the multiplexers of this enable will choose for the written bits."""
        register = span.wires[0].node
        label = self._label_of(register)
        is_constant = all(bit.node is ZERO.node for bit in value.wires)
        if is_constant:
            self._constants[register] += label.comments
        elif value != Bits(map(self._proposed, span.wires)):
            value = self._define("new", label, span, value, absorbs=refreshed)
        for wire in written:
            if not self._is_chosen(wire):
                old, loose = self.next.get(wire, wire), self.next_if_written.get(wire)
                self._choices[wire] = _Choice(self._enable, old, loose, old, self._gate_for(wire))
            self._mark_written(wire)
            self._unchosen[register].add(wire)
        for wire, new in zip(span.wires, value.wires, strict=True):
            if self._is_chosen(wire):
                self._choices[wire] = self._choices[wire]._replace(new=new)
            else:
                self._copies[wire, self.next.get(wire, wire)] = new
        if refreshed is None or not self._authors[register]:
            self._authors[register].append(label)

    def _gate_for(self, wire: Bit) -> _Gate:
        if self._common.erasure.shared_gates.get(wire) == self._enable:
            return "erase"
        rivals = self._writing_slots[wire] & self._slot.together
        return "or" if wire in self._common.cascade.never_held and not rivals else "select"

    def _add_multiplexers(self, register: Node) -> None:
        label, *later = self._authors[register]
        bits = sorted(self._unchosen[register], key=lambda wire: wire.place)
        if later:
            name = in_function(f"update_{bits_name(bits)}", label.origin)
            name = self._common.name((label.name, register), name, label.origin)
            label = _Label(name, tuple(c for a in self._authors[register] for c in a.comments))
        enable = self._enable_wire(label)
        if later:
            text = f"{len(later) + 1} statements share this multiplexer"
            label = label._replace(comments=(*self._constants[register], text))
        gates = dict.fromkeys(self._choices[wire].gate for wire in bits)
        for gate in gates:
            choices = {w: self._choices[w] for w in bits if self._choices[w].gate == gate}
            span = _span(choices)
            lanes = [
                choices.get(wire)
                or _Choice(self._enable, old, old, self._copies.get((wire, old), old), gate)
                for wire, old in zip(span.wires, self._current(span).wires, strict=True)
            ]
            own = label
            if len(gates) > 1:
                own = label._replace(
                    name=f"{label.name}_bits{span.wires[0].place}to{span.wires[-1].place}"
                )
            olds, news = Bits(lane.old for lane in lanes), Bits(lane.new for lane in lanes)
            loose = Bits(lane.old_if_written or lane.new for lane in lanes)
            chosen = _multiplexer(gate, enable, olds, news)
            chosen = self._define("after", own, span, chosen, None if later else news)
            simpler = news
            if loose != news:
                simpler = _multiplexer("select", enable, loose, news)
                simpler = self._define("if_clocked", own, span, simpler)
            if gate == "select":
                self._carry(span, chosen)
            for wire, lane, full, short in zip(
                span.wires, lanes, chosen.wires, simpler.wires, strict=True
            ):
                if wire in choices:
                    self.next[wire] = full
                    is_same = gate == "select" and lane.old_if_written == lane.old
                    self.next_if_written[wire] = full if is_same else short

    def _erase(self) -> None:
        """Add a gate wherever no multiplexer erases. The simpler next value may lack that one."""
        erasure, whole = self._common.erasure, dict(self.next)
        for register in self._common.cascade.registers:
            label = _Label(
                wire_name(register).removesuffix("_q"), (f"Erasure of {wire_name(register)}",)
            )
            for prefix, table in (
                ("unless_erased", self.next),
                ("if_clocked", self.next_if_written),
            ):
                bits = [
                    wire
                    for wire in register.bits.wires
                    if wire in erasure.bits
                    and (wire not in erasure.shared_gates or table.get(wire) != whole.get(wire))
                ]
                if bits:
                    span = _span(bits)
                    value = Bits(table.get(wire, wire) for wire in span.wires)
                    kept = _gate("and", (~signal(ERASE)).repeated(len(span)), value)
                    kept = self._define(prefix, label, span, kept)
                    table.update((w, kept.wires[w.place - bits[0].place]) for w in bits)

    def _is_chosen(self, wire: Bit) -> bool:
        return wire in self._choices and self._choices[wire].enable == self._enable

    def _proposed(self, wire: Bit) -> Bit:
        return self._choices[wire].new if self._is_chosen(wire) else self.next.get(wire, wire)

    def _current(self, bits: Bits) -> Bits:
        return Bits(self.next.get(wire, wire) for wire in bits.wires)

    def _carry(self, span: Bits, value: Bits) -> None:
        """Let the unwritten bits between written ones go through the same wire."""
        for wire, bit in zip(span.wires, value.wires, strict=True):
            if self.next_if_written.get(wire) == self.next.get(wire, wire):
                self.next_if_written[wire] = bit
            self.next[wire] = bit

    def _mark_written(self, wire: Bit) -> None:
        self._dirty.add(wire)
        self._writing_slots[wire].add(self._slot)
        if not self._is_chosen(wire):
            self._choices.pop(wire, None)

    def _enable_wire(self, label: _Label) -> Bits:
        return signal(self._common.enable(label.name, self._enable, label.comments))

    def _wire_name(self, prefix: str, label: _Label, span: Bits | None = None) -> str:
        name = label.name
        if prefix == "new" and span is not None and label.origin and label.origin.line:
            # The next statement may name it once for each bit, so it has to be short.
            name = f"{bits_name(span.wires)}_line{label.origin.line}"
        return self._common.name((prefix, label.name, span), f"{prefix}_{name}")

    def _define(
        self, prefix: str, label: _Label, span: Bits, value: Bits, absorbs: Bits | None = None
    ) -> Bits:
        """Name a value of some bits of a register, with the same numbers as they have."""
        register, low = span.wires[0]
        bits = signal(self._wire_name(prefix, label, span), low + len(span))[low:]
        wires = self.wires if self._secrecy.is_secret_source(register) else self._common.wires
        wires.setdefault(bits.wires[0].node, Wire(bits, value, label.comments, absorbs))
        return bits


def _span(bits: Iterable[Bit]) -> Bits:
    """Return the bits of one register from the lowest of these to the highest."""
    wires = sorted(bits, key=lambda wire: wire.place)
    return Bits(Bit(wires[0].node, k) for k in range(wires[0].place, wires[-1].place + 1))


def _by_register(lanes: Iterable[tuple[Bit, Bit]]) -> Iterator[tuple[Bits, dict[Bit, Bit]]]:
    groups: dict[Node, dict[Bit, Bit]] = defaultdict(dict)
    for wire, value in lanes:
        groups[wire.node][wire] = value
    return ((_span(group), group) for group in groups.values())


def _multiplexer(gate: _Gate, enable: Bits, old: Bits, new: Bits) -> Bits:
    chooser = enable.repeated(len(old))
    if gate == "select":
        return Node("select", len(old), operands=(chooser, old, new)).bits
    if gate == "erase":
        old = _gate("and", (~_gate("or", enable, signal(ERASE))).repeated(len(old)), old)
    return _gate("or", old, _gate("and", chooser, new))


def _gate(op: Literal["and", "or", "xor"], first: Bits, second: Bits) -> Bits:
    """Fold a whole operand, but no single bits: that would tear a vector apart."""
    for operand, other in ((second, first), (first, second)):
        if set(operand.wires) == {ZERO}:
            return operand if op == "and" else other
        if op == "and" and set(operand.wires) == {ONE}:
            return other
    return Node(op, len(first), operands=(first, second)).bits
