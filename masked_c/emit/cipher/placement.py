"""Chooses the layout: which register bit stands in which position of which word.

The busiest layers get whole words, and other bits line up with those that they are added to.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from sharesmith._masked_c.emit.cipher.workspace import BitPlaces, Place, Word, Workspace, field_name
from sharesmith._share_gen.cipher.language.bits import Bit, Bits
from sharesmith._share_gen.cipher.language.expressions import (
    leaves,
    nodes,
    operands_of,
    source,
    xor_terms,
)
from sharesmith._share_gen.cipher.masking import MaskedProgram
from sharesmith._share_gen.cipher.program import (
    Assign,
    Body,
    Call,
    Compound,
    Layer,
    Register,
    Rounds,
    When,
)

_Flow = list[tuple[Bit, list[Bit]]]
"""Each target bit of an assignment, with the register bits that are added into it."""
_CALL_WEIGHT = 64
_MIN_PLACED_BESIDE = 8
_MAX_PERIOD = 8


def is_additive(layer: Layer) -> bool:
    """Whether a layer only adds a product to its target, and so may leave other lanes alone."""
    return len(layer.writes) < len(layer.reads) == 3 and layer.name == "and"


def choose_layout(masked: MaskedProgram, workspace: Workspace) -> BitPlaces:
    weights: Counter[Assign | Layer] = Counter()
    for body in masked.program.operations.values():
        _weigh(body, 1, weights)
    flows = [(_flow(s), weight) for s, weight in weights.most_common() if isinstance(s, Assign)]
    places: dict[Bit, Place] = {}

    def fill(bits: Mapping[int, Bit]) -> None:
        node = next(iter(bits.values())).node
        word = workspace.new(field_name(node), masked.secrecy.is_secret_source(node))
        places.update({bit: (word, position) for position, bit in bits.items()})

    def fill_in_order(name: str) -> None:
        bits = source("register", name, masked.program.registers[name].width).wires
        rest = [bit for bit in bits if bit not in places]
        for start in range(0, len(rest), 32):
            fill(dict(enumerate(rest[start : start + 32])))

    values = (statement.value for statement in weights if isinstance(statement, Assign))
    addends = (bits for node in nodes(values) if node.op == "add" for bits in node.operands)
    for name in sorted({bit.node.name for bit in leaves(addends) if bit.node.op == "register"}):
        fill_in_order(name)
    layers = [statement for statement in weights if isinstance(statement, Layer)]
    for layer in sorted(layers, key=lambda s: -weights[s] * s.lanes * len(s.writes)):
        if not any(bit in places for row in layer.writes for bit in row.wires):
            order = min(_lane_orders(layer), key=lambda order: _cost(layer, order, flows))
            for group in range(max(order) // 32 + 1):
                lanes = {slot % 32: lane for lane, slot in enumerate(order) if slot // 32 == group}
                for row in layer.writes:
                    fill({position: row.wires[lane] for position, lane in lanes.items()})
            while any(_place_beside(flow, places, fill) for flow, _ in flows):
                pass
    for name in masked.program.registers:
        fill_in_order(name)
    return BitPlaces(workspace, places)


def fixsliced_layouts(
    loop: Rounds, layout: BitPlaces, registers: Mapping[str, Register]
) -> Iterator[tuple[int, list[BitPlaces]]]:
    """Yield cycles of layouts in which one row of a layer need not move: fixslicing.

    Each comes with the index of the statement that leads to the next layout, and ends in `layout`.
    """
    layers = [s for s in loop.body if isinstance(s, Layer) and not is_additive(s)]
    if not layers or any(isinstance(statement, Compound) for statement in loop.body):
        return
    rows = max(layers, key=lambda layer: layer.lanes).writes
    lane_of = {bit: lane for row in rows for lane, bit in enumerate(row.wires)}
    if any(registers[bit.node.name].schedule for bit in lane_of):
        return  # the key schedule runs ahead of the round, so its bits must stay in place
    for index, statement in enumerate(loop.body):
        if not isinstance(statement, Assign) or statement.target.wires[0] not in lane_of:
            continue
        goes_to = {bit: bit for bit in lane_of}
        for target, terms in _flow(statement):
            if target in lane_of and len(own := [bit for bit in terms if bit in lane_of]) == 1:
                goes_to[own[0]] = target
        for turn in dict.fromkeys(tuple(lane_of[goes_to[b]] for b in row.wires) for row in rows):
            period = _period(turn)
            if period > 1 and not loop.count % period:
                cycle = [layout]
                for _ in range(period):
                    cycle.append(_turned(cycle[-1], rows, turn))
                yield index, [*cycle[1:-1], layout]


def _turned(layout: BitPlaces, rows: Sequence[Bits], turn: Sequence[int]) -> BitPlaces:
    return layout.moved(
        {
            row.wires[turn[lane]]: layout.places[bit]
            for row in rows
            for lane, bit in enumerate(row.wires)
        }
    )


def _period(turn: Sequence[int]) -> int:
    """Return the order of a permutation, or 0 if it is none, or has too long a one."""
    lanes = identity = list(range(len(turn)))
    for period in range(1, _MAX_PERIOD + 1):
        if (lanes := [turn[lane] for lane in lanes]) == identity:
            return period
    return 0


def _weigh(body: Body, weight: int, weights: Counter[Assign | Layer]) -> None:
    for statement in body:
        if isinstance(statement, Assign | Layer):
            weights[statement] += weight
        elif isinstance(statement, Compound):
            times = statement.count if isinstance(statement, Rounds) else 1
            times = _CALL_WEIGHT if isinstance(statement, Call) else times
            otherwise = statement.otherwise if isinstance(statement, When) else ()
            _weigh(statement.body + otherwise, weight * times, weights)


def _flow(statement: Assign) -> _Flow:
    def registers(bit: Bit) -> list[Bit]:
        reads = operands_of(bit) if bit.node.op == "and" else [bit]
        return [read for read in reads if read.node.op == "register"]

    return [
        (target, sorted((r for bit in terms for r in registers(bit)), key=_name))
        for target, terms in zip(statement.target.wires, xor_terms(statement.value), strict=True)
    ]


def _name(bit: Bit) -> tuple[str, int]:
    return bit.node.name, bit.place


def _lane_orders(layer: Layer) -> Iterator[list[int]]:
    """Yield a slot for each lane. Slot n is position n % 32 in the words of group n // 32."""
    count = layer.lanes
    # Fewer lanes are spread over the word, so that a rotation of them is one of the word.
    spacing = 32 // count if 32 % count == 0 else 1
    ranks = {bit: rank for rank, bit in enumerate(sorted(layer.writes[0].wires, key=_name))}
    for numbers in (range(count), [ranks[bit] for bit in layer.writes[0].wires]):
        for stride in (n for n in range(1, max(count, 2)) if count % n == 0):
            yield [(n % stride * (count // stride) + n // stride) * spacing for n in numbers]


def _cost(layer: Layer, order: list[int], flows: list[tuple[_Flow, int]]) -> int:
    """Count the rotations that the assignments among a layer's bits take, and their masks."""
    places = {
        bit: (number, *divmod(slot, 32))
        for number, row in enumerate(layer.writes)
        for bit, slot in zip(row.wires, order, strict=True)
    }
    full, cost = min(layer.lanes, 32), 0
    for flow, weight in flows:
        parts = Counter(
            (to[:2], start[:2], (start[2] - to[2]) % 32)
            for target, terms in flow
            if (to := places.get(target))
            for bit in terms
            if (start := places.get(bit))
        )
        cost += weight * sum(1 if size == full else 2 for size in parts.values())
    return cost


def _place_beside(
    flow: _Flow, places: Mapping[Bit, Place], fill: Callable[[Mapping[int, Bit]], None]
) -> bool:
    """Give bits without a place the positions of those they meet. Say if any got one."""
    words: dict[tuple[Word, str], dict[int, Bit]] = defaultdict(dict)
    for target, terms in flow:
        anchor = next((places[bit] for bit in (target, *terms) if bit in places), None)
        for bit in (target, *terms) if anchor else ():
            if anchor and bit not in places:
                words[anchor[0], bit.node.name].setdefault(anchor[1], bit)
    before = len(places)
    for bits in words.values():
        distinct = {bit: position for position, bit in bits.items() if bit not in places}
        if len(distinct) >= _MIN_PLACED_BESIDE:
            fill({position: bit for bit, position in distinct.items()})
    return len(places) > before
