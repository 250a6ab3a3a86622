"""What a campaign on a cipher varies, what it keeps fixed, and which rounds it records."""

from __future__ import annotations

import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request
from sharesmith._share_gen.design import Design
from sharesmith._traces.campaign import FIXED, Campaign
from sharesmith._traces.cipher.layers import Placement, place_window

KEY_UNPROTECTED = "key unprotected"
_PROBES = 4


@dataclass(frozen=True)
class Experiment:
    """One operation on one block of message, with no associated data.

    `vary` is "data" or "key", and a `Campaign`'s `fixed` is that input, as a little-endian number.
    `key` is unused if the key varies.
    """

    design: CipherDesign
    operation: str
    vary: str
    window: str
    rounds: int
    key: bytes

    @property
    def varied(self) -> str:
        """The program's name of the input."""
        return "key" if self.vary == "key" else "message"

    @property
    def varied_bytes(self) -> int:
        cipher = self.design.cipher
        return cipher.key_bytes if self.vary == "key" else cipher.block_bytes

    @property
    def column(self) -> str:
        """The name under which a store keeps each trace's varied input."""
        data = "ciphertext" if self.operation == "decrypt" else "plaintext"
        return "key" if self.vary == "key" else data

    @property
    def checks_tag(self) -> bool:
        return (self.design.cipher.family, self.operation) == ("aead", "decrypt")

    def request(self, value: int) -> Request:
        """Return the operation for one value of the varied input.

        Public inputs are the same for every value. So the received tag is wrong in both classes,
        and the verdict, which is public too, does not tell them apart.
        """
        cipher = self.design.cipher
        constant = Request(
            self.operation,
            message=bytes(cipher.block_bytes),
            key=self.key,
            nonce=bytes(place % 256 for place in range(cipher.nonce_bytes)),
            tag=random.Random(0).randbytes(cipher.tag_bytes * self.checks_tag),
        )
        varied: dict[str, Any] = {self.varied: value.to_bytes(self.varied_bytes, "little")}
        return replace(constant, **varied)

    @property
    def probe_values(self) -> list[int]:
        """Values of the varied input that are unlike each other, and unlike any padding."""
        generator = random.Random(1)
        return [generator.getrandbits(8 * self.varied_bytes) | 2 for _ in range(_PROBES)]

    @cached_property
    def placement(self) -> Placement:
        return place_window(
            self.design.program,
            [self.request(value) for value in (0, *self.probe_values)],
            varied=self.varied,
            plain_key=self.design.key_plain,
            final=self.window == "final",
            rounds=self.rounds,
        )

    @property
    def summary(self) -> str:
        """A sentence on what is tested."""
        rounds = f"{self.placement.rounds} round(s)"
        end = "the tag comparison" if self.checks_tag else "the output"
        part = f"its load and the first {rounds} that it reaches"
        if self.window == "final":
            part = f"the last {rounds} and {end}"
        return (
            f"The {self.column} is fixed or random, in '{self.operation}' on one block; the window "
            f"has {part}{f'; {KEY_UNPROTECTED}' * self.design.key_plain}."
        )

    @property
    def settings(self) -> dict[str, Any]:
        request = self.request(0)
        constants = {name: getattr(request, name) for name in ("key", "message", "nonce", "tag")}
        settings = {name: getattr(self, name) for name in ("operation", "vary", "window", "rounds")}
        settings |= {name: v.hex() for name, v in constants.items() if v and name != self.varied}
        return settings | ({"caveat": KEY_UNPROTECTED} if self.design.key_plain else {})

    def hex(self, value: int) -> str:
        return value.to_bytes(self.varied_bytes, "little").hex()

    def draw(
        self, campaign: Campaign, block: int, count: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Return the labels, and the varied input by trace and byte.

        A smaller `count` gives the first rows.
        """
        size = self.varied_bytes
        words = campaign.generator(block).bit_generator.random_raw((count, size // 8 + 1))
        rows = words.astype("<u8", copy=False).view(np.uint8)
        labels, values = rows[:, -1] & np.uint8(1), rows[:, :size]
        values[labels == FIXED] = np.frombuffer(campaign.fixed.to_bytes(size, "little"), np.uint8)
        return labels, np.ascontiguousarray(values)


Subject = Design | Experiment
"""What a target is built for: an S-box design, or an experiment on a cipher."""


def design_of(subject: Subject) -> Design | CipherDesign:
    return subject.design if isinstance(subject, Experiment) else subject


def input_count(subject: Subject) -> int:
    """Return how many values the varied input has."""
    return 1 << 8 * subject.varied_bytes if isinstance(subject, Experiment) else len(subject.table)
