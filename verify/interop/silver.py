"""Setting the verdicts of the user's own SILVER beside ours, if its output is whole and sane.

SILVER exits with 0 whatever it finds, and prints PASS on some input that it failed to read.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sharesmith._base.errors import InputError, ToolError
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress, silent
from sharesmith._verify.budget import Budget
from sharesmith._verify.exact.circuit import Circuit
from sharesmith._verify.exact.outcome import Limits
from sharesmith._verify.explain.findings import Check, all_hold
from sharesmith._verify.interop.nl import format_nl

Question = tuple[str, str | None]
"""A notion and its model, in our words."""

_NOTIONS = {"probing": "probing", "NI": "ni", "SNI": "sni", "PINI": "pini"}
_MODELS = {"standard": "standard", "robust": "glitch"}
UNIFORM: Question = ("uniform", None)
QUESTIONS: tuple[Question, ...] = (
    *((notion, model) for notion in _NOTIONS.values() for model in _MODELS.values()),
    UNIFORM,
)
"""What SILVER answers, in its fixed sequence."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_VERDICT = re.compile(
    r"\[ *[0-9.]+\] +(?:(probing|NI|SNI|PINI)\.(standard|robust) +\(d \S+ ([0-9]+)\)|uniformity)"
    r" +-- (PASS|FAIL)\..*"
)
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 0.5
_WHERE = "https://github.com/Chair-for-Security-Engineering/SILVER"


@dataclass(frozen=True)
class SilverComparison:
    """Two verdicts at the order asked for, and the highest order that SILVER found to hold."""

    notion: str
    model: str | None
    native: bool | None
    silver: bool | None
    silver_highest_order: int | None
    agree: bool | None


def require_silver_order(circuit: Circuit, order: int) -> None:
    if order >= circuit.share_count > 1:
        raise InputError(
            f"SILVER stops at order {circuit.share_count - 1} for {circuit.share_count} shares. "
            "Lower --order, or use --engine native."
        )


def ask_silver(
    program: str,
    circuit: Circuit,
    checks: Sequence[Check],
    order: int,
    budget: Budget,
    progress: Progress,
    *,
    whole_table: bool,
) -> tuple[Check, list[SilverComparison]]:
    """Have SILVER repeat the checks. Its own check holds only if it agrees on every one."""
    questions = [(check.name, check.model) for check in checks]
    verdicts = run_silver([program], circuit, questions, budget.limits, progress)
    comparisons = []
    for check, question in zip(checks, questions, strict=True):
        found = verdicts.get(question)
        has_order = check.model is not None
        holds = None if found is None else found >= (order if has_order else 1)
        agree = None if holds is None or check.holds is None else holds == check.holds
        if agree and whole_table and has_order and not check.limited:
            agree = found == check.highest_order
        highest = found if has_order else None
        comparisons.append(SilverComparison(*question, check.holds, holds, highest, agree))
    agreement = all_hold(comparison.agree for comparison in comparisons)
    if agreement:
        return Check("SILVER", True, "it agrees"), comparisons
    if agreement is None:
        is_ours = all(comparison.silver is not None for comparison in comparisons)
        cause = "there is no native verdict to compare" if is_ours else "it ran out of time"
        return Check("SILVER", None, cause), comparisons
    names = ", ".join(dict.fromkeys(c.notion for c in comparisons if c.agree is False))
    return Check("SILVER", None, f"the engines disagree on {names}"), comparisons


def find_silver(path: PathLike | None = None) -> str:
    """Return the program that `path` names, or else $SILVER."""
    name = os.environ.get("SILVER", "") if path is None else os.fspath(path)
    found = name and (shutil.which(os.path.abspath(name)) or shutil.which(name))
    if not found:
        cause = f"{name} is not a program that can be run" if name else "SILVER is not set up"
        raise ToolError(
            f"{cause}. Get SILVER from {_WHERE} (for non-commercial use only), build it, and give "
            "its bin/verify with --silver PATH or in $SILVER."
        )
    return os.path.abspath(found)


