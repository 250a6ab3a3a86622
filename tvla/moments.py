"""Central moments by group: the typed face of the native statistics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._base.simd import chosen_kernel
from sharesmith._base.tools import usable_cores
from sharesmith._tvla.batches import Floats, require_finite

_NATIVE_TYPES = frozenset(map(np.dtype, ("i1", "u1", "i2", "u2", "i4", "f4", "f8")))
# Ctrl-C is heard between pieces, and a piece that must be converted is small.
_PIECE_SAMPLES = 1 << 27
_CONVERTED_SAMPLES = 1 << 22
_PIECE_TRACES = 1 << 20
_THREAD_SAMPLES = 1 << 20
# Past this the sums outgrow the cache, and BLAS is faster.
_NATIVE_PRODUCT_SAMPLES = 200
GROUPS = 4
"""A verdict keeps four groups of traces, numbered as twice the half plus the label."""
HALVES = (slice(0, 2), slice(2, 4))
OUT_OF_RANGE = "The samples are too {} for their powers to fit in float64. Scale them towards 1."


def _threads_for(piece: NDArray[Any]) -> int:
    return max(1, min(usable_cores(), piece.size // _THREAD_SAMPLES))


def native_pieces(traces: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield consecutive pieces that the kernels can read, each with the index of its first row."""
    dtype = traces.dtype.newbyteorder("=")
    dtype = dtype if dtype in _NATIVE_TYPES else np.dtype(np.float64)
    readable = traces.dtype == dtype and traces.flags.aligned
    readable = readable and traces.strides[1] == dtype.itemsize and traces.strides[0] > 0
    budget = _PIECE_SAMPLES if readable else _CONVERTED_SAMPLES
    step = min(max(budget // traces.shape[1], 16), _PIECE_TRACES)
    for first in range(0, len(traces), step):
        piece = traces[first : first + step]
        yield first, piece if readable else np.array(piece, dtype=dtype, order="C")


@dataclass(frozen=True)
class Moments:
    """For each group and sample: an origin, the mean minus it, and sums of (x - mean)^k from 2."""

    counts: NDArray[np.int64]
    tables: Floats  # group, row, sample

    @classmethod
    def empty(cls, groups: int, order: int, samples: int) -> Moments:
        """Return the moments of no traces, with room for the powers up to twice the order."""
        return cls(np.zeros(groups, np.int64), np.zeros((groups, 2 * order + 1, samples)))

    @classmethod
    def of(
        cls,
        traces: NDArray[Any],
        membership: NDArray[np.uint8],
        groups: int,
        order: int,
        *,
        start: int = 0,
        first_sample: int = 0,
    ) -> Moments:
        """Measure checked traces. `start` and `first_sample` number them in errors."""
        whole = cls.empty(groups, order, traces.shape[1])
        for first, piece in native_pieces(traces):
            part = cls.empty(groups, order, traces.shape[1]) if first else whole
            members = np.ascontiguousarray(membership[first : first + len(piece)])
            part.counts[:] = _native.stats_measure(
                piece, members, part.tables, chosen_kernel(), _threads_for(piece)
            )
            if traces.dtype.kind == "f" and not np.isfinite(part.tables[:, -1]).all():
                require_finite(piece, start + first, first_sample)
                raise InputError(OUT_OF_RANGE.format("large"))
            if first:
                whole.merge(part)
        return whole

    @property
    def samples(self) -> int:
        return int(self.tables.shape[2])

    @property
    def order(self) -> int:
        return int(self.tables.shape[1] // 2)

    def merge(self, other: Moments) -> None:
        """Add the traces of other moments to these."""
        if other.tables.shape != self.tables.shape:
            raise InputError(
                f"Cannot merge a test of order {other.order} on {other.samples:,} samples "
                f"into one of order {self.order} on {self.samples:,}."
            )
        _native.stats_merge(self.tables, self.counts.tolist(), other.tables, other.counts.tolist())
        self.counts[:] += other.counts

    def copy_of(self, groups: slice) -> Moments:
        """Return some of the groups, sharing no memory with these."""
        return Moments(self.counts[groups].copy(), self.tables[groups].copy())


def groups_of(labels: NDArray[np.uint8], start: int) -> NDArray[np.uint8]:
    """Return the group of each trace, given its label and the position of the first in the set."""
    return np.asarray(2 * _native.stats_halves(start, start + len(labels)) + labels)


def count_values(
    traces: NDArray[Any],
    groups: NDArray[np.uint8],
    low: Floats,
    scale: Floats,
    counts: NDArray[np.int64],
) -> None:
    """Add to counts (group, sample, bin), in bin 1 + floor((x - low) * scale) or the nearest."""
    for first, piece in native_pieces(traces):
        members = groups[first : first + len(piece)]
        _native.stats_count(piece, members, low, scale, counts, _threads_for(piece))


def add_products(traces: Floats, sums: Floats) -> None:
    """Add to the square `sums` each product of two of 1, a and a^2, for each trace a."""
    width = traces.shape[1]
    if chosen_kernel() == "avx512" and width <= _NATIVE_PRODUCT_SAMPLES:
        _native.stats_products(traces, sums)
        return
    terms = np.empty((len(traces), len(sums)))
    terms[:, 0] = 1
    terms[:, 1 : width + 1] = traces
    np.square(traces, out=terms[:, width + 1 :])
    sums += terms.T @ terms


def scrambled(start: int, stop: int) -> NDArray[np.uint64]:
    """Give each position in a set a distinct number that looks random."""
    return np.asarray(_native.stats_scrambled(start, stop))


def survey(piece: NDArray[Any], columns: list[int]) -> tuple[NDArray[np.uint64], list[int]]:
    """Return a hash of each trace of a native piece at some columns, and the flat traces."""
    fingerprints, flat = _native.stats_survey(piece, columns)
    return fingerprints, flat
