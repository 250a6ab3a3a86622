"""An oscilloscope's text export: a row for each point in time, and a column for each channel."""

from __future__ import annotations

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.formats._scopes import choose_channel, is_channel
from sharesmith._traces.sets.axes import is_axis
from sharesmith._traces.sets.source import ROLES, ReadRequest, Source, role_of
from sharesmith._traces.sets.text import Numbers, Row, Table, is_number, number_in, read_table

SUFFIXES = (".csv", ".tsv", ".txt")
_TIME = re.compile(r"(time|t|x|x-axis|seconds?|sequence|in s)\s*([(\[].*|in \w+)?")
_INTERVAL = re.compile(r"(xinc|tinc|sample interval)\b")
_MAX_CHANNELS, _MIN_POINTS = 16, 8
_BLOCK_ROWS = 1 << 14
# Tektronix's TDS, TBS and DPO put three columns of settings before each time and value.
_SETTINGS_COLUMNS, _CHANNEL_COLUMNS = 3, 6


@dataclass(frozen=True)
class _Columns:
    first: int
    """The index of the first row of values."""
    time: int | None
    channels: dict[str, int]
    width: int
    is_named: bool = True
    """Whether the header calls the columns channels."""


def recognises(path: Path, request: ReadRequest) -> bool:
    if request.transpose and not request.in_folder:
        return False
    layout = _layout(read_table(path), request)
    return layout is not None and (layout.is_named or not request.transpose)


