"""Induction against brute force, on random code that works in two lanes."""

import random
from collections import Counter

import numpy as np
import pytest

from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.lift.words import Taint
from sharesmith._masked_c.setup.cipher import Operation
from sharesmith._verify.code import induction
from support.code.cortex import compile_assembly, evaluate
from support.code.proofs import (
    question,
)
from support.sampling import sampled

PROGRAMS = 250
LANES = 0x0001_0001
CLEAR = [*(f"movs r{n}, #0" for n in (1, 2, 3)), "cmp r1, r1", "lsls r1, #1", "push {r1}; pop {r1}"]


def cell(variable, share):
    """Variables 0 and 1 are the secrets; the others are scratch. Share 3 is a random word."""
    return f"[r4, #{16 * variable + 4 * share}]"


def opening():
    """Draw two random words, and cut all inputs down to two lanes."""
    lines = ["push {r4, r5, lr}; sub sp, #68; mov r4, sp; mov r5, r0"]
    for variable in (0, 1):
        lines += [f"add r1, r4, #{16 * variable + 12}; movs r2, #1; ldr r3, [r5, #60]; blx r3"]
    for variable in (0, 1):
        for share in range(4):
            source = f"ldr r0, [r5, #{16 + 4 * share}]; ldr r1, [r0, #{4 * variable}]"
            lines += [*CLEAR, source if share < 3 else f"ldr r1, {cell(variable, 3)}"]
            lines += [f"and r1, #{LANES if (variable, share) != (1, 3) else 1}"]
            lines += [f"str r1, {cell(variable, share)}"]
    return [*lines, *CLEAR]


def gadget(rng, label):
    """A share-wise move or sum, a refresh or a Toffoli gate. Some are misused or miss a clear."""
    target, first, second = (
        rng.sample(range(3), 3) if rng.random() < 0.8 else rng.choices(range(3), k=3)
    )
    kind, turn = rng.choice(["move", "sum", "sum", "refresh", "and", "and"]), rng.choice([0, 16])
    pad, lines = rng.randrange(2), []
    for i in range(3):
        j = (i + 1) % 3
        lines += {
            "move": [f"ldr r1, {cell(first, (i + pad) % 3)}", f"ror r1, r1, #{turn}"],
            "sum": [
                f"ldr r2, {cell(first, i)}; ldr r1, {cell(target, i)}; eor r1, r1, r2, ror #{turn}"
            ],
            "refresh": [
                f"ldr r1, {cell(target, i)}",
                *[f"ldr r2, {cell(pad, 3)}; eors r1, r2"] * (i != pad),
            ],
            "and": [
                f"ldr r2, {cell(first, i)}; ldr r3, {cell(second, i)}; ldr r1, {cell(second, j)}",
                f"eors r1, r3; ands r1, r2; ldr r2, {cell(first, j)}; ands r2, r3; eors r1, r2",
                f"ldr r2, {cell(target, i)}; eors r1, r2",
            ],
        }[kind]
        lines += [f"str r1, {cell(target, i)}"]
        if i == 2 and kind == "and":
            lines += [f"{label}:"]
        lines += [line for line in CLEAR if rng.random() < 0.93]
    return lines


def program(rng, name):
    lines = [f".type {name}_run, %function; {name}_run:", *opening()]
    lines += ["movs r1, #0", *(f"str r1, {cell(2, share)}" for share in range(3))]
    for number in range(rng.randrange(2, 6)):
        lines += gadget(rng, f"{name}_cut_{number}")
    return [*lines, "add sp, #68; pop {r4, r5, pc}"]


def leaks(run, sees_old_words):
    """Count what each probe sees over all 2^11 masks, for each of the 16 secrets."""
    index = np.arange(1 << 15, dtype=np.uint32)
    pairs = [index >> 2 * k & 1 | (index >> 2 * k + 1 & 1) << 16 for k in range(5)]
    secrets = [index >> shift & 1 | (index >> shift + 1 & 1) << 16 for shift in (11, 13)]
    last = [secrets[v] ^ pairs[v] ^ pairs[2 + v] for v in (0, 1)]
    inputs = [*pairs[:4], *last, pairs[4], index >> 10 & 1]
    values = evaluate(run.trace.words.tolist(), inputs)
    sources = run.trace.taints
    for old, new in set(map(tuple, run.trace.transitions[:, 2:].tolist())):
        seen = [word for word in (old if sees_old_words else new, new) if sources[word] > 1]
        if any(sources[word] & Taint.SHARE for word in seen):
            view = index >> 11 << 4
            for place, word in enumerate(seen):
                view = view | (values[word] & 1 | values[word] >> 15 & 2) << 2 * place
            counts = np.bincount(view, minlength=256).reshape(16, 16)
            if (counts != counts[0]).any():
                return True
    return False


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    rng = random.Random(1)
    lines = [line for number in range(PROGRAMS) for line in program(rng, f"p{number:04}")]
    return Image(compile_assembly(lines, tmp_path_factory.mktemp("programs")))


@pytest.mark.parametrize("model", sampled(["transition", "standard"], "transition"))
def test_nothing_that_leaks_is_proved_and_most_that_does_not_is(image, monkeypatch, model):
    monkeypatch.setattr(induction, "find_leak", lambda *_: None)
    prover, tally = induction.InductionMethod(question(model)), Counter()
    for number in range(PROGRAMS):
        run = lift(image, Operation(f"p{number:04}", "run", 3, in_bytes=8).call)
        proved, secure = prover.probing(run).holds is True, not leaks(run, model == "transition")
        assert secure or not proved, number
        tally[proved, secure] += 1
    assert tally[False, False] >= 15 and tally[True, True] >= 2 * tally[False, True]
