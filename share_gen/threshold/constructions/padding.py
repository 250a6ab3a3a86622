"""Makes a shared stage of any width uniform, by giving every output bit a one-time pad.

A row is a bit of output share 1 or higher: share 0 follows from the others, and takes up what
is added to them. A pad is a mask that the rows still to be padded use in no product. It comes,
in order of preference, from the stage's own linear part, from a correction term, or fresh.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from sharesmith._share_gen.circuit import MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._share_gen.threshold.constructions.builder import Builder
from sharesmith._share_gen.threshold.constructions.plan import (
    PlainStage,
    share_plan,
    visible_shares,
)
from sharesmith._share_gen.threshold.symbolic import input_shares

# Pairs of an output share and an input share, which add up to zero. On four shares they pad the
# cubic row 1 with input share 3, which no quadratic term multiplies, and deal out the rest anew.
_ROTATION = ((1, 1), (1, 3), (2, 3), (2, 0), (3, 0), (0, 1))


class Addition(NamedTuple):
    """An input share bit, or the number of a fresh bit, that is added to one output share bit."""

    target: ShareBit
    source: ShareBit | int


@dataclass(frozen=True)
class _Uses:
    """The masks that a signal adds, and a superset of those that it multiplies."""

    added: int = 0
    multiplied: int = 0

    def __xor__(self, other: _Uses) -> _Uses:
        return _Uses(self.added ^ other.added, self.multiplied | other.multiplied)

    def __and__(self, other: _Uses) -> _Uses:
        return _Uses(0, self.added | other.added | self.multiplied | other.multiplied)

    __or__ = __and__


_Rows = Mapping[ShareBit, _Uses]
_Inputs = Sequence[Sequence[_Uses]]  # by share and bit


def padded_circuit(plans: Iterable[PlainStage], shares: int) -> MaskedCircuit:
    """Share each plan and make it uniform."""
    return MaskedCircuit(tuple(padded(share_plan(plan, shares)) for plan in plans))


def padded(stage: Stage) -> Stage:
    """Return a uniform stage. The given one has no fresh bits, and comes from `share_plan`."""
    width, shares = stage.bits_in, len(stage.fronts)
    inputs = input_shares(stage, lambda k: _Uses(1 << k if k >= width else 0))
    outputs = stage.evaluate(inputs, [], _Uses())
    rows = {
        ShareBit(share, bit): uses
        for share in range(1, shares)
        for bit, uses in enumerate(outputs[share])
    }
    additions: list[Addition] = []
    fresh = 0
    while left := _unpadded(rows)[0]:
        if correction := _correction(rows, inputs):
            rows = _corrected(rows, correction, inputs)
            additions += correction
        else:
            row = _most_obstructive(left)
            del rows[row]
            additions += both_ends(row, fresh)
            fresh += 1
    return with_additions(stage, additions)


def both_ends(row: ShareBit, source: ShareBit | int) -> list[Addition]:
    """Add a source to a row and to share 0, which keeps the sum of the shares."""
    return [Addition(row, source), Addition(ShareBit(0, row.bit), source)]


def with_additions(stage: Stage, additions: Sequence[Addition]) -> Stage:
    """Return the stage with an XOR for each addition. Equal additions cancel."""
    components = []
    for share, component in enumerate(stage.components):
        builder = Builder()
        keys: list[Hashable] = [*component.reads, *component.fresh]
        wires = builder.embed(component.logic, [builder.input(key) for key in keys])
        own = [addition for addition in additions if addition.target.share == share]
        sources = list(dict.fromkeys(addition.source for addition in own))
        masks = [0] * len(wires)
        for target, source in own:
            masks[target.bit] ^= 1 << sources.index(source)
        extras = builder.linear([builder.input(source) for source in sources], masks)
        pairs = zip(wires, extras, strict=True)
        components.append(builder.component([builder.add(pair) for pair in pairs]))
    fresh = [index + 1 for component in components for index in component.fresh]
    return Stage(stage.fronts, tuple(components), max(fresh, default=0))


def _unpadded(rows: _Rows) -> tuple[dict[ShareBit, _Uses], int]:
    """Remove the rows that have a pad. Return the others, and the masks that served as pads."""
    left, spent = dict(rows), 0
    while pads := _union(uses.added for uses in left.values()) & ~_multiplied(left):
        pad = 1 << pads.bit_length() - 1
        holders = [row for row, uses in left.items() if uses.added & pad]
        pivot = left.pop(min(holders, key=lambda row: left[row].multiplied.bit_count()))
        left.update({row: left[row] ^ pivot for row in holders if row in left})
        spent |= pad
    return left, spent


def _correction(rows: _Rows, inputs: _Inputs) -> list[Addition] | None:
    """Find correction terms that leave fewer rows without a pad."""
    left, spent = _unpadded(rows)
    for correction in _promising_corrections(left, spent | _multiplied(left), inputs):
        if len(_unpadded(_corrected(rows, correction, inputs))[0]) < len(left):
            return correction
    return None


def _promising_corrections(rows: _Rows, taken: int, inputs: _Inputs) -> Iterator[list[Addition]]:
    """Yield sharings of zero that bring a mask which is not `taken` into one of the rows."""
    shares, width = len(inputs), len(inputs[0])
    ordered = sorted(rows, key=lambda row: -rows[row].multiplied.bit_count())
    for row in ordered:
        common = visible_shares(row.share, shares) & visible_shares(0, shares)
        for share, bit in product(sorted(common, reverse=True), range(width)):
            if inputs[share][bit].added & ~taken:
                yield both_ends(row, ShareBit(share, bit))
    for row, bit in product(ordered, range(width)):
        if shares == 4 and row.share == 1 and not _multiplied(rows) >> 3 * width + bit & 1:
            yield [Addition(ShareBit(k, row.bit), ShareBit(j, bit)) for k, j in _ROTATION]


def _corrected(
    rows: _Rows, correction: Iterable[Addition], inputs: _Inputs
) -> dict[ShareBit, _Uses]:
    corrected = dict(rows)
    for target, source in correction:
        if target in corrected and isinstance(source, ShareBit):
            corrected[target] ^= inputs[source.share][source.bit]
    return corrected


def _most_obstructive(rows: _Rows) -> ShareBit:
    """Pick a row that multiplies masks which few others do: they are the nearest to being pads."""
    users = {
        mask: sum(uses.multiplied >> mask & 1 for uses in rows.values())
        for mask in set_bits(_multiplied(rows))
    }
    return max(rows, key=lambda row: sum(users[m] ** -2 for m in set_bits(rows[row].multiplied)))


def _multiplied(rows: _Rows) -> int:
    return _union(uses.multiplied for uses in rows.values())


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
