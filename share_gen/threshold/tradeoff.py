"""The trade-off among stages, fresh bits and area, and the rules that pick a point of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import le

from sharesmith._share_gen.threshold.candidate import Candidate
from sharesmith._share_gen.threshold.minimise import estimated_area

_AREA_RATIO = 1.5
# Below 100 GE one register layer alone exceeds the ratio, which would rule out every pipeline.
_AREA_MARGIN = 50
_RULE = (
    f"the fewest fresh bits within {_AREA_RATIO} times the smallest area found "
    f"(or within {_AREA_MARGIN} GE of it)"
)
OBJECTIVES = {"random": _RULE, "latency": f"the fewest stages, then among those {_RULE}"}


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
    smallest = min(point.area for point in eligible)
    limit = max(_AREA_RATIO * smallest, smallest + _AREA_MARGIN)
    affordable = (point for point in eligible if point.area <= limit)
    return points.index(min(affordable, key=lambda p: (p.random_bits, p.area, p.stages)))
