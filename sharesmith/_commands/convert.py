"""The command `convert`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike, DTypeLike

from sharesmith._base.files import PathLike
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.common.result import Result
from sharesmith._traces.sets.exclusion import Exclusion
from sharesmith._traces.sets.export import left_out, writer_for
from sharesmith._traces.sets.trace_set import ReadOptions, Traces


@dataclass(frozen=True, repr=False)
class Conversion(Result):
    """`labels` says where the labels in the new file came from, and is None if it has none."""

    output: Path
    traces: int
    samples: int
    origin: str
    labels: str | None
    warnings: list[str]

    def __str__(self) -> str:
        lines = [
            f"Wrote {self.output}: {self.traces:,} traces of {self.samples:,} samples, "
            f"origin {self.origin}.",
            f"Labels: {self.labels or 'none'}.",
        ]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def convert(
    path: Traces,
    *,
    output: PathLike,
    labels: PathLike | ArrayLike | None = None,
    versus: Traces | None = None,
    versus_dataset: str | None = None,
    by: str | None = None,
    byte: int | range | None = None,
    bit: int | None = None,
    value: int | None = None,
    data: Mapping[str, PathLike] | None = None,
    dataset: str | None = None,
    transpose: bool = False,
    unsigned: bool = False,
    dtype: DTypeLike | None = None,
    samples: int | None = None,
    exclude: Exclusion | None = None,
) -> Conversion:
    """Write any trace file as a .cwp, .trs or .ets, with its data, labels and origin.

    The suffix of `output` chooses the format. The other options are those of `tvla`.
    """
    reading, output = ReadOptions.of(locals()), Path(output)
    write = writer_for(output)
    with reading.open(path) as traces, progress_bars() as progress:
        traces.require_traces()
        warnings = [*traces.warnings, *traces.source.doubts, *left_out(traces)]
        warnings += write(traces, output, progress)
        source = traces.label_source if traces.has_labels else None
        return Conversion(output, traces.traces, traces.samples, traces.origin, source, warnings)
