"""Finding pulses, steps and bursts that all columns share, in a table with no shape in its rows.

Traces share a waveform along their rows. A table that has one only down its columns is on its side.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.rows import Rows, spans

Floats = NDArray[np.float64]

_MIN_ROWS, _STRETCH = 16, 1 << 20
# Column means that vary by less than this share of the noise, beyond chance, are no waveform.
_FAINT, _CHANCE = 0.01, 5.0
_DEVIATIONS = 6.0
# A shift by less than this many deviations of one value is taken for drift, however long it lasts.
_CLEAR = 0.5
_DEVIATION_PER_MEDIAN_STEP = 1.05


def floats(block: NDArray[np.generic]) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(block.astype(np.float64).clip(-1e150, 1e150))


def rows_are_flat(block: Floats) -> bool:
    """Tell whether the columns have one mean, so that no waveform runs along the rows."""
    block = np.nan_to_num(block)
    shapes = block - block.mean(axis=1, keepdims=True)
    noise = shapes.var(axis=0).mean()
    return bool(shapes.mean(axis=0).var() <= noise * (_FAINT + _CHANCE / len(block)))


def shared_pulse(rows: Rows, *, ignore_lone: bool = False) -> int | None:
    """Return a row at which the columns leave their level together, wherever in the file it is.

    The even and the odd columns must both show it, so that no single wild value counts.
    """
    if rows.shape[1] < 2 or len(rows) < _MIN_ROWS:
        return None
    for start, stop in spans(0, len(rows), _STRETCH):
        start = max(0, min(start, stop - _STRETCH))
        levels = np.full((stop - start, 2), np.nan)
        for low, high in spans(start, stop, rows.batch_rows):
            with suppress(InputError):  # a bad trace is an error only if the test uses it
                block = floats(rows.read(low, high))
                for half in (0, 1):
                    levels[low - start : high - start, half] = block[:, half::2].mean(axis=1)
        known = np.flatnonzero(np.isfinite(levels).all(axis=1))
        if len(known) < _MIN_ROWS:
            continue
        if (row := _departure(levels[known], rows.shape[1] // 2, ignore_lone)) is not None:
            return start + int(known[row])
    return None


def _departure(levels: Floats, columns: int, ignore_lone: bool) -> int | None:
    levels = levels - np.median(levels, axis=0)
    steps = np.abs(np.diff(levels, axis=0))
    # The median step ignores the pulse. The halves' difference serves if rounding makes that 0.
    noise = np.maximum(
        np.median(steps, axis=0) * _DEVIATION_PER_MEDIAN_STEP,
        np.abs(levels[:, 0] - levels[:, 1]).mean(),
    )
    if ignore_lone:
        padded = np.pad(levels, ((1, 1), (0, 0)))
        levels = np.median([padded[:-2], levels, padded[2:]], axis=0)
    sums = np.cumsum(np.vstack([[0, 0], levels - levels.mean(axis=0)]), axis=0)
    for width in (1 << power for power in range(len(levels).bit_length() - 1)):
        windows = sums[width:] - sums[:-width]
        limit = noise * max(_DEVIATIONS * width**0.5, _CLEAR * columns**0.5 * width)
        is_out = (windows > limit).all(axis=1) | (windows < -limit).all(axis=1)
        if is_out.any():
            return int((np.abs(windows).sum(axis=1) * is_out).argmax()) + width // 2
    return None
