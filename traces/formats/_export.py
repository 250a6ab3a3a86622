"""What the writers of all formats share."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._traces.sets.rows import Rows, spans
from sharesmith._traces.sets.source import ROLES, role_of

if TYPE_CHECKING:
    from sharesmith._traces.sets.trace_set import TraceSet


def require_absent(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists. Remove it, or choose another name.")


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def exported_data(traces: TraceSet) -> dict[str, Rows]:
    """Return a set's data and labels, under the names that other tools expect."""
    roles = [role_of(name) for name in traces.data_names]
    data: dict[str, Rows] = {}
    for name, role in zip(traces.data_names, roles, strict=True):
        key = role if role in ROLES and roles.count(role) == 1 else _plain(name)
        data[unused_name(key, data)] = traces.source.data[name]
    for name, rows in traces.source.data.items():
        is_other_labels = name not in (*traces.data_names, traces.label_array)
        if is_other_labels and len(rows) == traces.traces:
            # They must not be mistaken for the labels that were chosen.
            key = "stored_" * traces.has_labels + _plain(name)
            data[unused_name(key, data)] = rows
    if traces.has_labels:
        data["labels"] = traces.label_rows
    return data


def left_out(traces: TraceSet) -> list[str]:
    """Say what a set's file holds that reaches no other format."""
    source = traces.source
    odd = [f"{n}, with {len(r):,} rows" for n, r in source.data.items() if len(r) != traces.traces]
    items = [*odd, *source.unread]
    return [f"Not carried over from {traces.path}: {'; '.join(items)}."] if items else []


def _plain(name: str) -> str:
    return re.sub(r"[^\w:-]", "_", name)


def exported_spans(traces: TraceSet, progress: Progress) -> Iterator[tuple[int, int]]:
    for start, stop in spans(0, traces.traces, traces.batch_rows):
        yield start, stop
        progress("Converting", stop, traces.traces)
