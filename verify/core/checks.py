"""The checks of a whole cipher's design."""

from __future__ import annotations

from dataclasses import replace

from sharesmith._base.errors import InputError
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import synthesize
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._masked_rtl.setup.core import CoreProtocol
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._verify.code.checks import COMPILED_C, check_design_code, check_model
from sharesmith._verify.core.contract import assumptions, own_ports
from sharesmith._verify.core.function import check_function
from sharesmith._verify.core.proof import CoreProver
from sharesmith._verify.explain.findings import Check
from sharesmith._verify.netlist.checks import MODEL_SCOPES, note_primitives
from sharesmith._verify.session import Session

KEY_UNPROTECTED = "key unprotected"


def check_cipher(
    session: Session,
    design: CipherDesign,
    liberty: Liberty,
    core: str | None,
    level: str | None,
) -> None:
    has_c = bool(design.c or design.c_cortex_m)
    if not has_c and (core or level):
        raise InputError("--core and --level have no effect: no C is checked. Leave them out.")
    if design.key_plain:
        session.scope.append("Key unprotected: the key and its schedule count as public.")
    if not check_model(session, design):
        return
    if design.verilog:
        _refuse_other_questions(session)
        with session.outside_tools("RTL"):
            timeout = session.budget.seconds_left
            netlist = synthesize(design.verilog, design.top, liberty=liberty, timeout=timeout)
            note_primitives(session, netlist, liberty)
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
            check_design_code(session, design, core, level)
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
    setup, ports = netlist_setup(design), own_ports(design, netlist)
    assert isinstance(setup.protocol, CoreProtocol)
    prover = CoreProver(netlist, ports, session.budget, session.progress)
    core = prover.core
    session.files += design.verilog
    session.public = core.public_ports
    session.sharings += map(list, ports.shared_inputs)
    session.masks = [ports.seed] if ports.seed else []
    revealed = [core.cells[cell] for cell in core.verdict_shares]
    control = prover.check_control()
    # With no cut, the core's control depends on its shares, and that is the fault to name.
    if ports.verdict is None or revealed:
        function = check_function(
            setup.protocol, netlist, revealed, session.budget, session.progress
        )
        session.checks.append(function)
    session.checks.append(control)
    session.scope.append("The RTL is the netlist that Yosys maps; another flow may differ.")
    session.scope += setup.unclaimed
    if not control.holds:
        return
    probing, *others = prover.prove(session.model)
    flag = setup.glitches_alone
    if flag and session.model == "transition":
        probing = _with_weaker_claim(probing, flag)
    session.checks += [_labelled(probing, design), *others]
    if flag and session.model == "glitch" and probing.holds:
        aside = replace(prover.prove_aside("transition"), name="transitions")
        session.beside.append(_labelled(aside, design))
    session.scope += assumptions(ports, netlist)
    session.scope.append(f"{MODEL_SCOPES[session.model]}, coupling, and any higher order.")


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


def _labelled(check: Check, design: CipherDesign) -> Check:
    if not design.key_plain:
        return check
    return replace(check, argument=f"{KEY_UNPROTECTED}; {check.argument}")
