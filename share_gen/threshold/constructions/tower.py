"""Plans for inversion in GF(256), through its subfields.

With d = x^17 in GF(16), the inverse is x^16 / d; with e = d^5 in GF(4), 1/d is d^4 / e; and
1/e is linear. Every wire is handled as a truth table over the S-box's input, so each linear
layer, the box's own affine maps included, is found by solving for it.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import xor

from sharesmith._share_gen.gf2 import Span, transpose
from sharesmith._share_gen.threshold.constructions.builder import Builder
from sharesmith._share_gen.threshold.constructions.plan import Factor, PlainStage
from sharesmith._share_gen.threshold.constructions.power_map import PowerMap
from sharesmith._share_gen.threshold.native import improve

INVERSION = 127  # 254 up to squarings
_ALWAYS = (1 << 256) - 1

_Values = Sequence[int]  # a field element for each input of the box
_Wires = list[int]  # truth tables
_Pairs = list[tuple[int, int]]


class Tower:
    """One random choice of bases. An element of GF(16) has the nine wires of Karatsuba's method."""

    def __init__(self, power_map: PowerMap, table: Sequence[int], rng: random.Random) -> None:
        self._field = field = power_map.field
        self._inputs, self._outputs = transpose(range(256), 8), transpose(table, 8)
        x = power_map.elements
        self._thirds = [field.powers[51 * k] for k in rng.sample(range(5), 3)]
        self._halves = [
            self._trace(self._scaled(x, field.powers[k + 17 * rng.randrange(15)]), 4, 8)
            for k in rng.sample(range(17), 2)
        ]
        self._norm = self._power(x, 17)
        self._a, self._b = map(self._karatsuba, self._halves)
        self._x = [*_basis(self._a), *_basis(self._b)]
        self._d = self._karatsuba(self._norm)

    def four_quadratic_stages(self) -> list[PlainStage]:
        e_inverse = self._gf4_wires(self._power(self._norm, 10))
        d_inverse = self._karatsuba(self._power(self._norm, 14))
        d0, d1 = self._d[:3], self._d[3:6]
        with_d = [*self._x, *_basis(self._d)]
        with_e = [*with_d, *e_inverse[:2]]
        with_inverse = [*self._x, *_basis(d_inverse)]
        return [
            _solve(self._inputs, _times([self._a], self._b), with_d),
            _solve(with_d, _times([d0], d1), with_e),
            _solve(with_e, _times([d0, d1], e_inverse), with_inverse),
            _solve(with_inverse, _times([self._a, self._b], d_inverse), self._outputs),
        ]

    def three_quadratic_stages(self) -> list[PlainStage]:
        """Compute d; then z = x * d^8 and d^6; then their product."""
        z, d8, d6 = self._detour()
        with_d = [*self._x, *_basis(self._d)]
        with_d6 = [*_basis(z[0]), *_basis(z[1]), *_basis(d6)]
        return [
            _solve(self._inputs, _times([self._a], self._b), with_d),
            _solve(with_d, [*_times([self._a, self._b], d8), *self._d6_products()], with_d6),
            _solve(with_d6, _times(z, d6), self._outputs),
        ]

    def two_cubic_stages(self) -> list[PlainStage]:
        """Compute z = x * d^8 and d; then z * d^6."""
        z, d8, d6 = self._detour()
        d, z_bits = _basis(self._d), [*_basis(z[0]), *_basis(z[1])]
        with_d, with_d6 = [*self._x, *d], [*z_bits, *_basis(d6)]
        # The product in the tower's own basis, which is cheaper to repeat than the box's.
        quotient = [self._karatsuba(self._product(half, 14)) for half in self._halves]
        result = [*_basis(quotient[0]), *_basis(quotient[1])]
        norm = _times([self._a], self._b)
        return [
            _with_cubic(
                _solve(self._inputs, norm, [*z_bits, *d], z_bits),
                [
                    _solve(self._x, norm, with_d),
                    _solve(with_d, _times([self._a, self._b], d8), z_bits),
                ],
                [_factor(Span([_ALWAYS, *self._inputs]), wire) for wire in self._x],
            ),
            _with_cubic(
                _solve([*z_bits, *d], [], self._outputs, result),
                [
                    _solve([*z_bits, *d], self._d6_products(), with_d6),
                    _solve(with_d6, _times(z, d6), result),
                ],
                [Factor(1 << bit) for bit in range(12)],
            ),
        ]

    def _detour(self) -> tuple[list[_Wires], _Wires, _Wires]:
        """Return the wires of the halves of x * d^8, of d^8 and of d^6."""
        z = [self._karatsuba(self._product(half, 8)) for half in self._halves]
        d8, d6 = (self._karatsuba(self._power(self._norm, exponent)) for exponent in (8, 6))
        return z, d8, d6

    def _d6_products(self) -> _Pairs:
        d = _basis(self._d)
        return [(d[i], d[j]) for i in range(4) for j in range(i)]

    def _product(self, values: _Values, norm_exponent: int) -> _Values:
        return list(map(self._field.multiply, values, self._power(self._norm, norm_exponent)))

    def _karatsuba(self, values: _Values) -> _Wires:
        thirds = (self._trace(self._scaled(values, scale), 2, 4) for scale in self._thirds)
        return [wire for third in thirds for wire in self._gf4_wires(third)]

    def _gf4_wires(self, values: _Values) -> _Wires:
        scaled = (self._scaled(values, self._field.powers[85 * k]) for k in range(3))
        return [transpose(self._trace(each, 1, 2), 1)[0] for each in scaled]

    def _trace(self, values: _Values, down_to: int, bits: int) -> _Values:
        conjugates = [self._power(values, 1 << shift) for shift in range(0, bits, down_to)]
        return [reduce(xor, column) for column in zip(*conjugates, strict=True)]

    def _power(self, values: _Values, exponent: int) -> _Values:
        return [self._field.power(value, exponent) for value in values]

    def _scaled(self, values: _Values, scale: int) -> _Values:
        return [self._field.multiply(value, scale) for value in values]


