"""The gates behind some probes of a run, as a circuit that a picture can be drawn of."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._masked_rtl.netlist.gates import ONE, Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached
from sharesmith._masked_rtl.setup.run import RunSetup
from sharesmith._verify.exact.circuit import Circuit, Kind, Node
from sharesmith._verify.sequential.unroll import net_labels

Place = tuple[int, int]
"""A net and a cycle."""


def cones_of(
    netlist: Netlist, run: RunSetup, model: str, probes: Sequence[Place]
) -> tuple[Circuit, list[Place]]:
    """Return the gates behind the probes, up to inputs and flip-flops, and each node's place."""
    operands = operands_of(netlist, through_registers=False)
    wanted = {
        (behind, cycle - back)
        for net, cycle in probes
        for behind in reached([net], operands)
        for back in range(1 + (model == "transition" and cycle > 0))
    }
    rank = {cell.output: position for position, cell in enumerate(netlist.cells)}
    places = sorted(wanted, key=lambda place: (place[1], rank.get(place[0], -1), place[0]))
    wire_at = {place: wire for wire, place in enumerate(places)}
    cycles = {cycle for _, cycle in places}
    inputs = {cycle: bits for cycle, bits in enumerate(run.inputs()) if cycle in cycles}
    labels, masks = net_labels(netlist), run.sharing_masks
    registers = {flip_flop.q for flip_flop in netlist.flip_flops}
    nodes = []
    for net, cycle in places:
        bit, cell = inputs[cycle].get(net), netlist.cells[rank[net]] if net in rank else None
        kind: Kind = "register" if net in registers else "gate"
        if bit is not None:
            is_share = bit.secret is not None or not masks.isdisjoint(bit.masks)
            kind = "share" if is_share else "random" if bit.masks or bit.is_fresh else "public"
        name, source = labels[net]
        nodes.append(
            Node(
                kind,
                tuple(wire_at[operand, cycle] for operand in cell.inputs) if cell else (),
                cell.truth if cell else int(net == ONE),
                share=-1,
                before=wire_at.get((net, cycle - 1)),
                name=f"{name}@{netlist.moment(cycle)}",
                source=source,
            )
        )
    return Circuit(tuple(nodes), (), ()), places
