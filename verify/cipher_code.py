"""The check of a cipher's compiled operations. docs/cipher-code-proof.md says what it covers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sharesmith._base.errors import require_choice
from sharesmith._base.progress import Progress, silent
from sharesmith._masked_c.coverage import Coverage
from sharesmith._masked_c.elf import Image
from sharesmith._masked_c.lift_operation import lift_operation, lift_steered
from sharesmith._masked_c.operation import Operation
from sharesmith._masked_c.program import Executed, LiftError, describe_instruction
from sharesmith._masked_c.recipes import instruction_text
from sharesmith._share_gen.cipher.model import Model
from sharesmith._verify.budget import Budget
from sharesmith._verify.code_findings import CodeFinding
from sharesmith._verify.machine_code import MODELS, CodeCheck
from sharesmith._verify.operation_answers import examples, mismatch
from sharesmith._verify.operation_cases import Case, describe_cases, first_cases, further_cases
from sharesmith._verify.operation_exit import unsafe_exit
from sharesmith._verify.operation_proof import Gap, OperationProver
from sharesmith._verify.outcome import Limits

ENOUGH_INSTRUCTIONS = 6_000_000
"""Further lengths are proved up to this many instructions in all, and beyond for coverage."""
_DEFAULT_LIMITS = Limits()
_INPUT_NAMES = {"nonce": "the nonce", "ad": "the associated data", "key0": "the plain key"}


@dataclass(frozen=True)
class CipherCode:
    """The functions `top`_OPERATION of an image, and the model that they should compute."""

    image: Image
    top: str
    model: Model
    shares: int
    operations: tuple[str, ...]
    key_plain: bool = False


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

    def check(self, progress: Progress) -> CodeCheck:
        first = first_cases(self._cipher)
        cases, proved = [*first, *further_cases(self._cipher)], list[Case]()
        for case in cases:
            progress("compiled C", len(proved), len(cases))
            has_enough = len(proved) >= len(first) and self._instructions >= ENOUGH_INSTRUCTIONS
            if has_enough and not self._coverage.missed()[0]:
                break
            for name in self._code.operations:
                if gap := self._gap(name, case):
                    return self._failed(f"in {self._code.top}_{name} with {case}", gap)
            proved.append(case)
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

    def _gap(self, name: str, case: Case) -> Gap | None:
        code, checks_tag = self._code, (self._cipher.family, name) == ("aead", "decrypt")
        operation = replace(
            Operation.of(self._cipher, code.top, name, code.shares, case.ad, case.message),
            key_shares=1 if code.key_plain else code.shares,
            in_place=case.in_place,
            offset=case.offset,
        )
        known = None
        for revealed in (0, 1):
            try:
                run = lift_steered(code.image, operation, self._generator.bytes, revealed=revealed)
            except LiftError as error:
                return _unfollowed(error)
            self._instructions += run.steps
            if gap := self._prover.gap(run, checks_tag):
                return gap
            if run.operation != operation or not known:
                operation = run.operation
                known = examples(code.model, operation, checks_tag, self._generator)
            if wrong := mismatch(run, revealed, known, self._generator):
                reason = f"{operation.function} differs from the model in {wrong}, with {case}."
                return Gap("the code does not compute the cipher", CodeFinding(reason, "function"))
            if cause := unsafe_exit(run):
                return Gap(cause)
            self._steering.update(operation.fixed)
            self._coverage.add(run.trace)
            self._residue |= dict.fromkeys(run.residue)
            if not run.reveals:
                break
        return None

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
            f"{operations}, by composition, for {describe_cases(self._cipher, proved)}",
            f"{self._prover.probes:,} probes in {self._instructions:,} instructions, as "
            f"{self._prover.stretches:,} distinct stretches",
            f"These run {covered} of the functions that touch shares"
            + (f", and all but {others:,} of the others that they enter" if others else ""),
            "A random input of each length gives the model's result",
        ]
        if self._steering:
            names = " and ".join(_INPUT_NAMES[name] for name in sorted(self._steering))
            parts.append(
                f"The code is steered by {names}: each length has one random value of it, and "
                "other values are NOT proved"
            )
        return ". ".join(parts)

    def _describe(self, address: int) -> str:
        image = self._code.image
        text = instruction_text(image.instruction(address), address, None)
        return describe_instruction(Executed(address, text), image.source(address))


def _unfollowed(error: LiftError) -> Gap:
    if not error.dependence:
        return Gap(str(error))
    where = describe_instruction(error.at, error.source)
    reason = f"At {where}, the {error.dependence} depends on a share."
    finding = CodeFinding(reason, error.dependence, error.at.address, error.at.text, error.source)
    return Gap("the code is not constant time", finding)
