"""A cipher core's netlist, parted into what shares and masks reach and what is public."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._verify.core.verdict import VERDICT_PORT, NotAVerdictError, cut_at_verdict
from sharesmith._verify.exact.uniform_state import require_room

# A wider public input is taken for data, and no case is split on it, except on the bits behind a
# wire that many data gates read, such as the distance of a shift. No pass depends on these numbers.
MAX_CONTROL_BITS = 16
MIN_SELECT_READERS = 24
START, DONE, DECRYPT = "op_valid", "op_ready", "decrypt"
_VALID_PORTS = {"out0": "out_valid", "ciphertext0": "cipher_ready", "tag0": "tag_ready"}


@dataclass(frozen=True)
class CorePorts:
    """The roles of a core's ports. Every other input is public, and free in every cycle."""

    reset: str
    reset_level: int
    shared_inputs: tuple[tuple[str, ...], ...]
    shared_outputs: tuple[tuple[str, ...], ...]
    seed: str | None = None
    seed_used: str | None = None
    valid: tuple[str | None, ...] = ()
    """For each shared output, the port that says when it is sent. With none, it always is."""
    verdict: int | None = None
    """The flip-flop that unmasks the verdict, in a core that holds its plaintext until then."""
    erases: bool = False
    plain_key: str | None = None


def read_ports(roles: Mapping[str, Any], netlist: Netlist) -> CorePorts:
    """Check the `ports` of a design.json against the netlist."""
    taken: set[str] = set()

    def refuse(cause: str) -> InputError:
        return InputError(f"The 'ports' of design.json do not fit {netlist.top}: {cause}.")

    def port(key: str, name: object, direction: str, width: int | None = None) -> str:
        found = netlist.ports.get(name) if isinstance(name, str) else None
        if found is None or found.direction != direction:
            raise refuse(f"'{key}' names {name!r}, which is not an {direction}")
        if width is not None and len(found.nets) != width:
            raise refuse(f"{name} has {len(found.nets)} bits, not {width}")
        if found.name in taken:
            raise refuse(f"{name} is listed twice")
        taken.add(found.name)
        return found.name

    def flip_flop(key: str) -> int | None:
        if roles.get(key) is None:
            return None
        named = [flop.q for flop in netlist.flip_flops if netlist.names.get(flop.q) == roles[key]]
        if len(named) != 1:
            raise refuse(f"'{key}' names {roles[key]!r}, which is not a flip-flop")
        return named[0]

    def sharings(key: str, direction: str) -> tuple[tuple[str, ...], ...]:
        groups = roles.get(key)
        if not isinstance(groups, list) or not all(isinstance(g, list) and g for g in groups):
            raise refuse(f"'{key}' must be lists of port names, a list for each shared value")
        found = []
        for first, *others in groups:
            width = len(netlist.ports[port(key, first, direction)].nets)
            found.append((first, *(port(key, name, direction, width) for name in others)))
        return tuple(found)

    if roles.get("reset_level") not in (0, 1):
        raise refuse("'reset_level' must be 0 or 1")
    has_seed = roles.get("seed") is not None
    outputs = sharings("shared_outputs", "output")
    flags = [_VALID_PORTS.get(group[0], "") for group in outputs]
    ports = CorePorts(
        port("reset", roles.get("reset"), "input", 1),
        int(roles["reset_level"]),
        sharings("shared_inputs", "input"),
        outputs,
        port("seed", roles["seed"], "input") if has_seed else None,
        port("seed_used", roles.get("seed_used"), "output", 1) if has_seed else None,
        tuple(port(flag, flag, "output", 1) if flag in netlist.ports else None for flag in flags),
        flip_flop("verdict"),
    )
    if not ports.shared_inputs:
        raise refuse("there is no shared input, and so nothing to verify")
    return ports