def run_silver(
    command: Sequence[str],
    circuit: Circuit,
    wanted: Collection[Question],
    limits: Limits,
    progress: Progress = silent,
) -> dict[Question, int]:
    """Run SILVER until it has answered what is wanted, or until a limit of time.

    Return the highest order of each notion that it reached; for uniformity, 1 or 0.
    """
    shares = circuit.share_count
    if shares < 2 or not circuit.outputs:
        raise InputError("SILVER needs two shares or more, and outputs. Use --engine native.")
    with tempfile.TemporaryDirectory(prefix="sharesmith-") as name:
        folder = Path(name)
        (folder / "circuit.nl").write_text(format_nl(circuit), encoding="ascii")
        arguments = ["--insfile", str(folder / "circuit.nl"), "--verbose", "1"]
        arguments += ["--cores", str(limits.thread_count)]
        if limits.memory is not None:
            arguments += ["--memory", str(limits.memory)]
        process = _start([*command, *arguments], folder)
        started = time.monotonic()
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                status = process.poll()
                verdicts = _read_verdicts(folder, shares)
                progress("SILVER's verdicts", len(verdicts), len(QUESTIONS))
                elapsed = time.monotonic() - started
                if status not in (None, 0, -signal.SIGXCPU):
                    raise _failure(f"it ended with status {status}")
                if status == 0 and len(verdicts) < len(QUESTIONS):
                    raise _failure(f"it gave {len(verdicts)} of its {len(QUESTIONS)} verdicts")
                # A short run gets the time to end by itself, so that its exit status is seen.
                has_answered = verdicts.keys() >= set(wanted) and elapsed > _GRACE_SECONDS
                is_late = limits.timeout is not None and elapsed > limits.timeout
                if status is not None or has_answered or is_late:
                    return verdicts
        finally:
            # $SILVER is often a script that sets the loader's path, so its whole group must end.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _start(command: Sequence[str], folder: Path) -> subprocess.Popen[bytes]:
    with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
        try:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
            )
        except OSError as error:
            raise ToolError(f"SILVER could not be started: {error.strerror}.") from None


def _read_verdicts(folder: Path, shares: int) -> dict[Question, int]:
    # Complaints come before the verdicts that they spoil, so they are read second.
    out, err = ((folder / name).read_text("utf-8", "replace") for name in ("out", "err"))
    if "error while loading shared libraries" in err or "Library not loaded" in err:
        raise ToolError(
            f"SILVER could not start: {err.strip()[-400:]}\n"
            "Add its lib folder to LD_LIBRARY_PATH (on macOS, DYLD_LIBRARY_PATH)."
        )
    if err.strip():
        raise _failure(f"it complained: {err.strip()[:400]}")
    return parse_verdicts(out, shares)


def parse_verdicts(output: str, shares: int) -> dict[Question, int]:
    """Read the verdicts among the whole lines of SILVER's output."""
    verdicts: dict[Question, int] = {}
    for line in _COLOUR.sub("", output).split("\n")[:-1]:
        if not re.search("PASS|FAIL|ERR", line) or "] Netlist: " in line:
            continue
        match = _VERDICT.fullmatch(line.strip())
        if match is None:
            raise _failure(f"it printed {line[:200]!r}")
        question = (_NOTIONS[match[1]], _MODELS[match[2]]) if match[1] else UNIFORM
        order = int(match[3] or 1)
        if not 1 <= order < shares:
            raise _failure(f"it claims order {order} for {shares} shares")
        if QUESTIONS[len(verdicts) : len(verdicts) + 1] != (question,):
            raise _failure("its verdicts are out of sequence")
        verdicts[question] = order if match[4] == "PASS" else 0
    return verdicts


def _failure(cause: str) -> ToolError:
    return ToolError(
        f"SILVER gave no verdict that can be trusted: {cause}. "
        "Check its build on one of its own examples, or use --engine native."
    )
