"""The time of the emulated boards. It passes only when their host sleeps, and then at once.

So a driver that waits too little fails on a slow computer too, and one that waits costs nothing.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

_MICROSECONDS = 1_000_000
_now = 0


class Stopwatch:
    """It counts whole microseconds, so that a wait of just the right length is enough."""

    def __init__(self) -> None:
        self._start = _now

    @property
    def seconds(self) -> float:
        return (_now - self._start) / _MICROSECONDS


@contextmanager
def emulated_time() -> Iterator[None]:
    """Count this thread's sleeps instead of sleeping. Other threads sleep as ever."""
    real_sleep, host = time.sleep, threading.current_thread()

    def sleep(seconds: float) -> None:
        global _now
        if threading.current_thread() is host:
            _now += round(seconds * _MICROSECONDS)
        else:
            real_sleep(seconds)

    with patch.object(time, "sleep", sleep):
        yield
