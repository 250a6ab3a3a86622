"""The checks of a design's C, of its functions in a user's image, and of one compiled function."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sharesmith._base.errors import InputError, require_choice
from sharesmith._masked_c.build import CORES, LEVELS, build_elf, cortex_m_sources, is_one_code
from sharesmith._masked_c.execute.runners import CortexRunner, HostRunner, nist_sources
from sharesmith._masked_c.execute.sbox_on_host import find_wrong_on_host, layer_header
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.interrupts import holds_interrupts
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.recording.forgery import find_forgery
from sharesmith._share_gen.design import Design
from sharesmith._verify.code.cipher_code import CipherCode, check_cipher_code
from sharesmith._verify.code.cipher_runs import check_runs
from sharesmith._verify.code.cipher_samples import Samples
from sharesmith._verify.code.machine_code import CodeCheck, check_design, check_function
from sharesmith._verify.explain.code_findings import CodeFinding
from sharesmith._verify.explain.findings import Check, Evidence, Finding, explain_code
from sharesmith._verify.session import Session

COMPILED_C, PORTABLE_C = "compiled C", "portable C"
PUBLIC_IN_CODE = ("the pointers", "the caller's registers", "memory other than x and rnd")
_CODE_SCOPES = {
    "standard": "In machine code a probe sees one word. Left out: transitions between words.",
    "transition": "In machine code a probe sees a word and the one that it replaces in a register, "
    "a latch, the bus or memory. Left out: whatever else a real core combines.",
}
C_FUNCTION = "C function"
"""The test of a cipher's Cortex-M code. The test of its portable code is `PORTABLE_C`."""
OTHER_BUILD = "other build"
"""The proof of what a Cortex-M gets from the portable file, if that is not the proved code."""
_CIPHER_SCOPE = (
    "The C is proved for the lengths listed, and no others. Its shares must arrive uniform and in "
    "different words of memory, and the random source must give fresh uniform words. At the call, "
    "no register, stack or output buffer may hold a share. A decryption reveals its verdict. Not "
    "proved: the _windowed functions, and the NIST wrapper and share_key, which see plain data."
)
_AnyDesign = TypeVar("_AnyDesign", Design, CipherDesign)


def check_sbox_c(session: Session, design: Design, core: str, level: str) -> None:
    """Prove the Cortex-M code, and the function of the portable code."""
    session.sharings += code_sharings(design.shares)
    session.masks = ["rnd"] if design.random_bits else []
    session.public = session.public or list(PUBLIC_IN_CODE)
    check = partial(check_design, core=core, level=level)
    _prove_builds(session, design, core, level, lambda built: partial(check, built))
    if _has_portable_file(design):
        portable = replace(design, c_cortex_m=())
        session.scope.append("Of the portable C, only the function is checked.")
        with session.outside_tools(PORTABLE_C):
            subject = _built(session, portable, core, level)
            proof = partial(check, portable, function_only=True)
            check_code(session, PORTABLE_C, partial(_also_on_host, design, proof), subject, False)


def check_cipher_c(
    session: Session, design: CipherDesign, core: str | None, level: str | None
) -> None:
    """Prove the operations of the Cortex-M code, and test all the C against the model."""
    core, level = core or "m4", "-" + (level or "O2").removeprefix("-")
    require_choice("--core", core, CORES)
    require_choice("--level", level, LEVELS)
    _state_cipher_set_up(session, design)
    builds = _prove_builds(
        session, design, core, level, partial(_cipher_proof, core=core, level=level)
    )
    # A failure settles the verdict, and the long inputs take seconds.
    if any(check.holds is False for check in session.checks):
        return
    samples, has_portable = Samples(design), _has_portable_file(design)
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        session.files += nist_sources(design)
        if has_portable:
            with session.outside_tools(PORTABLE_C):
                host = HostRunner(design, Path(folder), ["-O1"], nist=True)
                session.files += design.c
                names = ", ".join(path.name for path in design.c if path.suffix != ".h")
                check = partial(check_runs, design, host, samples, True)
                check_code(
                    session, PORTABLE_C, check, f"{names} on this machine: ", False, "sample"
                )
        for built in builds:
            with session.outside_tools(C_FUNCTION):
                cortex = CortexRunner(built, Path(folder), core, level, nist=True)
                check = partial(check_runs, built, cortex, samples, not has_portable)
                subject = f"{_built(session, built, core, level)}emulated; "
                check_code(session, C_FUNCTION, check, subject, False, "sample")


def check_model(session: Session, design: CipherDesign) -> bool:
    """The RTL and the C are compared with the model, which says nothing if that takes forgeries."""
    if forgery := find_forgery(design.program):
        argument = f"sampled, not proved: {design.program_file.name} on changed messages"
        finding = Finding(forgery, is_wrong_function=True)
        session.checks.append(
            Check("function", False, argument, _finding=finding, evidence="sample")
        )
        session.scope.append("The model itself is wrong, so nothing else is checked.")
    return not forgery


