"""Every board passes `run --emulate`, and a long capture keeps its rate and memory.

Usage: emulated_boards.py [-n TRACES] [--long TRACES]
"""

from __future__ import annotations

import argparse
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from cache import cached

import sharesmith
from sharesmith._share_gen.design import load_design
from sharesmith._traces.boards.options import BoardOptions
from sharesmith._traces.boards.session import open_board
from sharesmith._traces.campaign.fixed_vs_random import Campaign
from sharesmith._traces.campaign.recording import Recording
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment
from sharesmith._traces.sets.trace_set import open_traces

MAX_SLOWDOWN, MAX_GROWTH = 1.5, 1.2


def run_board(folder: Path, board: str, traces: int) -> tuple[bool, str]:
    start = time.process_time()
    result = sharesmith.run(
        "gift", shares=3, output=folder / board, target=board, emulate=True, n=traces
    )
    verdict = "passed" if result.passed else "FAILED"
    return result.passed, f"| {board} | {verdict} | {time.process_time() - start:.1f} |"


def capture_long(folder: Path, traces: int) -> tuple[bool, str]:
    """Compare the last tenth of a capture with its second tenth, and look for doubled traces."""
    design = load_design(sharesmith.gen("gift", shares=3, output=folder / "long"))
    marks: list[tuple[float, int]] = []

    def mark(label: str, done: int, total: int | None) -> None:
        if done >= len(marks) * traces // 10:
            marks.append((time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))

    experiment = SboxExperiment(design)
    options = BoardOptions(emulate=True, offset=200, samples=130)
    with open_board(experiment, "husky-sam4s", options) as target:
        recording = Recording(experiment, "husky-sam4s", target, Campaign(0, True, 0), traces)
        for _ in recording.batches(mark, store=folder / "store"):
            pass
    with open_traces(folder / "store") as store:
        heads = np.vstack([batch.traces[:, :16] for batch in store.batches()])
    distinct = len(np.unique(heads, axis=0))
    seconds = np.diff([clock for clock, _ in marks])
    slowdown, growth = seconds[-1] / seconds[1], marks[-1][1] / marks[2][1]
    text = (
        f"{traces:,} traces, {distinct:,} distinct, {traces / seconds.sum():,.0f} a CPU second. "
        f"Late against early: {slowdown:.2f} times the time, {growth:.2f} times the peak memory."
    )
    return bool(distinct == traces and slowdown < MAX_SLOWDOWN and growth < MAX_GROWTH), text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", type=int, default=1_000_000, metavar="TRACES")
    parser.add_argument("-n", type=int, default=2000, metavar="TRACES")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # The long capture goes first, so that no earlier peak hides a growth in memory.
        long = partial(capture_long, Path(folder), options.long)
        passed, text = cached("emulated_boards", options.long, long)
        print(f"{text}\n\n| Board | `run --emulate` | CPU seconds |\n|---|---|---|", flush=True)
        for board in sharesmith.list().boards:
            run = partial(run_board, Path(folder), board, options.n)
            board_passed, row = cached("emulated_boards", [board, options.n], run)
            passed &= board_passed
            print(row, flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
