"""Brute force for the steps of `uniform_state`: every value of every symbol is tried."""

from collections import Counter

import numpy as np

from sharesmith._verify.exact.uniform_state import AND, XOR


class Gates:
    """Builds the gate list of a step."""

    def __init__(self, cells):
        self.count = cells
        self.cells = [2 * (1 + cell) for cell in range(cells)]
        self.rows = []

    def _gate(self, kind, a, b):
        self.rows.append((kind, a, b))
        return 2 * (self.count + len(self.rows))

    def product(self, a, b):
        return self._gate(AND, a, b)

    def sum(self, first, *others):
        for other in others:
            first = self._gate(XOR, first, other)
        return first


class Table:
    """Each cell as an array of bits, indexed by public value, secret and masks."""

    def __init__(self, cells, shape):
        self.cells, self.shape = cells, shape

    @classmethod
    def start(cls, publics, masks, bits, shares):
        """Public cells, then masks, then sharings, as the `with_` methods append them."""
        shape = 1 << publics, 1 << bits, 1 << masks + bits * (shares - 1)
        public, secret, mask = np.indices(shape)
        cells = [public >> bit & 1 for bit in range(publics)]
        cells += [mask >> bit & 1 for bit in range(masks + bits * (shares - 1))]
        free = cells[publics + masks :]
        cells += [(sum(free[bit::bits]) + (secret >> bit)) & 1 for bit in range(bits)]
        return cls(cells, shape)

    def through(self, gates, signals):
        nodes = [np.zeros(self.shape, int), *self.cells]

        def value(signal):
            return nodes[signal // 2] ^ signal % 2

        for kind, a, b in gates.rows:
            nodes.append(value(a) & value(b) if kind == AND else value(a) ^ value(b))
        return Table([value(signal) for signal in signals], self.shape)

    def _words(self):
        return sum((cell << at for at, cell in enumerate(self.cells)), np.zeros(self.shape, int))

    def leaks(self):
        ordered = np.sort(self._words(), axis=2)
        return bool((ordered != ordered[:, :1]).any())

    def mask_rank(self):
        """The dimension of the space, if every distribution is uniform on a coset of one."""
        spaces = set()
        for row in self._words().reshape(-1, self.shape[2]):
            counts = Counter((row ^ row[0]).tolist())
            if len(set(counts.values())) > 1:
                return None
            spaces.add(frozenset(counts))
        space, span = spaces.pop(), {0}
        for word in space:
            if word not in span:
                span |= {word ^ other for other in span}
        return len(space).bit_length() - 1 if span == space and not spaces else None
