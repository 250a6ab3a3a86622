"""Non-completeness of the whole chip, harness included, after mapping to LUTs.

A LUT's glitches can show every flip-flop that reaches it through logic. Those hold all the shares
of something if an XOR of some of them follows the input, whatever the masks are. So the check needs
no names and no share numbers. It runs every input with several sets of masks, and solves for such
an XOR in each cycle of the trigger. One that exists holds in these runs too, so none is missed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import CheckFailed, ToolError
from sharesmith._masked_rtl.fpga.protocol import LEAD_CYCLES
from sharesmith._masked_rtl.fpga.wires import Wires
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.graph import spread
from sharesmith._share_gen.gf2 import Span, combine, set_bits

# With these, an XOR that depends on the masks has no real chance to look as if it did not.
_FEWEST_SHARINGS, _SPARE_RUNS = 4, 192
_NAMED = 8


class SharesMerged(CheckFailed):
    """A LUT sees all the shares of a value. It is a failed check, and nothing is flashed."""


def check_non_completeness(netlist: Netlist, wires: Wires, where: str) -> None:
    """Raise `SharesMerged` at the first LUT that fails. `wires` lead to a chip of the netlist."""
    cones = _cones(netlist)
    widest = [cone for cone in cones if not any(cone & c == cone != c for c in cones)]
    entries = len(wires.framing.design.table)
    needed = max(cone.bit_count() for cone in widest) + _SPARE_RUNS
    states = _window_states(wires, max(_FEWEST_SHARINGS, 2 + needed // entries))
    for cycle in range(states.shape[2]):
        vectors = _vectors(states[:, :, cycle])
        if not any(_unmasking(cone, vectors, entries) for cone in widest):
            continue
        for cone, net in cones.items():
            if shares := _unmasking(cone, vectors, entries):
                names = [_name(netlist, netlist.flip_flops[k].q) for k in set_bits(shares)]
                listed = ", ".join(names[:_NAMED]) + ", ..." * (len(names) > _NAMED)
                raise SharesMerged(
                    f"Non-completeness fails after mapping to LUTs ({where}): in cycle "
                    f"{cycle - LEAD_CYCLES}, the LUT that drives {_name(netlist, net)} sees all "
                    f"the shares of a value ({listed}). Give each component function a "
                    "keep_hierarchy module that misses a share, with registers between stages."
                )


def _cones(netlist: Netlist) -> dict[int, int]:
    """Return each set of flip-flops that a cell sees, as a bit mask, with the first such cell."""
    seen = [0] * netlist.nets
    for index, flip_flop in enumerate(netlist.flip_flops):
        seen[flip_flop.q] = 1 << index
    spread(netlist, seen)
    cones: dict[int, int] = {}
    for cell in netlist.cells:
        cones.setdefault(seen[cell.output], cell.output)
    return cones


def _window_states(wires: Wires, sharings: int) -> NDArray[np.uint8]:
    """Return the flip-flops by sharing, input and cycle."""
    framing = wires.framing
    entries = len(framing.design.table)
    values = np.tile(np.arange(entries, dtype=np.uint8), sharings)
    states = []
    for request in framing.requests(values, np.random.default_rng(0)):
        wires.request(request)
        if [len(waves.states) for waves in wires.triggered] != [framing.trigger_cycles]:
            raise ToolError("The harness does not run as Yosys has mapped it. Try another Yosys.")
        states.append(wires.triggered.pop().states)
    return np.reshape(states, (sharings, entries, framing.trigger_cycles, -1))


def _vectors(states: NDArray[np.uint8]) -> list[int]:
    """Give each flip-flop a number: low bits for how the input changes it, then for the masks."""
    first = states[0]
    changes = np.concatenate([first ^ first[0], *(states[1:] ^ first)])
    packed = np.packbits(changes, axis=0, bitorder="little")
    return [int.from_bytes(column.tobytes(), "little") for column in packed.T]


def _unmasking(cone: int, vectors: Sequence[int], entries: int) -> int:
    """Return some flip-flops of a cone whose XOR changes with the input alone, or 0."""
    span, added = Span(), []
    for index in set_bits(cone):
        rest, choice = span.reduce(vectors[index])
        if rest >> entries:
            span.add(vectors[index])
            added.append(1 << index)
        elif rest:
            return 1 << index | combine(added, choice)
    return 0


def _name(netlist: Netlist, net: int) -> str:
    return netlist.names.get(net, "an unnamed net").removeprefix("harness.sbox.masked.")
