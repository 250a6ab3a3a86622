"""The one bit that a core may unmask: the verdict on a tag, which then steers its controller."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, Netlist, Port
from sharesmith._verify.sequential.symbols import union

VERDICT_PORT = "the verdict"
"""No Verilog port has a space in its name."""
_MAX_SIGNALS = 16


class NotAVerdictError(Exception):
    """The flip-flop takes something else than the XOR of some others."""


@dataclass(frozen=True)
class Cut:
    """In `netlist`, the public input `VERDICT_PORT` stands for the XOR of the `shares`."""

    netlist: Netlist
    shares: tuple[int, ...]


def cut_at_verdict(netlist: Netlist, verdict: int, data: Collection[int]) -> Cut:
    """Cut before the flip-flop `verdict`. `data` is what secrets and masks reach without it.

    The gates that joined the shares are left out, unless something else reads them. They see those
    flip-flops and no other data, and `core_duties` checks what that shows.
    """
    flop = next(flop for flop in netlist.flip_flops if flop.q == verdict)
    gates, leaves = _cone(netlist.cells, flop.d, data)
    shares = sorted(net for net in leaves if net in data)
    if not shares or not {other.q for other in netlist.flip_flops}.issuperset(shares):
        raise NotAVerdictError
    if not _reads_only_the_sum(netlist.cells, gates, flop.d, shares, leaves):
        raise NotAVerdictError

    copies = dict.fromkeys(shares, ZERO) | {shares[0]: netlist.nets}
    copies |= {gate.output: netlist.nets + k for k, gate in enumerate(gates, 1)}
    copied = [
        replace(g, inputs=tuple(copies.get(n, n) for n in g.inputs), output=copies[g.output])
        for g in gates
    ]
    flops = [replace(f, d=copies[f.d]) if f is flop else f for f in netlist.flip_flops]
    port = Port(VERDICT_PORT, "input", (netlist.nets,))
    read = {f.d for f in flops} | {net for port in netlist.ports.values() for net in port.nets}
    kept = []
    for cell in reversed(netlist.cells):
        if cell.output in read or cell.output not in copies:
            read.update(cell.inputs)
            kept.append(cell)
    cut = replace(
        netlist,
        nets=netlist.nets + 1 + len(gates),
        ports={**netlist.ports, port.name: port},
        cells=(*reversed(kept), *copied),
        flip_flops=tuple(flops),
    )
    return Cut(cut, tuple(shares))


def _cone(cells: Sequence[Cell], root: int, within: Collection[int]) -> tuple[list[Cell], set[int]]:
    """The gates behind a net that are `within` some nets, in order, and the nets that they read."""
    gates, leaves = [], {root}
    for cell in reversed(cells):
        if cell.output in leaves and cell.output in within:
            leaves.remove(cell.output)
            leaves.update(cell.inputs)
            gates.append(cell)
    return gates[::-1], leaves - {ZERO, ONE}


def _reads_only_the_sum(
    cells: Sequence[Cell], gates: list[Cell], root: int, shares: Sequence[int], leaves: set[int]
) -> bool:
    """Compare truth tables. Public wires may be related, so their gates count too, if they fit."""
    for cell in reversed(cells):
        wider = leaves - {cell.output} | set(cell.inputs) - {ZERO, ONE}
        if cell.output in leaves and len(wider) <= _MAX_SIGNALS:
            gates, leaves = [cell, *gates], wider
    if len(leaves) > _MAX_SIGNALS:
        return False
    ones = (1 << (1 << len(leaves))) - 1
    tables = {net: ones // ((1 << (1 << k)) + 1) for k, net in enumerate(leaves)}
    total = 0
    for share in shares:
        total ^= tables[share]
    joined = tables | dict.fromkeys(shares, 0) | {shares[0]: total}
    order = {cell.output: place for place, cell in enumerate(cells)}
    gates = sorted(gates, key=lambda gate: order[gate.output])
    return _tables(gates, tables, ones)[root] == _tables(gates, joined, ones)[root]


def _tables(gates: Sequence[Cell], leaves: Mapping[int, int], ones: int) -> dict[int, int]:
    tables = {ZERO: 0, ONE: ones, **leaves}
    for gate in gates:
        rows = [ones]
        for net in gate.inputs:
            rows = [row & ~tables[net] for row in rows] + [row & tables[net] for row in rows]
        tables[gate.output] = union(row for k, row in enumerate(rows) if gate.truth >> k & 1)
    return tables
