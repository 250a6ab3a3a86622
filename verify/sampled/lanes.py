"""Many copies of a core side by side, a cycle at a time, so that each caller can react."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._share_gen.gf2 import set_bits
from sharesmith._verify.sequential.induction.split import native_core

_WORDS = 16
LANES = 64 * _WORDS
ALL_LANES = (1 << LANES) - 1

Words = NDArray[np.uint64]


class Lanes:
    """A set of lanes is an integer with a bit for each.

    Flip-flops with no initial value start at random, and an input is random unless it is driven.
    """

    def __init__(self, netlist: Netlist, watched: Sequence[int] = ()) -> None:
        self._rng = np.random.default_rng(0)
        inputs, outputs = list[int](), list[int]()
        self._rows: dict[str, slice] = {}
        for port in netlist.ports.values():
            nets = inputs if port.direction == "input" else outputs
            self._rows[port.name] = slice(len(nets), len(nets) + len(port.nets))
            nets += port.nets
        self._watched = slice(len(outputs), len(outputs) + len(watched))
        flops = netlist.flip_flops
        results = [*outputs, *watched, *(flop.d for flop in flops)]
        sources = [*inputs, *(flop.q for flop in flops)]
        self._native = native_core(netlist, [[], [], [], sources, results])
        self._words = self._random(len(sources))
        self._inputs, self._flops = np.split(self._words, [len(inputs)])
        for row, flop in zip(self._flops, flops, strict=True):
            if flop.initial is not None:
                row[:] = _words(ALL_LANES * flop.initial)
        self._loaded = self._random(len(inputs))
        self._pending: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
        self._results = self._random(0)

    def load(self, ports: tuple[str, ...], lane: int, value: int) -> None:
        """Keep a value for `drive`, in new shares if it has several ports."""
        self._pending[ports][lane] = value

    def drive(self, ports: Iterable[str], lanes: int) -> None:
        """In this cycle, give some lanes what was loaded for them."""
        self._share_pending()
        chosen = _words(lanes)
        for rows in map(self._rows.__getitem__, ports):
            self._inputs[rows] ^= (self._inputs[rows] ^ self._loaded[rows]) & chosen

    def raise_in(self, port: str, lanes: int) -> None:
        """In this cycle, a one-bit input is high in these lanes alone."""
        self._inputs[self._rows[port]] = _words(lanes)

    def clock(self) -> None:
        """End the cycle. Its outputs can then be read."""
        self._results = self._native.simulate(self._words.ravel()).reshape(-1, _WORDS)
        self._flops[:] = self._results[self._watched.stop :]
        self._inputs[:] = self._random(len(self._inputs))

    def high(self, port: str, bit: int = 0) -> int:
        return _lanes(self._results[self._rows[port].start + bit])

    def nonzero(self, port: str) -> int:
        return _lanes(np.bitwise_or.reduce(self._results[self._rows[port]]))

    @property
    def watched_sum(self) -> int:
        return _lanes(np.bitwise_xor.reduce(self._results[self._watched]))

    def unshared(self, ports: Sequence[str], lanes: int) -> Iterable[tuple[int, bytes]]:
        total = np.bitwise_xor.reduce([self._results[self._rows[port]] for port in ports])
        chosen = list(set_bits(lanes))
        bits = np.unpackbits(total.view(np.uint8), axis=1, bitorder="little")[:, chosen]
        return zip(chosen, map(bytes, np.packbits(bits.T, axis=1, bitorder="little")), strict=True)

    def _share_pending(self) -> None:
        while self._pending:
            ports, values = self._pending.popitem()
            first, *others = (self._loaded[self._rows[port]] for port in ports)
            size = -(-len(first) // 8)
            data = b"".join(value.to_bytes(size, "little") for value in values.values())
            rows = np.frombuffer(data, np.uint8).reshape(-1, size)
            bits = np.zeros((len(first), LANES), np.uint8)
            bits[:, list(values)] = np.unpackbits(rows, 1, len(first), bitorder="little").T
            total = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
            chosen = _words(sum(1 << lane for lane in values))
            for share in others:
                share ^= self._random(len(share)) & chosen
                total ^= share
            first ^= (first ^ total) & chosen

    def _random(self, rows: int) -> Words:
        return self._rng.bit_generator.random_raw((rows, _WORDS))


def _words(lanes: int) -> Words:
    return np.frombuffer(lanes.to_bytes(LANES // 8, "little"), np.uint64)


def _lanes(words: Words) -> int:
    return int.from_bytes(words.tobytes(), "little")
