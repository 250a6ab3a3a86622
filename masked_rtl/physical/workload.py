"""What a design is made to do while its energy is measured, and the estimate from that sample."""

from __future__ import annotations

import random
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.physical.energy import Stimulus
from sharesmith._masked_rtl.physical.tables import Floats
from sharesmith._masked_rtl.setup.record import NetlistSetup
from sharesmith._masked_rtl.setup.schedule import Schedule
from sharesmith._masked_rtl.simulate.bit_parallel import Bits

UNIT_BITS = 128


@dataclass(frozen=True)
class Workload:
    """`sizes` has a row for each run: 1, then any lengths that its energy grows with.

    `mean_sizes` and `mean_bits` are those of the population that the runs were drawn from.
    """

    runs: list[Stimulus]
    sizes: Floats
    mean_sizes: Floats
    mean_bits: float

    def estimate(self, by_run: Floats) -> tuple[float, float]:
        """Return the mean for each 128 bits, and its standard error, by regression on the sizes."""
        weights = self.mean_sizes @ np.linalg.pinv(self.sizes)
        residuals = by_run - self.sizes @ np.linalg.lstsq(self.sizes, by_run, rcond=None)[0]
        variance = residuals @ residuals / (len(by_run) - len(self.mean_sizes))
        scale = UNIT_BITS / self.mean_bits
        return float(weights @ by_run) * scale, float(variance * weights @ weights) ** 0.5 * scale


def draw_workload(setup: NetlistSetup, netlist: Netlist, operations: int, seed: int) -> Workload:
    """Take the protocol's sizes in turn, so that few operations stand for many.

    Each operation runs after the same short one, which leaves masked data in registers that are
    not erased.
    """
    protocol = setup.protocol
    population = protocol.workload_sizes()
    drawn = [population[k % len(population)] for k in range(operations)]
    # One generator for each operation, so that all ciphers get the same lengths.
    requests = [
        protocol.draw_request(size, random.Random(f"{seed} {k}"))
        for k, size in enumerate([population[0], *drawn])
    ]
    schedule = setup.schedule(netlist, requests)
    ports = _port_bits(schedule, netlist, np.random.default_rng(seed))
    ends = [cycles.stop for cycles in schedule.operations]
    runs = [
        Stimulus({name: bits[np.r_[: ends[0], start:end]] for name, bits in ports.items()}, ends[0])
        for start, end in pairwise(ends)
    ]
    varying = np.ptp(population, axis=0) > 0
    sizes = np.c_[np.ones(operations), np.array(drawn)[:, varying]]
    mean = np.mean(population, axis=0)
    return Workload(runs, sizes, np.r_[1, mean[varying]], protocol.block_bits * mean.sum())


def _port_bits(schedule: Schedule, netlist: Netlist, rng: np.random.Generator) -> dict[str, Bits]:
    """Return each input port's bits by cycle, with a new sharing at each change."""
    given: dict[str, dict[int, Bits]] = {}
    for cycle, _, ports, value in schedule.changes:
        width = len(netlist.ports[ports[0]].nets)
        shares = rng.integers(2, size=(len(ports), width), dtype=np.uint8)
        raw = np.frombuffer(value.to_bytes(width // 8 + 1, "little"), np.uint8)
        shares[0] ^= np.bitwise_xor.reduce(shares) ^ np.unpackbits(raw, bitorder="little")[:width]
        for port, share in zip(ports, shares, strict=True):
            given.setdefault(port, {})[cycle] = share
    for port, cycles in schedule.mask_cycles.items():
        fresh = rng.integers(2, size=(len(cycles), len(netlist.ports[port].nets)), dtype=np.uint8)
        given[port] = dict(zip(cycles, fresh, strict=True))
    bits = {}
    for port, changes in given.items():
        rows = np.array([np.zeros(len(netlist.ports[port].nets), np.uint8), *changes.values()])
        bits[port] = rows[np.searchsorted(list(changes), np.arange(schedule.cycles), side="right")]
    return bits
