import pickle
from dataclasses import replace

import numpy as np
import pytest

from sharesmith._base.errors import InputError
from sharesmith._traces.campaign.fixed_vs_random import FIXED, Campaign, capture_span, plan_blocks
from sharesmith._traces.campaign.sbox_experiment import SboxExperiment, unslice
from sharesmith._traces.simulators.netlist import RtlSimulator
from support.designs import catalogue_design
from support.traces.boards import own_design


@pytest.fixture(scope="module")
def gift():
    return RtlSimulator(SboxExperiment(catalogue_design("gift", 3)))


def test_classes_are_interleaved_by_a_fair_coin(gift):
    batch = gift.capture_block(Campaign(fixed=5, masks=True, seed=1), 0, 8000)
    assert abs(batch.labels.mean() - 0.5) < 0.03
    assert abs(np.mean(batch.labels[1:] != batch.labels[:-1]) - 0.5) < 0.03
    inputs = batch.data["input"][:, 0]
    assert set(inputs[batch.labels == FIXED]) == {5}
    assert np.bincount(inputs[batch.labels != FIXED]).min() > 190


def test_a_trace_depends_on_its_position_and_seed_alone(gift):
    campaign = Campaign(fixed=0, masks=True, seed=1)
    whole = np.concatenate(
        [gift.capture_block(campaign, k, gift.block_size).traces for k in (0, 1)]
    )
    copy = pickle.loads(pickle.dumps(gift))
    parts = [capture_span(copy, campaign, span).traces for span in plan_blocks(copy, 77, 9001)]
    assert np.array_equal(np.concatenate(parts), whole[77:9001])
    assert not np.array_equal(whole[:100], whole[gift.block_size :][:100])
    other = gift.capture_block(replace(campaign, seed=2), 0, 100)
    assert not np.array_equal(other.traces, whole[:100])


def test_with_masks_off_only_the_noise_varies(gift):
    batch = gift.capture_block(Campaign(fixed=9, masks=False, seed=0), 0, 8000)
    spread = batch.traces[batch.labels == FIXED].std(axis=0)
    assert spread == pytest.approx([gift.settings["noise"]] * gift.samples, rel=0.05)


def test_the_output_registers_show_the_distance_between_answers():
    design = catalogue_design("gift", 1)
    batch = RtlSimulator(SboxExperiment(design), noise=0).capture_block(
        Campaign(0, False, 0), 0, 200
    )
    expected = [(design.table[x] ^ design.table[0]).bit_count() for x in batch.data["input"][:, 0]]
    assert batch.traces[:, -1].tolist() == expected


def test_a_design_that_is_not_what_its_manifest_says_is_refused():
    design = catalogue_design("gift", 3)
    with pytest.raises(InputError, match="does not compute its table"):
        RtlSimulator(SboxExperiment(replace(design, latency=2))).capture_block(
            Campaign(1, True, 0), 0, 100
        )
    with pytest.raises(InputError, match="needs an input port rnd of 2 bits"):
        RtlSimulator(SboxExperiment(replace(design, random_bits=2)))


@pytest.mark.parametrize("masks", [False, True])
def test_bitsliced_stimuli_share_their_values(masks):
    experiment = SboxExperiment(own_design(random_bits=2, bits=3))
    drawn = experiment.code_stimuli(Campaign(0b101, masks, 0), 3, 500, {}, 11)
    shares, fresh = drawn.words[:, :9].reshape(500, 3, 3), drawn.words[:, 9:]
    assert np.array_equal(unslice(np.bitwise_xor.reduce(shares, axis=1)), drawn.values)
    assert (drawn.values[drawn.labels == FIXED] == 0b101).all()
    assert (shares[:, 1:].any(), fresh.any()) == (masks, masks)
