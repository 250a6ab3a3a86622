"""Whether sampled runs end in a result. One right cycle, or one right mode, does not show that."""

from __future__ import annotations

import numpy as np

from sharesmith._masked_rtl.simulate.bit_parallel import Sliced
from sharesmith._verify.sampled.mask_trials import PULSE_CYCLES, Flags, MaskTrials


def spoiled_outputs(
    trials: MaskTrials, static: Flags, values: Sliced, sequence: int, depth: int | None
) -> Flags:
    """Mark, by cycle, schedule and bit, outputs that depend on the masks and never recover.

    They count once the control has come to rest. `depth` is None if there is feedback.
    """
    time = np.arange(trials.cycles)[:, None, None]
    if depth == 0:
        return ~static & (time >= sequence - 1)
    rest = trials.last_changes()[None, :, None]
    tail = trials.cycles - 1 if depth else (trials.cycles + sequence) // 2
    is_valid = static & (values != 0)
    # The input, as it shows on the outputs while it is loaded, is no result of what follows.
    is_result = static & (is_valid & ~trials.copies_a_secret(values)).any(axis=2, keepdims=True)
    is_early = ~np.logical_or.accumulate(is_valid)
    is_first = is_early & _is_ahead(static & is_valid.any(axis=2, keepdims=True))
    recovers = ~static & (_is_ahead(is_result) | is_first)
    # A run may be cut off between two results that come in turn.
    recovers[tail:] |= (recovers & ~is_early)[tail:].any(axis=0)
    is_judged = (rest < sequence + PULSE_CYCLES) & (time >= tail if depth else time > rest)
    spoiled: Flags = ~static & ~recovers & is_judged
    if spoiled.any():
        # A stall or a reset keeps a pipeline at a value that it also has while it fills.
        prints = trials.fingerprints()
        on_the_way = ~static & recovers & is_early & (rest < sequence)
        for bit in range(static.shape[2]):
            spoiled[..., bit] &= ~np.isin(prints[..., bit], prints[..., bit][on_the_way[..., bit]])
    return spoiled


def _is_ahead(flags: Flags) -> Flags:
    ahead: Flags = np.logical_or.accumulate(flags[::-1])[::-1]
    return ahead
