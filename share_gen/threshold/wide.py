"""Sharings for any table of up to 8 bits, from the constructions that fit it."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise, product
from math import prod

from sharesmith._base.progress import Progress, silent
from sharesmith._share_gen.circuit import MaskedCircuit, Stage
from sharesmith._share_gen.gf2 import (
    Span,
    normal_forms,
)
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.constructions.bias import Spectrum, is_enumerable
from sharesmith._share_gen.threshold.constructions.low_degree import plan_in_basis, smallest_plans
from sharesmith._share_gen.threshold.constructions.padding import padded_circuit
from sharesmith._share_gen.threshold.constructions.plan import PlainStage, random_layout, share_plan
from sharesmith._share_gen.threshold.constructions.power_map import (
    PowerMap,
    find_power_map,
    power_chain,
)
from sharesmith._share_gen.threshold.constructions.splitting import random_split
from sharesmith._share_gen.threshold.constructions.toffoli import peel
from sharesmith._share_gen.threshold.constructions.tower import INVERSION, Tower
from sharesmith._share_gen.threshold.native import improve
from sharesmith._share_gen.threshold.tradeoff import Candidate, estimated_area

# Every budget counts work, so that a seed gives the same result on any machine.
_SPLITS = 48
_PLANS = 48
_KEPT = 4
_LAYOUTS = 32
_TABULATED_SHARINGS = 1 << 26
_PEEL_STEPS = 500
_PEEL_WALKS = {2: 24, 3: 12, 4: 4}  # by the number of stages
_PEELS_KEPT = 24
_TOWERS = 40
_LONGEST_CHAIN = 4


def wide_candidates(
    sbox: SBox, shares: int, seed: int = 0, progress: Progress = silent
) -> Iterator[Candidate]:
    """Yield uniform sharings. At least one has the fewest stages that the degree allows."""
    search = _Search(sbox, shares, seed)
    constructions = (search.splits, search.one_stage, search.peeled, search.power_maps)
    found: list[Candidate] = []
    for done, construction in enumerate(constructions):
        progress("Trying constructions", done, len(constructions))
        found += construction()
    progress("Trying constructions", len(constructions), len(constructions))
    best = _undominated(found)
    for done, candidate in enumerate(best, start=1):
        stages = tuple(map(_polished, candidate.circuit.stages))
        progress("Minimising gates", done, len(best))
        yield replace(candidate, circuit=MaskedCircuit(stages))


class _Search:
    """Each public method is one construction, which yields nothing where it does not apply."""

    def __init__(self, sbox: SBox, shares: int, seed: int) -> None:
        self._sbox, self._shares, self._seed = sbox, shares, seed
        self._rng = random.Random(seed)
        self._functions = normal_forms(sbox.table, sbox.bits_out)
        self._degree = sbox.degree
        self._is_wide_permutation = sbox.bits_in >= 5 and sbox.is_permutation

    def splits(self) -> Iterator[Candidate]:
        for degrees in self._schedules():
            drawn = (
                random_split(self._functions, self._sbox.bits_in, degrees, self._rng)
                for _ in range(_SPLITS)
            )
            for plans in self._smallest(drawn):
                sizes = " and ".join(str(plan.inputs) for plan in plans[1:])
                method = f"products of {sizes} intermediate values" if sizes else "direct sharing"
                yield self._candidate(plans, method)

    def one_stage(self) -> Iterator[Candidate]:
        sbox, shares, rng = self._sbox, self._shares, self._rng
        if not 2 <= self._degree < shares:
            return
        plans = smallest_plans(self._functions, sbox.bits_in, shares, _PLANS, rng)[:_KEPT]
        direct = [self._candidate([plan], "direct sharing") for plan in plans]
        yield from direct
        if direct[0].circuit.random_bits and is_enumerable(sbox.bits_in, sbox.bits_out, shares):
            for stage in self._least_biased(plans):
                method = "direct sharing with correction terms"
                if stage.random_bits:
                    method += ", and fresh bits along its biased output directions"
                yield Candidate(MaskedCircuit((stage,)), method)

    def peeled(self) -> Iterator[Candidate]:
        if not self._is_wide_permutation or self._degree < 2:
            return
        quadratic = self._fewest_stages(3)
        if 1 < (fewest := self._fewest_stages(self._shares)) < quadratic:
            yield from self._peeled_in([3] * fewest)
        for stages in range(max(2, quadratic), quadratic + 2):
            found = list(self._peeled_in([2] * stages))
            yield from found
            if _is_any_free(found):
                return

    def power_maps(self) -> Iterator[Candidate]:
        if not self._is_wide_permutation or self._degree < 3:
            return
        power_map = find_power_map(self._sbox.table)
        if power_map is None:
            return
        if (power_map.field.bits, power_map.exponent) == (8, INVERSION):
            yield from self._towers(power_map)
            return
        for highest in range(2, self._shares):
            chain = power_chain(power_map.field, power_map.exponent, highest, _LONGEST_CHAIN)
            if chain and len(chain) > 1:
                steps = ", then ".join(f"x^{exponent}" for exponent in chain)
                method = f"a power map of GF(2^{power_map.field.bits}) as {steps}"
                yield self._candidate(self._chain_plans(power_map, chain), method)

    def _fewest_stages(self, shares: int) -> int:
        """Return the bound from the degree: each stage multiplies it by at most shares - 1."""
        return next(stages for stages in range(1, 9) if (shares - 1) ** stages >= self._degree)

    def _schedules(self) -> list[list[int]]:
        """List the degrees that the stages may have: all 2, and any shorter list with a 3."""
        quadratic = self._fewest_stages(3)
        fewest = self._fewest_stages(self._shares)
        shorter = product((2, 3), repeat=fewest) if fewest < quadratic else ()
        return [[2] * quadratic, *(list(d) for d in shorter if prod(d) >= self._degree)]

    def _peeled_in(self, degrees: Sequence[int]) -> Iterator[Candidate]:
        """Start walks until one has met a split that needs no fresh bits."""
        method = f"{len(degrees)} layers of Toffoli gates"
        for walk in range(_PEEL_WALKS[len(degrees)]):
            rng = random.Random(f"{self._seed} {walk}")
            splits = peel(self._sbox.table, degrees, _PEEL_STEPS, rng)
            found = [
                self._candidate(map(self._plain_plan, stages), method)
                for stages in islice(splits, _PEELS_KEPT)
            ]
            yield from found
            if _is_any_free(found):
                return

    def _least_biased(self, plans: Sequence[PlainStage]) -> Iterator[Stage]:
        """Try ways to deal the terms out to the output shares, and correct the best ones."""
        rng, shares = self._rng, self._shares
        budget = _TABULATED_SHARINGS >> max(16, self._sbox.bits_in * shares)
        stages = [share_plan(plan, shares) for plan in plans]
        for _ in range(min(_LAYOUTS, budget // 8)):
            stages.append(share_plan(rng.choice(plans), shares, random_layout(shares, rng)))
        for spectrum in sorted(map(Spectrum, stages), key=lambda s: len(s.biased))[:_KEPT]:
            yield spectrum.uniform_stage(rng)
            spectrum.add_corrections(budget // _KEPT, rng)
            yield spectrum.uniform_stage(rng)

    def _towers(self, power_map: PowerMap) -> Iterator[Candidate]:
        towers = [Tower(power_map, self._sbox.table, self._rng) for _ in range(_TOWERS)]
        method = "inversion in GF(2^8), through GF(16)"
        for plans in self._smallest(tower.four_quadratic_stages() for tower in towers):
            yield self._candidate(plans, f"{method} and GF(4)")
        towers.sort(key=lambda tower: self._area(tower.three_quadratic_stages()))
        for tower in towers[:_KEPT]:
            yield self._candidate(tower.three_quadratic_stages(), method)
            if self._shares == 4:
                yield self._candidate(tower.two_cubic_stages(), f"{method} with cubic power maps")

    def _chain_plans(self, power_map: PowerMap, chain: Sequence[int]) -> Iterator[PlainStage]:
        """Plan each power map. The first and the last take in the box's affine maps."""
        field, bits = power_map.field, power_map.field.bits
        states = [range(1 << bits), power_map.elements]
        for exponent in chain:
            states.append([field.power(value, exponent) for value in states[-1]])
        states = [states[0], *states[2:-1], self._sbox.table]
        for inputs, outputs in pairwise(states):
            table = [output for _, output in sorted(zip(inputs, outputs, strict=True))]
            yield smallest_plans(normal_forms(table, bits), bits, self._shares, _KEPT, self._rng)[0]

    def _plain_plan(self, table: Sequence[int]) -> PlainStage:
        bits = self._sbox.bits_in
        outputs = Span(1 << bit for bit in range(bits))
        return plan_in_basis(normal_forms(table, bits), bits, outputs, self._rng, whole=False)

    def _smallest(self, drawn: Iterable[Sequence[PlainStage]]) -> list[tuple[PlainStage, ...]]:
        return sorted(dict.fromkeys(map(tuple, drawn)), key=self._area)[:_KEPT]

    def _area(self, plans: Sequence[PlainStage]) -> float:
        return estimated_area(MaskedCircuit(tuple(share_plan(p, self._shares) for p in plans)))

    def _candidate(self, plans: Iterable[PlainStage], method: str) -> Candidate:
        return Candidate(padded_circuit(plans, self._shares), method)


def _is_any_free(candidates: Iterable[Candidate]) -> bool:
    return any(candidate.circuit.random_bits == 0 for candidate in candidates)


def _undominated(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep the candidates that no other matches in stages, fresh bits and area at once."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: estimated_area(c.circuit)):
        circuit = candidate.circuit
        if not any(
            other.circuit.latency <= circuit.latency
            and other.circuit.random_bits <= circuit.random_bits
            for other in kept
        ):
            kept.append(candidate)
    return kept


def _polished(stage: Stage) -> Stage:
    """Minimise the gates of each front and component. Their functions stay as they are."""
    front = improve(stage.fronts[0], 2)
    components = (replace(part, logic=improve(part.logic, 2)) for part in stage.components)
    return Stage((front,) * len(stage.fronts), tuple(components), stage.random_bits)
