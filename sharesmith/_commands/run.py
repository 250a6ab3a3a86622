"""`run`: from a table to a proof, a TVLA verdict and a report."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.progress import Progress
from sharesmith._base.tools import find_tool
from sharesmith._commands.bars import progress_bars
from sharesmith._commands.cost import cost
from sharesmith._commands.gen import MAX_SEED, Table, find_sbox, gen
from sharesmith._commands.leakage_test import Plan, TargetOutcome, assess_target
from sharesmith._commands.report import write_report
from sharesmith._commands.report_place import REPORT, check_report_place
from sharesmith._commands.run_result import VERDICTS, RunResult, Step
from sharesmith._commands.targets import (
    MAX_TRACES,
    SIMULATORS,
    TargetOptions,
    core_of,
    default_traces,
    open_target,
)
from sharesmith._commands.verify import verify
from sharesmith._commands.verify_result import VerifyResult
from sharesmith._masked_rtl.fpga.completeness import SharesMerged
from sharesmith._masked_rtl.verilator import SHARINGS_PER_INPUT, find_wrong_answers, lint_warnings
from sharesmith._share_gen import catalogue
from sharesmith._share_gen.design import MANIFEST, Design, load_design
from sharesmith._share_gen.design_files import check_folder
from sharesmith._verify.findings import all_hold

_FEWEST_TRACES = 100


def run(
    source: Table,
    *,
    output: PathLike,
    shares: int | None = None,
    target: str | Sequence[str] | None = None,
    n: int | None = None,
    optimize: str | None = None,
    name: str | None = None,
    bits_out: int | None = None,
    base: int | None = None,
    seed: int = 0,
    fixed: int | None = None,
    key: int | None = None,
    keep_traces: bool = False,
    noise: float | None = None,
    scheduler: str | None = None,
    emulate: bool = False,
    scope: Any = None,
    serial: str | None = None,
    gain: float | None = None,
    samples: int | None = None,
    offset: int | None = None,
    bitstream: PathLike | None = None,
) -> RunResult:
    """Generate, prove, cost and test a design, and write `report.html` in `output`.

    `source` is what `gen` takes, or the folder of a design, which is then judged as it stands. Each
    target (by default `sim-rtl` and `sim-m4`) runs `n` traces for several fixed inputs, each with
    its masks-off control. A board's traces are kept; a simulator's only with `keep_traces`.
    """
    folder = Path(output)
    report = folder / REPORT
    chosen = {"shares": shares, "optimize": optimize, "name": name}
    chosen |= {"bits_out": bits_out, "base": base}
    gen_options: dict[str, Any] = {k: value for k, value in chosen.items() if value is not None}
    design = _existing_design(source, gen_options)
    if isinstance(source, Iterator):
        source = list(source)
    largest = len((design or find_sbox(source, bits_out, base)[0]).table) - 1
    names = _target_names(target, design)
    options = TargetOptions(
        noise, scheduler, emulate, scope, serial, gain, samples, offset, bitstream
    )
    options.check(names)
    seed = require_integer("--seed", seed, 0, MAX_SEED)
    n = None if n is None else require_integer("-n", n, _FEWEST_TRACES, MAX_TRACES)
    fixed = None if fixed is None else require_integer("--fixed", fixed, 0, largest)
    key = None if key is None else require_integer("--key", key, 0, largest)
    _require_tools(design)
    check_folder(folder)
    check_report_place(report)

    design = design or load_design(gen(source, output=folder, seed=seed, **gen_options))
    # If this run is cut short, an earlier verdict must not stand beside its design.
    report.unlink(missing_ok=True)
    has_c = bool(design.c or design.c_cortex_m)
    cores = sorted({core_of(name) for name in names} - {None}, key=str) if has_c else []
    proofs = {core: verify(design.directory, core=core) for core in cores or [None]}
    steps = list(_proof_steps(proofs))
    with progress_bars() as progress:
        steps += _verilator_steps(design, seed, progress)
        # The cost and the traces of a design that computes something else would mean nothing.
        is_wrong = any(step.passed is False and "function" in step.name for step in steps)
        findings = [check.finding for proof in proofs.values() for check in proof.checks]
        is_wrong |= any(finding and finding.is_wrong_function for finding in findings)
        progress("Measuring the cost", 0, None)
        costs = None if is_wrong else cost(design.directory)
        outcomes: list[TargetOutcome] = []
        stores = _unused_store_folder(folder)
        for target_name in [] if is_wrong else names:
            is_simulator = target_name in SIMULATORS
            plan = Plan(
                traces=n or default_traces(target_name),
                seed=seed,
                fixed=fixed,
                key=key,
                folder=stores if keep_traces or not is_simulator else None,
                scheduler=scheduler if is_simulator else None,
            )
            lut_step = f"non-completeness, {target_name}"
            try:
                with open_target(design, target_name, options, progress) as device:
                    if design.shares > 1 and "lut_check" in device.settings:
                        steps.append(Step(lut_step, "test", True, device.settings["lut_check"]))
                    outcomes.append(assess_target(design, target_name, device, plan, progress))
            except SharesMerged as error:
                steps.append(Step(lut_step, "test", False, str(error)))
        steps += [Step(f"TVLA, {o.target}", o.origin, o.passed, o.reason) for o in outcomes]
        holds = all_hold(step.passed for step in steps)
        result = RunResult(
            passed=holds is True,
            verdict=VERDICTS[holds],
            top=design.top,
            shares=design.shares,
            steps=tuple(steps),
            scope=_scope(outcomes, next(iter(proofs.values()))),
            verify=tuple(proofs.values()),
            cost=costs,
            targets=tuple(outcomes),
            report=report,
        )
        progress("Writing the report", 0, None)
        write_report(result, design, seed)
    return result


def _existing_design(source: Table, gen_options: dict[str, Any]) -> Design | None:
    """Open `source` if it is a design. A built-in name wins over a folder that bears it."""
    if not isinstance(source, str | os.PathLike) or os.fspath(source).lower() in catalogue.names():
        return None
    if not os.path.isdir(source) and Path(source).name != MANIFEST:
        return None
    design = load_design(source)
    for option, value in gen_options.items():
        if (option, value) != ("shares", design.shares):
            flag = option.replace("_", "-")
            raise InputError(f"--{flag} has no effect: {source} is a finished design. Drop it.")
    return design


def _target_names(target: str | Sequence[str] | None, design: Design | None) -> list[str]:
    if target is None:
        has_rtl = design is None or design.verilog
        has_c = design is None or design.c or design.c_cortex_m
        names = [name for name, runs in (("sim-rtl", has_rtl), ("sim-m4", has_c)) if runs]
    else:
        given = [target] if isinstance(target, str) else target
        names = [name.strip() for item in given for name in str(item).split(",")]
    if not names:
        raise InputError("There is no target to test on. Give --target, and a design with sources.")
    return list(dict.fromkeys(names))


def _require_tools(design: Design | None) -> None:
    if design is None or design.verilog:
        find_tool("yosys")
        find_tool("verilator")
    if design is None or design.c or design.c_cortex_m:
        find_tool("arm-none-eabi-gcc")


def _proof_steps(proofs: dict[str | None, VerifyResult]) -> Iterator[Step]:
    """Each core's proof repeats the checks of the RTL, which are listed once."""
    checks = [check for proof in proofs.values() for check in proof.checks]
    for name, holds, argument in dict.fromkeys((c.name, c.holds, c.argument) for c in checks):
        yield Step(name, "proof", holds, argument)


