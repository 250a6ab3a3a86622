"""The operations on which a core's function is tried, and what the model says of each."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from sharesmith._masked_rtl.emit.core.hold import ACCEPTED
from sharesmith._masked_rtl.setup.core import CoreProtocol
from sharesmith._share_gen.cipher import model
from sharesmith._share_gen.cipher.model import Request, Sent, Taken, make_request, respond
from sharesmith._share_gen.cipher.program import AndInto, Body, Call, Substitute
from sharesmith._verify.budget import Budget
from sharesmith._verify.sampled.lanes import LANES

# The sample grows with what a core allows. Work is counted, not timed, so that verdicts repeat.
_GATE_STEPS = 30_000_000
"""Gates times steps of the model, in the longest stream and in one lane's pairs of tag bits."""
_MODEL_STEPS = 60_000
_LONG_BLOCKS = range(9, 260)
_PAIRS_IN_A_LANE = range(2, 9)
_TITLES = {"encrypt": "an encryption", "decrypt": "a decryption"}


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class SampleOperation:
    """`steps` bounds its cycles, up to a factor. `wrong_bits` are the tag's, if it was changed."""

    request: Request
    taken: Sequence[Taken]
    sent: Sequence[Sent]
    steps: int
    is_authentic: bool = False
    wrong_bits: tuple[int, ...] = ()

    def __str__(self) -> str:
        request, bits = self.request, self.wrong_bits
        ad = f" and {len(request.ad)} of associated data" if request.ad else ""
        wrong = f"bit {bits[0]}" if len(bits) == 1 else f"bits {' and '.join(map(str, bits))}"
        wrong = f"{len(bits)} bits" if len(bits) > 2 else wrong
        return (
            f"{_TITLES.get(request.operation, 'an operation')} of {len(request.message)} bytes{ad}"
            + f", whose tag is wrong in {wrong}" * bool(bits)
        )


class _CountingModel(model.RecallingModel):
    """A step is a nonlinear statement or a pass through a body: all that can take a cycle."""

    steps = _longest_call = 0

    def _execute(self, body: Body) -> None:
        self.steps += 1 + sum(isinstance(statement, Substitute | AndInto) for statement in body)
        super()._execute(body)

    def _call(self, call: Call) -> None:
        before = self.steps
        super()._call(call)
        self._longest_call = max(self._longest_call, self.steps - before)
        if self.steps == before:
            self.steps += self._longest_call


