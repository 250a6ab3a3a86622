"""Runs a cipher's C against its model. This is a test, not a proof."""

from __future__ import annotations

import inspect
import random
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sharesmith._base.cache import digest, keep, recall
from sharesmith._masked_c.execute.cipher_samples import Sample, Samples
from sharesmith._masked_c.execute.jobs import KEY_ENTRIES, EntryPoint, Job, WrongCode
from sharesmith._masked_c.execute.runners import CortexRunner, HostRunner, Runner
from sharesmith._masked_c.lift.interrupts import holds_interrupts
from sharesmith._masked_c.setup.cipher import NO_RANDOMNESS, WRONG_TAG
from sharesmith._masked_c.setup.record import SampleReport, SecondsLeft
from sharesmith._share_gen.cipher.design import CipherDesign

SHORT_SECONDS, LONG_SECONDS = 60, 1800
"""A call that takes longer is taken to hang."""
_KIND = "passed-runs"


class CipherTests:
    def __init__(self, design: CipherDesign) -> None:
        self._design = design

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self._design)

    def on_host(self, left: SecondsLeft) -> SampleReport:
        with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
            report = self.run(HostRunner(self._design, Path(folder), ["-O1"], True), True, left)
        return report._replace(files=[*report.files, *self._design.c])

    def in_emulator(
        self, sources: tuple[Path, ...], core: str, level: str, extras: bool, left: SecondsLeft
    ) -> SampleReport:
        built = replace(self._design, c_cortex_m=sources)
        with tempfile.TemporaryDirectory(prefix="sharesmith-") as folder:
            return self.run(CortexRunner(built, Path(folder), core, level, True), extras, left)

    def run(self, runner: Runner, extras: bool, left: SecondsLeft) -> SampleReport:
        """Run the samples, and with `extras` all of them."""
        samples, count = self._samples, 0
        for is_long, seconds in ((False, SHORT_SECONDS), (True, LONG_SECONDS)):
            each = samples.long if is_long else samples.short
            chosen = [sample for sample in each if extras or not sample.is_extra]
            count += len(chosen)
            if fault := _first_fault(self._design, runner, chosen, left, seconds):
                break
        agreed = f"{count:,} calls agree with the model ({samples.summary})"
        summary = f"its function alone, sampled and not proved: {agreed}"
        return SampleReport(fault, summary, samples.nist_files)


def _first_fault(
    design: CipherDesign,
    runner: Runner,
    samples: Sequence[Sample],
    left: SecondsLeft,
    seconds: float,
) -> str:
    """The emulator is slow, so it does not run the same code again on what that has passed."""
    rng = random.Random(0)
    jobs = [Job(design, s.request, rng, s.entry, s.failing_draw, s.misuse) for s in samples]
    calls = (repr(job.words).encode() + job.memory for job in jobs)
    judges = inspect.getsource(Job), inspect.getsource(_fault), inspect.getsource(_key_fault)
    key = runner.identity and digest([runner.identity, *judges, repr(samples), *calls])
    if not jobs or (key and recall(_KIND, key)):
        return ""
    answers = runner.answers(jobs, lambda: min(seconds, left() or seconds))
    for sample, job in zip(samples, jobs, strict=True):
        try:
            fault = _fault(design, sample, job, *next(answers))
        except WrongCode as error:
            fault = error.harm
        if fault:
            return f"In {sample}, the code {fault}."
    if key:
        keep(_KIND, key, True)
    return ""


def _fault(design: CipherDesign, sample: Sample, job: Job, result: int, memory: bytes) -> str:
    expected = sample.expected
    if sample.misuse:
        if result != sample.misuse.error:
            return f"returns {result}, not {sample.misuse.error}"
        return "" if job.is_untouched(memory) else "writes although it refuses the call"
    if sample.entry in KEY_ENTRIES:
        return _key_fault(sample, job, result, memory)
    response, has_failed = job.response(result, memory), job.source_failed(memory)
    status = NO_RANDOMNESS if has_failed else 0 if expected.accepted else WRONG_TAG
    if result != status:
        return f"returns {result}, not {status}"
    if has_failed:
        return "leaves output behind" if any(response.output + response.tag) else ""
    if sample.entry is EntryPoint.WHOLE and job.has_stale_key_share(memory):
        return "does not refresh every share of the key"
    if sample.entry is EntryPoint.CHANGING:
        return ""
    if sample.entry is EntryPoint.WINDOWED and not expected.accepted:
        # The header of code that leaves interrupts to its caller lets it hand that out.
        is_early = holds_interrupts(design) and job.has_output(memory)
        return "hands out plaintext before it has checked the tag" if is_early else ""
    if response.output != expected.output:
        return "differs from the model in its output"
    return "differs from the model in its tag" if response.tag != expected.tag else ""


def _key_fault(sample: Sample, job: Job, result: int, memory: bytes) -> str:
    status = NO_RANDOMNESS if job.source_failed(memory) else 0
    if result != status:
        return f"returns {result}, not {status}"
    if status:
        return "" if job.is_untouched(memory) else "does not leave the key as it was"
    if sample.entry is EntryPoint.WIPE_KEY:
        return "" if job.has_wiped_key(memory) else "does not set the key, and only it, to zeros"
    job.response(result, memory)  # raises unless the shares add up to the key
    return "" if job.has_random_key_shares(memory) else "does not mask the key with random words"
