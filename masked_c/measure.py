"""What a design costs on a Cortex-M."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass

from sharesmith._masked_c.build import build_elf
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.lift import lift_function
from sharesmith._masked_c.signature import Signature
from sharesmith._share_gen.design import Design


@dataclass(frozen=True)
class CodeCost:
    """Flash for the function and all that it needs, and the instructions and stack of one call."""

    bytes: int
    instructions: int
    stack_bytes: int


def measure_code(design: Design, *, core: str = "m4", level: str = "-O2") -> CodeCost:
    """Build a design, and count on the compiled code. One call runs 32 S-boxes."""
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        image = Image(build_elf(design, folder, core=core, level=level))
    program = lift_function(image, Signature.of(design))
    size = sum(len(section.data) for section in image.sections if not section.writable)
    return CodeCost(size, len(program.steps), program.stack_bytes)
