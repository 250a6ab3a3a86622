"""Sharings of small permutations, as chains of stages that are uniform by themselves."""

from __future__ import annotations

from dataclasses import replace

from sharesmith._share_gen.circuit import Component, MaskedCircuit, Stage
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.sbox.facts import degree, parity
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.candidate import Candidate
from sharesmith._share_gen.threshold.minimise import improve
from sharesmith._share_gen.threshold.native import MAX_SEARCH_BITS, FoundStage, search


def decomposed_candidates(sbox: SBox, shares: int, seed: int) -> list[Candidate]:
    """Return a few sharings of a permutation of up to 5 bits, and none of any other table."""
    if sbox.bits_in > MAX_SEARCH_BITS or parity(sbox) is None:
        return []
    candidates = []
    for found in search(sbox.table, shares, seed):
        circuit = MaskedCircuit(tuple(_tidied(stage) for stage, _ in found))
        candidates.append(Candidate(circuit, ", then ".join(map(_described, found))))
    return candidates


def _tidied(stage: Stage) -> Stage:
    return replace(stage, components=tuple(map(_tidied_component, stage.components)))


def _tidied_component(component: Component) -> Component:
    """Anneal the gates, on only the inputs that they read."""
    logic, reads = component.logic, component.reads
    used = {*logic.outputs, *(operand for gate in logic.gates for operand in gate.operands)}
    kept = [signal for signal in range(logic.inputs) if signal in used]
    signals = [*kept, *range(logic.inputs, logic.inputs + len(logic.gates))]
    moved = {signal: place for place, signal in enumerate(signals)}
    gates = (gate._replace(operands=tuple(moved[k] for k in gate.operands)) for gate in logic.gates)
    narrow = Logic(len(kept), tuple(gates), tuple(moved[signal] for signal in logic.outputs))
    return Component(
        tuple(reads[signal] for signal in kept if signal < len(reads)),
        tuple(component.fresh[signal - len(reads)] for signal in kept if signal >= len(reads)),
        improve(narrow, effort=2),
    )


def _described(found: FoundStage) -> str:
    stage, products = found
    count = f"{products} product{'s' * (products != 1)}"
    if stage.bits_out > stage.bits_in:
        return f"a quadratic stage that adds a re-masked fifth bit ({count})"
    if stage.bits_out < stage.bits_in:
        return f"a quadratic stage that uses it up ({count})"
    table = _unmasked_table(stage)
    kind = ("affine", "quadratic", "cubic")[degree(SBox("stage", table, stage.bits_out)) - 1]
    entries = ("" if stage.bits_out <= 4 else " ").join(f"{entry:x}" for entry in table)
    return f"the {kind} permutation {entries} ({count})"


def _unmasked_table(stage: Stage) -> tuple[int, ...]:
    values = range(1 << stage.bits_in)
    columns = [sum((x >> bit & 1) << x for x in values) for bit in range(stage.bits_in)]
    shares = [columns] + [[0] * stage.bits_in] * (len(stage.fronts) - 1)
    outputs = stage.evaluate(shares, [], (1 << len(values)) - 1)
    table = [0] * len(values)
    for share in outputs:
        for x in values:
            table[x] ^= sum((column >> x & 1) << bit for bit, column in enumerate(share))
    return tuple(table)
