"""Works out, cycle by cycle, what a caller that never stalls gives a core's netlist."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from sharesmith._masked_rtl.emit.core.hold import ACCEPTED, VERDICT_FLIP_FLOP
from sharesmith._masked_rtl.emit.interfaces.base import SEED, SEED_USED, Interface
from sharesmith._masked_rtl.netlist.gates import ONE, Netlist
from sharesmith._masked_rtl.netlist.graph import operands_of, reached
from sharesmith._masked_rtl.setup.schedule import (
    Change,
    ControlState,
    Output,
    Schedule,
    WrongProtocolError,
)
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Sent, Taken
from sharesmith._share_gen.design import MANIFEST, damaged

_PATIENCE = 1_000_000
_UNLISTED_STATE = re.compile(r"at_\d+_(\w+?(?:_stage(\d+))?)\b")


class SteadyCaller:
    """Simulates only the gates that the control outputs depend on, with every share zero."""

    def __init__(self, design: CipherDesign, interface: Interface, netlist: Netlist) -> None:
        self._netlist, self._interface = netlist, interface
        has_seed = SEED in netlist.ports
        self.schedule = Schedule(
            mask_cycles={SEED: [0]} if has_seed else {},
            signals={port: [] for port in interface.control_outputs if interface.hold},
        )
        self._watched = [*interface.control_outputs, *[SEED_USED] * has_seed]
        names = {flop.q: netlist.names.get(flop.q, "") for flop in netlist.flip_flops}
        states = _states(design, names.values())
        self._states = {net: states[name] for net, name in names.items() if name in states}
        self._verdict = [n for n in names if interface.hold and names[n] == VERDICT_FLIP_FLOP]
        self._nets = [0] * netlist.nets
        self._nets[ONE] = 1
        roots = [net for port in self._watched for net in netlist.ports[port].nets]
        self._settle, self._advance = _compiled(netlist, roots, self._verdict)

    def run(self, request: Request, taken: Sequence[Taken], due: Sequence[Sent]) -> None:
        """Add one operation, in which the core must take and send just these."""
        interface, schedule = self._interface, self.schedule
        self._start(request)
        # The controller reads this flip-flop in one cycle, so it can be held in all.
        for net in self._verdict:
            self._nets[net] = int(ACCEPTED in due)
        blocks, sent, start = iter(taken), iter(due), schedule.cycles
        block = self._give_block(next(blocks, None))
        while True:
            cycle, signals = schedule.cycles, self.clock()
            if cycle == start and interface.starts_in_reset:
                self.set_reset(False)
            self._receive(cycle, signals, sent)
            if signals[interface.block.ready]:
                block = self._give_block(next(blocks, None))
            if signals[interface.operation.ready] or cycle - start > _PATIENCE:
                break
        if not signals[interface.operation.ready] or block or next(sent, None):
            raise WrongProtocolError("The core does not take every block, send all, and finish.")
        schedule.operations.append(range(start + interface.starts_in_reset, cycle + 1))

    def set_reset(self, is_active: bool) -> None:
        self._give(**{self._interface.reset: is_active == self._interface.reset_level})

    def clock(self) -> dict[str, int]:
        """Return the control outputs of this cycle, and go on to the next."""
        nets, ports, schedule = self._nets, self._netlist.ports, self.schedule
        self._settle(nets)
        signals = {p: sum(nets[n] << k for k, n in enumerate(ports[p].nets)) for p in self._watched}
        active = (state for net, state in self._states.items() if nets[net])
        schedule.states.append(next(active, ControlState()))
        for port, values in schedule.signals.items():
            values.append(signals[port])
        if signals.get(SEED_USED):
            schedule.mask_cycles[SEED].append(schedule.cycles)
            schedule.fresh_bits += len(ports[SEED].nets)
        self._advance(nets)
        return signals

    def _start(self, request: Request) -> None:
        interface = self._interface
        if not self.schedule.cycles:
            self._raise(interface.output_ready)
            if not interface.starts_in_reset:
                self.set_reset(True)
                self.clock()
                self.set_reset(False)
            self._raise(interface.operation.valid, interface.block.valid)
        self._give(**interface.held_inputs(request))
        if interface.starts_in_reset:
            self.set_reset(True)

    def _receive(self, cycle: int, signals: dict[str, int], due: Iterator[Sent]) -> None:
        for channel in (c for c in self._interface.output_channels if signals[c.valid]):
            number = signals[channel.selector] if channel.selector else 0
            kind, expected = dict(enumerate(channel.kinds)).get(number, "output"), next(due, None)
            if expected is None or expected.kind != kind:
                raise WrongProtocolError(f"In cycle {cycle}, the core sends an unexpected {kind}.")
            self.schedule.outputs.append(Output(cycle, self._interface.ports_of(channel), expected))

    def _raise(self, *ports: str | None) -> None:
        self._give(**{port: 1 for port in ports if port})

    def _give(self, **values: int) -> None:
        """Inputs that this core lacks are passed over."""
        for name, value in values.items():
            control = (name,) * (name in self._interface.control_inputs)
            if ports := self._interface.inputs.get(name, control):
                self.schedule.changes.append(Change(self.schedule.cycles, name, ports, int(value)))
                if name not in self._interface.shared:
                    for bit, net in enumerate(self._netlist.ports[ports[0]].nets):
                        self._nets[net] = value >> bit & 1

    def _give_block(self, block: Taken | None) -> Taken | None:
        if block:
            interface, size = self._interface, len(block.data)
            self._give(**{block.stream: int.from_bytes(interface.on_port(block.data), "little")})
            self._give(length=size, last=block.last, partial=size < interface.cipher.block_bytes)
        return block


def _states(design: CipherDesign, flip_flops: Iterable[str]) -> dict[str, ControlState]:
    """Return the controller's states by their flip-flops. They only place a trace's window."""
    if "states" not in design.manifest:
        # Earlier releases kept them only in the names of the flip-flops.
        found = {name: m for name in flip_flops if (m := _UNLISTED_STATE.search(name))}
        return {name: ControlState(m[1], int(m[2]) if m[2] else None) for name, m in found.items()}
    try:
        return {name: ControlState(**state) for name, state in design.manifest["states"].items()}
    except (AttributeError, TypeError):
        cause = "'states' must give each flip-flop of the controller a name and a stage"
        raise damaged(design.directory / MANIFEST, cause) from None


_Pass = Callable[[list[int]], None]


def _compiled(netlist: Netlist, roots: Iterable[int], held: list[int]) -> tuple[_Pass, _Pass]:
    """Return functions that settle the gates behind some nets, and clock all but `held`."""
    needed = reached(roots, operands_of(netlist) | dict.fromkeys(held, ()))
    lines = ["def settle(v):", " pass"]
    for cell in (cell for cell in netlist.cells if cell.output in needed):
        row = "+".join(f"v[{net:d}]*{1 << k}" for k, net in enumerate(cell.inputs)) or "0"
        lines.append(f" v[{cell.output:d}] = {cell.truth:d} >> {row} & 1")
    flops = [flop for flop in netlist.flip_flops if flop.q in needed and flop.q not in held]
    targets, sources = ("".join(f"v[{getattr(f, pin):d}]," for f in flops) for pin in "qd")
    scope: dict[str, _Pass] = {}
    exec("\n".join([*lines, f"def advance(v): ({targets}) = ({sources})"]), scope)
    return scope["settle"], scope["advance"]
