"""Time and memory of `sharesmith tvla` on a store of 1 GB and on one of 10 GB.

The stores are written under build/ and deleted. An argument sets another size for the larger
one, in GB. Where the system allows it, each store is dropped from the page cache first, so that
both are read from the disk.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.store.group import StoreWriter

BUILD = Path(__file__).resolve().parents[2] / "build"
SAMPLES, BATCH, LEAKY_SAMPLE = 5_000, 2_000, 1234
TRACES_PER_GB = 10**9 // (2 * SAMPLES)
MEMORY_LIMIT_MB = 500


def write_store(path: Path, traces: int) -> None:
    rng = np.random.default_rng(0)
    settings = {"model": "Uniform noise, with a small leak at one sample."}
    with StoreWriter.create(
        path, origin="simulated", samples=SAMPLES, dtype=np.int16, settings=settings
    ) as store:
        for _ in range(traces // BATCH):
            words = rng.bit_generator.random_raw(BATCH * SAMPLES // 4)
            samples = words.view(np.int16).reshape(BATCH, SAMPLES) >> 6
            labels = rng.integers(2, size=BATCH, dtype=np.uint8)
            samples[labels == 0, LEAKY_SAMPLE] += 100
            store.append(Batch(samples, labels))


def drop_from_cache(path: Path) -> None:
    if hasattr(os, "posix_fadvise"):
        for name in filter(Path.is_file, path.rglob("*")):
            with name.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(gigabytes: float) -> tuple[float, float, float]:
    """Return the command's wall seconds, CPU seconds and peak memory in MB."""
    traces = max(1, round(gigabytes * TRACES_PER_GB / BATCH)) * BATCH
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        store = Path(folder) / "store"
        write_store(store, traces)
        drop_from_cache(store)
        command = [sys.executable, "-m", "sharesmith", "tvla", str(store), "--order=3", "--json"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout
            result = json.load(child.stdout)
            _, _, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
    if result.get("traces") != traces or result["orders"][0]["at_sample"] != LEAKY_SAMPLE:
        sys.exit(f"The test missed traces, or the leak: {result}")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return wall, usage.ru_utime + usage.ru_stime, memory


def main() -> None:
    large = float(sys.argv[1]) if len(sys.argv) > 1 else 10.0
    BUILD.mkdir(exist_ok=True)
    if shutil.disk_usage(BUILD).free < (large + 1) * 1e9:
        sys.exit(f"This needs {large + 1:g} GB free under {BUILD}.")
    small, big = measure(large / 10), measure(large)
    print("| Store, orders 1 to 3 | Wall s | CPU s | Peak memory, MB |\n| --- | --- | --- | --- |")
    ratios = tuple(b / a for a, b in zip(small, big, strict=True))
    for name, figures in ((f"{large / 10:g} GB", small), (f"{large:g} GB", big), ("ratio", ratios)):
        print(f"| {name} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |")
    if big[2] > MEMORY_LIMIT_MB:
        sys.exit(f"The test took more than {MEMORY_LIMIT_MB} MB.")


if __name__ == "__main__":
    main()
