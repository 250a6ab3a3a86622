"""One way to read traces and their labels, whatever the file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.options import Options
from sharesmith._traces.campaign.fixed_vs_random import Batch
from sharesmith._traces.formats import read_array, read_source
from sharesmith._traces.formats.raw import sample_type
from sharesmith._traces.sets.exclusion import Exclusion, parse_exclusion, select
from sharesmith._traces.sets.labels import (
    LabelError,
    Labels,
    as_bytes,
    default_labels,
    find_data,
    given_labels,
    labels_by,
)
from sharesmith._traces.sets.pairs import pair
from sharesmith._traces.sets.row_order import require_order
from sharesmith._traces.sets.rows import MemoryRows, Rows, spans
from sharesmith._traces.sets.side_files import read_label_file, with_data_file
from sharesmith._traces.sets.source import (
    MAX_SAMPLES,
    ReadRequest,
    Source,
    limits_in,
    reading,
    role_of,
)

Traces = PathLike | ArrayLike


class TraceSet:
    """Open traces, read in bounded memory. It pickles as the call that opens it again."""

    def __init__(
        self,
        source: Source,
        labels: Labels | None,
        resources: ExitStack,
        reopen: Callable[[], TraceSet],
        *,
        paired: bool = False,
        number: Callable[[int], int] = int,
    ) -> None:
        self.source, self._chosen, self._resources, self._reopen = source, labels, resources, reopen
        self.path = source.name
        self.traces, self.samples = source.traces.shape
        self.dtype = source.traces.dtype
        self.origin, self.settings = source.origin, source.settings
        self.warnings = [*source.warnings, *limits_in(self.settings)]
        self.data_names = [name for name in source.data if role_of(name) != "labels"]
        self.batch_rows = 1 << source.traces.batch_rows.bit_length() - 1
        self.paired = paired
        """Whether two files of one class each were interleaved here, and not when captured."""
        self.number = number
        """Gives the number that `exclude` knows a trace by, from its position in this set."""

    @cached_property
    def labelling(self) -> Labels:
        with reading(self.path):
            return self._chosen or default_labels(self.source)

    @cached_property
    def has_labels(self) -> bool:
        """Whether labels were asked for, or the file gives usable ones by itself."""
        try:
            return self._chosen is not None or bool(self.read_labels(0, self.batch_rows).size)
        except LabelError:
            return False

    @property
    def label_source(self) -> str:
        """A phrase that says where the labels come from."""
        return self.labelling.source

    def require_traces(self) -> None:
        """Refuse a file whose rows are something else than traces."""
        if self.source.refusals:
            raise InputError(self.source.refusals[0])

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """Every label, at one byte a trace. `read_labels` and `batches` need no such array."""
        blocks = spans(0, self.traces, self.batch_rows)
        return np.concatenate([self.read_labels(start, stop) for start, stop in blocks])

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Return traces as a C-ordered array of finite values, in this machine's byte order."""
        return self._slice(self.source.traces, start, stop)

    def view(self, start: int, stop: int) -> NDArray[Any]:
        """Return what `read` does, for reading only: traces that are in memory are not copied."""
        return self._view(self.source.traces, start, stop)

    def read_labels(self, start: int, stop: int) -> NDArray[np.uint8]:
        return self._slice(self.labelling.rows, start, stop)

    def data(self, name: str, start: int, stop: int) -> NDArray[Any]:
        """Return stored data, such as `plaintext`, with one row for each trace."""
        return self._slice(find_data(self.source, name), start, stop)

    def data_bytes(self, name: str, start: int, stop: int) -> NDArray[np.uint8]:
        """Return stored data as traces by bytes."""
        return as_bytes(name, self.data(name, start, stop))

    def batches(self) -> Iterator[Batch]:
        """Yield the traces with their labels."""
        for span in spans(0, self.traces, self.batch_rows):
            labels = self.read_labels(*span)
            yield Batch(self.read(*span), labels)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[[], TraceSet], tuple[()]]:
        return self._reopen, ()

    def _slice(self, rows: Rows, start: int, stop: int) -> NDArray[Any]:
        block = self._view(rows, start, stop)
        return block if block.flags.writeable else block.copy()

    def _view(self, rows: Rows, start: int, stop: int) -> NDArray[Any]:
        start, stop, _ = slice(start, stop).indices(self.traces)
        if start >= stop:
            return np.empty((0, *rows.shape[1:]), rows.dtype)
        with reading(self.path):
            return rows.read(start, stop)


