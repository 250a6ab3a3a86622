"""`verify`: a proof, or a counterexample, for a design, a circuit or a compiled function."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike, write_atomically
from sharesmith._base.provenance import collecting
from sharesmith._commands.common.audit import Tools, command_line, files_of, hashes_of, tools_of
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.common.unchecked_files import unchecked_files
from sharesmith._commands.verify.options import (
    DefineOption,
    PublicOption,
    RoleOption,
    classify,
    flag,
    parse_define,
    parse_include,
    parse_public,
    parse_roles,
    refuse_idle_options,
    refuse_idle_questions,
    strongest_model,
)
from sharesmith._commands.verify.result import VerifyResult
from sharesmith._masked_c.build import CORES, LEVELS
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._masked_rtl.netlist.libraries.liberty import GE_LIBRARY, Liberty, liberty_files
from sharesmith._masked_rtl.netlist.yosys import elaborate
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.design import MANIFEST, Design
from sharesmith._verify.budget import Budget, parse_size
from sharesmith._verify.code.checks import check_elf, check_sbox_c, check_user_image
from sharesmith._verify.core.checks import KEY_UNPROTECTED, check_cipher
from sharesmith._verify.exact.decide import MAX_ORDER, MODELS, NOTIONS, Limits
from sharesmith._verify.exact.prover import MAX_SHARES
from sharesmith._verify.explain.findings import Check, all_hold
from sharesmith._verify.interop.silver import find_silver
from sharesmith._verify.netlist.checks import check_nl, check_rtl, check_verilog
from sharesmith._verify.netlist.roles import MissingRolesError
from sharesmith._verify.sequential.unroll import INPUTS, Inputs
from sharesmith._verify.session import Session

MAX_CYCLES = 100_000
_DESIGNS = ("design", "cipher", "image")


def verify(
    path: PathLike | Sequence[PathLike],
    *,
    order: int = 1,
    model: str | None = None,
    notion: str = "probing",
    engine: str = "native",
    silver: PathLike | None = None,
    timeout: float | None = None,
    memory: int | str | None = None,
    picture: PathLike | None = None,
    top: str | None = None,
    liberty: Liberty = None,
    include: PathLike | Sequence[PathLike] | None = None,
    define: DefineOption | None = None,
    role: RoleOption | None = None,
    public: PublicOption | None = None,
    inputs: Inputs | None = None,
    cycles: int | None = None,
    core: str | None = None,
    level: str | None = None,
    elf: PathLike | None = None,
    function: str | None = None,
    shares: int | None = None,
    bits_in: int | None = None,
    bits_out: int | None = None,
    random_bits: int | None = None,
) -> VerifyResult:
    """Decide exactly whether `order` probes can learn anything of a secret.

    `path` is a design's folder, a `.nl` file, an ELF file, or one or more Verilog files. A design
    is also checked for its function and its uniformity, and its C is compiled and checked too.
    `model` is `transition` by default, and `glitch` with no clock, another notion or SILVER. Past
    `timeout` seconds or `memory` bytes, `secure` is None. docs/guide/verification.md has each
    option.
    """
    options = dict(locals())
    kind, paths = classify(path)
    if elf is not None and kind == "design":
        kind = "image"
    design = open_design(paths[0]) if kind == "design" else None
    if isinstance(design, CipherDesign):
        kind = "cipher"
    is_model_default = model is None
    if model is None:
        model = strongest_model(kind, notion, engine)
    order = require_integer("--order", order, 1, MAX_ORDER)
    require_choice("--model", model, MODELS)
    require_choice("--notion", notion, (*NOTIONS, "all"))
    require_choice("--engine", engine, ("native", "silver"))
    shape = {"function": function, "shares": shares, "bits_in": bits_in, "bits_out": bits_out}
    circuit_options: dict[str, object] = {"top": top, "liberty": liberty, "role": role}
    circuit_options |= {"include": include, "define": define, "public": public}
    circuit_options |= {"inputs": inputs, "picture": picture}
    others = {"cycles": cycles, "core": core, "level": level, "random_bits": random_bits}
    refuse_idle_options(kind, {**circuit_options, **shape, **others, "elf": elf})
    refuse_idle_questions(kind, notion, model, order, engine)
    if silver is not None and engine != "silver":
        raise InputError("--silver has no effect without --engine silver. Add that.")
    if inputs is not None:
        require_choice("--inputs", inputs, INPUTS)
    if cycles is not None:
        cycles = require_integer("--cycles", cycles, 1, MAX_CYCLES)
    if shares is not None and kind == "verilog":
        shares = require_integer("--shares", shares, 1, MAX_SHARES)
    drawing = None if picture is None else Path(picture)
    if drawing and drawing.suffix.lower() != ".svg":
        raise InputError(f"--picture writes SVG, so its name must end in .svg, unlike {drawing}.")
    library = liberty_files(liberty)
    budget = Budget(Limits(timeout, None if memory is None else parse_size(memory)))
    program = find_silver(silver) if engine == "silver" else None

    subject = " ".join(map(str, paths))
    given = files_of(design or open_design(paths[0])) if kind in _DESIGNS else paths
    others_read = [Path(file) for file in (elf, program) if file]
    cells = library or [GE_LIBRARY] * (kind == "verilog" or bool(design and design.verilog))
    # Before the checks, so that a file that changes meanwhile does not lend them its hash.
    hashes = hashes_of([*given, *cells, *others_read], parse_include(include))
    with progress_bars() as progress, collecting() as usage:
        session = Session(notion, model, order, budget, progress, program, is_model_default)
        if elf is not None:
            check_user_image(session, linked := open_design(paths[0]), Path(elf))
            if isinstance(linked, CipherDesign):
                subject += f", {KEY_UNPROTECTED}" * linked.key_plain
        elif isinstance(design, CipherDesign):
            check_cipher(session, design, library, core, level)
            subject += f", {KEY_UNPROTECTED}" * design.key_plain
        elif design:
            _check_design(session, design, library, inputs, core, level)
        elif kind == "nl":
            check_nl(session, paths[0])
        elif kind == "verilog":
            ports = parse_roles(role), parse_public(public)
            folders, macros = parse_include(include), parse_define(define)
            read = partial(elaborate, paths, top, liberty=library, include=folders, define=macros)
            owner = _listing(paths)
            sbox = owner if isinstance(owner, Design) else None
            is_core = isinstance(owner, CipherDesign)
            with session.outside_tools(notion), _pointing_to_design(paths, is_core):
                check_verilog(session, read, library, *ports, inputs, cycles, shares, sbox)
        elif function is None or shares is None or bits_in is None or bits_out is None:
            missing = ", ".join(flag(name) for name, value in shape.items() if value is None)
            raise InputError(
                f"An ELF file does not say what its function takes. Add {missing}. For code that "
                "sharesmith wrote, give its design instead: 'sharesmith verify DIR --elf FILE'."
            )
        else:
            signature = Signature(function, shares, bits_in, bits_out, random_bits or 0)
            check_elf(session, paths[0], signature)
    files = [file.name for file in session.files] if design else list(map(str, paths))
    files = files if elf is None else [str(elf)]
    unchecked = unchecked_files(design, session.files) if design else []
    tools = tools_of(usage, hashes, command_line(verify, paths, options))
    return _result(session, subject, drawing, files, unchecked, tools)


def _listing(paths: Sequence[Path]) -> Design | CipherDesign | None:
    """Return the design in the files' folder, if they include all its Verilog."""
    with suppress(InputError):
        design = open_design(paths[0].parent)
        listed = {path.resolve() for path in design.verilog}
        if listed and listed <= {path.resolve() for path in paths}:
            return design
    return None


