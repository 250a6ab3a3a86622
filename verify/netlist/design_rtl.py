"""The RTL of a design, as synthesis builds it, held to what its design.json promises."""

from __future__ import annotations

from sharesmith._base.errors import InputError
from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.netlist.yosys import elaborate, synthesize
from sharesmith._masked_rtl.setup import netlist_setup
from sharesmith._share_gen.design import Design
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.decide import computes
from sharesmith._verify.explain.findings import Check, Finding, explain
from sharesmith._verify.netlist.roles import Roles, assign_roles, sbox_roles
from sharesmith._verify.sequential.timing import pipeline_cycles, register_depth
from sharesmith._verify.sequential.unroll import Unrolling, unroll


def build_rtl(
    design: Design, liberty: Liberty = None, timeout: float | None = None
) -> tuple[Netlist, Roles]:
    """Synthesise a design. The names of its ports give their roles, whatever attributes say."""
    if not design.verilog:
        raise InputError(
            f"{design.directory} has no Verilog. List it under 'verilog' in design.json."
        )
    netlist = synthesize(design.verilog, design.top, liberty=liberty, timeout=timeout)
    netlist_setup(design).require_fit(netlist)
    return netlist, _design_roles(netlist, design)


def read_rtl(design: Design, liberty: Liberty, timeout: float | None) -> tuple[Netlist, Roles]:
    """Read a design's Verilog as it is written, with the logic that synthesis would remove."""
    netlist = elaborate(design.verilog, design.top, liberty=liberty, timeout=timeout)
    return netlist, _design_roles(netlist, design)


def _design_roles(netlist: Netlist, design: Design) -> Roles:
    return assign_roles(netlist, sbox_roles(netlist), sbox_shares=design.shares)


def timeless_circuit(netlist: Netlist, roles: Roles) -> Circuit:
    """Return the circuit as SILVER reads it: inputs stay, and registers only stop glitches."""
    depth = register_depth(netlist)
    if depth is None:
        raise InputError(f"{netlist.source}: {netlist.top} has feedback, which .nl cannot express.")
    return unroll(netlist, roles, Unrolling(depth + 1, "static"))


def check_table(
    design: Design, netlist: Netlist, roles: Roles, budget: Budget, progress: Progress
) -> Check:
    """Decide whether the netlist is a pipeline of the design's latency that computes its table."""
    if register_depth(netlist) is None or pipeline_cycles(netlist, roles, design.latency) is None:
        reason = (
            f"The netlist is not a pipeline of latency {design.latency}: each path from x to y "
            "must pass that many registers, and each bit of rnd must be read in one stage only."
        )
        wrong = Finding(reason, is_wrong_function=True)
        return Check("function", False, "register layers counted", _finding=wrong)
    circuit = timeless_circuit(netlist, roles)
    outcome = budget.run(
        lambda limits: computes(circuit, design.table, limits=limits, progress=progress)
    )
    example = outcome.counterexample
    finding = explain(circuit, example, "function", "standard") if example else None
    return Check("function", outcome.holds, outcome.argument, _finding=finding)
