"""A store after a power cut: its whole traces can be read, and the capture goes on."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import sharesmith
from sharesmith._base.errors import InputError
from sharesmith._traces.sets.trace_set import open_traces
from sharesmith._traces.store import chunks
from sharesmith._traces.store import group as store
from sharesmith._traces.store.group import StoreWriter
from sharesmith._traces.store.state import open_state
from support.designs import catalogue_design
from support.traces.trace_files import assert_numbered, contents, new_store, numbered_batch

SAMPLES, CHUNK = 8, 64
DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "missing": lambda content: None,
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(store, "_TRACE_CHUNK_BYTES", CHUNK * SAMPLES * 4)
    monkeypatch.setattr(store, "_DATA_CHUNK_BYTES", 128)
    monkeypatch.setattr(chunks.os, "fsync", lambda descriptor: None)


@pytest.fixture
def path(tmp_path, small_chunks):
    with new_store(tmp_path / "s", SAMPLES) as writer:
        for _ in range(10):
            writer.append(numbered_batch(writer.traces, 30, SAMPLES))
    return writer.path


def spoil(file, kind):
    content = DAMAGE[kind](file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)


def finish(path, total):
    with StoreWriter.resume(path) as writer:
        writer.append(numbered_batch(writer.traces, total - writer.traces, SAMPLES))
    with open_traces(path) as stored:
        assert stored.warnings == []
    assert_numbered(path, total, SAMPLES)
    return writer.warnings


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize(
    ("files", "whole", "words"),
    [
        (["traces/c.4.0"], 256, "the last 44 of its 300 are left out"),
        (["traces/c.4.0", "traces/c.3.0", "traces/c.2.0"], 128, "the last 172 of its 300"),
        (["labels/c.2"], 300, "its spare is read"),
        (["labels/c.2", "labels/flushed.2"], 256, "the last 44 of its 300"),
        (["traces/zarr.json"], 300, "after its last flush are left out"),
        (["zarr.json", "labels/zarr.json", "data/input/zarr.json"], 300, "the last 0 of its 300"),
        (["traces/zarr.json", "traces/c.4.0", "labels/c.2"], 256, "the last 44 of its 300"),
        (["traces/flushed.json", "traces/c.4.0"], 256, "the last 44 of its 300"),
    ],
)
def test_whole_traces_are_read_and_resumed(path, files, whole, words, kind):
    for file in files:
        spoil(path / file, kind)
    before = contents(path)
    assert_numbered(path, whole, SAMPLES)
    with open_traces(path) as stored:
        assert f"{whole} traces are whole" in stored.warnings[0] and words in stored.warnings[0]
    assert contents(path) == before
    on_disk = {file: file.read_bytes() for file in path.glob("traces/c.*")}
    warnings = finish(path, 330)
    assert words in warnings[0] and f"kept in {path}.cut-1" in warnings[1]
    for file, content in on_disk.items():
        if file.read_bytes() != content:
            assert Path(f"{path}.cut-1", f"old-traces-{file.name}").read_bytes() == content
    expected = numbered_batch(0, 330, SAMPLES)
    assert np.array_equal(zarr.open_group(path, mode="r")["labels"][:], expected.labels)


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("files", ["*.4*", "[cf]*"])
def test_damage_in_flushed_data_costs_no_trace(path, files, kind):
    for file in (path / "data/input").glob(files):
        spoil(file, kind)
    before = contents(path)
    with open_traces(path) as stored:
        traces = np.vstack([batch.traces for batch in stored.batches()])
        assert "can be tested without that data" in stored.warnings[0]
    assert np.array_equal(traces, numbered_batch(0, 300, SAMPLES).traces)
    with pytest.raises(InputError, match=r"cannot be resumed.*data/input/c"):
        StoreWriter.resume(path)
    assert contents(path) == before


def test_a_store_with_no_whole_trace_says_so_and_starts_again(path):
    for chunk in path.glob("traces/c.*"):
        spoil(chunk, "empty")
    with pytest.raises(InputError, match=r"0 traces are whole.*capture --resume"):
        open_traces(path)
    finish(path, 100)


class Disk:
    """Knows what was synced, by inode. A cut leaves each other file in any state that it can."""

    def __init__(self, root, monkeypatch):
        self.root, self.cuts = root, []
        self._safe, self._named, self._versions = set(), {}, {}
        self._pins = root.with_name("pins")  # links, so that no inode is used twice
        self._pins.mkdir()
        self._random = random.Random(1)
        monkeypatch.setattr(chunks.os, "fsync", self._sync)

    def _files(self):
        files = {file: file.stat().st_ino for file in self.root.rglob("*") if file.is_file()}
        for file, inode in files.items():
            if not (self._pins / str(inode)).exists():
                os.link(file, self._pins / str(inode))
            self._versions.setdefault(file, set()).add(inode)
        return {file: inode for file, inode in files.items() if file.name != "draft"}

    def _sync(self, descriptor):
        inode, files = os.fstat(descriptor).st_ino, self._files()
        self._safe.add(inode)
        for file in self._versions:
            if file.parent.stat().st_ino == inode:
                self._named[file] = files.get(file)
                self._versions[file] = {files[file]} if file in files else set()

    def take_as_safe(self):
        self._named = self._files()
        self._safe |= set(self._named.values())

    def cut(self, place):
        for file in self._files().keys() | self._named.keys():
            inode = self._random.choice([self._named.get(file), *sorted(self._versions[file])])
            content = None if inode is None else (self._pins / str(inode)).read_bytes()
            if content and inode not in self._safe and self._random.random() < 0.3:
                content = DAMAGE[self._random.choice(["empty", "truncated", "zeros"])](content)
            copy = place / file.relative_to(self.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if content is not None:
                copy.write_bytes(content)


@pytest.mark.usefixtures("small_chunks")
def test_no_cut_loses_a_flushed_trace_or_gives_a_wrong_one(tmp_path, monkeypatch):
    writer = new_store(tmp_path / "s", SAMPLES)
    disk = Disk(writer.path, monkeypatch)
    disk.take_as_safe()
    flushed, short = 0, 0
    for step in range(16):
        is_due = step % 4 == 2
        monkeypatch.setattr(store, "FLUSH_SECONDS", 0 if is_due else 1e9)
        writer.append(numbered_batch(writer.traces, 25, SAMPLES))
        flushed = writer.traces if is_due else flushed
        for _ in range(6):
            disk.cut(place := tmp_path / "cut")
            whole = len(open_state(place).traces)
            assert flushed <= whole <= writer.traces
            if whole:
                assert_numbered(place, whole, SAMPLES)
            short += whole < writer.traces
            with monkeypatch.context() as patch:
                patch.setattr(chunks.os, "fsync", lambda descriptor: None)
                finish(place, 420)
            shutil.rmtree(place)
    writer.close()
    disk.cut(place)
    assert_numbered(place, 400, SAMPLES)
    assert short > 20


def test_the_commands_after_an_emptied_last_chunk(tmp_path, cli):
    design = catalogue_design("gift", 3).directory
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    sharesmith.capture(design, target="sim-m4", n=20_000, output=whole)
    shutil.copytree(whole, cut)
    last = max(cut.glob("traces/c.*"), key=lambda chunk: int(Path(chunk.stem).suffix[1:]))
    spoil(last, "empty")
    tested = cli("tvla", cut, "--json")
    left = 20_000 - tested.json["traces"]
    words = f"the last {left:,} of its 20,000 are left out"
    assert tested.code == 0 and 0 < left < 20_000 and words in tested.json["warnings"][0]
    assert words in cli("convert", cut, "-o", tmp_path / "a.ets").out
    before, resume = contents(cut), ("capture", design, "--target", "sim-m4", "-o", cut, "--resume")
    assert cli(*resume, "--seed", 9).code == 2 and contents(cut) == before
    fewer = cli(*resume, "-n", 19_999)
    assert fewer.code == 2 and "already has 20,000" in fewer.err and contents(cut) == before
    assert cli(*resume).code == 0 and contents(cut) == contents(whole)
