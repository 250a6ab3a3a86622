"""Finding the traces, and the data that goes with them, among a file's named arrays."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from sharesmith._base.errors import InputError, suggestion
from sharesmith._traces.sets.axes import without_time_row
from sharesmith._traces.sets.rows import Rows
from sharesmith._traces.sets.side_data import as_numbers, repeated
from sharesmith._traces.sets.source import ROLES, ReadRequest, Source, listed, role_of

_TRACE_NAMES = ("traces", "trace", "samples", "waves", "wave", "waveforms")
_KEY_BYTES = (8, 10, 16, 24, 32, 48, 64)


def named_source(
    title: str, arrays: Mapping[str, Rows], request: ReadRequest, unreadable: Sequence[str] = ()
) -> Source:
    """Pick the traces from arrays named by path, and say what else the file holds.

    Their data lies beside them, in a table beside them, or under `metadata`.
    """
    chosen = trace_array(title, arrays, request.dataset)
    traces = arrays[chosen]
    if request.transpose and len(traces.shape) == 2:
        traces = traces.transposed()
    traces, warnings = without_time_row(title, traces)
    group, other = posixpath.dirname(chosen), (request.other_class or chosen).strip("/")
    data, unused = {}, list(unreadable)
    for path, rows in arrays.items():
        if path in (chosen, other) or not len(rows) * rows.row_bytes:
            continue
        name = posixpath.basename(path)
        if not _is_beside(path, rows, group):
            if not _is_beside(path, rows, posixpath.dirname(other)):
                unused.append(f"{path} {rows.shape}")
            continue
        by_column = len(rows.shape) == 2 and rows.shape[1] == len(traces)
        if by_column and (request.transpose or len(rows) != len(traces)):
            rows = rows.transposed()
        is_one_key = role_of(name) == "key" and len(rows) != len(traces) and _is_one_value(rows)
        # Labels of another length are kept, to be refused when they are used.
        if len(rows) != len(traces) and role_of(name) != "labels" and not is_one_key:
            unused.append(f"{path} {rows.shape}")
        elif (numbers := as_numbers(title, name, rows, warnings)) is not None:
            numbers = repeated(numbers, len(traces)) if is_one_key else numbers
            data[path if name in data else name] = numbers
    if unused:
        warnings.append(
            f"{title}: these are neither the {len(traces):,} traces nor data with a row for "
            f"each, and are left out: {listed(unused)}."
        )
    return Source(title, traces, data, warnings=warnings)


def _is_one_value(rows: Rows) -> bool:
    """Tell whether an array is a single row or string, or a column of a key's bytes."""
    is_column = rows.dtype.kind in "iuf" and rows.row_bytes == rows.dtype.itemsize
    return len(rows) == 1 or (is_column and len(rows) in _KEY_BYTES)


def _is_beside(path: str, rows: Rows, group: str) -> bool:
    parent = posixpath.dirname(path)
    places = (parent, posixpath.dirname(parent)) if rows.is_field else (parent,)
    return any(place in (group, posixpath.join(group, "metadata")) for place in places)


def trace_array(title: str, arrays: Mapping[str, Rows], wanted: str | None) -> str:
    arrays = {path: rows for path, rows in arrays.items() if rows.dtype.kind in "biuf"}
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
