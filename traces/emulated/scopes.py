"""The scopes, at the level of their USB requests and FPGA registers."""

from __future__ import annotations

import struct
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from sharesmith._traces.emulated.facts import LOGGED_GAIN_DB, SCOPES, ScopeFacts
from sharesmith._traces.emulated.usb import UsbDevice
from sharesmith._traces.emulated.wiring import Line, Pulse, Wired

_UART_DATA, _UART_CONFIG = 0x1A, 0x1B
_UART_INIT, _UART_WAITING = 0x10, 0x14
_UART_BUFFER_BYTES = 200
# How a cycle's power spreads over its samples, and what the clock itself adds to them.
_SHAPES = {1: ([1.0], [0.0]), 4: ([1.0, 0.6, 0.3, 0.1], [0.02, -0.02, 0.01, -0.01])}

Codes = NDArray[np.uint16]


def emulated_scope(name: str, target: Wired) -> EmulatedScope:
    """Return a scope of a model in `SCOPES`, wired to a target."""
    model = SCOPES[name]
    kind = Husky if model.segment_samples else OpenAdc if model.hardware_type else Nano
    return kind(model, target)


class EmulatedScope(UsbDevice):
    """The serial port and the ADC, which all models have."""

    def __init__(self, model: ScopeFacts, target: Wired) -> None:
        super().__init__(model.product_id, model.product, model.version)
        self.model = model
        self.target = target
        self.line = Line(38_400)
        self._received = bytearray()
        self._captured: list[Codes] = []
        self._awaited = 0
        self._trigger_samples = 0

    def write_request(self, request: int, value: int, data: bytes) -> None:
        if request == _UART_DATA:
            self._received += self.target.exchange(data, self.line)
            del self._received[_UART_BUFFER_BYTES:]
            self.sense()
        elif (request, value) == (_UART_CONFIG, _UART_INIT):
            baud, _, parity = struct.unpack_from("<IBB", data)
            self.line = Line(baud, even_parity=parity == 2)

    def read_request(self, request: int, value: int, length: int) -> bytes:
        if request == _UART_DATA:
            data, self._received = self._received[:length], self._received[length:]
            return bytes(data)
        if (request, value) == (_UART_CONFIG, _UART_WAITING):
            return len(self._received).to_bytes(length, "little")
        return bytes(length)

    def sense(self) -> None:
        """Record the target's new pulses. A target with its own USB port calls this itself."""
        for pulse in self.target.take_pulses():
            self._trigger_samples += len(pulse.power) * self.model.samples_per_cycle
            if self._awaited:
                self._awaited -= 1
                self._captured.append(self.digitise(pulse))

    def digitise(self, pulse: Pulse) -> Codes:
        offset, samples, gain = self._acquisition()
        rate = self.model.samples_per_cycle
        shape, ripple = np.array(_SHAPES[rate], np.float32)
        power = np.zeros(-(-(offset % rate + samples) // rate), np.float32)
        active = pulse.power[offset // rate :][: len(power)]
        power[: len(active)] = active
        level = (power[:, None] * shape + (ripple + pulse.rest)).ravel()[offset % rate :][:samples]
        generator = np.random.default_rng([pulse.seed, offset])
        level += generator.standard_normal(samples, np.float32) * np.float32(pulse.noise)
        codes = 1 << self.model.bits
        scaled = level * np.float32(codes * 10 ** ((gain - LOGGED_GAIN_DB) / 20)) + codes // 2
        digitised: Codes = scaled.clip(0, codes - 1).astype(np.uint16)
        return digitised

    def _arm(self, segments: int = 1) -> None:
        self._captured, self._awaited, self._trigger_samples = [], segments, 0

    def _codes(self, count: int) -> Codes:
        """Return what was captured, cut or padded to a length."""
        codes = np.zeros(count, np.uint16)
        if self._captured:
            captured = np.concatenate(self._captured)[:count]
            codes[: len(captured)] = captured
        return codes

    def _acquisition(self) -> tuple[int, int, float]:
        """Return the offset, the number of samples and the gain in dB."""
        raise NotImplementedError


class Nano(EmulatedScope):
    """A microcontroller does all of it, by vendor requests."""

    _PINS, _CLOCK_OUT, _ARM, _SAMPLES = 0x25, 0x27, 0x29, 0x2A
    _OUTPUT, _INPUT, _LOW, _HIGH = 1, 2, 3, 4
    _BOOT, _RESET = 0x10, 0x40
    _PLL_HZ = 240e6

    def __init__(self, model: ScopeFacts, target: Wired) -> None:
        super().__init__(model, target)
        self._settings: defaultdict[int, bytes] = defaultdict(lambda: bytes(8))
        self._pins = {self._BOOT: self._INPUT, self._RESET: self._INPUT}

    def write_request(self, request: int, value: int, data: bytes) -> None:
        if request in (_UART_DATA, _UART_CONFIG):
            super().write_request(request, value, data)
        elif request == self._ARM:
            self._arm()
        else:
            self._settings[request] = data
            if request == self._PINS:
                self._pins[data[0]] = value
            divisor = self._settings[self._CLOCK_OUT][0]
            self.target.drive(
                reset=self._pins[self._RESET] in (self._OUTPUT, self._LOW),
                boot=self._pins[self._BOOT] == self._HIGH,
                clock_hz=divisor and self._PLL_HZ / divisor,
                powered=True,
            )

    def read_request(self, request: int, value: int, length: int) -> bytes:
        if request in (_UART_DATA, _UART_CONFIG):
            return super().read_request(request, value, length)
        if request == self._ARM:
            return bytes([len(self._captured)])
        return self._settings[request].ljust(length, b"\0")[:length]

    def read_memory(self, address: int, length: int) -> bytes:
        return self._codes(min(length, self.model.max_samples)).astype(np.uint8).tobytes()

    def _acquisition(self) -> tuple[int, int, float]:
        return 0, int.from_bytes(self._settings[self._SAMPLES], "little"), LOGGED_GAIN_DB


class OpenAdc(EmulatedScope):
    """The Lite and the Pro: a register file in an FPGA, which starts out configured."""

    _FPGA_STATUS = 0x15
    _GAIN, _SETTINGS, _STATUS, _DATA, _CLOCKING, _SYSTEM_CLOCK, _ADC_CLOCK = 0, 1, 2, 3, 6, 7, 8
    _VERSION, _SAMPLES, _BYTES_READY, _TRIGGER_LENGTH, _OFFSET = 10, 16, 18, 20, 26
    _CLOCK_OUT, _RECONFIGURATION, _PINS = 38, 52, 55
    _HIGH_GAIN, _ARM, _FORCE = 0x02, 0x08, 0x40
    _POWER_OFF = 0x02
    _SYSTEM_HZ = 96_000_000
    _SYNC = b"\xac"

    def __init__(self, model: ScopeFacts, target: Wired) -> None:
        super().__init__(model, target)
        self._registers: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(8))
        self._set(self._VERSION, model.hardware_type << 11)
        self._set(self._SYSTEM_CLOCK, self._SYSTEM_HZ)
        self._set(self._SAMPLES, model.max_samples + 45)

    def read_request(self, request: int, value: int, length: int) -> bytes:
        if request == self._FPGA_STATUS:
            return (1).to_bytes(length, "little")
        return super().read_request(request, value, length)

    def write_memory(self, address: int, data: bytes) -> None:
        raised = data[0] & ~self._registers[address][0]
        self._registers[address][: len(data)] = data
        if address == self._SETTINGS:
            if raised & self._ARM:
                self._arm(self._segments())
            elif raised & self._FORCE and self._awaited:
                self._awaited = 0
                self._captured.append(self.digitise(Pulse(np.zeros(0, np.float32), 0.01, 0)))
            elif not data[0] & self._ARM:
                self._awaited = 0
        elif address in (self._PINS, self._CLOCK_OUT, self._CLOCKING):
            self._drive_target()

    def read_memory(self, address: int, length: int) -> bytes:
        if address == self._DATA:
            return self._download(length)
        return self._value(address).to_bytes(max(length, 256), "little")[:length]

    def _value(self, address: int) -> int:
        match address:
            case self._STATUS:
                return 2 if self._captured else int(self._awaited > 0)
            case self._CLOCKING:  # present and locked, with its divisors loaded
                return self._get(address) | 0x0200_00E0
            case self._ADC_CLOCK:
                hertz = self._clock_hz() * self.model.samples_per_cycle
                return round(hertz * 2**23 / self._SYSTEM_HZ)
            case self._BYTES_READY:
                return 4 * (self._acquisition()[1] // 3 + 2)
            case self._TRIGGER_LENGTH:
                return self._trigger_samples
            case self._RECONFIGURATION:
                return 0
        return self._get(address)

    def _download(self, length: int) -> bytes:
        """Three samples in each big-endian word, the first in the low bits."""
        triples = self._codes((length - 1) // 4 * 3).reshape(-1, 3).astype(np.uint32)
        words = triples[:, 0] | triples[:, 1] << 10 | triples[:, 2] << 20
        return self._SYNC + words.astype(">u4").tobytes()

    def _acquisition(self) -> tuple[int, int, float]:
        samples = min(self._get(self._SAMPLES), self.model.max_samples)
        return self._get(self._OFFSET), samples, self._gain()

    def _gain(self) -> float:
        floor = 5.5 if self._get(self._SETTINGS) & self._HIGH_GAIN else -6.5
        return floor + self._get(self._GAIN) * 50 * 3.3 / 256

    def _segments(self) -> int:
        return 1

    def _clock_hz(self) -> float:
        _, multiplier, divisor = self._registers[self._CLOCKING][:3]
        return self._SYSTEM_HZ * (multiplier + 1) / (divisor + 1)

    def _drive_target(self) -> None:
        # Each of these pins has a bit that drives it, and above it a bit for its level.
        pins = self._registers[self._PINS][6]
        is_clocked = self._get(self._CLOCK_OUT) >> 5 & 3 == 2
        self.target.drive(
            reset=pins & 3 == 1,
            boot=pins >> 4 & 3 == 3,
            clock_hz=is_clocked * self._clock_hz(),
            powered=not self._registers[self._PINS][5] & self._POWER_OFF,
        )

    def _get(self, address: int) -> int:
        return int.from_bytes(self._registers[address], "little")

    def _set(self, address: int, value: int) -> None:
        self._registers[address][:] = value.to_bytes(8, "little")


class Husky(OpenAdc):
    """It adds segments, 12-bit samples, a PLL chip, and clock managers with their own registers."""

    _PLL_REQUEST = 0x29
    _PLL_STATUS, _PLL_LOCKED = 7, 1 << 11
    _SEGMENTS, _ERRORS, _AMPLIFIER, _CAPTURE_DONE = 32, 44, 61, 89
    _MAX_SAMPLES, _MAX_SEGMENT_SAMPLES, _SAD_SAMPLES = 93, 94, 104
    _MANAGER_PORTS = (30, 41, 62, 64, 68)
    _CRYSTAL_HZ = 12e6

    def __init__(self, model: ScopeFacts, target: Wired) -> None:
        super().__init__(model, target)
        self._set(self._MAX_SAMPLES, model.max_samples)
        self._set(self._MAX_SEGMENT_SAMPLES, model.segment_samples)
        self._set(self._SAD_SAMPLES, 192)
        self._set(self._SEGMENTS, 1)
        self._pll: defaultdict[int, int] = defaultdict(int, {self._PLL_STATUS: self._PLL_LOCKED})
        self._pll_address = 0
        self._managers: defaultdict[tuple[int, int], int] = defaultdict(lambda: 0x41)

    def write_request(self, request: int, value: int, data: bytes) -> None:
        if request != self._PLL_REQUEST:
            super().write_request(request, value, data)
            return
        is_write, self._pll_address, word = struct.unpack("<BHH", data)
        if is_write:
            self._pll[self._pll_address] = word
            self._drive_target()

    def read_request(self, request: int, value: int, length: int) -> bytes:
        if request == self._PLL_REQUEST:
            return struct.pack("<BH", 2, self._pll[self._pll_address])
        return super().read_request(request, value, length)

    def write_memory(self, address: int, data: bytes) -> None:
        if address in self._MANAGER_PORTS:  # the port's data register follows its address register
            cell = address, data[0] & 0x7F
            if data[0] & 0x80:
                self._managers[cell] = self._get(address + 1)
            self._set(address + 1, self._managers[cell])
        elif address != self._ERRORS:
            super().write_memory(address, data)

    def _value(self, address: int) -> int:
        if address == self._CAPTURE_DONE:
            return int(len(self._captured) == self._segments())
        return super()._value(address)

    def _download(self, length: int) -> bytes:
        """Two samples in each three bytes."""
        first, second = self._codes(length // 3 * 2).reshape(-1, 2).T
        packed = np.stack([first >> 4, first << 4 | second >> 8, second], axis=1)
        return bytes(packed.astype(np.uint8).data)

    def _gain(self) -> float:
        return (15 if self._get(self._AMPLIFIER) else -15) + self._get(self._GAIN) * 50 / 109

    def _segments(self) -> int:
        return self._get(self._SEGMENTS)

    def _clock_hz(self) -> float:
        feedback, scalers, divisor = self._pll[29], self._pll[30], self._pll[37] & 0x3FFF
        oscillator = self._CRYSTAL_HZ * (feedback & 0x3FFF) * (4 + (feedback >> 14))
        return oscillator / (4 + (scalers >> 2 & 3)) / divisor if divisor else 0
