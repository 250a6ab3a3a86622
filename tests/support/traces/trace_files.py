"""Small trace files, and reading them back whole."""

import struct

import numpy as np

from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.store.group import StoreWriter


def read_all(path, **options):
    with open_traces(path, **options) as traces:
        return traces.read(0, traces.traces)


def labels_of(path, **options):
    with open_traces(path, **options) as traces:
        return traces.labels.tolist()


def saved(path, array):
    np.save(path, array)
    return path


def numbered_batch(start, count, samples):
    """Traces that tell their own number, so that a lost or repeated one shows."""
    numbers = np.arange(start, start + count)
    traces = (numbers[:, None] * 7 + np.arange(samples)).astype(np.int32)
    inputs = np.stack([numbers, numbers >> 8], axis=1).astype(np.uint8)
    return Batch(traces, (numbers % 3 == 0).astype(np.uint8), {"input": inputs})


def new_store(path, samples, **options):
    options = {"settings": {"seed": 5}} | options
    return StoreWriter.create(path, origin="simulated", samples=samples, dtype="i4", **options)


def numbered_store(path, count, samples):
    with new_store(path, samples) as writer:
        writer.append(numbered_batch(0, count, samples))
    return path


def assert_numbered(path, traces, samples):
    expected = numbered_batch(0, traces, samples)
    with open_traces(path) as stored:
        assert (stored.traces, stored.samples) == (traces, samples)
        batches = list(stored.batches())
        inputs = stored.data("input", 0, traces)
    assert np.array_equal(np.concatenate([b.traces for b in batches]), expected.traces)
    assert np.array_equal(np.concatenate([b.labels for b in batches]), expected.labels)
    assert np.array_equal(inputs, expected.data["input"])


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def write_trc(path, codes, gain=1.0, offset=0.0, order="<"):
    """Write segments by samples in LeCroy's template 2.3."""
    descriptor = bytearray(b"WAVEDESC".ljust(346, b"\0"))
    struct.pack_into(f"{order}HHI", descriptor, 32, codes.itemsize - 1, order == "<", 346)
    struct.pack_into(f"{order}I", descriptor, 60, codes.nbytes)
    struct.pack_into(f"{order}I", descriptor, 116, codes.size)
    struct.pack_into(f"{order}I", descriptor, 144, len(codes))
    struct.pack_into(f"{order}2f", descriptor, 156, gain, offset)
    body = descriptor + codes.astype(codes.dtype.newbyteorder(order)).tobytes()
    path.write_bytes(b"#9%09d" % len(body) + body)
    return path


def write_trs(path, codes, claimed=None, tags=b""):
    """Write int16 traces with no titles and no data."""
    count = len(codes) if claimed is None else claimed
    header = struct.pack("<BBIBBIBBB", 0x41, 4, count, 0x42, 4, codes.shape[1], 0x43, 1, 2)
    path.write_bytes(header + tags + b"\x5f\0" + codes.astype("<i2").tobytes())
    return path
