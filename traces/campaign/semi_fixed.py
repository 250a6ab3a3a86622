"""Plaintexts that look random, but bring AES-128 to a chosen state in a middle round.

Between them and random ones, the handling of the plaintext and the ciphertext shows no difference.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sharesmith._share_gen.ciphers.aes import CONSTANTS, POLYNOMIAL, SHIFT_ROWS
from sharesmith._share_gen.sbox import catalogue

ROUND = 5
RANDOM_BYTES, FIXED_BYTES = 4, 12
"""The state's first column stays random, so that the plaintexts differ."""

Bytes = NDArray[np.uint8]


def aes_sbox() -> Bytes:
    return np.array(catalogue.lookup("aes").table, np.uint8)


def plaintexts_reaching(states: Bytes, key: bytes) -> Bytes:
    """Return the plaintext for each row, which is what enters the S-boxes of round `ROUND`."""
    sbox = aes_sbox()
    inverse, unshift = np.argsort(sbox).astype(np.uint8), np.argsort(SHIFT_ROWS)
    keys = [np.frombuffer(key, np.uint8)]
    for constant in CONSTANTS[: ROUND - 1]:
        words = keys[-1].reshape(4, 4).copy()
        words[0] ^= sbox[np.roll(words[3], -1)] ^ np.array([constant, 0, 0, 0], np.uint8)
        keys.append(np.bitwise_xor.accumulate(words).ravel())
    for round_key in reversed(keys[1:]):
        # MixColumns has order four, so three of them undo one.
        states = inverse[_mixed(_mixed(_mixed(states ^ round_key)))[:, unshift]]
    return states ^ keys[0]


def _mixed(states: Bytes) -> Bytes:
    columns = states.reshape(-1, 4, 4)
    below = np.roll(columns, -1, axis=2)
    pairs = columns ^ below
    doubled = pairs << 1 ^ (pairs >> 7) * POLYNOMIAL
    return np.asarray(doubled ^ below ^ np.roll(pairs, -2, axis=2), np.uint8).reshape(-1, 16)
