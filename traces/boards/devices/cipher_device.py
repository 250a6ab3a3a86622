"""A microcontroller that runs one operation of a cipher, as the device under test."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from sharesmith._masked_c.firmware.boards import BOARDS
from sharesmith._masked_c.firmware.build import Firmware, build_firmware
from sharesmith._masked_c.firmware.harness import CipherHarness
from sharesmith._masked_c.firmware.replay import KEY_BYTES, replay_shares
from sharesmith._masked_c.lift.sharing import Words, as_words
from sharesmith._masked_c.lift.words import ONES
from sharesmith._share_gen.cipher.model import Request
from sharesmith._traces.boards.devices.device import BlockInputs, Timeline
from sharesmith._traces.boards.devices.firmware_device import FirmwareDevice
from sharesmith._traces.boards.devices.timeline import FirmwareTimeline, listing_of
from sharesmith._traces.boards.errors import WrongAnswer
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment
from sharesmith._traces.campaign.fixed_vs_random import Campaign


class CipherDevice(FirmwareDevice):
    """See `device.Device`."""

    def __init__(self, experiment: CipherExperiment, firmware: Firmware) -> None:
        assert isinstance(firmware.harness, CipherHarness)
        self._experiment, self._harness = experiment, firmware.harness
        super().__init__(firmware, experiment.design.shares, firmware.harness.output_words)
        self._model = experiment.design.model()
        self._answer = lru_cache(maxsize=16)(self._model_words)
        self._listing = listing_of(firmware, experiment)
        self._values = np.empty((0, experiment.varied_bytes), np.uint8)

    @classmethod
    def build(cls, experiment: CipherExperiment, board: str, folder: Path) -> CipherDevice:
        firmware = build_firmware(experiment.design, experiment.harness, BOARDS[board], folder)
        return cls(experiment, firmware)

    def check_answers(self) -> None:
        for request in self._known_requests():
            self._load_request(request)
            self._set_patience(super().cycles(), self._harness.inputs["fixed"].start)
            found, expected = np.bitwise_xor.reduce(self._outputs()), self._answer(request)
            if not np.array_equal(found, expected):
                raise WrongAnswer(
                    f"On {self.firmware.board.name}, {self._harness.call.function} gives the "
                    f"output, tag and status {found.tobytes().hex():.160}, but the model says "
                    f"{expected.tobytes().hex():.160}. Correct the C."
                )

    def cycles(self) -> int:
        # Public inputs may steer the code, so they must be the campaign's.
        self._load_request(self._experiment.request(0))
        return super().cycles()

    def load(self, campaign: Campaign, block: int, count: int) -> BlockInputs:
        experiment, harness = self._experiment, self._harness
        key, request = (
            campaign.generator(block).bytes(KEY_BYTES),
            experiment.request(campaign.fixed),
        )
        secrets = {"key": as_words(request.key), "in": as_words(request.message)}
        fixed, constant = secrets[harness.varied], secrets[harness.other]
        inputs = [getattr(request, name) for name in experiment.varied]
        labels, sharings = replay_shares(
            key, count, experiment.design.shares, list(map(as_words, inputs)), campaign.masks
        )
        self._values = np.hstack(
            [
                np.bitwise_xor.reduce(shares, axis=1).astype("<u4").view(np.uint8)[:, : len(value)]
                for shares, value in zip(sharings, inputs, strict=True)
            ]
        )
        self._seed = key + bytes([0, campaign.masks])
        self._constants = np.concatenate([fixed, constant, self._public_words(request)])
        return BlockInputs(labels, self._values)

    def timeline(self, cycles: int, *, emulated: bool) -> Timeline:
        return FirmwareTimeline(self._listing, cycles, emulated=emulated)

    def _send_seed(self) -> None:
        self._load(self._harness.inputs["fixed"].start, self._constants)
        super()._send_seed()

    def _expected_outputs(self, first: int, count: int) -> Words:
        values = (int.from_bytes(row.tobytes(), "little") for row in self._values[first:][:count])
        return np.array([self._answer(self._experiment.request(value)) for value in values])

    def _known_requests(self) -> list[Request]:
        """Random secrets. A tag check gets a wrong tag, and then a right one."""
        experiment, generator = self._experiment, np.random.default_rng(0)
        request = experiment.request(experiment.probe_values[0])
        key = request.key if experiment.design.key_plain else generator.bytes(len(request.key))
        other = replace(request, key=key, message=generator.bytes(len(request.message)))
        if experiment.checks_tag:
            sealed = self._model.run(replace(other, operation="encrypt", tag=b""))
            other = replace(other, message=sealed.output, tag=sealed.tag)
        return [other, request]

    def _load_request(self, request: Request) -> None:
        harness, generator = self._harness, np.random.default_rng(0)
        words = generator.integers(1 << 32, size=harness.inputs["fixed"].start, dtype="<u4")
        for name, value in (("key", request.key), ("in", request.message)):
            span, buffer = harness.inputs[name], harness.call.input(name)
            shares = words[span.start : span.stop].reshape(buffer.shares, buffer.words)
            shares[0] ^= np.bitwise_xor.reduce(shares) ^ as_words(value)
        self._sent_seed = b""
        self._load(0, words)
        self._load(harness.inputs["nonce"].start, self._public_words(request))

    def _public_words(self, request: Request) -> Words:
        tag = request.tag.ljust(self._experiment.design.cipher.tag_bytes, b"\0")
        return np.concatenate([as_words(request.nonce), as_words(tag)])

    def _model_words(self, request: Request) -> Words:
        response = self._model.run(request)
        tag = response.tag.ljust(self._experiment.design.cipher.tag_bytes, b"\0")
        status = np.array([0 if response.accepted else ONES], "<u4")
        return np.concatenate([as_words(response.output), as_words(tag), status])
