"""Cycles a second: the engine of sim-glitch against Icarus Verilog, with the same delays.

Both get a campaign's inputs, and one rise and one fall delay for each gate. Icarus is run once to
count transitions, which must equal ours in every sample. It is timed in another run that counts
nothing, less the time that it takes to load. Our time includes settling and counting.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import sharesmith
from sharesmith._masked_rtl.physical.activity import TimedSimulator
from sharesmith._masked_rtl.physical.tables import default_liberty
from sharesmith._share_gen.cipher.design import open_design
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.cycles import BLOCK_RUNS
from sharesmith._traces.campaign.experiment import ExperimentOptions
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.simulators.glitch import TimedToggles

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.rtl import timed_icarus

ICARUS_RUNS = {"gift": 4096, "aes": 256, "gift-64": 16}
REPEATS = 3
TARGET = 100


def compare(name: str, folder: Path) -> bool:
    design, cells = open_design(sharesmith.gen(name, output=folder / name)), default_liberty()
    runs = choose_experiment(design, ExperimentOptions(), on_core=True).netlist_runs(cells)
    engine = TimedToggles(runs, cells).simulator
    circuit = timed_icarus.with_one_delay_a_gate(engine.circuit)
    simulator, cycles = TimedSimulator(circuit, engine.slices), runs.shown[-1] + 1
    drawn = runs.draw(Campaign(0, True, 0), 0, (BLOCK_RUNS, 1))
    start = time.process_time()
    for _ in range(REPEATS):
        done = simulator.run(BLOCK_RUNS, cycles, drawn.drives, record=range(1, cycles), seed=1)
    ours = REPEATS * BLOCK_RUNS * (cycles - 1) / (time.process_time() - start)

    rows = timed_icarus.input_rows(circuit, BLOCK_RUNS, cycles, drawn.drives, 1)[
        : ICARUS_RUNS[name]
    ]
    counts, _ = timed_icarus.play(folder, simulator, rows)
    _, seconds = timed_icarus.play(folder, simulator, rows, counting=False)
    _, loading = timed_icarus.play(folder, simulator, rows[:1, :1], counting=False)
    theirs = len(rows) * cycles / (seconds - loading)
    is_equal = np.array_equal(counts, done.toggles[: len(rows)])
    print(
        f"| {name} | {len(circuit.gates):,} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:,.0f}x "
        f"| {counts.sum():,} | {'yes' if is_equal else 'NO'} |",
        flush=True,
    )
    return is_equal and ours >= TARGET * theirs


def main() -> int:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"Cycles a second of CPU time, at 3 shares. The target is {TARGET}x.\n")
    print("| Design | Gates | sim-glitch | Icarus | Ratio | Transitions compared | All equal |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        passed = [compare(name, Path(folder)) for name in sys.argv[1:] or ICARUS_RUNS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