def _verilator_steps(design: Design, seed: int, progress: Progress) -> Iterator[Step]:
    if not design.verilog:
        return
    progress("Simulating in Verilator", 0, None)
    faults = find_wrong_answers([design], seed)
    tested = f"every input, in {SHARINGS_PER_INPUT} random sharings"
    if not faults:
        tested += "; -Wall has warnings" if lint_warnings(design) else "; clean under -Wall"
    yield Step("function, Verilator", "test", not faults, faults[0] if faults else tested)


def _unused_store_folder(folder: Path) -> Path:
    """A run never replaces the traces of another."""
    places = (folder / "traces" / f"run-{number}" for number in count(1))
    return next(place for place in places if not os.path.lexists(place))


def _scope(outcomes: Sequence[TargetOutcome], proof: VerifyResult) -> str:
    left_out = f" NOT checked: {', '.join(proof.unchecked)}." if proof.unchecked else ""
    measured = [outcome.target for outcome in outcomes if outcome.origin == "measured"]
    origins = " or ".join(sorted({outcome.origin for outcome in outcomes}))
    hardware = (
        f"Only the traces of {', '.join(measured)} were measured, and they hold for that board."
        if measured
        else "Nothing was measured on hardware"
        + (f": every trace is {origins}." if origins else ".")
    )
    return (
        "First order only: a first-order masking is expected to leak at higher orders. The proofs "
        "hold in the probing model, for this netlist and this binary. A t-test that finds nothing "
        f"is no proof. {hardware} Files checked: {', '.join(proof.files)}.{left_out}"
    )
