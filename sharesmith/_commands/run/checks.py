"""The steps of `run` that take no traces: the proofs, and the test in Verilator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sharesmith._base.progress import Progress
from sharesmith._commands.run.result import RunStep
from sharesmith._commands.verify.command import verify
from sharesmith._commands.verify.result import VerifyResult
from sharesmith._masked_rtl.emit.core.hold import held_response
from sharesmith._masked_rtl.emit.interfaces import design_interface
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._masked_rtl.simulate.core_verilog import run_on_verilator
from sharesmith._masked_rtl.simulate.verilator import (
    SHARINGS_PER_INPUT,
    find_wrong_answers,
    lint_warnings,
)
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.workload import requests_at_the_limit, sample_requests
from sharesmith._share_gen.design import Design
from sharesmith._share_gen.design_files import is_unedited

_EVIDENCE = {"proof": "proof", "sample": "test"}


def prove(
    design: Design | CipherDesign, cores: Sequence[str | None], model: str | None, liberty: Liberty
) -> tuple[tuple[VerifyResult, ...], list[RunStep]]:
    """Return a proof for each core, and their steps. Each repeats the RTL's, listed once.

    A verdict on more than `model` asks for is reported, and does not count.
    """
    proofs = tuple(
        verify(design.directory, core=core, model=model, liberty=liberty or None) for core in cores
    )
    steps = [
        RunStep(check.name, _EVIDENCE[check.evidence], check.holds, check.argument, counts)
        for proof in proofs
        for checks, counts in ((proof.checks, True), (proof.beside, False))
        for check in checks
    ]
    return proofs, list(dict.fromkeys(steps))


def verilator_steps(
    design: Design | CipherDesign, seed: int, liberty: Liberty, progress: Progress
) -> Iterator[RunStep]:
    if not design.verilog:
        return
    if liberty and not is_unedited(design):
        reason = "it is left out, since Verilator has no models of the cells of --liberty"
        yield RunStep("function, Verilator", "test", None, reason, counts=False)
        return
    progress("Simulating in Verilator", 0, None)
    if isinstance(design, CipherDesign):
        faults, tested = _against_model(design, seed)
    else:
        faults = find_wrong_answers([design], seed)
        tested = f"every input, in {SHARINGS_PER_INPUT} random sharings"
    if not faults:
        tested += "; -Wall has warnings" if lint_warnings(design) else "; clean under -Wall"
    yield RunStep("function, Verilator", "test", not faults, faults[0] if faults else tested)


def _against_model(design: CipherDesign, seed: int) -> tuple[list[str], str]:
    samples, model = sample_requests(design.program, seed), design.model()
    requests = [
        request for request in samples if request.operation in design_interface(design).operations
    ]
    requests += requests_at_the_limit(design.program, design.hold) if design.hold else []
    responses = run_on_verilator(design, requests, seed % (1 << 31))
    faults = [
        f"the core differs from the model in '{request.operation}', with {len(request.ad)} bytes "
        f"of associated data and {len(request.message)} of input"
        for request, response in zip(requests, responses, strict=True)
        if response != held_response(request, model.run(request), design.hold)
    ]
    return faults, f"{len(requests)} random operations give the model's results, with random masks"
