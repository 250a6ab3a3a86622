"""What the writers of all formats share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._traces.rows import Rows, spans
from sharesmith._traces.source import ROLES, role_of

if TYPE_CHECKING:
    from sharesmith._traces.sets import TraceSet


def require_absent(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists. Remove it, or choose another name.")


def exported_data(traces: TraceSet) -> dict[str, Rows]:
    """Return a set's data and labels, under the names that other tools expect."""
    roles = [role_of(name) for name in traces.data_names]
    data: dict[str, Rows] = {}
    for name, role in zip(traces.data_names, roles, strict=True):
        key = role if role in ROLES and roles.count(role) == 1 else re.sub(r"[^\w:-]", "_", name)
        while key in data:
            key += "_"
        data[key] = traces.source.data[name]
    if traces.has_labels:
        data["labels"] = traces.label_rows
    return data


def exported_spans(traces: TraceSet, progress: Progress) -> Iterator[tuple[int, int]]:
    for start, stop in spans(0, traces.traces, traces.batch_rows):
        yield start, stop
        progress("Converting", stop, traces.traces)
