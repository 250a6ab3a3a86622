"""The two ways in which recording stops: to refuse a description, or to unroll one of its loops."""

from __future__ import annotations

from types import FrameType
from typing import NamedTuple

from sharesmith._base.errors import InputError


class Place(NamedTuple):
    """Where a loop or branch of a description starts."""

    file: str
    line: int
    offset: int = 0

    @staticmethod
    def of(frame: FrameType) -> Place:
        return Place(frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class MeaningError(InputError):
    """The program would not compute what the Python says. The message starts with the place."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


class Unroll(BaseException):
    """One recorded pass cannot stand for all rounds of this loop. `except Exception` lets it by."""

    def __init__(self, place: Place, reason: str) -> None:
        self.place, self.reason = place, reason
