"""A ChipWhisperer project, on disk or zipped: an index of segments, each a few .npy files."""

from __future__ import annotations

import posixpath
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib import format as npy_format

from sharesmith._base.errors import InputError
from sharesmith._base.files import atomic_path, write_atomically
from sharesmith._base.progress import Progress
from sharesmith._traces.formats._export import exported_data, require_absent
from sharesmith._traces.formats._folders import DiskFolder, Folder, ZipFolder
from sharesmith._traces.formats.npy import PickleError
from sharesmith._traces.rows import ComputedRows, Rows, spans
from sharesmith._traces.source import (
    Request,
    Source,
    checked,
    join,
    origin_in,
    origin_note,
    require_bytes,
)

if TYPE_CHECKING:
    from sharesmith._traces.sets import TraceSet

SUFFIXES = (".cwp", ".zip")
WRITES = ".cwp"
_SEGMENT_TRACES = 10_000
_ARRAYS = {"plaintext": "textin", "ciphertext": "textout", "key": "keylist", "labels": "labels"}
_MAX_INDEX_BYTES = 1 << 24


def read(path: Path, request: Request) -> Source:
    if path.suffix.lower() == ".cwp":
        return _project(str(path), DiskFolder(path.resolve().parent), path.resolve().name)
    archive = ZipFolder(path, request.resources)
    projects = [name for name in archive.members if name.lower().endswith(".cwp")]
    if len(projects) != 1:
        raise InputError(
            f"{path} holds {len(projects)} ChipWhisperer projects (.cwp), not one. Unpack it, "
            "and name the trace file."
        )
    return _project(str(path), archive, projects[0])


def _project(title: str, folder: Folder, project: str) -> Source:
    index = _section(folder, project, "Trace Management")
    numbers = sorted(int(key[9:]) for key in index if re.fullmatch(r"tracefile(0|[1-9]\d*)", key))
    segments, warnings = [], []
    seen: dict[object, int] = {}
    for number in numbers:
        entry = index[f"tracefile{number}"]
        if index.get(f"enabled{number}", "true").lower() in ("false", "no", "off", "0"):
            warnings.append(f"{title}: segment {number} ({entry}) is disabled, and is left out.")
            continue
        config = _beside(title, folder, project, entry)
        settings = _section(folder, config, "Trace Config")
        traces = _beside(title, folder, config, f"{settings.get('prefix', '')}traces.npy")
        earlier = seen.setdefault(folder.identity(traces), number)
        if earlier != number:
            raise InputError(
                f"{title} names the same traces as segments {earlier} and {number}; counting them "
                f"twice would inflate t. Set enabled{number} = False in the project."
            )
        if settings.get("numtraces") != "0":
            segments.append(_segment(f"{title}, segment {number}", folder, traces, settings))
    if not segments:
        raise InputError(f"{title} is empty: it names no enabled segment with traces.")
    whole = join(title, segments)
    return Source(title, whole.traces, whole.data, whole.origin, {}, warnings)


def _segment(title: str, folder: Folder, file: str, settings: dict[str, str]) -> Source:
    if not all(settings.get(key, "").isdecimal() for key in ("numtraces", "numpoints")):
        raise InputError(f"{title}: its .cfg gives no numTraces or numPoints. Save it again.")
    count, samples = int(settings["numtraces"]), int(settings["numpoints"])
    traces = folder.array(file)
    if traces.shape[1:] != (samples,):
        raise InputError(
            f"{title}: its .cfg says {samples:,} samples a trace, but {file} has the shape "
            f"{traces.shape}. Save the project again."
        )
    require_bytes(title, (count, samples), traces.row_bytes, len(traces) * traces.row_bytes)
    data = {}
    for role, stem in _ARRAYS.items():
        name = f"{file.removesuffix('traces.npy')}{stem}.npy"
        try:
            rows = folder.array(name) if folder.has(name) else None
        except PickleError:
            # ChipWhisperer pickles a list of None when a capture had no such data.
            continue
        if rows is not None and len(rows) >= count and rows.row_bytes and rows.dtype.kind in "biuf":
            data[role] = rows.first(count)
    # ChipWhisperer saves spare rows of zeros after the last trace.
    return checked(Source(title, traces.first(count), data, origin_in(settings.get("notes", ""))))


