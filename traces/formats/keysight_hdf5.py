"""The HDF5 of Keysight's Infiniium: a group for each channel, and a dataset for each segment."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats._scopes import choose_channel
from sharesmith._traces.formats.hdf5 import own_members, require_written
from sharesmith._traces.sets.rows import ComputedRows
from sharesmith._traces.sets.source import ReadRequest, Source, listed

SUFFIXES = (".h5", ".hdf5", ".hdf")
_ROOT = "Waveforms"
_DESCRIPTIONS = ("FileType", "Frame")


def recognises(path: Path, request: ReadRequest) -> bool:
    import h5py

    with h5py.File(path, "r") as file:
        return bool(_channels(file))


def read(path: Path, request: ReadRequest) -> Source:
    import h5py

    if request.transpose:
        raise InputError(f"{path} says which way its traces run. Leave out --transpose.")
    with h5py.File(path, "r") as file:
        channels = _channels(file)
        name, warnings = choose_channel(path, list(channels), request.dataset)
        group, segments = file[_ROOT][name], channels[name]
        _require_all(path, name, segments, int(group.attrs.get("NumSegments", 0)))
        members = [segments[number] for number in sorted(segments)]
        shape, dtype = group[members[0]].shape, group[members[0]].dtype
        others = [
            *(set(file) - {_ROOT, *_DESCRIPTIONS}),
            *(set(file[_ROOT]) - set(channels)),
            *(set(group) - set(members)),
        ]
        scale = (float(group.attrs.get("YInc", 1)), float(group.attrs.get("YOrg", 0)))
        interval = float(group.attrs.get("XInc", 0))
        origin = "measured" if "Frame" in file else "unknown"
    if others:
        warnings.append(
            f"{path}: these are not traces, and are left out: {listed(sorted(others))}."
        )
    absolute = path.absolute()

    def rows(start: int, stop: int) -> NDArray[Any]:
        block = np.empty((stop - start, *shape), dtype)
        # A folder may hold more files than a process may open.
        with h5py.File(absolute, "r") as file:
            group = file[_ROOT][name]
            for row, member in enumerate(members[start:stop]):
                node = group[member]
                if (getattr(node, "shape", None), getattr(node, "dtype", None)) != (shape, dtype):
                    raise InputError(
                        f"{path} is ragged: {member} differs from {members[0]} in length or type. "
                        "Save all segments of one capture again."
                    )
                require_written(node)
                block[row] = node[()]
        return block

    return Source(
        str(path),
        ComputedRows((len(members), *shape), dtype, rows),
        origin=origin,
        warnings=warnings,
        # Floats are volts already.
        scale=(1.0, 0.0) if dtype.kind == "f" else scale,
        unread=["the scope's settings, time base and trigger times"],
        channel=name,
        interval=interval,
    )


def _channels(file: Any) -> dict[str, dict[int, str]]:
    """Return the names of each channel's datasets, by segment number."""
    import h5py

    if _ROOT not in own_members(file) or not isinstance(file[_ROOT], h5py.Group):
        return {}
    channels = {}
    for name in own_members(file[_ROOT]):
        group = file[_ROOT][name]
        pattern = re.compile(rf"{re.escape(name)} ?(?:Seg([1-9]\d*))?Data")
        members = own_members(group) if isinstance(group, h5py.Group) else []
        segments = {
            int(found[1] or 1): found[0] for found in map(pattern.fullmatch, members) if found
        }
        if segments and getattr(group[segments[min(segments)]], "ndim", 0) == 1:
            channels[name] = segments
    return channels


def _require_all(path: Path, name: str, segments: dict[int, str], stated: int) -> None:
    """Refuse a gap, after which each trace would get the label of another."""
    if len(segments) < max(stated, *segments):
        missing = next(n for n in range(1, len(segments) + 2) if n not in segments)
        raise InputError(f"{path} lacks segment {missing:,} of {name}. Save all segments again.")
