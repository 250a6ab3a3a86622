"""A netlist of two steps a cycle, as one of whole cycles: for its values, and never for probes."""

from __future__ import annotations

from dataclasses import replace

from sharesmith._masked_rtl.netlist.gates import HOLD, ONE, ZERO, Cell, Netlist
from sharesmith._masked_rtl.netlist.libraries.formula import Formula, reduced


def whole_cycles(netlist: Netlist) -> Netlist:
    """Each net keeps its number, and has the value that it has in the second half of a cycle.

    The first half is a copy with new numbers. No flip-flop feeds itself just to wait for its edge.
    """
    if netlist.steps == 1:
        return netlist
    (half,) = (flop.q for flop in netlist.flip_flops if flop.kind == HOLD)
    flops = [flop for flop in netlist.flip_flops if flop.q != half]
    driven = [*(flop.q for flop in flops), *(cell.output for cell in netlist.cells)]
    first = {net: netlist.nets + k for k, net in enumerate(driven)} | {half: ZERO}

    def copy(nets: dict[int, int], level: int) -> list[Cell]:
        cells, known = [], {ZERO: 0, ONE: 1, half: level}
        for cell in netlist.cells:
            inputs, truth = cell.inputs, cell.truth
            if cell.kind == HOLD:
                pins = {str(k): net for k, net in enumerate(inputs)}
                fixed = {pin: known[net] for pin, net in pins.items() if net in known}
                left = reduced(Formula(tuple(pins), truth).with_constants(fixed))
                inputs, truth = tuple(pins[pin] for pin in left.variables), left.truth
                if not inputs:
                    known[cell.output] = truth
            inputs = tuple(nets.get(net, net) for net in inputs)
            cells.append(Cell(cell.kind, inputs, nets.get(cell.output, cell.output), truth))
        return cells

    middle = [Cell(HOLD, (first.get(flop.d, flop.d),), flop.q, 0b10) for flop in flops]
    return replace(
        netlist,
        nets=netlist.nets + len(driven),
        cells=(*copy(first, 0), *middle, Cell(HOLD, (), half, 1), *copy({}, 1)),
        flip_flops=tuple(replace(flop, q=first[flop.q]) for flop in flops),
        names={first[f.q]: netlist.names[f.q] for f in flops if f.q in netlist.names}
        | dict(netlist.names),
        steps=1,
    )
