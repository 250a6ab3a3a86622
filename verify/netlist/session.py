"""One verification: the checks that each kind of input gets, and what they cover."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from sharesmith._base.errors import InputError, ToolError
from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.netlist.libraries.liberty import (
    GE_LIBRARY,
    Liberty,
    liberty_names,
    read_liberty,
)
from sharesmith._masked_rtl.netlist.primitives.families import primitives_in
from sharesmith._share_gen.design import Design
from sharesmith._share_gen.design_files import is_unedited
from sharesmith._verify.budget import Budget
from sharesmith._verify.code.machine_code import CodeCheck, Signature, check_function
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.decide import decide
from sharesmith._verify.exact.notions import Judge
from sharesmith._verify.explain.findings import GADGET_NOTIONS, Check, explain_code
from sharesmith._verify.interop.nl import read_nl
from sharesmith._verify.interop.second_opinion import Comparison, ask_silver, require_silver_order
from sharesmith._verify.netlist.design_rtl import build_rtl, check_table, read_rtl, timeless_circuit
from sharesmith._verify.netlist.roles import (
    Roles,
    Values,
    assign_roles,
    has_clock,
    input_sharings,
    require_output_sharing,
)
from sharesmith._verify.netlist.scenarios import (
    Plan,
    View,
    plan_all_time,
    plan_views,
    timed_modes,
)
from sharesmith._verify.netlist.tied_enables import without_tied_enables
from sharesmith._verify.netlist.working import sample_function
from sharesmith._verify.sequential.all_time import prove_all_time
from sharesmith._verify.sequential.datapath import is_shut_off, unreached_nets
from sharesmith._verify.sequential.timing import depends_on_history
from sharesmith._verify.sequential.unroll import INPUTS, Inputs, Way

COMPILED_C, PORTABLE_C = "compiled C", "portable C"
PUBLIC_IN_CODE = ("the pointers", "the caller's registers", "memory other than x and rnd")
SECONDS_AFTER_FAILURE = 20
_GLITCHES = "every input and register that reaches its wire through gates"
MODEL_SCOPES = {
    "standard": "A probe sees the settled value of its wire. Left out: glitches, transitions",
    "glitch": f"A probe sees {_GLITCHES} (glitches). Left out: transitions between cycles",
    "transition": f"A probe sees {_GLITCHES}, in two successive cycles. Left out: longer memory",
}
_CODE_SCOPES = {
    "standard": "In machine code a probe sees one word. Left out: transitions between words.",
    "transition": "In machine code a probe sees a word and the one that it replaces in a register, "
    "a latch, the bus or memory. Left out: whatever else a real core combines.",
}


def code_sharings(shares: int) -> list[list[str]]:
    """The shares of a function with the S-box signature."""
    return [[f"x[{share}]" for share in range(shares)]]


@dataclass
class Session:
    """Collects checks. `silver` is the program that gives a second opinion, if one is wanted.

    If `is_model_default`, nobody asked for `model`, so a circuit gets the strongest that suits it.
    """

    notion: str
    model: str
    order: int
    budget: Budget
    progress: Progress
    silver: str | None = None
    is_model_default: bool = False
    checks: list[Check] = field(default_factory=list)
    beside: list[Check] = field(default_factory=list)
    table: list[Check] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    scope: list[str] = field(default_factory=list)
    public: list[str] = field(default_factory=list)
    public_values: dict[str, list[int | None]] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)
    sharings: list[list[str]] = field(default_factory=list)
    cycles: int | None = None
    files: list[Path] = field(default_factory=list)

    @contextmanager
    def outside_tools(self, name: str) -> Iterator[None]:
        """A tool that runs out of time is no decision. One that fails hides no known leak."""
        try:
            yield
        except ToolError as error:
            if self.budget.is_spent:
                self.checks.append(Check(name, None, self.budget.out_of_time))
            elif any(check.holds is False for check in self.checks):
                self.checks.append(Check(name, None, str(error)))
            else:
                raise

    def check_nl(self, path: Path) -> None:
        circuit = read_nl(path)
        self.sharings = circuit.sharings
        self.masks = [node.name for node in circuit.nodes if node.kind == "random"]
        scope = (
            "The circuit has no clock: a register only stops glitches. Its function is NOT checked."
        )
        self._judge(Plan((View(circuit),), scope), [self.notion], lambda: circuit)

    def check_verilog(
        self,
        read: Callable[..., Netlist],
        liberty: Liberty,
        given: Mapping[str, str],
        public: Mapping[str, Values],
        inputs: Inputs | None,
        cycles: int | None,
        shares: int | None,
        design: Design | None,
    ) -> None:
        """`design` is the S-box whose manifest lists these files, and states their timing."""
        written = read(timeout=self.budget.seconds_left)
        roles = assign_roles(written, given, public, shares)
        if design and design.top == written.top:
            roles = replace(roles, is_renewed=True)
        netlist = without_tied_enables(written, roles)
        if depends_on_history(written, roles) and not depends_on_history(netlist, roles):
            cycles = None
        if self.is_model_default and not has_clock(netlist, roles):
            self.model = "glitch"
        self.scope.append("The Verilog is taken as written; synthesis may yet add a leak.")
        areas = [cell.area for cell in netlist.cells] + [f.area for f in netlist.flip_flops]
        if any(areas) and liberty:
            self.scope.append(f"Its cells are those of {liberty_names(liberty)}, as they stand.")
        elif any(areas):
            self.scope.append(
                "Its cells are taken by name from the built-in library; give --liberty if they "
                "are another's."
            )
        self.note_primitives(netlist, liberty)
        left_out = "function and uniformity are" if self.notion == "probing" else "function is"
        self.scope.append(
            f"Beyond a sample of its outputs, its {left_out} NOT checked."
            if roles.outputs
            else "It declares no output shares, so its function was NOT checked."
        )
        if self.notion not in ("probing", "ni"):
            require_output_sharing(netlist, roles)
        working = sample_function(netlist, roles, inputs, cycles, self.budget)
        roles = replace(roles, held=working.held)
        self._check_netlist(netlist, roles, [self.notion], inputs, cycles, working.ways)
        if is_shut_off(netlist, roles):
            reason = (
                "with these --public values no share gets through the circuit, so it is idle. "
                "Check the polarity of its resets and enables"
            )
            self.checks.append(Check("activity", None, reason))
        elif working.check:
            self.checks.append(working.check)

    def note_primitives(self, netlist: Netlist, liberty: Liberty) -> None:
        if primitives_in(netlist, read_liberty(liberty or GE_LIBRARY)):
            self.scope.append(
                "Its FPGA primitives are taken by name: a LUT is one gate that passes glitches "
                "from all its inputs. Placement may yet pack two LUTs into one."
            )

    def check_rtl(self, design: Design, liberty: Liberty, inputs: Inputs | None) -> None:
        netlist, roles = build_rtl(design, liberty, self.budget.seconds_left)
        self.files += design.verilog
        self.scope.append("The RTL is the netlist that Yosys maps; another flow may differ.")
        if liberty:
            self.scope.append(
                f"Cells of {liberty_names(liberty)} in the Verilog are taken as they stand."
            )
        self.note_primitives(netlist, liberty)
        self.checks.append(check_table(design, netlist, roles, self.budget, self.progress))
        notions = ["probing", "uniform"] if self.notion == "probing" else [self.notion]
        self._check_netlist(netlist, roles, notions, inputs, None)
        # What gen wrote has no logic that synthesis removes, but an edit may have.
        is_edited = not is_unedited(replace(design, c=(), c_cortex_m=()))
        if is_edited and self.notion in ("probing", "all") and all(c.holds for c in self.checks):
            written, roles = read_rtl(design, liberty, self.budget.seconds_left)
            netlist = without_tied_enables(written, roles)
            model = "transition" if self._adds_transitions(netlist, roles) else self.model
            self._probe("as written", model, netlist, roles, inputs, None, INPUTS)

    def check_elf(self, path: Path, signature: Signature) -> None:
        self.check_code("probing", partial(check_function, path, signature))
        self.sharings = code_sharings(signature.shares)
        self.public = list(PUBLIC_IN_CODE)
        self.masks = ["rnd"] if signature.random_bits else []

    def _next_budget(self) -> Budget:
        """A failure settles the verdict, and a broken design can take long to check further."""
        if self.notion == "all" or all(check.holds is not False for check in self.checks):
            return self.budget
        return self.budget.capped(SECONDS_AFTER_FAILURE, "mend the failed check first")

    def check_code(
        self, name: str, check: Callable[..., CodeCheck], subject: str = "", has_probes: bool = True
    ) -> None:
        model = "standard" if self.model == "standard" else "transition"
        if has_probes:
            self.scope.append(_CODE_SCOPES[model])
        budget = self._next_budget()
        if budget.is_spent:
            self.checks.append(Check(name, None, subject + budget.out_of_time))
            return
        limits = budget.limits
        found = check(model=model, order=self.order, limits=limits, progress=self.progress)
        is_late = found.holds is None and budget.is_spent
        argument = subject + (budget.out_of_time if is_late else found.argument)
        finding = explain_code(found.findings) if found.findings else None
        if not has_probes:
            self.checks.append(Check(name, found.holds, argument, _finding=finding))
            return
        limited = found.probing is None
        self.checks.append(
            Check(name, found.holds, argument, model, found.highest_order, limited, finding)
        )
        if found.residue:
            self.scope.append(f"On return, shares or masks remain in: {', '.join(found.residue)}.")

    def _check_netlist(
        self,
        netlist: Netlist,
        roles: Roles,
        notions: Sequence[str],
        inputs: Inputs | None,
        cycles: int | None,
        ways: Collection[Way] = INPUTS,
    ) -> None:
        has_history = depends_on_history(netlist, roles)
        if self.silver and (has_history or inputs not in (None, "static")):
            raise InputError(
                "SILVER has no time, so it cannot take feedback, a sequence of public values, or "
                "--inputs fresh or held. Use --engine native."
            )
        self.sharings = input_sharings(netlist, roles)
        self.public_values = {name: list(values) for name, values in roles.public.items()}
        self.masks = [
            name
            for name, port in netlist.ports.items()
            if port.direction == "input" and port.nets[0] in roles.random
        ]
        probing_only = list(notions) == ["probing"]
        modes = timed_modes(netlist, roles, inputs, ways)
        if has_history and probing_only and not cycles and self._prove(netlist, roles, modes):
            return
        plan = plan_views(
            netlist,
            roles,
            order=max(self.order, len(roles.secrets[0]) - 1 if self.notion == "all" else 1),
            transitions=self.model == "transition",
            inputs=inputs,
            cycles=cycles,
            probing_only=probing_only,
            working=ways,
        )
        if cycles and (late := unreached_nets(netlist, roles, cycles)):
            name = netlist.names.get(late[0], "a register")
            more = f" and {len(late) - 1} more" if late[1:] else ""
            shortfall = f"in {cycles} cycles the shares have not yet reached {name}{more}"
            plan = replace(plan, shortfall=f"{shortfall}; raise --cycles, or check --public")
        self._judge(plan, notions, lambda: timeless_circuit(netlist, roles))
        if self._adds_transitions(netlist, roles):
            self.scope.append("Probing alone is checked with transitions as well.")
            self._probe("transitions", "transition", netlist, roles, inputs, cycles, ways)

    def _adds_transitions(self, netlist: Netlist, roles: Roles) -> bool:
        """The table of all notions has no transitions, and its pass must cover them."""
        is_default = self.notion == "all" and self.is_model_default and not self.silver
        return is_default and has_clock(netlist, roles)

    def _probe(
        self,
        name: str,
        model: str,
        netlist: Netlist,
        roles: Roles,
        inputs: Inputs | None,
        cycles: int | None,
        ways: Collection[Way],
    ) -> None:
        """Add one more check of probing, under its own name."""
        other = Session("probing", model, self.order, self.budget, self.progress)
        other._check_netlist(netlist, roles, ["probing"], inputs, cycles, ways)
        self.checks += [replace(check, name=name) for check in other.checks]
        *covered, _ = other.scope
        self.scope += [f"For '{name}': {text}" for text in covered if text not in self.scope]

    def _prove(self, netlist: Netlist, roles: Roles, modes: list[Way]) -> bool:
        """Try the arguments for all time, and record the check if they cover every case."""

        def holds(circuit: Circuit, notion: str) -> bool:
            ask = partial(decide, circuit, notion, self.model, self.order, progress=self.progress)
            return self.budget.run(lambda limits: ask(limits=limits)).holds is True

        transitions = self.model == "transition"
        proved = prove_all_time(netlist, roles, modes, self.order, transitions, holds)
        if len(proved) < len(modes):
            named = (mode for mode in proved if mode in INPUTS)
            self.scope += [f"With --inputs {mode} it is proved for every cycle." for mode in named]
            return False
        self._state_scope(plan_all_time(netlist, roles, modes, transitions))
        argument = "; ".join(dict.fromkeys(proved.values()))
        self.checks.append(Check("probing", True, argument, self.model, self.order))
        return True

    def _state_scope(self, plan: Plan) -> None:
        self.public, self.cycles = list(plan.public), plan.cycles
        self.scope.append(plan.scope)
        if self.notion != "probing" and any(view.probing_only for view in plan.views):
            self.scope.append("Notions other than probing take only the first of these cases.")
        if self.notion == "uniform":
            self.scope.append("Uniformity says nothing of probes: it is not a claim of security.")
        else:
            self.scope.append(f"{MODEL_SCOPES[self.model]}, coupling, and any higher order.")

    def _judge(self, plan: Plan, notions: Sequence[str], timeless: Callable[[], Circuit]) -> None:
        if self.silver:
            require_silver_order(plan.views[0].circuit, self.order)
        self._state_scope(plan)
        # With a probe for each share, a gadget's notion may simulate from the whole secret.
        if self.notion in GADGET_NOTIONS and self.order >= plan.views[0].circuit.share_count:
            notions = [*notions, "probing"]
        if self.notion == "all":
            found = self.table = Judge(plan, self.budget, self.progress).table(self.order)
            self.checks += [check for check in found if check.model in (self.model, None)]
        else:
            for notion in notions:
                judge = Judge(plan, self._next_budget(), self.progress)
                self.checks.append(judge.check(notion, self.model, self.order))
            found = self.checks[-len(notions) :]
        if self.silver:
            agreement, self.comparisons = ask_silver(
                self.silver,
                timeless(),
                found,
                self.order,
                self.budget,
                self.progress,
                whole_table=bool(self.table),
            )
            self.checks.append(agreement)
