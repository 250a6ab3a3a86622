"""One face for the Nano, Lite, Pro and Husky, over the chipwhisperer package's own classes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._traces.boards.errors import BoardError, Cause, FailedAttempt
from sharesmith._traces.boards.models import EMULATED_SERIAL, SCOPES, model_of
from sharesmith._traces.boards.package import load_package, quietly
from sharesmith._traces.boards.usb import find_device

# The target's reply is read before the samples, so a trigger is either past or was missed.
_TRIGGER_TIMEOUT_SECONDS = 0.25
_RESET_SECONDS = 0.05
_POWER_SECONDS = 0.2  # off and then on, as in NewAE's set-up script
_BOOT_SECONDS = 0.025  # as long as the package holds an STM32's pins after a reset
_MIN_SAMPLES = 129  # in wide use on real scopes, which fewer are not
_FLAT_CODES = 1


@dataclass(frozen=True)
class Window:
    """The samples to keep, counted from the trigger's rising edge."""

    offset: int
    samples: int

    def part(self, cycles: range, rate: int) -> slice:
        """Return which of these samples lie in some cycles, at `rate` samples a cycle."""
        start = min(self.samples, max(0, cycles.start * rate - self.offset))
        return slice(start, max(start, min(self.samples, cycles.stop * rate - self.offset)))


@contextmanager
def _garbage_means(cause: Cause) -> Iterator[None]:
    """The package trips in its own code when a scope's reply is short or garbled."""
    try:
        yield
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        raise FailedAttempt(cause) from None


