"""One set from two files of one class each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sharesmith._base.errors import InputError
from sharesmith._traces.sets.axes import NARROW, is_on_its_side, share_a_waveform, survey, turn
from sharesmith._traces.sets.exclusion import select
from sharesmith._traces.sets.labels import Labels
from sharesmith._traces.sets.pulses import rows_are_flat, shared_pulse
from sharesmith._traces.sets.rows import InterleavedRows, MemoryRows
from sharesmith._traces.sets.source import ReadRequest, Source, join, reading

_MIN_ROWS = 8
# The variance of the means along an axis, over what noise gives, from which on they have a shape.
_SHAPED = 3.0
_SAME_SHAPE = 0.9


def pair(
    first: Source, second: Source, request: ReadRequest, other: ReadRequest, excluded: list[str]
) -> tuple[Source, Labels, Callable[[int], int]]:
    """Interleave two files, so that any part of the set holds both classes.

    The function gives the number that `exclude` knows a trace by, from its position.
    """
    files = [Path(first.name), Path(second.name)]
    if request.dataset != other.dataset:
        first = replace(first, name=f"{first.name} ({request.dataset or 'traces'})")
        second = replace(second, name=f"{second.name} ({other.dataset})")
    elif all(file.exists() for file in files) and files[0].samefile(files[1]):
        raise InputError(
            f"--versus names {first.name} again. Give the file of the other class, or its array "
            "in this file with --versus-dataset."
        )
    kept = select([first, second], excluded)
    first, second = kept[0].of_source(first), kept[1].of_source(second)
    source = join(f"{first.name} and {second.name}", [first, second], InterleavedRows)
    classes = [
        MemoryRows(np.broadcast_to(np.uint8(label), len(part.traces)))
        for label, part in enumerate((first, second))
    ]
    warning = (
        "The classes come from two files. Unless they were captured randomly interleaved, drift "
        "between the two captures shows as a leak. The traces of class 1 are numbered from "
        f"{kept[0].total} on."
    )
    labels = Labels(InterleavedRows(classes), f"class 0 is {first.name}, class 1 is {second.name}")
    source = replace(source, warnings=[*source.warnings, warning])

    def number(position: int) -> int:
        before, after = (n * kept[1].count // len(source.traces) for n in (position, position + 1))
        if after > before:
            return kept[0].total + kept[1].number(before)
        return kept[0].number(position - before)

    return _orientation_checked(source, first, second, request.transpose), labels, number


def _orientation_checked(both: Source, first: Source, second: Source, transposed: bool) -> Source:
    """Question files that may hold a trace in each column. No labels would give that away."""
    count, samples = min(len(first.traces), len(second.traces)), first.traces.shape[1]
    if count == 1 and first.channel and second.channel:
        refusal = (
            f"{both.name}: a file with one waveform is one trace, and a test needs many. Give a "
            "folder of such files for each class."
        )
        return replace(both, refusals=[*both.refusals, refusal])
    if count < _MIN_ROWS or both.refusals:
        return both
    tops = [survey(part.traces) for part in (first, second)]
    is_copy = np.array_equal(tops[0], tops[1])  # the test itself names that fault
    if (
        samples <= NARROW
        and not is_copy
        and (share_a_waveform(*tops) or all(map(is_on_its_side, tops)))
    ):
        refusal = (
            f"{both.name} are read as {len(both.traces):,} traces of {samples:,} samples, but a "
            f"waveform runs down their columns. If each column is a trace, {turn(transposed)}; a "
            "file with one waveform is one trace, and a test needs many. If the rows are traces, "
            "give them as one file with --labels."
        )
        return replace(both, refusals=[refusal])
    rows = min(count, max(first.traces.batch_rows, _MIN_ROWS))
    blocks = np.array([part.traces.read(0, rows) for part in (first, second)], dtype=np.float64)
    blocks -= blocks.mean(axis=(1, 2), keepdims=True)
    blocks /= np.abs(blocks).max() or 1
    levels, waves = blocks.mean(axis=2), blocks.mean(axis=1)
    noise = (blocks - levels[:, :, None] - waves[:, None, :]).var()
    text = (
        f"{'Each' if len(first.traces) == len(second.traces) else 'One'} file is read as "
        f"{count:,} traces of {samples:,} samples, but {{}}. If each trace is a column, "
        f"{turn(transposed)}."
    )
    is_down = samples >= _MIN_ROWS and levels.var() > max(waves.var(), _SHAPED * noise / samples)
    # Each column has an offset of its own, which may be larger than the waveform.
    is_shaped = samples >= _MIN_ROWS and not is_copy and levels.var() > _SHAPED * noise / samples
    levels_agree = (levels[0] * levels[1]).mean() > _SAME_SHAPE * levels.var()
    agreement = (waves[0] * waves[1]).mean()
    offsets_agree = agreement > _SAME_SHAPE * waves.var()
    # Unlike a waveform, the offsets of the columns differ from file to file.
    have_one_shape = agreement > waves.var() / 2
    found = None
    if levels_agree and (is_down or (is_shaped and rows >= NARROW and not offsets_agree)):
        found = "both have one waveform running down their columns"
    elif not is_copy and (all(map(rows_are_flat, blocks)) or not have_one_shape):
        found = _pulse_in(first) or _pulse_in(second)
    if found:
        doubt = f"{text.format(found)} If not, give them as one file with --labels."
        return replace(both, doubts=[*both.doubts, doubt])
    could_be_turned = len(first.traces) == len(second.traces) and not transposed
    if could_be_turned and count < samples and (is_down or waves.var() < _SHAPED * noise / rows):
        hint = text.format("no waveform runs along the rows")
        return replace(both, warnings=[*both.warnings, hint])
    return both


def _pulse_in(part: Source) -> str | None:
    with reading(part.name):
        row = shared_pulse(part.traces)
    if row is None:
        return None
    return (
        f"no waveform runs along the rows, and all columns of {part.name} move together near "
        f"row {row:,}"
    )
