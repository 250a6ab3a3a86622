"""Other tools' trace files. Adding a format is adding one module here.

A module has `SUFFIXES` and `read(path, request) -> Source`. Where formats share a suffix, all but
one have `recognises(path, request) -> bool`, and are asked first. A module may have `WRITES`, a
suffix, and `write(traces, path, progress) -> list[str]`, which returns its warnings.
`NAMED_ARRAYS = True` says that it heeds `request.dataset` and `request.transpose` itself, and
`BARE_TABLE = True` that nothing in the file says which way its traces run. A source that has a
`channel` needs neither. Modules that start with `_` are helpers.
"""

from __future__ import annotations

import pkgutil
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from sharesmith._base.errors import InputError
from sharesmith._traces.formats import delimited, raw, zarr_arrays
from sharesmith._traces.formats._scopes import read_folder
from sharesmith._traces.sets.axes import with_axes_checked, without_time_row
from sharesmith._traces.sets.rows import MemoryRows
from sharesmith._traces.sets.source import ReadRequest, Source, checked, reading
from sharesmith._traces.store.state import is_store, read_store


@cache
def formats() -> list[ModuleType]:
    """Return each format's module, with those first that tell their files by the content."""
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
    modules = [import_module(f"{__name__}.{name}") for name in names]
    return sorted(modules, key=lambda module: not hasattr(module, "recognises"))


def read_source(path: Path, request: ReadRequest) -> Source:
    """Open a store, a file of any known format, or a folder of oscilloscope files."""
    with reading(path):
        path.stat()
        if is_store(path):
            return checked(_arranged(read_store(path), request))
        if zarr_arrays.is_zarr(path):
            return _as_table(zarr_arrays.read(path, request), request)
        if not path.is_dir():
            return _read_file(path, request)
        source = read_folder(path, request, _read_file)
        # A file of one row shows nothing by itself: it may be the time axis of the others.
        is_bare = Path(source.files[0]).suffix.lower() in (*raw.SUFFIXES, *delimited.SUFFIXES)
        return with_axes_checked(source, request.transpose) if is_bare else source


def _read_file(path: Path, request: ReadRequest) -> Source:
    with reading(path):
        module = _format_of(path, request)
        source = module.read(path, request)
        if source.channel is not None:
            return checked(source)
        if getattr(module, "NAMED_ARRAYS", False):
            return _as_table(source, request)
        source = _arranged(source, request)
        if getattr(module, "BARE_TABLE", False):
            return _as_table(_without_time(source), request)
        return checked(source)


def _format_of(path: Path, request: ReadRequest) -> ModuleType:
    modules = [module for module in formats() if path.suffix.lower() in module.SUFFIXES]
    if not (modules or request.samples) or not path.is_file():
        suffixes = sorted({suffix for module in formats() for suffix in module.SUFFIXES})
        raise InputError(
            f"{path} is not a known kind of trace file. Name a store, or a file that ends in "
            f"{', '.join(suffixes)}. For raw samples, give --dtype and --samples."
        )
    if not path.stat().st_size:
        raise InputError(f"{path} is empty: it holds no traces.")
    fitting = (m for m in modules if not hasattr(m, "recognises") or m.recognises(path, request))
    return next(fitting, raw)


def read_array(name: str, traces: ArrayLike, request: ReadRequest) -> Source:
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


def _arranged(source: Source, request: ReadRequest) -> Source:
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


def _as_table(source: Source, request: ReadRequest) -> Source:
    """Check a format that does not itself say which way its traces run."""
    finite = checked(source)
    raw = replace(finite, traces=source.traces)  # a NaN is an error only in a trace that is used
    return replace(with_axes_checked(raw, request.transpose), traces=finite.traces)
