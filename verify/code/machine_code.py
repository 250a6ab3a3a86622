"""An exact probing check of a compiled Cortex-M function.

docs/methods/cortex-m.md gives the model.
"""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress, silent
from sharesmith._masked_c.build import build_elf
from sharesmith._masked_c.emit.sbox import claims_in_place
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.interrupts import LOCK, LOCKED, UNPRIVILEGED, holds_interrupts
from sharesmith._masked_c.lift.lifter import lift_function
from sharesmith._masked_c.lift.program import (
    LiftError,
    Transition,
    WordProgram,
    describe_instruction,
)
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._share_gen.design import Design
from sharesmith._verify.code.interrupt_rules import (
    UNSAFE,
    interrupt_claim,
    interrupt_finding,
    under_each_primask,
    unprivileged_finding,
)
from sharesmith._verify.code.word_circuit import MAX_NODES, LaneCircuit, TooLarge, lane_circuits
from sharesmith._verify.code.word_signature import SAMPLED_CALLS, signature_mismatch
from sharesmith._verify.exact.decide import MAX_ORDER, computes, decide_observations
from sharesmith._verify.exact.outcome import Limits, Outcome
from sharesmith._verify.explain.code_findings import (
    CodeFinding,
    dependence_finding,
    function_finding,
    leak_findings,
)
from sharesmith._verify.explain.findings import all_hold

__all__ = ["CodeCheck", "CodeFinding", "Signature", "check_design", "check_function"]

MODELS = ("standard", "transition")
MAX_PROBE_SETS = 5_000_000
_FIRST_BATCH, _LAST_BATCH = 1 << 14, 1 << 19
_DEFAULT_LIMITS = Limits()
_SHORTEST_TIMEOUT = 1e-3
_TOO_LARGE = f"with its lanes mixed, it is beyond the limit of {MAX_NODES:,} gates"

Probe = tuple[tuple[int, ...], Transition]
"""The words that a probe sees, and the first transition at which it can."""


@dataclass(frozen=True)
class CodeCheck:
    """The verdict on one function. None is no decision, and `argument` says how or why not.

    `holds` joins `probing` and, if a table was given, `function`. `findings` has one entry for
    each probe of the first leak, and one for a wrong function. `residue` names the places that
    still hold a share or a mask on return, which is the caller's concern and no failure.
    """

    holds: bool | None
    argument: str
    model: str
    probing: bool | None
    highest_order: int = 0
    function: bool | None = None
    findings: tuple[CodeFinding, ...] = ()
    instructions: int | None = None
    residue: tuple[str, ...] = ()


