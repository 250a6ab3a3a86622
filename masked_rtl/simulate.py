"""Bit-parallel simulation of a gate netlist, without glitches."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._masked_rtl.netlist import Netlist

Bits = NDArray[np.uint8]


@dataclass(frozen=True)
class Simulation:
    """What each run did in each cycle, once its nets had settled.

    `toggles` counts the cell and flip-flop outputs that differ from the cycle before, and is 0 in
    the first. `outputs` holds each output port's bits by run, cycle and bit.
    """

    toggles: NDArray[np.uint32]
    outputs: Mapping[str, Bits]


class NetlistSimulator:
    """Runs a netlist from power-up, where a flip-flop with no initial value holds 0."""

    def __init__(self, netlist: Netlist) -> None:
        self._netlist = netlist
        ports = netlist.ports.values()
        self._inputs = [port for port in ports if port.direction == "input"]
        self._outputs = [port for port in ports if port.direction == "output"]
        cells = [
            (
                cell.output,
                [[cell.inputs[k] for k in term] for term in _terms(cell.truth, len(cell.inputs))],
            )
            for cell in netlist.cells
        ]
        self._native = _native.GateSimulator(
            netlist.nets,
            cells,
            [(flop.d, flop.q, bool(flop.initial)) for flop in netlist.flip_flops],
            [net for port in self._inputs for net in port.nets],
            [net for port in self._outputs for net in port.nets],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._netlist,)

    def simulate(self, inputs: Mapping[str, Bits]) -> Simulation:
        """Drive input ports with bits by run, cycle and bit. A port that is left out stays 0."""
        runs, cycles, _ = next(iter(inputs.values())).shape
        driven = [
            inputs.get(port.name, np.zeros((runs, cycles, len(port.nets)), np.uint8))
            for port in self._inputs
        ]
        stimulus = np.ascontiguousarray(np.concatenate(driven, axis=2))
        toggles, watched = self._native.simulate(stimulus)
        ends = np.cumsum([len(port.nets) for port in self._outputs])
        by_port = np.split(watched.reshape(runs, cycles, ends[-1]), ends[:-1], axis=2)
        outputs = {port.name: bits for port, bits in zip(self._outputs, by_port, strict=True)}
        return Simulation(toggles.reshape(runs, cycles), outputs)


@cache
def _terms(truth: int, width: int) -> list[list[int]]:
    """Return the products of a truth table's algebraic normal form, as lists of its inputs."""
    terms: list[int] = []
    for point in range(1 << width):
        if (truth >> point ^ sum(term & point == term for term in terms)) & 1:
            terms.append(point)
    return [[k for k in range(width) if term >> k & 1] for term in terms]