def check_user_image(session: Session, design: Design | CipherDesign, path: Path) -> None:
    """Check the functions of a design as they were linked into an ELF file, and nothing else."""
    session.files.append(path)
    session.scope.append(f"Only {path.name} is checked: not the RTL, nor what calls the functions.")
    if isinstance(design, Design):
        signature, holds_off = Signature.of(design), holds_interrupts(design)
        check = partial(check_function, path, signature, table=design.table, holds_off=holds_off)
        session.sharings = code_sharings(design.shares)
        session.public = list(PUBLIC_IN_CODE)
        session.masks = ["rnd"] if design.random_bits else []
        check_code(session, COMPILED_C, check, f"{path.name}: ")
        return
    if not check_model(session, design):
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
    _state_cipher_set_up(session, design)
    code = replace(_cipher_code(design, image), operations=linked)
    check_code(session, COMPILED_C, partial(check_cipher_code, code), f"{path.name}: ")


def _prove_builds(
    session: Session,
    design: _AnyDesign,
    core: str,
    level: str,
    proof_of: Callable[[_AnyDesign], Callable[..., CodeCheck]],
) -> list[_AnyDesign]:
    """Prove what a Cortex-M gets from either list of files, and return a design for each code."""
    builds = [design]
    session.scope.append(f"The C is what GCC builds for a Cortex-{core.upper()} at {level}.")
    with session.outside_tools(COMPILED_C):
        check_code(session, COMPILED_C, proof_of(design), _built(session, design, core, level))
    if not _has_portable_file(design):
        return builds
    names = ", ".join(path.name for path in design.c if path.suffix != ".h")
    with session.outside_tools(OTHER_BUILD):
        if is_one_code(design, core, level):
            session.scope.append(f"Such a build of {names} gives that same code.")
        elif holds_interrupts(design):
            builds.append(other := replace(design, c_cortex_m=design.c))
            check_code(session, OTHER_BUILD, proof_of(other), _built(session, other, core, level))
        else:
            session.scope.append(f"Such a build of {names} gives other code, which is NOT proved.")
    return builds


def _has_portable_file(design: Design | CipherDesign) -> bool:
    """Whether the design lists C that a Cortex-M build leaves out."""
    built = design.c_cortex_m or design.c
    return any(path.suffix != ".h" and path not in built for path in design.c)


def _built(session: Session, design: Design | CipherDesign, core: str, level: str) -> str:
    session.files += design.c_cortex_m or design.c
    sources = ", ".join(path.name for path in cortex_m_sources(design))
    return f"{sources} for Cortex-{core.upper()} at {level}: "


def _also_on_host(design: Design, proof: Callable[..., CodeCheck], **options: Any) -> CodeCheck:
    """Another compiler may take another branch of the file than the one that was proved."""
    found = proof(**options)
    if not found.holds:
        return found
    if reason := find_wrong_on_host(design):
        findings = (CodeFinding(reason, "function"),)
        argument = "it does not compute the table on this machine"
        return replace(found, holds=False, argument=argument, function=False, findings=findings)
    layer = f", and so does {path.name}" if (path := layer_header(design)) else ""
    tested = f"In a sample, its build for this machine gives the table too{layer}"
    return replace(found, argument=f"{found.argument}. {tested}")


def _cipher_proof(design: CipherDesign, core: str, level: str) -> Callable[..., CodeCheck]:
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        build = partial(build_elf, design, folder, core=core, level=level, check=False)
        code = _cipher_code(design, Image(build()))
        if code.holds_interrupts:
            code = replace(code, locked=Image(build(locked=True)))
    return partial(check_cipher_code, code)


def _cipher_code(design: CipherDesign, image: Image) -> CipherCode:
    shape = design.shares, design.operations, design.key_plain, holds_interrupts(design)
    return CipherCode(image, design.top, design.model(), *shape)


def _state_cipher_set_up(session: Session, design: CipherDesign) -> None:
    has_shared_key = design.cipher.key_bytes and not design.key_plain
    for field in [*["key->share"] * bool(has_shared_key), "in"]:
        session.sharings.append([f"{field}[{share}]" for share in range(design.shares)])
    session.scope.append(_CIPHER_SCOPE)
    if not session.public:
        session.public = ["the pointers and lengths", "any nonce, associated data and expected tag"]
        session.masks = ["the words of the random source"]


def code_sharings(shares: int) -> list[list[str]]:
    """The shares of a function with the S-box signature."""
    return [[f"x[{share}]" for share in range(shares)]]


def check_elf(session: Session, path: Path, signature: Signature) -> None:
    check_code(session, "probing", partial(check_function, path, signature))
    session.sharings = code_sharings(signature.shares)
    session.public = list(PUBLIC_IN_CODE)
    session.masks = ["rnd"] if signature.random_bits else []


def check_code(
    session: Session,
    name: str,
    check: Callable[..., CodeCheck],
    subject: str = "",
    has_probes: bool = True,
    evidence: Evidence = "proof",
) -> None:
    model = "standard" if session.model == "standard" else "transition"
    if has_probes:
        session.scope.append(_CODE_SCOPES[model])
    budget = session.next_budget()
    if budget.is_spent:
        session.checks.append(Check(name, None, subject + budget.out_of_time))
        return
    limits = budget.limits
    found = check(model=model, order=session.order, limits=limits, progress=session.progress)
    is_late = found.holds is None and budget.is_spent
    argument = subject + (budget.out_of_time if is_late else found.argument)
    finding = explain_code(found.findings) if found.findings else None
    if not has_probes:
        session.checks.append(
            Check(name, found.holds, argument, _finding=finding, evidence=evidence)
        )
        return
    limited = found.probing is None
    session.checks.append(
        Check(name, found.holds, argument, model, found.highest_order, limited, finding)
    )
    if found.residue:
        session.scope.append(f"On return, shares or masks remain in: {', '.join(found.residue)}.")