class Scope:
    """An open scope. `driver` is the package's object, for programmers and serial links."""

    def __init__(self, driver: Any) -> None:
        try:
            usb = driver._getNAEUSB()
            model, self.serial = model_of(usb.usbtx.pid), str(driver.sn)
            is_open = driver._is_connected
        except AttributeError:
            model, is_open = None, False
        if model is None or not is_open:
            raise InputError("scope must be an open scope, as chipwhisperer.scope() returns it.")
        self.driver = driver
        self.model = model
        self.gain: float | None = None
        self._armed: tuple[Window, int] | None = None

    @classmethod
    def connect(cls, models: Sequence[str], serial: str | None) -> Scope:
        """Open the one scope of these models that is plugged in, or that has this serial number."""
        device = find_device({SCOPES[name].product_id: name for name in models}, serial)
        try:
            with quietly():
                return cls(load_package().scope(sn=device.serial, idProduct=device.product_id))
        except Exception as error:  # a confused scope trips the package in many ways
            raise BoardError(
                f"The ChipWhisperer {device.name} does not answer as it should "
                f"({one_line(error)}). Close any other program that uses it, and replug it."
            ) from None

    @property
    def emulated(self) -> bool:
        return self.serial.startswith(EMULATED_SERIAL)

    def set_up(self) -> None:
        """Set the clock, the pins and the trigger, whatever an earlier user left."""
        driver, self._armed = self.driver, None
        if not self.model.has_fpga:
            driver.default_setup()
            driver._timeout = _TRIGGER_TIMEOUT_SECONDS
            return
        driver.default_setup(verbose=False)
        if self.gain is not None:
            driver.gain.db = self.gain
        driver.sc.arm(False)
        driver.adc.timeout = _TRIGGER_TIMEOUT_SECONDS
        driver.adc.decimate = 1
        driver.adc.presamples = 0
        if self.model.name != "Lite":
            driver.adc.stream_mode = False
            driver.trigger.module = "basic"
        if self.model.is_husky:
            driver.adc.bits_per_sample = self.model.bits
            driver.adc.segment_cycle_counter_en = False
            driver.adc.disable_clip_and_lo_gain_errors(True)
            driver.adc.errors = 0
        else:
            driver.adc.fifo_fill_mode = "normal"
            if not driver.clock.adc_locked:
                driver.clock.reset_adc()

    @_garbage_means(Cause.USB)
    def set_gain(self, gain: float) -> None:
        self.driver.gain.db = self.gain = gain

    def reset_target(self, seconds: float = _RESET_SECONDS) -> None:
        """Pulse the reset line, with the boot line low so that the firmware starts."""
        pins = self.driver.io
        pins.pdic = "low"
        for level in ("low", "high_z"):
            pins.nrst = level
            time.sleep(seconds)
        pins.pdic = "high_z"

    def cycle_target_power(self) -> None:
        """Switch the target off and on. A Nano has no such switch."""
        pins = self.driver.io
        try:
            pins.target_pwr = False
            time.sleep(_POWER_SECONDS)
        finally:
            pins.target_pwr = True
        time.sleep(_POWER_SECONDS)

    def start_st_bootloader(self) -> None:
        """Reset the target with the boot line high, but only for the moment that an STM32 reads it.

        On a SAM4S that line is ERASE, which takes 200 ms to act. The package holds it for seconds.
        """
        pins = self.driver.io
        pins.nrst = "low"
        time.sleep(_RESET_SECONDS)
        try:
            pins.pdic = "high"
            pins.nrst = "high"
            time.sleep(_BOOT_SECONDS)
        finally:
            pins.pdic = "low"

    def segments_for(self, window: Window) -> int:
        """Count the traces that the scope can hold at once."""
        return max(1, self.model.segment_samples // self._span(window))

    @_garbage_means(Cause.USB)
    def arm(self, window: Window, traces: int = 1) -> None:
        """Wait for some triggers."""
        adc = self.driver.adc
        if self._armed != (window, traces):
            adc.samples = self._span(window)
            if self.model.has_fpga:
                adc.offset = window.offset
            if self.model.is_husky:
                adc.segments = traces
            self._armed = window, traces
        self.driver.arm()

    @_garbage_means(Cause.SCOPE)
    def collect(self, window: Window, traces: int = 1) -> NDArray[Any]:
        """Return the integer samples, by trace, of what `arm` waited for."""
        driver = self.driver
        if self.model.is_husky:
            self._await_last_segment()
        size = traces * self._span(window)
        if driver.capture(poll_done=self.model.is_husky):
            is_short = self.model.has_fpga and len(driver.data_points) != size
            raise FailedAttempt(Cause.SCOPE if is_short else Cause.MISSED_TRIGGER)
        if self.model.is_husky and driver.adc.errors:
            raise FailedAttempt(Cause.SCOPE)
        codes = np.asarray(driver.get_last_trace(as_int=True))
        if codes.size != size:
            raise FailedAttempt(Cause.SCOPE)
        codes = codes.reshape(traces, -1)
        if np.ptp(codes, axis=1).min() <= _FLAT_CODES and not self.clips(codes).any():
            raise FailedAttempt(Cause.FLAT)
        start = 0 if self.model.has_fpga else window.offset
        return codes[:, start : start + window.samples]

    @_garbage_means(Cause.USB)
    def recover(self) -> None:
        """Forget an attempt that failed. The scope arms only on an edge, so it is disarmed."""
        if self.model.has_fpga:
            self.driver.sc.arm(False)
        if self.model.is_husky:
            self.driver.adc.errors = 0

    def clips(self, codes: NDArray[Any]) -> NDArray[np.bool_]:
        """Tell for each trace whether a sample is at a limit of the ADC."""
        at_limit = (codes == 0) | (codes == (1 << self.model.bits) - 1)
        return np.asarray(at_limit.any(axis=1))

    def trigger_samples(self) -> int:
        """Return how long the last trigger was high. A Nano cannot tell."""
        return int(self.driver.adc.trig_count)

    def release(self, *, disconnect: bool) -> None:
        """Leave the scope as a next user expects it. It may be gone, or confused in any way."""
        with suppress(Exception), quietly():
            if self.model.is_husky:
                self.driver.adc.segments = 1
                self.driver.adc.disable_clip_and_lo_gain_errors(False)
        if disconnect:
            with suppress(Exception), quietly():
                self.driver.dis()

    def _await_last_segment(self) -> None:
        """The package would only log that a segment is missing, and return the rest."""
        deadline = time.monotonic() + _TRIGGER_TIMEOUT_SECONDS
        while not self.driver.fpga_reg_read("CAPTURE_DONE", 1)[0]:
            if time.monotonic() > deadline:
                raise FailedAttempt(Cause.MISSED_TRIGGER)

    def _span(self, window: Window) -> int:
        """Count the samples to record: a Nano records those before the offset too."""
        return max(_MIN_SAMPLES, window.samples + (0 if self.model.has_fpga else window.offset))


def one_line(error: BaseException) -> str:
    """Quote an error of the package's, some of which hold a traceback."""
    text = " ".join(str(error).split())
    return "no acknowledgement" if "Traceback" in text else text or type(error).__name__
