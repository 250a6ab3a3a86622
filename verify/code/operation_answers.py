"""Compares a lifted operation with the model, on random inputs. This is a test, not a proof."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.lift_operation import OperationRun
from sharesmith._masked_c.lift.operation import Operation
from sharesmith._masked_c.lift.operation_values import Evaluator
from sharesmith._masked_c.lift.words import ONES
from sharesmith._share_gen.cipher.model import Model, Request, Response

Example = tuple[Request, Response]


def examples(
    model: Model, operation: Operation, checks_tag: bool, generator: np.random.Generator
) -> list[Example]:
    """Draw one call. For a tag check, add one with each bit of the tag wrong in turn."""
    request = Request(
        operation.name,
        message=generator.bytes(operation.in_bytes),
        key=operation.fixed.get("key0", generator.bytes(operation.key_bytes)),
        nonce=operation.fixed.get("nonce", generator.bytes(operation.nonce_bytes)),
        ad=operation.fixed.get("ad", generator.bytes(operation.ad_bytes)),
    )
    if not checks_tag:
        return [(request, model.run(request))]
    sealed = model.run(replace(request, operation="encrypt"))
    right, size = replace(request, message=sealed.output, tag=sealed.tag), len(sealed.tag)
    tag, refusal = int.from_bytes(sealed.tag), Response(bytes(len(sealed.output)), accepted=False)
    wrong = (replace(right, tag=(tag ^ 1 << bit).to_bytes(size)) for bit in range(8 * size))
    return [(right, Response(request.message)), *((request, refusal) for request in wrong)]


def mismatch(
    run: OperationRun, revealed: int, known: Sequence[Example], generator: np.random.Generator
) -> str:
    """Name what the run gets wrong, among the examples for which it does reveal that bit."""
    assert run.status is not None
    heads = [run.status, *(reveal.word for reveal in run.reveals[:1])]
    words = [*heads, *(word for share in run.outputs.values() for word in share)]
    tag_bytes = run.operation.tag_bytes
    calls = [
        {"key": r.key, "in": r.message, "nonce": r.nonce, "ad": r.ad}
        | {"expected_tag": r.tag.ljust(tag_bytes, b"\0")}
        for r, _ in known
    ]
    rows = Evaluator(run, words, generator).values(calls)
    for (request, response), row in zip(known, rows, strict=True):
        if run.reveals and row[1] != revealed:
            continue
        if row[0] != (0 if response.accepted else ONES):
            kind = "right" if response.accepted else "wrong"
            return f"what it returns for a {kind} tag" if request.tag else "what it returns"
        found = _unshared(run, row[len(heads) :])
        expected = {"key": request.key, "out": response.output, "tag": response.tag}
        for name, value in expected.items():
            if found[name][: len(value)] != value:
                return {"key": "the key that it leaves", "out": "its output"}.get(name, "its tag")
    return ""


def keeps_key(run: OperationRun, generator: np.random.Generator) -> bool:
    """Whether a random key is left as it was, in whatever sharing."""
    if not (key := generator.bytes(run.operation.key_bytes)) or "key0" in run.operation.fixed:
        return True
    words = [word for share in run.outputs.values() for word in share]
    (row,) = Evaluator(run, words, generator).values([{"key": key}])
    return _unshared(run, row)["key"][: len(key)] == key


def _unshared(run: OperationRun, row: NDArray[np.uint32]) -> dict[str, bytes]:
    sums: dict[str, NDArray[np.uint32]] = {}
    for name, words in run.outputs.items():
        share, row = row[: len(words)], row[len(words) :]
        sums[name[:-1]] = share ^ sums.get(name[:-1], np.uint32(0))
    return {name: words.astype("<u4").tobytes() for name, words in sums.items()}
