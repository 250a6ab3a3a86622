"""Three sharings that compute their table and yet leak. Each builder returns (circuit, sbox)."""

from dataclasses import dataclass
from functools import reduce
from operator import and_, xor

from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.logic import Gate, Logic
from sharesmith._share_gen.sbox.table import SBox

SHARES = 3


@dataclass
class _Signal:
    """Records the gates that an expression takes."""

    gates: list
    inputs: int
    index: int

    def _gate(self, op, other):
        self.gates.append(Gate(op, (self.index, other.index)))
        return _Signal(self.gates, self.inputs, self.inputs + len(self.gates) - 1)

    def __xor__(self, other):
        return self._gate("xor", other)

    def __and__(self, other):
        return self._gate("and", other)


def _stage(width, seen, outputs):
    """`outputs(x, i)` gives output share i from `x[share][bit]`, for the shares in `seen(i)`."""
    components = []
    for share in range(SHARES):
        reads = [ShareBit(s, bit) for s in seen(share) for bit in range(width)]
        gates = []
        signals = {read: _Signal(gates, len(reads), k) for k, read in enumerate(reads)}
        x = {s: [signals[s, bit] for bit in range(width)] for s in seen(share)}
        results = tuple(signal.index for signal in outputs(x, share))
        components.append(Component(tuple(reads), (), Logic(len(reads), tuple(gates), results)))
    return Stage((Logic.identity(width),) * SHARES, tuple(components))


def _others(share):
    return (share + 1) % SHARES, (share + 2) % SHARES


def _every(share):
    return range(SHARES)


def _product(x, share, a, b):
    """One share of the direct sharing of a product, which on its own is not uniform."""
    p, q = (x[other] for other in _others(share))
    return (p[a] & p[b]) ^ (p[a] & q[b]) ^ (q[a] & p[b])


def _toffoli(target, a, b):
    def outputs(x, share):
        bits = list(x[_others(share)[0]])
        bits[target] ^= _product(x, share, a, b)
        return bits

    return outputs


_FIRST, _SECOND = _toffoli(2, 0, 1), _toffoli(0, 2, 3)


def _two_toffolis():
    middle = [x ^ (x & x >> 1 & 1) << 2 for x in range(16)]
    return SBox("toffolis", tuple(x ^ (x >> 2 & x >> 3 & 1) for x in middle), 4)


def sound_design():
    """Two Toffoli gates with a register layer between them: the control for the three below."""
    return MaskedCircuit((_stage(4, _others, _FIRST), _stage(4, _others, _SECOND))), _two_toffolis()


def component_sees_every_share():
    """Share 0 is computed from the unmasked input, so it leaks even without glitches."""

    def outputs(x, share):
        if share:
            return x[share]
        a, b, c, d = (reduce(xor, (x[s][bit] for s in range(SHARES))) for bit in range(4))
        c ^= a & b
        return [bit ^ x[1][k] ^ x[2][k] for k, bit in enumerate([a ^ (c & d), b, c, d])]

    return MaskedCircuit((_stage(4, _every, outputs),)), _two_toffolis()


def register_layer_removed():
    """The sound design in one stage: glitches of the first gate run into the second."""

    def outputs(x, share):
        return _SECOND({other: _FIRST(x, other) for other in _others(share)}, share)

    return MaskedCircuit((_stage(4, _every, outputs),)), _two_toffolis()


def non_uniform_first_stage():
    """Both stages are non-complete and the output is uniform, but a product between them is not."""

    def first(x, share):
        return [*x[_others(share)[0]], _product(x, share, 0, 1)]

    def second(x, share):
        return _toffoli(3, 4, 2)(x, share)[:4]

    table = tuple(x ^ reduce(and_, (x, x >> 1, x >> 2, 1)) << 3 for x in range(16))
    stages = _stage(4, _others, first), _stage(5, _others, second)
    return MaskedCircuit(stages), SBox("triple_and", table, 4)


BROKEN_DESIGNS = (component_sees_every_share, register_layer_removed, non_uniform_first_stage)
