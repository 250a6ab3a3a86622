"""What a design costs on a Cortex-M."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace

from sharesmith._masked_c.build import build_elf
from sharesmith._masked_c.execute.link_cipher import build_cipher_elf
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift_operation import lift_steered
from sharesmith._masked_c.lift.lifter import lift_function
from sharesmith._masked_c.lift.operation import Operation
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.workload import standard_request
from sharesmith._share_gen.design import Design


@dataclass(frozen=True)
class CodeCost:
    """Flash for the function and all that it needs, and the instructions and stack of one call."""

    bytes: int
    instructions: int
    stack_bytes: int


@dataclass(frozen=True)
class OperationCost:
    """Instructions of an operation, and of its longest call of the primitive.

    None of them counts the body of the random callback. `bytes` is the flash of the whole image.
    """

    bytes: int
    instructions: int
    primitive: int
    primitive_without_schedule: int
    stack_bytes: int
    random_words: int


def measure_code(design: Design, *, core: str = "m4", level: str = "-O2") -> CodeCost:
    """Build a design, and count on the compiled code. One call runs 32 S-boxes."""
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        image = Image(build_elf(design, folder, core=core, level=level))
    program = lift_function(image, Signature.of(design))
    return CodeCost(_flash_bytes(image), len(program.steps), program.stack_bytes)


def measure_cipher(design: CipherDesign, *, core: str = "m4", level: str = "-O2") -> OperationCost:
    """Build a cipher's design, and count its first operation on the standard request."""
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        image = Image(build_cipher_elf(design, folder, core=core, level=level))
    request = standard_request(design.program)
    sizes = len(request.ad), len(request.message)
    operation = Operation.of(design.cipher, design.top, request.operation, design.shares, *sizes)
    if design.key_plain:
        operation = replace(operation, key_shares=1)
    return count_operation(image, operation)


def count_operation(image: Image, operation: Operation) -> OperationCost:
    """Count one operation of a cipher. A public input that steers the code is all zeros."""
    run = lift_steered(image, operation, bytes)
    call = max(run.primitive_calls, key=len, default=range(0))
    schedule = sum(len(steps) for steps in run.schedule_calls if steps.start in call)
    return OperationCost(
        bytes=_flash_bytes(image),
        instructions=run.steps,
        primitive=len(call),
        primitive_without_schedule=len(call) - schedule,
        stack_bytes=run.stack_bytes,
        random_words=len(run.inputs["random"]),
    )


def _flash_bytes(image: Image) -> int:
    return sum(len(section.data) for section in image.sections if not section.writable)
