"""Time `sharesmith --help` against its limit, beside an interpreter that does nothing."""

from __future__ import annotations

import resource
import statistics
import subprocess
import sys
from pathlib import Path

LIMIT_SECONDS = 0.3
REPEATS = 11


def cpu_seconds(command: list[str]) -> float:
    times = []
    for _ in range(REPEATS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return statistics.median(times)


def main() -> int:
    bare = cpu_seconds([sys.executable, "-c", "pass"])
    ours = cpu_seconds([str(Path(sys.executable).with_name("sharesmith")), "--help"])
    print(
        f"sharesmith --help: {ours:.3f} CPU s (median of {REPEATS}; the limit is {LIMIT_SECONDS}), "
        f"{ours / bare:.1f} times an empty Python's {bare:.3f}."
    )
    return int(ours > LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