@contextmanager
def _pointing_to_design(paths: Sequence[Path], is_core: bool) -> Iterator[None]:
    """A design's Verilog, and a core's above all, has its set-up in the manifest beside it."""
    try:
        yield
    except InputError as error:
        if not is_core and not isinstance(error, MissingRolesError):
            raise
        folder = next((path.parent for path in paths if (path.parent / MANIFEST).is_file()), None)
        advice = f"'sharesmith verify {shlex.quote(str(folder)) if folder else 'DIR'}'"
        raise InputError(
            f"{error}\nIf it is part of a design, such as a cipher's core, verify the design's "
            f"folder, whose {MANIFEST} has the roles: {advice}."
        ) from None


def _check_design(
    session: Session,
    design: Design,
    liberty: Liberty,
    inputs: Inputs | None,
    core: str | None,
    level: str | None,
) -> None:
    has_c = bool(design.c or design.c_cortex_m)
    checks_c = has_c and session.notion in ("probing", "all")
    if not checks_c and (core or level):
        raise InputError("--core and --level have no effect: no C is checked. Leave them out.")
    build = core or "m4", "-" + (level or "O2").removeprefix("-")
    require_choice("--core", build[0], CORES)
    require_choice("--level", build[1], LEVELS)
    needs_rtl = liberty or inputs or session.silver or session.notion != "probing"
    if design.verilog or needs_rtl or not has_c:
        with session.outside_tools("RTL"):
            check_rtl(session, design, liberty, inputs)
    else:
        session.scope.append("The design lists no Verilog, so only its C is checked.")
    if checks_c:
        check_sbox_c(session, design, *build)
    elif has_c:
        session.scope.append("Its C is not checked: that takes --notion probing or all.")
    else:
        session.scope.append("The design lists no C, so only its RTL is checked.")


def _open_reason(checks: Sequence[Check]) -> str | None:
    """Say why it is no pass, where there is no counterexample."""
    unproved = [check for holds in (False, None) for check in checks if check.holds is holds]
    return f"{unproved[0].name}: {unproved[0].argument}" if unproved else None


def _result(
    session: Session,
    subject: str,
    drawing: Path | None,
    files: list[str],
    unchecked: list[str],
    tools: Tools,
) -> VerifyResult:
    # A leak is the more useful counterexample, where the function is wrong as well.
    failed = sorted(session.checks, key=lambda check: check.is_wrong_function)
    finding = next((check.finding for check in failed if check.finding), None)
    if drawing and finding and finding.svg:
        write_atomically(drawing, finding.svg)
    else:
        drawing = None
    return VerifyResult(
        secure=all_hold(check.holds for check in session.checks),
        leak_found=any(c.is_leak for c in (*session.checks, *session.beside, *session.table)),
        order=session.order,
        model=session.model,
        notion=session.notion,
        sharings=session.sharings,
        public=session.public,
        public_values=session.public_values,
        masks=session.masks,
        probes=list(finding.probes) if finding else [],
        secrets=list(finding.secrets) if finding else [],
        reason=finding.reason if finding else _open_reason(session.checks),
        checks=session.checks,
        beside=session.beside,
        table=session.table,
        silver=session.comparisons,
        cycles=session.cycles,
        scope=" ".join(session.scope),
        files=list(dict.fromkeys(files)),
        unchecked=unchecked,
        tools=tools,
        _subject=subject,
        _finding=finding,
        _picture=drawing,
    )