class SampleOperations:
    """`usual` has few blocks, and `long` has many. `pairs` have two wrong bits in their tags."""

    def __init__(self, protocol: CoreProtocol, gates: int, budget: Budget) -> None:
        design, self._interface = protocol.design, protocol.interface
        self._design, self._cipher, self._budget = design, design.cipher, budget
        self._model, self._rng = _CountingModel(design.program), random.Random(0)
        self._lane_steps = _GATE_STEPS // max(gates, 1)
        self._has_tag = self._interface.checks_tag(self._cipher)
        self.tag_bits = 8 * self._cipher.tag_bytes * self._has_tag
        self.usual = [case for sizes in self._edges() for case in self._both_ways(*sizes)]
        size = self._cipher.block_bytes
        for fill in (0x00, 0xFF):
            self.usual += self._both_ways(size, size, fill)
        spent = sum(case.steps for case in self.usual)
        while spent < _MODEL_STEPS and len(self.usual) < LANES - 3 * self.tag_bits:
            self.usual += self._both_ways(*(self._rng.randrange(3 * size + 1) for _ in range(2)))
            spent += 2 * self.usual[-1].steps
        self.pairs: list[SampleOperation] = []
        if self._has_tag:
            self._add_wrong_tags()
        self.long = [] if self._cipher.output_bytes else list(self._long())

    @property
    def longest(self) -> int:
        """The most blocks in one operation."""
        return max(len(case.taken) for case in (*self.usual, *self.long))

    def _edges(self) -> list[tuple[int, int]]:
        """Sizes of associated data and message: each up to two blocks, and edges together."""
        size = self._cipher.block_bytes
        if self._cipher.output_bytes:
            return []
        every = range(2 * size + 2)
        sizes = list(zip(self._rng.sample(every, len(every)), every, strict=True))
        if self._cipher.family == "aead":
            edges = sorted({0, 1, size, size + 1, 2 * size})
            sizes += product(edges, edges)
        return sizes

    def _long(self) -> Iterator[SampleOperation]:
        """Counters must carry, and the buffer must fill to each level and overflow."""
        size, hold = self._cipher.block_bytes, self._design.hold
        one, three = (next(self._both_ways(0, count * size)).steps for count in (1, 3))
        blocks = _within(_LONG_BLOCKS, 2 * self._lane_steps // max(three - one, 1))
        yield from self._both_ways(0, blocks * size + 1)
        if self._cipher.family == "aead":
            yield from self._both_ways(blocks * size + 1, 1)
        levels = range(3 * size, hold, size)
        sizes = {*self._rng.sample(levels, min(len(levels), 16)), hold - 1, hold, hold + 1}
        for length in sorted({*sizes, hold + size, hold + size + 1, 2 * hold + 1}) if hold else ():
            yield from self._both_ways(self._rng.randrange(2), length)

    def _add_wrong_tags(self) -> None:
        size, bits = self._cipher.block_bytes, range(self.tag_bits)
        shapes = [(0, 0), (1, size), (size, size + 1)]
        sealed = [list(self._both_ways(*sizes))[1].request for sizes in shapes]
        # A ciphertext that the buffer cannot take would not come to the comparison.
        sealed = [r for r in sealed if not 0 < self._design.hold < len(r.message)]
        self.usual += [self._case(request, (bit,)) for request in sealed for bit in bits]
        # With no message, all that a wrong tag changes is the verdict.
        rejected = self._case(sealed[0], (0,))
        pairs = list(combinations(bits, 2))
        self._rng.shuffle(pairs)
        pairs.sort(
            key=lambda pair: (pair[1] - pair[0]).bit_count() > 1 and (pair[1] - pair[0]) % 8 > 0
        )
        count = LANES * _within(_PAIRS_IN_A_LANE, self._lane_steps // rejected.steps)
        self.pairs = [
            replace(rejected, request=_flipped(sealed[0], pair), wrong_bits=pair)
            for pair in pairs[:count]
        ]

    def _both_ways(
        self, ad: int, message: int, fill: int | None = None
    ) -> Iterator[SampleOperation]:
        """An operation on new data, its inverse, and that with a wrong tag."""
        rng, operations = self._rng, self._interface.operations
        draw = rng.randbytes if fill is None else lambda size: bytes([fill]) * size
        request = make_request(self._cipher, operations[0], ad, message, draw)
        yield (forward := self._case(request))
        if "decrypt" in operations[1:]:
            request = request.decrypting(respond(forward.sent))
            yield self._case(request)
        if self._has_tag:
            count = rng.choice([1, 2, rng.randint(1, self.tag_bits)])
            yield self._case(request, tuple(sorted(rng.sample(range(self.tag_bits), count))))

    def _case(self, request: Request, wrong_bits: tuple[int, ...] = ()) -> SampleOperation:
        if self._budget.is_spent:
            raise OutOfTimeError
        request, self._model.steps = _flipped(request, wrong_bits), 0
        log, design = self._model.transcript(request), self._design
        sent = self._interface.due(log.sent)
        steps = self._model.steps + -(-design.hold // self._cipher.block_bytes)
        return SampleOperation(request, log.taken, sent, steps, ACCEPTED in log.sent, wrong_bits)


def _flipped(request: Request, bits: Sequence[int]) -> Request:
    tag = int.from_bytes(request.tag, "little") ^ sum(1 << bit for bit in bits)
    return replace(request, tag=tag.to_bytes(len(request.tag), "little"))


def _within(bounds: range, number: int) -> int:
    return min(max(number, bounds[0]), bounds[-1])
