"""The part of a netlist that shares or masks reach, with its public control cut off."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, product, repeat

from sharesmith._masked_rtl.netlist.gates import ONE, Cell, Netlist, Port
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.budget import Budget
from sharesmith._verify.netlist.roles import Roles, fixed_bits
from sharesmith._verify.sequential.symbols import Literal, Symbols, mask_of
from sharesmith._verify.sequential.timing import data_nets

MAX_SELECTS = 10
_MAX_WORK = 1_000_000
_MAX_PROPAGATED_WIRES = 5_000_000
"""Nets times cycles: a few seconds."""


@dataclass(frozen=True)
class SelectSetting:
    """A value for each select, by port name, and what each register then stores, by its net."""

    selects: dict[str, int]
    stored: dict[int, Literal]


class Datapath:
    """Each control signal is a public port of `netlist`, which the attacker sets in every cycle.

    That allows all that the real control does, at any time, so a proof carries over.
    """

    def __init__(self, whole: Netlist, roles: Roles) -> None:
        data = data_nets(whole, roles)
        cells = [cell for cell in whole.cells if cell.output in data]
        values = Symbols(whole.nets).propagate(whole.cells, fixed_bits(whole, roles.public))
        self._controls: dict[int, int] = {}
        drivers = []
        for net in sorted({n for cell in cells for n in cell.inputs if n > ONE} - data):
            symbol, inverted = divmod(values[net], 2)
            if symbol:
                port = self._controls.setdefault(symbol, whole.nets + len(self._controls))
                drivers.append(Cell("control", (port,), net, 0b01 if inverted else 0b10))
            else:
                drivers.append(Cell("constant", (), net, inverted))
        free = [Port(_port_name(net), "input", (net,)) for net in self._controls.values()]
        self.netlist = replace(
            whole,
            nets=whole.nets + len(free),
            ports={port.name: port for port in free},
            cells=(*drivers, *cells),
            flip_flops=tuple(flip_flop for flip_flop in whole.flip_flops if flip_flop.q in data),
        )
        self.roles = replace(roles, outputs=(), public={port.name: (None,) for port in free})
        self.symbols = Symbols(self.netlist.nets)
        self._data = data

    @cached_property
    def settings(self) -> list[SelectSetting]:
        """Every setting of the selects, or none if there are too many to go through."""
        selects, netlist = self._selects, self.netlist
        if len(selects) > MAX_SELECTS or netlist.nets << len(selects) > _MAX_WORK:
            return []
        settings = []
        for bits in product((0, 1), repeat=len(selects)):
            fixed = dict(zip(selects, bits, strict=True))
            values = self.symbols.propagate(netlist.cells, fixed)
            stored = {flip_flop.q: values[flip_flop.d] for flip_flop in netlist.flip_flops}
            settings.append(
                SelectSetting({_port_name(net): bit for net, bit in fixed.items()}, stored)
            )
        return settings

    @property
    def addends(self) -> frozenset[int]:
        """The controls that are no selects."""
        return frozenset(self._controls.values()).difference(self._selects)

    @cached_property
    def _selects(self) -> list[int]:
        """Find the controls that can shut data out of a gate, unlike a round constant."""
        ports = {c.output: c.inputs[0] for c in self.netlist.cells if c.kind == "control"}
        selects = set()
        for cell in self.netlist.cells:
            data = mask_of(self._data.intersection(cell.inputs))
            for control, bit in product(ports.keys() & set(cell.inputs), (0, 1)):
                operands = [bit if n == control else n if n <= ONE else 2 * n for n in cell.inputs]
                if data & ~self.symbols.support(self.symbols.gate(cell.truth, operands)):
                    selects.add(ports[control])
        return sorted(selects)


def out_of_reset(netlist: Netlist, roles: Roles) -> Roles:
    """Fix at its other value each open public bit of which one value clears all data registers."""
    data, symbols = data_nets(netlist, roles), Symbols(netlist.nets)
    stored = [flip_flop.d for flip_flop in netlist.flip_flops if flip_flop.q in data]
    fixed, released = fixed_bits(netlist, roles.public), {}
    for name, level in product(roles.public, (0, 1)):
        net, *others = netlist.ports[name].nets
        if stored and not others and roles.public[name] == (None,):
            values = symbols.propagate(netlist.cells, fixed | {net: level})
            if all(values[d] <= ONE for d in stored):
                released[name] = (1 - level,)
    return replace(roles, public={**roles.public, **released})


def unreached_nets(netlist: Netlist, roles: Roles, cycles: int) -> list[int]:
    """Return the registers and outputs that shares may reach, but not in the first `cycles`."""
    return list(set_bits(next(islice(_unreached(netlist, roles), cycles, None), 0)))


def cycles_to_reach(netlist: Netlist, roles: Roles, budget: Budget) -> int | None:
    """Return the fewest cycles that leave none unreached, unless they are too many to look for."""
    cycles = 0
    for cycles, _ in enumerate(_unreached(netlist, roles), 1):
        if cycles * netlist.nets >= _MAX_PROPAGATED_WIRES or budget.is_spent:
            return None
    return cycles


def _unreached(netlist: Netlist, roles: Roles) -> Iterator[int]:
    """Yield those nets as a bit mask after 0, 1, ... cycles, as long as there are any."""
    symbols = Symbols(netlist.nets)
    shares = mask_of(roles.shares)
    watched = [f.q for f in netlist.flip_flops] + [net for bit in roles.outputs for net in bit]

    def reached(nets: list[int], values: list[Literal], holding: int) -> int:
        return mask_of(net for net in nets if symbols.support(values[net]) & holding)

    def stored(values: list[Literal], holding: int) -> int:
        return mask_of(f.q for f in netlist.flip_flops if symbols.support(values[f.d]) & holding)

    values, ever = symbols.propagate(netlist.cells, fixed_bits(netlist, roles.public)), shares
    while grown := stored(values, ever) & ~ever:
        ever |= grown
    missing, holding = reached(watched, values, ever), shares
    state = {f.q: f.initial for f in netlist.flip_flops if f.initial is not None}
    landmark = None
    for cycle in count():
        if not missing:
            return
        yield missing
        # Once the control goes round in a circle, nothing more is reached.
        if landmark == (state, holding):
            yield from repeat(missing)
        if cycle >= roles.sequence and cycle.bit_count() == 1:
            landmark = state, holding
        values = symbols.propagate(netlist.cells, state | fixed_bits(netlist, roles.public, cycle))
        missing &= ~reached(watched, values, holding)
        holding = shares | stored(values, holding)
        state = {f.q: values[f.d] for f in netlist.flip_flops if values[f.d] <= 1}


def is_shut_off(netlist: Netlist, roles: Roles) -> bool:
    """Tell whether the public values keep the shares from all outputs, as a held reset does.

    Where no output is a share, the registers stand for the outputs.
    """
    if all(value is None for values in roles.public.values() for value in values):
        return False
    return not _lets_through(netlist, roles) and _lets_through(netlist, replace(roles, public={}))


def _lets_through(netlist: Netlist, roles: Roles) -> bool:
    symbols = Symbols(netlist.nets)
    shares = mask_of(roles.shares)
    watched = [net for bit in roles.outputs for net in bit] or [f.d for f in netlist.flip_flops]
    holding, last = shares, roles.sequence - 1
    for cycle in count():
        if cycle <= last:
            values = symbols.propagate(netlist.cells, fixed_bits(netlist, roles.public, cycle))
        if any(symbols.support(values[net]) & holding for net in watched):
            return True
        stored = mask_of(f.q for f in netlist.flip_flops if symbols.support(values[f.d]) & holding)
        if cycle >= last and not stored & ~holding:
            break
        holding = stored | (holding if cycle >= last else shares)
    return False


def _port_name(net: int) -> str:
    return f"control {net}"
