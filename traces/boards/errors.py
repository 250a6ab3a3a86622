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
    UNANSWERED = (
        "the target did not answer",
        "Check that the set-up has the firmware's commands and their lengths, and its timeout_ms.",
    )
    GARBLED = ("an answer is not SimpleSerial", "Check the cable, and silence any debug output.")
    REFUSED = ("the target refused a command", "Give the firmware's commands with --setup.")
    LENGTH = ("a reply has the wrong length", "Give the firmware's replies with --setup.")
    USB = ("the USB link failed", "Replug the scope.")

    def __init__(self, symptom: str, advice: str) -> None:
        self.symptom = symptom
        self.advice = advice


class FailedAttempt(Exception):
    """One attempt failed, and may be made again."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(f"{cause.symptom} ({detail})" if detail else cause.symptom)
        self.cause = cause
