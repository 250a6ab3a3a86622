"""Calling a compiled S-box function in Unicorn, which shares no code with our lifter."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.signature import Signature

MAX_INSTRUCTIONS = 2_000_000
_PAGE = 0x1000
_LANES = 32
_CHECKED_SHARINGS = 4


def unicorn_module() -> Any:
    """Import Unicorn, which is slow to load and loosely typed."""
    return importlib.import_module("unicorn")


def load_machine(image: Image, core: str) -> Any:
    """Return a Unicorn machine with an image in its memory."""
    unicorn = unicorn_module()
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    machine.ctl_set_cpu_model(getattr(unicorn.arm_const, f"UC_CPU_ARM_CORTEX_{core.upper()}"))
    spans = sorted((s.address // _PAGE, -(-s.end // _PAGE)) for s in image.sections)
    mapped = 0
    for first, stop in spans:
        first = max(first, mapped)
        if first < stop:
            machine.mem_map(first * _PAGE, (stop - first) * _PAGE)
            mapped = stop
    for section in image.sections:
        machine.mem_write(section.address, section.data)
    return machine


class Emulator:
    """One function of an image, ready to be called. `machine` is Unicorn's, for hooks."""

    def __init__(self, image: Image, signature: Signature, core: str = "m4") -> None:
        self._signature = signature
        self._entry = image.entry(signature.function)
        self.frame = image.frame(signature)
        self.machine = load_machine(image, core)
        self.machine.mem_map(self.frame.start, self.frame.end - self.frame.start)

    def call(self, x: NDArray[np.uint32], rnd: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Return y, by share and bit."""
        unicorn = unicorn_module()
        arm_const = unicorn.arm_const
        machine, frame, signature = self.machine, self.frame, self._signature
        machine.mem_write(frame.x, x.astype("<u4").tobytes())
        machine.mem_write(frame.rnd, rnd.astype("<u4").tobytes())
        registers = {"R0": frame.y, "R1": frame.x, "R2": frame.rnd, "SP": frame.stack}
        for name, value in {**registers, "LR": frame.caller | 1}.items():
            machine.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
        try:
            machine.emu_start(self._entry | 1, frame.caller, count=MAX_INSTRUCTIONS)
            fault = f"it does not return within {MAX_INSTRUCTIONS:,} instructions"
        except unicorn.UcError as error:
            fault = str(error)
        stopped = machine.reg_read(arm_const.UC_ARM_REG_PC)
        if stopped != frame.caller:
            raise InputError(
                f"{signature.function} stopped at {stopped:#x} in the emulator: {fault}. "
                "Check that it has the S-box signature, with these sizes."
            )
        y = machine.mem_read(frame.y, 4 * signature.shares * signature.bits_out)
        return np.frombuffer(y, "<u4").reshape(signature.shares, signature.bits_out)


def check_known_answers(
    image: Image, signature: Signature, table: Sequence[int], core: str = "m4"
) -> None:
    """Run every entry of the table under a few random sharings. This is a test, not a proof."""
    emulator = Emulator(image, signature, core)
    for values, x, rnd in known_answer_calls(signature, len(table), signature.random_bits):
        if wrong := wrong_entry(values, emulator.call(x, rnd), table):
            raise InputError(
                f"The compiled {signature.function} {wrong}. Correct the C, or run "
                "'sharesmith gen' again."
            )


def known_answer_calls(
    signature: Signature, entries: int, random_words: int
) -> Iterator[tuple[list[int], NDArray[np.uint32], NDArray[np.uint32]]]:
    """Yield the input of each lane, x and rnd, until each entry has had a few sharings."""
    generator = np.random.default_rng(0)
    inputs = np.resize(np.arange(entries), _CHECKED_SHARINGS * max(entries, _LANES))
    lanes = np.arange(_LANES, dtype=np.uint32)
    for values in generator.permutation(inputs).reshape(-1, _LANES):
        x = generator.integers(1 << 32, size=(signature.shares, signature.bits_in), dtype=np.uint32)
        sliced = [((values >> bit & 1) << lanes).sum() for bit in range(signature.bits_in)]
        x[0] ^= np.bitwise_xor.reduce(x) ^ np.array(sliced, dtype=np.uint32)
        yield values.tolist(), x, generator.integers(1 << 32, size=random_words, dtype=np.uint32)


def wrong_entry(values: Sequence[int], y: NDArray[np.uint32], table: Sequence[int]) -> str:
    """Say what the shares of y get wrong, or return nothing."""
    words = np.bitwise_xor.reduce(y).tolist()
    for lane, value in enumerate(values):
        result = sum((word >> lane & 1) << bit for bit, word in enumerate(words))
        if result != table[value]:
            return f"maps {value:#x} to {result:#x}, but the table says {table[value]:#x}"
    return ""
