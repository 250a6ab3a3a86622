import re
from dataclasses import replace

import pytest

from sharesmith._share_gen.circuit import Component, MaskedCircuit, ShareBit, Stage
from sharesmith._share_gen.logic import Gate, Logic
from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.sbox.table import SBox
from sharesmith._share_gen.threshold.constructions.builder import ZERO, Builder
from sharesmith._share_gen.threshold.constructions.padding import (
    Addition,
    both_ends,
    with_additions,
)
from sharesmith._share_gen.threshold.constructions.plan import Factor, PlainStage, share_plan
from sharesmith._share_gen.threshold.derive import derive
from sharesmith._share_gen.threshold.properties import check_sharing
from sharesmith._share_gen.threshold.symbolic import SharingError
from support.sharings import enumerated_verdict

AND = SBox("and", (0, 0, 0, 1), 1)


def bare_and(shares=3):
    return share_plan(PlainStage(2, (), ((Factor(1), Factor(2)),), (1,)), shares)


def remasked(stage):
    rows = [ShareBit(share, 0) for share in range(1, len(stage.fronts))]
    return with_additions(stage, [end for k, row in enumerate(rows) for end in both_ends(row, k)])


def verdict(stage, sbox):
    try:
        check_sharing(MaskedCircuit((stage,)), sbox)
    except SharingError as error:
        return {"correct": "wrong", "uniform": "biased"}[re.search(r"is not (\w+)", str(error))[1]]
    return "sound"


def with_component(stage, share, component):
    parts = list(stage.components)
    parts[share] = component
    return replace(stage, components=tuple(parts))


def without_fresh_bit(stage, dropped):
    components = []
    for part in stage.components:
        builder = Builder()
        wires = [ZERO if key == dropped else builder.input(key) for key in part.reads + part.fresh]
        components.append(builder.component(builder.embed(part.logic, wires)))
    return replace(stage, components=tuple(components))


def test_an_and_gate_needs_fresh_bits_on_three_shares():
    check_sharing(MaskedCircuit((remasked(bare_and()),)), AND)
    with pytest.raises(SharingError, match="Stage 1 is not uniform: for input 0x"):
        check_sharing(MaskedCircuit((bare_and(),)), AND)


def test_a_biased_inner_stage_is_refused_though_the_output_is_uniform():
    copy = remasked(share_plan(PlainStage(1, (1,), (), (1,)), 3))
    check_sharing(MaskedCircuit((remasked(bare_and()), copy)), AND)
    with pytest.raises(SharingError, match="Stage 1 is not uniform"):
        check_sharing(MaskedCircuit((bare_and(), copy)), AND)


def test_bits_that_are_uniform_alone_must_be_so_together():
    twice = share_plan(PlainStage(1, (1,), (), (1, 1)), 3)
    with pytest.raises(SharingError, match="not uniform: 2 output bits depend on only 0 masks"):
        check_sharing(MaskedCircuit((twice,)), SBox("twice", (0, 3), 2))


def test_a_wrong_table_is_named():
    circuit = MaskedCircuit((remasked(bare_and()),))
    with pytest.raises(SharingError, match="not correct: input 0x2 gives 0x0, not 0x1"):
        check_sharing(circuit, SBox("other", (0, 0, 1, 1), 1))
    with pytest.raises(SharingError, match="maps 2 bits to 1, and the table 2 to 2"):
        check_sharing(circuit, replace(AND, bits_out=2))


def test_a_sum_that_depends_on_a_mask_is_refused():
    stage = with_additions(remasked(bare_and()), [Addition(ShareBit(1, 0), 0)])
    with pytest.raises(SharingError, match="output bit 0 add up to a value that depends on the"):
        check_sharing(MaskedCircuit((stage,)), AND)


def test_a_component_that_reads_every_share_is_refused():
    stage = with_additions(remasked(bare_and()), both_ends(ShareBit(1, 0), ShareBit(0, 0)))
    assert enumerated_verdict(stage, AND.table) == "sound"
    with pytest.raises(SharingError, match="output share 1 reads all 3 input shares"):
        check_sharing(MaskedCircuit((stage,)), AND)


@pytest.mark.parametrize(
    "component",
    [
        Component((ShareBit(-1, 0),), (), Logic.identity(1)),
        Component((ShareBit(0, 9),), (), Logic.identity(1)),
        Component((), (2,), Logic.identity(1)),
        Component((), (-1,), Logic.identity(1)),
        Component((), (0,), Logic(1, (Gate("not", (1,)),), (1,))),
        Component((), (0, 1), Logic.identity(2)),
    ],
)
def test_miswiring_is_refused(component):
    stage = with_component(remasked(bare_and()), 1, component)
    with pytest.raises(SharingError, match="Stage 1 is miswired"):
        check_sharing(MaskedCircuit((stage,)), AND)


@pytest.mark.parametrize(
    ("name", "shares"), [("pyjamask3", 3), ("pyjamask3", 4), ("gift", 4), ("chi5", 3)]
)
def test_the_verdict_on_mutants_is_that_of_enumeration(rng, name, shares):
    sbox = lookup(name)
    (stage,) = derive(sbox, shares, optimize="latency").circuit.stages
    mutants = [stage, *(without_fresh_bit(stage, bit) for bit in range(stage.random_bits))]
    for attempt in range(10):
        share, bit = int(rng.integers(shares)), int(rng.integers(sbox.bits_out))
        owners = [k for k, part in enumerate(stage.components) if share in part.shares_seen]
        source = ShareBit(share, int(rng.integers(len(stage.fronts[share].outputs))))
        # One addition changes the function, and two are a correction term.
        additions = [Addition(ShareBit(k, bit), source) for k in owners[: 2 if attempt else 1]]
        mutants.append(with_additions(stage, additions))
    verdicts = [verdict(mutant, sbox) for mutant in mutants]
    assert verdicts == [enumerated_verdict(mutant, sbox.table) for mutant in mutants]
    assert verdicts[0] == "sound"
    assert set(verdicts) == {"sound", "wrong", "biased"}


@pytest.mark.parametrize("shares", [3, 4])
def test_aes_is_proved_and_fails_without_a_fresh_bit(shares):
    sbox = lookup("aes")
    circuit = derive(sbox, shares, optimize="latency").circuit
    check_sharing(circuit, sbox)
    first, *rest = circuit.stages
    for bit in (0, first.random_bits - 1):
        with pytest.raises(SharingError, match=r"Stage 1 (is not|cannot be proved) uniform"):
            check_sharing(MaskedCircuit((without_fresh_bit(first, bit), *rest)), sbox)


def test_what_is_too_wide_to_enumerate_is_refused_and_not_sampled():
    # The sum of 13 products of fresh bits is as near to uniform as 1 part in 8192.
    builder = Builder()
    nearly = builder.add(
        builder.multiply(builder.input(2 * k), builder.input(2 * k + 1)) for k in range(13)
    )
    outputs = (builder.input(ShareBit(0, 0)), nearly, builder.input(26))
    sums = ([outputs[0], builder.input(ShareBit(1, 0)), nearly, outputs[2]], [nearly])
    parts = [builder.component([builder.add(wires)]) for wires in sums]
    parts.append(builder.component([builder.add([outputs[2], builder.input(ShareBit(2, 0))])]))
    stage = Stage((Logic.identity(1),) * 3, tuple(parts), 27)
    with pytest.raises(SharingError, match="cannot be proved uniform: 1 output bits depend on 26"):
        check_sharing(MaskedCircuit((stage,)), SBox("copy", (0, 1), 1))
