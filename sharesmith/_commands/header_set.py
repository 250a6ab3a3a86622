"""Any trace source as a trace header set for scared."""

from __future__ import annotations

import warnings
from typing import Any

from sharesmith._base.files import PathLike
from sharesmith._base.scared_extra import import_scared
from sharesmith._traces.sets.trace_set import open_traces


def header_set(path: PathLike, **options: Any) -> Any:
    """Open a store or any trace file as a scared `TraceHeaderSet`, which reads on demand.

    `options` are those with which `tvla` reads a file: `labels`, `versus`, `by`, `byte`, `bit`,
    `value`, `data`, `dataset`, `transpose`, `unsigned`, `dtype` and `samples`. The metadata are the
    stored data, also as `plaintext`, `ciphertext` and `key` where they have other names, and
    `labels` if there are any. The headers are `origin` and a store's settings.
    """
    estraces = import_scared("header_set").traces
    from sharesmith._traces.sets.scared_reader import Reader

    traces = open_traces(path, **options)
    for warning in traces.warnings:
        warnings.warn(warning, stacklevel=2)
    reader = Reader(traces, range(traces.traces))
    return estraces.traces.trace_header_set.build_trace_header_set(reader, traces.path)
