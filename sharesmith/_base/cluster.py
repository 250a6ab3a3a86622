"""Spreads work over a Dask cluster, and hands the results back in order."""

from __future__ import annotations

import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import islice
from typing import Any, TypeVar

from sharesmith._base.errors import ToolError
from sharesmith._base.tools import how_to_add

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10.0
NO_WORKER_SECONDS = 60.0
_POLL_SECONDS = 0.5


def ordered_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], scheduler: str | None
) -> Generator[Outcome, None, None]:
    """Yield `function(item)` for each item in turn, computed here if there is no scheduler.

    Only a few items are under way at once, so memory is bounded, and closing the generator
    stops the work. Dask runs again what a lost worker held: `function` must be picklable, and
    give the same result each time.
    """
    if scheduler is None:
        yield from map(function, items)
        return

    # Local, so that it travels by value: the scheduler needs no sharesmith, and a worker that has
    # none fails the task instead of dying. Each task unpickles a function of its own.
    def apply(pickled_function: bytes, pickled_item: bytes) -> Any:
        return pickle.loads(pickled_function)(pickle.loads(pickled_item))

    waiting = iter(items)
    with _connect(scheduler) as client:
        # Sent once, and as a task: unlike scattered data, that outlives the worker that holds it.
        pickled = client.submit(bytes, pickle.dumps(function), pure=False)
        running: deque[Any] = deque()
        while True:
            room = 2 * max(1, _threads(client, scheduler)) - len(running)
            for item in islice(waiting, max(room, 0)):
                running.append(client.submit(apply, pickled, pickle.dumps(item), pure=False))
            if not running:
                return
            yield _outcome(client, running.popleft(), scheduler)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ToolError(f"--scheduler needs Dask ({error}). {how_to_add('dask')}") from None
    if not isinstance(scheduler, str) or not scheduler.strip():
        # Given no address, Dask would quietly start a cluster of its own.
        raise ToolError(f"The scheduler is an address, as in tcp://host:8786, not {scheduler!r}.")
    try:
        return Client(scheduler.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ToolError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. "
            "Start one with 'dask scheduler', and give the address that it prints."
        ) from None


def _threads(client: Any, scheduler: str) -> int:
    try:
        if client.status == "running":
            return sum(client.nthreads().values())
    except OSError:
        pass
    raise _lost(scheduler)


def _lost(scheduler: str) -> ToolError:
    return ToolError(f"The connection to the Dask scheduler at {scheduler} was lost. Run again.")


def _outcome(client: Any, future: Any, scheduler: str) -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    last_staffed = time.monotonic()
    while True:
        try:
            return future.result(timeout=_POLL_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
        except CancelledError:
            raise _lost(scheduler) from None
        except KilledWorker:
            raise ToolError(
                "Several Dask workers died on the same task. Give the workers more memory."
            ) from None
        except ImportError as error:
            raise ToolError(
                f"A Dask worker cannot run the task: {error}. Install this sharesmith on each."
            ) from None
        if _threads(client, scheduler):
            last_staffed = time.monotonic()
        elif time.monotonic() - last_staffed > NO_WORKER_SECONDS:
            raise ToolError(
                f"The Dask scheduler at {scheduler} has had no worker for "
                f"{NO_WORKER_SECONDS:g} s. Start one with 'dask worker {scheduler}'."
            )
