import errno
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from sharesmith._base.errors import InputError
from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.store.group import StoreWriter
from support.traces.trace_files import (
    assert_numbered,
    contents,
    new_store,
    numbered_batch,
    numbered_store,
)

WIDE = 5000  # 64 traces a chunk


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 150), st.booleans()), max_size=5))
def test_batches_of_any_size_and_resumes_give_the_same_store(steps):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "store")
        writer = new_store(path, WIDE)
        for size, reopen in [*steps, (1, False)]:
            if reopen:
                writer.close()
                writer = StoreWriter.resume(path)
            writer.append(numbered_batch(writer.traces, size, WIDE))
        writer.close()
        assert writer.settings == {"seed": 5}
        assert_numbered(path, sum(size for size, _ in steps) + 1, WIDE)


def test_25001_traces_reopen_with_their_content(tmp_path):
    with new_store(tmp_path / "s", 40) as writer:
        for size in (10_000, 10_000, 5001):
            writer.append(numbered_batch(writer.traces, size, 40))
    assert_numbered(tmp_path / "s", 25_001, 40)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f8"])
def test_zarr_opens_the_store(tmp_path, rng, dtype):
    traces = rng.integers(100, size=(300, WIDE)).astype(dtype)
    labels = rng.integers(2, size=300).astype(np.uint8)
    with StoreWriter.create(
        tmp_path / "s", origin="emulated", samples=WIDE, dtype=dtype, settings={"gain": 3}
    ) as writer:
        writer.append(Batch(traces, labels, {"position": np.arange(300)}))
    group = zarr.open_group(tmp_path / "s", mode="r")
    assert sorted(group) == ["data", "labels", "traces"]
    assert group.attrs["sharesmith"] == {"format": 1, "origin": "emulated", "settings": {"gain": 3}}
    assert np.array_equal(group["traces"][:], traces)
    assert np.array_equal(group["labels"][:], labels)
    assert np.array_equal(group["data/position"][:], np.arange(300))


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_at_any_step_of_an_append_loses_only_that_batch(tmp_path, monkeypatch, failure):
    rename = Path.replace
    for step in count():
        path = numbered_store(tmp_path / str(step), 50, WIDE)
        calls = count()

        def failing(self, target, calls=calls, step=step):
            if next(calls) >= step:
                raise failure
            return rename(self, target)

        with StoreWriter.resume(path) as writer:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", failing)
                try:
                    writer.append(numbered_batch(999, 100, WIDE))
                except (InputError, KeyboardInterrupt):
                    pass
                else:
                    break
            assert_numbered(path, 50, WIDE)
            writer.append(numbered_batch(50, 30, WIDE))
        assert_numbered(path, 80, WIDE)
    assert step == 8


