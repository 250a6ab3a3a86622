"""The part of `verify` that checks a design's C, or its functions in the user's image."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from sharesmith._base.errors import InputError, require_choice
from sharesmith._masked_c.build import CORES, LEVELS, cortex_m_sources
from sharesmith._masked_c.cipher.build import build_cipher_elf
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.signature import Signature
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.design import Design, Sources
from sharesmith._verify.cipher_code import CipherCode, check_cipher_code
from sharesmith._verify.machine_code import check_design, check_function
from sharesmith._verify.session import (
    COMPILED_C,
    PORTABLE_C,
    PUBLIC_IN_CODE,
    Session,
    code_sharings,
)

_CIPHER_SCOPE = (
    "The C is proved for the lengths listed, and no others. Its shares must arrive uniform and in "
    "different words of memory, and the random source must give fresh uniform words. At the call, "
    "no register, stack or output buffer may hold a share. A decryption reveals its verdict. Not "
    "covered: the _windowed functions, and the NIST wrapper and share_key, which see plain data."
)


def check_sbox_c(session: Session, design: Design, core: str, level: str) -> None:
    """Prove the Cortex-M code, and the function of the portable code."""
    session.sharings += code_sharings(design.shares)
    session.masks = ["rnd"] if design.random_bits else []
    session.scope.append(f"The C is what GCC builds for a Cortex-{core.upper()} at {level}.")
    check = partial(check_design, core=core, level=level)
    with session.outside_tools(COMPILED_C):
        session.check_code(COMPILED_C, partial(check, design), _built(session, design, core, level))
    if any(path.suffix != ".h" and path not in session.files for path in design.c):
        portable = replace(design, c_cortex_m=())
        session.scope.append("Of the portable C, only the function is checked, in that same build.")
        with session.outside_tools(PORTABLE_C):
            subject = _built(session, portable, core, level)
            check = partial(check, portable, function_only=True)
            session.check_code(PORTABLE_C, check, subject, has_probes=False)


def _built(session: Session, design: Sources, core: str, level: str) -> str:
    session.files += design.c_cortex_m or design.c
    sources = ", ".join(path.name for path in cortex_m_sources(design))
    return f"{sources} for Cortex-{core.upper()} at {level}: "


def check_cipher_c(
    session: Session, design: CipherDesign, core: str | None, level: str | None
) -> None:
    """Build the Cortex-M code, and prove its operations."""
    core, level = core or "m4", "-" + (level or "O2").removeprefix("-")
    require_choice("--core", core, CORES)
    require_choice("--level", level, LEVELS)
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        image = Image(build_cipher_elf(design, folder, core=core, level=level))
    session.files += design.c_cortex_m or design.c
    session.scope.append(f"The C is what GCC builds for a Cortex-{core.upper()} at {level}.")
    sources = ", ".join(path.name for path in cortex_m_sources(design))
    subject = f"{sources} for Cortex-{core.upper()} at {level}: "
    _check_operations(session, design, image, design.operations, subject)


def check_user_image(session: Session, design: Design | CipherDesign, path: Path) -> None:
    """Check the functions of a design as they were linked into an ELF file, and nothing else."""
    session.files.append(path)
    session.scope.append(f"Only {path.name} is checked: not the RTL, nor what calls the functions.")
    if isinstance(design, Design):
        check = partial(check_function, path, Signature.of(design), table=design.table)
        session.public = list(PUBLIC_IN_CODE)
        session.masks = ["rnd"] if design.random_bits else []
        session.check_code(COMPILED_C, check, f"{path.name}: ")
        return
    image = Image(path)
    linked = tuple(name for name in design.operations if image.has(f"{design.top}_{name}"))
    if not linked:
        functions = " or ".join(f"{design.top}_{name}" for name in design.operations)
        raise InputError(
            f"{path} has no function {functions}. Link the design's Cortex-M code into it, without "
            "-flto, and do not strip it."
        )
    absent = (name for name in design.operations if name not in linked)
    session.scope += [f"It has no {design.top}_{name}." for name in absent]
    _check_operations(session, design, image, linked, f"{path.name}: ")


def _check_operations(
    session: Session, design: CipherDesign, image: Image, operations: tuple[str, ...], subject: str
) -> None:
    code = CipherCode(
        image, design.top, design.model(), design.shares, operations, design.key_plain
    )
    session.scope.append(_CIPHER_SCOPE)
    if not session.public:
        session.public = ["the pointers and lengths", "any nonce, associated data and expected tag"]
        session.masks = ["the words of the random source"]
    session.check_code(COMPILED_C, partial(check_cipher_code, code), subject)
