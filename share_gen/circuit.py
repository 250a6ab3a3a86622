"""The masked circuit: the one form of a sharing that both back ends read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sharesmith._share_gen.logic import Logic, Word


class ShareBit(NamedTuple):
    """One bit that belongs to one share."""

    share: int
    bit: int


@dataclass(frozen=True)
class Component:
    """A component function: it computes one output share and misses an input share.

    The inputs of `logic` are `reads`, which are outputs of the stage's fronts, and then `fresh`,
    which counts among the stage's own random bits.
    """

    reads: tuple[ShareBit, ...]
    fresh: tuple[int, ...]
    logic: Logic

    @property
    def shares_seen(self) -> tuple[int, ...]:
        return tuple(sorted({read.share for read in self.reads}))


@dataclass(frozen=True)
class Stage:
    """The logic between two register layers.

    Input share i first passes through `fronts[i]`, which sees no other share. That is the place
    for affine layers and for terms that several components use. `components[i]` gives output
    share i.
    """

    fronts: tuple[Logic, ...]
    components: tuple[Component, ...]
    random_bits: int = 0

    @property
    def bits_in(self) -> int:
        return self.fronts[0].inputs

    @property
    def bits_out(self) -> int:
        return len(self.components[0].logic.outputs)

    def evaluate(
        self, shares: Sequence[Sequence[Word]], fresh: Sequence[Word], ones: Word
    ) -> list[list[Word]]:
        """Map bitsliced words, indexed by share and bit, to the output shares."""
        terms = [front.evaluate(x, ones) for front, x in zip(self.fronts, shares, strict=True)]
        return [
            component.logic.evaluate(
                [terms[share][bit] for share, bit in component.reads]
                + [fresh[index] for index in component.fresh],
                ones,
            )
            for component in self.components
        ]


@dataclass(frozen=True)
class MaskedCircuit:
    """Stages with a register layer between each two. One share is the unprotected twin.

    The first stage reads the lowest random bits, the next stage those that follow, and so on.
    """

    stages: tuple[Stage, ...]

    @property
    def shares(self) -> int:
        return len(self.stages[0].fronts)

    @property
    def bits_in(self) -> int:
        return self.stages[0].bits_in

    @property
    def bits_out(self) -> int:
        return self.stages[-1].bits_out

    @property
    def latency(self) -> int:
        return len(self.stages) - 1

    @property
    def random_bits(self) -> int:
        return self.first_random_bit(len(self.stages))

    def first_random_bit(self, stage: int) -> int:
        """Return where a stage's own random bits start among those of the circuit."""
        return sum(earlier.random_bits for earlier in self.stages[:stage])

    def evaluate(
        self, shares: Sequence[Sequence[Word]], fresh: Sequence[Word], ones: Word
    ) -> list[list[Word]]:
        """Map bitsliced words, indexed by share and bit, to the output shares."""
        state = [list(share) for share in shares]
        for index, stage in enumerate(self.stages):
            state = stage.evaluate(state, fresh[self.first_random_bit(index) :], ones)
        return state
