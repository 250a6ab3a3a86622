"""A sharing that a search offers."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._share_gen.circuit import MaskedCircuit, ShareBit


@dataclass(frozen=True)
class Candidate:
    """A circuit, and a sentence that says how it was found.

    `guards` is set on a sharing that is fit for a guarded layer: the input share bits that each
    box hands on to the next ones, in place of their fresh bits.
    """

    circuit: MaskedCircuit
    method: str
    guards: tuple[ShareBit, ...] | None = None
