"""Chooses for each register bit the gate that erases it, at a reset and at an operation's end."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sharesmith._masked_rtl.emit.control.graph import Pulse
from sharesmith._masked_rtl.emit.core.cascade import Activity, Slot, added_by
from sharesmith._share_gen.cipher.language.bits import ZERO, Bit
from sharesmith._share_gen.cipher.program import Assign

ERASE = "erase"
"""The wire that is high in those cycles."""


@dataclass(frozen=True)
class Erasure:
    """`bits` are erased. Those in `shared_gates` by the multiplexer with that enable, which then
    passes neither input. The others take a gate of their own, after all else."""

    bits: frozenset[Bit]
    shared_gates: dict[Bit, Activity]


def plan_erasure(slots: Sequence[Slot], registers: Collection[str]) -> Erasure:
    """While no step is active, a bit's old value passes all its multiplexers, so any one serves.

    One that already writes zeros erases for free.
    """
    written = {wire.node for slot in slots for wire in slot.writes if wire.node.op == "register"}
    bits = frozenset(w for node in written if node.name in registers for w in node.bits.wires)
    # With a plain key, a branch may read such a bit, and the end of the operation follow from it.
    if any(slot.condition is not None and not bits.isdisjoint(slot.reads) for slot in slots):
        return Erasure(bits, {})
    gates: dict[Bit, Activity] = {}
    for slot in slots:
        if not slot.only_adds:
            gates = dict.fromkeys(slot.writes & bits, slot.enable) | gates
    for slot in slots:
        for step in slot.steps if added_by(slot.steps) is None else ():
            if isinstance(step, Assign):
                pairs = zip(step.target.wires, step.value.wires, strict=True)
                gates |= {own: slot.enable for own, new in pairs if new == ZERO and own in bits}
    end = next(slot for slot in slots if Pulse("done") in slot.steps)
    busy = {wire for slot in end.together for wire in slot.writes}
    return Erasure(bits, {wire: enable for wire, enable in gates.items() if wire not in busy})
