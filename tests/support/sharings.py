"""Slow and plain checks of a sharing, against which the fast ones are tested."""

from functools import reduce
from operator import xor

import numpy as np

from sharesmith._share_gen.sbox.table import SBox


def random_table(rng, bits_in, bits_out):
    entries = rng.integers(0, 1 << bits_out, 1 << bits_in)
    return SBox("random", tuple(map(int, entries)), bits_out)


def random_permutation(rng, bits):
    return SBox("random", tuple(map(int, rng.permutation(1 << bits))), bits)


def bit_columns(values, width):
    return [(values >> bit & 1).astype(bool) for bit in range(width)]


def packed(columns):
    return sum(column.astype(np.int64) << bit for bit, column in enumerate(columns))


def is_flat(values, bits):
    counts = np.bincount(values, minlength=1 << bits)
    return counts.min() == counts.max()


def enumerated_verdict(stage, table):
    """Run a stage on every sharing and fresh value. Return "wrong", "biased" or "sound"."""
    width, shares = stage.bits_in, len(stage.fronts)
    masks = (shares - 1) * width
    cases = np.arange(1 << masks + stage.random_bits)
    others = [cases >> share * width & (1 << width) - 1 for share in range(shares - 1)]
    fresh = bit_columns(cases >> masks, stage.random_bits)
    verdict = "sound"
    for x, wanted in enumerate(table):
        inputs = [bit_columns(share, width) for share in (*others, reduce(xor, others) ^ x)]
        outputs = stage.evaluate(inputs, fresh, np.ones(len(cases), bool))
        if (reduce(xor, map(packed, outputs)) != wanted).any():
            return "wrong"
        rows = [column for share in outputs[:-1] for column in share]
        if not is_flat(packed(rows), len(rows)):
            verdict = "biased"
    return verdict