@dataclass(frozen=True)
class ReadOptions(Options):
    """How to read a file and split it into classes: see docs/reference/trace-files.md."""

    labels: PathLike | ArrayLike | None = None
    versus: Traces | None = None
    versus_dataset: str | None = None
    by: str | None = None
    byte: int | range | None = None
    bit: int | None = None
    value: int | None = None
    data: Mapping[str, PathLike] | None = None
    dataset: str | None = None
    transpose: bool = False
    unsigned: bool = False
    dtype: DTypeLike | None = None
    samples: int | None = None
    exclude: Exclusion | None = None

    def open(self, path: Traces) -> TraceSet:
        """Open a store, another tool's file or an array."""
        self._require_one_labelling()
        labels, versus, data, dataset = self.labels, self.versus, self.data or {}, self.dataset
        excluded, samples = parse_exclusion(self.exclude), self.samples
        if samples is not None:
            samples = require_integer("--samples", samples, 1, MAX_SAMPLES)
        if self.versus_dataset is not None and versus is None:
            versus = path
        with ExitStack() as resources:
            is_one_file = self.versus_dataset is not None and versus is path
            other_class = self.versus_dataset if is_one_file else None
            beside = [labels, *data.values()]
            files = [Path(file) for file in beside if isinstance(file, str | os.PathLike)]
            dtype = sample_type(self.dtype)
            request = ReadRequest(
                resources, dataset, self.transpose, other_class, dtype, samples, files
            )
            source = _read(path, request, self.unsigned, "the traces array")
            for name, file in data.items():
                source = with_data_file(source, name, Path(file))
            chosen = None
            if versus is not None:
                other = replace(request, dataset=self.versus_dataset or dataset)
                other = replace(other, other_class=(dataset or "traces") if is_one_file else None)
                second = _read(versus, other, self.unsigned, "the versus array")
                source, chosen, number = pair(source, second, request, other, excluded)
            elif self.by is not None:
                with reading(source.name):
                    chosen = labels_by(source, self.by, self.byte, self.bit, self.value)
            elif isinstance(labels, str | os.PathLike):
                chosen = given_labels(str(labels), read_label_file(Path(labels), source), source)
                labels = Path(labels).absolute()
            elif labels is not None:
                require_order(source, "the labels array")
                chosen = given_labels("the labels array", MemoryRows(np.atleast_1d(labels)), source)
            if versus is None:
                [kept] = select([source], excluded)
                source, number = kept.of_source(source), kept.number
                chosen = chosen and replace(chosen, rows=kept.of_rows(chosen.rows))
            # A worker of a cluster opens the set again, from another folder.
            anchored = replace(
                self,
                labels=labels,
                versus=None if versus is None or is_one_file else _anchored(versus),
                data={name: Path(file).absolute() for name, file in data.items()},
                exclude=excluded,
            )
            reopen, paired = partial(anchored.open, _anchored(path)), versus is not None
            return TraceSet(
                source, chosen, resources.pop_all(), reopen, paired=paired, number=number
            )

    def _require_one_labelling(self) -> None:
        is_paired = self.versus is not None or self.versus_dataset is not None
        if is_paired + (self.labels is not None) + (self.by is not None) > 1:
            raise InputError("Give only one of --labels, --versus and --by.")
        if self.by is None and (self.byte, self.bit, self.value) != (None, None, None):
            raise InputError("--byte, --bit and --value need --by, to name the stored data.")
        if is_paired and self.data:
            raise InputError("--data describes one file, so it cannot go with --versus.")


def open_traces(path: Traces, **options: Any) -> TraceSet:
    return ReadOptions(**options).open(path)


def _anchored(traces: Traces) -> Traces:
    return Path(os.fsdecode(traces)).absolute() if isinstance(traces, str | os.PathLike) else traces


def _read(traces: Traces, request: ReadRequest, unsigned: bool, array_name: str) -> Source:
    if isinstance(traces, str | os.PathLike):
        source = read_source(Path(os.fsdecode(traces)), request)
    else:
        source = read_array(array_name, traces, request)
    rows = source.traces
    is_other_type = request.dtype is not None and request.dtype.name != rows.dtype.name
    if is_other_type or request.samples not in (None, rows.shape[1]):
        raise InputError(
            f"{source.name} says itself that a trace is {rows.shape[1]:,} {rows.dtype.name} "
            "samples. Leave out --dtype and --samples."
        )
    if not unsigned:
        return source
    if rows.dtype.kind == "f":
        raise InputError(f"{source.name} holds floats. Leave out --unsigned.")
    dtype = np.dtype(f"u{rows.dtype.itemsize}")
    return replace(source, traces=rows.mapped(lambda block: block.view(dtype), dtype))
