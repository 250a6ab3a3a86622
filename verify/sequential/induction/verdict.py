"""The one bit that a circuit may unmask: the verdict on a tag, which then steers its controller."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, Netlist, Port
from sharesmith._masked_rtl.netlist.graph import reached, readers_of
from sharesmith._masked_rtl.simulate.bit_parallel import NetlistSimulator, slice_runs

VERDICT_PORT = "the verdict"
"""No Verilog port has a space in its name."""
_MAX_SIGNALS = 16


def cut_at_verdict(
    netlist: Netlist, verdict: int, sources: Collection[int]
) -> tuple[Netlist, tuple[int, ...]]:
    """Replace the XOR of shares that the flip-flop `verdict` takes by the input `VERDICT_PORT`.

    Return the new netlist and those shares. `sources` are the input shares and the masks. The gates
    that joined the shares are left out, unless something else reads them. They see those
    flip-flops and no other data, and `ObligationChecker` checks what that shows.

    If the flip-flop takes anything else, the netlist stays whole, and there are no shares.
    """
    flop = next(flop for flop in netlist.flip_flops if flop.q == verdict)
    others = tuple(other for other in netlist.flip_flops if other is not flop)
    data = reached(sources, readers_of(replace(netlist, flip_flops=others)))
    operands = {cell.output: cell.inputs for cell in netlist.cells if cell.output in data}
    cone = reached([flop.d], operands)
    gates = [cell for cell in netlist.cells if cell.output in cone and cell.output in data]
    leaves = cone - operands.keys() - {ZERO, ONE}
    shares = sorted(net for net in leaves if net in data)
    if not shares or not {other.q for other in netlist.flip_flops}.issuperset(shares):
        return netlist, ()
    if not _reads_only_the_sum(netlist, gates, flop.d, shares, leaves):
        return netlist, ()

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
    return cut, tuple(shares)


def _reads_only_the_sum(
    netlist: Netlist, gates: list[Cell], root: int, shares: Sequence[int], leaves: set[int]
) -> bool:
    """Compare truth tables. Public wires may be related, so their gates count too, if they fit."""
    inside = {gate.output for gate in gates}
    for cell in reversed(netlist.cells):
        wider = leaves - {cell.output} | set(cell.inputs) - {ZERO, ONE}
        if cell.output in leaves and len(wider) <= _MAX_SIGNALS:
            inside.add(cell.output)
            leaves = wider
    if len(leaves) > _MAX_SIGNALS:
        return False
    inputs = Port("in", "input", (*shares, *leaves.difference(shares)))
    ports = {"in": inputs, "out": Port("out", "output", (root,))}
    cells = tuple(cell for cell in netlist.cells if cell.output in inside)
    simulator = NetlistSimulator(replace(netlist, ports=ports, cells=cells, flip_flops=()))
    rows = (np.arange(1 << len(leaves))[:, None] >> np.arange(len(leaves)) & 1).astype(np.uint8)
    joined = rows.copy()
    joined[:, : len(shares)] = 0
    joined[:, 0] = np.bitwise_xor.reduce(rows[:, : len(shares)], axis=1)
    drives = {"in": {0: slice_runs(rows), 1: slice_runs(joined)}}
    tables = simulator.run(len(rows), 2, drives, probes={"out": (0, 1)}).outputs["out"]
    return bool((tables[0] == tables[1]).all())
