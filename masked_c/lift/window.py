"""Where a lifted function does its nonlinear work, which is where the control must leak."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from sharesmith._masked_c.lift.program import Effect, WordProgram, evaluate
from sharesmith._masked_c.lift.words import ONES, Op

_NONLINEAR = (Op.AND, Op.BIC, Op.OR, Op.ADD, Op.MUL)
_RANDOM_CALLS = 64
_CLEAR_GAP = 4  # toggles


def nonlinear_window(program: WordProgram) -> range:
    """Return a stretch of steps, with no move of x or y, that is busy with masks off.

    With masks off most products are constant, so only those of two changing words count. Among
    the stretches with such a product, the busiest is taken in which every fixed input differs from
    a random one. A function without any gets its busiest stretch, or else all of its steps.
    """
    values = _values_with_masks_off(program)
    changing = [np.ptp(value) > 0 for value in values]
    interface = {*program.outputs, *filter(program.is_share_input, range(len(program.words)))}
    moves, products, results = set(), set(), set()
    for step, effect, _, _, new in program.transitions:
        if effect in (Effect.BUS, Effect.MEMORY, Effect.REGISTER) and new in interface:
            moves.add(step)
        if effect == Effect.RESULT and changing[new] and not program.is_share_input(new):
            results.add(step)
            word = program.words[new]
            if word.op in _NONLINEAR and all(changing[operand] for operand in word.operands):
                products.add(step)
    moves -= results
    every = range(len(program.steps))
    stretches = [
        results.intersection(steps)
        for moved, steps in groupby(every, moves.__contains__)
        if not moved
    ]
    stretches = [steps for steps in stretches if steps & products] or list(filter(None, stretches))
    stretches.sort(key=lambda steps: len(steps) + len(steps & products), reverse=True)
    windows = [range(min(steps), max(steps) + 1) for steps in stretches] or [every]
    return next((w for w in windows if _shows_every_input(program, values, w)), windows[0])


def _values_with_masks_off(program: WordProgram) -> list[Any]:
    """Evaluate each word on every fixed input, and then on some random ones."""
    bits = program.signature.bits_in
    fixed = (np.arange(1 << bits) >> np.arange(bits)[:, None] & 1) * ONES
    drawn = np.random.default_rng(0).integers(1 << 32, size=(bits, _RANDOM_CALLS))
    inputs: list[Any] = [*np.hstack([fixed, drawn]), *[0] * (program.input_count - bits)]
    return evaluate(program.words, inputs)


def _shows_every_input(program: WordProgram, values: list[Any], window: range) -> bool:
    """In a short window, the toggles of some fixed input can equal the mean of the random ones."""
    inputs = 1 << program.signature.bits_in
    toggles = np.zeros((len(window), inputs + _RANDOM_CALLS))
    for step, _, _, old, new in program.transitions:
        if step in window:
            flips = np.atleast_1d(values[old] ^ values[new])
            toggles[step - window.start] += (flips[:, None] >> np.arange(32) & 1).sum(axis=1)
    gaps = toggles[:, :inputs] - toggles[:, inputs:].mean(axis=1, keepdims=True)
    return bool((np.abs(gaps) >= _CLEAR_GAP).any(axis=0).all())
