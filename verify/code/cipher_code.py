"""The check of a cipher's compiled operations.

docs/methods/code-proof.md says what it covers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sharesmith._base.errors import require_choice
from sharesmith._base.progress import Progress, silent
from sharesmith._masked_c.lift.coverage import Coverage
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.instructions.translate import instruction_text
from sharesmith._masked_c.lift.interrupts import LOCK, LOCKED, UNPRIVILEGED, Entry
from sharesmith._masked_c.lift.lift_operation import OperationRun, lift_operation, lift_steered
from sharesmith._masked_c.lift.operation import NO_RANDOMNESS, Operation
from sharesmith._masked_c.lift.program import Executed, LiftError, describe_instruction
from sharesmith._share_gen.cipher.model import Model
from sharesmith._verify.budget import Budget
from sharesmith._verify.code.interrupt_rules import (
    UNSAFE,
    interrupt_claim,
    interrupt_finding,
    under_each_primask,
)
from sharesmith._verify.code.machine_code import MODELS, CodeCheck
from sharesmith._verify.code.operation_answers import Example, examples, mismatch
from sharesmith._verify.code.operation_cases import (
    Case,
    describe_cases,
    first_cases,
    further_cases,
    one_block,
)
from sharesmith._verify.code.operation_exit import unsafe_exit
from sharesmith._verify.code.operation_failures import draws_to_fail, wrong_failure, wrong_refusal
from sharesmith._verify.code.operation_proof import Gap, OperationProver
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.explain.code_findings import CodeFinding

ENOUGH_INSTRUCTIONS = 6_000_000
"""Further lengths are proved up to this many instructions in all, and beyond for coverage."""
_DEFAULT_LIMITS = Limits()
_INPUT_NAMES = {"nonce": "the nonce", "ad": "the associated data", "key0": "the plain key"}


@dataclass(frozen=True)
class CipherCode:
    """The functions `top`_OPERATION of an image, and the model that they should compute.

    Code that `holds_interrupts` off itself also takes try_random, and refuses an unprivileged
    caller. `locked` is that code, built to take the user's lock instead.
    """

    image: Image
    top: str
    model: Model
    shares: int
    operations: tuple[str, ...]
    key_plain: bool = False
    holds_interrupts: bool = False
    locked: Image | None = None


def check_cipher_code(
    code: CipherCode,
    *,
    model: str = "transition",
    order: int = 1,
    limits: Limits = _DEFAULT_LIMITS,
    progress: Progress = silent,
) -> CodeCheck:
    """Prove every operation first-order secure, for the lengths that `argument` then lists."""
    require_choice("model", model, MODELS)
    found = _Checker(code, model, Budget(limits)).check(progress)
    if found.holds and order > 1:
        cause = "whole operations are decided at order 1 only, where they hold"
        found = replace(found, holds=None, probing=None, argument=cause)
    return replace(found, argument="key unprotected; " * code.key_plain + found.argument)


def check_operation(
    image: Image, operation: Operation, may_reveal: bool = False, limits: Limits = _DEFAULT_LIMITS
) -> Gap | None:
    """Prove one call, or say why not. Raises `LiftError` where it cannot be followed."""
    prover = OperationProver(Budget(limits))
    runs = (lift_operation(image, operation, revealed=bit) for bit in (0, 1)[: 1 + may_reveal])
    return next(filter(None, (prover.gap(run, may_reveal) for run in runs)), None)


class _Unproved(Exception):
    def __init__(self, operation: Operation, where: str, gap: Gap) -> None:
        self.where, self.gap = f"in {operation.function} {where}", gap


class _Checker:
    def __init__(self, code: CipherCode, model: str, budget: Budget) -> None:
        self._code, self._model = code, model
        self._cipher = code.model.program.cipher
        self._prover = OperationProver(budget, model)
        self._coverage = Coverage(code.image)
        self._generator = np.random.default_rng(0)
        self._instructions = 0
        self._steering: set[str] = set()
        self._residue: dict[str, None] = {}
        self._draws = self._failed_draws = 0
        self._reads_mode = self._takes_lock = False

    def check(self, progress: Progress) -> CodeCheck:
        try:
            return self._check(progress)
        except _Unproved as unproved:
            return self._failed(unproved.where, unproved.gap)

    def _check(self, progress: Progress) -> CodeCheck:
        first = first_cases(self._cipher)
        cases, proved = [*first, *further_cases(self._cipher)], list[Case]()
        for case in cases:
            progress("compiled C", len(proved), len(cases))
            has_enough = len(proved) >= len(first) and self._instructions >= ENOUGH_INSTRUCTIONS
            if has_enough and not self._coverage.missed()[0]:
                break
            for name in self._code.operations:
                self._prove(self._operation(name, case), f"with {case}")
            proved.append(case)
        for name in self._code.operations * self._code.holds_interrupts:
            self._prove_other_paths(name, one_block(self._cipher))
        progress("compiled C", len(cases), len(cases))
        missed, others = self._coverage.missed()
        # With one length, and every alignment proved, only a public value can reach what is left.
        if missed and (self._steering or not self._cipher.output_bytes):
            cause = (
                f"no length that was tried runs {len(missed):,} of the instructions in functions "
                f"that touch shares, first {self._describe(missed[0])}"
            )
            return CodeCheck(None, cause, self._model, None, instructions=self._instructions)
        return CodeCheck(
            holds=True,
            argument=self._argument(proved, len(missed), len(others)),
            model=self._model,
            probing=True,
            highest_order=1,
            instructions=self._instructions,
            residue=tuple(self._residue),
        )

    def _operation(self, name: str, case: Case) -> Operation:
        code = self._code
        return replace(
            Operation.of(self._cipher, code.top, name, code.shares, case.ad, case.message),
            key_shares=1 if code.key_plain else code.shares,
            in_place=case.in_place,
            offset=case.offset,
        )

    def _prove_other_paths(self, name: str, case: Case) -> None:
        """Prove the calls with try_random, and those of unprivileged code."""
        operation, where = self._operation(name, case), f"with {case}"
        run = self._prove(replace(operation, fallible=True), f"{where} and try_random")
        self._draws += len(run.draws)
        for draw in draws_to_fail(run):
            failing = replace(run.operation, failing_draw=draw)
            self._prove(failing, f"{where} and try_random failing at its call {draw + 1}")
            self._failed_draws += 1
        self._prove(operation, f"{where} in unprivileged code", privileged=False)
        if self._code.locked:
            where = f"{where} in unprivileged code built with {LOCKED}"
            if not self._prove(
                operation, where, self._code.locked, False
            ).trace.interrupts.takes_lock:
                raise _Unproved(operation, where, _wrong(operation, where, f"does not call {LOCK}"))

    def _prove(
        self, operation: Operation, where: str, image: Image | None = None, privileged: bool = True
    ) -> OperationRun:
        """Follow a call for each verdict and each PRIMASK, and return its last run."""
        code, known = self._code, dict[str, list[Example]]()
        for revealed in (0, 1):
            lift = partial(self._lift, image or code.image, operation, revealed)
            try:
                each = under_each_primask(lift, code.holds_interrupts)
                runs = list(each) if privileged else [lift(UNPRIVILEGED)]
            except LiftError as error:
                raise _Unproved(operation, where, _unfollowed(error)) from None
            for run in runs:
                if gap := self._gap(run, where, revealed, known, privileged):
                    raise _Unproved(operation, where, gap)
                self._record(run)
                operation = run.operation
            if not any(run.reveals for run in runs):
                break
        return runs[-1]

    def _lift(self, image: Image, call: Operation, revealed: int, entry: Entry) -> OperationRun:
        return lift_steered(image, call, self._generator.bytes, revealed=revealed, entry=entry)

    def _gap(
        self,
        run: OperationRun,
        where: str,
        revealed: int,
        known: dict[str, list[Example]],
        privileged: bool,
    ) -> Gap | None:
        """`known` keeps the model's answers, by the public values that steer the code."""
        code, operation, record = self._code, run.operation, run.trace.interrupts
        checks_tag = (self._cipher.family, operation.name) == ("aead", "decrypt")
        has_failed = operation.failing_draw is not None and operation.failing_draw < len(run.draws)
        if has_failed and (wrong := wrong_failure(run, self._generator)):
            return _wrong(operation, where, wrong)
        gap = self._prover.gap(run, checks_tag)
        # A leak says more than the share that an interrupt could find on the way to it.
        if not (gap and gap.finding) and (
            found := interrupt_finding(record, code.holds_interrupts)
        ):
            return Gap(UNSAFE, found)
        if gap:
            return gap
        if not privileged and not record.takes_lock:
            return _wrong(operation, where, wrong) if (wrong := wrong_refusal(run)) else None
        if not has_failed:
            if (steering := repr(operation.fixed)) not in known:
                known[steering] = examples(code.model, operation, checks_tag, self._generator)
            if wrong := mismatch(run, revealed, known[steering], self._generator):
                return _wrong(operation, where, f"differs from the model in {wrong}")
        return Gap(cause) if (cause := unsafe_exit(run)) else None

    def _record(self, run: OperationRun) -> None:
        self._instructions += run.steps
        self._steering.update(run.operation.fixed)
        self._residue |= dict.fromkeys(run.residue)
        self._reads_mode |= run.trace.interrupts.reads_mode
        if run.trace.image is self._code.image:
            self._takes_lock |= run.trace.interrupts.takes_lock
            self._coverage.add(run.trace)

    def _failed(self, where: str, gap: Gap) -> CodeCheck:
        is_wrong = gap.finding is not None and gap.finding.effect == "function"
        holds = False if gap.finding else None
        return CodeCheck(
            holds=holds,
            argument=f"{where}, {gap.cause}",
            model=self._model,
            probing=None if is_wrong else holds,
            function=False if is_wrong else None,
            findings=(gap.finding,) if gap.finding else (),
        )

    def _argument(self, proved: list[Case], missed: int, others: int) -> str:
        operations = " and ".join(self._code.operations)
        covered = f"all but {missed:,} instructions" if missed else "every instruction"
        parts = [
            f"no probe sees a secret in {operations}, by composition, for "
            f"{describe_cases(self._cipher, proved)}",
            f"{self._prover.probes:,} probes in {self._instructions:,} instructions, as "
            f"{self._prover.stretches:,} distinct stretches",
            f"These run {covered} of the functions that touch shares"
            + (f", and all but {others:,} of the others that they enter" if others else ""),
            "Sampled, not proved: a random input of each length gives the model's result",
            interrupt_claim(self._code.holds_interrupts, self._reads_mode, self._takes_lock),
        ]
        if self._code.holds_interrupts:
            parts += self._other_claims()
        if self._steering:
            names = " and ".join(_INPUT_NAMES[name] for name in sorted(self._steering))
            parts.append(
                f"The code is steered by {names}: each length has one random value of it, and "
                "other values are NOT proved"
            )
        return ". ".join(parts)

    def _other_claims(self) -> list[str]:
        code = self._code
        unprivileged = "which takes the lock" if self._takes_lock else "which gets an error"
        unprivileged += f", or with {LOCKED} takes the lock" * bool(code.locked)
        has_key = self._cipher.key_bytes and not code.key_plain
        return [
            *["The key is copied and refreshed in one critical section"] * bool(has_key),
            f"Also proved, with {one_block(self._cipher)}: try_random; its failure at "
            f"{self._failed_draws} of its {self._draws} calls, which wipes all and returns "
            f"{NO_RANDOMNESS}; and an unprivileged caller, {unprivileged}",
        ]

    def _describe(self, address: int) -> str:
        image = self._code.image
        text = instruction_text(image.instruction(address), address, None)
        return describe_instruction(Executed(address, text), image.source(address))


def _wrong(operation: Operation, where: str, fault: str) -> Gap:
    finding = CodeFinding(f"{operation.function} {fault}, {where}.", "function")
    return Gap("the code does not do what its header says", finding)


def _unfollowed(error: LiftError) -> Gap:
    if not error.dependence:
        return Gap(str(error))
    where = describe_instruction(error.at, error.source)
    reason = f"At {where}, the {error.dependence} depends on a share."
    finding = CodeFinding(reason, error.dependence, error.at.address, error.at.text, error.source)
    return Gap("the code is not constant time", finding)
