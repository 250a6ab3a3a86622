"""A ChipWhisperer project, on disk or zipped: an index of segments, each a few .npy files."""

from __future__ import annotations

import pickletools
import posixpath
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from sharesmith._base.errors import InputError
from sharesmith._base.files import atomic_path, decoded, write_atomically
from sharesmith._base.progress import Progress
from sharesmith._traces.formats._folders import DiskFolder, Folder, ZipFolder
from sharesmith._traces.formats.npy import PickleError
from sharesmith._traces.sets import export
from sharesmith._traces.sets.rows import ComputedRows, Rows, spans
from sharesmith._traces.sets.side_data import as_numbers, repeated
from sharesmith._traces.sets.source import ReadRequest, Source, checked, join, listed, require_bytes
from sharesmith._traces.sets.trace_set import TraceSet

SUFFIXES = (".cwp", ".zip")
WRITES = ".cwp"
_SEGMENT_TRACES = 10_000
_ARRAYS = {"plaintext": "textin", "ciphertext": "textout", "key": "keylist", "labels": "labels"}
_MAX_INDEX_BYTES = 1 << 24
_LAYOUT_KEYS = ("format", "numtraces", "numpoints", "prefix")
_NOTE = "sharesmith.json"
_NONES_OF_A_TYPE = 3  # in the pickle of an array's dtype


def read(path: Path, request: ReadRequest) -> Source:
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
    segments, configs, warnings = [], [], []
    seen: dict[object, int] = {}
    for number in numbers:
        entry = index[f"tracefile{number}"]
        if index.get(f"enabled{number}", "true").lower() in ("false", "no", "off", "0"):
            warnings.append(f"{title}: segment {number} ({entry}) is disabled, and is left out.")
            continue
        config = _beside(title, folder, project, entry)
        configs.append(config)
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
    named = {posixpath.basename(index[f"tracefile{n}"].replace("\\", "/")) for n in numbers}
    found = map(posixpath.basename, folder.beside(configs[0]))
    if orphans := [name for name in found if name.endswith(".cfg") and name not in named]:
        warnings.append(
            f"{title} does not name these segments, which are left out: {listed(orphans)}."
        )
    whole = join(title, segments)
    return replace(whole, warnings=[*warnings, *whole.warnings])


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
    prefix, warnings = file.removesuffix("traces.npy"), list[str]()
    # ChipWhisperer saves spare rows of zeros after the last trace.
    spare = spans(count, len(traces), traces.batch_rows)
    if any(traces.read(*span).any() for span in spare):
        warnings.append(
            f"{title}: its .cfg counts {count:,} traces, and the {len(traces) - count:,} rows "
            "after them are left out, although they are not all zeros."
        )
    arrays = {
        role: _data(title, folder, f"{prefix}{stem}.npy", role, count, warnings)
        for role, stem in _ARRAYS.items()
    }
    arrays["key"] = arrays["key"] or _known_key(title, folder, f"{prefix}knownkey.npy", count)
    known = {f"{prefix}{stem}.npy" for stem in ("traces", "knownkey", *_ARRAYS.values())}
    own = filter(re.compile(rf"{re.escape(prefix)}\D.*npy").fullmatch, folder.beside(file))
    if others := [posixpath.basename(name) for name in own if name not in known]:
        warnings.append(f"{title}: these files are left out: {listed(others)}.")
    origin = export.origin_in(settings.get("notes", ""))
    blank = ("", "0", "unknown", export.origin_note(origin))
    described = [key for key in settings if key not in _LAYOUT_KEYS and settings[key] not in blank]
    data = {role: rows for role, rows in arrays.items() if rows is not None}
    unread = [f"the segments' {listed(described)}"] * bool(described)
    source = Source(title, traces.first(count), data, origin, warnings=warnings, unread=unread)
    if folder.has(prefix + _NOTE):
        source = export.with_note(source, folder.head(prefix + _NOTE, _MAX_INDEX_BYTES))
    return checked(source)


def _data(
    title: str, folder: Folder, file: str, role: str, count: int, warnings: list[str]
) -> Rows | None:
    if not folder.has(file):
        return None
    try:
        rows = folder.array(file)
    except PickleError:
        if not _is_all_none(folder.head(file, _MAX_INDEX_BYTES), count):
            warnings.append(
                f"{title}: {role} is left out, because it is pickled, as it is when entries differ "
                "in length or some are missing. Give it with --data."
            )
        return None
    if not len(rows) * rows.row_bytes:
        return None
    if len(rows) < count:
        warnings.append(
            f"{title}: {role} is left out: it has {len(rows):,} rows for {count:,} traces."
        )
        return None
    return as_numbers(title, role, rows.first(count), warnings)


def _is_all_none(npy: bytes, count: int) -> bool:
    """ChipWhisperer pickles a None for each trace that had no such data. Nothing is run here."""
    try:
        codes = Counter(code.name for code, _, _ in pickletools.genops(npy.partition(b"\n")[2]))
    except ValueError:
        return False
    return codes["NONE"] == count + _NONES_OF_A_TYPE


def _known_key(title: str, folder: Folder, file: str, count: int) -> Rows | None:
    """Older projects have one key for a segment, and no list of keys."""
    try:
        rows = folder.array(file) if folder.has(file) else None
    except PickleError:
        return None
    key = as_numbers(title, "key", rows, []) if rows and rows.row_bytes else None
    return repeated(key, count) if key else None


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
        fix = f"Save {file} as UTF-8" if "\ufffd" in name else "Copy its data folder too"
        raise InputError(f"{title} names {name}, which is missing. {fix}.")
    return name


def _section(folder: Folder, file: str, wanted: str) -> dict[str, str]:
    """Return one section of an INI-like file, with its keys in lower case."""
    raw = folder.head(file, _MAX_INDEX_BYTES + 1)
    if len(raw) > _MAX_INDEX_BYTES:
        raise InputError(f"{file} is larger than the limit of {_MAX_INDEX_BYTES:,} bytes.")
    text = "".join(decoded(file, [raw]))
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
    export.require_absent(folder)
    data = export.data_of(traces)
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
                f"notes = {export.origin_note(traces.origin)}\n"
            )
            if export.needs_note(traces.source):
                (draft / "traces" / f"{prefix}{_NOTE}").write_text(export.note_of(traces.source))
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
