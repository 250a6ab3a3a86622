"""What a design is made to do while its energy is measured, and the estimate from that sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sharesmith._masked_rtl.physical.energy import Run
from sharesmith._masked_rtl.physical.tables import Floats
from sharesmith._masked_rtl.simulate.sbox_ports import input_widths
from sharesmith._share_gen.design import Design

UNIT_BITS = 128
SBOX_CYCLES = 64


@dataclass(frozen=True)
class Workload:
    """`sizes` has a row for each run: 1, then any lengths that its energy grows with.

    `mean_sizes` and `mean_bits` are those of the population that the runs were drawn from.
    """

    runs: list[Run]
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


def sbox_workload(design: Design, runs: int, seed: int) -> Workload:
    """Keep the pipeline full of new sharings of random values."""
    rng = np.random.default_rng(seed)
    first = design.latency + 1
    drawn = [
        {
            name: rng.integers(2, size=(first + SBOX_CYCLES, width), dtype=np.uint8)
            for name, width in input_widths(design).items()
        }
        for _ in range(runs)
    ]
    bits = SBOX_CYCLES * design.bits_in
    return Workload([Run(inputs, first) for inputs in drawn], np.ones((runs, 1)), np.ones(1), bits)
