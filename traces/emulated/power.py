"""The power that an emulated core draws between the edges of its trigger."""

from __future__ import annotations

import hashlib
from typing import Any, Protocol

import numpy as np
import unicorn
from numpy.typing import NDArray
from unicorn import arm_const

from sharesmith._masked_c.firmware.boards import Chip
from sharesmith._masked_c.firmware.build import LEAD_CYCLES, TRAIL_CYCLES, Firmware
from sharesmith._traces.emulated.wiring import Pulse

_BITS_AT_FULL_SCALE, _BITS_AT_REST, _NOISE_BITS = 640, 32, 4
_GENERATOR_BYTES = 48
_REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(13)]
_REGISTERS.append(arm_const.UC_ARM_REG_LR)


class Recorder(Protocol):
    def rise(self) -> None: ...

    def fall(self) -> int:
        """Return for how many cycles the trigger was high."""

    def take_pulses(self) -> list[Pulse]: ...


def recorder_for(cpu: Any, chip: Chip, flash: bytes, firmware: Firmware | None) -> Recorder:
    if firmware is None or not flash.startswith(firmware.image):
        return Stepper(cpu, chip, None)
    return Stepper(cpu, chip, firmware)


class Stepper:
    """Follows any code, one instruction at a time. It is slow, and sees only the registers."""

    def __init__(self, cpu: Any, chip: Chip, firmware: Firmware | None) -> None:
        self._cpu, self._firmware = cpu, firmware
        start = firmware.symbols["sharesmith_design_start"] if firmware else chip.flash_origin
        end = chip.flash_origin + chip.flash_bytes
        cpu.hook_add(unicorn.UC_HOOK_CODE, self._step, begin=start, end=end)
        self._states: list[tuple[int, ...]] | None = None
        self._pulses: list[Pulse] = []

    def rise(self) -> None:
        self._states = []

    def fall(self) -> int:
        states = np.array(self._states, np.uint32).reshape(-1, len(_REGISTERS))
        self._states = None
        flipped = states[1:] ^ states[:-1]
        moved = np.hstack([flipped, np.where(flipped, states[1:], np.uint32(0))])
        bits = np.unpackbits(moved.view(np.uint8), axis=1).sum(axis=1)
        seed = _seed(self._cpu, self._firmware) if self._firmware else len(self._pulses)
        self._pulses.append(_pulse(bits, seed))
        return len(self._pulses[-1].power)

    def take_pulses(self) -> list[Pulse]:
        pulses, self._pulses = self._pulses, []
        return pulses

    def _step(self, cpu: Any, address: int, size: int, _: None) -> None:
        if self._states is not None:
            self._states.append(cpu.reg_read_batch(_REGISTERS))


def _seed(cpu: Any, firmware: Firmware) -> int:
    """Name a trace by its generator's key and number, so that a resumed run repeats its noise."""
    state = cpu.mem_read(firmware.symbols["sharesmith_generator"], _GENERATOR_BYTES)
    return int.from_bytes(hashlib.blake2b(state, digest_size=8).digest(), "little")


def _pulse(bits: NDArray[Any], seed: int) -> Pulse:
    power = np.zeros(LEAD_CYCLES + len(bits) + TRAIL_CYCLES, np.float32)
    power[LEAD_CYCLES : LEAD_CYCLES + len(bits)] = bits
    return Pulse(
        (power - _BITS_AT_REST) / _BITS_AT_FULL_SCALE, _NOISE_BITS / _BITS_AT_FULL_SCALE, seed
    )
