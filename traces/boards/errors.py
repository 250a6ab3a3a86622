"""What goes wrong with a board: for good, or for one attempt."""

from __future__ import annotations

from enum import Enum

from sharesmith._base.errors import CheckFailed, SharesmithError


class BoardError(SharesmithError):
    """A board cannot be reached or used. The message is one line."""


class WrongAnswer(BoardError, CheckFailed):
    """The board runs, but its results are not those of the S-box's table or the cipher's model."""


class Cause(Enum):
    """Why an attempt failed, and what to do if it keeps failing."""

    CLIPPING = ("the samples clip", "Lower --gain, or leave it out to have it chosen.")
    FLAT = ("the trace is flat", "Check the measurement cable and the shunt, or raise --gain.")
    MISSED_TRIGGER = ("the scope saw no trigger", "Check the trigger line, TIO4.")
    SCOPE = ("the scope lost samples", "Replug it, on a port without a hub.")
    CRC = ("a message failed its CRC", "Check the 20-pin cable and the target's clock.")
    SILENCE = ("the target did not answer", "Check its power, its clock and the 20-pin cable.")
    RESET = ("the target was reset", "Check its power supply and its reset line.")
    WRONG_RESULT = ("a result is not the table's", "Check the design, the clock and the supply.")
    USB = ("the USB link failed", "Replug the scope.")

    def __init__(self, symptom: str, advice: str) -> None:
        self.symptom = symptom
        self.advice = advice


class FailedAttempt(Exception):
    """One attempt failed, and may be made again."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.symptom)
        self.cause = cause
