"""Runs a description, and returns its program."""

from __future__ import annotations

import random
from dataclasses import replace
from functools import partial

from sharesmith._share_gen.cipher import program as ir
from sharesmith._share_gen.cipher.language.bits import ONE, ZERO, constant
from sharesmith._share_gen.cipher.language.declaration import Cipher, Description
from sharesmith._share_gen.cipher.language.operation import Operation, Variant, with_release
from sharesmith._share_gen.cipher.language.refusal import MeaningError, Place, Unroll
from sharesmith._share_gen.cipher.recording.meaning import same_in_each_pass
from sharesmith._share_gen.cipher.recording.outputs import check_outputs
from sharesmith._share_gen.cipher.recording.recorder import Recorder
from sharesmith._share_gen.cipher.recording.snapshot import Change, Snapshot
from sharesmith._share_gen.ciphers import built_in


def trace(
    cipher: Cipher, variant: Variant | None = None, *, compact: bool = False, check: bool = True
) -> ir.Program:
    """With `compact`, the description may spend cycles to save area.

    Without `check`, each body runs once, and nothing makes sure that the program is what the
    Python means.
    """
    variant = variant or Variant()
    registers: dict[str, ir.Register] = {}
    names = ["encrypt"] if variant.only_encrypts else list(cipher.operations)
    # The tests check the built-in descriptions, which saves each command the time.
    checked = check and cipher is not built_in().get(cipher.name)
    unrolled: dict[Place, str] = {}
    operations = {}
    for name in names:
        form = (variant, compact, checked)
        operations[name], loops = _trace_operation(cipher, name, registers, *form)
        unrolled |= loops
    if unrolled:
        notes = (
            f"The loop in line {place.line} is unrolled, at a cost in area and code: it {reason}."
            for place, reason in unrolled.items()
        )
        cipher = replace(cipher, warning=" ".join([cipher.warning, *notes]).strip())
    return ir.Program(cipher, registers, operations, caller_pads=variant.caller_pads)


def _trace_operation(
    cipher: Cipher,
    name: str,
    registers: dict[str, ir.Register],
    variant: Variant,
    compact: bool,
    checked: bool,
) -> tuple[ir.Body, dict[Place, str]]:
    """Return the body, and the loops that had to be unrolled, each with its reason."""
    description, single_block = cipher.operations[name], bool(cipher.output_bytes)
    roots: list[tuple[str, object]] = [(name, description), ("padding", cipher.padding)]
    # A function can import this generator of numbers for itself, where no global shows it.
    roots.append(("random", random.getstate))
    unrolled: dict[Place, str] = {}

    def snapshot() -> Snapshot:
        return Snapshot(root for _, root in roots if checked)

    def changed_since(before: Snapshot) -> Change | None:
        pairs = [(label, root, root) for label, root in roots if checked]
        return before.difference(snapshot(), pairs, same_in_each_pass)

    def record() -> ir.Body:
        op = Operation(cipher, name, variant, compact)
        inputs = [op.key, op.nonce]
        inputs += [op.block] if single_block else [op.empty_ad, op.empty_message]
        inputs += [op.tag] if op.decrypting else []
        recorder = Recorder(registers, inputs, roots, unrolled, checked)
        recorder.cached_code |= start.cached_code
        return recorder.record(description, op)

    start = snapshot()
    while True:
        try:
            body = record()
            # An operation is recorded once and runs many times, like the body of a loop.
            if changed := changed_since(start):
                after = snapshot()
                if record() != body or changed_since(after):
                    raise _outlives(_start_of(description), "This operation", changed)
            break
        except Unroll as wanted:
            if changed := changed_since(start):
                subject = f"This loop {wanted.reason}. It cannot be unrolled, as its operation"
                raise _outlives(wanted.place, subject, changed) from None
            unrolled[wanted.place] = wanted.reason
    if unrolled:
        body = ir.transform(body, _without_fixed_branch)
    check_outputs(cipher, name, body)
    if single_block:
        return (ir.Blocks("message", "one", constant(1, 1), with_release(body)),), unrolled
    return body, unrolled


def _without_fixed_branch(statement: ir.Statement) -> ir.Body:
    if isinstance(statement, ir.When) and statement.condition.wires[0] in (ZERO, ONE):
        return statement.body if statement.condition.wires[0] == ONE else statement.otherwise
    return (statement,)


def _outlives(place: Place, subject: str, change: Change) -> MeaningError:
    return MeaningError(
        place,
        f"{subject} {change}, which outlives the call. Create it inside the "
        "operation, or compute it beforehand.",
    )


def _start_of(description: Description) -> Place:
    while isinstance(description, partial):
        description = description.func
    code = getattr(description, "__code__", None)
    return Place(code.co_filename, code.co_firstlineno) if code else Place(repr(description), 0)