def _basis(karatsuba: _Wires) -> _Wires:
    return [*karatsuba[0:2], *karatsuba[3:5]]


def _times(elements: Sequence[_Wires], common: _Wires) -> _Pairs:
    return [pair for element in elements for pair in zip(element, common, strict=True)]


def _factor(affine: Span, wire: int) -> Factor:
    choice = affine.coordinates(wire)
    return Factor(choice >> 1, bool(choice & 1))


def _solve(
    state: _Wires, products: _Pairs, targets: _Wires, cubic: Sequence[int] = ()
) -> PlainStage:
    """Express the targets in the state, the products and the outputs of a cubic part."""
    affine = Span([_ALWAYS, *state])
    terms = Span(affine.basis)
    useful = [(a, b) for a, b in products if terms.add(a & b)]
    terms = Span([*terms.basis, *cubic])
    choices = [terms.coordinates(target) for target in targets]
    linear = [choice >> 1 & (1 << len(state)) - 1 for choice in choices]
    sums = tuple(dict.fromkeys(mask for mask in linear if mask))
    return PlainStage(
        len(state),
        sums,
        tuple((_factor(affine, a), _factor(affine, b)) for a, b in useful),
        tuple(
            (choice >> len(state) + 1) << len(sums) | (1 << sums.index(mask) if mask else 0)
            for choice, mask in zip(choices, linear, strict=True)
        ),
        sum((choice & 1) << bit for bit, choice in enumerate(choices)),
    )


def _with_cubic(
    plan: PlainStage, steps: Sequence[PlainStage], inputs: Sequence[Factor]
) -> PlainStage:
    """Give a plan its cubic part: quadratic plans, one after the other, with no register."""
    builder = Builder()
    wires = [builder.input(bit).flipped(factor.negated) for bit, factor in enumerate(inputs)]
    for step in steps:
        masks = [*step.sums, *(factor.mask for pair in step.products for factor in pair)]
        sums = dict(zip(masks, builder.linear(wires, masks), strict=True))
        terms = [sums[mask] for mask in step.sums]
        for pair in step.products:
            terms.append(builder.multiply(*(sums[mask].flipped(flip) for mask, flip in pair)))
        outputs = builder.linear(terms, step.outputs)
        wires = [wire.flipped(step.constant >> bit & 1) for bit, wire in enumerate(outputs)]
    logic = improve(builder.logic(range(len(inputs)), wires), 2)
    return replace(plan, cubic=logic, cubic_inputs=tuple(factor.mask for factor in inputs))