def _beside(title: str, folder: Folder, file: str, entry: str) -> str:
    """Return the name of the file that `entry`, found in `file`, refers to."""
    relative = posixpath.normpath(entry.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:|\.\./", relative):
        raise InputError(
            f"{title} names {entry}, which is outside the project's folder. Move the data "
            "beside the project, and make that path relative."
        )
    name = posixpath.join(posixpath.dirname(file), relative)
    if not folder.has(name):
        raise InputError(f"{title} names {name}, which is missing. Copy its data folder too.")
    return name


def _section(folder: Folder, file: str, wanted: str) -> dict[str, str]:
    """Return one section of an INI-like file, with its keys in lower case."""
    raw = folder.head(file, _MAX_INDEX_BYTES + 1)
    if len(raw) > _MAX_INDEX_BYTES:
        raise InputError(f"{file} is larger than the limit of {_MAX_INDEX_BYTES:,} bytes.")
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    values, section = {}, None
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            section = line.strip("[] ")
        elif section == wanted and (pair := re.fullmatch(r"""(\w+)\s*=\s*(["']?)(.*)\2""", line)):
            values[pair[1].lower()] = pair[3]
    return values


def write(traces: TraceSet, path: Path, progress: Progress) -> list[str]:
    if re.search(r"""[#,'"\\\n\r]|^\s|^[A-Za-z]:|%\(""", path.stem):
        raise InputError(f"ChipWhisperer cannot open a project named {path.name!r}. Rename it.")
    folder = path.with_name(f"{path.stem}_data")
    require_absent(folder)
    data = exported_data(traces)
    # ChipWhisperer needs its texts to be there, so absent ones are saved with no bytes.
    absent = ComputedRows((traces.traces, 0), np.dtype("u1"), lambda a, b: np.empty((b - a, 0)))
    arrays = {"traces": traces.source.traces, "textin": absent, "textout": absent}
    arrays |= {_ARRAYS[role]: rows for role, rows in data.items() if role in _ARRAYS}
    index = ["[Trace Management]"]
    with atomic_path(folder) as draft:
        (draft / "traces").mkdir(parents=True)
        for number, (start, stop) in enumerate(spans(0, traces.traces, _SEGMENT_TRACES)):
            prefix = f"segment_{number}_"
            for stem, rows in arrays.items():
                _write_array(draft / "traces" / f"{prefix}{stem}.npy", rows, start, stop)
            (draft / "traces" / f"config_{prefix}.cfg").write_text(
                f"[Trace Config]\nformat = native\nnumTraces = {stop - start}\n"
                f"numPoints = {traces.samples}\nprefix = {prefix}\n"
                f"notes = {origin_note(traces.origin)}\n"
            )
            index.append(f"tracefile{number} = {folder.name}/traces/config_{prefix}.cfg")
            index.append(f"enabled{number} = True")
            progress("Converting", stop, traces.traces)
    try:
        write_atomically(path, "\n".join([*index, ""]))
    except BaseException:
        shutil.rmtree(folder)
        raise
    return [
        f"A .cwp has no place for {name}; it is left out." for name in data if name not in _ARRAYS
    ]


def _write_array(path: Path, rows: Rows, start: int, stop: int) -> None:
    shape = (stop - start, *rows.shape[1:])
    with path.open("wb") as file:
        header = {"descr": rows.dtype.str, "fortran_order": False, "shape": shape}
        npy_format.write_array_header_1_0(file, header)
        for low, high in spans(start, stop, rows.batch_rows):
            file.write(rows.read(low, high).astype(rows.dtype, copy=False).tobytes())
