"""A lifted function as a circuit of single bits.

Lane k is bit k of every word of x and rnd: one S-box, whose secret and masks are its own. Bits that
read no lane in common are therefore independent, and can be decided apart.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from sharesmith._masked_c.lift.program import WordProgram, cone
from sharesmith._masked_c.lift.words import BITWISE, Op
from sharesmith._verify.code.word_cuts import find_cuts
from sharesmith._verify.exact.circuit import Circuit, Node

MAX_NODES = 2_000_000
_LANES = range(32)
_ZERO, _ONE = 0, 1
_TRUTH = {Op.XOR: 0b0110, Op.AND: 0b1000, Op.BIC: 0b0010, Op.OR: 0b1110}
_NOT = 0b01


class TooLarge(Exception):
    """The circuit would have more than `MAX_NODES` nodes."""


def lane_circuits(program: WordProgram, observed: Iterable[int]) -> Iterator[LaneCircuit]:
    """Yield circuits that together stand for all 32 lanes.

    Where every operation is bitwise, lanes differ only in the bits of constants, so one lane of
    each kind is enough. A shift, a sum or a product makes all lanes one circuit.
    """
    needed = cone(program.words, [*observed, *program.outputs])
    words = [program.words[word] for word in needed]
    if any(word.operands and word.op not in BITWISE for word in words):
        yield LaneCircuit(program, needed, _LANES, {})
        return
    constants = [word.first for word in words if word.op == Op.CONSTANT]
    kinds = {tuple(value >> lane & 1 for value in constants): lane for lane in reversed(_LANES)}
    for lane in sorted(kinds.values()):
        yield LaneCircuit(program, needed, [lane], find_cuts(program, needed, lane))


class LaneCircuit:
    """Some lanes of a program. Secret `i * bits_in + b` is bit b of the i-th of them."""

    def __init__(
        self,
        program: WordProgram,
        needed: Sequence[int],
        lanes: Sequence[int],
        cuts: dict[int, list[int]],
    ) -> None:
        self.lanes = lanes
        self._program = program
        self._nodes = [Node("gate", truth=_ZERO), Node("gate", truth=_ONE)]
        self._lanes_read = [0, 0]
        self._gates: dict[tuple[int, ...], int] = {}
        # A word that is live across cuts has a new version, of registers, after each of them.
        self._versions: dict[int, list[list[int]]] = {}
        self._born: dict[int, int] = {}
        signature = program.signature
        self._shares = [
            [self._share(share, bit, position) for position in range(len(lanes))]
            for share in range(signature.shares)
            for bit in range(signature.bits_in)
        ]
        epoch = 0
        for word in sorted(needed, key=lambda word: not program.is_share_input(word)):
            self._versions[word], self._born[word] = [self._blast(word)], epoch
            for live in cuts.get(word, ()):
                self._versions[live].append([self._register(bit) for bit in self._bits(live)])
            epoch += word in cuts
            if len(self._nodes) > MAX_NODES:
                raise TooLarge
        self.nodes = tuple(self._nodes)
        self.secret_names = tuple(
            self._in_lane(f"x[{bit}]", lane) for lane in lanes for bit in range(signature.bits_in)
        )

    def circuit(self, position: int = 0) -> Circuit:
        """Return the circuit, with the y of its lane at `position` as the outputs."""
        bits = [self._bits(word)[position] for word in self._program.outputs]
        width = self._program.signature.bits_out
        outputs = tuple(tuple(bits[bit::width]) for bit in range(width))
        return Circuit(self.nodes, outputs, self.secret_names)

    def observations(self, words: Sequence[int]) -> list[tuple[int, ...]]:
        """Split all the bits of some words into sets that share no lane."""
        epoch = min(self._born[word] + len(self._versions[word]) - 1 for word in words)
        bits = {
            bit
            for word in words
            for bit in self._versions[word][max(0, epoch - self._born[word])]
            if self._lanes_read[bit]
        }
        groups: dict[int, list[int]] = {}
        covered = 0
        for bit in sorted(bits):
            lanes, members = self._lanes_read[bit], [bit]
            if lanes & covered:
                for other in [lanes] if lanes in groups else [g for g in groups if g & lanes]:
                    members += groups.pop(other)
                    lanes |= other
            groups[lanes] = members
            covered |= lanes
        return [tuple(sorted(members)) for members in groups.values()]

    def _in_lane(self, name: str, lane: int) -> str:
        return name if len(self.lanes) == 1 else f"{name} lane {lane}"

    def _bits(self, word: int) -> list[int]:
        return self._versions[word][-1]

    def _add(self, node: Node, lanes: int) -> int:
        self._nodes.append(node)
        self._lanes_read.append(lanes)
        return len(self._nodes) - 1

    def _share(self, share: int, bit: int, position: int) -> int:
        secret, lane = position * self._program.signature.bits_in + bit, self.lanes[position]
        name = self._in_lane(f"x[{share}][{bit}]", lane)
        return self._add(Node("share", secret=secret, share=share, name=name), 1 << lane)

    def _register(self, bit: int) -> int:
        return self._add(Node("register", (bit,)), self._lanes_read[bit])

    def _blast(self, word: int) -> list[int]:
        op, first, second = self._program.words[word]
        if op == Op.CONSTANT:
            return [first >> lane & 1 for lane in self.lanes]
        if op == Op.PUBLIC:
            return [self._add(Node("public"), 0) for _ in self.lanes]
        if op == Op.INPUT:
            if first < len(self._shares):
                return self._shares[first]
            return [self._add(Node("random"), 1 << lane) for lane in self.lanes]
        left, right = self._bits(first), self._bits(second)
        if op in BITWISE:
            return [self._gate(op, *pair) for pair in zip(left, right, strict=True)]
        if op == Op.ADD:
            return self._sum(left, right)
        if op == Op.MUL:
            total = [_ZERO] * 32
            for place, bit in enumerate(right):
                row = [self._gate(Op.AND, bit, other) for other in left[: 32 - place]]
                total[place:] = self._sum(total[place:], row)
            return total
        amount = self._program.words[second].first
        if op == Op.SHL:
            return [_ZERO] * amount + left[: 32 - amount]
        return left[amount:] + [left[31] if op == Op.SAR else _ZERO] * amount

    def _sum(self, left: list[int], right: list[int]) -> list[int]:
        total, carry = [], _ZERO
        for one, other in zip(left, right, strict=True):
            half = self._gate(Op.XOR, one, other)
            total.append(self._gate(Op.XOR, half, carry))
            both = self._gate(Op.AND, one, other)
            carry = self._gate(Op.XOR, both, self._gate(Op.AND, half, carry))
        return total

    def _gate(self, op: Op, first: int, second: int) -> int:
        truth = _TRUTH[op]
        if first > _ONE and second > _ONE and first != second:
            return self._shared_gate(truth, first, second)
        # At most one operand varies, so the result is a constant, that operand, or its complement.
        varying = max(first, second)
        low, high = (
            truth >> (value if first > _ONE else first) + 2 * (value if second > _ONE else second)
            & 1
            for value in (0, 1)
        )
        if low == high:
            return low
        return varying if high else self._shared_gate(_NOT, varying)

    def _shared_gate(self, truth: int, *operands: int) -> int:
        key = (truth, *operands)
        if key not in self._gates:
            lanes = self._lanes_read[operands[0]] | self._lanes_read[operands[-1]]
            self._gates[key] = self._add(Node("gate", operands, truth), lanes)
        return self._gates[key]
