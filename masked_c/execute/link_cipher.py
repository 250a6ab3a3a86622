"""Linking a whole cipher's C for a Cortex-M."""

from __future__ import annotations

from pathlib import Path

from sharesmith._base.files import PathLike
from sharesmith._masked_c.build import compile_function, cortex_m_sources, source_flags
from sharesmith._share_gen.cipher.design import CipherDesign


def build_cipher_elf(
    design: CipherDesign,
    folder: PathLike,
    *,
    core: str = "m4",
    level: str = "-O2",
    locked: bool = False,
) -> Path:
    """Link all the operations of a design, and nothing else."""
    elf = Path(folder) / f"{design.top}_{core}{level}.elf"
    first, *others = (f"{design.top}_{name}" for name in design.operations)
    sources, flags = cortex_m_sources(design), source_flags(design, locked)
    compile_function(sources, first, elf, core=core, level=level, keep=others, flags=flags)
    return elf
