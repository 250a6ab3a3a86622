"""The trace store: a Zarr 3 group that grows by whole batches. See docs/trace-files.md.

The shape of `traces` is the commit record. It is replaced last, in one rename, so a writer that
dies at any moment leaves every earlier batch, and either all or nothing of the current one.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike, atomic_path
from sharesmith._traces.campaign import Batch
from sharesmith._traces.chunks import DRAFT, METADATA, ChunkedArray, read_metadata, write_group
from sharesmith._traces.source import MAX_SAMPLES, ORIGINS, Source, reading

FORMAT = 1
# An append rewrites each array's last chunk, so chunks stay small; above all those of side arrays.
_TRACE_CHUNK_BYTES = 2 << 20
_DATA_CHUNK_BYTES = 64 << 10
_DATA_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_OWN_FILE = re.compile(
    rf"(data/)?{METADATA}|(traces|labels|data/[^/]+)/({METADATA}|{DRAFT}|c(\.\d+)+)"
)


def is_store(path: Path) -> bool:
    """Say whether a folder is a store of ours, of any version."""
    try:
        return "sharesmith" in read_metadata(path)["attributes"]
    except (ValueError, LookupError, TypeError):
        return False


def read_store(path: Path) -> Source:
    """Open the committed traces. A writer may go on appending meanwhile."""
    header, traces, others = _open(path)
    data = {name: array.first(len(traces)) for name, array in others.items()}
    return Source(str(path), traces, data, header["origin"], header["settings"])


def _open(path: Path) -> tuple[dict[str, Any], ChunkedArray, dict[str, ChunkedArray]]:
    """Return the header, the traces, and the other arrays by name, among them `labels`."""
    with reading(path):
        header = read_metadata(path)["attributes"]["sharesmith"]
        version = header.get("format") if isinstance(header, dict) else None
        if version != FORMAT:
            raise InputError(
                f"{path} is a store of format {version}, and this sharesmith reads format "
                f"{FORMAT}. Upgrade sharesmith."
            )
        traces = ChunkedArray.open(path / "traces")
        names = traces.attributes.get("data")
        if (
            header.get("origin") not in ORIGINS
            or not isinstance(header.get("settings"), dict)
            or not isinstance(names, list)
            or not all(isinstance(name, str) and _DATA_NAME.fullmatch(name) for name in names)
        ):
            raise ValueError("its attributes are not those of a store")
        others = {name: ChunkedArray.open(path / "data" / name) for name in names}
        others["labels"] = ChunkedArray.open(path / "labels")
        for name, array in others.items():
            if len(array) < len(traces):
                raise ValueError(f"{name} has {len(array):,} rows for {len(traces):,} traces")
    return header, traces, others


def _lock(path: Path) -> IO[bytes]:
    """Lock the one file that is never replaced. The system frees it when its holder dies."""
    import fcntl

    try:
        file = (path / METADATA).open("r+b")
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


def _is_occupied(path: Path) -> bool:
    return path.exists() and (not path.is_dir() or any(path.iterdir()))


def _require_replaceable(path: Path, replace: bool) -> None:
    if not is_store(path):
        raise InputError(f"{path} exists and is not a trace store. Choose another place.")
    if not replace:
        raise InputError(
            f"{path} already holds a trace store. Continue it with 'capture --resume', "
            "or choose another place."
        )
    for file in path.rglob("*"):
        if not file.is_dir() and not _OWN_FILE.fullmatch(file.relative_to(path).as_posix()):
            raise InputError(f"{file} is no part of the store. Move it, or choose another place.")


class StoreWriter:
    """The one writer of a store. Get it from `create` or `resume`."""

    def __init__(self, path: Path, lock: IO[bytes]) -> None:
        self.path, self._lock = path, lock
        try:
            header, self._traces, self._others = _open(path)
        except BaseException:
            lock.close()
            raise
        self.origin: str = header["origin"]
        self.settings: Mapping[str, Any] = header["settings"]

    @staticmethod
    def check_place(path: PathLike, *, resume: bool) -> None:
        """Refuse now a place that `create` or `resume` would refuse. A free place passes."""
        path = Path(path)
        if resume and is_store(path):
            StoreWriter.resume(path).close()
        elif _is_occupied(path):
            _require_replaceable(path, replace=False)
        else:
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
        replace: bool = False,
    ) -> Self:
        """Make an empty store. With `replace`, an older store goes; nothing else ever does."""
        require_choice("The origin", origin, ORIGINS)
        samples = require_integer("The number of samples", samples, 1, MAX_SAMPLES)
        sample_type = _storable("Traces", np.dtype(dtype))
        header = {"format": FORMAT, "origin": origin, "settings": dict(settings)}
        json.dumps(header, allow_nan=False)
        path, place = Path(path), Path(os.path.realpath(path))
        with ExitStack() as old_store, ExitStack() as on_failure:
            occupied = _is_occupied(place)
            if occupied:
                _require_replaceable(path, replace)
                old_store.enter_context(_lock(path))
            with atomic_path(place) as draft:
                write_group(draft, {"sharesmith": header})
                write_group(draft / "data", {})
                traces = ChunkedArray.empty(
                    draft / "traces", (samples,), sample_type, _TRACE_CHUNK_BYTES
                )
                traces.attributes = {"data": []}
                traces.commit(0)
                labels = ChunkedArray.empty(draft / "labels", (), np.dtype("u1"), _DATA_CHUNK_BYTES)
                labels.commit(0)
                lock = on_failure.enter_context(_lock(draft))
                if occupied:
                    old_store.callback(shutil.rmtree, place.rename(f"{draft}.old"))
            on_failure.pop_all()
        return cls(place, lock)

    @classmethod
    def resume(cls, path: PathLike) -> Self:
        """Open a store to append after its last whole batch."""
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

    def append(self, batch: Batch) -> None:
        """Store a batch for good, or raise and store none of it."""
        if self._lock.closed:
            raise InputError(f"The writer of {self.path} is closed.")
        blocks = {**batch.data, "labels": batch.labels.astype(np.uint8)}
        if not self.traces:
            self._declare(batch.data)
        self._check(batch, blocks)
        before = self.traces
        after = before + len(batch.traces)
        try:
            self._traces.write(batch.traces)
            for name, array in self._others.items():
                # After an interrupted append a side array can be ahead of the traces.
                array.shape = (before, *array.shape[1:])
                array.write(blocks[name])
            for array in (*self._others.values(), self._traces):
                array.commit(after)
        except OSError as error:
            for array in self._others.values():
                with suppress(OSError):
                    array.commit(before)
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. The store is whole, with "
                f"{before:,} traces. Make room, then continue with --resume."
            ) from None

    def close(self) -> None:
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _declare(self, data: Mapping[str, NDArray[Any]]) -> None:
        """Let the first batch decide what data each trace has."""
        self._others = {"labels": self._others["labels"]}
        for name, block in data.items():
            if name == "labels" or not _DATA_NAME.fullmatch(name) or 0 in block.shape[1:]:
                raise InputError(f"A store cannot hold data named {name!r} of shape {block.shape}.")
            self._others[name] = ChunkedArray.empty(
                self.path / "data" / name,
                block.shape[1:],
                _storable(name, block.dtype),
                # A simulator's large batches would spend their time on many small files.
                min(max(block.nbytes, _DATA_CHUNK_BYTES), _TRACE_CHUNK_BYTES),
            )
        self._traces.attributes = {"data": list(data)}

    def _check(self, batch: Batch, blocks: Mapping[str, NDArray[Any]]) -> None:
        if blocks.keys() != self._others.keys():
            raise InputError(
                f"The batch has {sorted(blocks)}, but {self.path} holds {sorted(self._others)}."
            )
        if not ((batch.labels == 0) | (batch.labels == 1)).all():
            raise InputError("Each label must be 0 or 1.")
        pairs = [(name, array, blocks[name]) for name, array in self._others.items()]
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
