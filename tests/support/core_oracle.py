"""Random tiny cores, and their probes counted over every mask and secret along one run."""

import numpy as np

from sharesmith._masked_rtl.netlist import Cell, FlipFlop, Netlist, Port
from sharesmith._verify.core_netlist import CorePorts

PORTS = CorePorts("rst", 1, (("a0", "a1"),), (), "seed", "seed_used")
_INPUTS = {"rst": 2, "go": 3, "a0": 4, "a1": 5, "seed": 6}
_TOKEN, _REGISTERS = 7, (8, 9, 10, 11)
_TRUTH = {"and": 0b1000, "nor": 0b0001, "xor": 0b0110, "mux": 0b11001010}
CYCLES = 4


def random_core(rng):
    """Two registers for each of two shares. Most gates keep to one share, so many cores hold."""
    cells = []

    def gate(kind, *inputs):
        cells.append(Cell(kind, inputs, 12 + len(cells), _TRUTH[kind]))
        return cells[-1].output

    def select():
        return gate(rng.choice(["and", "nor", "xor"]), _TOKEN, _INPUTS["go"])

    def value(share):
        def signal():
            own = share ^ (rng.random() < 0.06)
            return rng.choice([_INPUTS[f"a{own}"], *_REGISTERS[own::2], _INPUTS["seed"], 0])

        kind = rng.choices(["wire", "xor", "and", "addend"], [5, 4, 0.3, 1])[0]
        if kind == "addend":
            return gate("xor", signal(), _INPUTS["go"])
        return signal() if kind == "wire" else gate(kind, signal(), signal())

    def cleared(net):
        return gate("mux", net, 0, _INPUTS["rst"])

    flops = [FlipFlop(cleared(select()), _TOKEN)]
    for place, register in enumerate(_REGISTERS):
        chosen = gate("mux", value(place % 2), value(place % 2), select())
        flops.append(FlipFlop(cleared(chosen), register))
    ports = {name: Port(name, "input", (net,)) for name, net in _INPUTS.items()}
    ports["seed_used"] = Port("seed_used", "output", (rng.choice([1, 1, select()]),))
    return Netlist("tiny", 12 + len(cells), ports, tuple(cells), tuple(flops))


def leaking_models(netlist, rng):
    """Drive the core at random, and return the models in which some wire leaks."""
    changes = [rng.choices(["stay", "new", "zero"], [4, 2, 1])[0] for _ in range(CYCLES - 1)]
    sharings = 1 + changes.count("new")
    secret, mask = np.indices((1 << sharings, 1 << sharings + CYCLES), np.int32)
    secrets = (secret >> bit & 1 for bit in range(sharings))
    masks = (mask >> bit & 1 for bit in range(sharings + CYCLES))
    zero = np.zeros_like(mask)
    cones = {net: frozenset([net]) for net in (*_REGISTERS, *_INPUTS.values())}
    for cell in netlist.cells:
        cones[cell.output] = frozenset().union(*(cones.get(net, ()) for net in cell.inputs))
    now = dict.fromkeys(range(12), zero) | {1: zero + 1}
    found, before, is_used = set(), None, True
    for change in ["new", *changes]:
        now[_INPUTS["rst"]] = zero + (rng.random() < 0.1)
        now[_INPUTS["go"]] = zero + rng.getrandbits(1)
        if change != "stay":
            now[_INPUTS["a0"]] = next(masks) if change == "new" else zero
            now[_INPUTS["a1"]] = now[_INPUTS["a0"]] ^ next(secrets) if change == "new" else zero
        if is_used or rng.random() < 0.2:
            now[_INPUTS["seed"]] = next(masks)
        for cell in netlist.cells:
            now[cell.output] = cell.truth >> _word(now[net] for net in cell.inputs) & 1
        for cone in set(cones.values()) - {frozenset()}:
            if _leaks([now[net] for net in cone]):
                found |= {"glitch", "transition"}
            elif before and _leaks([values[net] for values in (before, now) for net in cone]):
                found.add("transition")
        is_used = now[netlist.ports["seed_used"].nets[0]].any()
        before, now = now, now | {flop.q: now[flop.d] for flop in netlist.flip_flops}
    return found


def _word(bits):
    return sum(bit << place for place, bit in enumerate(bits))


def _leaks(seen):
    ordered = np.sort(_word(seen), axis=1)
    return (ordered != ordered[0]).any()