def test_a_write_that_the_system_cuts_short_leaves_the_store_whole(tmp_path):
    path = numbered_store(tmp_path / "s", 50, WIDE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with StoreWriter.resume(path) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
        try:
            with pytest.raises(InputError, match="The store is whole, with 50 traces"):
                writer.append(numbered_batch(50, 5, WIDE))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_numbered(path, 50, WIDE)


WRITER = """
import sys
from sharesmith._traces.store.group import StoreWriter
from support.traces.trace_files import numbered_batch
writer = StoreWriter.resume(sys.argv[1])
for _ in range(100):
    writer.append(numbered_batch(writer.traces, 50, 5000))
    print(writer.traces, flush=True)
sys.stdin.read()
"""


def test_a_killed_writer_leaves_whole_batches_and_no_lock(tmp_path):
    path = numbered_store(tmp_path / "s", 50, WIDE)
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    for appends in (1, 2, 3):
        command = [sys.executable, "-c", WRITER, path]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as child:
            try:
                acknowledged = [int(child.stdout.readline()) for _ in range(appends)][-1]
                with pytest.raises(InputError, match="Another capture is writing"):
                    StoreWriter.resume(path)
            finally:
                child.send_signal(signal.SIGKILL)
        with StoreWriter.resume(path) as writer:
            assert writer.traces >= acknowledged and writer.traces % 50 == 0
            assert_numbered(path, writer.traces, WIDE)


def flip(path):
    content = bytearray(path.read_bytes())
    content[9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("chunk", ["traces/c.1.0", "labels/c.0", "data/input/c.1.0"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda path: os.truncate(path, 100), "has the wrong size"),
        (flip, "fails its checksum"),
        (lambda path: path.write_bytes(bytes(path.stat().st_size)), "fails its checksum"),
    ],
)
def test_damage_in_the_middle_is_an_error_and_is_left_alone(tmp_path, chunk, damage, message):
    with new_store(tmp_path / "s", 16) as writer:
        for size in (10, 69_990):
            writer.append(numbered_batch(writer.traces, size, 16))
    path = writer.path
    damage(path / chunk)
    before = contents(path)
    for use in (lambda: assert_numbered(path, 70_000, 16), lambda: StoreWriter.resume(path)):
        with pytest.raises(
            InputError, match=rf"{chunk}, for traces \S+ to \S+, {message}"
        ) as error:
            use()
    assert contents(path) == before
    with open_traces(path, exclude=str(error.value).split()[-1].rstrip(".")) as rest:
        assert sum(len(batch.labels) for batch in rest.batches()) in (4464, 37_232)
        assert len(rest.data("input", 0, rest.traces)) == rest.traces


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("traces/zarr.json", {"shape": [10**15, 4]}, "is missing"),
        ("traces/zarr.json", {"shape": [9, 10**12]}, "is damaged"),
        ("traces/zarr.json", {"data_type": "object"}, "is damaged"),
        ("traces/zarr.json", {"attributes": {"data": ["../../other"]}}, "not those of a store"),
        ("labels/zarr.json", {"shape": [3]}, "labels has 3 rows for 9 traces"),
        ("zarr.json", {"attributes": {"sharesmith": {"format": 2}}}, "format 2.*Upgrade"),
    ],
)
def test_false_metadata_is_refused(tmp_path, file, change, message):
    path = numbered_store(tmp_path / "s", 9, 4)
    (path / file).write_text(json.dumps(json.loads((path / file).read_text()) | change))
    with pytest.raises(InputError, match=message):
        open_traces(path)


def test_nothing_is_replaced_and_a_store_has_one_writer(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for place in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(InputError, match="is not a trace store"):
            new_store(place, 4)
        with pytest.raises(InputError, match="nothing to resume"):
            StoreWriter.resume(place)
    path = numbered_store(tmp_path / "s", 9, 4)
    with pytest.raises(InputError, match="already holds a trace store"):
        new_store(path, 4)
    with StoreWriter.resume(path), pytest.raises(InputError, match="Another capture"):
        StoreWriter.resume(path)
    assert_numbered(path, 9, 4)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["s", "thesis.tex"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"traces": np.zeros((2, 5), "i4")}, r"needs int32 \(2, 4\)"),
        ({"traces": np.zeros((2, 4))}, "as float64"),
        ({"labels": np.array([0, 256])}, "must be 0 or 1"),
        ({"data": {}}, r"holds \['input', 'labels'\]"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused(tmp_path, change, message):
    path = numbered_store(tmp_path / "s", 9, 4)
    with StoreWriter.resume(path) as writer, pytest.raises(InputError, match=message):
        writer.append(Batch(**vars(numbered_batch(9, 2, 4)) | change))
    assert_numbered(path, 9, 4)


def test_a_place_is_checked_before_any_work(tmp_path):
    path = numbered_store(tmp_path / "s", 9, 4)
    for place, resume in ((path, True), (tmp_path / "new/s", True), (tmp_path / "new/s", False)):
        StoreWriter.check_place(place, resume=resume)
    for place, resume, message in (
        (path, False, "already holds a trace store"),
        (tmp_path, True, "is not a trace store"),
        (path / "zarr.json/s", False, "Cannot write"),
    ):
        with pytest.raises(InputError, match=message):
            StoreWriter.check_place(place, resume=resume)
    assert list(tmp_path.iterdir()) == [path]


def test_memory_does_not_grow_with_the_store(tmp_path):
    batch = numbered_batch(0, 200, WIDE)
    tracemalloc.start()
    with new_store(tmp_path / "s", WIDE) as writer:
        for _ in range(25):
            writer.append(batch)
    with open_traces(tmp_path / "s") as stored:
        size = sum(each.traces.nbytes for each in stored.batches())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 100_000_000 and peak < 20_000_000