class CoreNetlist:
    """The cells of a state are the data flip-flops, the shared inputs and the seed, in that order.

    A flip-flop is data if any path leads to it from a shared input or the seed. `publics` are the
    other inputs and flip-flops; those that may steer the data come first.

    `netlist` is cut at the verdict, if there is one. `verdict_shares` are then the cells that were
    joined there; there are none if the cut could not be made.
    """

    def __init__(self, netlist: Netlist, ports: CorePorts) -> None:
        self.netlist, self.ports = netlist, ports
        seed = self.nets([ports.seed] if ports.seed else [])
        sources = [*self.nets(name for group in ports.shared_inputs for name in group), *seed]
        shares: tuple[int, ...] = ()
        if ports.verdict is not None:
            data = _reached(sources, _readers(netlist, but=ports.verdict))
            with suppress(NotAVerdictError):
                cut = cut_at_verdict(netlist, ports.verdict, data)
                self.netlist = netlist = cut.netlist
                shares = cut.shares
        self._readers = _readers(netlist)
        self._data = _reached(sources, self._readers)
        flops = [flop for flop in netlist.flip_flops if flop.q in self._data]
        self.cells = [*(flop.q for flop in flops), *sources]
        require_room(len(self.cells))
        self.flop_count, self.seed_start = len(flops), len(self.cells) - len(seed)
        self.next_of = {flop.q: flop.d for flop in netlist.flip_flops if flop.q not in self._data}
        self.verdict_shares = [self.cells.index(net) for net in shares]
        keyed = _reached(self.nets([ports.plain_key] if ports.plain_key else []), self._readers)
        self.key_flops = [net for net in self.next_of if net in keyed]
        self.public_inputs = [
            port.name
            for port in netlist.ports.values()
            if port.direction == "input" and port.nets[0] not in self._data
        ]
        self.publics, self.steering = self._ordered_publics()
        self.place = {net: place for place, net in enumerate(self.publics)}
        self.outputs = self.nets(name for group in ports.shared_outputs for name in group)
        self.native = self._compiled([flop.d for flop in flops])

    def nets(self, ports: Iterable[str]) -> list[int]:
        return [net for name in ports for net in self.netlist.ports[name].nets]

    def name(self, net: int) -> str:
        return self.netlist.names.get(net, f"net {net}")

    @property
    def public_ports(self) -> list[str]:
        """The public inputs as a user knows them."""
        return [n for n in self.public_inputs if n not in (self.netlist.clock, VERDICT_PORT)]

    @property
    def public_outputs(self) -> list[str]:
        shared = {name for group in self.ports.shared_outputs for name in group}
        outputs = (port for port in self.netlist.ports.values() if port.direction == "output")
        return [port.name for port in outputs if port.name not in shared]

    def tainted_outputs(self) -> list[str]:
        """The outputs that should be public, but that a share or the seed reaches."""
        return [
            name for name in self.public_outputs if not self._data.isdisjoint(self.nets([name]))
        ]

    def steering_flops(self) -> list[int]:
        return [net for net in self.publics[: self.steering] if net in self.next_of]

    def handshake_flops(self) -> list[int]:
        """The steering flip-flops that a public output depends on."""
        operands = {cell.output: cell.inputs for cell in self.netlist.cells}
        operands |= {q: (d,) for q, d in self.next_of.items()}
        behind = _reached(self.nets(self.public_outputs), operands)
        return [net for net in self.steering_flops() if net in behind]

    def _ordered_publics(self) -> tuple[list[int], int]:
        """Cases are split in this order: flags, narrow registers and inputs, and the wide ones.

        A block's length decides whether a wide counter matters at all, so it comes before that.
        """
        widths = {name: len(self.netlist.ports[name].nets) for name in self.public_inputs}
        names = sorted(widths, key=lambda name: (name != self.ports.reset, widths[name]))
        wide = _reached(self.nets(n for n in names if widths[n] > MAX_CONTROL_BITS), self._readers)
        wide -= self._behind_selects()
        stems = {net: self.name(net).partition("[")[0] for net in self.next_of}
        sizes = Counter(stems.values())
        flops = sorted(self.next_of, key=lambda net: sizes[stems[net]])
        narrow = {net for net in flops if sizes[stems[net]] <= MAX_CONTROL_BITS}
        publics = [
            *self.nets(name for name in names if widths[name] == 1),
            *(net for net in flops if net in narrow),
            *self.nets(name for name in names if 1 < widths[name] <= MAX_CONTROL_BITS),
            *(net for net in flops if net not in narrow),
            *self.nets(name for name in names if widths[name] > MAX_CONTROL_BITS),
        ]
        publics.sort(key=lambda net: net in wide)
        return publics, sum(net not in wide for net in publics)

    def _behind_selects(self) -> set[int]:
        cells = self.netlist.cells
        reads = Counter(net for cell in cells if cell.output in self._data for net in cell.inputs)
        selects = {net for net, count in reads.items() if count >= MIN_SELECT_READERS}
        return _reached(selects - self._data, {cell.output: cell.inputs for cell in cells})

    def _compiled(self, next_values: list[int]) -> _native.CosetCore:
        wires = [self.cells, next_values, self.outputs, self.publics, list(self.next_of.values())]
        flags = sum(len(self.nets([name])) == 1 for name in self.public_inputs)
        return native_core(self.netlist, wires, flags, self.steering)


def native_core(
    netlist: Netlist, wires: list[list[int]], flags: int = 0, steering: int = 0
) -> _native.CosetCore:
    """`wires` has the cells, their next values, the outputs, the public bits, and theirs."""
    shapes: dict[tuple[int, int], int] = {}
    gates = [
        (shapes.setdefault((cell.truth, len(cell.inputs)), len(shapes)), cell.inputs, cell.output)
        for cell in netlist.cells
    ]
    tables = [[bool(truth >> row & 1) for row in range(1 << pins)] for truth, pins in shapes]
    return _native.CosetCore(netlist.nets, tables, gates, wires, flags, steering)


def _readers(netlist: Netlist, but: int | None = None) -> dict[int, list[int]]:
    readers = defaultdict(list)
    for cell in netlist.cells:
        for net in cell.inputs:
            readers[net].append(cell.output)
    for flop in netlist.flip_flops:
        if flop.q != but:
            readers[flop.d].append(flop.q)
    return readers


def _reached(start: Iterable[int], neighbours: Mapping[int, Iterable[int]]) -> set[int]:
    pending = list(start)
    reached = set(pending)
    while pending:
        for net in neighbours.get(pending.pop(), ()):
            if net not in reached:
                reached.add(net)
                pending.append(net)
    return reached
