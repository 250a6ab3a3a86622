"""Random tiny cores, and their probes counted over every mask and secret along one run."""

import numpy as np

from sharesmith._masked_rtl.netlist.gates import Cell, FlipFlop, Netlist, Port
from sharesmith._verify.sequential.induction.environment import ANY_TIME, DataInput, Environment

_INPUTS = {"rst": 2, "go": 3, "a0": 4, "a1": 5, "a2": 6, "seed": 7}
_TOKEN, _REGISTERS = 8, (9, 10, 11)
_TRUTH = {"and": 0b1000, "nor": 0b0001, "xor": 0b0110, "mux": 0b11001010}
CYCLES = 4


def environment(netlist):
    data = DataInput("a", (4, 5, 6), 3, ANY_TIME), DataInput("seed", (7,), 0, ANY_TIME)
    return Environment(data, {"rst": (1, None)}, "rst", netlist.ports["seed_used"].nets[0])


def random_core(rng):
    """A register for each of three shares. Each reads two shares, and rarely the third."""
    cells = []

    def gate(kind, *inputs):
        cells.append(Cell(kind, inputs, 12 + len(cells), _TRUTH[kind]))
        return cells[-1].output

    def select():
        return gate(rng.choice(["and", "nor", "xor"]), _TOKEN, _INPUTS["go"])

    def value(share):
        def signal():
            own = (share + rng.choices(range(3), [10, 10, 1.5])[0]) % 3
            return rng.choices([_INPUTS[f"a{own}"], _REGISTERS[own], _INPUTS["seed"]], [6, 2, 1])[0]

        kind = rng.choices(["wire", "xor", "and", "addend"], [8, 3, 0.1, 1])[0]
        if kind == "addend":
            return gate("xor", signal(), _INPUTS["go"])
        return signal() if kind == "wire" else gate(kind, signal(), signal())

    def cleared(net):
        return gate("mux", net, 0, _INPUTS["rst"])

    flops = [FlipFlop(cleared(select()), _TOKEN)]
    for place, register in enumerate(_REGISTERS):
        chosen = gate("mux", value(place), value(place), select())
        flops.append(FlipFlop(cleared(chosen), register))
    # A register that takes two shares in turn, beside the third, leaks by transitions alone.
    for place, register in enumerate(_REGISTERS):
        if rng.random() < 0.8:
            gate("and", register, _INPUTS[f"a{(place + 2) % 3}"])
    ports = {name: Port(name, "input", (net,)) for name, net in _INPUTS.items()}
    ports["seed_used"] = Port("seed_used", "output", (rng.choice([1, 1, select()]),))
    return Netlist("tiny", 12 + len(cells), ports, tuple(cells), tuple(flops))


def leaking_models(netlist, rng):
    """Drive the core at random, and return the models in which some wire leaks."""
    changes = [rng.choices(["stay", "new", "zero"], [8, 2, 1])[0] for _ in range(CYCLES - 1)]
    changes = changes if changes.count("new") < 2 else ["stay"] * len(changes)
    sharings = 1 + changes.count("new")
    secret, mask = np.indices((1 << sharings, 1 << 2 * sharings + CYCLES), np.int32)
    secrets = (secret >> bit & 1 for bit in range(sharings))
    masks = (mask >> bit & 1 for bit in range(2 * sharings + CYCLES))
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
            a, b, c = (next(masks), next(masks), next(secrets)) if change == "new" else [zero] * 3
            now |= {_INPUTS["a0"]: a, _INPUTS["a1"]: b, _INPUTS["a2"]: a ^ b ^ c}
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
