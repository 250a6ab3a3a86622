"""`verify` on the design of a whole cipher."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from sharesmith._base.errors import InputError
from sharesmith._commands.verify_code import check_cipher_c
from sharesmith._masked_rtl.core.drive import find_wrong_output
from sharesmith._masked_rtl.core.interface import design_interface
from sharesmith._masked_rtl.netlist import Netlist
from sharesmith._masked_rtl.yosys import synthesize
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.workload import sample_requests
from sharesmith._verify.core_netlist import CorePorts, read_ports
from sharesmith._verify.core_proof import CoreProver
from sharesmith._verify.findings import Check, Finding
from sharesmith._verify.session import COMPILED_C, MODEL_SCOPES, Session

KEY_UNPROTECTED = "key unprotected"
_ENVIRONMENT = (
    "The proof starts at a reset, when no flip-flop holds a secret. It covers every cycle, with "
    "any stalls, operations and further resets. It takes each shared input to be a uniform "
    "sharing, independent of all else, that stays or is replaced by a new one or by zeros"
)


def default_model(design: CipherDesign) -> str:
    return "transition"


def check_cipher(
    session: Session,
    design: CipherDesign,
    liberty: Path | None,
    core: str | None,
    level: str | None,
) -> None:
    has_c = bool(design.c or design.c_cortex_m)
    if not has_c and (core or level):
        raise InputError("--core and --level have no effect: no C is checked. Leave them out.")
    if design.key_plain:
        session.scope.append("Key unprotected: the key and its schedule count as public.")
    if design.verilog:
        _refuse_other_questions(session)
        with session.outside_tools("RTL"):
            timeout = session.budget.seconds_left
            netlist = synthesize(design.verilog, design.top, liberty=liberty, timeout=timeout)
            check_core(session, design, netlist)
    elif liberty or not has_c:
        raise InputError(
            f"{design.directory} has no Verilog. List it under 'verilog' in design.json."
        )
    elif session.notion != "probing" or session.silver:
        raise InputError(
            "The design lists only C, which is checked for --notion probing by --engine native."
        )
    else:
        session.scope.append("The design lists no Verilog, so only its C is checked.")
    if has_c:
        with session.outside_tools(COMPILED_C):
            check_cipher_c(session, design, core, level)
    else:
        session.scope.append("The design lists no C, so only its RTL is checked.")


def _refuse_other_questions(session: Session) -> None:
    refusals = {
        "A cipher's core is proved at --order 1 only.": session.order > 1,
        "A cipher's core is checked for --notion probing, which includes its uniformity. "
        "Leave --notion out.": session.notion != "probing",
        "A cipher's core is proved with glitches. Use --model glitch or transition.": (
            session.model == "standard"
        ),
        "SILVER has no time, so it cannot take a cipher's core. Use --engine native.": bool(
            session.silver
        ),
    }
    for message, applies in refusals.items():
        if applies:
            raise InputError(message)


def check_core(session: Session, design: CipherDesign, netlist: Netlist) -> None:
    """Test a mapped core's function, and prove the rest."""
    ports = read_ports(design.ports, netlist)
    _require_own_ports(design, netlist, ports)
    prover = CoreProver(netlist, ports, session.budget, session.progress)
    session.files += design.verilog
    session.public = [name for name in prover.core.public_inputs if name != netlist.clock]
    session.sharings += map(list, ports.shared_inputs)
    session.masks = [ports.seed] if ports.seed else []
    session.checks += [_check_function(design, netlist), control := prover.check_control()]
    session.scope.append("The RTL is the netlist that Yosys maps; another flow may differ.")
    if not control.holds:
        return
    probing, uniform = prover.prove(session.model)
    flag = glitches_alone(design)
    if flag and session.model == "transition":
        probing = _with_weaker_claim(probing, flag)
    session.checks += [_labelled(probing, design), uniform]
    if flag and session.model == "glitch" and probing.holds:
        aside = replace(prover.prove_aside("transition"), name="transitions")
        session.beside.append(_labelled(aside, design))
    seed = f", and {ports.seed} to be new after each cycle with {ports.seed_used} high"
    session.scope.append(_ENVIRONMENT + seed * bool(ports.seed) + ".")
    session.scope.append(f"{MODEL_SCOPES[session.model]}, coupling, and any higher order.")


def glitches_alone(design: CipherDesign) -> str | None:
    """The flag of `gen`, if any, that saved the register layer which transitions call for."""
    if design.interface == "paper":
        return "--interface paper"
    return "--optimize latency" if design.optimize == "latency" else None


def _with_weaker_claim(probing: Check, flag: str) -> Check:
    if probing.holds:
        return probing
    advice = (
        f"With {flag}, a core is built for glitches alone: --model glitch checks that weaker "
        "claim. Where transitions matter, generate it without that flag"
    )
    if finding := probing.finding:
        return replace(probing, _finding=replace(finding, reason=f"{finding.reason} {advice}."))
    return replace(probing, argument=f"{probing.argument}. {advice}")


def _require_own_ports(design: CipherDesign, netlist: Netlist, ports: CorePorts) -> None:
    """Other roles would narrow the question: a share might count as public, a nonce as a mask."""
    interface = design_interface(design)
    expected = read_ports(interface.roles("seed" in netlist.ports), netlist)
    for role in ("shared_inputs", "shared_outputs", "reset", "reset_level", "seed", "seed_used"):
        given, own = getattr(ports, role), getattr(expected, role)
        if isinstance(own, tuple):
            given, own = ("; ".join(map(", ".join, sorted(groups))) for groups in (given, own))
        if given != own:
            raise InputError(
                f"'{role}' in design.json must be {'null' if own is None else own}. Correct it, "
                "or run 'sharesmith gen' again."
            )
    widths = {name: len(port.nets) for name, port in netlist.ports.items()}
    for name, width in interface.widths.items():
        if widths.get(name) != width:
            raise InputError(f"{netlist.source}: {design.top} needs a {width}-bit port {name}.")


def _check_function(design: CipherDesign, netlist: Netlist) -> Check:
    requests = sample_requests(design.program, sealed="decrypt" in design.rtl_operations)
    wrong = find_wrong_output(design, netlist, requests)
    argument = f"sampled, not proved: {len(requests)} operations against the model"
    finding = Finding(wrong, is_wrong_function=True) if wrong else None
    return Check("function", not wrong, argument, _finding=finding)


def _labelled(check: Check, design: CipherDesign) -> Check:
    if not design.key_plain:
        return check
    return replace(check, argument=f"{KEY_UNPROTECTED}; {check.argument}")
