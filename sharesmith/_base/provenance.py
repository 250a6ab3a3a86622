"""Collects which programs a command ran and what it built, so that its verdict can name them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Usage:
    """`built` has the SHA-256 of each netlist and each image, by a few words on what it is."""

    programs: set[str] = field(default_factory=set)
    built: dict[str, str] = field(default_factory=dict)


_OPEN: ContextVar[tuple[Usage, ...]] = ContextVar("usages", default=())


@contextmanager
def collecting() -> Iterator[Usage]:
    """A command that calls another gets that one's usage too."""
    token = _OPEN.set((*_OPEN.get(), usage := Usage()))
    try:
        yield usage
    finally:
        _OPEN.reset(token)


def note_program(name: str) -> None:
    for usage in _OPEN.get():
        usage.programs.add(name)


def note_built(name: str, content: Callable[[], bytes]) -> None:
    """`content` is called only if somebody collects."""
    if usages := _OPEN.get():
        digest = hashlib.sha256(content()).hexdigest()
        for usage in usages:
            usage.built[name] = digest
