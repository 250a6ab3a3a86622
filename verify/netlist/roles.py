"""What each port of a netlist carries: shares, randomness, public control or the clock."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sharesmith._base.errors import InputError, suggestion
from sharesmith._masked_rtl.emit.sbox import INPUTS_ATTRIBUTE
from sharesmith._masked_rtl.netlist.clocking.limits import refuse_late_edges, require_public_latches
from sharesmith._masked_rtl.netlist.gates import Netlist, Port
from sharesmith._verify.netlist.labels import Label, LabelledShares, lone_share_error

Values = tuple[int | None, ...]
"""A public port's value in each cycle. The last one stays, and None is the attacker's choice."""

_KEYWORDS = ("clock", "control", "refresh")
_NAMED_ROLES = {("clk", "input"): "clock", ("rnd", "input"): "refresh"}
_SHARE_LETTERS = {"input": "x", "output": "y"}
_RANGE = r"([0-9]{1,6})|\[([0-9]{1,6}):([0-9]{1,6})\]"
_ALL_BITS = "[:0]"
_SHARES_FLAG = (
    "If the file has the ports of a sharesmith S-box (the shares x0, x1, ... and y0, y1, ..., "
    "rnd and clk), say so with --shares N."
)
_ITEM = re.compile(f"(?:{_RANGE})_(?:{_RANGE})")


class MissingRolesError(InputError):
    """Nothing says what some ports carry."""


@dataclass(frozen=True)
class Roles:
    """`secrets` and `outputs` hold nets by bit, then by share.

    `is_renewed` says that the ports promise a new sharing in each cycle, as those of an S-box do.
    `held` has the masks that must stay for the circuit to work, if that is known.
    """

    secrets: tuple[tuple[int, ...], ...]
    outputs: tuple[tuple[int, ...], ...]
    random: tuple[int, ...]
    public: Mapping[str, Values]
    is_renewed: bool = False
    held: tuple[int, ...] | None = None

    @property
    def shares(self) -> list[int]:
        return [net for sharing in self.secrets for net in sharing]

    @property
    def data(self) -> set[int]:
        """The inputs that are shares or masks."""
        return {*self.random, *self.shares}

    @property
    def sequence(self) -> int:
        """The cycles until each public port has its last value."""
        return max(map(len, self.public.values()), default=1)

    @property
    def has_chosen_input(self) -> bool:
        return any(None in values for values in self.public.values())


def fixed_bits(
    netlist: Netlist, public: Mapping[str, Values], cycle: int | None = None
) -> dict[int, int]:
    """Return the public input nets that have one value in a cycle, or by default in all."""
    fixed: dict[int, int] = {}
    for name, values in public.items():
        value, *others = set(values) if cycle is None else {values[min(cycle, len(values) - 1)]}
        if value is not None and not others:
            fixed |= {net: value >> k & 1 for k, net in enumerate(netlist.ports[name].nets)}
    return fixed


def assign_roles(
    netlist: Netlist,
    given: Mapping[str, str] | None = None,
    public: Mapping[str, Values] | None = None,
    sbox_shares: int | None = None,
) -> Roles:
    """Take each port's role from `given` or `public`, else from its SILVER attribute.

    Names count after those, and only if `sbox_shares` says that the ports are an S-box's.
    """
    given, public = given or {}, public or {}
    _check_named_ports(netlist, given, public)
    shares = {"input": LabelledShares("input"), "output": LabelledShares("output")}
    random: list[int] = []
    controls: dict[str, Values] = {}
    named = sbox_roles(netlist) if sbox_shares else {}
    if sbox_shares:
        _require_sbox_shares(netlist, named, sbox_shares)
    chosen = {
        name: port.attributes.get("SILVER") or named.get(name) or "clock" * (name == netlist.clock)
        for name, port in netlist.ports.items()
    }
    chosen |= {**given, **dict.fromkeys(public, "control")}
    _require_roles([netlist.ports[name] for name, role in chosen.items() if not role.strip()])
    for port in netlist.ports.values():
        role = "".join(chosen[port.name].split())
        _check_role(netlist, port, role)
        if role == "refresh":
            random += port.nets
        elif role == "control" and port.direction == "input":
            controls[port.name] = public.get(port.name, (None,))
        elif role not in _KEYWORDS:
            # An attribute lists the bits as they are declared, from left to right.
            for net, label in zip(reversed(port.nets), _labels(port, role), strict=True):
                shares[port.direction].add(label, net, f"{port.source}: port {port.name}")
    secrets = shares["input"].arranged()
    if not secrets:
        place = next((port.source for port in netlist.ports.values()), netlist.source)
        raise InputError(
            f"{place}: {netlist.top} has no secret, so there is nothing to verify. Mark share S "
            f'of secret bit V with (* SILVER = "V_S" *). {_SHARES_FLAG}'
        )
    if sbox_shares not in (None, len(secrets[0])):
        raise InputError(
            f"--shares is {sbox_shares}, but the roles of {netlist.top} give its inputs "
            f"{len(secrets[0])} shares. Leave --shares out."
        )
    refuse_late_edges(netlist)
    require_public_latches(netlist, [*random, *(net for sharing in secrets for net in sharing)])
    outputs = shares["output"].arranged()
    is_sbox = bool(outputs) and named.keys() == netlist.ports.keys()
    is_marked = any(p.attributes.get(INPUTS_ATTRIBUTE) == "fresh" for p in netlist.ports.values())
    return Roles(secrets, outputs, tuple(random), controls, is_sbox or is_marked)


def require_output_sharing(netlist: Netlist, roles: Roles) -> None:
    """Refuse outputs of one share, which is always uniform and has no other share to miss."""
    if roles.outputs and len(roles.outputs[0]) == 1 < len(roles.secrets[0]):
        outputs = (port for port in netlist.ports.values() if port.direction == "output")
        port = next(port for port in outputs if roles.outputs[0][0] in port.nets)
        raise lone_share_error(port.source, len(roles.secrets[0]))


def sbox_roles(netlist: Netlist) -> dict[str, str]:
    """Return the role of each port that has a name of the S-box interface."""
    roles = {name: _role_by_name(port) for name, port in netlist.ports.items()}
    return {name: role for name, role in roles.items() if role}


def has_clock(netlist: Netlist, roles: Roles) -> bool:
    """An input that is no share, mask or public value is a clock, even if it clocks nothing."""
    data = roles.data
    inputs = (port for port in netlist.ports.values() if port.direction == "input")
    return any(port.name not in roles.public and port.nets[0] not in data for port in inputs)


def input_sharings(netlist: Netlist, roles: Roles) -> list[list[str]]:
    """Name the shares of each secret. Whole ports stand for their bits, where those line up."""
    inputs = (port for port in netlist.ports.values() if port.direction == "input")
    places = {net: (port, bit) for port in inputs for bit, net in enumerate(port.nets)}
    secrets = set(roles.secrets)
    sharings: dict[tuple[str, ...], None] = {}
    for shares in roles.secrets:
        ports = [places[net][0] for net in shares]
        if secrets.issuperset(zip_longest(*(port.nets for port in ports))):
            sharings[tuple(port.name for port in ports)] = None
        else:
            sharings[tuple(netlist.names[net] for net in shares)] = None
    return list(map(list, sharings))


def _check_named_ports(
    netlist: Netlist, given: Mapping[str, str], public: Mapping[str, Values]
) -> None:
    for name in (*given, *public):
        if name not in netlist.ports:
            raise InputError(
                f"{netlist.top} has no port {name!r}.{suggestion(name, netlist.ports)} "
                f"Its ports are {', '.join(netlist.ports)}."
            )
    for name, values in public.items():
        port = netlist.ports[name]
        if name in given or port.direction == "output":
            raise InputError(f"--public takes an input that has no --role, and {name} is not one.")
        if any(value is not None and value >> len(port.nets) for value in values):
            raise InputError(f"A value of --public {name} does not fit its {len(port.nets)} bits.")


def _require_sbox_shares(netlist: Netlist, named: Mapping[str, str], count: int) -> None:
    found = [name for name in named if name.startswith("x")]
    if set(found) != {f"x{share}" for share in range(count)}:
        raise InputError(
            f"{netlist.source}: --shares {count} says that the input shares are x0 to "
            f"x{count - 1}, but {netlist.top} has {', '.join(found) or 'no such input'}. Correct "
            "the number, or leave --shares out and give each port a role."
        )


def _role_by_name(port: Port) -> str:
    match = re.fullmatch(f"{_SHARE_LETTERS[port.direction]}(0|[1-9][0-9]?)", port.name)
    if match:
        return f"[{len(port.nets) - 1}:0]_{match[1]}"
    return _NAMED_ROLES.get((port.name, port.direction), "")


def _require_roles(ports: Sequence[Port]) -> None:
    if ports:
        lines = [f"{port.source}: port {port.name} has no role." for port in ports]
        example = min(ports, key=lambda port: (port.direction, -len(port.nets)))
        raise MissingRolesError("\n".join([*lines, _role_advice(example), _SHARES_FLAG]))


def _check_role(netlist: Netlist, port: Port, role: str) -> None:
    where = f"{port.source}: port {port.name}"
    if port.direction == "output" and role in ("clock", "refresh"):
        raise InputError(f"{where} is an output, so it is shares or 'control', not {role!r}.")
    if port.name == netlist.clock and role != "clock":
        raise InputError(f"{where} clocks the registers, so its role is 'clock', not {role!r}.")
    if role == "clock" and port.name != netlist.clock:
        read = {net for cell in netlist.cells if len(cell.inputs) > 1 for net in cell.inputs}
        read |= {flip_flop.d for flip_flop in netlist.flip_flops}
        reached = set(port.nets)
        for cell in netlist.cells:
            if not reached.isdisjoint(cell.inputs):
                reached.add(cell.output)
        if reached & read:
            raise InputError(f"{where} is taken as a clock, but it is data. {_role_advice(port)}")


def _role_advice(port: Port) -> str:
    width = f"[{len(port.nets) - 1}:0]" if len(port.nets) > 1 else ""
    meanings = {
        "control": "public: an enable, a reset, a select; nothing secret",
        f"{width or 0}_0": "share 0: write the bits, then _, then the share",
        "refresh": "only if uniform, secret and new in every cycle: it can hide a leak",
    }
    if width:
        meanings[f"0_{width}"] = "all the shares of bit 0"
    if port.direction == "output":
        del meanings["refresh"]
    declaration = " ".join(filter(None, (port.direction, width, port.name)))
    lines = [f'  (* SILVER = "{role}" *) {declaration}  // {why}' for role, why in meanings.items()]
    flag = f"--role {port.name}={next(iter(meanings))}"
    return "\n".join([f"Declare a port with a line like these, or a flag like {flag}:", *lines])


def _labels(port: Port, role: str) -> list[Label]:
    labels: list[Label] = []
    count = 0
    for item in role.replace(_ALL_BITS, f"[{len(port.nets) - 1}:0]").split(","):
        match = _ITEM.fullmatch(item)
        if match is None:
            raise InputError(
                f"{port.source}: port {port.name} has the unknown role {item!r}."
                f"{suggestion(item, _KEYWORDS)} {_role_advice(port)}"
            )
        bits, shares = _span(match.groups()[:3]), _span(match.groups()[3:])
        count += len(bits) * len(shares)
        if count <= len(port.nets):
            labels += [(bit, share) for bit in bits for share in shares]
    if count != len(port.nets):
        raise InputError(
            f"{port.source}: port {port.name} has {len(port.nets)} bits, but its role {role!r} "
            f"names {count}. Name each bit once."
        )
    return labels


def _span(groups: Sequence[str | None]) -> range:
    single, left, right = groups
    first, last = int(single or left or 0), int(single or right or 0)
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)
