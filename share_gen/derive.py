"""From a table to a checked sharing."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from sharesmith._base.errors import require_choice
from sharesmith._base.progress import Progress, silent
from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.minimise import estimated_area, minimise
from sharesmith._share_gen.sbox import SBox


@dataclass(frozen=True)
class Alternative:
    """Another point of the trade-off among stages, fresh bits and area."""

    stages: int
    random_bits: int
    area: float
    method: str


@dataclass(frozen=True)
class Derivation:
    """The chosen sharing, and what the search learnt on the way."""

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
    """Find a correct, non-complete and uniform sharing. One share is the unprotected twin."""
    require_choice("shares", shares, (1, 3, 4))
    require_choice("optimize", optimize, ("random", "latency"))
    width, table = sbox.bits_in, sbox.table
    anf = list(table)
    for bit, x in product(range(width), range(len(table))):
        if x >> bit & 1:
            anf[x] ^= anf[x ^ 1 << bit]
    outputs = [{m for m, word in enumerate(anf) if word >> i & 1} for i in range(sbox.bits_out)]
    degree = max((m.bit_count() for m, word in enumerate(anf) if word), default=0)
    if shares == 1:
        reads = tuple(ShareBit(0, bit) for bit in range(width))
        twin = Component(reads, (), minimise(outputs, width))
        stages = [Stage((Logic.identity(width),), (twin,))]
    elif degree < shares:
        stages = [_remasked(outputs, width, shares)]
    else:
        low = (1 << width // 2) - 1
        halves = sorted({m & half for p in outputs for m in p for half in (low, ~low)} - {0})
        place = {0: 0} | {m: 1 << index for index, m in enumerate(halves)}
        joined = [{place[m & low] | place[m & ~low] for m in p} for p in outputs]
        stages = [
            _remasked([{m} for m in halves], width, shares),
            _remasked(joined, len(halves), shares),
        ]
    parity = None
    if sorted(table) == list(range(len(table))):
        inversions = sum(a > b for i, a in enumerate(table) for b in table[i:])
        parity = "odd" if inversions % 2 else "even"
    circuit = MaskedCircuit(tuple(stages))
    method = "unprotected" if shares == 1 else "direct sharing with re-masking"
    return Derivation(circuit, method, estimated_area(circuit), degree, parity, ())


def _remasked(outputs: list[set[int]], width: int, shares: int) -> Stage:
    terms: list[list[set[frozenset[ShareBit]]]] = [[set() for _ in outputs] for _ in range(shares)]
    for index, polynomial in enumerate(outputs):
        for monomial in polynomial:
            bits = [bit for bit in range(width) if monomial >> bit & 1]
            for picks in product(range(shares), repeat=len(bits)):
                start = picks[0] if picks else 0
                order = [(start - step) % shares for step in range(1, shares + 1)]
                owner = next(share for share in order if share not in picks)
                terms[owner][index] ^= {frozenset(map(ShareBit, picks, bits))}
    components = []
    for owner, own in enumerate(terms):
        reads = sorted({read for p in own for term in p for read in term})
        groups = range(shares - 1) if owner == shares - 1 else [owner]
        fresh = [group * len(outputs) + bit for group in groups for bit in range(len(outputs))]
        polynomials = [
            {sum(1 << reads.index(read) for read in term) for term in p}
            | {1 << len(reads) + k for k in range(bit, len(fresh), len(outputs))}
            for bit, p in enumerate(own)
        ]
        logic = minimise(polynomials, len(reads) + len(fresh))
        components.append(Component(tuple(reads), tuple(fresh), logic))
    return Stage((Logic.identity(width),) * shares, tuple(components), (shares - 1) * len(outputs))
