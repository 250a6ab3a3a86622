"""Checks on the arrays that every test takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._base.errors import InputError

Floats = NDArray[np.float64]


def as_traces(traces: ArrayLike, samples: int | None) -> NDArray[Any]:
    """Return traces as rows of real numbers, as long as the earlier ones if there were any."""
    if np.ma.is_masked(traces):
        raise InputError("The traces have masked samples. Leave out the traces that have them.")
    try:
        array = np.asarray(traces)
    except ValueError:
        raise InputError("The traces differ in length. Cut them to one length.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"Samples must be integers or floats, not {array.dtype}.")
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(
            f"The traces must be an array of traces by samples, not one of shape {array.shape}."
        )
    if samples is not None and array.shape[1] != samples:
        raise InputError(
            f"These traces have {array.shape[1]:,} samples, and the earlier ones had "
            f"{samples:,}. Cut them to one length."
        )
    return array


def as_labels(labels: ArrayLike, traces: int, start: int, classes: int = 2) -> NDArray[np.uint8]:
    """Return one label below `classes` for each trace. `start` numbers the first, in errors."""
    array = np.asarray(labels)
    if array.shape not in ((traces,), (traces, 1)):
        found = f"{len(array):,} labels" if array.ndim == 1 else f"labels of shape {array.shape}"
        raise InputError(f"There are {traces:,} traces but {found}. Give one label for each trace.")
    allowed = "0 or 1" if classes == 2 else f"whole numbers from 0 to {classes - 1}"
    if array.dtype.kind not in "biuf":
        raise InputError(f"Labels must be {allowed}, not of type {array.dtype}.")
    array = array.reshape(traces)
    with np.errstate(invalid="ignore"):
        narrow = array.astype(np.uint8)
    wrong = (narrow != array) | (narrow > classes - 1)
    if wrong.any():
        index = int(wrong.argmax())
        raise InputError(
            f"Labels must be {allowed}, but trace {start + index} has the label {array[index]}."
        )
    return narrow


def require_finite(traces: NDArray[Any], start: int, first_sample: int = 0) -> None:
    """Refuse the first sample that is NaN or infinite, by its place."""
    if traces.dtype.kind == "f" and not (finite := np.isfinite(traces)).all():
        trace, sample = divmod(int(finite.argmin()), traces.shape[1])
        raise InputError(
            f"Sample {first_sample + sample} of trace {start + trace} is {traces[trace, sample]} "
            "(both count from 0). Remove that trace, or capture it again."
        )


def require_two_classes(sizes: NDArray[np.int64]) -> None:
    """Refuse classes that are too small to have a variance."""
    if sizes.min() < 2:
        label = int(sizes.argmin())
        count = "is empty" if sizes[label] == 0 else "has only one trace"
        raise InputError(
            f"Class {label} {count}, and class {1 - label} has {sizes[1 - label]:,}. "
            "A test needs at least two traces in each class: check the labels."
        )
