"""Circuits for the prover's tests: a builder, textbook gadgets, random circuits and mutants."""

from dataclasses import replace
from itertools import combinations, product

from sharesmith._verify.exact.circuit import Circuit, Node

NOT, AND, OR, XOR, NAND, NOR, XNOR, MUX = 0b01, 0b1000, 0b1110, 0b0110, 0b0111, 0b0001, 0b1001, 0xE4


class Builder:
    def __init__(self):
        self.nodes, self.names = [], []

    def add(self, kind, operands=(), **fields):
        self.nodes.append(Node(kind, tuple(operands), **fields))
        return len(self.nodes) - 1

    def secret(self, shares):
        secret = len(self.names)
        self.names.append(f"s{secret}")
        return [
            self.add("share", secret=secret, share=share, name=f"s{secret}_{share}")
            for share in range(shares)
        ]

    def random(self):
        return self.add("random")

    def gate(self, truth, *operands):
        return self.add("gate", operands, truth=truth)

    def register(self, operand):
        return self.add("register", [operand])

    def registers(self, bits):
        return [[self.register(share) for share in bit] for bit in bits]

    def xor(self, first, *others):
        for other in others:
            first = self.gate(XOR, first, other)
        return first

    def product(self, first, *others):
        for other in others:
            first = self.gate(AND, first, other)
        return first

    def refreshed(self, bit):
        masks = [self.random() for _ in bit[1:]]
        return [self.xor(bit[0], *masks), *map(self.xor, bit[1:], masks)]

    def threshold_product(self, *bits):
        """The direct sharing of a product: output share i reads no input share i."""
        count = len(bits[0])
        terms = [[] for _ in range(count)]
        for picks in product(range(count), repeat=len(bits)):
            shifts = ((picks[0] + step) % count for step in range(count))
            owner = next((share for share in shifts if share not in picks), picks[0])
            terms[owner].append(self.product(*(bit[i] for bit, i in zip(bits, picks, strict=True))))
        return [self.xor(*parts) if parts else self.gate(0) for parts in terms]

    def toffoli(self, target, *controls):
        added = self.threshold_product(*controls)
        return [self.xor(own, added[share - 1]) for share, own in enumerate(target)]

    def dom_product(self, a, b):
        terms = [[self.product(x, y)] for x, y in zip(a, b, strict=True)]
        for i, j in combinations(range(len(a)), 2):
            mask = self.random()
            terms[i].append(self.xor(self.product(a[i], b[j]), mask))
            terms[j].append(self.xor(self.product(a[j], b[i]), mask))
        return [self.xor(*parts) for parts in self.registers(terms)]

    def circuit(self, *outputs):
        return Circuit(tuple(self.nodes), tuple(map(tuple, outputs)), tuple(self.names))


def dom(shares):
    build = Builder()
    return build.circuit(build.dom_product(build.secret(shares), build.secret(shares)))


def from_sharing(sharing):
    """The generator's own view of a masked circuit, with no synthesis."""
    truths = {"zero": 0, "one": 1, "not": NOT, "and": AND, "nand": NAND, "or": OR, "nor": NOR}
    truths |= {"xor": XOR, "xnor": XNOR, "mux": MUX}
    build = Builder()

    def run(logic, inputs):
        signals = list(inputs)
        for op, operands in logic.gates:
            signals.append(build.gate(truths[op], *(signals[index] for index in operands)))
        return [signals[index] for index in logic.outputs]

    bits = [build.secret(sharing.shares) for _ in range(sharing.bits_in)]
    for number, stage in enumerate(sharing.stages):
        shares = zip(*(build.registers(bits) if number else bits), strict=True)
        terms = [run(front, share) for front, share in zip(stage.fronts, shares, strict=True)]
        fresh = [build.random() for _ in range(stage.random_bits)]
        results = [
            run(
                part.logic,
                [terms[s][bit] for s, bit in part.reads] + [fresh[i] for i in part.fresh],
            )
            for part in stage.components
        ]
        bits = list(zip(*results, strict=True))
    return build.circuit(*bits)


def without_xors(circuit, rng):
    """The same function, with XORs spelled in the ways that technology mapping has."""
    build, moved = Builder(), []
    build.names = circuit.secret_names
    for node in circuit.nodes:
        operands = tuple(moved[operand] for operand in node.operands)
        if node.kind == "gate" and len(operands) == 2 and node.truth == XOR:
            a, b = operands
            style = rng.randrange(3)
            if style == 0:
                both = build.gate(NAND, a, b)
                truth, operands = NAND, (build.gate(NAND, a, both), build.gate(NAND, b, both))
            elif style == 1:
                truth, operands = 0b00000111, (a, b, build.gate(NOR, a, b))
            else:
                truth, operands = MUX, (a, b, build.gate(NOT, b))
            moved.append(build.gate(truth, *operands))
        else:
            build.nodes.append(replace(node, operands=operands, before=None))
            moved.append(len(build.nodes) - 1)
    return build.circuit(*([moved[wire] for wire in bit] for bit in circuit.outputs))


