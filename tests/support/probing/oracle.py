"""Each definition of docs/methods/proof-methods.md, read by brute force.

It shares no code with the prover.
Every wire is evaluated on every input, and every set of wires is probed: nothing is skipped
because another probe covers it, and simulation sets are searched for, not derived.
"""

from itertools import combinations, product

import numpy as np


class Oracle:
    def __init__(self, circuit):
        self.circuit = circuit
        nodes = circuit.nodes
        self.publics, self.shares, self.randoms = (
            [index for index, node in enumerate(nodes) if node.kind == kind]
            for kind in ("public", "share", "random")
        )
        inputs = self.randoms + self.shares + self.publics
        cases = np.arange(1 << len(inputs))
        self._zero = 0 * cases
        self.values = []
        for index, node in enumerate(nodes):
            if node.kind == "gate":
                row = sum((self.values[op] << i for i, op in enumerate(node.operands)), self._zero)
                truth = [node.truth >> k & 1 for k in range(1 << len(node.operands))]
                self.values.append(np.array(truth)[row])
            elif node.kind == "register":
                self.values.append(self.values[node.operands[0]])
            else:
                self.values.append(cases >> inputs.index(index) & 1)
        self.secret_count = len(circuit.secret_names)
        self.secret = 0 * cases
        for index in self.shares:
            self.secret ^= self.values[index] << nodes[index].secret
        self.public = cases >> len(self.randoms) + len(self.shares)
        self._by_secret = np.lexsort((self.secret, self.public))
        self._known = {}
        first_with = {}
        self._first_alike = [
            first_with.setdefault((value ^ value[0]).tobytes(), wire)
            for wire, value in enumerate(self.values)
        ]

    def view(self, wire, model):
        node = self.circuit.nodes[wire]
        if model == "transition":
            earlier = frozenset() if node.before is None else self.view(node.before, "glitch")
            return self.view(wire, "glitch") | earlier
        if model == "standard" or node.kind != "gate":
            return frozenset([wire])
        key = "view", wire
        if key not in self._known:
            self._known[key] = frozenset().union(*(self.view(op, model) for op in node.operands))
        return self._known[key]

    def _distinct_view(self, wire, model):
        """The view, with one name for wires that are equal or opposite in every case."""
        return frozenset(self._first_alike[seen] for seen in self.view(wire, model))

    def _joint(self, wires):
        joint = self._zero
        for count, wire in enumerate(wires, start=1):
            joint = 2 * joint + self.values[wire]
            if count % 32 == 0:
                joint = np.unique(joint, return_inverse=True)[1]
        return joint

    def distributions(self, wires):
        """The sorted values that the wires take, by public value and secret."""
        shape = 1 << len(self.publics), 1 << self.secret_count, -1
        return np.sort(self._joint(wires)[self._by_secret].reshape(shape))

    def independent(self, wires):
        key = "independent", frozenset(wires)
        if key not in self._known:
            found = self.distributions(wires)
            self._known[key] = bool((found == found[:, :1]).all())
        return self._known[key]

    def _simulable(self, wires, choices):
        """Is there, for each public value, a choice of shares that fixes the distribution?"""
        key = "by sharing", wires
        if key not in self._known:
            shape = 1 << len(self.publics), 1 << len(self.shares), -1
            self._known[key] = list(np.sort(self._joint(wires).reshape(shape)))
        return all(
            found.tobytes() in (found.take(choice, axis=0).tobytes() for choice in choices)
            for found in self._known[key]
        )

    def allowed(self, notion, wires, internal, indices=frozenset()):
        """Does a probe set meet the notion? `indices` are the share indices of PINI's outputs."""
        if notion == "probing":
            return self.independent(wires)
        key = notion == "pini", wires, internal, indices
        if key not in self._known:
            self._known[key] = self._simulable(wires, self._cleared(notion, internal, indices))
        return self._known[key]

    def _cleared(self, notion, internal, indices):
        """For each choice that a simulator has, each sharing with the other shares set to 0."""
        key = notion == "pini", internal, indices
        if key not in self._known:
            choices = self._choices(notion, internal, indices)
            masks = [sum(1 << self.shares.index(share) for share in choice) for choice in choices]
            self._known[key] = [mask & np.arange(1 << len(self.shares)) for mask in masks]
        return self._known[key]

    def _choices(self, notion, internal, indices):
        nodes = self.circuit.nodes
        if notion == "pini":
            every = sorted({nodes[share].share for share in self.shares})
            return [
                [share for share in self.shares if nodes[share].share in indices.union(extra)]
                for extra in combinations(every, min(internal, len(every)))
            ]
        groups = [
            [share for share in self.shares if nodes[share].secret == secret]
            for secret in range(self.secret_count)
        ]
        picks = [combinations(group, min(internal, len(group))) for group in groups]
        return [sum(pick, ()) for pick in product(*picks)]

    def highest_order(self, notion, model, order):
        key = "probes", model
        if key not in self._known:
            wires = filter(self.circuit.probes, range(len(self.circuit.nodes)))
            self._known[key] = {self._distinct_view(wire, model) for wire in wires}
        probes = [(view, None) for view in self._known[key]]
        outputs = [
            (self._distinct_view(wire, model), index)
            for shares in self.circuit.outputs
            for index, wire in enumerate(shares)
        ]
        if notion == "sni":
            probes += outputs
        if notion == "pini":
            probes += [
                (frozenset().union(*(view for view, at in outputs if at == index)), index)
                for index in {index for _, index in outputs}
            ]
        for size in range(1, order + 1):
            for chosen in combinations(probes, size):
                seen = frozenset().union(*(view for view, _ in chosen))
                indices = [index for _, index in chosen if index is not None]
                given = frozenset(indices if notion == "pini" else ())
                if not self.allowed(notion, seen, size - len(indices), given):
                    return size - 1
        return order

    def unshared(self):
        """The output that the shares add up to, in each case."""
        return sum(
            (sum(self.values[wire] for wire in shares) & 1) << bit
            for bit, shares in enumerate(self.circuit.outputs)
        )

    def non_uniform_inputs(self):
        """The (public, secret) at which the sharings of some output are not equally likely."""
        outputs = self.circuit.outputs
        wires = [wire for shares in outputs for wire in shares]
        sharing = sum(self.values[wire] << place for place, wire in enumerate(wires))
        group = (self.public << self.secret_count | self.secret) << len(outputs) | self.unshared()
        found, counts = np.unique(group << len(wires) | sharing, return_counts=True)
        groups = found >> len(wires)
        wrong = groups[counts << len(wires) - len(outputs) != np.bincount(group)[groups]]
        return {divmod(int(key) >> len(outputs), 1 << self.secret_count) for key in wrong}

    def wrong_inputs(self, table):
        """The (public, secret) at which some sharing gives another output than the table."""
        wrong = self.unshared() != np.array(table)[self.secret]
        return set(zip(self.public[wrong].tolist(), self.secret[wrong].tolist(), strict=True))

    def first_table(self):
        """The outputs of the first sharing of each secret."""
        return self.unshared()[np.unique(self.secret, return_index=True)[1]].tolist()
