"""One leaky set of traces, and writers of the files that labs keep such a set in."""

import sqlite3
import struct
from contextlib import closing

import h5py
import numpy as np

import sharesmith
from support.traces.statistics import scipy_t

_rng = np.random.default_rng(1)
LABELS = _rng.integers(0, 2, 60)
TRACES = np.round(30 * np.sin(np.arange(40) / 2) + _rng.normal(0, 5, (60, 40)))
TRACES[LABELS == 0, 17] += 20
PLAINTEXTS = _rng.integers(0, 256, (60, 16)).astype("u1")
PLAINTEXTS[LABELS == 0] = np.arange(16) + 0x30
KEYS = np.tile(np.arange(16, dtype="u1"), (60, 1))
TIMES = (np.arange(40) - 10) * 4e-9


def assert_scipys_t(path, **options):
    result = sharesmith.tvla(path, **options)
    np.testing.assert_allclose(result.t, scipy_t(TRACES, LABELS, 1), atol=1e-9)
    assert result.traces == len(TRACES)
    return result


def write_ot_sca(path, waves, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "create table traces(trace_id integer primary key, wave blob, plaintext blob,"
            " ciphertext blob, key blob, x_pos integer, y_pos integer)"
        )
        rows = [
            [part.tobytes() for part in row] for row in zip(waves, PLAINTEXTS, KEYS, strict=False)
        ]
        database.executemany("insert into traces values(null, ?, ?, null, ?, 3, 0)", rows)
        for statement in statements:
            database.execute(statement)
    return path


def write_keysight_h5(path, channels, **attributes):
    with h5py.File(path, "w") as file:
        for name, segments in channels.items():
            group = file.create_group(f"Waveforms/{name}")
            group.attrs.update(attributes)
            for number, wave in enumerate(segments, 1):
                segment = f" Seg{number}" * (len(segments) > 1)
                group[f"{name}{segment}Data"] = wave.astype("i2")
    return path


def write_keysight_bin(path, waves, magic=b"AG10", interval=4e-9):
    """Write (label, segment number, samples) for each waveform."""
    size = "Q" if magic.endswith(b"03") else "I"
    body = b""
    for label, segment, wave in waves:
        body += struct.pack("<5If3d", 140, 1, 1, len(wave), 1, 0, 0, interval, 0)
        body += struct.pack("<2I56x16sdI", 2, 1, label.encode(), 0, segment)
        layout = f"<IHH{size}"
        body += struct.pack(layout, struct.calcsize(layout), 1, 4, 4 * len(wave))
        body += wave.astype("<f4").tobytes()
    layout = f"<4s{size}I"
    path.write_bytes(
        struct.pack(layout, magic, struct.calcsize(layout) + len(body), len(waves)) + body
    )
    return path
