"""What is kept of a stream of traces to look for set-up faults: bounded, mergeable and cheap.

What is kept depends on the traces and their positions, never on how they were batched.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._tvla.moments import flat_rows, native_pieces, scrambled, tally

_FIRST_LABELS = 1 << 16
_FINGERPRINT_COLUMNS = 32
FINGERPRINTS = 1 << 17
_SPECIMEN_SAMPLES = 1 << 19
_MIN_SPECIMENS, _MAX_SPECIMENS = 8, 1024
_NO_LIMIT = np.uint64(2**64 - 1)
_ONE_OF_CLASS = np.eye(2, dtype=np.uint32)


@dataclass(frozen=True)
class Specimen:
    """One whole trace. Those with the lowest `rank`, a hash of the position, are kept."""

    rank: int
    position: int
    label: int
    trace: NDArray[Any]


class SetupLog:
    """Notes on consecutive traces."""

    def __init__(self, samples: int) -> None:
        spread = np.linspace(0, samples - 1, min(samples, _FINGERPRINT_COLUMNS))
        self.fingerprint_columns: list[int] = spread.round().astype(int).tolist()
        self.traces = 0
        self.first_labels = np.empty(0, np.uint8)
        self.label_changes = 0
        self.flat_traces = 0
        self.first_flat: int | None = None
        self.flat_levels: list[float] = []
        """The lowest and the highest value of the flat traces."""
        self.echoes = 0
        """How many traces equal the one before them, but are of the other class."""
        self.specimens: list[Specimen] = []
        self._last_label: int | None = None
        self._ends: list[tuple[int, int]] = []  # fingerprint and label of the first and last trace
        self._capacity = min(max(_SPECIMEN_SAMPLES // samples, _MIN_SPECIMENS), _MAX_SPECIMENS)
        self._fingerprints: list[tuple[NDArray[np.uint64], NDArray[np.uint32]]] = []
        self._pending_fingerprints = 0
        self._fingerprint_limit = _NO_LIMIT

    def update(
        self,
        traces: NDArray[Any],
        labels: NDArray[np.uint8],
        start: int,
        prints: NDArray[np.uint64],
    ) -> None:
        """Note at least one checked trace, the first of which is at position `start`.

        `prints` has a hash of each trace at the `fingerprint_columns`.
        """
        self.traces += len(traces)
        changes = labels[1:] != labels[:-1]
        self._add_labels(labels, int(np.count_nonzero(changes)), int(labels[-1]))
        for first, piece in native_pieces(traces):
            if flat := flat_rows(piece):
                self._add_flat(len(flat), start + first + flat[0], piece[flat, 0].tolist())
        echoes = int(np.count_nonzero((prints[1:] == prints[:-1]) & changes))
        self._add_echoes(echoes, [(int(prints[i]), int(labels[i])) for i in (0, -1)])
        kept = prints <= self._fingerprint_limit
        self._add_fingerprints(prints[kept], _ONE_OF_CLASS.take(labels[kept], axis=0))

        ranks = scrambled(start, start + len(traces))
        full = len(self.specimens) == self._capacity
        rows = np.flatnonzero(ranks <= (np.uint64(self.specimens[-1].rank) if full else _NO_LIMIT))
        if len(rows) > self._capacity:
            rows = rows[np.argpartition(ranks[rows], self._capacity)[: self._capacity]]
        self._add_specimens(
            [
                Specimen(int(ranks[i]), start + int(i), int(labels[i]), traces[i].copy())
                for i in rows
            ]
        )

    def merge(self, later: SetupLog) -> None:
        """Add the notes on the traces that follow these."""
        if later._last_label is not None:
            self.traces += later.traces
            self._add_labels(later.first_labels, later.label_changes, later._last_label)
            self._add_flat(later.flat_traces, later.first_flat, later.flat_levels)
            self._add_echoes(later.echoes, later._ends)
            self._add_fingerprints(*later.fingerprints())
            self._add_specimens(later.specimens)

    def fingerprints(self) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
        """Return the lowest fingerprints, and how many traces of either class have each.

        Equal traces are kept or dropped together, so repeats show in a set of any size.
        """
        if self._pending_fingerprints:
            prints, counts = map(np.concatenate, zip(*self._fingerprints, strict=True))
            kept = min(tally(prints, counts), FINGERPRINTS)
            self._fingerprints = [(prints[:kept].copy(), counts[:kept].copy())]
            self._pending_fingerprints = 0
            if kept == FINGERPRINTS:
                self._fingerprint_limit = prints[kept - 1]
        return self._fingerprints[0]

    def _add_labels(self, first: NDArray[np.uint8], changes: int, last: int) -> None:
        self.label_changes += changes + (self._last_label == 1 - int(first[0]))
        self._last_label = last
        if room := _FIRST_LABELS - len(self.first_labels):
            self.first_labels = np.concatenate([self.first_labels, first[:room]])

    def _add_flat(self, count: int, first: int | None, levels: list[float]) -> None:
        self.flat_traces += count
        if self.first_flat is None:
            self.first_flat = first
        if levels := [*self.flat_levels, *levels]:
            self.flat_levels = [min(levels), max(levels)]

    def _add_echoes(self, count: int, ends: list[tuple[int, int]]) -> None:
        fingerprint, label = ends[0]
        self.echoes += count + (self._ends[-1:] == [(fingerprint, 1 - label)])
        self._ends = [(self._ends or ends)[0], ends[1]]

    def _add_fingerprints(self, prints: NDArray[np.uint64], counts: NDArray[np.uint32]) -> None:
        if len(prints):
            self._fingerprints.append((prints, counts))
            # An array costs as much memory as some tens of entries.
            self._pending_fingerprints += len(prints) + 32
        if self._pending_fingerprints > FINGERPRINTS:
            self.fingerprints()

    def _add_specimens(self, specimens: list[Specimen]) -> None:
        if specimens:
            ranked = sorted(self.specimens + specimens, key=attrgetter("rank"))
            self.specimens = ranked[: self._capacity]
