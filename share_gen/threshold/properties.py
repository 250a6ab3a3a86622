"""The exact check of the three properties of a threshold implementation.

It reads the circuit alone, samples nothing, and refuses what it cannot prove. Each stage is
checked on every unmasked value that can reach it, so the proofs of the stages compose.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_, xor

import numpy as np

from sharesmith._share_gen.circuit import MaskedCircuit, Stage
from sharesmith._share_gen.gf2 import set_bits, transpose
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.symbolic import (
    Polynomial,
    SharingError,
    mask_tables,
    output_polynomials,
)

_MAX_MASKS = 24
_MAX_CASES = 1 << 26


def check_sharing(circuit: MaskedCircuit, sbox: SBox) -> None:
    """Raise `SharingError` unless every stage is proved correct, non-complete and uniform.

    With one share, only the function is checked.
    """
    if (circuit.bits_in, circuit.bits_out) != (sbox.bits_in, sbox.bits_out):
        raise SharingError(
            f"The sharing is not correct: it maps {circuit.bits_in} bits to {circuit.bits_out}, "
            f"and the table {sbox.bits_in} to {sbox.bits_out}."
        )
    values, width = list(range(len(sbox.table))), sbox.bits_in
    for number, stage in enumerate(circuit.stages, start=1):
        name = f"Stage {number}"
        _check_wiring(name, stage, circuit.shares, width)
        _check_non_completeness(name, stage)
        outputs = output_polynomials(stage)
        images = _unmasked_outputs(name, outputs, values, width)
        check_uniform(name, [row for share in outputs[1:] for row in share], set(values), width)
        values, width = images, stage.bits_out
    for x, (found, wanted) in enumerate(zip(values, sbox.table, strict=True)):
        if found != wanted:
            raise SharingError(
                f"The sharing is not correct: input {x:#x} gives {found:#x}, not {wanted:#x}."
            )


def check_uniform(
    name: str, rows: Sequence[Polynomial], secrets: Collection[int], secret_bits: int
) -> None:
    """Raise unless the rows are jointly uniform over the masks, for each of the secrets."""
    rows = _without_padded_rows(rows, secret_bits)
    if not rows:
        return
    support = reduce(or_, (monomial for row in rows for monomial in row.monomials), 0)
    masks = [variable for variable in set_bits(support) if variable >= secret_bits]
    distinct = sorted({secret & support: secret for secret in secrets}.values())
    if len(rows) > len(masks):
        raise SharingError(
            f"{name} is not uniform: {len(rows)} output bits depend on only {len(masks)} masks."
        )
    if len(masks) > _MAX_MASKS or len(distinct) << len(masks) > _MAX_CASES:
        raise SharingError(
            f"{name} cannot be proved uniform: {len(rows)} output bits depend on {len(masks)} "
            "masks, which are too many to enumerate."
        )
    for secret, table in zip(distinct, mask_tables(rows, masks, distinct), strict=True):
        counts = np.bincount(table, minlength=1 << len(rows))
        if counts.min() != counts.max():
            raise SharingError(
                f"{name} is not uniform: for input {secret:#x}, some output sharings are more "
                "likely than others."
            )


def _without_padded_rows(rows: Sequence[Polynomial], secret_bits: int) -> list[Polynomial]:
    """Drop rows under a one-time pad. The rest is uniform exactly if the whole is.

    A mask that is in no product can be cancelled from all rows but one, by adding that row to
    them. That row is then uniform, and independent of the others.
    """
    left = [(row, *_alone_and_multiplied(row)) for row in rows]
    while True:
        alone = reduce(or_, (entry[1] for entry in left), 0)
        multiplied = reduce(or_, (entry[2] for entry in left), 0)
        pads = (alone & ~multiplied) >> secret_bits
        if not pads:
            return [entry[0] for entry in left]
        pad = 1 << pads.bit_length() - 1 + secret_bits
        pivot, *others = [entry[0] for entry in left if entry[1] & pad]
        left = [entry for entry in left if not entry[1] & pad]
        left += [(row, *_alone_and_multiplied(row)) for row in (pivot ^ row for row in others)]


def _alone_and_multiplied(row: Polynomial) -> tuple[int, int]:
    alone = multiplied = 0
    for monomial in row.monomials:
        if monomial & monomial - 1:
            multiplied |= monomial
        else:
            alone |= monomial
    return alone, multiplied


def _unmasked_outputs(
    name: str, outputs: Sequence[Sequence[Polynomial]], values: Sequence[int], width: int
) -> list[int]:
    """Return what the output shares add up to, which no mask may change."""
    everywhere = (1 << len(values)) - 1
    columns = transpose(values, width)
    images = [0] * len(values)
    for bit, shares in enumerate(zip(*outputs, strict=True)):
        coefficients: dict[int, int] = defaultdict(int)
        for monomial in reduce(xor, shares).monomials:
            holds = everywhere
            for variable in set_bits(monomial & (1 << width) - 1):
                holds &= columns[variable]
            coefficients[monomial >> width] ^= holds
        for position in set_bits(coefficients.pop(0, 0)):
            images[position] |= 1 << bit
        if any(coefficients.values()):
            raise SharingError(
                f"{name} is not correct: the shares of output bit {bit} add up to a value that "
                "depends on the masks."
            )
    return images


def _check_non_completeness(name: str, stage: Stage) -> None:
    shares = len(stage.fronts)
    for index, component in enumerate(stage.components):
        if shares > 1 and len(component.shares_seen) == shares:
            raise SharingError(
                f"{name} is not non-complete: output share {index} reads all {shares} input shares."
            )


def _check_wiring(name: str, stage: Stage, shares: int, width: int) -> None:
    """Refuse any index that is out of range, as Python would wrap a negative one around."""
    sound = (
        len(stage.fronts) == len(stage.components) == shares
        and all(_is_wired(front, width) for front in stage.fronts)
        and all(
            _is_wired(part.logic, len(part.reads) + len(part.fresh))
            and len(part.logic.outputs) == stage.bits_out
            and all(0 <= index < stage.random_bits for index in part.fresh)
            and all(
                0 <= share < shares and 0 <= bit < len(stage.fronts[share].outputs)
                for share, bit in part.reads
            )
            for part in stage.components
        )
    )
    if not sound:
        raise SharingError(f"{name} is miswired: its widths or indices do not fit together.")


def _is_wired(logic: Logic, inputs: int) -> bool:
    return (
        logic.inputs == inputs
        and all(0 <= signal < inputs + len(logic.gates) for signal in logic.outputs)
        and all(
            0 <= operand < signal
            for signal, gate in enumerate(logic.gates, start=inputs)
            for operand in gate.operands
        )
    )
