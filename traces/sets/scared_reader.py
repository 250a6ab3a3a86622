"""A trace set as a reader of estraces, the library behind scared's trace header sets."""

from __future__ import annotations

from collections.abc import KeysView
from typing import Any

import numpy as np
from estraces.traces.abstract_reader import AbstractReader
from numpy.typing import NDArray

from sharesmith._traces.sets import export
from sharesmith._traces.sets.rows import take
from sharesmith._traces.sets.trace_set import TraceSet


class Reader(AbstractReader):  # type: ignore[misc]
    """The traces of a set that `chosen` lists. Nothing is read until scared asks for it."""

    def __init__(self, traces: TraceSet, chosen: range | NDArray[np.intp]) -> None:
        self._traces, self._chosen, self._size = traces, chosen, len(chosen)
        own_names = {name: traces.source.data[name] for name in traces.data_names}
        self._data = own_names | export.data_of(traces)
        self._headers = {**traces.settings, "origin": traces.origin}

    def fetch_samples(self, traces: Any, frame: Any = None) -> NDArray[Any]:
        columns = ... if frame is None else [frame] if isinstance(frame, int) else frame
        return take(self._traces.source.traces, self._numbers(traces), columns)

    def fetch_metadatas(self, key: str, trace_id: int | None = None) -> Any:
        if trace_id is None:
            return take(self._data[key], np.asarray(self._chosen, np.intp))
        return take(self._data[key], self._numbers([trace_id]))[0]

    def fetch_header(self, key: str) -> Any:
        return self._headers[key]

    def get_trace_size(self, trace_id: int) -> int:
        return self._traces.samples

    @property
    def metadatas_keys(self) -> KeysView[str]:
        return self._data.keys()

    @property
    def headers_keys(self) -> KeysView[str]:
        return self._headers.keys()

    def __getitem__(self, key: Any) -> Reader:
        super().__getitem__(key)
        chosen = self._chosen[key] if isinstance(key, slice) else self._numbers(key)
        return Reader(self._traces, chosen)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self._traces, self._chosen)

    def __repr__(self) -> str:
        return f"sharesmith reader of {self._size:,} traces of {self._traces.path}"

    def _numbers(self, traces: Any) -> NDArray[np.intp]:
        return np.array([self._chosen[trace] for trace in traces], np.intp)
