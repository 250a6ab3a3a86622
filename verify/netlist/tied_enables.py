"""A register whose enable is tied on is a plain register, and is checked as one."""

from __future__ import annotations

from dataclasses import replace

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Cell, Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached, readers_of
from sharesmith._verify.netlist.roles import Roles, fixed_bits
from sharesmith._verify.sequential.symbols import Literal, Symbols
from sharesmith._verify.sequential.timing import data_nets, register_depth


def without_tied_enables(netlist: Netlist, roles: Roles) -> Netlist:
    """Cut each path by which a register would keep its value, if constants always shut it.

    No gate goes, and no other path: one that carries other data still passes glitches.
    """
    if register_depth(netlist) is not None:
        return netlist
    symbols = Symbols(netlist.nets)
    values = _lasting_values(netlist, roles, symbols)
    data = data_nets(netlist, roles)
    feeds = {flip_flop.q: flip_flop.d for flip_flop in netlist.flip_flops}
    operands, readers = operands_of(netlist, False), readers_of(netlist, False)

    def only_holds(net: int, cell: Cell) -> bool:
        sources = reached([net], operands) - operands.keys()
        after = reached([cell.output], readers)
        return any(feeds.get(q) in after and sources & data <= {q} for q in sources)

    def cut(cell: Cell) -> Cell:
        if all(values[net] > ONE for net in cell.inputs):
            return cell
        literals = [values[net] if values[net] <= ONE else 2 * net for net in cell.inputs]
        read = symbols.support(symbols.gate(cell.truth, literals))
        shut = (net for net in cell.inputs if values[net] > ONE and not read >> net & 1)
        held = {net for net in shut if only_holds(net, cell)}
        return replace(cell, inputs=tuple(ZERO if net in held else net for net in cell.inputs))

    return replace(netlist, cells=tuple(map(cut, netlist.cells)))


def _lasting_values(netlist: Netlist, roles: Roles, symbols: Symbols) -> list[Literal]:
    """Propagate the fixed inputs, and the registers that never leave their initial value."""
    inputs = fixed_bits(netlist, roles.public)
    stuck = [flip_flop for flip_flop in netlist.flip_flops if flip_flop.initial is not None]
    while True:
        values = symbols.propagate(netlist.cells, inputs | {f.q: f.initial or 0 for f in stuck})
        still = [flip_flop for flip_flop in stuck if values[flip_flop.d] == flip_flop.initial]
        if len(still) == len(stuck):
            return values
        stuck = still
