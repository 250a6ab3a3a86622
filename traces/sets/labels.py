"""Where each trace's class comes from: a file, stored labels, or stored data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_integer, suggestion
from sharesmith._traces.sets.rows import ComputedRows, Rows
from sharesmith._traces.sets.source import Source, role_of

_SURVEY_BLOCKS, _SURVEY_ROWS = 16, 256
_INPUTS = ("plaintext", "key", "data")


class LabelError(InputError):
    """The traces can be read, but not split into two classes."""


@dataclass(frozen=True)
class Labels:
    """A 0 or a 1 for each trace, and a phrase that says how they were chosen."""

    rows: Rows
    source: str
    stored: str | None = None
    """The name of the file's own array, if they are that."""


def find_data(source: Source, name: str) -> Rows:
    """Return stored data by its name, or by what another tool calls it."""
    matches = [key for key in source.data if key == name] or [
        key for key in source.data if role_of(key) == role_of(name)
    ]
    if len(matches) != 1 or len(source.data[matches[0]]) != len(source.traces):
        held = ", ".join(source.data) or "none; add some with --data NAME=FILE"
        raise InputError(
            f"{source.name} has no data named {name!r} for each trace."
            f"{suggestion(name, source.data)} It has: {held}."
        )
    return source.data[matches[0]]


def as_bytes(name: str, block: NDArray[Any]) -> NDArray[np.uint8]:
    """Return data as bytes. Each value is one byte, in whatever type it was saved."""
    flat = block.reshape(len(block), -1)
    if flat.dtype.itemsize == 1:
        return flat.view(np.uint8)
    if not ((flat >= 0) & (flat <= 255) & (flat == np.floor(flat))).all():
        raise InputError(f"{name} holds values that are not bytes. Save it as one byte a column.")
    return flat.astype(np.uint8)


def given_labels(name: str, rows: Rows, source: Source, advice: str = "") -> Labels:
    """Take an array as the labels. Each read checks its values, and adds `advice` to a refusal."""
    count, samples = source.traces.shape
    if len(rows.shape) == 2 and rows.shape[0] == 1 < rows.shape[1]:
        rows = rows.transposed()
    if rows.dtype.kind not in "biuf" or rows.row_bytes != rows.dtype.itemsize:
        raise LabelError(
            f"{name} holds {rows.dtype} values in the shape {rows.shape}. "
            f"Labels are one 0 or 1 for each trace.{advice}"
        )
    if len(rows) != count:
        fix = "Give one label for each trace."
        if len(rows) == samples:
            fix = "If each trace is a column of the file, add --transpose."
        elif len(rows) == count + 1 and not rows.read(0, 1).any():
            fix += " If the first 0 is a header, as pandas writes, change it to 'label'."
        raise LabelError(
            f"{name} has {len(rows):,} labels, but {source.name} has {count:,} traces. {fix}"
        )

    def read(start: int, stop: int) -> NDArray[Any]:
        block = rows.read(start, stop).reshape(-1)
        if (wrong := np.flatnonzero((block != 0) & (block != 1))).size:
            raise LabelError(
                f"{name}: the label of trace {start + wrong[0]:,} is {block[wrong[0]]}. "
                f"Each label must be 0 or 1.{advice}"
            )
        return block.astype(np.uint8)

    return Labels(ComputedRows((count,), np.dtype(np.uint8), read), f"from {name}")


def default_labels(source: Source) -> Labels:
    """Use the file's own labels, or else the one stored input that repeats."""
    for name, rows in source.data.items():
        if role_of(name) == "labels":
            advice = (
                " Or split by stored data, with --by NAME and perhaps --byte and --bit. "
                f"It has: {', '.join(source.data)}."
            )
            labels = given_labels(f"the {name} in {source.name}", rows, source, advice)
            return replace(labels, stored=name)
    inputs = {name: rows for name, rows in source.data.items() if role_of(name) in _INPUTS}
    surveys = {name: _survey(rows) for name, rows in inputs.items()}
    repeated = {name: _repeated_row(survey) for name, survey in surveys.items()}
    fixed = {n: row for n, row in repeated.items() if row is not None}
    splits = {(surveys[name] == row).all(axis=1).tobytes() for name, row in fixed.items()}
    if len(splits) > 1:
        raise LabelError(
            f"In {source.name}, {' and '.join(fixed)} each repeat, in different traces. "
            "Choose one with --by."
        )
    if not fixed:
        stored = ", ".join(source.data)
        raise LabelError(
            f"{source.name} has no labels, and no stored input marks a fixed class. "
            "Give --labels FILE, or the other class with --versus FILE"
            + (f", or split by its {stored} with --by, --byte and --bit." if stored else ".")
            + " If a part of it is the fixed input, name that, as in --byte 0:16." * bool(stored)
        )
    name = next(iter(fixed))
    return _by_row(name, inputs[name], fixed[name])


