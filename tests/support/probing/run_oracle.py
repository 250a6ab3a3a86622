"""Small clocked circuits with their runs, and brute force over every input of a run."""

from functools import reduce
from itertools import count

import numpy as np

from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist
from sharesmith._masked_rtl.setup.run import InputBit, RunSetup, SecretClass

XOR, AND, NAND, MUX = 0b0110, 0b1000, 0b0111, 0b1100_1010


class Builder:
    """Builds a netlist, and its run of some cycles."""

    def __init__(self, cycles):
        self.nets, self.cells, self.flops = count(2), [], []
        self.changes = [{} for _ in range(cycles)]
        self.counts = {"secret": 0, "mask": 0, "public": 0}

    def new(self, kind):
        self.counts[kind] += 1
        return self.counts[kind] - 1

    def input(self, bits):
        """`bits` has what the input carries from each of some cycles on. It starts at 0."""
        net = next(self.nets)
        for cycle, bit in ({0: InputBit()} | bits).items():
            if cycle < len(self.changes):
                self.changes[cycle][net] = bit
        return net

    def sharing(self, shares):
        masks = tuple(self.new("mask") for _ in range(shares - 1))
        return [InputBit(0, self.new("secret"), masks), *(InputBit(masks=(m,)) for m in masks)]

    def gate(self, truth, *inputs):
        self.cells.append(Cell("gate", inputs, next(self.nets), truth))
        return self.cells[-1].output

    def sum(self, *nets):
        return reduce(lambda a, b: self.gate(XOR, a, b), nets)

    def product_share(self, a, b, share):
        """One of three shares of a product. It reads that share and the next."""
        i, j = share, (share + 1) % 3
        return self.sum(*(self.gate(AND, a[u], b[v]) for u, v in ((i, i), (i, j), (j, i))))

    def flop(self, d, q=None, initial=0):
        self.flops.append(FlipFlop(d, q or next(self.nets), initial))
        return self.flops[-1].q

    def done(self, **more):
        names = [tuple(f"{kind}{k}" for k in range(n)) for kind, n in self.counts.items()]
        classes = tuple(SecretClass(str(bit), (bit,) * len(names[0])) for bit in (None, 0))
        cycles = frozenset(range(len(self.changes)))
        fields = {"classes": classes, "outputs": (), "probed_cycles": cycles, "sharings": ()}
        run = RunSetup("test", tuple(self.changes), *names, **fields | more)
        return Netlist("test", next(self.nets), {}, tuple(self.cells), tuple(self.flops)), run


def leaking_probes(netlist, run, model, *, from_zero=False):
    """Return each net and cycle at which a probe tells two secrets apart, for some public value.

    With `from_zero` it must tell the secret of all zeros from a random one.
    """
    inputs = list(run.inputs())
    fresh = sum(bit.is_fresh for now in inputs for bit in now.values())
    unset = [flop.q for flop in netlist.flip_flops if flop.initial is None]
    sizes = len(run.public_bits) + len(unset), len(run.secret_bits), len(run.mask_bits) + fresh
    public, secret, mask = np.indices([1 << size for size in sizes])
    zero, new_masks = np.zeros(mask.shape, int), count(len(run.mask_bits))
    state = {flop.q: zero + (flop.initial or 0) for flop in netlist.flip_flops}
    state |= {net: public >> k & 1 for k, net in enumerate(unset, len(run.public_bits))}
    sees = {net: {net} for net in (*inputs[0], *state)}
    for cell in netlist.cells:
        behind = set().union(*(sees.get(net, ()) for net in cell.inputs))
        sees[cell.output] = {cell.output} if model == "standard" else behind
    history, leaks = [], set()
    for cycle, carried in enumerate(inputs):
        now = {0: zero, 1: zero + 1, **state}
        for net, bit in carried.items():
            terms = [(public, bit.public), (secret, bit.secret), *((mask, m) for m in bit.masks)]
            terms = [(mask, next(new_masks))] if bit.is_fresh else terms
            now[net] = (
                sum((word >> k for word, k in terms if k is not None), zero + bit.constant) & 1
            )
        for cell in netlist.cells:
            row = sum(now[net] << pin for pin, net in enumerate(cell.inputs))
            now[cell.output] = cell.truth >> row & 1
        history = [*history[-1:] * (model == "transition"), now]
        for view in set(map(frozenset, sees.values())):
            seen = (values[net] for values in history for net in view)
            words = np.sort(sum((bits << k for k, bits in enumerate(seen)), zero), axis=2)
            if from_zero:
                pooled = np.sort(words.reshape(len(words), -1))
                differs = pooled != words[:, 0].repeat(words.shape[1], axis=1)
            else:
                differs = words != words[:, :1]
            if differs.any():
                leaks |= {(net, cycle) for net, behind in sees.items() if behind == view}
        state = {flop.q: now[flop.d] for flop in netlist.flip_flops}
    return leaks
