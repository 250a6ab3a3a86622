"""A microcontroller that runs an S-box design, as the device under test."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_c.firmware.build import Firmware, build_firmware
from sharesmith._masked_c.firmware.replay import KEY_BYTES, replay_inputs
from sharesmith._masked_c.lift.sharing import Words
from sharesmith._share_gen.design import Design
from sharesmith._traces.boards.devices.device import BlockInputs, Timeline
from sharesmith._traces.boards.devices.firmware_device import FirmwareDevice
from sharesmith._traces.boards.devices.timeline import FirmwareTimeline, listing_of
from sharesmith._traces.boards.errors import WrongAnswer
from sharesmith._traces.campaign.fixed_vs_random import Campaign, unslice
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment

_LANES = np.arange(32, dtype=np.uint32)


class Microcontroller(FirmwareDevice):
    """See `device.Device`."""

    def __init__(self, design: Design, firmware: Firmware) -> None:
        super().__init__(firmware, design.shares, design.bits_out)
        self._design = design
        self._table = np.array(design.table, np.uint8)
        self._expected = np.empty((0, design.bits_out), np.uint32)

    @classmethod
    def build(cls, experiment: SboxExperiment, board: str, folder: Path) -> Microcontroller:
        return cls(
            experiment.design,
            build_firmware(
                experiment.design, SboxExperiment(experiment.design).harness, BOARDS[board], folder
            ),
        )

    def check_answers(self) -> None:
        design, generator = self._design, np.random.default_rng(0)
        entries = np.resize(np.arange(len(self._table)), max(2 * len(_LANES), len(self._table)))
        for values in entries.reshape(-1, len(_LANES)):
            shares = generator.integers(1 << 32, size=(design.shares, design.bits_in), dtype="<u4")
            shares[0] ^= np.bitwise_xor.reduce(shares) ^ _sliced(values, design.bits_in)
            fresh = generator.integers(1 << 32, size=design.random_bits, dtype="<u4")
            results = unslice(np.bitwise_xor.reduce(self.call(shares, fresh), keepdims=True))[0]
            for value, result in zip(values, results, strict=True):
                if result != self._table[value]:
                    raise WrongAnswer(
                        f"On {self.firmware.board.name}, {design.top} maps {value:#x} to "
                        f"{result:#x}, but the table says {self._table[value]:#x}. Correct the C."
                    )
        self._set_patience(self.cycles(), shares.size + fresh.size)

    def call(self, shares: Words, fresh: Words) -> Words:
        """Run the design once on the host's shares, and return the output shares."""
        self._load(0, np.concatenate([shares.ravel(), fresh]))
        self.cycles()
        return self._outputs()

    def load(self, campaign: Campaign, block: int, count: int) -> BlockInputs:
        key = campaign.generator(block).bytes(KEY_BYTES)
        labels, shares = replay_inputs(
            key,
            count,
            self.firmware.harness.call.input("x"),
            fixed=campaign.fixed,
            masks=campaign.masks,
        )
        inputs = unslice(np.bitwise_xor.reduce(shares, axis=1))
        self._seed = key + bytes([campaign.fixed, campaign.masks])
        self._expected = _sliced(self._table[inputs], self._design.bits_out)
        return BlockInputs(labels, inputs)

    def timeline(self, cycles: int, *, emulated: bool) -> Timeline:
        return FirmwareTimeline(
            listing_of(self.firmware, SboxExperiment(self._design)), cycles, emulated=emulated
        )

    def _expected_outputs(self, first: int, count: int) -> Words:
        return self._expected[first : first + count]


def _sliced(values: NDArray[Any], bits: int) -> Words:
    """Turn 32 values, on the last axis, into one word for each bit."""
    planes = values[..., None, :].astype(np.uint32) >> _LANES[:bits, None] & np.uint32(1)
    words: Words = np.bitwise_or.reduce(planes << _LANES, axis=-1)
    return words
