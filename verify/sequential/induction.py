"""An invariant of a datapath with fresh inputs: its state is a uniform sharing, or public.

The registers fall into sharings. In any cycle, given the secrets and all that is public, some of
these are jointly uniform sharings, and the others are public. At first all are public.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import replace

from sharesmith._masked_rtl.netlist.gates import ONE
from sharesmith._share_gen.gf2 import Span, set_bits
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.sequential.datapath import Datapath
from sharesmith._verify.sequential.symbols import mask_of
from sharesmith._verify.sequential.unroll import Run, unroll

Sharings = tuple[tuple[int, ...], ...]
_MAX_STEPS = 512
_LANES = 64
_TRIAL_CYCLES = 96


def state_stays_uniform(
    path: Datapath, transitions: bool, holds: Callable[[Circuit, str], bool]
) -> bool:
    """Prove the invariant, and that no one probe leaks from it. `holds` decides a notion."""
    sharings = _guess_sharings(path) if path.settings else ()
    if not sharings:
        return False
    unknown = tuple(replace(flip_flop, initial=None) for flip_flop in path.netlist.flip_flops)
    netlist, roles = replace(path.netlist, flip_flops=unknown), path.roles
    feeds = {flip_flop.q: flip_flop.d for flip_flop in unknown}
    inputs = mask_of(roles.random) | mask_of(net for bit in roles.secrets for net in bit)
    steps = {tuple(setting.stored.values()): setting for setting in path.settings}.values()
    states: list[Sharings] = [()]
    for shared in states:
        if len(states) * len(steps) > _MAX_STEPS:
            return False
        run = Run(1 + transitions, "fresh", True, transitions, shared=shared)
        if not holds(unroll(netlist, roles, run), "probing"):
            return False
        hidden = inputs | mask_of(net for sharing in shared for net in sharing)
        for step in steps:
            after = tuple(
                sharing
                for sharing in sharings
                if any(path.symbols.support(step.stored[net]) & hidden for net in sharing)
            )
            stepping = replace(
                roles,
                outputs=tuple(tuple(feeds[net] for net in sharing) for sharing in after),
                public={**roles.public, **{name: (bit,) for name, bit in step.selects.items()}},
            )
            circuit = unroll(netlist, stepping, Run(1, "fresh", True, shared=shared))
            if after and not holds(circuit, "uniform"):
                return False
            if after not in states:
                states.append(after)
    return True


def _guess_sharings(path: Datapath) -> Sharings:
    """Group the registers whose sum does not change with the masks. The proof tests this."""
    span, nets, sharings = Span(), [], []
    for net, trace in _mask_traces(path).items():
        if span.add(trace):
            nets.append(net)
        else:
            sharings.append(
                tuple(sorted([net, *(nets[k] for k in set_bits(span.coordinates(trace)))]))
            )
    grouped = sorted(net for sharing in sharings for net in sharing)
    is_partition = grouped == sorted(flip_flop.q for flip_flop in path.netlist.flip_flops)
    sizes = set(map(len, sharings))
    return tuple(sharings) if is_partition and len(sizes) == 1 and sizes != {1} else ()


def _mask_traces(path: Datapath) -> dict[int, int]:
    """Simulate lanes that differ in their masks alone; return how each register differs."""
    netlist, rng, ones = path.netlist, random.Random(0), (1 << _LANES) - 1
    values = [0] * netlist.nets
    values[ONE] = ones
    traces = {flip_flop.q: 0 for flip_flop in netlist.flip_flops}
    # Settings that clear registers would keep the data from getting far.
    moving = [s for s in path.settings if min(s.stored.values(), default=0) > 1] or path.settings
    for _ in range(_TRIAL_CYCLES):
        selects = rng.choice(moving).selects
        for name, port in netlist.ports.items():
            values[port.nets[0]] = ones * selects.get(name, rng.getrandbits(1))
        for net in path.roles.random:
            values[net] = rng.getrandbits(_LANES)
        for first, *others in path.roles.secrets:
            values[first] = ones * rng.getrandbits(1)
            for net in others:
                values[net] = rng.getrandbits(_LANES)
                values[first] ^= values[net]
        for cell in netlist.cells:
            values[cell.output] = 0
            for row in set_bits(cell.truth):
                term = ones
                for position, net in enumerate(cell.inputs):
                    term &= values[net] if row >> position & 1 else ~values[net]
                values[cell.output] |= term
        for net, value in [(f.q, values[f.d]) for f in netlist.flip_flops]:
            values[net] = value
            traces[net] = traces[net] << _LANES | value ^ ones * (value & 1)
    return traces
