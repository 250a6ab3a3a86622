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
from sharesmith._masked_c.firmware.timing import step_cycles
from sharesmith._masked_c.program import WordProgram
from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.emulated.wiring import Pulse
from sharesmith._traces.wordsim import WordSimulator

_BITS_AT_FULL_SCALE, _BITS_AT_REST, _NOISE_BITS = 640, 32, 2
_GENERATOR_BYTES = 48
_MAX_STEPS = 100_000
_REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(13)]
_REGISTERS.append(arm_const.UC_ARM_REG_LR)


class Recorder(Protocol):
    def rise(self) -> None: ...

    def fall(self) -> int:
        """Return for how many cycles the trigger was high."""

    def take_pulses(self) -> list[Pulse]: ...


def recorder_for(cpu: Any, chip: Chip, flash: bytes, firmware: Firmware | None) -> Recorder:
    """The lifted program stands for the flash only if the flash holds its very bytes."""
    if firmware is None or not flash.startswith(firmware.image):
        return Stepper(cpu, chip, None)
    if firmware.program is None:
        return Stepper(cpu, chip, firmware)
    return Replayer(cpu, firmware, firmware.program)


class Replayer:
    """Gives the words that the core holds at the rising edge to the simulator of `sim-m4`."""

    def __init__(self, cpu: Any, firmware: Firmware, program: WordProgram) -> None:
        self._cpu, self._firmware, self._program = cpu, firmware, program
        self._simulator = WordSimulator(program)
        self._durations = step_cycles(program, firmware.board.chip.core)
        self._cycles = LEAD_CYCLES + int(self._durations.sum()) + TRAIL_CYCLES
        self._inputs, self._outputs = bytearray(), bytearray()
        self._seeds: list[int] = []

    def rise(self) -> None:
        self._inputs += self._words("sharesmith_inputs", self._program.input_count)

    def fall(self) -> int:
        self._outputs += self._words("sharesmith_outputs", len(self._program.outputs))
        self._seeds.append(_seed(self._cpu, self._firmware))
        return self._cycles

    def take_pulses(self) -> list[Pulse]:
        if not self._seeds:
            return []
        signature, calls = self._program.signature, len(self._seeds)
        words = np.frombuffer(self._inputs, "<u4", calls * self._program.input_count)
        shares, fresh = np.hsplit(words.reshape(calls, -1), [signature.shares * signature.bits_in])
        toggles, outputs = self._simulator.run(shares.reshape(calls, signature.shares, -1), fresh)
        if outputs.astype("<u4").tobytes() != self._outputs:
            raise BoardError(
                f"The emulated board cannot model {signature.function}: its output shares depend "
                "on more than its arguments. Remove what it keeps from one call to the next."
            )
        by_cycle = np.repeat(toggles / self._durations, self._durations, axis=1)
        pulses = [_pulse(bits, seed) for bits, seed in zip(by_cycle, self._seeds, strict=True)]
        self._inputs, self._outputs, self._seeds = bytearray(), bytearray(), []
        return pulses

    def _words(self, symbol: str, count: int) -> Any:
        return self._cpu.mem_read(self._firmware.symbols[symbol], 4 * count)


class Stepper:
    """Follows any code, one instruction at a time. It is slow, and sees only the registers."""

    def __init__(self, cpu: Any, chip: Chip, firmware: Firmware | None) -> None:
        self._cpu, self._firmware = cpu, firmware
        start = firmware.symbols["sharesmith_design_start"] if firmware else chip.flash_origin
        end = chip.flash_origin + chip.flash_bytes
        cpu.hook_add(unicorn.UC_HOOK_CODE, self._step, begin=start, end=end)
        self._states: list[tuple[int, ...]] | None = None
        self._pulses: list[Pulse] = []
        self._falls = 0

    def rise(self) -> None:
        self._states = []

    def fall(self) -> int:
        states = np.array(self._states, np.uint32).reshape(-1, len(_REGISTERS))
        self._states = None
        flipped = states[1:] ^ states[:-1]
        moved = np.hstack([flipped, np.where(flipped, states[1:], np.uint32(0))])
        bits = np.unpackbits(moved.view(np.uint8), axis=1).sum(axis=1)
        self._falls += 1
        seed = _seed(self._cpu, self._firmware) if self._firmware else self._falls
        self._pulses.append(_pulse(bits, seed))
        return len(self._pulses[-1].power)

    def take_pulses(self) -> list[Pulse]:
        pulses, self._pulses = self._pulses, []
        return pulses

    def _step(self, cpu: Any, address: int, size: int, _: None) -> None:
        if self._states is None:
            return
        if len(self._states) == _MAX_STEPS:
            raise BoardError(
                f"The emulated board steps through at most {_MAX_STEPS:,} instructions of code "
                "that is not one straight line, and this call has not returned by then."
            )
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
