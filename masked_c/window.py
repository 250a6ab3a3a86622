"""Where a lifted function does its nonlinear work, which is where the control must leak."""

from __future__ import annotations

import random
from itertools import groupby

from sharesmith._masked_c.program import Effect, WordProgram, evaluate
from sharesmith._masked_c.words import Op

_NONLINEAR = (Op.AND, Op.BIC, Op.OR, Op.ADD, Op.MUL)


def nonlinear_window(program: WordProgram) -> range:
    """Return the stretch of steps, with no move of x or y, that is busiest with masks off.

    With masks off most products are constant, so only those of two changing words count. A
    function without any gets the stretch with most other work, or else all of its steps.
    """
    changing = _changing_with_masks_off(program)
    interface = {*program.outputs, *filter(program.is_share_input, range(len(program.words)))}
    moves, products, results = set(), set(), set()
    for step, effect, _, _, new in program.transitions:
        if effect in (Effect.BUS, Effect.MEMORY, Effect.REGISTER) and new in interface:
            moves.add(step)
        if effect == Effect.RESULT and changing[new]:
            results.add(step)
            word = program.words[new]
            if word.op in _NONLINEAR and all(changing[operand] for operand in word.operands):
                products.add(step)
    moves -= results
    every = range(len(program.steps))
    stretches = [set(steps) for moved, steps in groupby(every, moves.__contains__) if not moved]
    best = max(
        stretches,
        key=lambda steps: (bool(steps & products), len(steps & products) + len(steps & results)),
        default=set(),
    )
    busy = best & results
    return range(min(busy), max(busy) + 1) if busy else every


def _changing_with_masks_off(program: WordProgram) -> list[bool]:
    generator = random.Random(0)
    bits = program.signature.bits_in
    runs = [
        evaluate(
            program.words,
            [generator.getrandbits(32) * (i < bits) for i in range(program.input_count)],
        )
        for _ in range(4)
    ]
    return [len(set(values)) > 1 for values in zip(*runs, strict=True)]
