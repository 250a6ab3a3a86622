"""Whether a function with no table works as its signature says. If not, a pass means nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from sharesmith._masked_c.lift.program import WordProgram, cone, evaluate, inputs_reaching
from sharesmith._masked_c.lift.words import Op, Word

SAMPLED_CALLS = 256
"""Each has 32 inputs, and runs under two draws of the masks."""
_MAX_VALUES = 1 << 25


def signature_mismatch(program: WordProgram) -> str:
    """Say why the function cannot have this signature, or return nothing."""
    signature = program.signature
    if program.unwritten:
        return (
            f"{signature.function} leaves {program.unwritten} of the {len(program.outputs)} words "
            "of y unwritten; check --shares and --bits-out"
        )
    read = set(inputs_reaching(program.words, [change.new for change in program.transitions]))
    for bit in range(signature.bits_in):
        unread = [i for i in range(signature.shares) if i * signature.bits_in + bit not in read]
        if 0 < len(unread) < signature.shares:
            return (
                f"{signature.function} reads other shares of bit {bit}, but not "
                f"x[{unread[0]}][{bit}]; check --shares and --bits-in"
            )
    for bit in _masked_outputs(program)[:1]:
        return (
            f"the shares of bit {bit} of y add up to a value that depends on the masks, so "
            f"{signature.function} does not work as it was set up; check the code, --shares, "
            "--bits-in and --bits-out"
        )
    return ""


def _masked_outputs(program: WordProgram) -> list[int]:
    """Return the bits of y that differ between two sharings of one input. This is a sample."""
    signature, generator = program.signature, np.random.default_rng(0)
    needed = set(cone(program.words, program.outputs))
    # Any value of a public word will do, but 0 could hide a mask.
    words = [
        Word(Op.CONSTANT, 0)
        if place not in needed
        else word._replace(first=int(generator.integers(1 << 32)))
        if word.op == Op.PUBLIC
        else word
        for place, word in enumerate(program.words)
    ]
    batch = max(1, min(SAMPLED_CALLS, _MAX_VALUES // (2 * len(needed))))
    differing = set[int]()
    for _ in range(0, SAMPLED_CALLS, batch):
        inputs = generator.integers(1 << 32, size=(program.input_count, 2, batch))
        x = inputs[: signature.shares * signature.bits_in].reshape(signature.shares, -1, 2, batch)
        secrets = np.bitwise_xor.reduce(x)
        x[0, :, 1] ^= secrets[:, 0] ^ secrets[:, 1]
        rows: list[Any] = list(inputs)
        values = evaluate(words, rows)
        y = np.array([np.broadcast_to(values[word], (2, batch)) for word in program.outputs])
        sums = np.bitwise_xor.reduce(y.reshape(signature.shares, -1, 2, batch))
        differing.update(np.flatnonzero((sums[:, 0] != sums[:, 1]).any(axis=1)).tolist())
    return sorted(differing)
