"""`kat`: runs a known-answer file on a cipher's model, C or RTL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress, silent
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.common.result import Result, exit_code_of
from sharesmith._masked_rtl.emit.core.hold import held_response, is_too_long
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.cipher.model import Model, Request, Response
from sharesmith._share_gen.known_answers.cases import (
    ExpectedCall,
    KnownAnswer,
    chained_checks,
    checks_of,
    directions,
    spread,
)
from sharesmith._share_gen.known_answers.kinds import with_kinds
from sharesmith._share_gen.known_answers.reader import LeftOut, read_answers

PLACES = {
    "model": "the unmasked model",
    "c": "the portable C on this machine",
    "m4": "the Cortex-M4 ELF, emulated",
    "rtl": "the RTL under Verilator",
}
# Each batch is built anew. Its size bounds the memory that a Monte Carlo file takes.
_BATCH_CALLS = 50_000


@dataclass(frozen=True)
class FailedCase:
    count: int
    line: int | None
    check: str
    expected: str
    got: str
    label: str = "Count"


@dataclass(frozen=True, repr=False)
class KatResult(Result):
    """`cases` of the `cases_in_file` were run, each through all `checks`, and `failed` failed.

    `monte_carlo` of them were chains, of `chained_calls` calls in all. `too_long` have a ciphertext
    that the core's buffer cannot hold, so their decryption was checked only for being rejected.
    `forgeries` had to be rejected. The cases in `left_out` cannot be run on this design.
    """

    top: str
    on: str
    cases: int
    cases_in_file: int
    checks: tuple[str, ...]
    passed: bool
    failed: int
    first_failure: FailedCase | None
    monte_carlo: int = 0
    chained_calls: int = 0
    too_long: int = 0
    forgeries: int = 0
    left_out: tuple[LeftOut, ...] = ()

    @property
    def exit_code(self) -> int:
        return exit_code_of(self.passed)

    def __str__(self) -> str:
        left_out = sum(len(group.counts) for group in self.left_out)
        tally = f"{self.failed or self.cases:,} of {self.cases:,} cases"
        if self.cases + left_out < self.cases_in_file:
            tally += f", a spread of the file's {self.cases_in_file:,}"
        if left_out:
            tally += f"; another {left_out:,} cannot be run on it"
        lines = [
            f"{self.top} {'passes' if self.passed else 'FAILS'} {tally}",
            f"  On        {PLACES[self.on]}",
            f"  Checked   {', '.join(self.checks)}",
        ]
        if self.forgeries:
            lines.append(f"  Forged    {self.forgeries:,} of these cases, which must be rejected")
        lines += [f"  Left out  {group}" for group in self.left_out]
        if self.monte_carlo:
            lines.append(
                f"  Chained   {self.chained_calls:,} calls in {self.monte_carlo:,} Monte Carlo "
                "cases, every call run there"
            )
        if self.too_long:
            lines.append(
                f"  Too long  {self.too_long:,} cases exceed the core's buffer, so their "
                "decryption was checked only for being rejected. gen --hold or --plaintext early "
                "runs them"
            )
        if failure := self.first_failure:
            line = f" (line {failure.line})" if failure.line else ""
            lines += [
                f"  First     {failure.label} = {failure.count}{line}, in {failure.check}",
                f"  Expected  {failure.expected}",
                f"  Got       {failure.got}",
            ]
        return "\n".join(lines)


def kat(
    design: PathLike, file: PathLike, *, on: str = "c", n: int | None = None, seed: int = 0
) -> KatResult:
    """Check a cipher design against a known-answer file, or a spread of `n` of its cases.

    `seed` chooses the masks and the spread.
    """
    require_choice("--on", on, PLACES)
    seed = require_integer("--seed", seed, 0, (1 << 64) - 1)
    opened = open_design(design)
    if not isinstance(opened, CipherDesign):
        raise InputError(
            f"{design} holds an S-box, which has no known-answer file. "
            "'sharesmith verify' checks its whole table."
        )
    operations = _operations(opened, on)
    runnable, left_out = read_answers(Path(file), opened.cipher, operations)
    cases = with_kinds(Path(file), runnable, opened.model())
    if n is not None:
        cases = spread(cases, require_integer("-n", n, 1, 10**9), opened.cipher.block_bytes, seed)
    with progress_bars() as progress:
        titles, failures = run_cases(opened, cases, on, seed, progress)
    first = failures[0] if failures else None
    chains = [case for case in cases if case.calls > 1]
    backward = (replace(case.request, operation="decrypt") for case in cases)
    return KatResult(
        top=opened.top,
        on=on,
        cases=len(cases),
        cases_in_file=len(runnable) + sum(len(group.counts) for group in left_out),
        checks=titles,
        passed=not failures,
        failed=len(failures),
        first_failure=first,
        monte_carlo=len(chains),
        chained_calls=sum(case.calls * len(directions(case, operations)) for case in chains),
        too_long=sum(is_too_long(request, _hold(opened, on)) for request in backward),
        forgeries=sum(case.forged for case in cases),
        left_out=left_out,
    )


def run_cases(
    design: CipherDesign,
    cases: Sequence[KnownAnswer],
    on: str,
    seed: int,
    progress: Progress = silent,
) -> tuple[tuple[str, ...], list[FailedCase]]:
    """Return the titles of the checks, and the first failure of each case that has one."""
    titles: dict[str, None] = {}
    failures: dict[KnownAnswer, FailedCase] = {}
    model = design.model()
    for batch in _batches(cases, model, _operations(design, on), progress):
        requests = [check.request for _, check in batch]
        responses = _respond(design, model, requests, on, seed, progress)
        for (case, (title, request, answer)), got in zip(batch, responses, strict=True):
            titles[title], expected = None, held_response(request, answer, _hold(design, on))
            if got != expected and case not in failures:
                failures[case] = FailedCase(
                    case.count, case.line, title, _shown(expected), _shown(got), case.label
                )
    return tuple(titles), list(failures.values())


def _operations(design: CipherDesign, on: str) -> Sequence[str]:
    return design_interface(design).operations if on == "rtl" else design.operations


def _hold(design: CipherDesign, on: str) -> int:
    return design.hold if on == "rtl" else 0


def _batches(
    cases: Sequence[KnownAnswer], model: Model, operations: Sequence[str], progress: Progress
) -> Iterator[list[tuple[KnownAnswer, ExpectedCall]]]:
    batch: list[tuple[KnownAnswer, ExpectedCall]] = []
    for done, case in enumerate(cases, 1):
        if case.calls > 1:
            progress("Following the chains", done, len(cases))
            checks = chained_checks(case, model, operations)
        else:
            checks = checks_of(case, model.program.cipher, operations)
        batch += [(case, check) for check in checks]
        if len(batch) >= _BATCH_CALLS or done == len(cases):
            yield batch
            batch = []


def _respond(
    design: CipherDesign,
    model: Model,
    requests: list[Request],
    on: str,
    seed: int,
    progress: Progress,
) -> Sequence[Response]:
    if on == "model":
        responses = []
        for done, request in enumerate(requests):
            progress("Running the model", done, len(requests))
            responses.append(model.run(request))
        return responses
    progress(f"Running {PLACES[on]}", 0, None)
    if on == "rtl":
        from sharesmith._masked_rtl.simulate.core_verilog import run_on_verilator

        return run_on_verilator(design, requests, seed)
    from sharesmith._masked_c.execute import runners

    return (runners.run_on_host if on == "c" else runners.run_on_cortex)(design, requests, seed)


def _shown(response: Response) -> str:
    if response.too_long:
        return "too long for the buffer"
    parts = [response.output.hex().upper() or "no data"] * bool(response.output or not response.tag)
    parts += [f"tag or digest {response.tag.hex().upper()}"] * bool(response.tag)
    return ", ".join(parts if response.accepted else ["tag refused", *parts])
