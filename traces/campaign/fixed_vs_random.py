"""A fixed-vs-random campaign, and what a target must offer to run one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sharesmith import _native

Origin = Literal["measured", "simulated", "emulated"]
FIXED, RANDOM = 0, 1
"""The two labels."""


@dataclass(frozen=True)
class Campaign:
    """What decides a campaign's inputs. With `masks` off, every mask and fresh bit is zero."""

    fixed: int
    masks: bool
    seed: int

    def generator(self, block: int, stream: int = 0) -> np.random.Generator:
        """Return a generator of a block's own, so that blocks can run in any order."""
        return np.random.default_rng([self.seed, self.fixed, self.masks, block, stream])


@dataclass(frozen=True)
class Batch:
    """Traces (n by samples), their labels, and data with one row for each trace."""

    traces: NDArray[Any]
    labels: NDArray[np.uint8]
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)


class Target(Protocol):
    """Something that runs a design and yields traces: a simulator or a board.

    A campaign is a row of blocks of `block_size` traces; only its last block may be shorter.
    """

    @property
    def origin(self) -> Origin: ...

    @property
    def samples(self) -> int: ...

    @property
    def block_size(self) -> int: ...

    @property
    def nonlinear_window(self) -> range:
        """The samples in which the control must leak: none that only load or store shares."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """All that must be equal for two blocks to belong together, as JSON values.

        `model` is a sentence on what a sample is and what it leaves out.
        """

    def capture_block(self, campaign: Campaign, block: int, count: int) -> Batch:
        """Return the first `count` traces of a block. Its inputs depend on nothing else."""

    def describe_sample(self, sample: int) -> str:
        """Say what runs at a sample: a cycle, or an instruction and its source line."""


@dataclass(frozen=True)
class Stimuli:
    """The inputs of one block, bitsliced: bit k of each word belongs to S-box k."""

    labels: NDArray[np.uint8]
    values: NDArray[np.uint32]  # trace, bit
    shares: NDArray[np.uint32]  # trace, share, bit
    fresh: NDArray[np.uint32]  # trace, random bit


def draw_stimuli(
    campaign: Campaign, block: int, count: int, *, shares: int, bits: int, random_bits: int
) -> Stimuli:
    """Pick each trace's class by a fair coin, and share its input.

    Every S-box of a fixed trace gets the fixed input. A smaller `count` gives the first rows.
    """
    width = 1 + shares * bits + random_bits
    # The same stream as 32-bit draws give, in half the steps.
    raw = campaign.generator(block).bit_generator.random_raw(-(-count * width // 2))
    words = raw.astype("<u8", copy=False).view("<u4")[: count * width].reshape(count, width)
    labels = (words[:, 0] & 1).astype(np.uint8)
    is_random = -labels.astype(np.uint32)
    if not campaign.masks:
        words[:, 1 + bits :] = 0
    sharing = words[:, 1 : 1 + shares * bits].reshape(count, shares, bits)
    values = np.empty((count, bits), dtype=np.uint32)
    # Column by column: NumPy is slow along a short last axis.
    for bit in range(bits):
        drawn = sharing[:, 0, bit]
        value = drawn | ~is_random if campaign.fixed >> bit & 1 else drawn & is_random
        values[:, bit] = value
        for share in range(1, shares):
            value ^= sharing[:, share, bit]
        sharing[:, 0, bit] = value
    return Stimuli(labels, values, sharing, words[:, 1 + shares * bits :])


def unslice(words: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Turn bitsliced words, by call and bit, into the values of each call's 32 S-boxes."""
    values = np.empty((len(words), 32), dtype=np.uint8)
    _native.wordsim_unslice(np.ascontiguousarray(words, dtype=np.uint32), values)
    return values


def plan_blocks(target: Target, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Yield the first and the past-the-end trace of each block, for traces `start` to `stop`."""
    while start < stop:
        end = min(stop, (start // target.block_size + 1) * target.block_size)
        yield start, end
        start = end


def capture_span(target: Target, campaign: Campaign, span: tuple[int, int]) -> Batch:
    """Capture one item of `plan_blocks`. A resumed campaign may begin inside a block."""
    block, skipped = divmod(span[0], target.block_size)
    batch = target.capture_block(campaign, block, span[1] - block * target.block_size)
    data = {name: rows[skipped:] for name, rows in batch.data.items()}
    return Batch(batch.traces[skipped:], batch.labels[skipped:], data)