def read(path: Path, request: ReadRequest) -> Source:
    if request.transpose:
        raise InputError(f"The columns of {path} are channels, not traces. Leave out --transpose.")
    table = read_table(path)
    layout = _layout(table, request)
    assert layout is not None
    advice = " If each column is a trace, add --transpose."
    name, warnings = choose_channel(path, list(layout.channels), request.dataset, advice)
    columns = [column for column in (layout.channels[name], layout.time) if column is not None]
    numbers, rows = Numbers(table.delimiter), table.rows_from(layout.first)
    offset, clock = request.spool.end(), _Clock()
    count = 0
    while block := list(islice(rows, _BLOCK_ROWS)):
        values = _values(path, block, columns, layout.width, numbers)
        request.spool.append(values[:, 0])
        if layout.time is not None:
            clock.add(values[:, 1], block)
        count += len(block)
    numbers.require_unambiguous(path)
    segments = _segments(path, count, clock, table.head[: layout.first or len(table.head)])
    return Source(
        str(path),
        request.spool.rows(str(path), offset, (segments, count // segments)),
        warnings=warnings,
        unread=["the scope's settings and time base"],
        channel=name,
        interval=clock.step(count // segments) * _increment(table.head[: layout.first]),
    )


def _values(
    path: Path, block: list[Row], columns: list[int], width: int, numbers: Numbers
) -> NDArray[np.float64]:
    def parse(rows: list[Row], numbers: Numbers) -> NDArray[np.float64]:
        if any(not max(columns) < len(cells) <= width for _, cells in rows):
            raise ValueError(f"has {len(rows[0][1])} values, not {width}")
        return numbers.parse([cells[column] for _, cells in rows for column in columns])

    before = deepcopy(numbers)
    with suppress(ValueError):
        return parse(block, numbers).reshape(len(block), -1)
    for row in block:
        try:
            parse([row], before)
        except ValueError as error:
            raise InputError(f"{path}, line {row[0]:,} {error}. Save the waveform again.") from None
    raise AssertionError("a block fails only if one of its rows does")


class _Clock:
    """Follows the time column, which starts again with each segment."""

    def __init__(self) -> None:
        self.starts: list[int] = [0]
        self.lines: list[int] = [0]
        self._count, self._first, self._last = 0, 0.0, -np.inf

    def add(self, times: NDArray[np.float64], rows: list[Row]) -> None:
        before = np.r_[self._last, times[:-1]]
        for index in np.flatnonzero(times < before).tolist():
            self.starts.append(self._count + index)
            self.lines.append(rows[index][0])
        if self.starts[-1] >= self._count:
            self._first = times[self.starts[-1] - self._count]
        self._count, self._last = self._count + len(times), times[-1]

    def step(self, points: int) -> float:
        """Return the time between two points, or 0 if the last run is not one segment."""
        is_one = self._count - self.starts[-1] == points > 1
        return float(self._last - self._first) / (points - 1) if is_one else 0.0


def _segments(path: Path, count: int, clock: _Clock, header: list[Row]) -> int:
    """Count the segments, which must be of one length and as many as the header says."""
    lengths = np.diff([*clock.starts, count])
    if len(set(lengths)) > 1 or lengths[0] < _MIN_POINTS:
        line = clock.lines[min(max(int(np.argmax(lengths != lengths[0])), 1), len(lengths) - 1)]
        raise InputError(
            f"{path}, line {line:,}: the time starts again, but the segments are not whole "
            "waveforms of one length. Save the waveform again."
        )
    stated = int(_setting(header, "segments") or _setting(header, "fastframe count") or 0)
    if stated <= 1 or stated == len(lengths):
        return len(lengths)
    if len(lengths) == 1 and count == stated * (
        _setting(header, "segmentsize") or _setting(header, "record length")
    ):
        return stated
    raise InputError(f"{path} does not hold the {stated:,} segments that it states. Save it again.")


def _setting(header: list[Row], name: str) -> float:
    """Return the number after a name, or 0."""
    pairs = (pair for _, cells in header for pair in pairwise(cells))
    found = (number_in(b) for a, b in pairs if a.strip(" :").lower() == name and is_number(b))
    return next((value for value in found if np.isfinite(value)), 0.0)


def _increment(header: list[Row]) -> float:
    """Rigol numbers the points, and gives the seconds between them under `Increment`."""
    for (_, names), (_, values) in pairwise(header):
        for name, value in zip(names, values, strict=False):
            if name.strip() == "Increment" and is_number(value):
                return number_in(value)
    return 1.0


def _layout(table: Table, request: ReadRequest) -> _Columns | None:
    """Return where the waveforms are, unless the file may be a table with a trace in each row."""
    rows = [[cell.strip() for cell in cells] for _, cells in table.head]
    if beside := _beside_settings(rows):
        return beside
    first = next((i for i, cells in enumerate(rows) if cells and all(map(is_number, cells))), None)
    if first is None or len(rows) - first < _MIN_POINTS:
        return None
    header, body = rows[:first], rows[first:]
    width = len(body[len(body) // 2])
    if not 0 < width <= _MAX_CHANNELS + 1:
        return None
    # A first row of values with a bad cell must be refused, not taken for the header.
    while header and is_number(header[-1][0]) and len(header[-1]) == width > 1:
        header.pop()
    if any(role_of(cell) in ROLES for cells in header[-1:] for cell in cells[1:]):
        return None
    timed = [
        column
        for column in range(min(2, width - 1))
        if any(_TIME.fullmatch(cells[column].lower()) for cells in header[-2:] if cells[column:])
    ]
    time = timed[-1] if timed else 0
    times = np.array([number_in(c[time]) for c in body if c[time:] and is_number(c[time])])
    rises = width > 1 and (is_axis(times) or bool(timed and (np.diff(times) >= 0).all()))
    has_interval = any(_INTERVAL.match(cell.lower()) for cells in header for cell in cells)
    is_expected = has_interval or request.in_folder or request.dataset is not None
    columns = range(time + 1 if rises else 0, width)
    # Where spaces divide the cells, a name of two words would shift the names after it.
    names = _channel_names([c for c in header if table.delimiter or len(c) == width], columns)
    if rises:
        is_export = names or is_expected or (timed and len(columns) == 1)
    else:
        is_export = (has_interval and names) or (width == 1 and (has_interval or request.in_folder))
    if not is_export:
        return None
    numbered = [str(number + 1) for number in range(len(columns))]
    channels = dict(zip(names or numbered, columns, strict=True))
    return _Columns(len(header), time if rises else None, channels, width, bool(names))


def _channel_names(header: list[list[str]], columns: range) -> list[str]:
    for cells in reversed(header):
        names = cells[columns.start : columns.stop]
        are_channels = any(map(is_channel, names)) or cells[0].lower() == "x-axis"
        if are_channels and len(set(names)) == len(columns):
            return names
    return []


def _beside_settings(rows: list[list[str]]) -> _Columns | None:
    top = rows[0]
    starts = [
        start
        for start in range(0, len(top) - _SETTINGS_COLUMNS - 1, _CHANNEL_COLUMNS)
        if top[start] == "Record Length" and not is_number(top[start + 2])
        if all(map(is_number, top[start + _SETTINGS_COLUMNS :][:2]))
    ]
    if not starts:
        return None
    sources = next((cells for cells in rows if cells[0] == "Source" and len(cells) == len(top)), [])
    names = [sources[start + 1] for start in starts if sources]
    if len(set(names)) < len(starts):
        names = [str(number + 1) for number in range(len(starts))]
    columns = [start + _SETTINGS_COLUMNS + 1 for start in starts]
    return _Columns(0, _SETTINGS_COLUMNS, dict(zip(names, columns, strict=True)), len(top))
