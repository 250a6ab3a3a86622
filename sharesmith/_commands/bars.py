"""Progress bars, in a terminal or a notebook, and nowhere else."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sharesmith._base.progress import Progress, silent

_QUIET_SECONDS = 0.2


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that draws one bar at a time on standard error."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield silent
        return
    from tqdm.auto import tqdm

    bar: Any = None

    def draw(label: str, done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None or bar.desc != label:
            if bar is not None:
                bar.close()
            bar = tqdm(desc=label, total=total, leave=False, delay=_QUIET_SECONDS, unit="")
        bar.total = total
        bar.update(done - bar.n)

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()
