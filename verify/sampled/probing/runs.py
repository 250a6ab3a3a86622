"""The run to sample, for a subject that has no set-up file."""

from __future__ import annotations

from collections.abc import Sequence

from sharesmith._masked_rtl.netlist.gates import ONE, Cell, FlipFlop, Netlist
from sharesmith._masked_rtl.setup.record import NetlistSetup
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup, SecretClass
from sharesmith._masked_rtl.setup.steps import in_steps
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.netlist.roles import Roles
from sharesmith._verify.sequential.timing import register_depth
from sharesmith._verify.sequential.unroll import InputMode, held_masks, holds_sharing


class _Stimulus:
    """Every input but the clock is 0 until it is given something else."""

    def __init__(self, netlist: Netlist, cycles: int) -> None:
        self._netlist = netlist
        self.changes: list[dict[int, InputBit]] = [{} for _ in range(cycles)]
        for port in netlist.ports.values():
            if port.direction == "input" and port.name != netlist.clock:
                self.fix(0, port.nets, 0)
        self._secrets: list[str] = []
        self._masks: list[str] = []
        self._public: list[str] = []

    def _named(self, names: list[str], cycle: int, nets: Sequence[int]) -> int:
        wires = (self._netlist.names.get(net, f"wire {net}") for net in nets)
        names.append(f"{'^'.join(wires)}@{cycle}")
        return len(names) - 1

    def fix(self, cycle: int, nets: Sequence[int], value: int) -> None:
        self.changes[cycle] |= {net: InputBit(value >> k & 1) for k, net in enumerate(nets)}

    def choose(self, cycle: int, net: int) -> None:
        self.changes[cycle][net] = InputBit(public=self._named(self._public, cycle, [net]))

    def mask(self, cycle: int, net: int) -> int:
        mask = self._named(self._masks, cycle, [net])
        self.changes[cycle][net] = InputBit(masks=(mask,))
        return mask

    def share(self, cycle: int, nets: Sequence[int]) -> None:
        masks = tuple(self.mask(cycle, net) for net in nets[1:])
        secret = self._named(self._secrets, cycle, nets)
        self.changes[cycle][nets[0]] = InputBit(secret=secret, masks=masks)

    def run(self, first_probed: int = 0) -> RunSetup:
        width = len(self._secrets)
        run = RunSetup(
            self._netlist.top,
            tuple(self.changes),
            tuple(self._secrets),
            tuple(self._masks),
            tuple(self._public),
            (
                SecretClass("random secrets", (None,) * width),
                SecretClass("the secret of all zeros", (0,) * width),
            ),
            (),
            frozenset(range(first_probed, len(self.changes))),
            (),
        )
        return in_steps(self._netlist, run)


def run_of_roles(
    netlist: Netlist, roles: Roles, mode: InputMode, probed: range, period: int | None = None
) -> RunSetup:
    """What the mode holds is replaced after each `period`, as a new operation starts."""
    stimulus, held = _Stimulus(netlist, probed.stop), set(held_masks(roles, mode))
    for cycle in range(probed.stop):
        starts = cycle % (period or probed.stop) == 0
        for shares in roles.secrets:
            if starts or not holds_sharing(mode, shares):
                stimulus.share(cycle, shares)
        for net in roles.random:
            if starts or net not in held:
                stimulus.mask(cycle, net)
        for name, values in roles.public.items():
            nets, value = netlist.ports[name].nets, values[min(cycle, len(values) - 1)]
            if value is not None:
                stimulus.fix(cycle, nets, value)
            else:
                for net in nets:
                    stimulus.choose(cycle, net)
    return stimulus.run(probed.start)


def run_of_schedule(netlist: Netlist, setup: NetlistSetup) -> RunSetup:
    """One standard request of a design. All that it gives in shares is secret."""
    schedule = setup.schedule(netlist, [setup.protocol.standard_request()])
    stimulus = _Stimulus(netlist, schedule.cycles)
    for cycle, _, ports, value in schedule.changes:
        nets = [netlist.ports[port].nets for port in ports]
        if cycle < schedule.cycles and len(ports) == 1:
            stimulus.fix(cycle, nets[0], value)
        elif cycle < schedule.cycles:
            for shares in zip(*nets, strict=True):
                stimulus.share(cycle, shares)
    for draw in schedule.mask_draws(netlist):
        for net in () if draw.is_share else netlist.ports[draw.port].nets:
            stimulus.mask(draw.cycle, net)
    return stimulus.run()


def run_of_circuit(circuit: Circuit) -> tuple[Netlist, RunSetup]:
    """A circuit with no clock is a netlist whose inputs stay until its registers have filled."""
    nodes = dict(enumerate(circuit.nodes, ONE + 1))
    operands = {net: tuple(ONE + 1 + wire for wire in n.operands) for net, n in nodes.items()}
    netlist = Netlist(
        "the circuit",
        ONE + 1 + len(nodes),
        {},
        tuple(Cell("", operands[k], k, n.truth) for k, n in nodes.items() if n.kind == "gate"),
        tuple(FlipFlop(operands[k][0], k) for k, n in nodes.items() if n.kind == "register"),
        names={net: node.name for net, node in nodes.items() if node.name},
        sources={net: node.source for net, node in nodes.items()},
    )
    depth = register_depth(netlist) or 0
    stimulus = _Stimulus(netlist, depth + 1)
    sharings: list[list[int]] = [[] for _ in circuit.secret_names]
    for net, node in nodes.items():
        if node.kind == "share":
            sharings[node.secret].append(net)
        elif node.kind == "random":
            stimulus.mask(0, net)
        elif node.kind == "public":
            stimulus.choose(0, net)
    for shares in filter(None, sharings):
        stimulus.share(0, shares)
    return netlist, stimulus.run(depth)
