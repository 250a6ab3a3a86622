"""Unrolling a netlist in time, into the acyclic circuit that the exact methods decide."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Netlist
from sharesmith._verify.exact.circuit import Circuit, Kind, Node
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sequential.timing import register_depth

Inputs = Literal["fresh", "held", "static"]
INPUTS: tuple[Inputs, ...] = ("fresh", "held", "static")


@dataclass(frozen=True)
class SomeHeld:
    """These sharings stay, while the others and the masks are new in every cycle."""

    sharings: frozenset[tuple[int, ...]]
    names: str


InputMode = Literal[Inputs, "mixed"] | SomeHeld
"""How the inputs change in time. Under `mixed`, only the masks that the roles name are held."""
MEANINGS: dict[InputMode, str] = {
    "fresh": "a new sharing and new masks in every cycle",
    "held": "the sharing held and new masks in every cycle",
    "static": "the sharing and the masks held",
    "mixed": "the sharing and the masks that the function needs held, and the others new",
}
MAX_NODES = 2_000_000
UNNAMED = "unnamed "
"""How the name of a gate starts when the source gives its output none."""


@dataclass(frozen=True)
class Unrolling:
    """How a netlist is driven for `cycles` cycles.

    - `inputs`: `fresh` draws a new sharing of a new secret, and new masks, in each cycle; `held`
      keeps the sharing; `static` keeps the masks too.
    - `period`: what is kept is replaced after that many cycles, as a new operation starts.
    - `from_start`: registers begin at their initial value, or at any public one. Without it, a wire
      exists only once all its past has been driven, which is the steady state.
    - `only`: drive each share and mask net in just this cycle, to follow a single evaluation.
    """

    cycles: int
    inputs: InputMode = "fresh"
    from_start: bool = False
    transitions: bool = False
    only: Mapping[int, int] | None = None
    period: int | None = None


def meaning(mode: InputMode) -> str:
    if isinstance(mode, SomeHeld):
        return f"{mode.names} held, and the other sharings and the masks new in every cycle"
    return MEANINGS[mode]


def holds_sharing(mode: InputMode, shares: tuple[int, ...]) -> bool:
    return shares in mode.sharings if isinstance(mode, SomeHeld) else mode != "fresh"


def held_masks(roles: Roles, mode: InputMode) -> tuple[int, ...]:
    held: dict[InputMode, tuple[int, ...]] = {"static": roles.random, "mixed": roles.held or ()}
    return held.get(mode, ())


def holds_needless_masks(roles: Roles, mode: InputMode) -> bool:
    return mode == "static" and roles.held == ()


def unroll_from_start(
    netlist: Netlist, roles: Roles, cycles: int, mode: InputMode, transitions: bool
) -> Circuit:
    """Leave out transitions under held masks, if the circuit works with the new ones it asks for.

    Its registers may load anything while it starts, and one mask never hides two such values.
    """
    transitions = transitions and not holds_needless_masks(roles, mode)
    return unroll(netlist, roles, Unrolling(cycles, mode, True, transitions))


def unroll(netlist: Netlist, roles: Roles, run: Unrolling) -> Circuit:
    """Give each wire a node in each cycle. The outputs are the last values of the output ports."""
    unroller = _RolesUnroller(netlist, roles, run)
    for cycle in range(run.cycles):
        for half in range(netlist.steps):
            unroller.step(cycle, half)
        if len(unroller.nodes) > MAX_NODES:
            raise InputError(
                f"Unrolling {netlist.top} for {run.cycles} cycles takes about "
                f"{len(unroller.nodes) * run.cycles // (cycle + 1):,} wires, and the limit is "
                f"{MAX_NODES:,}. Lower --cycles or --order. A longer run takes --notion probing "
                "at order 1, or --engine sample."
            )
    outputs = tuple(tuple(unroller.latest[net] for net in shares) for shares in roles.outputs)
    return Circuit(tuple(unroller.nodes), outputs, tuple(unroller.secret_names))


def timeless_circuit(netlist: Netlist, roles: Roles) -> Circuit:
    """Return the circuit as SILVER reads it: inputs stay, and registers only stop glitches."""
    depth = register_depth(netlist)
    if depth is None:
        raise InputError(f"{netlist.source}: {netlist.top} has feedback, which .nl cannot express.")
    return unroll(netlist, roles, Unrolling(depth + 1, "static"))


class Unroller(ABC):
    """Gives each wire a node in each cycle. A subclass says what the inputs carry."""

    def __init__(self, netlist: Netlist, from_start: bool, transitions: bool) -> None:
        self.netlist, self.from_start, self.transitions = netlist, from_start, transitions
        self.labels = net_labels(netlist)
        # The number of a constant's node is its value.
        self.nodes = [Node("gate", (), value, name=f"constant {value}") for value in (0, 1)]
        self.cycle = self.half = 0
        self.now: dict[int, int] = {}
        self.previous: dict[int, int] = {}
        self.latest: dict[int, int] = {}

    @abstractmethod
    def drive(self) -> None:
        """Put the inputs of this cycle in `now`."""

    def step(self, cycle: int, half: int) -> None:
        self.cycle, self.half, self.previous = cycle, half, self.now
        self.now = now = {ZERO: 0, ONE: 1}
        if half:
            inputs = (port for port in self.netlist.ports.values() if port.direction == "input")
            now.update((net, self.previous[net]) for port in inputs for net in port.nets)
        else:
            self.drive()
        for flip_flop in (f for f in self.netlist.flip_flops if f.q not in now):
            if flip_flop.d in self.previous:
                self.compute(flip_flop.q, "register", (self.previous[flip_flop.d],))
            elif self.from_start and flip_flop.initial is None:
                self.add(flip_flop.q, "public")
            elif self.from_start:
                self.add(flip_flop.q, "gate", truth=flip_flop.initial or 0)
        for cell in self.netlist.cells:
            if all(net in now for net in cell.inputs):
                self.compute(cell.output, "gate", tuple(now[n] for n in cell.inputs), cell.truth)
        self.latest.update(now)

    def compute(self, net: int, kind: Kind, operands: tuple[int, ...], truth: int = 0) -> None:
        """Add a gate or register, unless the wire just keeps the node of the cycle before."""
        old = self.nodes[self.previous[net]] if net in self.previous else None
        if old and old.kind == kind and old.operands == operands:
            self.now[net] = self.previous[net]
        else:
            self.add(net, kind, operands, truth)

    def add(
        self,
        net: int,
        kind: Kind,
        operands: tuple[int, ...] = (),
        truth: int = 0,
        secret: int = 0,
        share: int = 0,
    ) -> None:
        name, source = self.labels[net]
        before = self.previous.get(net) if self.transitions else None
        self.now[net] = len(self.nodes)
        name += self.suffix(kind)
        self.nodes.append(Node(kind, operands, truth, secret, share, before, name, source))

    def suffix(self, kind: Kind) -> str:
        return f"@{self.netlist.moment(self.cycle * self.netlist.steps + self.half)}"


class _RolesUnroller(Unroller):
    def __init__(self, netlist: Netlist, roles: Roles, run: Unrolling) -> None:
        super().__init__(netlist, run.from_start, run.transitions)
        self.roles, self.run = roles, run
        self.held = set(held_masks(roles, run.inputs))
        self.is_still = not (run.from_start or run.period or roles.has_chosen_input)
        self.secret_names: list[str] = []

    def drive(self) -> None:
        self.drive_secrets()
        for net in self.roles.random:
            if self.is_due(net, net in self.held):
                self.add(net, "random")
        self.drive_the_rest()

    def is_due(self, net: int, is_held: bool) -> bool:
        """Say whether an input takes a new value now, and carry the old one over if it is held."""
        if self.run.only is not None and net in self.run.only:
            return self.run.only[net] == self.cycle
        if is_held and self.cycle % (self.run.period or self.run.cycles):
            self.now[net] = self.previous[net]
            return False
        return True

    def drive_secrets(self) -> None:
        for shares in self.roles.secrets:
            is_held = holds_sharing(self.run.inputs, shares)
            due = [net for net in shares if self.is_due(net, is_held)]
            for share, net in enumerate(due):
                self.add(net, "share", secret=len(self.secret_names), share=share)
            if due:
                name = _secret_name([self.labels[net][0] for net in shares])
                self.secret_names.append(name + self.suffix("share"))

    def drive_the_rest(self) -> None:
        """Drive the public ports, and hold a clock at 0: nothing reads it as data."""
        data = self.roles.data
        for port in self.netlist.ports.values():
            if port.direction == "output" or port.nets[0] in data:
                continue
            values = self.roles.public.get(port.name, (0,))
            value = values[min(self.cycle, len(values) - 1)]
            for position, net in enumerate(port.nets):
                if value is not None:
                    self.now[net] = value >> position & 1
                else:
                    self.add(net, "public")

    def suffix(self, kind: Kind) -> str:
        run = self.run
        is_still = run.inputs == "static" and self.is_still
        is_held = kind == "share" and run.inputs in ("held", "static", "mixed") and not run.period
        is_single = run.only is not None and kind != "public"
        return "" if is_still or is_held or is_single else super().suffix(kind)


def _secret_name(shares: list[str]) -> str:
    match = re.fullmatch(r"x0(\[[0-9]+\])?", shares[0])
    return f"x{match[1] or ''}" if match else "^".join(shares)


def net_labels(netlist: Netlist) -> dict[int, tuple[str, str]]:
    """Give each net a name and a line. One that has none borrows those of a wire that it feeds."""
    feeds = {flip_flop.d: flip_flop.q for flip_flop in netlist.flip_flops}
    for cell in reversed(netlist.cells):
        named = cell.output if cell.output in netlist.names else feeds.get(cell.output, cell.output)
        for net in cell.inputs:
            feeds.setdefault(net, named)
    labels = {}
    for net in range(netlist.nets):
        anchor = feeds.get(net, net)
        towards = f" before {netlist.names[anchor]}" if anchor in netlist.names else ""
        source = netlist.sources.get(net) or netlist.sources.get(anchor, netlist.source)
        labels[net] = netlist.names.get(net) or f"{UNNAMED}wire {net}{towards}", source
    return labels
