"""`run`: from a table or a cipher to a proof, a TVLA verdict and a report."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._base.files import PathLike
from sharesmith._base.provenance import Usage, collecting
from sharesmith._base.tools import find_tool
from sharesmith._commands.common.audit import PACKAGES, Tools, command_line, hashes_of, tools_of
from sharesmith._commands.common.bars import progress_bars
from sharesmith._commands.cost.command import cost
from sharesmith._commands.gen.command import MAX_SEED, Table, gen
from sharesmith._commands.run.checks import TRANSITIONS, prove, verilator_steps
from sharesmith._commands.run.leakage_test import CampaignSettings, TargetOutcome, assess_target
from sharesmith._commands.run.report import write_report
from sharesmith._commands.run.report_place import REPORT, check_report_place
from sharesmith._commands.run.result import VERDICTS, RunResult, Step
from sharesmith._commands.run.source import existing_design, refuse_campaign
from sharesmith._commands.verify.result import VerifyResult
from sharesmith._masked_rtl.fpga.completeness import SharesMerged
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty, liberty_files
from sharesmith._masked_rtl.physical.tables import default_liberty
from sharesmith._share_gen.cipher.design import CipherDesign, open_design
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.design import Sources
from sharesmith._share_gen.design_files import check_folder
from sharesmith._traces.boards.registry import check_cipher_board
from sharesmith._traces.campaign.choices import choose_experiment
from sharesmith._traces.campaign.experiment import Experiment, ExperimentOptions, Value
from sharesmith._traces.targets import (
    MAX_TRACES,
    SIMULATORS,
    TargetOptions,
    core_of,
    default_traces,
    open_target,
)
from sharesmith._verify.explain.findings import all_hold

_FEWEST_TRACES = 100
_EXTRAS = ("scared", "chipwhisperer")


def run(
    source: Table | Cipher,
    *,
    output: PathLike,
    shares: int | None = None,
    target: str | Sequence[str] | None = None,
    n: int | None = None,
    optimize: str | None = None,
    name: str | None = None,
    bits_out: int | None = None,
    base: int | None = None,
    interface: str | None = None,
    unroll: int | None = None,
    clock_gating: bool = False,
    hold: int | None = None,
    plaintext: str | None = None,
    model: str | None = None,
    seed: int = 0,
    fixed: Value | None = None,
    key: Value | None = None,
    vary: str | None = None,
    window: str | None = None,
    rounds: int | None = None,
    operation: str | None = None,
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
    liberty: Liberty = None,
) -> RunResult:
    """Generate, prove, cost and test a design, and write `report.html` in `output`.

    `source` is what `gen` takes, or the folder of a design, which is then judged as it stands. Each
    target (by default `sim-rtl` and `sim-m4`) runs `n` traces for several fixed inputs, each with
    its masks-off control. A board's traces are kept; a simulator's only with `keep_traces`.
    For a cipher, `key` is "shared" or "plain" as for `gen`, or else a key as for `capture`.
    The proofs cover glitches and transitions, unless `model` is "glitch". With `liberty`, the
    RTL is proved, costed and simulated on those cells.
    """
    arguments = dict(locals())
    folder, cells = Path(output), liberty_files(liberty)
    report = folder / REPORT
    chosen: dict[str, Any] = {"shares": shares, "optimize": optimize, "name": name}
    chosen |= {"bits_out": bits_out, "base": base, "interface": interface, "unroll": unroll}
    chosen |= {"clock_gating": clock_gating or None, "hold": hold, "plaintext": plaintext}
    if isinstance(key, str) and key.lower() in ("shared", "plain"):
        chosen["key"], key = key.lower(), None
    gen_options = {k: value for k, value in chosen.items() if value is not None}
    design = existing_design(source, gen_options)
    if isinstance(source, Iterator):
        source = list(source)
    names = _target_names(target, design)
    options = TargetOptions.of(arguments | {"liberty": cells})
    options.check(names)
    if model is not None:
        require_choice("--model", model, ("glitch", "transition"))
    seed = require_integer("--seed", seed, 0, MAX_SEED)
    n = None if n is None else require_integer("-n", n, _FEWEST_TRACES, MAX_TRACES)
    varied, on_core = ExperimentOptions.of(arguments | {"key": key}), None in map(core_of, names)
    if design:
        choose_experiment(design, varied, on_core=on_core)
        for target_name in names if isinstance(design, CipherDesign) else ():
            check_cipher_board(target_name)
    else:
        refuse_campaign(source, gen_options, varied, names)
    _require_tools(design)
    check_folder(folder)
    check_report_place(report)

    design = design or open_design(gen(source, output=folder, seed=seed, **gen_options))
    # If this run is cut short, an earlier verdict must not stand beside its design.
    report.unlink(missing_ok=True)
    has_c = bool(design.c or design.c_cortex_m)
    cores = sorted({core_of(name) for name in names} - {None}, key=str) if has_c else []
    subject = choose_experiment(design, varied, on_core=on_core)
    with collecting() as usage, progress_bars() as progress:
        proofs, steps = prove(design, cores or [None], model, cells)
        steps += verilator_steps(design, seed, cells, progress)
        # The cost and the traces of a design that computes something else would mean nothing.
        is_wrong = any(step.passed is False and "function" in step.name for step in steps)
        findings = [check.finding for proof in proofs for check in proof.checks]
        is_wrong |= any(finding and finding.is_wrong_function for finding in findings)
        progress("Measuring the cost", 0, None)
        # A core's energy takes minutes to simulate, and is left to `cost`.
        is_core = isinstance(design, CipherDesign)
        costs = None if is_wrong else cost(design.directory, liberty=cells, area_only=is_core)
        outcomes: list[TargetOutcome] = []
        stores = _unused_store_folder(folder)
        for target_name in [] if is_wrong else names:
            is_simulator = target_name in SIMULATORS
            plan = CampaignSettings(
                traces=n or default_traces(target_name),
                seed=seed,
                folder=stores if keep_traces or not is_simulator else None,
                scheduler=scheduler if is_simulator else None,
                liberty=cells if target_name == "sim-rtl" else (),
            )
            lut_step = f"non-completeness, {target_name}"
            try:
                with open_target(subject, target_name, options, progress) as device:
                    if design.shares > 1 and "lut_check" in device.settings:
                        steps.append(Step(lut_step, "test", True, device.settings["lut_check"]))
                    outcomes.append(assess_target(subject, target_name, device, plan, progress))
            except SharesMerged as error:
                steps.append(Step(lut_step, "test", False, str(error)))
        steps += [_tvla_step(outcome, steps) for outcome in outcomes]
        holds = all_hold(step.passed for step in steps if step.counts)
        result = RunResult(
            passed=holds is True,
            verdict=VERDICTS[holds],
            top=design.top,
            shares=design.shares,
            caveat=design.caveat,
            steps=tuple(steps),
            scope=_scope(subject, outcomes, proofs[0]),
            verify=proofs,
            cost=costs,
            targets=tuple(outcomes),
            report=report,
            tools=_tools(usage, proofs[0], source, arguments, gen_options),
        )
        progress("Writing the report", 0, None)
        write_report(result, design, seed)
    return result


def _tools(
    usage: Usage,
    proof: VerifyResult,
    source: object,
    arguments: Mapping[str, Any],
    gen_options: Mapping[str, Any],
) -> Tools:
    """A source that no command line can hold is repeated from the design that it became."""
    arguments = {**arguments, "scope": None}
    if not isinstance(source, str | os.PathLike):
        source = arguments["output"]
        arguments = {name: value for name, value in arguments.items() if name not in gen_options}
    timed = default_liberty() if "sta" in usage.programs and not arguments["liberty"] else None
    files = [Path(file) for file in (source, arguments["bitstream"], timed) if file]
    extras = [name for name in _EXTRAS if find_spec(name)]
    command = command_line(run, [source], arguments)
    return tools_of(usage, hashes_of(files) | proof.tools.inputs, command, [*PACKAGES, *extras])


def _target_names(target: str | Sequence[str] | None, design: Sources | None) -> list[str]:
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


def _require_tools(design: Sources | None) -> None:
    if design is None or design.verilog:
        find_tool("yosys")
        find_tool("verilator")
    if design is None or design.c or design.c_cortex_m:
        find_tool("arm-none-eabi-gcc")
        find_tool("cc")


def _tvla_step(outcome: TargetOutcome, steps: Sequence[Step]) -> Step:
    reason = outcome.reason
    is_explained = any(step.name == TRANSITIONS and step.passed is False for step in steps)
    if is_explained and outcome.passed is False and outcome.target == "sim-rtl":
        reason += (
            ". This core is built for latency, and its failed verdict with transitions "
            "explains such a leak"
        )
    return Step(f"TVLA, {outcome.target}", outcome.origin, outcome.passed, reason)


def _unused_store_folder(folder: Path) -> Path:
    """A run never replaces the traces of another."""
    places = (folder / "traces" / f"run-{number}" for number in count(1))
    return next(place for place in places if not os.path.lexists(place))


def _scope(subject: Experiment, outcomes: Sequence[TargetOutcome], proof: VerifyResult) -> str:
    left_out = f" NOT checked: {', '.join(proof.unchecked)}." if proof.unchecked else ""
    measured = [outcome.target for outcome in outcomes if outcome.origin == "measured"]
    origins = " or ".join(sorted({outcome.origin for outcome in outcomes}))
    hardware = (
        f"Only the traces of {', '.join(measured)} were measured, and they hold for that board."
        if measured
        else "Nothing was measured on hardware"
        + (f": every trace is {origins}." if origins else ".")
    )
    tested = f" {subject.summary}" if subject.summary and outcomes else ""
    shares = "; ".join(map(" ^ ".join, proof.sharings)) or "nothing"
    return (
        "First order only: a first-order masking is expected to leak at higher orders. The proofs "
        f"hold in the probing model ({proof.model}), for this netlist and this binary. Taken as "
        f"shares: {shares}. A t-test that finds nothing is no proof.{tested} {hardware} "
        f"Files checked: {', '.join(proof.files)}.{left_out}"
    )
