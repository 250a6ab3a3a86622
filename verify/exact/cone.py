"""The cone of a wire: the gates behind it, and the stable signals that its glitches show."""

from __future__ import annotations

from collections.abc import Collection

from sharesmith._verify.exact.circuit import Circuit, Node
from sharesmith._verify.sequential.unroll import UNNAMED


def feeders(node: Node) -> tuple[int, ...]:
    """Return the wires whose glitches pass into a node."""
    return node.operands if node.kind == "gate" else ()


def cone(circuit: Circuit, roots: Collection[int]) -> dict[int, int | None]:
    """Map each wire behind the roots, up to inputs and registers, to its next step towards them."""
    towards: dict[int, int | None] = dict.fromkeys(roots)
    queue = list(towards)
    for wire in queue:
        for operand in feeders(circuit.nodes[wire]):
            if operand not in towards:
                towards[operand] = wire
                queue.append(operand)
    return towards


def probed_wires(circuit: Circuit, probe: int, model: str) -> list[int]:
    """Return the probe's node, and with transitions the same wire one cycle earlier."""
    before = circuit.nodes[probe].before
    return [probe, before] if model == "transition" and before is not None else [probe]


def seen_by(circuit: Circuit, probe: int, model: str) -> list[int]:
    """Return the signals that one probe observes."""
    if model == "standard":
        return [probe]
    behind = cone(circuit, probed_wires(circuit, probe, model))
    return sorted(wire for wire in behind if circuit.nodes[wire].kind != "gate")


def first_leaking_wire(circuit: Circuit, probe: int, leaking: Collection[int], model: str) -> int:
    """Move a probe back to the named wire where the leaking signals that it sees first meet."""
    needed = set(leaking).intersection(seen_by(circuit, probe, model))
    best = wire = probe
    while needed:
        closer = (
            operand
            for operand in feeders(circuit.nodes[wire])
            if needed.issubset(seen_by(circuit, operand, model))
        )
        if (wire := next(closer, -1)) < 0:
            break
        if circuit.probes(wire) and not circuit.nodes[wire].name.startswith(UNNAMED):
            best = wire
    return best
