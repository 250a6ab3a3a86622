"""Writing a set in another format, with a note of what that format has no place for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._traces.formats import formats
from sharesmith._traces.sets.rows import Rows, spans
from sharesmith._traces.sets.source import ORIGINS, ROLES, UNSCALED, Source, limits_in, role_of
from sharesmith._traces.sets.trace_set import TraceSet


def writer_for(path: Path) -> Callable[[TraceSet, Path, Progress], list[str]]:
    """Return the function that writes a new file of this name."""
    writers: dict[str, Callable[[TraceSet, Path, Progress], list[str]]] = {
        module.WRITES: module.write for module in formats() if hasattr(module, "WRITES")
    }
    if path.suffix.lower() not in writers:
        raise InputError(f"The output must end in one of {', '.join(sorted(writers))}: {path}.")
    require_absent(path)
    return writers[path.suffix.lower()]


def require_absent(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists. Remove it, or choose another name.")


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def data_of(traces: TraceSet) -> dict[str, Rows]:
    """Return a set's data and labels, under the names that other tools expect."""
    roles = [role_of(name) for name in traces.data_names]
    data: dict[str, Rows] = {}
    for name, role in zip(traces.data_names, roles, strict=True):
        key = role if role in ROLES and roles.count(role) == 1 else _plain(name)
        data[unused_name(key, data)] = traces.source.data[name]
    chosen = traces.labelling.stored if traces.has_labels else None
    for name, rows in traces.source.data.items():
        is_other_labels = name not in (*traces.data_names, chosen)
        if is_other_labels and len(rows) == traces.traces:
            # They must not be mistaken for the labels that were chosen.
            key = "stored_" * traces.has_labels + _plain(name)
            data[unused_name(key, data)] = rows
    if traces.has_labels:
        data["labels"] = traces.labelling.rows
    return data


def left_out(traces: TraceSet) -> list[str]:
    """Say what a set's file holds that reaches no other format."""
    source = traces.source
    odd = [f"{n}, with {len(r):,} rows" for n, r in source.data.items() if len(r) != traces.traces]
    items = [*odd, *source.unread]
    return [f"Not carried over from {traces.path}: {'; '.join(items)}."] if items else []


def _plain(name: str) -> str:
    return re.sub(r"[^\w:-]", "_", name)


def spans_of(traces: TraceSet, progress: Progress) -> Iterator[tuple[int, int]]:
    for start, stop in spans(0, traces.traces, traces.batch_rows):
        yield start, stop
        progress("Converting", stop, traces.traces)


def origin_note(origin: str) -> str:
    """Return the text that carries an origin in another format's description."""
    return f"origin: {origin}"


def origin_in(note: str) -> str:
    return next((origin for origin in ORIGINS if note == origin_note(origin)), "unknown")


def needs_note(source: Source) -> bool:
    return bool(source.settings) or source.scale != UNSCALED


def note_of(source: Source) -> str:
    """Return the text that carries the settings and the scale in another format."""
    return json.dumps({"settings": dict(source.settings), "scale": list(source.scale)})


def with_note(source: Source, note: str | bytes) -> Source:
    try:
        found = json.loads(note)
        gain, offset = map(float, found["scale"])
        limits_in(found["settings"])
        doubts = [*source.doubts, *found["settings"].get("doubts", ())]
    except (LookupError, TypeError, AttributeError):
        raise ValueError("the note that sharesmith put in it was changed") from None
    return replace(source, settings=found["settings"], scale=(gain, offset), doubts=doubts)
