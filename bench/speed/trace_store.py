"""Write and read 500 MB of traces: our store, zarr-python on the same layout, and a plain file."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.store.group import StoreWriter

TRACES, SAMPLES, CHUNK_ROWS = 50_000, 5000, 128
MEGABYTES = TRACES * SAMPLES * 2 / 1e6


def write_ours(path: Path, batch: Batch) -> None:
    with StoreWriter.create(
        path, origin="simulated", samples=SAMPLES, dtype="i2", settings={}
    ) as writer:
        while writer.traces < TRACES:
            writer.append(batch)


def read_ours(path: Path) -> None:
    with open_traces(path) as traces:
        for _ in traces.batches():
            pass


def write_zarr(path: Path, batch: Batch) -> None:
    chunks = (CHUNK_ROWS, SAMPLES)
    array = zarr.create_array(
        path, shape=(0, SAMPLES), chunks=chunks, dtype="i2", compressors=Crc32cCodec()
    )
    while array.shape[0] < TRACES:
        array.append(batch.traces)


def read_zarr(path: Path) -> None:
    array = zarr.open_array(path, mode="r")
    for start in range(0, TRACES, 4 * CHUNK_ROWS):
        array[start : start + 4 * CHUNK_ROWS]


def write_plain(path: Path, batch: Batch) -> None:
    with path.open("wb") as file:
        for _ in range(TRACES // len(batch.traces)):
            file.write(batch.traces.data)


def read_plain(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(4 * CHUNK_ROWS * SAMPLES * 2):
            pass


def rate(step: Callable[..., None], *arguments: object) -> float:
    start = time.process_time()
    step(*arguments)
    return MEGABYTES / (time.process_time() - start)


def main() -> None:
    values = np.random.default_rng(0).integers(1024, size=(5000, SAMPLES), dtype=np.int16)
    peers = [(write_ours, read_ours), (write_zarr, read_zarr), (write_plain, read_plain)]
    rows: dict[str, list[float]] = {}
    for size in (100, 5000):
        batch = Batch(values[:size], np.zeros(size, np.uint8))
        rows["read, from the page cache"] = reads = []
        rows[f"append {size:,} traces at a time"] = writes = []
        for write, read in peers:
            with tempfile.TemporaryDirectory() as folder:
                writes.append(rate(write, Path(folder, "traces"), batch))
                reads.append(rate(read, Path(folder, "traces")))
    print("| MB per CPU second | store | zarr-python | plain file | store / zarr-python |")
    print("|---|---|---|---|---|")
    for name, (ours, theirs, plain) in rows.items():
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {plain:,.0f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
