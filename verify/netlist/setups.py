"""A netlist's set-up in the terms of the two methods: roles to unroll, or an environment."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from sharesmith._masked_rtl.netlist.gates import ONE, ZERO, Netlist
from sharesmith._masked_rtl.setup.record import NetlistSetup
from sharesmith._verify.netlist.roles import Roles, assign_roles
from sharesmith._verify.sequential.induction.environment import (
    ANY_TIME,
    EVERY_CYCLE,
    ONCE,
    DataInput,
    Environment,
    Obligations,
    SharedOutput,
)
from sharesmith._verify.sequential.unroll import InputMode, held_masks, holds_sharing

# Hints for speed: how the names of a controller's states start, and those of a buffer.
_STATE_PREFIX, _BUFFER_PREFIX = "at_", "held_"


def is_streaming(setup: NetlistSetup) -> bool:
    """Whether all data is new and all outputs are valid in every cycle, and nothing else is owed.

    Roles then say all that the set-up does. Any other set-up needs the induction.
    """
    ports = [*(masks.used for masks in setup.masks), *(output.valid for output in setup.outputs)]
    has_control = any(ports) or setup.reset or setup.erases or setup.verdict
    return all(sharing.is_renewed for sharing in setup.sharings) and not has_control


def roles_of(setup: NetlistSetup, netlist: Netlist) -> Roles:
    """The set-up gives every port its role, whatever attributes say."""
    given = {name: "clock" if name == setup.clock else "control" for name in netlist.ports}
    given |= {masks.port: "refresh" for masks in setup.masks}
    for values in (setup.sharings, setup.outputs):
        low = 0
        for value in values:
            high = low + len(netlist.ports[value.ports[0]].nets) - 1
            given |= {port: f"[{high}:{low}]_{share}" for share, port in enumerate(value.ports)}
            low = high + 1
    return replace(assign_roles(netlist, given), is_renewed=True)


def environment_of(setup: NetlistSetup, netlist: Netlist) -> Environment:
    def nets(*ports: str | None) -> tuple[int, ...]:
        return tuple(net for name in ports if name for net in netlist.ports[name].nets)

    def flag(port: str | None, default: int) -> int:
        return nets(port)[0] if port else default

    def flip_flops(prefix: str) -> frozenset[int]:
        names = ((f.q, netlist.names.get(f.q, "").rpartition(".")[2]) for f in netlist.flip_flops)
        return frozenset(net for net, name in names if name.startswith(prefix))

    data = [
        DataInput(s.name, nets(*s.ports), len(s.ports), EVERY_CYCLE if s.is_renewed else ANY_TIME)
        for s in setup.sharings
    ]
    data += [
        DataInput(m.port, nets(m.port), 0, ANY_TIME if m.used else EVERY_CYCLE) for m in setup.masks
    ]
    used, *others = {masks.used for masks in setup.masks if masks.used} or [None]
    if others:
        raise ValueError("One output must ask for all new masks.")
    owed = None
    if setup.erases or setup.verdict:
        start, end = nets(setup.start, setup.done)
        key, decrypt = nets(setup.plain_key), flag(setup.decrypt, ZERO)
        owed = Obligations(start, end, setup.erases, key, setup.verdict_net(netlist), decrypt)
    return Environment(
        tuple(data),
        public={setup.reset.port: (setup.reset.level, None)} if setup.reset else {},
        reset=setup.reset.port if setup.reset else None,
        masks_used=flag(used, ZERO),
        outputs=tuple(SharedOutput(o.ports, flag(o.valid, ONE)) for o in setup.outputs),
        obligations=owed,
        controller=flip_flops(_STATE_PREFIX),
        buffer=flip_flops(_BUFFER_PREFIX),
    )


def environment_under(roles: Roles, mode: InputMode) -> Environment:
    """What a mode holds is drawn once, and the rest in every cycle."""
    data, held = [], set(held_masks(roles, mode))
    for is_held, schedule in ((True, ONCE), (False, EVERY_CYCLE)):
        sharings = [shares for shares in roles.secrets if holds_sharing(mode, shares) == is_held]
        by_share = tuple(chain.from_iterable(zip(*sharings, strict=True)))
        masks = tuple(net for net in roles.random if (net in held) == is_held)
        data.append(DataInput("x", by_share, len(roles.secrets[0]), schedule))
        data.append(DataInput("masks", masks, 0, schedule))
    return Environment(tuple(source for source in data if source.nets), roles.public)
