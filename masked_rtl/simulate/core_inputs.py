"""Works out, cycle by cycle, what a caller that never stalls gives a core's netlist.

Timing is public, so only the controller is simulated, once. The plan then serves any number of
runs with the same lengths, public inputs and verdicts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.emit.core.hold import ACCEPTED, VERDICT_FLIP_FLOP
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.emit.interfaces.base import Interface
from sharesmith._masked_rtl.netlist.gates import ONE, Netlist
from sharesmith._masked_rtl.simulate.bit_parallel import (
    RANDOM,
    Drive,
    NetlistSimulator,
    unslice_runs,
)
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Sent, Taken

_PATIENCE = 1_000_000
_TOKEN = re.compile(r"at_\d+_(\w+)")


class Change(NamedTuple):
    """From this cycle on, an input has this unshared value. Shared ones have several `ports`.

    `name` is the program's name of the input, such as "key" or "message", or the port's.
    """

    cycle: int
    name: str
    ports: tuple[str, ...]
    value: int


class Output(NamedTuple):
    """In this cycle, the shares on these ports add up to what the model sends."""

    cycle: int
    ports: tuple[str, ...]
    expected: Sent


@dataclass
class Plan:
    """`operations` has the cycles of each request, without the paper interface's reset.

    `seed_cycles` are those in which `seed` must be new. `places` gives for each cycle where the
    controller is, such as "call_gift_stage1" inside the primitive, if the netlist names that.
    `signals` has the control outputs of each cycle.
    """

    changes: list[Change] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    operations: list[range] = field(default_factory=list)
    seed_cycles: list[int] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    signals: list[dict[str, int]] = field(default_factory=list)

    @property
    def cycles(self) -> int:
        return len(self.places)


class WrongProtocolError(InputError):
    """A core takes or sends other blocks than its model does, or never finishes."""


def plan_requests(design: CipherDesign, netlist: Netlist, requests: Sequence[Request]) -> Plan:
    """Run the requests back to back, from power-up."""
    interface, model = design_interface(design), design.model()
    _require_ports(netlist, interface)
    driver = _Driver(netlist, interface)
    in_reset, running = (
        {interface.reset: level} for level in (interface.reset_level, 1 - interface.reset_level)
    )
    if not interface.starts_in_reset:
        driver.give(**in_reset, **{p: 1 for p in [interface.output_ready] if p})
        driver.clock()
        driver.give(**running)
    driver.give(**{p: 1 for p in (interface.operation.valid, interface.block.valid) if p})
    release, done = interface.block.ready, interface.operation.ready
    for request in requests:
        log, start = model.transcript(request), driver.plan.cycles
        held = {name: getattr(request, name) for name in ("key", "nonce", "tag")}
        driver.give(**{name: int.from_bytes(data, "little") for name, data in held.items()})
        driver.give(empty_ad=not request.ad, empty_message=not request.message)
        driver.give(decrypt=request.operation == "decrypt")
        if interface.starts_in_reset:
            driver.give(**in_reset)
        blocks = iter(log.taken)
        due = interface.due(log.sent)
        sent = iter(due)
        driver.assume_verdict(ACCEPTED in due)
        block = driver.give_block(next(blocks, None), design)
        while True:
            cycle, signals = driver.plan.cycles, driver.clock()
            if cycle == start and interface.starts_in_reset:
                driver.give(**running)
            for kind in _kinds_sent(signals, interface):
                expected = next(sent, None)
                if expected is None or expected.kind != kind:
                    raise WrongProtocolError(
                        f"In cycle {cycle}, the core sends an unexpected {kind}."
                    )
                driver.plan.outputs.append(Output(cycle, interface.outputs[kind], expected))
            if signals[release]:
                block = driver.give_block(next(blocks, None), design)
            if signals[done] or cycle - start > _PATIENCE:
                break
        if not signals[done] or block or next(sent, None):
            raise WrongProtocolError("The core does not take every block, send all, and finish.")
        driver.plan.operations.append(range(start + interface.starts_in_reset, cycle + 1))
    return driver.plan


def find_wrong_output(
    design: CipherDesign, netlist: Netlist, requests: Sequence[Request], seed: int = 0
) -> str:
    """Compare the netlist with the model, in 64 random sharings. This is a test, and no proof."""
    try:
        plan = plan_requests(design, netlist, requests)
    except WrongProtocolError as error:
        return str(error)
    probes: dict[str, list[int]] = {}
    for output in plan.outputs:
        for port in output.ports:
            probes.setdefault(port, []).append(output.cycle)
    # The plan took each verdict from the model. The netlist's own may steer it another way.
    steered = ("out_valid", "out_kind", "op_ready") if design.hold else ()
    probes |= {port: list(range(1, plan.cycles)) for port in steered}
    drives = shared_drives(plan, netlist, np.random.default_rng(seed), words=1)
    result = NetlistSimulator(netlist).run(
        64, plan.cycles, drives, record=range(0), probes=probes, seed=seed
    )
    for cycle, ports, (kind, data) in plan.outputs:
        total = np.bitwise_xor.reduce([result.outputs[port][cycle] for port in ports])
        for row in np.packbits(unslice_runs(total, 64), axis=1, bitorder="little"):
            if (found := row.tobytes()[: len(data)]) != data:
                return f"In cycle {cycle}, the core's {kind} is {found.hex()}, not {data.hex()}."
    for cycle, port in product(range(1, plan.cycles), steered):
        seen, planned = result.outputs[port][cycle], plan.signals[cycle][port]
        if (seen != _broadcast(planned, len(seen))).any():
            return f"In cycle {cycle}, the core's {port} is not {planned}: its verdict is wrong."
    return ""


def shared_drives(
    plan: Plan, netlist: Netlist, rng: np.random.Generator, words: int
) -> dict[str, dict[int, Drive]]:
    """Return a plan as `NetlistSimulator.run` takes it, with new masks in each run."""
    drives: dict[str, dict[int, Drive]] = {}
    for cycle, _, ports, value in plan.changes:
        values: Sequence[Drive] = [value]
        if len(ports) > 1:
            shape = (len(ports), len(netlist.ports[ports[0]].nets), words)
            shares = rng.integers(1 << 64, size=shape, dtype=np.uint64)
            shares[0] = np.bitwise_xor.reduce(shares[1:]) ^ _broadcast(value, shape[1])
            values = list(shares)
        for port, share in zip(ports, values, strict=True):
            drives.setdefault(port, {})[cycle] = share
    if "seed" in netlist.ports:
        drives["seed"] = dict.fromkeys((c for c in plan.seed_cycles if c < plan.cycles), RANDOM)
    return drives


def _broadcast(value: int, width: int) -> NDArray[np.uint64]:
    return -np.array([[value >> bit & 1] for bit in range(width)], np.uint64)


def _kinds_sent(signals: dict[str, int], interface: Interface) -> list[str]:
    return [
        (*channel.kinds, "output")[signals[channel.selector] if channel.selector else 0]
        for channel in interface.output_channels
        if signals[channel.valid]
    ]


def _require_ports(netlist: Netlist, interface: Interface) -> None:
    for name, width in interface.widths.items():
        if name not in netlist.ports or len(netlist.ports[name].nets) != width:
            raise InputError(
                f"{netlist.top} lacks the port {name} of {width} bit(s), which its design.json "
                "implies. Restore it, or run 'sharesmith gen' again."
            )


def _verdict_net(netlist: Netlist) -> int:
    for flop in netlist.flip_flops:
        if netlist.names.get(flop.q) == VERDICT_FLIP_FLOP:
            return flop.q
    raise InputError(
        f"{netlist.top} lacks the flip-flop {VERDICT_FLIP_FLOP}, which its design.json implies. "
        "Restore it, or run 'sharesmith gen' again."
    )


class _Driver:
    """Simulates the gates that the control outputs depend on, with every share zero."""

    def __init__(self, netlist: Netlist, interface: Interface) -> None:
        self.plan = Plan(seed_cycles=[0])
        self._netlist, self._interface = netlist, interface
        self._watched = [*interface.control_outputs, *(["seed_used"] * ("seed" in netlist.ports))]
        self._tokens = {
            flop.q: found[1]
            for flop in netlist.flip_flops
            if (found := _TOKEN.search(netlist.names.get(flop.q, "")))
        }
        self._nets = [0] * netlist.nets
        self._nets[ONE] = 1
        roots = [net for port in self._watched for net in netlist.ports[port].nets]
        self._verdict = [_verdict_net(netlist)] if interface.hold else []
        self._settle, self._advance = _compiled(netlist, roots, self._verdict)

    def assume_verdict(self, is_good: bool) -> None:
        """The controller reads this flip-flop in one cycle, so it can be held in all."""
        for net in self._verdict:
            self._nets[net] = int(is_good)

    def give(self, **values: int) -> None:
        for name, value in values.items():
            control = (name,) * (name in self._interface.control_inputs)
            if ports := self._interface.inputs.get(name, control):
                self.plan.changes.append(Change(self.plan.cycles, name, ports, int(value)))
                if name not in self._interface.shared:
                    for bit, net in enumerate(self._netlist.ports[ports[0]].nets):
                        self._nets[net] = value >> bit & 1

    def give_block(self, block: Taken | None, design: CipherDesign) -> Taken | None:
        if block:
            cipher = design.cipher
            data = self._interface.on_port(block.data)
            self.give(**{block.stream: int.from_bytes(data, "little")})
            size = len(block.data)
            self.give(length=size, last=block.last, partial=size < cipher.block_bytes)
        return block

    def clock(self) -> dict[str, int]:
        """Return the control outputs of this cycle, and go on to the next."""
        nets, ports = self._nets, self._netlist.ports
        self._settle(nets)
        signals = {p: sum(nets[n] << k for k, n in enumerate(ports[p].nets)) for p in self._watched}
        self.plan.places.append(next((name for n, name in self._tokens.items() if nets[n]), ""))
        self.plan.signals.append(signals)
        if signals.get("seed_used"):
            self.plan.seed_cycles.append(self.plan.cycles)
        self._advance(nets)
        return signals


_Pass = Callable[[list[int]], None]


def _compiled(netlist: Netlist, roots: Iterable[int], held: list[int]) -> tuple[_Pass, _Pass]:
    """Return functions that settle the gates behind some nets, and clock all but `held`."""
    clocked = [flop for flop in netlist.flip_flops if flop.q not in held]
    reads = {cell.output: cell.inputs for cell in netlist.cells}
    reads |= {flop.q: (flop.d,) for flop in clocked}
    needed, pending = set(), list(roots)
    while pending:
        if (net := pending.pop()) not in needed:
            needed.add(net)
            pending += reads.get(net, ())
    lines = ["def settle(v):", " pass"]
    for cell in (cell for cell in netlist.cells if cell.output in needed):
        row = "+".join(f"v[{net:d}]*{1 << k}" for k, net in enumerate(cell.inputs)) or "0"
        lines.append(f" v[{cell.output:d}] = {cell.truth:d} >> {row} & 1")
    flops = [flop for flop in clocked if flop.q in needed]
    targets, sources = ("".join(f"v[{getattr(f, pin):d}]," for f in flops) for pin in "qd")
    scope: dict[str, _Pass] = {}
    exec("\n".join([*lines, f"def advance(v): ({targets}) = ({sources})"]), scope)
    return scope["settle"], scope["advance"]
