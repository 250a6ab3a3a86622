"""Finds, in code with no labels, the moments at which all that is live looks like a sharing again.

These are only hints. Induction proves each, and a wrong one is dropped.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_c.lift.affine import nonlinear_words
from sharesmith._masked_c.lift.call import Role
from sharesmith._masked_c.lift.lifted_call import LiftedCall
from sharesmith._masked_c.lift.trace import Trace
from sharesmith._masked_c.lift.values import Evaluator, bit_vectors
from sharesmith._masked_c.lift.words import Op, Taint
from sharesmith._verify.budget import Budget

_MAX_LIVE_WORDS, _AHEAD, _SPARE_TRIALS = 256, 1024, 256
_MOST_BIAS = 0.09
FAR = 32
"""Two words with this many cuts between them are seldom within reach of one question."""
Kind = tuple[int, int]
"""An instruction, and the number of live words. Cuts of one kind stand or fall together."""


class Pass(NamedTuple):
    transitions: NDArray[np.int64]
    cuts: list[int]
    is_far: bool


def find_state_cuts(run: LiftedCall, budget: Budget) -> dict[int, Kind]:
    """Map times, as counts of words, to their kinds. Each follows a sum that takes in a product.

    New masks move a uniform sharing in no more dimensions than it has bits of masks. While a
    product is only partly summed, they move it in more. A loop is judged in its first pass.
    """
    trace, words = run.trace, run.trace.words.tolist()
    sensitive, nonlinear = (trace.taints > Taint.PUBLIC).tolist(), nonlinear_words(trace).tolist()
    results = [word for shares in run.outputs.values() for share in shares for word in share]
    last_reader = dict.fromkeys(results, len(words))
    needed = trace.cone([*np.unique(trace.transitions[:, 2:]).tolist(), *results])[0].tolist()
    computed = [word for word in needed if sensitive[word] and words[word][0] > Op.INPUT]
    for word in reversed(computed):
        for operand in words[word][1:]:
            last_reader.setdefault(operand, word)
    inputs = [word for word in needed if sensitive[word] and words[word][0] <= Op.INPUT]
    shares = {word for word in inputs if trace.taints[word] == Taint.SHARE and word in last_reader}
    unused = set(inputs) - shares
    live, at_cut, drawn = set(shares), frozenset(shares), set[int]()
    products: set[int] = set()
    sample, addresses = (
        _Sample(run, computed),
        trace.addresses[trace.steps_of(np.array(computed, int))],
    )
    judged: dict[Kind, bool] = {}
    cuts = {}
    for word, address in zip(computed, addresses.tolist(), strict=True):
        operands = {each for each in words[word][1:] if sensitive[each]}
        drawn |= operands & unused
        live |= operands & unused | ({word} if word in last_reader else set())
        unused -= operands
        live -= {each for each in operands if last_reader[each] == word}
        if nonlinear[word] or not products.isdisjoint(operands):
            products.add(word)
        if word not in products or words[word][0] != Op.XOR or len(live) > _MAX_LIVE_WORDS:
            continue
        if (key := (address, len(live))) not in judged:
            if budget.is_spent:
                break
            judged[key] = sample.is_balanced(live & products) and sample.spans_no_more(
                live, sorted(at_cut | drawn, key=lambda each: (-last_reader[each], each))
            )
        if judged[key]:
            cuts[word + 1] = key
            at_cut, drawn, products = frozenset(live), set(), set()
    return cuts


def passes(trace: Trace, cuts: list[int], sees_old_words: bool) -> Iterator[Pass]:
    """Split the transitions into sets, each with the cuts that suit it.

    A word that only lingers in a place would spoil every cut until it is replaced. So that probe
    is proved apart, from the last cut before the word's last use. The farthest pairs come last.
    """
    words, pairs = trace.words, trace.transitions[:, 2:].astype(np.int64)
    computed = trace.computed_for_probes()
    born = np.zeros(len(words), np.int64)
    born[computed] = computed
    last_use = born.copy()
    for operands in words[computed, 1:].T:
        np.maximum.at(last_use, operands, computed)
    first = np.searchsorted(cuts, last_use[pairs].min(axis=1), side="right")
    spoiled = np.searchsorted(cuts, born[pairs].max(axis=1), side="right") - first
    lingers = (trace.taints[pairs] > Taint.PUBLIC).all(axis=1) & (spoiled > 0) & sees_old_words
    yield Pass(np.flatnonzero(~lingers), cuts, False)
    for is_far in (False, True):
        chosen = lingers & ((spoiled >= FAR) == is_far)
        for count in np.unique(first[chosen]).tolist():
            yield Pass(np.flatnonzero(chosen & (first == count)), cuts[:count], is_far)


class _Sample:
    """For each bit of a word, the trials in which it changes when a secret is shared anew."""

    def __init__(self, run: LiftedCall, computed: list[int]) -> None:
        self._run, self._computed = run, np.array(computed, int)
        self._trials = 4 * _SPARE_TRIALS
        self._bits: dict[int, list[int]] = {}
        self._before: list[int] | None = None
        self._basis: dict[int, int] = {}
        self._ranks: list[int] = []

    def is_balanced(self, words: set[int]) -> bool:
        counts = (bit.bit_count() for bit in self._vectors(words) if bit)
        return all(abs(count / self._trials - 0.5) < _MOST_BIAS for count in counts)

    def spans_no_more(self, words: set[int], before: list[int]) -> bool:
        """The words of `before` that are still live come first, so one basis serves many tests."""
        if len(before) > 4 * _MAX_LIVE_WORDS:
            return True
        while before != self._before:
            self._basis, self._ranks, self._before = {}, [0], before
            self._vectors(before)
            for word in before:
                self._ranks.append(_extend(self._basis, self._bits[word]))
            if len(self._basis) + _SPARE_TRIALS // 2 > self._trials:
                self._trials, self._bits, self._before = 2 * self._trials, {}, None
        kept = words.intersection(before)
        basis = dict(islice(self._basis.items(), self._ranks[len(kept)]))
        return _extend(basis, self._vectors(words - kept)) <= len(self._basis)

    def _vectors(self, words: Iterable[int]) -> list[int]:
        wanted = list(words)
        if not all(word in self._bits for word in wanted):
            first = np.searchsorted(self._computed, max(wanted))
            kept = {word: self._bits[word] for word in wanted if word in self._bits}
            ahead = sorted({*wanted, *self._computed[first : first + _AHEAD].tolist()} - {*kept})
            self._bits = (self._bits if len(self._bits) < 8 * _AHEAD else kept) | self._draw(ahead)
        return [bit for word in wanted for bit in self._bits[word]]

    def _draw(self, words: list[int]) -> dict[int, list[int]]:
        """The seed is always the same, so that all draws show the same trials."""
        generator = np.random.default_rng(0)
        given = [buffer for buffer in self._run.call.inputs if buffer.role is not Role.RANDOM]
        calls = [{b.name: generator.bytes(b.size) for b in given} for _ in range(self._trials)]
        values = Evaluator(self._run, words, generator).values(calls, 2)
        return dict(zip(words, bit_vectors(values[0::2] ^ values[1::2]), strict=True))


def _extend(basis: dict[int, int], vectors: list[int]) -> int:
    """Add to a basis that is kept by leading bits, and return its rank."""
    for vector in vectors:
        while row := basis.get(vector.bit_length()):
            vector ^= row
        if vector:
            basis[vector.bit_length()] = vector
    return len(basis)
