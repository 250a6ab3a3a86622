"""A run as it is probed: in the steps of its netlist, and only on nets that the hardware has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup


def in_steps(netlist: Netlist, run: RunSetup) -> RunSetup:
    """With two steps a cycle, a fresh mask becomes one that is drawn and then held for both."""
    excluded = netlist.unprobed.union(net for net in run.excluded if net < netlist.nets)
    if netlist.steps == 1:
        return replace(run, excluded=excluded)
    masks = list(run.mask_bits)
    changes: list[Mapping[int, InputBit]] = []
    for cycle, inputs in enumerate(run.inputs()):
        changed = dict(run.changes[cycle])
        for net in (net for net, bit in inputs.items() if bit.is_fresh):
            changed[net] = InputBit(masks=(len(masks),))
            masks.append(f"{netlist.names.get(net, net)}@{cycle}")
        changes += [changed, {}]
    return replace(
        run,
        changes=tuple(changes),
        mask_bits=tuple(masks),
        outputs=tuple(bit._replace(cycle=2 * bit.cycle + 1) for bit in run.outputs),
        probed_cycles=frozenset(2 * cycle + half for cycle in run.probed_cycles for half in (0, 1)),
        probe_distance=None if run.probe_distance is None else 2 * run.probe_distance + 1,
        excluded=excluded,
    )