def mutant(circuit, rng):
    """One fault: another gate, a register made a wire, or an operand moved."""
    nodes = list(circuit.nodes)
    readers = [at for at, node in enumerate(nodes) if node.operands]
    if not readers:
        return circuit
    index = rng.choice(readers)
    node = nodes[index]
    if rng.random() < 0.5:
        operands = list(node.operands)
        operands[rng.randrange(len(operands))] = rng.randrange(index)
        nodes[index] = replace(node, operands=tuple(operands))
    elif node.kind == "register":
        nodes[index] = replace(node, kind="gate", truth=0b10)
    else:
        nodes[index] = replace(node, truth=rng.getrandbits(1 << len(node.operands)))
    return replace(circuit, nodes=tuple(nodes))


def with_history(circuit, rng):
    """Give a few wires an earlier value. Sometimes a gate's operands follow it, as unrolled."""
    nodes = list(circuit.nodes)
    for _ in range(rng.randrange(4)):
        now, earlier = rng.randrange(len(nodes)), rng.randrange(len(nodes))
        nodes[now] = replace(nodes[now], before=earlier)
        if rng.random() < 0.5:
            for operand, before in zip(nodes[now].operands, nodes[earlier].operands, strict=False):
                nodes[operand] = replace(nodes[operand], before=before)
    return replace(circuit, nodes=tuple(nodes))


def gate_soup(rng):
    """Random gates, most of which keep to one share index so that many circuits are secure."""
    build = Builder()
    shares = rng.choice([2, 2, 3])
    counts = [shares if rng.random() < 0.9 else rng.randint(1, 3) for _ in range(rng.randint(1, 2))]
    bits = [build.secret(count) for count in counts]
    common = [build.random() for _ in range(rng.randrange(4))]
    common += [build.add("public") for _ in range(rng.choice([0, 0, 1, 2]))]
    domains = [[bit[share % len(bit)] for bit in bits] for share in range(shares)]
    crossing = rng.choice([0, 0.1, 0.3])
    for _ in range(rng.randint(2, 14)):
        home = rng.choice(domains)
        arity = rng.choice([0, 1, 2, 2, 2, 2, 2, 2, 3, 4])
        operands = [
            rng.choice(rng.choice(domains) if rng.random() < crossing else home[-3:] + common)
            for _ in range(arity)
        ]
        linear = arity == 2 and rng.random() < 0.6
        wire = build.gate(XOR if linear else rng.getrandbits(1 << arity), *operands)
        home.append(build.register(wire) if rng.random() < 0.4 else wire)
    outputs = [[rng.choice(home[-3:]) for home in domains] for _ in range(rng.randint(1, 2))]
    return build.circuit(*outputs)


def gadget_chain(rng):
    """Products, sums and refreshes of sharings that may be correlated."""
    build = Builder()
    shares = rng.choice([2, 2, 2, 3])
    bits = [build.secret(shares) for _ in range(rng.randint(1, 2))]
    for _ in range(rng.randint(1, 3) if shares == 2 else 1):
        a, b = rng.choice(bits), bits[-1]
        step = rng.choice(["product", "product", "refresh", "refresh", "sum"])
        if step == "product":
            result = build.dom_product(a, b)
        else:
            result = build.refreshed(b) if step == "refresh" else list(map(build.xor, a, b))
        bits.append(build.registers([result])[0] if rng.random() < 0.7 else result)
    return build.circuit(*bits[-rng.choice([1, 1, 2]) :])


def threshold_pipeline(rng):
    """Three-share stages, with correlated inputs, reused masks and paths that skip a layer."""
    build = Builder()
    bits = [build.secret(3) for _ in range(rng.randint(2, 3))]
    earlier, masks = list(bits), [build.random() for _ in range(rng.randrange(3))]
    for stage in range(rng.randint(2, 3)):
        bits = build.registers(bits) if stage else bits
        rng.shuffle(bits)
        target, a, b = bits[0], bits[1], bits[-1]
        step = rng.choice(["toffoli"] * 4 + ["product", "widen", "copy", "skip", "sum"])
        if step == "toffoli":
            bits[0] = build.toffoli(target, a, b)
        elif step == "product":
            bits[0] = build.threshold_product(target, a)
        elif step == "widen":
            bits.append(build.threshold_product(target, a))
        elif step == "copy":
            bits[0] = a[1:] + a[:1]
        elif step == "skip":
            bits[0] = build.toffoli(target, a, rng.choice(earlier))
        else:
            bits[0] = list(map(build.xor, target, a))
        if masks and rng.random() < 0.5:
            x, y, z = bits[-1]
            one, other = masks[0], masks[-1]
            bits[-1] = [build.xor(x, one), build.xor(y, other), build.xor(z, one, other)]
        earlier += bits
    return build.circuit(*bits)


def products_of_sums(rng):
    """Layers of products and linear maps, each with masks of its own or of an earlier layer."""
    build = Builder()
    atoms = build.secret(2) + build.secret(2)
    masks = [build.random() for _ in range(rng.randint(2, 6))]
    for _ in range(rng.randint(1, 3)):
        terms = [build.product(*rng.sample(atoms, rng.randint(1, 2))) for _ in range(3)]
        padded = [build.xor(term, *rng.sample(masks, rng.randint(0, 2))) for term in terms]
        atoms = [build.xor(*rng.sample(padded, rng.randint(1, 3))) for _ in range(3)] + atoms[:1]
    rows = [build.product(*rng.sample(atoms, rng.randint(1, 2))) for _ in range(rng.randint(2, 4))]
    return build.circuit(*([row] for row in rows))
