"""What a design costs on a Cortex-M."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._masked_c.build import tested_image
from sharesmith._masked_c.lift.call import Call
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift import lift
from sharesmith._masked_c.setup.design import code_setup
from sharesmith._share_gen.design import Design


@dataclass(frozen=True)
class CodeCost:
    """Instructions of a call, and of its longest call of the primitive. An S-box is its own.

    None of them counts the body of the random callback, from which the call takes `random_words`.
    `bytes` is the flash of the whole image.
    """

    bytes: int
    instructions: int
    primitive: int
    primitive_without_schedule: int
    stack_bytes: int
    random_words: int


def measure_code(design: Design, *, core: str = "m4", level: str = "-O2") -> CodeCost:
    """Build a design, and count the usual call of its set-up."""
    setup = code_setup(design)
    return measure_call(tested_image(design, setup, core, level), setup.call)


def measure_call(image: Image, call: Call) -> CodeCost:
    """A public input that steers the code is all zeros."""
    run = lift(image, call, choose=bytes)
    calls = run.primitive_calls if call.landmarks.primitive else [range(run.steps)]
    primitive = max(calls, key=len, default=range(0))
    schedule = sum(len(steps) for steps in run.schedule_calls if steps.start in primitive)
    return CodeCost(
        bytes=sum(len(section.data) for section in image.sections if not section.writable),
        instructions=run.steps,
        primitive=len(primitive),
        primitive_without_schedule=len(primitive) - schedule,
        stack_bytes=run.stack_bytes,
        random_words=len(run.drawn),
    )
