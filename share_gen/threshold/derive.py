"""From a table to a checked sharing."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._base.errors import require_choice, require_integer
from sharesmith._base.progress import Progress, silent
from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.gf2 import normal_forms, set_bits
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold import stored
from sharesmith._share_gen.threshold.decompose import decomposed_candidates
from sharesmith._share_gen.threshold.native import minimise
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.tradeoff import (
    OBJECTIVES,
    Alternative,
    Candidate,
    choose,
    frontier,
)
from sharesmith._share_gen.threshold.wide import wide_candidates

SHARE_COUNTS = (1, 3, 4)


@dataclass(frozen=True)
class Derivation:
    """The chosen sharing, what the table is like, and the other points of the trade-off."""

    circuit: MaskedCircuit
    method: str
    area: float
    degree: int
    parity: str | None
    alternatives: tuple[Alternative, ...]


def derive(
    sbox: SBox,
    shares: int,
    *,
    optimize: str = "random",
    seed: int = 0,
    progress: Progress = silent,
    use_cache: bool = True,
) -> Derivation:
    """Find a correct, non-complete and uniform sharing. One share is the unprotected twin.

    A built-in table gets its stored results, whatever the seed, unless `use_cache` is off.
    The chosen sharing is checked exactly either way.
    """
    require_choice("shares", shares, SHARE_COUNTS)
    require_choice("optimize", optimize, OBJECTIVES)
    seed = require_integer("seed", seed, 0, 2**64 - 1)
    candidates = stored.load(sbox, shares) if use_cache else []
    candidates = candidates or search(sbox, shares, seed, progress)
    points = [Alternative.of(candidate) for candidate in candidates]
    index = choose(points, optimize)
    circuit, chosen = candidates[index].circuit, points.pop(index)
    check_sharing(circuit, sbox)
    return Derivation(circuit, chosen.method, chosen.area, sbox.degree, sbox.parity, tuple(points))


def search(sbox: SBox, shares: int, seed: int = 0, progress: Progress = silent) -> list[Candidate]:
    """Return the best sharings that any method finds, one for each point of the trade-off."""
    if shares == 1:
        return [_twin(sbox)]
    progress("Decomposing", 0, 1)
    decomposed = decomposed_candidates(sbox, shares, seed)
    progress("Decomposing", 1, 1)
    return frontier([*decomposed, *wide_candidates(sbox, shares, seed, progress)])


def _twin(sbox: SBox) -> Candidate:
    polynomials = [list(set_bits(form)) for form in normal_forms(sbox.table, sbox.bits_out)]
    reads = tuple(ShareBit(0, bit) for bit in range(sbox.bits_in))
    component = Component(reads, (), minimise(polynomials, sbox.bits_in, effort=2))
    stage = Stage((Logic.identity(sbox.bits_in),), (component,))
    return Candidate(MaskedCircuit((stage,)), "the table itself, with no masks")