def labels_by(
    source: Source, name: str, byte: int | range | None, bit: int | None, value: int | None
) -> Labels:
    """Split by stored data: by a bit, by a byte's value, or by the value that repeats."""
    rows = find_data(source, name)
    width = rows.row_bytes // rows.dtype.itemsize
    if byte is None and (bit is not None or value is not None):
        if width > 1:
            raise InputError(f"{name} has {width} bytes a trace. Choose one with --byte.")
        byte = 0
    if isinstance(byte, range):
        if bit is not None or value is not None or byte.step != 1:
            raise InputError("--byte A:B takes the bytes from A up to B, and no --bit or --value.")
        first = require_integer("The start of --byte", byte.start, 0, width - 1)
        stop = require_integer("The stop of --byte", byte.stop, first + 1, width)
        rows = _columns(name, rows, first, stop)
        name = f"bytes {first}:{stop} of {name}"
    elif byte is not None:
        first = require_integer("--byte", byte, 0, width - 1)
        rows = _columns(name, rows, first, first + 1)
        name = f"byte {byte} of {name}"
    if bit is not None:
        if value is not None:
            raise InputError("Give --bit or --value, not both.")
        shift = require_integer("--bit", bit, 0, 7)
        bits = rows.mapped(lambda block: block[:, 0] >> shift & 1, np.uint8, ())
        return Labels(bits, f"by bit {bit} of {name}")
    if value is not None:
        return _by_row(name, rows, np.array([require_integer("--value", value, 0, 255)]))
    row = _repeated_row(_survey(rows))
    if row is None:
        raise InputError(
            f"In {source.name}, no one value of {name} marks a fixed class. "
            "Split it with --byte, and --bit or --value."
        )
    return _by_row(name, rows, row)


def _columns(name: str, rows: Rows, first: int, end: int) -> Rows:
    return rows.mapped(lambda block: as_bytes(name, block)[:, first:end], np.uint8, (end - first,))


def _by_row(name: str, rows: Rows, row: NDArray[Any]) -> Labels:
    def differs(block: NDArray[Any]) -> NDArray[np.uint8]:
        return np.asarray((block.reshape(len(block), -1) != row).any(axis=1), np.uint8)

    shown = "".join(f"{int(value):02x}" for value in row[:32]) + "..." * (len(row) > 32)
    return Labels(rows.mapped(differs, np.uint8, ()), f"class 0 where {name} is 0x{shown}")


def _survey(rows: Rows) -> NDArray[Any]:
    """Return rows from all over a set, whose classes need not be interleaved."""
    if len(rows) <= _SURVEY_BLOCKS * _SURVEY_ROWS:
        return np.asarray(rows.read(0, len(rows)).reshape(len(rows), -1))
    starts = np.linspace(0, len(rows) - _SURVEY_ROWS, _SURVEY_BLOCKS).astype(int).tolist()
    blocks = [rows.read(start, start + _SURVEY_ROWS) for start in starts]
    return np.vstack([block.reshape(_SURVEY_ROWS, -1) for block in blocks])


def _repeated_row(survey: NDArray[Any]) -> NDArray[Any] | None:
    """Return the fixed class's value: the commoner of two, or one far commoner than any other."""
    values, counts = np.unique(survey, axis=0, return_counts=True)
    if len(values) < 2:
        return None
    runner_up, most = np.sort(counts)[-2:]
    stands_out = len(values) == 2 or most >= max(3 * runner_up, len(survey) / 10)
    return np.asarray(values[counts.argmax()]) if most >= 2 and stands_out else None
