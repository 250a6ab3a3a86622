"""Between the bytes of a value and the words of its shares."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sharesmith._masked_c.lift.call import Buffer

Words = NDArray[np.uint32]


def as_words(data: bytes) -> Words:
    """Return little-endian words, the last filled up with zeros."""
    return np.frombuffer(data + bytes(-len(data) % 4), "<u4")


def shared(value: bytes | None, buffer: Buffer, generator: np.random.Generator) -> Words:
    """Return a random sharing, by share and word. With no value, that is random too."""
    words = generator.integers(1 << 32, size=(buffer.shares, buffer.words), dtype=np.uint32)
    if value is not None:
        words[0] ^= np.bitwise_xor.reduce(words) ^ as_words(value)
    return words


def unshared(words: ArrayLike, buffer: Buffer) -> bytes:
    shares = np.asarray(words, np.uint32).reshape(buffer.shares, buffer.words)
    return bytes(np.bitwise_xor.reduce(shares).astype("<u4").tobytes()[: buffer.size])


def complete_sharing(inputs: Words, shares: Sequence[range], value: Words) -> None:
    """In each row of inputs, set the first share so that all of them add up to the value."""
    own, *others = (inputs[:, columns.start : columns.stop] for columns in shares)
    own[:] = value
    for other in others:
        own ^= other
