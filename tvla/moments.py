"""Central moments by group: the typed face of the native statistics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith import _native
from sharesmith._base.errors import InputError
from sharesmith._base.simd import chosen_kernel
from sharesmith._base.tools import usable_cores
from sharesmith._tvla.batches import Floats, as_labels, require_finite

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


def native_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which the kernels read samples of this type."""
    dtype = dtype.newbyteorder("=")
    return dtype if dtype in _NATIVE_TYPES else np.dtype(np.float64)


def native_pieces(traces: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield consecutive pieces that the kernels can read, each with the index of its first row."""
    dtype = native_type(traces.dtype)
    readable = traces.dtype == dtype and traces.flags.aligned
    readable = readable and traces.strides[1] == dtype.itemsize and traces.strides[0] > 0
    budget = _PIECE_SAMPLES if readable else _CONVERTED_SAMPLES
    step = min(max(budget // traces.shape[1], 16), _PIECE_TRACES)
    for first in range(0, len(traces), step):
        piece = traces[first : first + step]
        yield first, piece if readable else np.array(piece, dtype=dtype, order="C")


class Watch(NamedTuple):
    """Sums of x - centre and of its square (class, power, sample), taken with the moments.

    A batch of n traces is odd where its squares exceed `(usual[0] * n + usual[1]) * scale**2`.
    One that is odd nowhere is added to `total`. The sums of an odd one are left in `batch`.
    """

    centre: Floats
    scale: Floats
    usual: tuple[float, float]
    batch: Floats
    total: Floats


class Taken(NamedTuple):
    """The rows of the last batch that was added, where it is odd, and a hash of every trace."""

    batch: slice
    odd: NDArray[np.intp]
    fingerprints: NDArray[np.uint64]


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
            members = np.ascontiguousarray(membership[first : first + len(piece)])
            whole.add(piece, members, [len(piece)], start=start + first, first_sample=first_sample)
        return whole

    def add(
        self,
        piece: NDArray[Any],
        membership: NDArray[np.uint8],
        ends: Sequence[int],
        watch: Watch | None = None,
        hashed_columns: Sequence[int] = (),
        *,
        start: int = 0,
        first_sample: int = 0,
    ) -> Taken:
        """Add a native piece in place, in batches that stop at `ends`, up to the first odd one.

        Traces that are refused spoil the moments, which then give no statistic.
        """
        how = chosen_kernel(), _threads_for(piece[: max(ends[0], ends[-1] // len(ends))])
        first, stop, odd, prints = _native.stats_add(
            piece, membership, ends, self, watch, hashed_columns, how
        )
        if piece.dtype.kind == "f" and not np.isfinite(self.tables[:, -1]).all():
            require_finite(piece, start, first_sample)
            raise InputError(OUT_OF_RANGE.format("large"))
        return Taken(slice(first, stop), odd.view(np.intp), prints)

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
        ours, theirs = self.counts.tolist(), other.counts.tolist()
        _native.stats_merge(self.tables, ours, other.tables, theirs, chosen_kernel())
        self.counts[:] += other.counts

    def view_of(self, groups: slice) -> Moments:
        """Return some of the groups, in the memory of these."""
        return Moments(self.counts[groups], self.tables[groups])

    def copy(self) -> Moments:
        return Moments(self.counts.copy(), self.tables.copy())


def groups_of(labels: NDArray[np.uint8], start: int) -> NDArray[np.uint8]:
    """Return the group of each trace, given its label and the position of the first in the set."""
    return np.asarray(2 * _native.stats_halves(start, start + len(labels)) + labels)


def checked_groups(
    traces: NDArray[Any], labels: ArrayLike, start: int, first_sample: int
) -> NDArray[np.uint8]:
    """Return the group of each trace, and refuse a bad label or sample."""
    groups = groups_of(as_labels(labels, len(traces), start), start)
    require_finite(traces, start, first_sample)
    return groups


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


def flat_rows(piece: NDArray[Any]) -> list[int]:
    """Return the traces of a native piece that have several samples, all the same."""
    return list(_native.stats_flat(piece))


def tally(prints: NDArray[np.uint64], counts: NDArray[np.uint32]) -> int:
    """Sort the distinct hashes to the front, each with its summed counts, and count them."""
    return int(_native.stats_tally(prints, counts))


def ranked(traces: NDArray[Any], ranks: list[int]) -> Floats:
    """Return those rows of a few native traces that sorting each column would put at `ranks`."""
    found = np.empty((len(ranks), traces.shape[1]))
    _native.stats_ranked(traces, ranks, found)
    return found


def fit_to_means(
    traces: NDArray[Any], labels: list[int], means: Floats, reach: int | None
) -> tuple[Floats, Floats]:
    """Return the mean and the variances of each native trace minus the mean of its class.

    There is a variance for each move of the trace by -`reach` to `reach` samples.
    """
    lags = 0 if reach is None else 2 * reach + 1
    levels, misfits = zip(*_native.stats_fit(traces, labels, means, lags), strict=True)
    return np.array(levels), np.array(misfits)
