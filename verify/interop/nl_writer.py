"""Writing a circuit as a `.nl` file in the strict form that SILVER reads without fault."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._base.errors import InputError
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.interop.basic_gates import lower_gate


def format_nl(circuit: Circuit) -> str:
    """Return single-spaced lines, with the inputs first and every output labelled."""
    lines: list[str] = []
    numbers: dict[int, int] = {}

    def add(keyword: str, fields: Sequence[object]) -> int:
        lines.append(" ".join([keyword, *map(str, fields)]))
        return len(lines) - 1

    wires = dict(enumerate(circuit.nodes))
    shares = [wire for wire, node in wires.items() if node.kind == "share"]
    for wire in sorted(shares, key=lambda wire: (wires[wire].secret, wires[wire].share)):
        numbers[wire] = add("in", [len(lines), f"{wires[wire].secret}_{wires[wire].share}"])
    for wire, node in wires.items():
        if node.kind == "public":
            raise InputError(
                f"{node.source}: a .nl file has no public inputs, and {node.name} is one. "
                "Give each public port a value with --public PORT=VALUE."
            )
        if node.kind == "random":
            numbers[wire] = add("ref", [len(lines)])

    # The format has no constants. A mask of its own, added to itself, shows nothing as it glitches.
    spare: list[int] = []

    def constant(value: int) -> int:
        if not spare:
            spare.append(add("ref", [len(lines)]))
        return add("xnor" if value else "xor", spare * 2)

    read = {operand for node in circuit.nodes for operand in node.operands}
    read.update(wire for shares in circuit.outputs for wire in shares)
    for wire, node in wires.items():
        if node.kind == "register":
            numbers[wire] = add("reg", [numbers[node.operands[0]]])
        elif node.kind == "gate" and (node.operands or wire in read):
            operands = [numbers[operand] for operand in node.operands]
            numbers[wire] = lower_gate(node.truth, operands, add, constant)
    for bit, outputs in enumerate(circuit.outputs):
        for share, wire in enumerate(outputs):
            add("out", [numbers[wire], f"{bit}_{share}"])
    return "\n".join(lines) + "\n"