def check_function(
    elf: PathLike,
    signature: Signature,
    *,
    table: Sequence[int] | None = None,
    holds_off: bool = False,
    model: str = "transition",
    order: int = 1,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> CodeCheck:
    """Decide that no `order` probes tell two inputs apart, and that the function computes `table`.

    A probe sees a whole word; with transitions, also the word that it replaces. With
    `holds_off`, the function must hold interrupts off itself.
    """
    return _Checker(model, order, limits, progress, holds_off).check(Image(elf), signature, table)


def check_design(
    design: Design,
    *,
    core: str = "m4",
    level: str = "-O2",
    model: str = "transition",
    order: int = 1,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
    function_only: bool = False,
) -> CodeCheck:
    """Build a design's Cortex-M code and check it: also with y = x, if its header allows that.

    With `function_only` no probe is placed, and `probing` is None.
    """
    holds_off = holds_interrupts(design) and not function_only
    checker, signature = _Checker(model, order, limits, progress, holds_off), Signature.of(design)
    check = checker.check_table if function_only else checker.check
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
        build = partial(build_elf, design, folder, core=core, level=level, check=False)
        image = Image(build())
        found = check(image, signature, design.table)
        if found.holds and claims_in_place(design):
            in_place = check(image, replace(signature, in_place=True), design.table)
            if not in_place.holds:
                return replace(in_place, argument=f"with y = x, {in_place.argument}")
            found = replace(found, argument=f"{found.argument}. Likewise with y = x")
        if found.holds and holds_off:
            return checker.check_lock(Image(build(locked=True)), signature, found)
    return found


class _Checker:
    def __init__(
        self, model: str, order: int, limits: Limits, progress: Progress, holds_off: bool
    ) -> None:
        if model == "glitch":
            raise InputError(
                "Machine code has no glitch model. Use --model transition, or standard for "
                "single values."
            )
        require_choice("model", model, MODELS)
        self._model, self._order = model, require_integer("order", order, 1, MAX_ORDER)
        self._limits, self._progress, self._holds_off = limits, progress, holds_off
        self._deadline = time.monotonic() + (limits.timeout or math.inf)

    def check(self, image: Image, signature: Signature, table: Sequence[int] | None) -> CodeCheck:
        lift, holds_off = partial(lift_function, image, signature), self._holds_off
        try:
            programs = list(under_each_primask(lift, holds_off))
            takes_lock = any(program.interrupts.takes_lock for program in programs)
            if holds_off and takes_lock:
                programs.append(lift(UNPRIVILEGED))
        except LiftError as error:
            return self._not_lifted(error, signature)
        for program in programs:
            found = self._check_program(program, table)
            finding = interrupt_finding(program.interrupts, holds_off)
            if finding and found.holds is not False:
                return self._unsafe(finding)
            if not found.holds:
                return found
        if holds_off and not takes_lock and (finding := unprivileged_finding(lift)):
            return self._unsafe(finding)
        reads_mode = any(program.interrupts.reads_mode for program in programs)
        claims = [interrupt_claim(holds_off, reads_mode, takes_lock)]
        claims += ["An unprivileged caller gets a fault"] * (holds_off and not takes_lock)
        if table is None:
            function = (
                "Its function is NOT checked, but in a sample of "
                f"{SAMPLED_CALLS} calls, y unshares to values that do not depend on the masks"
            )
        else:
            function = "It computes the table"
        return replace(
            found,
            argument=". ".join([f"no probe sees a secret: {found.argument}", function, *claims]),
        )

    def check_lock(self, image: Image, signature: Signature, proved: CodeCheck) -> CodeCheck:
        """Add to a verdict that the same routine, built to take a lock, stays within it."""
        try:
            record = lift_function(image, signature, UNPRIVILEGED).interrupts
            finding = interrupt_finding(record, True)
            failed = self._unsafe(finding) if finding else None
        except LiftError as error:
            failed = self._not_lifted(error, signature)
        if failed:
            return replace(failed, argument=f"with {LOCKED}, {failed.argument}")
        claim = f"With {LOCKED}, shares are in the core only while {LOCK} holds"
        return replace(proved, argument=f"{proved.argument}. {claim}")

    def _unsafe(self, finding: CodeFinding) -> CodeCheck:
        probing = None if finding.effect == "function" else False
        return CodeCheck(False, UNSAFE, self._model, probing, findings=(finding,))

    def _check_program(self, program: WordProgram, table: Sequence[int] | None) -> CodeCheck:
        probes = _probes(program, self._model)
        try:
            circuits = list(lane_circuits(program, (w for words, _ in probes for w in words)))
        except TooLarge:
            return CodeCheck(None, _TOO_LARGE, self._model, None, instructions=len(program.steps))

        probing, findings = self._probing(program, circuits, probes)
        # A table settles the sizes, and one that ignores a bit may leave shares of it unread.
        if probing.holds and table is None and (mismatch := signature_mismatch(program)):
            probing = Outcome(None, mismatch, 0)
        verdicts, argument, function = [probing.holds], probing.argument, None
        if table is not None:
            outcome, wrong = self._function(program, circuits, table)
            function, findings = outcome.holds, findings + wrong
            verdicts.append(function)
            if function is None:
                argument += f"; its function is undecided: {outcome.argument}"
        return CodeCheck(
            holds=all_hold(verdicts),
            argument=argument,
            model=self._model,
            probing=probing.holds,
            highest_order=probing.highest_order or 0,
            function=function,
            findings=findings,
            instructions=len(program.steps),
            residue=program.residue,
        )

    def check_table(self, image: Image, signature: Signature, table: Sequence[int]) -> CodeCheck:
        try:
            program = lift_function(image, signature)
            circuits = list(lane_circuits(program, ()))
        except LiftError as error:
            return self._not_lifted(error, signature)
        except TooLarge:
            return CodeCheck(None, _TOO_LARGE, self._model, None)
        outcome, wrong = self._function(program, circuits, table)
        holds = outcome.holds
        claim = "its function alone, with no probe: " + "it computes the table; " * bool(holds)
        return CodeCheck(
            holds, claim + outcome.argument, self._model, None, function=holds, findings=wrong
        )

    def _not_lifted(self, error: LiftError, signature: Signature) -> CodeCheck:
        if error.is_fault:
            where = describe_instruction(error.at, error.source)
            wrong = CodeFinding(f"{signature.function} stops at a fault, at {where}.", "function")
            return CodeCheck(False, "it does not return", self._model, None, findings=(wrong,))
        if not error.dependence:
            return CodeCheck(None, str(error), self._model, None)
        finding = dependence_finding(error, signature)
        argument = "the function is not constant time"
        return CodeCheck(False, argument, self._model, False, findings=(finding,))

    def _probing(
        self, program: WordProgram, circuits: list[LaneCircuit], probes: list[Probe]
    ) -> tuple[Outcome, tuple[CodeFinding, ...]]:
        methods: dict[str, None] = {}
        for order in range(1, min(self._order, len(probes)) + 1):
            for batch in _batches(probes, order):
                leaks, open_outcome = [], None
                for lanes in circuits:
                    outcome, index = self._decide(lanes, batch)
                    methods |= dict.fromkeys(outcome.argument.split("; "))
                    if index is not None:
                        leaks.append((index, lanes, outcome))
                    elif outcome.holds is None:
                        open_outcome = outcome
                if leaks:
                    index, lanes, outcome = min(leaks, key=lambda leak: leak[0])
                    findings = self._explain(program, lanes, batch[index], outcome)
                    return Outcome(False, outcome.argument, order - 1), findings
                if open_outcome:
                    return Outcome(None, open_outcome.argument, order - 1), ()
            if (sets := math.comb(len(probes), order)) > MAX_PROBE_SETS and order > 1:
                cause = (
                    f"order {order} has {sets:,} probe sets, and the limit is {MAX_PROBE_SETS:,}"
                )
                return Outcome(None, cause, order - 1), ()
        scope = f"{len(probes):,} probes in {len(program.steps):,} instructions"
        return Outcome(True, "; ".join([scope, *methods]), self._order), ()

    def _decide(
        self, lanes: LaneCircuit, batch: Sequence[tuple[Probe, ...]]
    ) -> tuple[Outcome, int | None]:
        """Return the outcome, and the first set of probes that leaks."""
        first_seen: dict[tuple[int, ...], int] = {}
        for index, probes in enumerate(batch):
            for bits in lanes.observations([word for words, _ in probes for word in words]):
                first_seen.setdefault(bits, index)
        outcome = self._within_limits(
            decide_observations(
                lanes.circuit(), list(first_seen), limits=self._left(), progress=self._progress
            )
        )
        example = outcome.counterexample
        if example is None or example.observation is None:
            return outcome, None
        return outcome, list(first_seen.values())[example.observation]

    def _explain(
        self, program: WordProgram, lanes: LaneCircuit, probes: tuple[Probe, ...], outcome: Outcome
    ) -> tuple[CodeFinding, ...]:
        """Blame the values where they leak alone, and otherwise the places."""
        values = tuple(((change.new,), change) for _, change in probes)
        alone = outcome if self._model == "standard" else self._decide(lanes, [values])[0]
        example = alone.counterexample or outcome.counterexample
        assert example is not None
        changes = [change for _, change in probes]
        return leak_findings(program, lanes, changes, example, by_value=alone.holds is False)

    def _function(
        self, program: WordProgram, circuits: list[LaneCircuit], table: Sequence[int]
    ) -> tuple[Outcome, tuple[CodeFinding, ...]]:
        bits = program.signature.bits_in
        for lanes in circuits:
            for position in range(len(lanes.lanes)):
                outcome = computes(
                    lanes.circuit(position),
                    table,
                    secrets=range(position * bits, (position + 1) * bits),
                    limits=self._left(),
                    progress=self._progress,
                )
                if outcome.counterexample:
                    wrong = function_finding(program, lanes, position, outcome.counterexample)
                    return outcome, (wrong,)
                if not outcome.holds:
                    return self._within_limits(outcome), ()
        return outcome, ()

    def _left(self) -> Limits:
        if self._limits.timeout is None:
            return self._limits
        left = max(self._deadline - time.monotonic(), _SHORTEST_TIMEOUT)
        return replace(self._limits, timeout=left)

    def _within_limits(self, outcome: Outcome) -> Outcome:
        """Name the user's time limit, not what was left of it."""
        if outcome.holds is None and time.monotonic() >= self._deadline:
            cause = f"the time limit of {self._limits.timeout:g} s ran out; raise --timeout"
            return replace(outcome, argument=cause)
        return outcome


def _probes(program: WordProgram, model: str) -> list[Probe]:
    """List each distinct thing that a probe can see. Public words add nothing to it."""
    first: dict[tuple[int, ...], Transition] = {}
    for change in program.transitions:
        seen = (change.new,) if model == "standard" else sorted((change.old, change.new))
        if words := tuple(filter(program.is_sensitive, seen)):
            first.setdefault(words, change)
    return list(first.items())


def _batches(probes: list[Probe], order: int) -> Iterator[list[tuple[Probe, ...]]]:
    """Yield the sets of `order` probes; above order 1, only as many as the limit allows."""
    sets = combinations(probes, order)
    if order == 1:
        yield list(sets)
        return
    allowed, size = islice(sets, MAX_PROBE_SETS), _FIRST_BATCH
    while batch := list(islice(allowed, size)):
        yield batch
        size = min(2 * size, _LAST_BATCH)
