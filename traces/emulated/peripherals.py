"""The registers that a capture firmware needs: clock, port A and UART, for each chip family.

Bytes and edges pass only if the firmware has set all of these up, as on the real chip.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

from sharesmith._traces.emulated.facts import Family


class Pins(Protocol):
    """The chip's side of its registers."""

    clock_hz: float

    def byte_waits(self) -> bool:
        """Answer a poll of the UART's status."""

    def take_byte(self) -> int: ...

    def put_byte(self, byte: int) -> None: ...

    def set_trigger(self, high: bool) -> None: ...

    def random_word(self) -> int: ...


class Peripherals:
    """Registers that hold what was written, unless a family gives them a meaning."""

    ORIGIN, SIZE = 0x4000_0000, 0x2000_0000
    # Each word here stands for one bit of the first registers.
    _BIT_BAND = range(0x4200_0000, 0x4400_0000)

    def __init__(self, pins: Pins, trigger_pin: int) -> None:
        self._pins = pins
        self._trigger = trigger_pin
        self._values: defaultdict[int, int] = defaultdict(int)

    def load(self, address: int, size: int) -> int:
        """Read a word, or a part of one."""
        word, shift, mask = self._part(address, size)
        return self.read(word) >> shift & mask

    def store(self, address: int, size: int, value: int) -> None:
        word, shift, mask = self._part(address, size)
        self.write(word, self._values[word] & ~(mask << shift) | (value & mask) << shift)

    def read(self, address: int) -> int:
        return self._values[address]

    def write(self, address: int, value: int) -> None:
        self._values[address] = value

    def baud(self) -> float:
        """Return the UART's rate, or 0 if it, its pins or the scope's clock are not in use."""
        raise NotImplementedError

    def _part(self, address: int, size: int) -> tuple[int, int, int]:
        """Return the register that an access reaches, with the place and the mask of its bits."""
        if address in self._BIT_BAND:
            word, bit = divmod((address - self._BIT_BAND.start) // 4, 32)
            return self.ORIGIN + 4 * word, bit, 1
        return address & ~3, 8 * (address & 3), (1 << 8 * size) - 1

    def _bit(self, address: int, bit: int) -> bool:
        return bool(self._values[address] >> bit & 1)


@dataclass(frozen=True)
class _Stm32Map:
    """Addresses, and (address, bit) for single bits."""

    clock_control: int
    clock_switch: int
    port_clock: tuple[int, int]
    uart_clock: tuple[int, int]
    port: int
    uart_function: int
    uart_enable: tuple[int, int]
    divisor: int
    status: int
    received: int
    to_send: int


def _f0_or_f3(uart_function: int) -> _Stm32Map:
    return _Stm32Map(
        clock_control=0x4002_1000,
        clock_switch=0x4002_1004,
        port_clock=(0x4002_1014, 17),
        uart_clock=(0x4002_1018, 14),
        port=0x4800_0000,
        uart_function=uart_function,
        uart_enable=(0x4001_3800, 0),
        divisor=0x4001_380C,
        status=0x4001_381C,
        received=0x4001_3824,
        to_send=0x4001_3828,
    )


_STM32_MAPS = {
    "stm32f0": _f0_or_f3(1),
    "stm32f3": _f0_or_f3(7),
    "stm32f4": _Stm32Map(
        clock_control=0x4002_3800,
        clock_switch=0x4002_3808,
        port_clock=(0x4002_3830, 0),
        uart_clock=(0x4002_3844, 4),
        port=0x4002_0000,
        uart_function=7,
        uart_enable=(0x4001_100C, 13),
        divisor=0x4001_1008,
        status=0x4001_1000,
        received=0x4001_1004,
        to_send=0x4001_1004,
    ),
}


class Stm32(Peripherals):
    _HSE_ON, _HSE_READY, _HSE_BYPASS = 16, 17, 18
    # The internal oscillator, which runs after a reset, and the PLL. The next bit says ready.
    _HSI_ON, _PLL_ON = 1 << 0, 1 << 24
    _OUTPUT_DATA, _SET_RESET, _HIGH_FUNCTIONS, _RESET = 0x14, 0x18, 0x24, 0x28
    # Only an F4 has a random generator.
    _RNG_CONTROL, _RNG_STATUS, _RNG_DATA, _RNG_ON = 0x5006_0800, 0x5006_0804, 0x5006_0808, 2
    _OUTPUT, _ALTERNATE = 1, 2
    _RECEIVED, _CAN_SEND, _ENABLES_TAKEN = 0x20, 0xC0, 0x60_0000

    def __init__(self, pins: Pins, trigger_pin: int, family: Family) -> None:
        super().__init__(pins, trigger_pin)
        self._map, self._is_f4 = _STM32_MAPS[family], family == "stm32f4"
        self._values[self._map.clock_control] = self._HSI_ON
        self._idle_status = self._CAN_SEND | (0 if self._is_f4 else self._ENABLES_TAKEN)

    def read(self, address: int) -> int:
        chip = self._map
        if address == chip.status:
            return self._idle_status | self._RECEIVED * self._pins.byte_waits()
        if address == chip.received:
            return self._pins.take_byte()
        value = self._values[address]
        if address == chip.clock_control:
            others = self._HSI_ON | self._PLL_ON
            ready = (value & others) << 1 | self._has_clock() << self._HSE_READY
            return value & ~(others << 1 | 1 << self._HSE_READY) | ready
        if address == chip.clock_switch:
            return value & ~0xC | (value & 3) << 2
        if address in (self._RNG_STATUS, self._RNG_DATA) and self._has_generator():
            return 1 if address == self._RNG_STATUS else self._pins.random_word()
        return value

    def write(self, address: int, value: int) -> None:
        chip = self._map
        if address == chip.to_send:
            self._pins.put_byte(value & 0xFF)
        elif address == chip.port + self._SET_RESET:
            self._drive(self._values[chip.port + self._OUTPUT_DATA] & ~(value >> 16) | value)
        elif address == chip.port + self._RESET and not self._is_f4:
            self._drive(self._values[chip.port + self._OUTPUT_DATA] & ~value)
        elif address == chip.port + self._OUTPUT_DATA:
            self._drive(value)
        else:
            self._values[address] = value

    def baud(self) -> float:
        chip, values = self._map, self._values
        functions = values[chip.port + self._HIGH_FUNCTIONS] >> 4 & 0xFF
        is_ready = (
            self._has_clock()
            and values[chip.clock_switch] & 3 == 1
            and self._bit(*chip.uart_clock)
            and self._bit(*chip.uart_enable)
            and values[chip.uart_enable[0]] & 0x140C == 0xC  # both directions, 8 bits, no parity
            and self._mode(9) == self._mode(10) == self._ALTERNATE
            and functions == 0x11 * chip.uart_function
        )
        divisor = values[chip.divisor]
        return self._pins.clock_hz / divisor if is_ready and divisor else 0

    def _drive(self, levels: int) -> None:
        self._values[self._map.port + self._OUTPUT_DATA] = levels & 0xFFFF
        if self._mode(self._trigger) == self._OUTPUT:
            self._pins.set_trigger(bool(levels >> self._trigger & 1))

    def _has_generator(self) -> bool:
        has_pll = bool(self._values[self._map.clock_control] & self._PLL_ON)
        return self._is_f4 and has_pll and self._bit(self._RNG_CONTROL, self._RNG_ON)

    def _has_clock(self) -> bool:
        control = self._map.clock_control
        is_on = self._bit(control, self._HSE_ON) and self._bit(control, self._HSE_BYPASS)
        return is_on and self._pins.clock_hz > 0

    def _mode(self, pin: int) -> int:
        return (
            self._values[self._map.port] >> 2 * pin & 3 if self._bit(*self._map.port_clock) else 0
        )


class Sam4s(Peripherals):
    _CLOCKS_ON, _OSCILLATOR, _MASTER_CLOCK, _CLOCK_STATUS = (
        0x400E_0400 + offset for offset in (0x10, 0x20, 0x30, 0x68)
    )
    _CONTROL, _MODE, _STATUS, _RECEIVED, _TO_SEND, _DIVISOR = (
        0x400E_0600 + offset for offset in (0x00, 0x04, 0x14, 0x18, 0x1C, 0x20)
    )
    _TO_PERIPHERAL, _OUTPUTS_ON, _SET, _CLEAR, _SELECT_1, _SELECT_2 = (
        0x400E_0E00 + offset for offset in (0x04, 0x10, 0x30, 0x34, 0x70, 0x74)
    )
    _WATCHDOG = 0x400E_1454
    _UART_PINS = 0x600

    def read(self, address: int) -> int:
        if address == self._STATUS:
            return 0x202 | self._pins.byte_waits()
        if address == self._RECEIVED:
            return self._pins.take_byte()
        if address == self._CLOCK_STATUS:
            return 1 << 3 | self._has_clock() << 16
        return self._values[address]

    def write(self, address: int, value: int) -> None:
        if address == self._TO_SEND:
            self._pins.put_byte(value & 0xFF)
        elif address in (self._SET, self._CLEAR):
            if value >> self._trigger & 1 and self._bit(self._OUTPUTS_ON, self._trigger):
                self._pins.set_trigger(address == self._SET)
        elif address in (self._CLOCKS_ON, self._TO_PERIPHERAL, self._OUTPUTS_ON, self._CONTROL):
            self._values[address] |= value
        elif address != self._OSCILLATOR or value >> 16 & 0xFF == 0x37:
            self._values[address] = value

    def baud(self) -> float:
        values = self._values
        is_ready = (
            self._has_clock()
            and values[self._MASTER_CLOCK] == 1
            and self._bit(self._WATCHDOG, 15)
            and self._bit(self._CLOCKS_ON, 8)
            and values[self._CONTROL] & 0x50 == 0x50
            and values[self._MODE] == 0x800
            and values[self._TO_PERIPHERAL] & self._UART_PINS == self._UART_PINS
            and not (values[self._SELECT_1] | values[self._SELECT_2]) & self._UART_PINS
        )
        divisor = 16 * values[self._DIVISOR]
        return self._pins.clock_hz / divisor if is_ready and divisor else 0

    def _has_clock(self) -> bool:
        is_bypassed = self._values[self._OSCILLATOR] & 0x100_0003 == 0x100_0002
        return is_bypassed and self._pins.clock_hz > 0


def peripherals_of(family: Family, pins: Pins, trigger_pin: int) -> Peripherals:
    return Sam4s(pins, trigger_pin) if family == "sam4s" else Stm32(pins, trigger_pin, family)
