"""The trade-off among stages, fresh bits and area, and the rules that pick a point of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import le

from sharesmith._share_gen.candidate import Candidate
from sharesmith._share_gen.minimise import estimated_area

OBJECTIVES = ("random", "latency")
AREA_ALLOWANCE = 1.5


@dataclass(frozen=True)
class Alternative:
    """A point of the trade-off. The area is an estimate, in gate equivalents."""

    stages: int
    random_bits: int
    area: float
    method: str

    @classmethod
    def of(cls, candidate: Candidate) -> Alternative:
        circuit = candidate.circuit
        area = estimated_area(circuit)
        return cls(len(circuit.stages), circuit.random_bits, area, candidate.method)

    @property
    def costs(self) -> tuple[int, int, float]:
        return self.stages, self.random_bits, self.area


def frontier(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep the candidates that no other matches in all three costs, from the fewest stages up."""
    costed = [(Alternative.of(candidate).costs, candidate) for candidate in candidates]
    kept: dict[tuple[int, int, float], Candidate] = {}
    for costs, candidate in sorted(costed, key=lambda pair: pair[0]):
        if not any(all(map(le, other, costs)) for other in kept):
            kept[costs] = candidate
    return list(kept.values())


def choose(points: Sequence[Alternative], optimize: str) -> int:
    """Return the index of the point that an objective asks for. Area settles a tie."""
    eligible = list(points)
    if optimize == "latency":
        fewest = min(point.stages for point in points)
        eligible = [point for point in points if point.stages == fewest]
    limit = AREA_ALLOWANCE * min(point.area for point in eligible)
    affordable = (point for point in eligible if point.area <= limit)
    return points.index(min(affordable, key=lambda p: (p.random_bits, p.area, p.stages)))
