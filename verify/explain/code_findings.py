"""What is wrong with a compiled function, in its author's terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sharesmith._masked_c.lift.program import (
    Effect,
    LiftError,
    Transition,
    WordProgram,
    describe_instruction,
    inputs_reaching,
)
from sharesmith._masked_c.lift.signature import Signature
from sharesmith._verify.code.word_circuit import LaneCircuit
from sharesmith._verify.exact.outcome import Counterexample

_MAX_NAMES = 12


@dataclass(frozen=True)
class CodeFinding:
    """`effect` is an `Effect`, or "value", "branch", "address", "interrupt" or "function".

    `reason` says all of it in a sentence or two. `shares` are the words of x that meet, and
    `secrets` two inputs that the probes tell apart, bit by bit; a wrong function has one input,
    and no instruction. `step` is also the sample at which a simulator shows the leak.
    """

    reason: str
    effect: str
    address: int | None = None
    instruction: str = ""
    source: str = ""
    place: str = ""
    step: int | None = None
    shares: tuple[str, ...] = ()
    secrets: tuple[dict[str, int], ...] = ()


def dependence_finding(error: LiftError, signature: Signature) -> CodeFinding:
    shares = _input_names(signature, error.inputs)
    where = describe_instruction(error.at, error.source)
    return CodeFinding(
        reason=f"At {where}, the {error.dependence} depends on {_listed(shares)}.",
        effect=error.dependence,
        address=error.at.address,
        instruction=error.at.text,
        source=error.source,
        shares=shares,
    )


def leak_findings(
    program: WordProgram,
    lanes: LaneCircuit,
    changes: Sequence[Transition],
    example: Counterexample,
    by_value: bool,
) -> tuple[CodeFinding, ...]:
    """Describe each probe of a set that leaks."""
    bits = program.signature.bits_in
    positions = sorted({lanes.nodes[node].secret // bits for node in example.shares})
    secrets = tuple(_named(lanes, values, positions, bits) for values in example.secrets)
    told_apart = _told_apart(lanes, example.secrets, positions, bits)
    subject = "That tells" if len(changes) == 1 else "With the other probes, that tells"
    findings = []
    for change in changes:
        words = [change.new] if by_value else [change.old, change.new]
        executed = program.steps[change.step]
        event = _event(program, change, by_value)
        reaching = inputs_reaching(program.words, words)
        findings.append(
            CodeFinding(
                reason=f"At {program.describe(change.step)}, {event}. {subject} {told_apart}.",
                effect="value" if by_value else change.effect.value,
                address=executed.address,
                instruction=executed.text,
                source=program.source_line(executed.address),
                place=change.place,
                step=change.step,
                shares=tuple(n for n in _input_names(program.signature, reaching) if n[0] == "x"),
                secrets=secrets,
            )
        )
    return tuple(findings)


def function_finding(
    program: WordProgram, lanes: LaneCircuit, position: int, example: Counterexample
) -> CodeFinding:
    signature, values = program.signature, example.secrets[0]
    wrong = _input(lanes, values, position, signature.bits_in)
    return CodeFinding(
        reason=f"For {wrong}, the shares of y from {signature.function} can differ from the table.",
        effect="function",
        secrets=(_named(lanes, values, [position], signature.bits_in),),
    )


def _told_apart(
    lanes: LaneCircuit, secrets: Sequence[Sequence[int]], positions: Sequence[int], bits: int
) -> str:
    """Name only the lanes in which the two inputs differ."""
    inputs = [[_input(lanes, values, at, bits) for values in secrets] for at in positions]
    differing = [pair for pair in inputs if len(set(pair)) > 1] or inputs
    text = " from ".join(", ".join(side) for side in zip(*differing, strict=True))
    return text if len(differing) == len(inputs) else f"{text}, with the other lanes unchanged"


def _event(program: WordProgram, change: Transition, by_value: bool) -> str:
    new = _origin(program, change.new)
    if by_value:
        return f"the value is {new}"
    place = "" if change.effect in (Effect.RESULT, Effect.SHIFTER) else f" ({change.place})"
    return f"{change.effect.value}{place}: {new} replaces {_origin(program, change.old)}"


def _origin(program: WordProgram, word: int) -> str:
    names = _input_names(program.signature, inputs_reaching(program.words, [word]))
    if not names:
        return "a public word"
    return f"a word made of {_listed(names)}" if program.words[word].operands else names[0]


def _input_names(signature: Signature, inputs: Sequence[int]) -> tuple[str, ...]:
    width, count = signature.bits_in, signature.shares * signature.bits_in
    return tuple(
        f"x[{index // width}][{index % width}]" if index < count else f"rnd[{index - count}]"
        for index in inputs
    )


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")


def _input(lanes: LaneCircuit, values: Sequence[int], position: int, bits: int) -> str:
    value = sum(values[position * bits + bit] << bit for bit in range(bits))
    return f"input {value:#x} in lane {lanes.lanes[position]}"


def _named(
    lanes: LaneCircuit, values: Sequence[int], positions: Sequence[int], bits: int
) -> dict[str, int]:
    secrets = (position * bits + bit for position in positions for bit in range(bits))
    return {lanes.secret_names[secret]: values[secret] for secret in secrets}
