"""The trace store: a Zarr 3 group that grows by whole batches. See docs/reference/trace-files.md.

The shape of `traces` is the commit record. It is replaced last, in one rename, so a writer that
dies at any moment leaves every earlier batch, and either all or nothing of the current one.
A power cut keeps no such order, so the store is also flushed at intervals: its chunks, then its
metadata, then a checkpoint that says how many traces are safe.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike, atomic_path
from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.sets.rows import spans
from sharesmith._traces.sets.source import MAX_SAMPLES, ORIGINS, reading
from sharesmith._traces.store.chunks import METADATA, ChunkedArray, sync, write_group
from sharesmith._traces.store.state import DATA_NAME, FORMAT, UNFLUSHED, is_store, open_state

FLUSH_SECONDS = 5.0
# Whoever opens a store checks all that is not flushed, so that must stay quick to read.
_FLUSH_BYTES = 512 << 20
# An append rewrites each array's last chunk, so chunks stay small; above all those of side arrays.
_TRACE_CHUNK_BYTES = 2 << 20
_DATA_CHUNK_BYTES = 64 << 10


def _lock(path: Path) -> IO[bytes]:
    """Lock the one file that is never replaced. The system frees it when its holder dies."""
    import fcntl

    try:
        file = (path / METADATA).open("a+b")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InputError(
            f"Another capture is writing to {path}. Wait for it, or choose another place."
        ) from None
    return file


def _require_free(path: Path) -> None:
    if is_store(path):
        raise InputError(
            f"{path} already holds a trace store. Continue it with 'capture --resume', "
            "or choose another place."
        )
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not a trace store. Choose another place.")


class StoreWriter:
    """The one writer of a store. Get it from `create` or `resume`."""

    def __init__(self, path: Path, lock: IO[bytes]) -> None:
        self.path, self._lock = path, lock
        try:
            self._state = state = open_state(path)
            if state.bad_data:
                raise InputError(
                    f"{path} cannot be resumed, and is left as it is: {'; '.join(state.bad_data)}. "
                    "No power cut explains that. Its traces and labels can still be tested. Copy "
                    "the store again, or capture into a new one."
                )
            with reading(path):
                for array in state.arrays.values():
                    for span in spans(0, len(array), array.chunk_rows):
                        array.read(*span)  # more traces must not be piled on a damaged middle
        except BaseException:
            lock.close()
            raise
        self._traces = state.traces
        self.claimed = state.claimed
        self.origin: str = state.header["origin"]
        self.settings: Mapping[str, Any] = state.header["settings"]
        self.warnings = [f"{state.damage} It was resumed from there."] if state.damage else []
        self._flushed_at: float | None = None

    @staticmethod
    def check_place(path: PathLike, *, resume: bool) -> None:
        """Refuse now a place that `create` or `resume` would refuse. A free place passes."""
        path = Path(path)
        if resume and is_store(path):
            with _lock(path):
                open_state(path)
            return
        _require_free(path)
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise InputError(f"Cannot write {path} in {parent}. Choose another place.")

    @classmethod
    def create(
        cls,
        path: PathLike,
        *,
        origin: str,
        samples: int,
        dtype: DTypeLike,
        settings: Mapping[str, Any],
    ) -> Self:
        """Make an empty store. Nothing is ever replaced."""
        require_choice("The origin", origin, ORIGINS)
        samples = require_integer("The number of samples", samples, 1, MAX_SAMPLES)
        sample_type = _storable("Traces", np.dtype(dtype))
        header = {"format": FORMAT, "origin": origin, "settings": dict(settings)}
        json.dumps(header, allow_nan=False)
        _require_free(Path(path))
        place = Path(os.path.realpath(path))
        with ExitStack() as on_failure:
            with atomic_path(place) as draft:
                write_group(draft, {"sharesmith": header})
                write_group(draft / "data", {})
                traces = ChunkedArray.empty(
                    draft / "traces", (samples,), sample_type, _TRACE_CHUNK_BYTES
                )
                traces.attributes = {"data": []}
                labels = ChunkedArray.empty(draft / "labels", (), np.dtype("u1"), _DATA_CHUNK_BYTES)
                for array in (traces, labels):
                    array.folder.mkdir()
                    array.flush_metadata()
                sync(draft)
                lock = on_failure.enter_context(_lock(draft))
            with suppress(PermissionError):  # a folder may be writable and not readable
                sync(place.parent)
            on_failure.pop_all()
        return cls(place, lock)

    @classmethod
    def resume(cls, path: PathLike) -> Self:
        """Open a store to append after its last whole trace. Nothing is written yet."""
        path = Path(path)
        if not is_store(path):
            raise InputError(f"{path} is not a trace store, so there is nothing to resume.")
        return cls(path.absolute(), _lock(path))

    @property
    def traces(self) -> int:
        return len(self._traces)

    @property
    def samples(self) -> int:
        return self._traces.shape[1]

    def repair(self) -> None:
        """Make the whole traces of a damaged store all that it claims, and keep the rest."""
        if not self._state.damage:
            return
        folder = self._state.set_aside()
        self.warnings.append(f"The files that the mend replaces are kept in {folder}.")
        with self._writing():
            # In place, since the lock is on this file. The checkpoint has a copy meanwhile.
            self._flush()
            self._lock.truncate(0)
            self._lock.write(json.dumps(self._state.root, indent=2).encode())
            self._lock.flush()
            sync(self.path / METADATA)
        self._state.damage = None

    def append(self, batch: Batch) -> None:
        """Store a whole batch or none of it, and flush the store if that is due."""
        if self._lock.closed:
            raise InputError(f"The writer of {self.path} is closed.")
        self.repair()
        blocks = {**batch.data, "labels": batch.labels.astype(np.uint8)}
        if not self.traces:
            self._declare(batch.data)
        self._check(batch, blocks)
        with self._writing():
            if not self.traces:
                self._state.write_checkpoint()
                self._flushed_at = time.monotonic()
            elif self._flushed_at is None:
                self._flush()
            self._commit({**blocks, "traces": batch.traces})
            if self._is_flush_due():
                self._flush()

    def close(self) -> None:
        """Flush what was written, and give up the lock."""
        if self._lock.closed:
            return
        with self._lock, self._writing():
            if self._flushed_at is not None:
                self._flush(is_last=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except InputError:
            if not isinstance(error, Exception):  # or else the first error names the cause
                raise

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. The store is whole, with "
                f"{self.traces:,} traces. Make room, then continue with --resume."
            ) from None

    def _commit(self, blocks: Mapping[str, NDArray[Any]]) -> None:
        before, attributes = self.traces, self._traces.attributes
        checksums = dict(attributes.get(UNFLUSHED, {}))
        others = self._state.others.values()
        try:
            for node, array in self._state.arrays.items():
                checksums[node] = checksums.get(node, {}) | array.write(blocks[Path(node).name])
            self._traces.attributes = {**attributes, UNFLUSHED: checksums}
            for array in (*others, self._traces):
                array.commit(before + len(blocks["traces"]))
        except BaseException as error:
            self._traces.attributes = attributes
            for array in self._state.arrays.values():
                array.shape = (before, *array.shape[1:])
            for array in others if isinstance(error, OSError) else ():
                with suppress(OSError):
                    array.commit(before)
            raise

    def _is_flush_due(self) -> bool:
        waiting = (self.traces - self._state.flushed) * self._traces.row_bytes
        seconds = time.monotonic() - (self._flushed_at or 0)
        return waiting >= _FLUSH_BYTES or seconds >= FLUSH_SECONDS

    def _flush(self, *, is_last: bool = False) -> None:
        state, others = self._state, self._state.others.values()
        # A chunk of labels or data serves many chunks of traces, so its spare is always kept.
        for array in others:
            array.flush_rows(state.flushed, spare=True)
        self._traces.flush_rows(state.flushed, spare=not is_last)
        sync(self.path / "data")
        self._traces.attributes.pop(UNFLUSHED, None)
        if state.damage:  # it must never vouch for more traces than the metadata has
            state.write_checkpoint()
        for array in (*others, self._traces):
            array.flush_metadata()
        state.write_checkpoint()
        for array in state.arrays.values():
            array.remove_spares(keep_last=array is not self._traces or not is_last)
        state.flushed, self._flushed_at = self.traces, time.monotonic()

    def _declare(self, data: Mapping[str, NDArray[Any]]) -> None:
        """Let the first batch decide what data each trace has."""
        arrays = {"traces": self._traces}
        for name, block in data.items():
            is_free_name = DATA_NAME.fullmatch(name) and name not in ("labels", "traces")
            if not is_free_name or 0 in block.shape[1:]:
                raise InputError(f"A store cannot hold data named {name!r} of shape {block.shape}.")
            arrays[f"data/{name}"] = ChunkedArray.empty(
                self.path / "data" / name,
                block.shape[1:],
                _storable(name, block.dtype),
                # A simulator's large batches would spend their time on many small files.
                min(max(block.nbytes, _DATA_CHUNK_BYTES), _TRACE_CHUNK_BYTES),
            )
        self._state.arrays = {**arrays, "labels": self._state.arrays["labels"]}
        self._traces.attributes = {"data": list(data)}

    def _check(self, batch: Batch, blocks: Mapping[str, NDArray[Any]]) -> None:
        others = self._state.others
        if blocks.keys() != others.keys():
            raise InputError(
                f"The batch has {sorted(blocks)}, but {self.path} holds {sorted(others)}."
            )
        if not ((batch.labels == 0) | (batch.labels == 1)).all():
            raise InputError("Each label must be 0 or 1.")
        pairs = [(name, array, blocks[name]) for name, array in others.items()]
        for name, array, block in [("traces", self._traces, batch.traces), *pairs]:
            shape = (len(batch.traces), *array.shape[1:])
            if block.shape != shape or not np.can_cast(block.dtype, array.dtype):
                raise InputError(
                    f"The batch has {name} as {block.dtype} {block.shape}, but {self.path} "
                    f"needs {array.dtype} {shape}."
                )


def _storable(what: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InputError(f"{what} must be integers or floats of at most 64 bits, not {dtype}.")
    return dtype
