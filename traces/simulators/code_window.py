"""Follows an experiment's operation through compiled code, and finds the steps of its window."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError
from sharesmith._masked_c.lift.elf import Image
from sharesmith._masked_c.lift.lift_operation import OperationRun, lift_operation
from sharesmith._masked_c.lift.operation import Operation
from sharesmith._masked_c.lift.operation_values import Evaluator
from sharesmith._masked_c.lift.words import Op, Taint
from sharesmith._share_gen.cipher.model import Request
from sharesmith._traces.campaign.cipher_experiment import CipherExperiment

_TRIALS = 16
# The shares of a constant come from random words alone.
_MASKED = (Taint.SHARE | Taint.RANDOM).value
_WHOLE = "This code's rounds cannot be told apart, so the trace covers the whole operation."


def operation_of(experiment: CipherExperiment) -> Operation:
    """Return the call, with the value of each public input."""
    design, request = experiment.design, experiment.request(0)
    shape = (design.top, experiment.operation, design.shares, 0, len(request.message))
    is_key_public = design.key_plain and design.shares > 1
    fixed = {"nonce": request.nonce, "expected_tag": request.tag.ljust(design.cipher.tag_bytes)}
    return replace(
        Operation.of(design.cipher, *shape),
        key_shares=1 if design.key_plain else design.shares,
        fixed=fixed | ({"key0": request.key} if is_key_public else {}),
    )


def follow(image: Image, experiment: CipherExperiment) -> OperationRun:
    """Lift the whole operation. A tag comparison fails in it, as it does in the campaign."""
    return lift_operation(image, operation_of(experiment), revealed=0)


def require_right_answer(run: OperationRun, experiment: CipherExperiment) -> None:
    """Compare one call, under random masks, with the model."""
    design, request = experiment.design, experiment.request(experiment.probe_values[0])
    response = design.model().run(request)
    expected = {"out": response.output, "tag": response.tag}
    shares = [f"{name}{k}" for name in expected for k in range(design.shares)]
    words = [word for share in shares for word in run.outputs[share]]
    verdicts = [reveal.word for reveal in run.reveals]
    evaluator = Evaluator(run, [*words, *verdicts], np.random.default_rng(0))
    row = evaluator.values([_call(request)])[0]
    for name, value in expected.items():
        found, row = np.split(row, [design.shares * len(run.outputs[f"{name}0"])])
        total = np.bitwise_xor.reduce(found.reshape(design.shares, len(found) // design.shares))
        if not total.astype("<u4").tobytes().startswith(value) or (name == "tag" and row.any()):
            raise InputError(
                f"The compiled {run.operation.function} does not compute {design.cipher.name}, so "
                f"its traces would mean nothing. Run 'sharesmith verify' on {design.directory}."
            )


@dataclass(frozen=True)
class CodeWindow:
    """`shown` and `judged` are steps, and `starts` has the first step of each layer.

    `summary` says what a trace covers.
    """

    shown: range
    judged: range
    starts: tuple[int, ...]
    rounds: tuple[int, ...]
    summary: str

    def after(self, step: int) -> str:
        """Return some words on the round of a step, to follow its instruction."""
        layers = bisect_right(self.starts, step)
        return f", in or after round {self.rounds[layers - 1]}" if layers else ""


def find_window(run: OperationRun, experiment: CipherExperiment) -> CodeWindow:
    """Deal the products of each call of the primitive, and of each gap, out to its layers.

    Equal rounds get their own products exactly. Unequal ones, as in PRINCE, shift a little.
    """
    placement, products = experiment.placement, _product_steps(run, experiment)
    edges = [edge for call in run.primitive_calls for edge in (call.start, call.stop)]
    sections = np.split(products, np.searchsorted(products, edges))
    spans: list[range] = []
    for section, count in Counter(layer.section for layer in placement.layers).items():
        if section >= len(sections) or len(sections[section]) < count:
            whole = range(run.steps)
            return CodeWindow(whole, whole, (), (), f"{experiment.summary} {_WHOLE}")
        spans += [range(part[0], part[-1] + 1) for part in np.array_split(sections[section], count)]
    shown, judged = placement.shown, placement.judged
    return CodeWindow(
        shown=range(
            spans[shown.start - 1].stop if shown.start else 0,
            spans[shown.stop].start if shown.stop < len(spans) else run.steps,
        ),
        judged=range(spans[judged.start].start, spans[judged.stop - 1].stop),
        starts=tuple(span.start for span in spans),
        rounds=placement.round_numbers,
        summary=experiment.summary,
    )


def _product_steps(run: OperationRun, experiment: CipherExperiment) -> NDArray[np.int64]:
    """List the steps that multiply two shared words. An OR of disjoint bits is only wiring."""
    words, is_shared = run.trace.words, run.trace.taints & _MASKED > 0
    found = np.flatnonzero(np.isin(words[:, 0], (Op.AND, Op.BIC, Op.OR)))
    found = found[is_shared[words[found, 1]] & is_shared[words[found, 2]]]
    is_or = words[found, 0] == Op.OR
    if is_or.any():
        generator = np.random.default_rng(0)
        values = (generator.bytes(experiment.varied_bytes) for _ in range(_TRIALS))
        calls = [_call(experiment.request(int.from_bytes(value))) for value in values]
        pairs = Evaluator(run, words[found[is_or], 1:].ravel().tolist(), generator).values(calls)
        found = np.delete(found, np.flatnonzero(is_or)[~(pairs[:, ::2] & pairs[:, 1::2]).any(0)])
    return np.searchsorted(run.trace.steps[:, 2], found, side="right") - 1


def _call(request: Request) -> dict[str, bytes]:
    return {"key": request.key, "in": request.message}
