"""Sharings of small permutations, as chains of stages that are uniform by themselves."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import xor

from sharesmith._share_gen.circuit import Component, MaskedCircuit, Stage
from sharesmith._share_gen.gf2 import transpose
from sharesmith._share_gen.logic import Logic
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.native import MAX_SEARCH_BITS, FoundStage, improve, search
from sharesmith._share_gen.threshold.tradeoff import Candidate


def decomposed_candidates(sbox: SBox, shares: int, seed: int) -> list[Candidate]:
    """Return a few sharings of a permutation of up to 5 bits, and none of any other table."""
    if sbox.bits_in > MAX_SEARCH_BITS or not sbox.is_permutation:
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
    kind = ("affine", "quadratic", "cubic")[SBox("stage", table, stage.bits_out).degree - 1]
    entries = ("" if stage.bits_out <= 4 else " ").join(f"{entry:x}" for entry in table)
    return f"the {kind} permutation {entries} ({count})"


def _unmasked_table(stage: Stage) -> tuple[int, ...]:
    size = 1 << stage.bits_in
    shares = [transpose(range(size), stage.bits_in)] + [[0] * stage.bits_in] * len(stage.fronts[1:])
    outputs = stage.evaluate(shares, [], (1 << size) - 1)
    return tuple(transpose([reduce(xor, bits) for bits in zip(*outputs, strict=True)], size))
