"""Finding the traces, and the data that goes with them, among a file's named arrays."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping

from sharesmith._base.errors import InputError, suggestion
from sharesmith._traces.rows import Rows
from sharesmith._traces.source import ROLES, Request, Source, role_of

_TRACE_NAMES = ("traces", "trace", "samples", "waves", "wave", "waveforms")


def named_source(title: str, arrays: Mapping[str, Rows], request: Request) -> Source:
    """Pick the traces from arrays named by path. Its data lies beside it, or under `metadata`."""
    chosen = _trace_array(title, arrays, request.dataset)
    traces = arrays[chosen]
    if request.transpose and len(traces.shape) == 2:
        traces = traces.transposed()
    group = posixpath.dirname(chosen)
    data = {}
    for path, rows in arrays.items():
        parent, name = posixpath.split(path)
        beside = parent in (group, posixpath.join(group, "metadata"))
        if path == chosen or not beside or rows.dtype.kind not in "biuf" or not rows.row_bytes:
            continue
        by_column = len(rows.shape) == 2 and rows.shape[1] == len(traces)
        if by_column and (request.transpose or len(rows) != len(traces)):
            rows = rows.transposed()
        # Labels of another length are kept, to be refused when they are used.
        if len(rows) == len(traces) or role_of(name) == "labels":
            data[name] = rows
    return Source(title, traces, data)


def _trace_array(title: str, arrays: Mapping[str, Rows], wanted: str | None) -> str:
    listing = ", ".join(f"{path} {rows.shape}" for path, rows in arrays.items()) or "none"
    if wanted is not None:
        if wanted.strip("/") not in arrays:
            raise InputError(
                f"{title} has no array {wanted!r}.{suggestion(wanted, arrays)} It has: {listing}."
            )
        return wanted.strip("/")
    candidates = [path for path in arrays if posixpath.basename(path).lower() in _TRACE_NAMES] or [
        path
        for path, rows in arrays.items()
        if len(rows.shape) == 2
        and min(rows.shape) > 1
        and role_of(posixpath.basename(path)) not in ROLES
    ]
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which array of {title} holds the traces. Name it with --dataset. "
            + "If each class has its own, name the other with --versus-dataset. "
            * (len(candidates) > 1)
            + f"Its numeric arrays are: {listing}."
        )
    return candidates[0]
