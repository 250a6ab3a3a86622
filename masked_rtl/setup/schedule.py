"""What a caller gives a netlist in each cycle and expects of it, and the protocol that says so."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.simulate import bit_parallel
from sharesmith._masked_rtl.simulate.bit_parallel import RANDOM, Drive, Sliced
from sharesmith._share_gen.cipher.model import Request, Sent

BlockCounts = tuple[int, int]
"""The size of an operation: its blocks of associated data, and of message."""


class WrongProtocolError(InputError):
    """A netlist takes or sends other blocks than its model does, or never finishes."""


class Change(NamedTuple):
    """From this cycle on, an input has this unshared value. Shared ones have several `ports`.

    `name` is the request's name of the input, such as "key" or "message", or the port's.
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


class ControlState(NamedTuple):
    """The state of a controller. `stage` is that of the masked layer which runs in it, from 1."""

    name: str = ""
    stage: int | None = None


class MaskDraw(NamedTuple):
    """Random bits that a port takes in a cycle: a share beyond the first, or fresh bits."""

    cycle: int
    port: str
    width: int
    is_share: bool


@dataclass
class Schedule:
    """Timing is public, so one schedule serves all requests of the same lengths and verdicts."""

    changes: list[Change] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    operations: list[range] = field(default_factory=list)
    """For each request, the cycles in which no other can enter. A cycle of reset is in none."""
    mask_cycles: dict[str, list[int]] = field(default_factory=dict)
    """For each port of fresh bits, the cycles in which it is new."""
    fresh_bits: int = 0
    """How many of those the requests use up."""
    states: list[ControlState] = field(default_factory=list)
    """One for each cycle."""
    signals: dict[str, list[int]] = field(default_factory=dict)
    """By cycle, the control outputs that follow from a verdict which was taken from the model."""

    @property
    def cycles(self) -> int:
        return len(self.states)

    @property
    def duration(self) -> int:
        """The cycles from the start of the first request until the last has ended and answered."""
        end = max([self.operations[-1].stop, *(output.cycle + 1 for output in self.outputs)])
        return end - self.operations[0].start

    def mask_draws(self, netlist: Netlist) -> list[MaskDraw]:
        shares = [(c.cycle, port, True) for c in self.changes for port in c.ports[1:]]
        fresh = [(c, port, False) for port, cycles in self.mask_cycles.items() for c in cycles]
        return [
            MaskDraw(cycle, port, len(netlist.ports[port].nets), is_share)
            for cycle, port, is_share in shares + fresh
            if cycle < self.cycles
        ]

    def drives(
        self,
        draws: Iterable[tuple[MaskDraw, Drive]],
        varied: Callable[[Change], Sliced | None] = lambda change: None,
    ) -> dict[str, dict[int, Drive]]:
        """Return the inputs as `NetlistSimulator.run` takes them. A mask with no draw is zero.

        `varied` may replace the value of a change by one for each run.
        """
        drives: dict[str, dict[int, Drive]] = {}
        for draw, bits in draws:
            drives.setdefault(draw.port, {})[draw.cycle] = bits
        for change in (change for change in self.changes if change.cycle < self.cycles):
            cycle, (port, *others), by_run = change.cycle, change.ports, varied(change)
            first: Drive = change.value if by_run is None else by_run
            if others and others[0] in drives:
                mask = np.bitwise_xor.reduce(np.array([drives[other][cycle] for other in others]))
                first = mask ^ (_spread(change.value, len(mask)) if by_run is None else by_run)
            drives.setdefault(port, {})[cycle] = first
        return drives

    def random_drives(
        self, netlist: Netlist, rng: np.random.Generator, words: int
    ) -> dict[str, dict[int, Drive]]:
        """Return `drives` with masks of their own in each of 64 times `words` runs."""
        return self.drives(
            (draw, rng.bit_generator.random_raw((draw.width, words)) if draw.is_share else RANDOM)
            for draw in self.mask_draws(netlist)
        )

    def find_wrong_output(self, netlist: Netlist) -> str:
        """Run the netlist in 64 random sharings. This is a test, and no proof."""
        probes = {port: list(range(1, self.cycles)) for port in self.signals}
        for output in self.outputs:
            for port in output.ports:
                probes.setdefault(port, []).append(output.cycle)
        drives = self.random_drives(netlist, np.random.default_rng(0), words=1)
        simulator = bit_parallel.NetlistSimulator(netlist)
        seen = simulator.run(64, self.cycles, drives, record=range(0), probes=probes).outputs
        for cycle, ports, (kind, data) in self.outputs:
            total = np.bitwise_xor.reduce([seen[port][cycle] for port in ports])
            for row in np.packbits(bit_parallel.unslice_runs(total, 64), axis=1, bitorder="little"):
                if (found := row.tobytes()[: len(data)]) != data:
                    return f"In cycle {cycle}, its {kind} is {found.hex()}, not {data.hex()}."
        for cycle in range(1, self.cycles):
            for port, values in self.signals.items():
                if (seen[port][cycle] != _spread(values[cycle], len(seen[port][cycle]))).any():
                    return f"In cycle {cycle}, {port} is not {values[cycle]}: the verdict is wrong."
        return ""


class Protocol(ABC):
    """Drives requests through a netlist, and knows their right answers."""

    function: str
    """What the netlist computes, as a message names it."""
    block_bits: int
    """The bits of data in one of the blocks that `workload_sizes` counts."""

    @abstractmethod
    def schedule(self, netlist: Netlist, requests: Sequence[Request]) -> Schedule:
        """See `NetlistSetup.schedule`. This may raise `WrongProtocolError`."""

    @abstractmethod
    def standard_request(self) -> Request:
        """Return the request for which cycles and fresh bits are stated."""

    @abstractmethod
    def workload_sizes(self) -> list[BlockCounts]:
        """Return the equally likely sizes of the requests for which energy is stated."""

    @abstractmethod
    def draw_request(self, size: BlockCounts, rng: random.Random) -> Request:
        """Return such a request, on new data."""

    @abstractmethod
    def test_in_verilator(self, seed: int) -> tuple[list[str], str]:
        """Run the Verilog as it is written. Return its faults, and what was tried."""


def _spread(value: int, width: int) -> Sliced:
    """The same value in every run."""
    data = np.frombuffer(value.to_bytes(-(-width // 8), "little"), np.uint8)
    return -np.unpackbits(data, count=width, bitorder="little").astype(np.uint64)[:, None]
