"""The .bin of Keysight (Agilent) and Rigol: a waveform for each channel and segment."""

from __future__ import annotations

import re
import struct
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats._scopes import choose_channel
from sharesmith._traces.sets.rows import ComputedRows, FileRows, file_opener
from sharesmith._traces.sets.source import ReadRequest, Source

SUFFIXES = (".bin",)
_MAGIC = re.compile(rb"[AR]G(01|03|10)")
# Its size, buffers, points, sample interval, label and segment number.
_WAVEFORM = struct.Struct("<I4xII16xd72x16s8xI")
_FLOATS = np.dtype("<f4")
_ANALOG = 1
_BUFFERS = {2: "maxima", 3: "minima"}
_MAX_CHANNELS = 64


@dataclass
class _Channel:
    points: int
    interval: float
    offsets: array[int] = field(default_factory=lambda: array("q"))
    segment: int = -1


def recognises(path: Path, request: ReadRequest) -> bool:
    with path.open("rb") as file:
        return bool(_MAGIC.match(file.read(4)))


def read(path: Path, request: ReadRequest) -> Source:
    if request.transpose:
        raise InputError(f"{path} says which way its traces run. Leave out --transpose.")
    with path.open("rb") as file:
        channels, others = _index(path, file)
    if not channels:
        raise InputError(f"{path} holds no analog waveform. Save the channel of the probe.")
    name, warnings = choose_channel(path, list(channels), request.dataset)
    warnings += [
        f"The channel {other} holds no analog samples, and is left out." for other in others
    ]
    channel, opener = channels[name], file_opener(path)

    def rows(start: int, stop: int) -> NDArray[Any]:
        shape, offsets = (1, channel.points), channel.offsets[start:stop]
        return np.vstack(
            [FileRows(str(path), opener, at, shape, _FLOATS).read(0, 1) for at in offsets]
        )

    return Source(
        str(path),
        ComputedRows((len(channel.offsets), channel.points), _FLOATS, rows),
        origin="measured",
        warnings=warnings,
        unread=["the scope's settings, time base and trigger times"],
        channel=name,
        interval=channel.interval,
    )


def _index(path: Path, file: IO[bytes]) -> tuple[dict[str, _Channel], list[str]]:
    """Find each analog channel's segments, and the names of the other channels."""
    size = path.stat().st_size
    length = "Q" if file.read(4)[2:] == b"03" else "I"
    # Rigol's MSO5000 states a wrong file size, so the waveforms' own sizes are checked instead.
    _, count = _unpack(file, f"<{length}I")
    channels: dict[str, _Channel] = {}
    others: dict[str, None] = {}
    for number in range(count):
        start = file.tell()
        header, buffers, points, interval, label, segment = _unpack(file, _WAVEFORM.format)
        if header < _WAVEFORM.size:
            raise ValueError(f"the header of waveform {number:,} is too short")
        file.seek(start + header)
        label = label.partition(b"\0")[0].decode(errors="replace").strip() or str(number + 1)
        for _ in range(buffers):
            start = file.tell()
            header, kind, point_bytes, data_bytes = _unpack(file, f"<IHH{length}")
            end = start + header + data_bytes
            if not file.tell() <= start + header <= end <= size:
                raise InputError(
                    f"{path} ends in waveform {number:,}: it is truncated, or its header is wrong. "
                    "Save it again, or as CSV."
                )
            file.seek(end)
            if kind != _ANALOG and kind not in _BUFFERS:
                others[label] = None
                continue
            if point_bytes != _FLOATS.itemsize or data_bytes != points * point_bytes:
                raise ValueError(f"the header of waveform {number:,} contradicts itself")
            name = label if kind == _ANALOG else f"{label} {_BUFFERS[kind]}"
            channel = channels.setdefault(name, _Channel(points, interval))
            follows = not channel.offsets or segment == channel.segment + 1
            if points != channel.points or not follows or len(channels) > _MAX_CHANNELS:
                raise InputError(
                    f"{path}: waveform {number:,} is not the next segment of channel {name}, with "
                    f"{channel.points:,} samples. Save all segments of one capture again."
                )
            channel.offsets.append(start + header)
            channel.segment = segment
    if rest := size - file.tell():
        raise InputError(
            f"{path} holds {rest:,} bytes after the waveforms that its header counts. Save it "
            "again, or as CSV."
        )
    return channels, list(others)


def _unpack(file: IO[bytes], layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
