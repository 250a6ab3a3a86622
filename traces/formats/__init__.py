"""Other tools' trace files. Adding a format is adding one module here.

A module has `SUFFIXES` and `read(path, request) -> Source`. It may have `WRITES`, a suffix, and
`write(traces, path, progress) -> list[str]`, which returns its warnings. `NAMED_ARRAYS = True`
says that it heeds `request.dataset` and `request.transpose` itself, and `BARE_TABLE = True` that
nothing in the file says which way its traces run. Modules that start with `_` are helpers.
"""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._traces.axes import with_axes_checked, without_time_row
from sharesmith._traces.chunks import METADATA
from sharesmith._traces.formats import raw
from sharesmith._traces.formats._export import left_out as left_out
from sharesmith._traces.formats._export import require_absent
from sharesmith._traces.rows import MemoryRows
from sharesmith._traces.source import Request, Source, checked, join, listed, reading
from sharesmith._traces.store import is_store, read_store

if TYPE_CHECKING:
    from sharesmith._traces.sets import TraceSet

_FOLDER_SUFFIXES = (".trc", ".trs")


@cache
def formats() -> dict[str, ModuleType]:
    """Return each format's module, by suffix."""
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    modules = [import_module(f"{__name__}.{name}") for name in names]
    return {suffix: module for module in modules for suffix in module.SUFFIXES}


def read_source(path: Path, request: Request) -> Source:
    """Open a store, a file of any known format, or a folder of oscilloscope files."""
    with reading(path):
        path.stat()
        if is_store(path):
            return checked(_arranged(read_store(path), request))
        if path.is_dir():
            files = _files_in(path)
            joined = join(str(path), [read_source(file, request) for file in files])
            others = sorted(
                {f.name for f in path.iterdir() if f.name[0] != "."} - {f.name for f in files}
            )
            skipped = [f"{path}: only its {files[0].suffix} files are read, not {listed(others)}."]
            warnings = [*joined.warnings, *skipped * bool(others)]
            return replace(joined, files=list(map(str, files)), warnings=warnings)
        module = formats().get(path.suffix.lower(), raw if request.samples else None)
        if module is None or not path.is_file():
            raise InputError(
                f"{path} is not a known kind of trace file. Name a store, or a file that ends in "
                f"{', '.join(sorted(formats()))}."
            )
        if not path.stat().st_size:
            raise InputError(f"{path} is empty: it holds no traces.")
        source = module.read(path, request)
        if getattr(module, "NAMED_ARRAYS", False):
            return _as_table(source, request)
        source = _arranged(source, request)
        if getattr(module, "BARE_TABLE", False):
            return _as_table(_without_time(source), request)
        return checked(source)


def read_array(name: str, traces: ArrayLike, request: Request) -> Source:
    """Take traces that are already in memory."""
    if np.ma.is_masked(traces):
        raise InputError(f"Samples of {name} are masked. Leave out the traces that have them.")
    try:
        array = np.asarray(traces)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Cut them to one length.") from None
    if not array.ndim:
        raise InputError(f"Give a path or an array of traces, not {type(traces).__name__}.")
    return _as_table(_without_time(_arranged(Source(name, MemoryRows(array)), request)), request)


def writer_for(path: Path) -> Callable[[TraceSet, Path, Progress], list[str]]:
    """Return the function that writes a new file of this name."""
    writers: dict[str, Callable[[TraceSet, Path, Progress], list[str]]] = {
        module.WRITES: module.write for module in formats().values() if hasattr(module, "WRITES")
    }
    if path.suffix.lower() not in writers:
        raise InputError(f"The output must end in one of {', '.join(sorted(writers))}: {path}.")
    require_absent(path)
    return writers[path.suffix.lower()]


def _arranged(source: Source, request: Request) -> Source:
    if request.dataset is not None:
        raise InputError(f"{source.name} has no named arrays. Leave out --dataset.")
    if request.transpose:
        source = replace(source, traces=source.traces.transposed())
    return source


def _without_time(source: Source) -> Source:
    traces, warnings = without_time_row(source.name, source.traces)
    if source.data or not warnings:  # a row with labels or data is meant as a trace
        return source
    return replace(source, traces=traces, warnings=[*source.warnings, *warnings])


def _as_table(source: Source, request: Request) -> Source:
    """Check a format that does not itself say which way its traces run."""
    finite = checked(source)
    raw = replace(finite, traces=source.traces)  # a NaN is an error only in a trace that is used
    return replace(with_axes_checked(raw, request.transpose), traces=finite.traces)


def _files_in(folder: Path) -> list[Path]:
    """List a folder's trace files with their numbers in order: 9 comes before 10."""
    if (folder / METADATA).exists():
        raise InputError(f"{folder} is a damaged store, or a Zarr group of another program.")
    visible = [file for file in folder.iterdir() if file.name[0] != "." and file.is_file()]
    files = [file for file in visible if file.suffix.lower() in _FOLDER_SUFFIXES]
    if not files:
        raise InputError(
            f"{folder} is not a trace store, and holds no .trc or .trs files. Name the trace file."
        )
    channels = {found[0] for file in files if (found := re.match(r"[CFMZ]\d", file.name))}
    kinds = {file.suffix.lower() for file in files}
    for mixed in (kinds, channels if kinds == {".trc"} else set()):
        if len(mixed) > 1:
            raise InputError(
                f"{folder} mixes {' and '.join(sorted(mixed))} files. Give each its own folder."
            )
    return sorted(
        files, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.name), file.name)
    )
