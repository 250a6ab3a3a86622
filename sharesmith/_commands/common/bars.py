"""Progress bars, in a terminal or a notebook, and nowhere else."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sharesmith._base.progress import Progress, silent

_QUIET_SECONDS = 0.2


class _Bars:
    """One bar at a time, on standard error."""

    def __init__(self) -> None:
        self.bar: Any = None

    def __call__(self, label: str, done: int, total: int | None) -> None:
        with warnings.catch_warnings():
            # A notebook without ipywidgets gets text bars, which need no warning.
            warnings.simplefilter("ignore")
            from tqdm.auto import tqdm

        if self.bar is None or self.bar.desc != label:
            self.close()
            # A step of unknown length may never report again, so it shows at once.
            style = {"delay": _QUIET_SECONDS} if total else {"bar_format": "{desc} [{elapsed}]"}
            self.bar = tqdm(desc=label, total=total, initial=done, leave=False, unit="", **style)
        self.bar.total = total
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that draws where somebody is watching."""
    if sys.stderr.isatty() or _is_in_notebook():
        with closing(_Bars()) as bars:
            yield bars
    else:
        yield silent


def _is_in_notebook() -> bool:
    """A script may import Jupyter's packages without running in a kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def show_status(progress: Progress, text: str) -> None:
    """Put a live figure beside the current bar, if there is one."""
    if isinstance(progress, _Bars) and progress.bar is not None:
        progress.bar.set_postfix_str(text, refresh=False)
