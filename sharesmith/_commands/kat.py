"""`kat`: runs a known-answer file on a cipher's model, C or RTL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress, silent
from sharesmith._commands.bars import progress_bars
from sharesmith._commands.kat_cases import Case, checks_of, read_cases, spread
from sharesmith._commands.result import Result, exit_code_of
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.cipher.model import Request, Response

PLACES = {
    "model": "the unmasked model",
    "c": "the portable C on this machine",
    "m4": "the Cortex-M4 ELF, emulated",
    "rtl": "the RTL under Verilator",
}


@dataclass(frozen=True)
class Failure:
    count: int
    line: int
    check: str
    expected: str
    got: str


@dataclass(frozen=True, repr=False)
class KatResult(Result):
    """`cases` of the `cases_in_file` were run, each through all `checks`, and `failed` failed."""

    top: str
    on: str
    cases: int
    cases_in_file: int
    checks: tuple[str, ...]
    passed: bool
    failed: int
    first_failure: Failure | None

    @property
    def exit_code(self) -> int:
        return exit_code_of(self.passed)

    def __str__(self) -> str:
        sample = f", a spread of the file's {self.cases_in_file:,}" * (
            self.cases < self.cases_in_file
        )
        tally = f"{self.failed or self.cases:,} of {self.cases:,} cases{sample}"
        lines = [
            f"{self.top} {'passes' if self.passed else 'FAILS'} {tally}",
            f"  On        {PLACES[self.on]}",
            f"  Checked   {', '.join(self.checks)}",
        ]
        if failure := self.first_failure:
            lines += [
                f"  First     Count = {failure.count} (line {failure.line}), in {failure.check}",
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
    every = cases = read_cases(Path(file), opened.cipher)
    if n is not None:
        cases = spread(every, require_integer("-n", n, 1, 10**9), opened.cipher.block_bytes, seed)
    with progress_bars() as progress:
        titles, failures = run_cases(opened, cases, on, seed, progress)
    first = failures[0] if failures else None
    return KatResult(
        opened.top, on, len(cases), len(every), titles, not failures, len(failures), first
    )


def run_cases(
    design: CipherDesign, cases: Sequence[Case], on: str, seed: int, progress: Progress = silent
) -> tuple[tuple[str, ...], list[Failure]]:
    """Return the titles of the checks, and the first failure of each case that has one."""
    operations = design.rtl_operations if on == "rtl" else design.operations
    checks = [
        (case, check) for case in cases for check in checks_of(case, design.cipher, operations)
    ]
    responses = _respond(design, [check.request for _, check in checks], on, seed, progress)
    failures: dict[Case, Failure] = {}
    for (case, (title, _, expected)), got in zip(checks, responses, strict=True):
        if got != expected and case not in failures:
            failures[case] = Failure(case.count, case.line, title, _shown(expected), _shown(got))
    return tuple(dict.fromkeys(check.title for _, check in checks)), list(failures.values())


def _respond(
    design: CipherDesign, requests: list[Request], on: str, seed: int, progress: Progress
) -> Sequence[Response]:
    if on == "model":
        model, responses = design.model(), []
        for done, request in enumerate(requests):
            progress("Running the model", done, len(requests))
            responses.append(model.run(request))
        return responses
    progress(f"Running {PLACES[on]}", 0, None)
    if on == "rtl":
        from sharesmith._masked_rtl.core.run import run_on_verilator

        return run_on_verilator(design, requests, seed)
    from sharesmith._masked_c.cipher import run

    return (run.run_on_host if on == "c" else run.run_on_cortex)(design, requests, seed)


def _shown(response: Response) -> str:
    parts = [response.output.hex().upper() or "no data"] * bool(response.output or not response.tag)
    parts += [f"tag or digest {response.tag.hex().upper()}"] * bool(response.tag)
    return ", ".join(parts if response.accepted else ["tag refused", *parts])
