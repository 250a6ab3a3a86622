"""Telling traces from what only looks like them: a time axis, an index, or a waveform on its side.

A file with a row for each point in time reads as many short traces, and would pass any test.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._traces.sets.pulses import Floats, floats, rows_are_flat, shared_pulse
from sharesmith._traces.sets.rows import Rows, spans
from sharesmith._traces.sets.source import Source, reading

# Noise seldom runs in even steps over this many values, or in one direction over twice as many.
_MIN_EVEN, _MIN_ONE_WAY = 8, 16
_MIN_STEPS = 3
_STEPS_PER_RESTART = 30
# A ramp is just one more trace if the others follow it this closely, in size and in shape.
_SAME_SIZE, _SAME_SHAPE = 4.0, 0.7
_MIN_ROWS, _MAX_ROWS, _EDGE_COLUMNS = 64, 1 << 16, 32
_MAX_AXIS_ROW = 1 << 20
NARROW = 16
"""With up to this many columns, each one is looked at as a waveform of its own."""
_LAGS = 32
_ALIKE, _DEVIATIONS = 0.5, 5.0


def survey(rows: Rows) -> Floats:
    """Return the first rows, and of wide ones only the columns near both ends."""
    count, width = rows.shape
    edges = np.r_[:_EDGE_COLUMNS, -_EDGE_COLUMNS:0] if width > 2 * _EDGE_COLUMNS else slice(None)
    stop = min(count, max(rows.batch_rows, _MIN_ROWS), _MAX_ROWS)
    return np.vstack(
        [floats(rows.read(*span)[:, edges]) for span in spans(0, stop, rows.batch_rows)]
    )


def is_axis(values: Floats, min_steps: int = _MIN_STEPS) -> bool:
    """Tell whether values run one way, as times and counters do however they are rounded."""
    if len(values) < _MIN_EVEN or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    if len(values) < _MIN_ONE_WAY:
        return bool(np.abs(steps - steps.mean()).max() < abs(steps.mean()) / 10)
    back, forward = sorted(int(np.count_nonzero(way)) for way in (steps > 0, steps < 0))
    if forward < max(min_steps, back * _STEPS_PER_RESTART):
        return False
    # A counter may wrap around, and each segment of a capture may start at time 0.
    restarts = steps[steps * np.sign(np.sign(steps).sum()) < 0]
    return bool((np.abs(restarts) > np.ptp(values) / 2).all())


def without_time_row(name: str, rows: Rows) -> tuple[Rows, list[str]]:
    """Leave out a first row that is a time axis, and return a warning if there was one."""
    if len(rows.shape) != 2 or len(rows) < 2 or rows.dtype.kind not in "iuf" or not rows.row_bytes:
        return rows, []
    if _axis_rows(rows, [0]) != [0]:
        return rows, []
    rest = rows.between(1, len(rows))
    return rest, [f"{name}: what would be the first trace is a time axis, and is left out."]


def with_axes_checked(source: Source, transposed: bool) -> Source:
    """Add the reasons, if there are any, why what was read is no set of traces."""
    rows = source.traces
    count, samples = rows.shape
    with reading(source.name):
        top = survey(rows)
        numbers = [*range(min(count - 1, _MIN_ROWS)), *[count - 1] * rows.seeks_cheaply]
        axis_rows = _axis_rows(rows, numbers) if count > 1 else []
    read_as = f"{source.name} is read as {count:,} traces of {samples:,} samples, but"
    refusals, doubts = [], []
    if columns := _axes_among(top.T) if samples > 1 else [0] * is_axis(top[:, 0]):
        sample = columns[0] + (samples - top.shape[1]) * (columns[0] >= _EDGE_COLUMNS)
        refusals.append(
            f"{read_as} sample {sample:,} runs one way from trace to trace, as a time axis or a "
            f"row number does. If it is the time, {turn(transposed)}; a file with one waveform "
            "is one trace, and a test needs many. If it numbers the traces, remove it, or in a "
            "text file head it 'index'."
        )
    elif axis_rows:
        refusals.append(
            f"{read_as} trace {axis_rows[0]:,} runs one way, as a time axis does. Remove each "
            "such axis from the file."
        )
    elif (samples <= NARROW or samples == count) and is_on_its_side(top):
        doubts.append(
            f"{read_as} its values follow on from trace to trace, as the samples of a waveform "
            f"do. If they are, {turn(transposed)}. If not, the set-up drifts by more than its "
            "noise."
        )
    elif (samples <= NARROW or samples == count) and rows_are_flat(top):
        with reading(source.name):
            row = shared_pulse(rows, ignore_lone=True)
        if row is not None:
            doubts.append(
                f"{read_as} no waveform runs along the rows, and all columns move together near "
                f"row {row:,}. If each trace is a column, {turn(transposed)}. If not, convert "
                "the file to .trs, which holds one trace a row, and test that."
            )
    return replace(source, refusals=[*source.refusals, *refusals], doubts=[*source.doubts, *doubts])


def turn(transposed: bool) -> str:
    return "leave out --transpose" if transposed else "add --transpose"


def is_on_its_side(top: Floats) -> bool:
    """Tell whether a waveform runs down a column: traces are independent, and samples are not."""
    columns, lags = _standardised(top), range(1, min(_LAGS, len(top) // 4) + 1)
    return any(_are_alike(columns[lag:], columns[:-lag]) for lag in lags)


def share_a_waveform(first: Floats, second: Floats) -> bool:
    """Tell whether a column of one file repeats that of another, however rough its shape."""
    count = min(len(first), len(second))
    return _are_alike(_standardised(first[:count]), _standardised(second[:count]))


def _are_alike(first: Floats, second: Floats) -> bool:
    limit = max(_ALIKE, min(_DEVIATIONS / len(first) ** 0.5, 0.95))
    return len(first) >= _MIN_ONE_WAY and bool((first * second).mean(axis=0).max() > limit)


def _standardised(block: Floats) -> Floats:
    """Use ranks, so that neither a peak nor a wild value decides."""
    ordered = np.sort(block, axis=0)
    ranks = np.array(
        [
            np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
            for known, values in zip(ordered.T, block.T, strict=True)
        ],
        np.float64,
    ).T
    ranks -= ranks.mean(axis=0)
    # A column that is nearly constant would correlate by the chance of a few values.
    is_rich = (block != ordered[len(block) // 2]).sum(axis=0) >= _MIN_ONE_WAY // 2
    return np.asarray(ranks * is_rich / np.maximum(ranks.std(axis=0), 1e-9))


def _axis_rows(rows: Rows, numbers: list[int]) -> list[int]:
    """Return those of these rows that are axes among traces."""
    stride = -(-rows.shape[1] // _MAX_AXIS_ROW)
    head = rows.read(0, min(len(rows), max(2, min(rows.batch_rows, _MIN_ROWS))))[:, ::stride]
    last = [n for n in numbers if n == len(rows) - 1 >= len(head)]
    lines = np.vstack([head, *(rows.read(n, n + 1)[:, ::stride] for n in last)])
    if _all_zigzag(lines):
        return []
    lines = floats(lines)
    # Rounding can leave a long axis with one step. A broken trace may look like that too, so it
    # counts only in the usual place of an axis.
    is_lenient = numbers == [0] and lines.shape[1] >= _MIN_ROWS
    found = _axes_among(lines, 1 if is_lenient else _MIN_STEPS)
    return [n for n in (i if i < len(head) else last[0] for i in found) if n in numbers]


def _all_zigzag(lines: NDArray[np.generic]) -> bool:
    """Tell quickly that no line is an axis: the start of each turns back more than a whole may."""
    start = floats(lines[:, : _MIN_ROWS + lines.shape[1] // 8])
    later, earlier = start[:, 1:], start[:, :-1]
    back = np.minimum((later > earlier).sum(axis=1), (later < earlier).sum(axis=1))
    return bool((back * _STEPS_PER_RESTART > lines.shape[1]).all())


def _axes_among(lines: Floats, min_steps: int = _MIN_STEPS) -> list[int]:
    """Find the axes, unless the other lines are ramps too: then that is the signal's shape."""
    axes = [index for index, line in enumerate(lines) if is_axis(line, min_steps)]
    if len(axes) in (0, len(lines)):
        return []
    others = np.nan_to_num(np.delete(lines, axes, axis=0), posinf=0, neginf=0)
    typical = np.median(others, axis=0)
    return [index for index in axes if not _resembles(lines[index], typical)]


def _resembles(line: Floats, typical: Floats) -> bool:
    size, typical_size = np.ptp(line), np.ptp(typical)
    if not size / _SAME_SIZE < typical_size < size * _SAME_SIZE:
        return False
    return bool(np.corrcoef(line / size, typical / size)[0, 1] > _SAME_SHAPE)
