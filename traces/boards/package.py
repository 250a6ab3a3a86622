"""Living with the chipwhisperer package: it is optional, it talks, and it swallows Ctrl-C."""

from __future__ import annotations

import io
import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from sharesmith._base.tools import how_to_add
from sharesmith._traces.boards.errors import BoardError

INSTALL_ADVICE = f"{how_to_add('boards')} && pip install --no-deps chipwhisperer==6.0.0"


def load_package() -> Any:
    """Import chipwhisperer, and take back the logging set-up that it makes for everybody."""
    handlers = logging.root.handlers[:]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import chipwhisperer
    except ImportError as error:
        raise BoardError(
            f"ChipWhisperer boards, emulated ones too, need the chipwhisperer package ({error}). "
            + INSTALL_ADVICE
        ) from None
    finally:
        logging.root.handlers[:] = handlers
    return chipwhisperer


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the package, whose failures we report ourselves.

    It formats arrays for its debug log in every capture, so they are also made short.
    """
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with redirect_stdout(io.StringIO()), np.printoptions(threshold=0, edgeitems=0):
            yield
    finally:
        logging.disable(level)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends: the package's bare `except`s would drop it."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda number, frame: held.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if held:
            previous(signal.SIGINT, held[0])


def usb_errors() -> tuple[type[Exception], ...]:
    """What the package lets through, or raises, when a device fails or leaves."""
    import usb1

    return usb1.USBError, OSError, Warning
