"""A scope and a device together, and the rules for trying again."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from sharesmith._traces.boards.devices.device import Device
from sharesmith._traces.boards.errors import BoardError, Cause, FailedAttempt, WrongAnswer
from sharesmith._traces.boards.package import quietly, uninterrupted, usb_errors
from sharesmith._traces.boards.scope import Scope, Window

MAX_ATTEMPTS = 6
_RECONNECT_SECONDS = (0.5, 1.0, 2.0)

Outcome = TypeVar("Outcome")


class Rig:
    """`reopen` connects to the same scope again; a scope that the user opened has none."""

    def __init__(self, scope: Scope, device: Device, reopen: Callable[[], Scope] | None) -> None:
        self.scope = scope
        self.device = device
        self.faults: Counter[Cause] = Counter()
        self._reopen = reopen

    def insist(self, action: Callable[[], Outcome], what: str) -> Outcome:
        """Repeat an action until it succeeds, or stop with the cause.

        It is the same action each time, so a trace keeps its class, its input and its masks,
        however often it fails: no retry can favour a class.
        """
        causes: list[Cause] = []
        symptoms = {Cause.USB: Cause.USB.symptom}
        while len(causes) < MAX_ATTEMPTS:
            try:
                with quietly(), uninterrupted():
                    if causes:
                        self._recover(causes[-1])
                    return action()
            except FailedAttempt as fault:
                causes.append(fault.cause)
                symptoms[fault.cause] = str(fault)
            except usb_errors():
                causes.append(Cause.USB)
            self.faults[causes[-1]] += 1
        cause = Counter(causes).most_common(1)[0][0]
        kind = WrongAnswer if set(causes) == {Cause.WRONG_RESULT} else BoardError
        raise kind(f"{what} failed {len(causes)} times in a row: {symptoms[cause]}. {cause.advice}")

    def record(
        self, window: Window, first: int, count: int = 1, *, warm_up: int | None = None
    ) -> NDArray[Any]:
        """Make one attempt at some traces, after a `warm_up` trace that is thrown away."""
        segments = count + (warm_up is not None)
        self.device.prepare(first)
        self.scope.arm(window, segments)
        if warm_up is not None:
            self.device.run(warm_up, 1)
        # The reply is read first: a scope drops serial bytes while it sends samples.
        self.device.run(first, count)
        return self.scope.collect(window, segments)[-count:]

    def close(self) -> None:
        self.scope.release(disconnect=self._reopen is not None)

    def _recover(self, cause: Cause) -> None:
        if cause is Cause.USB:
            self._reconnect()
        else:
            self.scope.recover()
            self.device.recover(self.scope)

    def _reconnect(self) -> None:
        lost = BoardError(
            f"The USB link to the ChipWhisperer {self.scope.model.name} failed. Replug it; "
            "a capture keeps its finished traces, and continues with --resume."
        )
        if self._reopen is None:
            raise lost
        gain = self.scope.gain
        self.close()
        for pause in _RECONNECT_SECONDS:
            time.sleep(pause)
            try:
                self.scope = self._reopen()
                break
            except BoardError:
                continue
        else:
            raise lost
        self.scope.gain = gain
        self.scope.set_up()
        self.device.connect(self.scope)
